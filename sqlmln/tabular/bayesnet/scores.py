"""The posterior score of a family, with the structure prior and the user's constraints."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf, prod

import numpy as np
from numba import njit

from sqlmln.infer.compiled import THREADS, in_threads
from sqlmln.tabular.bayesnet.counting import BDEU, BIC, K2, Array, Rows, score_families
from sqlmln.tabular.bayesnet.dag import MOST_CELLS, Dag, Parents

KINDS = {"bdeu": BDEU, "k2": K2, "bic": BIC}
# Families × words, below which a second thread costs more than it saves.
_WORK_FOR_A_THREAD = 100_000


@dataclass(frozen=True, eq=False)
class Rules:
    """What is asked of the structure. The matrices are indexed [child, parent]."""

    allowed: Array
    required: Array
    prior_arcs: Array
    penalty: float
    max_parents: int
    most_combinations: float = inf
    """Of the values of several parents, unless the user gave those."""


class Scorer:
    """score(child, parents) = log P(column | parents) − penalty · (arcs in which the prior network differs).

    A family that breaks a rule, or whose table would be too large, scores −∞.
    """

    def __init__(self, rows: Rows, kind: str, ess: float, rules: Rules) -> None:
        self.rows, self.rules, self._kind, self._ess = rows, rules, KINDS[kind], float(ess)
        self.count = len(rows.sizes)
        self.tolerance = 1e-6 + 1e-12 * float(rows.counts.sum())
        self._sizes: list[int] = rows.sizes.tolist()
        self._known: list[dict[Parents, float]] = [{} for _ in range(self.count)]
        self._toggled: dict[tuple[int, Parents], Array] = {}
        self._tables: list[Array] = []

    def total(self, dag: Dag) -> float:
        return sum(self.many(list(enumerate(dag))))

    def one(self, child: int, parents: Parents) -> float:
        known = self._known[child].get(parents)
        return self.many([(child, parents)])[0] if known is None else known

    def many(self, families: Sequence[tuple[int, Parents]]) -> list[float]:
        new = [(child, parents) for child, parents in families if parents not in self._known[child]]
        if new:
            width = max(len(parents) for _, parents in new)
            padded = [(child, *parents, *(-1,) * (width - len(parents))) for child, parents in new]
            for (child, parents), score in zip(new, self._score(np.array(padded)).tolist(), strict=True):
                self._known[child][parents] = score
        return [self._known[child][parents] for child, parents in families]

    def toggles(self, families: Sequence[tuple[int, Parents]]) -> list[Array]:
        """For each family, its score with each column in turn added to its parents, or taken from them."""
        new = [family for family in dict.fromkeys(families) if family not in self._toggled]
        for start in range(0, len(new), 64):
            self._toggle(new[start : start + 64])
        return [self._toggled[family] for family in families]

    def cells(self, child: int, parents: Parents) -> int:
        return self._sizes[child] * prod(self._sizes[parent] for parent in parents)

    def _toggle(self, families: Sequence[tuple[int, Parents]]) -> None:
        width = 2 + max(len(parents) for _, parents in families)
        blocks = np.full((len(families), self.count, width), -1)
        for block, (child, parents) in zip(blocks, families, strict=True):
            block[:, : len(parents) + 1] = (child, *parents)
            block[:, len(parents) + 1] = np.arange(self.count)
            for parent in parents:
                block[parent, 1 : len(parents) + 2] = (
                    *(other for other in parents if other != parent),
                    -1,
                    -1,
                )
        scores = self._score(blocks.reshape(-1, width)).reshape(-1, self.count)
        self._toggled.update(zip(families, scores, strict=True))

    def _score(self, families: Array) -> Array:
        rules, scores = self.rules, np.empty(len(families))
        structure = (rules.allowed, rules.required, rules.prior_arcs, rules.penalty, rules.max_parents)
        priors: Array = log_priors(families, self.rows.sizes, *structure, rules.most_combinations)
        legal = np.isfinite(priors)
        families, scores = families[legal], scores[: legal.sum()]

        def run(part: slice) -> None:
            # list.pop and list.append are atomic, so no two threads hold one table.
            try:
                table = self._tables.pop()
            except IndexError:
                table = np.zeros(max(MOST_CELLS, *self._sizes), np.int64)
            score_families(self.rows, families[part], self._kind, self._ess, table, scores[part])
            self._tables.append(table)

        parts = min(2 * THREADS, 1 + len(families) * (len(self.rows.shifts) + 50) // _WORK_FOR_A_THREAD)
        step = -(-len(families) // parts) or 1
        in_threads(run, [slice(start, start + step) for start in range(0, len(families), step)])
        priors[legal] += scores
        return priors


@njit(cache=True, nogil=True)
def log_priors(
    families: Array,
    sizes: Array,
    allowed: Array,
    required: Array,
    prior_arcs: Array,
    penalty: float,
    most: int,
    most_combinations: float,
) -> Array:
    """The log of each family's structure prior."""
    priors = np.empty(len(families))
    child, all_required, all_prior = -1, 0, 0
    for f in range(len(families)):
        if families[f, 0] != child:
            child, all_required, all_prior = families[f, 0], 0, 0
            for parent in range(len(sizes)):
                all_required += required[child, parent]
                all_prior += prior_arcs[child, parent]
        lacking, distance, cells, parents, legal = all_required, all_prior, float(sizes[child]), 0, True
        is_given = True
        for parent in families[f, 1:]:
            if parent >= 0:
                is_given = is_given and (prior_arcs[child, parent] or required[child, parent])
                legal = legal and allowed[child, parent]
                lacking -= required[child, parent]
                distance += -1 if prior_arcs[child, parent] else 1
                cells *= sizes[parent]
                parents += 1
        legal = legal and not lacking and parents <= most and (cells <= MOST_CELLS or not parents)
        legal = legal and (is_given or parents == 1 or cells <= most_combinations * sizes[child])
        priors[f] = -penalty * distance if legal else -np.inf
    return priors
