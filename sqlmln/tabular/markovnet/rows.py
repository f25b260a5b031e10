"""Coded rows with multiplicities, and which of them meet a feature's conditions."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array

from sqlmln.errors import LimitError
from sqlmln.infer.graph import Booleans, Floats, Integers, offsets
from sqlmln.tabular.coding import MISSING, UNSEEN
from sqlmln.tabular.markovnet.features import Condition, Feature

MOST_ENTRIES = 300_000_000


@dataclass(frozen=True, eq=False)
class Rows:
    """A MISSING cell is hidden, and is summed over. An UNSEEN one meets no condition."""

    codes: NDArray[np.int32]
    counts: Floats
    sizes: tuple[int, ...]

    @classmethod
    def for_model(
        cls, codes: Integers, counts: NDArray[Any], sizes: Sequence[int], modelled: Sequence[int]
    ) -> "Rows":
        """A value that is not known is hidden in a `modelled` column, and in any other meets no condition."""
        unknown = np.full(len(sizes), UNSEEN, np.int32)
        unknown[list(modelled)] = MISSING
        return cls(
            np.asfortranarray(np.where(codes < 0, unknown, codes), np.int32),
            counts.astype(float),
            tuple(sizes),
        )

    def __len__(self) -> int:
        return len(self.counts)

    @cached_property
    def incomplete(self) -> Booleans:
        return np.asarray((self.codes == MISSING).any(axis=1))

    @cached_property
    def completion_counts(self) -> Floats:
        """How many ways there are to fill in each row."""
        with np.errstate(over="ignore"):
            return np.asarray(np.exp((self.codes == MISSING) @ np.log(np.maximum(self.sizes, 1))).round())

    def meet(self, conditions: Sequence[Condition]) -> Booleans:
        met = np.ones(len(self), bool)
        for column, value in conditions:
            met &= self._narrow[:, column] == value
        return met

    def feature_counts(self, features: Sequence[Feature]) -> Floats:
        return np.array([self.counts @ self.meet(feature) for feature in features], float)

    def value_counts(self, column: int) -> Floats:
        known = self.codes[:, column] >= 0
        return np.bincount(self.codes[known, column], self.counts[known], self.sizes[column]).astype(float)

    def take(self, which: Integers | Booleans) -> "Rows":
        return Rows(np.asfortranarray(self.codes[which]), self.counts[which], self.sizes)

    def hiding(self, columns: Sequence[int]) -> "Rows":
        codes = self.codes.copy(order="F")
        codes[:, list(columns)] = MISSING
        return Rows(codes, self.counts, self.sizes)

    def merged(self) -> tuple["Rows", Integers]:
        """The distinct rows, and which of them each row is."""
        whole = np.ascontiguousarray(self._narrow)
        keys = whole.view(f"V{whole.itemsize * whole.shape[1]}").ravel()
        _, firsts, inverse = np.unique(keys, return_index=True, return_inverse=True)
        counts = np.bincount(inverse, self.counts).astype(float)
        return Rows(np.asfortranarray(self.codes[firsts]), counts, self.sizes), inverse

    def completions(self) -> tuple["Rows", Integers]:
        """Every way to fill in each row, and where each row's completions start."""
        lengths = self.completion_counts.astype(np.int64)
        starts = offsets(lengths)
        states = self.take(np.repeat(np.arange(len(self)), lengths))
        rest = np.arange(len(states)) - np.repeat(starts[:-1], lengths)
        for column, size in zip(states.codes.T, self.sizes, strict=True):
            hidden = column == MISSING
            rest[hidden], column[hidden] = np.divmod(rest[hidden], size)
        return states, starts

    @cached_property
    def _narrow(self) -> NDArray[np.integer]:
        return np.asfortranarray(self.codes, np.int8 if max(self.sizes) < 128 else np.int32)


def join(parts: Sequence[Rows]) -> Rows:
    codes = np.asfortranarray(np.concatenate([part.codes for part in parts]))
    return Rows(codes, np.concatenate([part.counts for part in parts]), parts[0].sizes)


def sparse_columns(columns: Sequence[tuple[Integers, NDArray[Any]]], height: int) -> Any:
    """A CSR array from each column's row numbers and values."""
    bounds = offsets([len(rows) for rows, _ in columns])
    check_entries(int(bounds[-1]))
    rows = np.concatenate([np.zeros(0, np.int32), *(rows for rows, _ in columns)], dtype=np.int32)
    values = np.concatenate([np.zeros(0, np.int8), *(values for _, values in columns)], dtype=np.int8)
    matrix = csc_array((values, rows, bounds.astype(np.int32)), (height, len(columns))).tocsr()
    matrix.data = matrix.data.astype(float)
    return matrix


def check_entries(entries: float) -> None:
    if entries > MOST_ENTRIES:
        raise LimitError(
            f"These rows and features need over {MOST_ENTRIES:,} entries in memory. "
            "Use a sample of the rows (--select), or fewer columns or features."
        )
