"""Probability tables from counts, and stochastic EM for rows with missing values."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numba import njit

from sqlmln.progress import Deadline
from sqlmln.tabular.bayesnet.associations import associations, strongest_tree
from sqlmln.tabular.bayesnet.counting import Array, Rows
from sqlmln.tabular.bayesnet.dag import Dag, Parents, children_of

_STEPS_A_ROUND = 3
_MOST_ROUNDS = 10


@dataclass(frozen=True)
class Smoothing:
    """The Dirichlet prior: 1 in each cell for K2, and otherwise `ess` spread over the table."""

    kind: str
    ess: float

    def tables(self, counts: Sequence[Array]) -> list[Array]:
        """The posterior means."""
        padded = [table + (1.0 if self.kind == "k2" else self.ess / table.size) for table in counts]
        return [table / table.sum(-1, keepdims=True) for table in padded]


def count_families(codes: Array, counts: Array, sizes: Array, dag: Dag) -> list[Array]:
    """Each column's counts, with an axis for each parent and then one for itself."""
    tables = []
    for child, parents in enumerate(dag):
        shape = sizes[[*parents, child]]
        cells = np.zeros(len(counts), np.int32)
        for column in (*parents, child):
            cells *= sizes[column]
            cells += codes[column]
        tables.append(np.bincount(cells, counts, shape.prod()).reshape(shape))
    return tables


class Completion:
    """A table whose missing values are drawn, again and again, from the network learned so far.

    Every family is then scored on the same rows, all of them, so that scores can be compared.
    """

    def __init__(self, codes: Array, counts: Array, sizes: Array, rng: np.random.Generator) -> None:
        self._tree = strongest_tree(associations(codes, counts, sizes, rng)[0])
        gappy = (codes < 0).any(0)
        # Equal rows with a gap are parted, so that each gets its own draws.
        copies = np.where(gappy, counts, 1)
        self._codes = np.repeat(codes, copies, axis=1)
        self._counts = np.repeat(np.where(gappy, 1, counts), copies)
        self._sizes, self._rng = sizes, rng
        self._gaps = [np.flatnonzero(column < 0) for column in self._codes]
        for column, gaps, size in zip(self._codes, self._gaps, sizes, strict=True):
            seen = np.bincount(column + 1, self._counts, size + 1)[1:]
            column[gaps] = rng.choice(size, len(gaps), p=seen / seen.sum())

    def learn(
        self,
        search: Callable[[Rows, Dag, bool], list[Parents]],
        dag: Dag,
        smoothing: Smoothing,
        deadline: Deadline,
    ) -> tuple[list[Parents], list[Array]]:
        """Alternate `search(rows, start, thorough)` with new draws. Give the network and mean counts."""
        # EM's error shrinks at each step by about the share of a family's rows that have a gap.
        share = 1 - (1 - max(map(len, self._gaps)) / self._counts.sum()) ** 3
        steps = math.log(1e-4) / math.log(min(share, 0.99))
        rounds = min(math.ceil(steps / _STEPS_A_ROUND), _MOST_ROUNDS)
        # Draws that ignore the other columns would make a column with many gaps look unrelated to them.
        for _ in range(rounds):
            if not deadline.passed:
                self._step(self._tree, smoothing)
        for left in range(rounds, 0, -1):
            dag = search(self.rows(), dag, left % 3 == 0)
            for _ in range(_STEPS_A_ROUND):
                if not deadline.passed:
                    self._step(dag, smoothing)
        found = search(self.rows(), dag, True)
        totals, draws = self._count(found), 1
        while draws <= rounds and not deadline.passed:
            totals = [total + new for total, new in zip(totals, self._step(found, smoothing), strict=True)]
            draws += 1
        return found, [total / draws for total in totals]

    def rows(self) -> Rows:
        return Rows.of(self._codes, self._counts, self._sizes)

    def _count(self, dag: Dag) -> list[Array]:
        return count_families(self._codes, self._counts, self._sizes, dag)

    def _step(self, dag: Dag, smoothing: Smoothing) -> list[Array]:
        """Fit the tables and draw every gap anew, given the rest of its row. Return the counts fitted to."""
        counts = self._count(dag)
        logs = [np.log(table).ravel() for table in smoothing.tables(counts)]
        for column, (gaps, children) in enumerate(zip(self._gaps, children_of(dag), strict=True)):
            scores = np.zeros((len(gaps), self._sizes[column]))
            for owner in (column, *children):
                _add_family(
                    self._codes,
                    self._sizes,
                    np.array([*dag[owner], owner]),
                    logs[owner],
                    column,
                    gaps,
                    scores,
                )
            self._codes[column, gaps] = (scores + self._rng.gumbel(size=scores.shape)).argmax(1)
        return counts


@njit(cache=True, nogil=True)
def _add_family(
    codes: Array, sizes: Array, family: Array, logs: Array, column: int, gaps: Array, scores: Array
) -> None:
    """Add the family's log-probability in each row of `gaps`, for each value that `column` could have."""
    for gap in range(len(gaps)):
        cell, stride = 0, 0
        for member in family:
            cell = cell * sizes[member] + (0 if member == column else codes[member, gaps[gap]])
            stride = 1 if member == column else stride * sizes[member]
        for value in range(sizes[column]):
            scores[gap, value] += logs[cell + stride * value]
