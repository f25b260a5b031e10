"""How far to go along a direction."""

import math
from dataclasses import dataclass

import numpy as np

from sqlmln.optimise.objective import Curvature, Evaluation, Floats, Objective

_SUFFICIENT_GAIN = 1e-4
_MOST_TRIALS = 80
_MOST_DOUBLINGS = 6
# No model needs a longer move, and one along a flat direction would otherwise overflow.
_LONGEST_MOVE = 1e4


@dataclass(frozen=True)
class Point:
    weights: Floats
    evaluation: Evaluation

    @property
    def rounding(self) -> float:
        """Changes of value below this can't be told from rounding error."""
        return 1e-13 * max(1.0, abs(self.evaluation.value))


def search_line(
    objective: Objective, start: Point, direction: Floats, flat_enough: float, curvature: Curvature = None
) -> Point | None:
    """A higher point along `direction`, or None if there is none.

    The step shrinks until it gains enough. A whole step doubles while the slope stays above `flat_enough`
    times the first slope, which crosses the long exponential tail of a rare predicate in a few moves.
    """
    slope = float(start.evaluation.gradient @ direction)
    if not 0 < slope < math.inf:
        return None

    def visit(step: float) -> tuple[Point, float, float]:
        weights = start.weights + step * direction
        with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
            there = objective.evaluate(weights, curvature)
            new_slope = float(there.gradient @ direction)
        gain = there.value - start.evaluation.value
        if not math.isfinite(gain + new_slope):
            gain = -math.inf
        elif abs(gain) <= start.rounding:
            # The slopes stay accurate where the values no longer differ.
            gain = step * (slope + new_slope) / 2
        return Point(weights, there), gain, new_slope

    step = min(1.0, _LONGEST_MOVE / max(direction.max(), -direction.min()))
    for _ in range(_MOST_TRIALS):
        point, gain, new_slope = visit(step)
        if gain >= _SUFFICIENT_GAIN * step * slope:
            break
        parabola_peak = step * slope / (2 * (step * slope - gain))
        step *= min(0.5, max(0.1, parabola_peak))
    else:
        return None

    for _ in range(_MOST_DOUBLINGS if step == 1 else 0):
        if new_slope <= flat_enough * slope:
            break
        step *= 2
        further, further_gain, new_slope = visit(step)
        if further_gain <= gain or new_slope < 0:
            break
        point, gain = further, further_gain
    return point
