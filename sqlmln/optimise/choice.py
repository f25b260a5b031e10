"""The pseudo-likelihood objective on arrays: each variable chose its value over some alternatives."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sqlmln.optimise.objective import Curvature, Evaluation, Floats

Matrix = Any
"""A two-dimensional NumPy array or a SciPy CSR array. SciPy is imported only by those who pass one."""

# Above this share of non-zeros, dense products of a few rows at a time beat a sparse product.
_DENSE_ENOUGH = 0.06
_CELLS_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class Choices:
    """−Σ_g multiplicity[g] · log(1 + Σ_a exp(changes[a] · w + offsets[a])), over variables g.

    A row of `changes` is count(alternative) − count(observed), with a column for each weight. Variable g
    owns rows starts[g]:starts[g + 1], possibly none; with `starts=None` each owns one. `offsets` is the
    part of each alternative's score that comes from weights held fixed.
    """

    changes: Matrix
    starts: NDArray[np.integer] | None
    multiplicity: NDArray[Any]
    offsets: Floats | None = None

    @property
    def size(self) -> int:
        return int(self.changes.shape[1])

    def scores(self, weights: Floats) -> Floats:
        """The log-odds of each alternative against the observed value."""
        scores: Floats = self._changes @ weights
        return scores if self.offsets is None else scores + self.offsets

    def evaluate(self, weights: Floats, curvature: Curvature = None) -> Evaluation:
        losses, chances, observed = self._normalise(self.scores(weights))
        expected = self._row_multiplicity * chances
        value, gradient = -float(np.sum(self._multiplicity * losses)), -(expected @ self._changes)
        if curvature is None:
            return Evaluation(value, gradient)

        # The covariance of the changes. Where a variable has one alternative, it is p (1 − p) x xᵀ, which
        # needs no subtraction. Otherwise it is Σ p x xᵀ less the square of the mean change.
        spread = expected * self._for_rows(np.where(self._lengths == 1, observed, 1.0))
        full = curvature == "full"
        matrix = _gram(self._changes, spread) if full else spread @ self._squares
        several = self._lengths > 1
        parts = [(self._changes, spread)]
        if several.any():
            means, multiplicity = self._mean_changes(chances, several), self._multiplicity[several]
            matrix = matrix - (_gram(means, multiplicity) if full else multiplicity @ _square(means))
            parts.append((means, -multiplicity))

        def times(vector: Floats) -> Floats:
            return np.asarray(sum((scale * (rows @ vector)) @ rows for rows, scale in parts))

        return Evaluation(value, gradient, matrix, times if curvature == "product" else None)

    def _normalise(self, scores: Floats) -> tuple[Floats, Floats, Floats]:
        """−log P(observed) of each variable, P of each alternative, and P(observed) of each variable."""
        top = np.maximum(self._for_variables(np.maximum, scores), 0)
        odds, own = np.exp(scores - self._for_rows(top)), np.exp(-top)
        others = self._for_variables(np.add, odds)
        total = own + others
        # log1p keeps a loss of 1e-15 exact, which matters when it is met 10¹² times.
        return top + np.log1p(others + (own - 1)), odds / self._for_rows(total), own / total

    def _mean_changes(self, chances: Floats, variables: NDArray[np.bool_]) -> Matrix:
        if isinstance(self._changes, np.ndarray):
            return self._for_variables(np.add, self._changes * chances[:, None])[variables]
        from scipy.sparse import csr_array

        rows = np.flatnonzero(self._for_rows(variables))
        index = self._changes.indices.dtype
        bounds = np.concatenate([[0], np.cumsum(self._lengths[variables])]).astype(index)
        mixing = csr_array((chances[rows], rows.astype(index), bounds), (len(bounds) - 1, len(chances)))
        return mixing @ self._changes

    def _for_rows(self, values: NDArray[Any]) -> NDArray[Any]:
        return values if self._all_single else np.repeat(values, self._lengths)

    def _for_variables(self, reduction: np.ufunc, values: Floats) -> Floats:
        return values if self._all_single else reduction.reduceat(values, self._firsts)

    @cached_property
    def _all_lengths(self) -> NDArray[np.integer]:
        return np.ones(self.changes.shape[0], np.intp) if self.starts is None else np.diff(self.starts)

    @cached_property
    def _lengths(self) -> NDArray[np.intp]:
        """A variable with no alternative adds nothing, so this and the other private arrays leave it out."""
        return self._all_lengths[self._all_lengths > 0].astype(np.intp)

    @cached_property
    def _firsts(self) -> NDArray[np.intp]:
        return np.cumsum(self._lengths) - self._lengths

    @cached_property
    def _all_single(self) -> bool:
        return bool(np.all(self._lengths == 1))

    @cached_property
    def _multiplicity(self) -> Floats:
        return np.asarray(self.multiplicity, np.float64)[self._all_lengths > 0]

    @cached_property
    def _row_multiplicity(self) -> Floats:
        return self._for_rows(self._multiplicity)

    @cached_property
    def _changes(self) -> Matrix:
        return self.changes.astype(np.float64, copy=False)

    @cached_property
    def _squares(self) -> Matrix:
        return _square(self._changes)


def _square(matrix: Matrix) -> Matrix:
    if isinstance(matrix, np.ndarray):
        return matrix**2
    return type(matrix)((matrix.data**2, matrix.indices, matrix.indptr), matrix.shape)


def _gram(matrix: Matrix, row_weights: Floats) -> Floats:
    """Σ_r row_weights[r] · x_r x_rᵀ."""
    rows, size = matrix.shape
    dense, roots = isinstance(matrix, np.ndarray), np.sqrt(row_weights)
    if not dense and matrix.nnz < _DENSE_ENOUGH * rows * size:
        data = matrix.data * np.repeat(roots, np.diff(matrix.indptr))
        scaled = type(matrix)((data, matrix.indices, matrix.indptr), matrix.shape)
        return np.asarray((scaled.T @ scaled).toarray())
    gram, step = np.zeros((size, size)), max(1, _CELLS_AT_ONCE // max(1, size))
    for first in range(0, rows, step):
        part = matrix[first : first + step]
        scaled = (part if dense else part.toarray()) * roots[first : first + step, None]
        gram += scaled.T @ scaled
    return gram
