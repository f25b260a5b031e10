"""What learning returns."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from sqlmln import plots
from sqlmln.api.binding import Binding
from sqlmln.api.mln import MLN
from sqlmln.display import Cell, Display, Displayable
from sqlmln.learn.training import Learned, Training
from sqlmln.logic.formula import atoms
from sqlmln.logic.model import Rule
from sqlmln.logic.write import format_formula
from sqlmln.progress import progress
from sqlmln.statistics.counts import Count, count_rules
from sqlmln.statistics.sampling import estimate_rules

if TYPE_CHECKING:
    from matplotlib.figure import Figure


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
    monte_carlo_error: float | None = None
    """Where inference was sampled: about how far the weight is from what exact inference would give."""


@dataclass(frozen=True, repr=False)
class Fit(Displayable):
    model: MLN
    formulas: Sequence[FittedFormula]
    objective: float | None
    """The log-likelihood that the method maximises, less the prior's penalty. None if it is out of reach."""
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
        if any(one.monte_carlo_error for one in self.formulas):
            columns["sampling ±"] = [one.monte_carlo_error for one in self.formulas]
        if any(one.left_out for one in self.formulas):
            columns["left out"] = [one.left_out for one in self.formulas]
        columns["formula"] = [
            f"{one.formula}."
            if one.weight is None
            else f"{one.formula} {marks.get(one.not_learnable or '', '')}".strip()
            for one in self.formulas
        ]
        value = "unknown" if self.objective is None else f"{self.objective:,.4f}"
        summary = f"Objective {value}, over {self.atoms:,} atoms."
        footnotes = [f"{mark} Not learnable: {reason}." for reason, mark in marks.items()]
        return Display.of_columns(columns, [*footnotes, summary, *self.notes])

    def plot(self) -> "Figure":
        """The weights, each with an interval of two standard errors."""
        soft = [one for one in self.formulas if one.weight is not None]
        weights, errors = [one.weight or 0.0 for one in soft], [one.standard_error for one in soft]
        return plots.bars([one.formula for one in soft], weights, errors, "weight")


def fit_of(binding: Binding, training: Training, learned: Learned, inputs: Sequence[object]) -> Fit:
    """Learned weights beside their formulas' counts."""
    counter, rules, constants, optimum = (
        binding.counter,
        binding.model.rules,
        binding.constants,
        learned.optimum,
    )
    with progress("Counting"):
        if training.sample is None:
            counts = count_rules(counter, rules, constants)
        else:
            counts = estimate_rules(counter, rules, constants, training.sample, training.rng)

    nothing = np.full(len(optimum.weights), math.nan)
    errors = (
        nothing if one is None else one for one in (optimum.standard_errors, learned.monte_carlo_errors)
    )
    features = zip(*(column.tolist() for column in (optimum.weights, learned.matters, *errors)), strict=True)
    formulas = []
    for rule, count in zip(binding.rules, counts, strict=True):
        weight, matters, *spreads = (None, True, math.nan, math.nan) if rule.hard else next(features)
        error, noise = (spread if matters and math.isfinite(spread) else None for spread in spreads)
        sizes = count.true_groundings, count.groundings, count.left_out
        reason = None if matters else _why_not_learnable(rule, count, training)
        formulas.append(FittedFormula(format_formula(rule.formula), weight, error, *sizes, reason, noise))

    weighted = (replace(rule, weight=one.weight) for rule, one in zip(binding.rules, formulas, strict=True))
    return Fit(
        MLN(replace(binding.model, rules=tuple(weighted)), inputs),
        formulas,
        optimum.objective if math.isfinite(optimum.objective) else None,
        optimum.converged,
        optimum.iterations,
        learned.atoms,
        [optimum.reason, *binding.store.notes, *learned.notes],
    )


def _why_not_learnable(rule: Rule, count: Count, training: Training) -> str:
    if {one.name for one in training.query}.isdisjoint(atom.predicate for atom in atoms(rule.formula)):
        return "it has no query predicate"
    if count.groundings == 0:
        return "it has no grounding whose atoms are all known"
    return "no other value of any scored atom changes its count"
