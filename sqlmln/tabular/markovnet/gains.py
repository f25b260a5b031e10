"""The gain from adding `parent ∧ atom`, for every parent and atom at once, with the weights held fixed."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from sqlmln.optimise import Floats
from sqlmln.tabular.markovnet.features import Condition, Feature
from sqlmln.tabular.markovnet.rows import Rows

_CELLS_AT_ONCE = 4_000_000


def likelihood_gains(
    data: Rows, model: Rows, parents: Sequence[Feature], atoms: Sequence[Condition]
) -> Floats:
    """N · KL(p ‖ q), where the feature is true with probability p in the data and q in the model's states.

    That is the gain at the feature's best weight, log(p (1 − q) / (q (1 − p))).
    """

    def share(rows: Rows) -> Floats:
        weighted = np.array([rows.meet([atom]) * rows.counts for atom in atoms], np.float32).T
        parts = [
            np.array([rows.meet(parent) for parent in run], np.float32) @ weighted
            for run in _runs(parents, rows)
        ]
        return np.asarray(np.clip(np.concatenate(parts) / rows.counts.sum(), 1e-12, 1 - 1e-12))

    p, q = share(data), share(model)
    return np.asarray(data.counts.sum() * (p * np.log(p / q) + (1 - p) * np.log((1 - p) / (1 - q))))


def pseudo_gains(
    rows: Rows, conditional: Callable[[int], Floats], parents: Sequence[Feature], atoms: Sequence[Condition]
) -> Floats:
    """One Newton step's gain in pseudo-likelihood. Each condition of a parent must be among the atoms.

    The slope is, over the feature's conditions, the sum of (truth − P(condition | rest)) in the rows that
    meet its other conditions. The curvature is the same sum of P (1 − P).
    """
    chances = {column: conditional(column).T for column in {column for column, _ in atoms}}
    truth = np.array([rows.meet([atom]) for atom in atoms], np.float32)
    chance = np.array([chances[column][value] for column, value in atoms], np.float32)
    terms = np.stack([truth - chance, chance * (1 - chance)]) * rows.counts.astype(np.float32)
    place = {atom: number for number, atom in enumerate(atoms)}

    def own_terms(parent: Feature) -> NDArray[np.float32]:
        total = np.zeros((2, len(rows)), np.float32)
        for left_out, condition in enumerate(parent):
            total += terms[:, place[condition]] * rows.meet(parent[:left_out] + parent[left_out + 1 :])
        return total

    parts = [
        np.array([rows.meet(parent) for parent in run], np.float32) @ terms.transpose(0, 2, 1)
        + np.stack([own_terms(parent) for parent in run], axis=1) @ truth.T
        for run in _runs(parents, rows)
    ]
    slope, curvature = np.concatenate(parts, axis=1)
    # The curvature of a rare feature grows along its step, by about a third of the slope.
    return np.asarray(slope**2 / (2 * (curvature + np.abs(slope) / 3 + 0.1)), float)


def _runs(parents: Sequence[Feature], rows: Rows) -> Iterator[Sequence[Feature]]:
    step = max(16, _CELLS_AT_ONCE // len(rows))
    return (parents[first : first + step] for first in range(0, len(parents), step))
