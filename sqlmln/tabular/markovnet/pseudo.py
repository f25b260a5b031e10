"""The pseudo-log-likelihood of complete rows: Σ log P(a cell | the rest of its row)."""

from collections.abc import Sequence

import numpy as np

from sqlmln.infer.graph import Integers
from sqlmln.optimise import Choices, Curvature, Evaluation, Floats
from sqlmln.tabular.markovnet.features import Feature
from sqlmln.tabular.markovnet.rows import Rows, check_entries, sparse_columns


class PseudoLikelihood:
    """One set of choices for each modelled column, over just the features that mention it.

    In a column of V values, alternative k of a cell that holds x is the value (x + 1 + k) mod V.
    """

    def __init__(self, rows: Rows, features: Sequence[Feature], modelled: Sequence[int]) -> None:
        self.size, self._rows = len(features), rows
        mentions: dict[int, list[int]] = {column: [] for column in modelled if rows.sizes[column] > 1}
        for number, feature in enumerate(features):
            for column, _ in feature:
                mentions.get(column, []).append(number)
        check_entries(4 * len(rows) * sum(rows.sizes[column] - 1 for column in mentions))
        self._columns: dict[int, tuple[Integers, Choices]] = {}
        entries = 0
        for column, numbers in mentions.items():
            choices = _choices(rows, column, [features[number] for number in numbers])
            check_entries(entries := entries + choices.changes.nnz)
            self._columns[column] = np.array(numbers, np.intp), choices

    def evaluate(self, weights: Floats, curvature: Curvature = None) -> Evaluation:
        value, gradient = 0.0, np.zeros(self.size)
        bend = np.zeros((self.size,) * (2 if curvature == "full" else 1)) if curvature else None
        for numbers, choices in self._columns.values():
            part = choices.evaluate(weights[numbers], curvature)
            value += part.value
            gradient[numbers] += part.gradient
            if bend is not None and part.curvature is not None:
                bend[np.ix_(*[numbers] * bend.ndim)] += part.curvature
        return Evaluation(value, gradient, bend)

    def conditional(self, weights: Floats, column: int) -> Floats:
        """Rows × values: the distribution of a column given the rest. Certain, if it is not modelled."""
        held, size = self._rows.codes[:, column, None], self._rows.sizes[column]
        if column not in self._columns:
            return np.asarray(held == np.arange(size), float)
        numbers, choices = self._columns[column]
        scores = np.zeros((len(held), size))
        scores[:, 1:] = choices.scores(weights[numbers]).reshape(len(held), -1)
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        return np.take_along_axis(odds / odds.sum(axis=1, keepdims=True), (np.arange(size) - held) % size, 1)


def _choices(rows: Rows, column: int, features: Sequence[Feature]) -> Choices:
    held, others = rows.codes[:, column], rows.sizes[column] - 1
    columns = []
    for feature in features:
        value = dict(feature)[column]
        at = np.flatnonzero(rows.meet([condition for condition in feature if condition[0] != column]))
        is_true = held[at] == value
        if others == 1:
            columns.append((at, 1 - 2 * is_true.view(np.int8)))
            continue
        # Where the feature is true every alternative loses it; elsewhere one alternative gains it.
        lost = (at[is_true, None] * others + np.arange(others)).ravel()
        gained = at[~is_true] * others + (value - held[at[~is_true]] - 1) % (others + 1)
        columns.append(
            (np.concatenate([lost, gained]), np.repeat(np.array([-1, 1], np.int8), [len(lost), len(gained)]))
        )
    return Choices(
        sparse_columns(columns, len(rows) * others), np.arange(len(rows) + 1) * others, rows.counts
    )
