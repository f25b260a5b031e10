"""Damped Newton ascent."""

import math
from collections.abc import Generator

import numpy as np

from sqlmln.optimise.curvature import solve, with_diagonal
from sqlmln.optimise.line_search import Point, search_line
from sqlmln.optimise.objective import Objective

_NEGLIGIBLE_GAIN = 1e-11


def newton_steps(objective: Objective, point: Point, tolerance: float) -> Generator[Point, None, bool]:
    """Yield ever higher points from one with its full curvature, and return whether the last is the top.

    The test is on the Newton decrement, the gain that is left, and is absolute: a weight with ten cases
    is still fitted when another has 10¹². Only when the gain stops falling does `tolerance` end the run.
    """
    last_gain, damping = math.inf, 0.0
    while True:
        here = point.evaluation
        assert here.curvature is not None
        direction = solve(here.curvature, here.gradient)
        gain = float(here.gradient @ direction) / 2
        close = gain <= max(point.rounding, tolerance * abs(here.value))
        if gain <= _NEGLIGIBLE_GAIN or (close and gain > 0.7 * last_gain):
            return True
        if damping and not close:
            # A saturated weight has a gradient but no curvature. This holds its step to 1 / damping, so that
            # it doesn't shorten the steps of all the others.
            direction = solve(with_diagonal(here.curvature, damping * np.abs(here.gradient)), here.gradient)
        higher = search_line(objective, point, direction, flat_enough=0.3)
        if higher is None:
            return close
        yield higher
        moved = np.abs(higher.weights - point.weights).max()
        cut_short = 0 < moved < 0.3 * np.abs(direction).max()
        damping = 1 / moved if cut_short else damping / 10 if damping > 1e-6 else 0.0
        point, last_gain = Point(higher.weights, objective.evaluate(higher.weights, "full")), gain
