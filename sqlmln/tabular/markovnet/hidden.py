"""Summing over the hidden cells of rows: by listing the completions, or else on the shared factor graph.

The same sums give Z (one row, all hidden), conditional likelihoods, missing values, and predictions.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from sqlmln.infer.graph import Floats
from sqlmln.optimise import Choices, Curvature, Evaluation
from sqlmln.optimise.likelihood import Likelihood
from sqlmln.tabular.markovnet.features import Feature
from sqlmln.tabular.markovnet.rows import Rows, sparse_columns

if TYPE_CHECKING:
    from sqlmln.tabular.markovnet.grounded import Grounded

# Listing is quickest up to this many completions for a row, and this many cells in all.
MOST_COMPLETIONS = 2**17
_MOST_CELLS = 30_000_000
_FEW_STATES = 5_000


def likelihood_of(rows: Rows, features: Sequence[Feature], modelled: Sequence[int]) -> Likelihood:
    """The log-likelihood of the modelled columns, given the others."""
    free = rows.hiding(modelled).merged()[0]
    return Likelihood(len(features), sum_hidden(rows, features), sum_hidden(free, features))


def sum_hidden(rows: Rows, features: Sequence[Feature]) -> "Listed | Grounded":
    ways = rows.completion_counts
    few = ways.max(initial=0) <= MOST_COMPLETIONS
    if few and (ways.sum() - len(rows)) * (len(rows.sizes) + len(features) / 10) <= _MOST_CELLS:
        return Listed(rows, features)
    from sqlmln.tabular.markovnet.grounded import Grounded

    return Grounded(rows, features)


class Listed:
    """Each row's first completion is a choice over the others, so Z = exp(w · n(first)) / P(first)."""

    is_exact = True

    def __init__(self, rows: Rows, features: Sequence[Feature]) -> None:
        self._rows, self._features = rows, features
        self.states, self._starts = rows.completions()

    def evaluate(
        self, weights: Floats, curvature: Curvature = None, rng: object = None, samples: int = 0
    ) -> Evaluation:
        """Σ log Z over the rows, with the counts' expectation and covariance."""
        thin = curvature == "full" and len(self._rows) == 1 and len(self.states) > _FEW_STATES
        choice, first = self._choices.evaluate(weights, None if thin else curvature), self._first_counts
        covariance = self._thinned_covariance(weights) if thin else choice.curvature
        return Evaluation(float(first @ weights) - choice.value, first - choice.gradient, covariance)

    def probabilities(self, weights: Floats) -> Floats:
        """The probability of each of `states`, given its row."""
        scores, lengths = np.zeros(len(self.states)), np.diff(self._starts)
        scores[self._is_other] = self._choices.scores(weights)
        odds = np.exp(scores - np.repeat(np.maximum.reduceat(scores, self._starts[:-1]), lengths))
        return np.asarray(odds / np.repeat(np.add.reduceat(odds, self._starts[:-1]), lengths))

    def distribution(
        self, weights: Floats, column: int, rng: np.random.Generator
    ) -> tuple[Floats, list[str]]:
        """Rows × values for a column that is hidden in every row, and any doubts about it."""
        size, owners = self._rows.sizes[column], np.repeat(np.arange(len(self._rows)), np.diff(self._starts))
        cells = np.bincount(owners * size + self.states.codes[:, column], self.probabilities(weights))
        return cells.reshape(-1, size).astype(float), []

    def draw(self, weights: Floats, rng: np.random.Generator) -> Rows:
        """The rows, with their hidden cells drawn from the model."""
        spots = np.arange(len(self._rows)) + rng.random(len(self._rows))
        drawn = np.searchsorted(np.cumsum(self.probabilities(weights)), spots)
        return self.states.take(np.clip(drawn, self._starts[:-1], self._starts[1:] - 1))

    def _thinned_covariance(self, weights: Floats) -> Floats:
        """Over the states that the data would often show, and a systematic sample that stands for the rest.

        It only steers Newton's steps, so the optimum is still exact.
        """
        chances, total = self.probabilities(weights), self._rows.counts[0]
        keeping = np.minimum(1, chances * max(_FEW_STATES, 2 * total))
        kept = np.diff(np.floor(np.cumsum(keeping) + 0.5), prepend=0) > 0
        states, shares = self.states.take(kept), chances[kept] / keeping[kept]
        shares /= shares.sum()
        covariance = np.zeros((len(weights), len(weights)))
        truth = np.array([states.meet(feature) for feature in self._features]).reshape(
            len(weights), len(states)
        )
        mean = np.array([shares @ row for row in truth])
        for first in range(0, len(states), _FEW_STATES):
            run = slice(first, first + _FEW_STATES)
            centred = (truth[:, run] - mean[:, None]) * np.sqrt(total * shares[run])
            covariance += centred @ centred.T
        return covariance

    @cached_property
    def _first_counts(self) -> Floats:
        return self.states.take(self._starts[:-1]).feature_counts(self._features)

    @cached_property
    def _is_other(self) -> np.ndarray:
        is_other = np.ones(len(self.states), bool)
        is_other[self._starts[:-1]] = False
        return is_other

    @cached_property
    def _choices(self) -> Choices:
        firsts, others = self.states.take(self._starts[:-1]), self.states.take(self._is_other)
        lengths, columns = np.diff(self._starts) - 1, []

        def spread(truth: np.ndarray) -> np.ndarray:
            return truth if len(firsts) == 1 else np.repeat(truth, lengths)

        for feature in self._features:
            change = others.meet(feature).view(np.int8) - spread(firsts.meet(feature))
            where = np.flatnonzero(change != 0)
            columns.append((where.astype(np.int32), change[where]))
        starts = self._starts - np.arange(len(self._starts))
        return Choices(sparse_columns(columns, len(others)), starts, self._rows.counts)
