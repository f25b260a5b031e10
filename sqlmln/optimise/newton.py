"""Damped Newton ascent."""

import math
from collections.abc import Generator

import numpy as np

from sqlmln.optimise.curvature import solve, with_diagonal
from sqlmln.optimise.line_search import Point, search_line
from sqlmln.optimise.objective import Curvature, Evaluation, Floats, Objective

_NEGLIGIBLE_GAIN = 1e-11
_MOST_PRODUCTS = 500


def newton_steps(objective: Objective, point: Point, tolerance: float) -> Generator[Point, None, bool]:
    """Yield ever higher points from one with its curvature, and return whether the last is the top.

    The test is on the Newton decrement, the gain that is left, and is absolute: a weight with ten cases
    is still fitted when another has 10¹². Only when the gain stops falling does `tolerance` end the run.
    """
    last_gain, damping = math.inf, 0.0
    kind: Curvature = "product" if point.evaluation.times else "full"
    while True:
        here = point.evaluation
        direction = _direction(here, damping if here.times else 0.0)
        gain = float(here.gradient @ direction) / 2
        close = gain <= max(point.rounding, tolerance * abs(here.value))
        if gain <= _NEGLIGIBLE_GAIN or (close and gain > 0.7 * last_gain):
            return True
        if damping and not close and not here.times:
            # A saturated weight has a gradient but no curvature. This holds its step to 1 / damping, so that
            # it doesn't shorten the steps of all the others.
            direction = _direction(here, damping)
        higher = search_line(objective, point, direction, flat_enough=0.3)
        if higher is None:
            return close
        yield higher
        moved = np.abs(higher.weights - point.weights).max()
        cut_short = 0 < moved < 0.3 * np.abs(direction).max()
        damping = 1 / moved if cut_short else damping / 10 if damping > 1e-6 else 0.0
        point, last_gain = Point(higher.weights, objective.evaluate(higher.weights, kind)), gain


def _direction(here: Evaluation, damping: float) -> Floats:
    """Newton's step. From products it is found by conjugate gradients, for as long as they gain much."""
    assert here.curvature is not None
    extra = damping * np.abs(here.gradient)
    curvature = with_diagonal(here.curvature, extra)
    if here.times is None:
        return solve(curvature, here.gradient)
    step, rest = np.zeros_like(here.gradient), here.gradient
    way = scaled = solve(curvature, rest)
    gain, size = 0.0, float(rest @ scaled)
    for products in range(1, _MOST_PRODUCTS + 1):
        bent = here.times(way) + extra * way
        if not (bend := float(way @ bent)) > 0:
            break
        length = size / bend
        step, rest, gain = step + length * way, rest - length * bent, gain + length * size
        if products * length * size < 0.1 * gain:
            break
        scaled = solve(curvature, rest)
        size, last_size = float(rest @ scaled), size
        way = scaled + size / last_size * way
    return step
