"""The one optimiser: choose a method, run it within its limits, and say how it ended."""

import math
from collections.abc import Generator
from typing import Literal

import numpy as np

from sqlmln.errors import InputError, suggest
from sqlmln.optimise.curvature import variances
from sqlmln.optimise.lbfgs import gradient_steps, lbfgs_steps
from sqlmln.optimise.line_search import Point
from sqlmln.optimise.newton import newton_steps
from sqlmln.optimise.objective import (
    INTERRUPTED,
    OUT_OF_TIME,
    Curvature,
    Floats,
    GaussianPrior,
    Objective,
    Optimum,
    Posterior,
    Report,
    out_of_iterations,
)
from sqlmln.optimise.threads import threads_for
from sqlmln.progress import Deadline

Method = Literal["auto", "newton", "lbfgs", "gradient"]

MOST_NEWTON_WEIGHTS = 1_000
MOST_WEIGHTS_WITH_ERRORS = 10_000

_STEPS = {"newton": newton_steps, "lbfgs": lbfgs_steps, "gradient": gradient_steps}
_ITERATIONS = {"newton": 300, "lbfgs": 5_000, "gradient": 20_000}
_STUCK = "Not converged: no step improves the objective, though its gradient is not zero."


def maximise(
    objective: Objective,
    prior: GaussianPrior,
    start: Floats | None = None,
    *,
    method: Method = "auto",
    iterations: int | None = None,
    tolerance: float = 1e-10,
    standard_errors: bool = True,
    deadline: Deadline | None = None,
    report: Report | None = None,
) -> Optimum:
    """The weights that maximise the objective plus the log-prior, from `start` or else the prior's mean.

    `auto` is Newton where there is a full curvature of few weights, or its product with a vector. Otherwise
    it is L-BFGS, which stops when ten iterations together gain less than `tolerance` of the objective. Ctrl-C
    and the deadline return the best weights so far.
    `standard_errors=False` saves a full curvature where only the weights matter.
    """
    if method != "auto" and method not in _STEPS:
        raise InputError(f"There is no optimiser {method}. {suggest(method, ['auto', *_STEPS])}")
    check_iterations(iterations)
    with threads_for(objective.size):
        posterior = Posterior(objective, prior)
        return _maximise(posterior, start, method, iterations, tolerance, standard_errors, deadline, report)


def _maximise(
    posterior: Posterior,
    start: Floats | None,
    method: Method,
    iterations: int | None,
    tolerance: float,
    standard_errors: bool,
    deadline: Deadline | None,
    report: Report | None,
) -> Optimum:
    full = method == "newton" or (method == "auto" and posterior.size <= MOST_NEWTON_WEIGHTS)
    kind: Curvature = "full" if full else "product" if method == "auto" else "diagonal"
    point = _first_point(posterior, posterior.prior.mean if start is None else start, kind)
    if posterior.size == 0:
        return Optimum(
            point.weights, point.evaluation.value, True, 0, "There is nothing to fit.", np.zeros(0)
        )
    if method in ("auto", "newton"):
        here = point.evaluation
        method = (
            "newton" if here.times or (here.curvature is not None and here.curvature.ndim == 2) else "lbfgs"
        )

    steps = _STEPS[method](posterior, point, tolerance)
    point, taken, failure = _climb(steps, point, iterations or _ITERATIONS[method], deadline, report)
    errors, runaway = None, np.zeros(0, np.intp)
    if failure not in (INTERRUPTED, OUT_OF_TIME):
        try:
            errors, runaway = _uncertainty(posterior, point.weights, standard_errors)
        except KeyboardInterrupt:
            failure = INTERRUPTED
    runaway = runaway[np.abs(point.evaluation.gradient[runaway]) < 1e-2]
    if len(runaway):
        failure = (
            f"Not converged: {len(runaway):,} of the weights run away, because the data never contradicts "
            "them. Use a prior with a smaller standard deviation."
        )
    reason = failure or f"Converged after {taken:,} iterations."
    return Optimum(
        point.weights, point.evaluation.value, not failure, taken, reason, errors, tuple(runaway.tolist())
    )


def check_iterations(iterations: int | None) -> None:
    if iterations is not None and iterations < 1:
        raise InputError(f"The number of iterations is {iterations}. Give 1 or more.")


def _first_point(posterior: Posterior, start: float | Floats, curvature: Curvature) -> Point:
    """The start, or zero if the objective overflows there."""
    for weights in (np.zeros(posterior.size) + start, np.zeros(posterior.size)):
        with np.errstate(over="ignore", invalid="ignore"):
            evaluation = posterior.evaluate(weights, curvature)
        if math.isfinite(evaluation.value) and np.isfinite(evaluation.gradient).all():
            return Point(weights, evaluation)
    raise InputError("The objective is not finite, even with zero weights. Check the model for huge weights.")


def _climb(
    steps: Generator[Point, None, bool],
    point: Point,
    iterations: int,
    deadline: Deadline | None,
    report: Report | None,
) -> tuple[Point, int, str | None]:
    """The last point, the number of steps, and why that is not the top (None if it is)."""
    taken = 0
    try:
        while taken < iterations:
            if deadline and deadline.passed:
                return point, taken, OUT_OF_TIME
            point = next(steps)
            taken += 1
            if report:
                report(f"iteration {taken}, objective {point.evaluation.value:,.4f}")
    except StopIteration as end:
        return point, taken, None if end.value else _STUCK
    except KeyboardInterrupt:
        return point, taken, INTERRUPTED
    return point, taken, out_of_iterations(taken)


def _uncertainty(
    posterior: Posterior, weights: Floats, standard_errors: bool
) -> tuple[Floats | None, np.ndarray]:
    """The standard errors, and which weights run away.

    A weight that runs away flattens the objective as it goes, so its variance is huge, and far above what
    it is at zero. One that is merely redundant has a huge variance everywhere.
    """
    full = standard_errors and posterior.size <= MOST_WEIGHTS_WITH_ERRORS
    kind: Curvature = "full" if full else "diagonal"
    none = np.zeros(0, np.intp)
    weak_prior = np.min(posterior.prior.precision) < 1e-5
    curvature = posterior.evaluate(weights, kind).curvature if full or weak_prior else None
    if curvature is None:
        return None, none
    variance = variances(curvature)
    errors = np.sqrt(variance) if curvature.ndim == 2 else None
    huge = variance > 1e5
    at_zero = posterior.evaluate(np.zeros_like(weights), kind).curvature if huge.any() else None
    if at_zero is None:
        return errors, none
    return errors, np.flatnonzero(huge & (variance > 1e4 * variances(at_zero)))
