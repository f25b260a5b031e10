"""L-BFGS scaled by the diagonal curvature, and plain gradient ascent."""

from collections import deque
from collections.abc import Generator
from itertools import count

import numpy as np

from sqlmln.optimise.line_search import Point, search_line
from sqlmln.optimise.objective import Floats, Objective

_WINDOW = 10
_RESCALE_EVERY = 5
# With more weights than this, the history is short and in single precision: reading it is the main cost.
_MANY_WEIGHTS = 100_000


class _History:
    """The latest moves s and falls of gradient y, in a ring, so that a direction is four matrix products."""

    def __init__(self, size: int) -> None:
        length = 8 if size > _MANY_WEIGHTS else 40
        self.dtype = np.dtype(np.float32 if size > _MANY_WEIGHTS else np.float64)
        self.moves = np.zeros((length, size), self.dtype)
        self.falls = np.zeros((length, size), self.dtype)
        self.products = np.zeros((length, length))  # s_i · y_j, where i is no later than j
        self.slots: deque[int] = deque(maxlen=length)

    def add(self, move: Floats, fall: Floats) -> None:
        if not move @ fall > 1e-30:
            return
        slot = (self.slots[-1] + 1) % len(self.moves) if self.slots else 0
        self.slots.append(slot)
        self.moves[slot], self.falls[slot] = move, fall
        self.products[:, slot] = self.moves @ self.falls[slot]

    def direction(self, gradient: Floats, scale: Floats) -> Floats:
        """The two-loop recursion, with `scale` as the shape of the first inverse curvature."""
        if not self.slots:
            return gradient * scale
        order, last = list(self.slots), self.slots[-1]
        triangle = np.triu(self.products[np.ix_(order, order)])
        size = triangle[-1, -1] / float((self.falls[last] * scale) @ self.falls[last])
        alphas, mix = np.zeros((2, len(self.moves)), self.dtype)
        narrow = gradient.astype(self.dtype)
        alphas[order] = np.linalg.solve(triangle, (self.moves @ narrow)[order])
        narrow -= alphas @ self.falls
        narrow *= scale
        narrow *= size
        rest = np.diagonal(triangle) * alphas[order] - (self.falls @ narrow)[order]
        mix[order] = np.linalg.solve(triangle.T, rest)
        narrow += mix @ self.moves
        return narrow.astype(np.float64, copy=False)


def lbfgs_steps(objective: Objective, point: Point, tolerance: float) -> Generator[Point, None, bool]:
    """Yield ever higher points, and return whether the last is the top."""
    history, values = _History(objective.size), deque([point.evaluation.value], maxlen=_WINDOW + 1)
    scale = _inverse_diagonal(point)
    for iteration in count(1):
        gradient = point.evaluation.gradient
        rescale = iteration < _RESCALE_EVERY or iteration % _RESCALE_EVERY == 0
        direction = history.direction(gradient, scale)
        if history.slots and 0 <= gradient @ direction <= 1e-3 * point.rounding:
            return True
        higher = search_line(objective, point, direction, 0.9, "diagonal" if rescale else None)
        if higher is None and history.slots:
            history.slots.clear()
            continue
        if higher is None:
            break
        yield higher
        history.add(higher.weights - point.weights, gradient - higher.evaluation.gradient)
        point = higher
        if rescale:
            scale = _inverse_diagonal(point)
        values.append(point.evaluation.value)
        if _levelled(values, tolerance):
            return True
    return _stationary(point, scale, tolerance)


def gradient_steps(objective: Objective, point: Point, tolerance: float) -> Generator[Point, None, bool]:
    """Yield ever higher points straight up the gradient, and return whether the last is the top."""
    scale = _inverse_diagonal(point)
    rate = float(scale.min())
    while not _stationary(point, scale, tolerance * 1e-3):
        gradient = point.evaluation.gradient
        higher = search_line(objective, point, rate * gradient, 0.9, "diagonal")
        if higher is None:
            return _stationary(point, scale, tolerance)
        yield higher
        # Barzilai and Borwein's rate: the inverse of the curvature along the last move.
        move = higher.weights - point.weights
        bend = float(move @ (gradient - higher.evaluation.gradient))
        rate = float(move @ move) / bend if bend > 0 else 2 * rate
        point, scale = higher, _inverse_diagonal(higher)
    return True


def _inverse_diagonal(point: Point) -> Floats:
    """A weight's own Newton step is held to about 1, since a saturated weight has almost no curvature."""
    diagonal, gradient = point.evaluation.diagonal, np.abs(point.evaluation.gradient)
    if diagonal is None:
        return np.full(len(gradient), 1 / max(1.0, gradient.max()))
    gradient += 1e-12
    return np.reciprocal(np.maximum(diagonal, gradient, out=gradient), out=gradient)


def _levelled(values: deque[float], tolerance: float) -> bool:
    return len(values) > _WINDOW and values[-1] - values[0] <= tolerance * max(1.0, abs(values[-1]))


def _stationary(point: Point, scale: Floats, tolerance: float) -> bool:
    here = point.evaluation
    return float(here.gradient**2 @ scale) <= tolerance * max(1.0, abs(here.value))
