"""Stepwise selection on the quadratic model of an objective, where refitting is only linear algebra."""

import numpy as np

from sqlmln.infer.graph import Integers
from sqlmln.optimise import Evaluation, Floats
from sqlmln.optimise.curvature import solve


def select(
    here: Evaluation, weights: Floats, costs: Floats, current: int, most_added: int
) -> tuple[Integers, Integers]:
    """The features that enter, and all that are then kept. The first `current` are in the model now.

    Candidates enter one by one while the best gains more than its cost, with all else refitted; so of two
    that say the same, one enters. Then features leave while one is worth less than its cost.
    """
    assert here.curvature is not None
    curvature, gradient = here.curvature, here.gradient
    cross = curvature[current:, :current]
    projection = solve(curvature[:current, :current], cross)
    unexplained = curvature[current:, current:] - projection @ cross.T
    slopes = gradient[current:] - projection @ gradient[:current]
    added = current + _sweep(unexplained, slopes, costs[current:], most_added, entering=True)

    chosen = np.concatenate([np.arange(current), added])
    covariance = solve(curvature[np.ix_(chosen, chosen)], np.eye(len(chosen)))
    best = weights[chosen] + covariance @ gradient[chosen]
    dropped = _sweep(covariance, best, costs[chosen], len(chosen), entering=False)
    return added, np.delete(chosen, dropped)


def _sweep(matrix: Floats, vector: Floats, costs: Floats, most: int, entering: bool) -> Integers:
    """Pivoted Cholesky elimination, in which vector² / (2 · diagonal) is what a feature is worth."""
    diagonal, vector = np.diagonal(matrix).copy(), vector.copy()
    factors, is_open = np.empty((min(most, len(vector)), len(vector))), np.ones(len(vector), bool)
    pivots: list[int] = []
    for done in range(len(factors)):
        surplus = vector**2 / (2 * np.maximum(diagonal, 1e-300)) - costs
        merit = np.where(is_open & (diagonal > 0), surplus if entering else -surplus, 0)
        pivot = int(np.argmax(merit))
        if merit[pivot] <= 0:
            break
        root = np.sqrt(diagonal[pivot])
        factors[done] = (matrix[pivot] - factors[:done, pivot] @ factors[:done]) / root
        vector -= factors[done] * (vector[pivot] / root)
        diagonal -= factors[done] ** 2
        is_open[pivot] = False
        pivots.append(pivot)
    return np.array(pivots, np.intp)
