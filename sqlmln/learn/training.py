"""What every way of learning weights is given, and what it returns."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sqlmln.errors import InputError
from sqlmln.learn.pseudo_likelihood import PseudoLikelihood
from sqlmln.logic.model import Predicate, Rule
from sqlmln.optimise import Evaluation, Floats, GaussianPrior, Optimum
from sqlmln.progress import Deadline
from sqlmln.statistics.arrays import Array
from sqlmln.statistics.counter import Counter
from sqlmln.statistics.counts import Constants
from sqlmln.statistics.scored import Scope


@dataclass(frozen=True)
class Training:
    counter: Counter
    rules: Sequence[Rule]
    constants: Constants
    query: Sequence[Predicate]
    scope: Scope | None
    prior: GaussianPrior
    rng: np.random.Generator
    iterations: int | None
    deadline: Deadline
    balanced: bool = False
    sample: float | None = None

    def penalised(self, log_likelihood: float, weights: Floats) -> float:
        return self.prior.added_to(Evaluation(log_likelihood, np.zeros_like(weights)), weights).value

    def pseudo_likelihood(self) -> PseudoLikelihood:
        return PseudoLikelihood.count(
            self.counter,
            self.rules,
            self.constants,
            self.query,
            scope=self.scope,
            balanced=self.balanced,
            sample=self.sample,
            seed=int(self.rng.integers(2**32)),
        )


@dataclass(frozen=True)
class Learned:
    optimum: Optimum
    """Its objective is NaN where that could not be computed."""
    matters: Array
    """For each weight, whether it can change the objective."""
    atoms: int
    notes: Sequence[str] = ()
    monte_carlo_errors: Floats | None = None


def check_known(atoms: int) -> None:
    if not atoms:
        raise InputError("No atom of the query is known, so there is nothing to learn from. Check the data.")


def learn_by_pseudo_likelihood(training: Training) -> Learned:
    likelihood = training.pseudo_likelihood()
    check_known(sum(likelihood.atoms))
    optimum = likelihood.maximise(training.prior, training.iterations, training.deadline)
    return Learned(optimum, likelihood.matters, sum(likelihood.atoms), likelihood.notes)
