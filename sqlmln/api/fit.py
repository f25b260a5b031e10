"""What learning returns."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from sqlmln.api.mln import MLN
from sqlmln.display import Cell, Display, Displayable


@dataclass(frozen=True)
class FittedFormula:
    formula: str
    weight: float | None
    """None for a hard formula."""
    standard_error: float | None
    true_groundings: int | float
    groundings: int
    left_out: int
    """The groundings that touch an unknown atom."""
    not_learnable: str | None = None
    """Why the data says nothing of this weight, if so. It then keeps its starting value."""


@dataclass(frozen=True, repr=False)
class Fit(Displayable):
    model: MLN
    formulas: Sequence[FittedFormula]
    objective: float
    """The log-likelihood that the method maximises, less the prior's penalty."""
    converged: bool
    iterations: int
    atoms: int
    notes: Sequence[str] = ()

    @property
    def weights(self) -> list[float | None]:
        return [formula.weight for formula in self.formulas]

    def to_dict(self) -> dict[str, Any]:
        return {
            "formulas": [asdict(formula) for formula in self.formulas],
            "objective": self.objective,
            "converged": self.converged,
            "iterations": self.iterations,
            "atoms": self.atoms,
            "notes": list(self.notes),
        }

    def to_pandas(self) -> Any:
        import pandas

        return pandas.DataFrame(self.to_dict()["formulas"])

    def display(self) -> Display:
        reasons = list(dict.fromkeys(one.not_learnable for one in self.formulas if one.not_learnable))
        marks = {reason: f"[{number}]" for number, reason in enumerate(reasons, 1)}
        columns: dict[str, Sequence[Cell]] = {
            "weight": self.weights,
            "±": [one.standard_error for one in self.formulas],
            "true": [round(one.true_groundings) for one in self.formulas],
            "groundings": [one.groundings for one in self.formulas],
        }
        if any(one.left_out for one in self.formulas):
            columns["left out"] = [one.left_out for one in self.formulas]
        columns["formula"] = [
            f"{one.formula}."
            if one.weight is None
            else f"{one.formula} {marks.get(one.not_learnable or '', '')}".strip()
            for one in self.formulas
        ]
        summary = f"Objective {self.objective:,.4f} over {self.atoms:,} atoms."
        footnotes = [f"{mark} Not learnable: {reason}." for reason, mark in marks.items()]
        return Display.of_columns(columns, [*footnotes, summary, *self.notes])
