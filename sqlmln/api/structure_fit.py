"""What structure learning returns."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from sqlmln.api.fit import Fit, FittedFormula
from sqlmln.display import Cell, Display
from sqlmln.learn.structure.search import Step

_MOST_UNITS_SHOWN = 8


@dataclass(frozen=True)
class LearnedFormula(FittedFormula):
    gain: float | None = None
    """What the objective loses without this formula."""
    support: int | None = None
    """The groundings whose body is true."""
    confidence: float | None = None
    """The share of those whose head is true."""
    revises: str | None = None
    """The starting model's formula that this one takes the place of."""


@dataclass(frozen=True)
class Leak:
    """A rule that all but determines the query by itself."""

    formula: str
    explains: float
    """The share of the query's entropy."""
    predicates: Sequence[str]
    columns: Sequence[str]

    def __str__(self) -> str:
        source = f" It reads {', '.join(self.columns)}." if self.columns else ""
        return (
            f"Possible leak: {self.formula} explains {self.explains:.0%} of the query by itself.{source} "
            f"If that is not known at the time of a prediction, pass --exclude {','.join(self.predicates)}."
        )


@dataclass(frozen=True)
class Skipped:
    """A candidate that was set aside, whatever it might gain."""

    formula: str
    reason: str


@dataclass(frozen=True, repr=False)
class StructureFit(Fit):
    formulas: Sequence[LearnedFormula]
    candidates: int = 0
    """How many clauses were scored."""
    penalty: float = 0.0
    """What each new literal had to gain."""
    leaks: Sequence[Leak] = ()
    skipped: Sequence[Skipped] = ()
    steps: Sequence[Step] = ()

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {
            "candidates": self.candidates,
            "penalty": self.penalty,
            "leaks": [asdict(leak) for leak in self.leaks],
            "skipped": [asdict(one) for one in self.skipped],
            # Without their times, so that the same input gives the same output.
            "steps": [
                {key: value for key, value in asdict(step).items() if key != "seconds"} for step in self.steps
            ],
        }

    def display(self) -> Display:
        rules = [one for one in self.formulas if one.gain is not None or one.weight is None]
        hidden = len(self.formulas) - len(rules)
        shown = rules if rules and hidden > _MOST_UNITS_SHOWN else self.formulas
        columns: dict[str, Sequence[Cell]] = {
            "weight": [one.weight for one in shown],
            "±": [one.standard_error for one in shown],
            "gain": [None if one.gain is None else round(one.gain) for one in shown],
            "support": [one.support for one in shown],
            "confidence": [one.confidence for one in shown],
            "formula": [one.formula + "." * (one.weight is None) for one in shown],
        }
        notes = [f"{hidden:,} unit formulas are in the model too."] if shown is rules else []
        notes += [f"Revised: {one.revises} became {one.formula}." for one in shown if one.revises]
        notes.append(
            f"Objective {self.objective:,.4f} over {self.atoms:,} atoms; {self.candidates:,} candidates."
        )
        return Display.of_columns(columns, [*notes, *self.notes])
