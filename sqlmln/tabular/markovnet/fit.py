"""Fitting the weights of given features."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from sqlmln.optimise import Floats, Optimum, maximise, maximise_sampled
from sqlmln.optimise.em import stochastic_em
from sqlmln.optimise.likelihood import Likelihood
from sqlmln.optimise.objective import INTERRUPTED, OUT_OF_TIME
from sqlmln.tabular.markovnet.features import Feature
from sqlmln.tabular.markovnet.hidden import Listed, likelihood_of
from sqlmln.tabular.markovnet.problem import Problem
from sqlmln.tabular.markovnet.pseudo import PseudoLikelihood
from sqlmln.tabular.markovnet.secant import Secant

MarkovMethod = Literal["auto", "likelihood", "pseudo-likelihood"]

_MOST_NEWTON_WEIGHTS = 3_000
_MOST_GRAPH_CURVATURES = 40
_SECANT_STEPS = 1_000
_WEAK_SD = 300
_TOLERANCE = 1e-10


@dataclass(frozen=True)
class Training:
    method: str
    rows: int
    objective: float | None
    """With the prior. None if it was sampled."""
    converged: bool
    notes: Sequence[str]


def fit_weights(
    problem: Problem, features: Sequence[Feature], method: MarkovMethod, start: Floats | None = None
) -> tuple[Floats, Training]:
    """`auto` is the likelihood where that is exact, and otherwise the pseudo-likelihood."""
    prior, total = problem.prior(features), round(problem.rows.counts.sum())
    likelihood = (
        None if method == "pseudo-likelihood" else likelihood_of(problem.rows, features, problem.modelled)
    )
    if likelihood and likelihood.is_exact:
        fit = _maximise(problem, likelihood, features, start)
        return fit.weights, Training("likelihood", total, fit.objective, fit.converged, [fit.reason])
    fit = _fit_pseudo(problem, features, start)
    if not likelihood or method == "auto" or fit.reason in (INTERRUPTED, OUT_OF_TIME):
        return fit.weights, Training("pseudo-likelihood", total, fit.objective, fit.converged, [fit.reason])
    sampled = maximise_sampled(
        replace(likelihood, rng=problem.rng),
        prior,
        fit.weights,
        samples=2_000,
        most_samples=min(200_000, 10 * total),
        tolerance=0.3,
        deadline=problem.deadline,
        report=problem.report,
    )
    return sampled.weights, Training("sampled likelihood", total, None, sampled.converged, [sampled.reason])


def _fit_pseudo(problem: Problem, features: Sequence[Feature], start: Floats | None) -> Optimum:
    """With missing values this is stochastic EM."""

    def refit(weights: Floats, draws: int) -> Optimum:
        objective = PseudoLikelihood(problem.filled(features, weights, draws), features, problem.modelled)
        return _maximise(problem, objective, features, weights)

    start = np.zeros(len(features)) if start is None else start
    return stochastic_em(refit, start) if problem.rows.incomplete.any() else refit(start, 1)


def _maximise(
    problem: Problem,
    objective: Likelihood | PseudoLikelihood,
    features: Sequence[Feature],
    start: Floats | None,
) -> Optimum:
    estimated = None
    # Under a prior this weak only the exact curvature shows which weights run away.
    held = (problem.prior_sd or 0) <= _WEAK_SD
    if isinstance(objective, Likelihood) and _MOST_GRAPH_CURVATURES < len(features) <= _MOST_NEWTON_WEIGHTS:
        listed = isinstance(objective.known, Listed) and isinstance(objective.free, Listed)
        estimated = Secant(objective, problem.rows, features) if held and not listed else None
    return maximise(
        estimated or objective,
        problem.prior(features),
        start,
        # Nested conjunctions are so alike that Newton wins for as long as its matrix is affordable.
        method="newton" if len(features) <= _MOST_NEWTON_WEIGHTS else "lbfgs",
        iterations=_SECANT_STEPS if estimated else None,
        # An estimate may overstate a curvature, and so understate the gain that is left.
        tolerance=0.0 if estimated else _TOLERANCE,
        standard_errors=False,
        deadline=problem.deadline,
        report=problem.report,
    )
