"""How well a Markov network fits rows, and what it predicts for them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sqlmln.display import Display, Displayable
from sqlmln.optimise import Floats
from sqlmln.tabular.markovnet.features import Feature
from sqlmln.tabular.markovnet.hidden import likelihood_of, sum_hidden
from sqlmln.tabular.markovnet.pseudo import PseudoLikelihood
from sqlmln.tabular.markovnet.rows import Rows

_ROWS_AT_ONCE = 10_000
# A sampled probability can be 0.
_LEAST_PROBABILITY = 1e-12


@dataclass(frozen=True, repr=False)
class Score(Displayable):
    """Means per row. The log-likelihood is None where it can't be exact."""

    pseudo_log_likelihood: float
    log_likelihood: float | None
    rows: int
    notes: Sequence[str] = ()

    def to_dict(self) -> dict[str, Any]:
        return {**vars(self), "notes": list(self.notes)}

    def display(self) -> Display:
        wide = ["The network is too wide for an exact log-likelihood."] if self.log_likelihood is None else []
        header = ("rows", "pseudo-log-likelihood per row", "log-likelihood per row")
        return Display(
            header, [(self.rows, self.pseudo_log_likelihood, self.log_likelihood)], [*wide, *self.notes]
        )


@dataclass(frozen=True)
class Scorer:
    features: Sequence[Feature]
    weights: Floats
    modelled: Sequence[int]
    rng: np.random.Generator

    def log_likelihood(self, rows: Rows) -> float | None:
        likelihood = likelihood_of(rows, self.features, self.modelled)
        return likelihood.evaluate(self.weights).value if likelihood.is_exact else None

    def pseudo_log_likelihood(self, rows: Rows) -> float:
        """Σ log P(a known cell | the other known cells of its row)."""
        total = 0.0
        for batch in _batches(rows.take(~rows.incomplete)):
            total += PseudoLikelihood(batch, self.features, self.modelled).evaluate(self.weights).value
        for column in self.modelled:
            scored = rows.take(rows.incomplete & (rows.codes[:, column] >= 0))
            chances = self.distribution(scored, column)[0][np.arange(len(scored)), scored.codes[:, column]]
            total += float(scored.counts @ np.log(np.maximum(chances, _LEAST_PROBABILITY)))
        return total

    def distribution(self, rows: Rows, column: int) -> tuple[Floats, list[str]]:
        """Rows × values: P(column | the other known cells of the row), and any doubts about it."""
        distinct, inverse = rows.hiding([column]).merged()
        parts, notes = [np.zeros((0, rows.sizes[column]))], []
        for batch in _batches(distinct):
            chances, doubts = sum_hidden(batch, self.features).distribution(self.weights, column, self.rng)
            parts.append(chances)
            notes += doubts
        return np.concatenate(parts)[inverse], list(dict.fromkeys(notes))


def _batches(rows: Rows) -> Iterator[Rows]:
    for first in range(0, len(rows), _ROWS_AT_ONCE):
        yield rows.take(np.arange(first, min(len(rows), first + _ROWS_AT_ONCE)))
