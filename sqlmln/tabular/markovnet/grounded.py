"""Rows with hidden cells as a factor graph, in which each row is a component of its own."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from sqlmln.infer.build import GraphBuilder
from sqlmln.infer.graph import Floats, literal
from sqlmln.infer.network import Network
from sqlmln.infer.normalise import TRUE
from sqlmln.optimise import Evaluation
from sqlmln.optimise.likelihood import Covariance
from sqlmln.tabular.coding import MISSING
from sqlmln.tabular.markovnet.features import Feature
from sqlmln.tabular.markovnet.rows import Rows, check_entries


class Grounded:
    """A hidden cell with two values is one atom, true for the second. Any other is a block of atoms."""

    def __init__(self, rows: Rows, features: Sequence[Feature]) -> None:
        self._rows, self._features = rows, features
        self._hidden = rows.codes == MISSING
        self._widths = self._hidden * np.array([1 if size == 2 else size for size in rows.sizes])
        self._firsts = np.cumsum(self._widths).reshape(self._widths.shape) - self._widths

    @property
    def is_exact(self) -> bool:
        return all(network.is_exact for _, network in self._parts)

    def evaluate(
        self,
        weights: Floats,
        curvature: Covariance = None,
        rng: np.random.Generator | None = None,
        samples: int = 200,
    ) -> Evaluation:
        """Σ log Z over the rows (NaN if it is sampled), with the counts' expectation and covariance."""
        value, counts = float(self._certain @ weights), self._certain.copy()
        covariance = np.zeros((len(weights),) * (2 if curvature == "full" else 1)) if curvature else None
        for copies, network in self._parts:
            part = network.expectations(weights, rng, samples=samples, covariance=curvature)
            value += copies * (np.nan if part.log_partition is None else part.log_partition)
            counts += copies * part.counts
            if covariance is not None and part.covariance is not None:
                covariance += copies * part.covariance
        return Evaluation(value, counts, covariance)

    def distribution(
        self, weights: Floats, column: int, rng: np.random.Generator
    ) -> tuple[Floats, list[str]]:
        """Rows × values for a column that is hidden in every row, and any doubts about it."""
        marginals, size = self._network.marginals(weights, rng=rng), self._rows.sizes[column]
        atoms = self._firsts[:, column, None] + np.arange(self._widths[0, column])
        chances, error = marginals.probabilities[atoms], marginals.standard_errors[atoms].max()
        notes = [f"Sampled, with a standard error of at most {error:.2g}."] if error else []
        return np.hstack([1 - chances, chances]) if size == 2 else chances, [*notes, *marginals.notes]

    def draw(self, weights: Floats, rng: np.random.Generator) -> Rows:
        """The rows, with their hidden cells drawn from the model."""
        state, codes = self._network.sample(weights, 1, rng)[0], self._rows.codes.copy(order="F")
        for column, size in enumerate(self._rows.sizes):
            hidden = self._hidden[:, column]
            firsts = self._firsts[hidden, column]
            codes[hidden, column] = (
                state[firsts] if size == 2 else state[firsts[:, None] + np.arange(size)].argmax(1)
            )
        return Rows(codes, self._rows.counts, self._rows.sizes)

    @cached_property
    def _certain(self) -> Floats:
        return self._rows.feature_counts(self._features)

    @cached_property
    def _parts(self) -> list[tuple[float, Network]]:
        """A graph has no multiplicities, so rows are grouped by theirs or, if there are many, by its bits."""
        counts = self._rows.counts.astype(np.int64) * self._rows.incomplete
        bits = 2 ** np.arange(int(counts.max(initial=0)).bit_length())
        distinct = np.unique(counts[counts > 0])
        few = len(distinct) <= len(bits)
        groups = [(n, counts == n) for n in distinct] if few else [(n, counts & n > 0) for n in bits]
        return [
            (float(n), Grounded(self._rows.take(rows), self._features)._network)
            for n, rows in groups
            if rows.any()
        ]

    @cached_property
    def _network(self) -> Network:
        widths, sizes = self._widths[self._hidden], np.broadcast_to(self._rows.sizes, self._hidden.shape)
        blocks = np.where(sizes[self._hidden] == 2, -1, np.arange(len(widths)))
        builder = GraphBuilder(int(widths.sum()), len(self._features), np.repeat(blocks, widths))
        entries = 0
        for number, feature in enumerate(self._features):
            columns, values = np.array(feature).T
            hidden, binary = self._hidden[:, columns], np.take(self._rows.sizes, columns) == 2
            possible = (hidden | (self._rows.codes[:, columns] == values)).all(axis=1)
            rows = np.flatnonzero(possible & hidden.any(axis=1))
            check_entries(entries := entries + 2 * len(rows) * len(feature))
            atoms = self._firsts[np.ix_(rows, columns)] + np.where(binary, 0, values)
            builder.add(np.where(hidden[rows], literal(atoms, ~binary | (values == 1)), TRUE), feature=number)
        return Network(builder.build())
