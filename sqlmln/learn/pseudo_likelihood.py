"""Pseudo-likelihood: the sum, over the scored variables, of log P(value | all other atoms)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sqlmln.logic.model import Predicate, Rule
from sqlmln.optimise import Choices, Floats, GaussianPrior, Optimum, maximise
from sqlmln.optimise.curvature import variances
from sqlmln.progress import Deadline, progress
from sqlmln.statistics.arrays import Array
from sqlmln.statistics.counter import Counter
from sqlmln.statistics.counts import Constants, totals
from sqlmln.statistics.flip_table import FlipTable
from sqlmln.statistics.flips import count_flips
from sqlmln.statistics.scored import Scope, in_scope, sample_variables, scored_variables
from sqlmln.statistics.sharing import shared


@dataclass(frozen=True)
class PseudoLikelihood:
    table: FlipTable
    atoms: Sequence[int]
    """How many variables of each predicate are scored. A block is one."""
    unknown_atoms: int
    balanced: bool = False

    @classmethod
    def count(
        cls,
        counter: Counter,
        rules: Sequence[Rule],
        constants: Constants,
        query: Sequence[Predicate],
        *,
        scope: Scope | None = None,
        balanced: bool = False,
        sample: float | None = None,
        seed: int = 0,
    ) -> "PseudoLikelihood":
        planner, rng = counter.planner, np.random.default_rng(seed)
        wholes = [scored_variables(planner, predicate, scope) for predicate in query]
        strata = [[whole] if sample is None else sample_variables(whole, sample, rng) for whole in wholes]
        with progress("Counting"):
            listed = tuple((name, tuple(texts)) for name, texts in constants.items())
            key = cls, counter, tuple(rules), listed, tuple(query), scope, sample, seed
            table = shared(key, lambda: count_flips(counter, rules, constants, strata))
        everything = [planner.sum_out(in_scope(planner, one.predicate, scope), one.keys) for one in wholes]
        sizes = totals(counter, [(size, ()) for size in [*(whole.size for whole in wholes), *everything]], {})
        atoms = [size for (size,) in sizes[: len(wholes)]]
        return cls(table, atoms, sum(size for (size,) in sizes[len(wholes) :]) - sum(atoms), balanced)

    def objective(self) -> Choices:
        multiplicity = self.table.multiplicity / self.table.rate
        if self.balanced:
            multiplicity /= np.array(self.atoms, dtype=float)[self.table.predicate]
        return Choices(self.table.matrix(), self.table.starts, multiplicity)

    def value(self, weights: Floats) -> float:
        return self.objective().evaluate(weights).value

    def maximise(
        self, prior: GaussianPrior, iterations: int | None, deadline: Deadline, errors: bool = True
    ) -> Optimum:
        objective = self.objective()
        with progress("Fitting") as news:
            optimum = maximise(
                objective,
                prior,
                iterations=iterations,
                standard_errors=errors,
                deadline=deadline,
                report=news,
            )
        if optimum.standard_errors is None or np.all(self.table.rate == 1):
            return optimum
        # A sample holds only the information of the atoms that were drawn.
        drawn = replace(objective, multiplicity=objective.multiplicity * self.table.rate)
        curvature = prior.added_to(drawn.evaluate(optimum.weights, "full"), optimum.weights).curvature
        assert curvature is not None
        return replace(optimum, standard_errors=np.sqrt(variances(curvature)))

    @property
    def matters(self) -> Array:
        """For each feature, whether its weight can change the objective."""
        return np.bincount(self.table.feature, minlength=self.table.features) > 0

    @property
    def notes(self) -> list[str]:
        note = f"Unknown atoms left out, with the groundings that touch them: {self.unknown_atoms:,}."
        return [note] if self.unknown_atoms else []
