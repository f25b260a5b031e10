"""The pseudo-log-likelihood of complete rows: Σ log P(a cell | the rest of its row)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sqlmln.infer.graph import Booleans, Integers
from sqlmln.optimise import Choices, Curvature, Evaluation, Floats
from sqlmln.tabular.markovnet.features import Feature
from sqlmln.tabular.markovnet.rows import Rows, check_entries, sparse_columns


@dataclass(frozen=True)
class _Conditional:
    """One column given the rest, over just the features that mention it.

    Rows that meet the other conditions of the same features share a context. `choices` has each context
    choose value 0 over the others, and log P(x) = log P(0) + w · (n(x) − n(0)), which `observed` sums.
    """

    numbers: Integers
    contexts: Integers
    choices: Choices
    observed: Floats


class PseudoLikelihood:
    def __init__(self, rows: Rows, features: Sequence[Feature], modelled: Sequence[int]) -> None:
        self.size, self._rows = len(features), rows
        mentions: dict[int, list[int]] = {column: [] for column in modelled if rows.sizes[column] > 1}
        for number, feature in enumerate(features):
            for column, _ in feature:
                mentions.get(column, []).append(number)
        self._columns: dict[int, _Conditional] = {}
        entries = 0
        for column, numbers in mentions.items():
            part = self._columns[column] = _conditional(rows, column, features, numbers)
            changes = part.choices.changes
            check_entries(entries := entries + changes.nnz + 2 * changes.shape[0] + len(rows) // 4)

    def evaluate(self, weights: Floats, curvature: Curvature = None) -> Evaluation:
        value, gradient = 0.0, np.zeros(self.size)
        bend = np.zeros((self.size,) * (2 if curvature == "full" else 1)) if curvature else None
        for column in self._columns.values():
            own = weights[column.numbers]
            part = column.choices.evaluate(own, curvature)
            value += part.value + float(column.observed @ own)
            gradient[column.numbers] += part.gradient + column.observed
            if bend is not None and part.curvature is not None:
                bend[np.ix_(*[column.numbers] * bend.ndim)] += part.curvature
        return Evaluation(value, gradient, bend)

    def conditional(self, weights: Floats, column: int) -> Floats:
        """Rows × values: the distribution of a column given the rest. Certain, if it is not modelled."""
        size = self._rows.sizes[column]
        if column not in self._columns:
            return np.asarray(self._rows.codes[:, column, None] == np.arange(size), float)
        part = self._columns[column]
        scores = np.zeros((size, len(part.choices.multiplicity)))
        scores[1:] = part.choices.scores(weights[part.numbers]).reshape(-1, size - 1).T
        odds = np.exp(scores - scores.max(axis=0))
        return np.asarray((odds / odds.sum(axis=0)).take(part.contexts, axis=1).T)


def _conditional(rows: Rows, column: int, features: Sequence[Feature], numbers: list[int]) -> _Conditional:
    check_entries(len(rows) * len(numbers) / 8)
    values = [dict(features[number])[column] for number in numbers]
    rests = [
        tuple(condition for condition in features[number] if condition[0] != column) for number in numbers
    ]
    met = {rest: rows.meet(rest) for rest in rests}
    firsts, contexts = _distinct(list(met.values()), len(rows))
    where = {rest: np.flatnonzero(mask[firsts]) for rest, mask in met.items()}

    others = rows.sizes[column] - 1
    check_entries(2 * len(firsts) * others)
    columns = []
    for rest, value in zip(rests, values, strict=True):
        # Every other value loses a feature of value 0. A feature of another value is gained by that one.
        at = (where[rest][:, None] * others + (np.array([value - 1]) if value else np.arange(others))).ravel()
        columns.append((at, np.full(len(at), 1 if value else -1, np.int8)))
    changes = sparse_columns(columns, len(firsts) * others)
    cells = np.bincount(
        contexts * (others + 1) + rows.codes[:, column], rows.counts, len(firsts) * (others + 1)
    )
    held = cells.reshape(-1, others + 1)
    choices = Choices(changes, np.arange(len(firsts) + 1) * others, held.sum(axis=1))
    return _Conditional(
        np.array(numbers, np.intp), contexts.astype(np.int32), choices, held[:, 1:].ravel() @ changes
    )


def _distinct(masks: Sequence[Booleans], length: int) -> tuple[Integers, Integers]:
    """The first row of each pattern of the masks, and each row's pattern, told apart by a 64-bit hash."""
    keys = np.zeros(length, np.uint64)
    for mask, salt in zip(
        masks, np.random.default_rng(0).integers(2**64, size=len(masks), dtype=np.uint64), strict=True
    ):
        keys += mask * salt
    _, firsts, patterns = np.unique(keys, return_index=True, return_inverse=True)
    return firsts, patterns
