"""How strongly each pair of columns is associated, in the rows that have both."""

import math

import numpy as np
from numba import njit

from sqlmln.tabular.bayesnet.counting import Array
from sqlmln.tabular.bayesnet.dag import MOST_CELLS, Parents

# Pairs × rows, past which a sample of the rows is used.
_WORK = 3e8
_FEWEST_ROWS = 1000


def associations(codes: Array, counts: Array, sizes: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """For each pair, the mutual information less its bias, and the z-score of the test of independence."""
    most = max(_FEWEST_ROWS, int(2 * _WORK / len(sizes) ** 2))
    if len(counts) > most:
        rows = np.sort(rng.choice(len(counts), most, replace=False))
        codes, counts = codes[:, rows], counts[rows]
    statistic, freedom, totals = _likelihood_ratios(np.ascontiguousarray(codes), counts, sizes)
    excess = statistic - freedom
    return excess / np.maximum(2 * totals, 1), excess / np.sqrt(np.maximum(2 * freedom, 1))


def strongest_tree(information: Array) -> list[Parents]:
    """Chow and Liu's tree, by Prim's algorithm."""
    dag: list[Parents] = [()] * len(information)
    outside, nearest, best = np.ones(len(dag), bool), np.zeros(len(dag), int), np.zeros(len(dag))
    for _ in range(len(dag)):
        node = int(np.where(outside, best, -1).argmax())
        dag[node], outside[node] = (int(nearest[node]),) if best[node] > 0 else (), False
        nearest[information[node] > best] = node
        best = np.maximum(best, information[node])
    return dag


@njit(cache=True, nogil=True)
def _likelihood_ratios(codes: Array, counts: Array, sizes: Array) -> Array:
    """G = 2 Σ observed · log(observed / expected), its degrees of freedom, and the number of rows."""
    found = np.zeros((3, len(sizes), len(sizes)))
    for a in range(len(sizes)):
        for b in range(a):
            if sizes[a] * sizes[b] > MOST_CELLS:
                continue
            table = np.zeros((sizes[a] + 1, sizes[b] + 1))
            for row in range(len(counts)):
                table[codes[a, row] + 1, codes[b, row] + 1] += counts[row]
            # The first row and column, which counted missing values, now take the margins.
            for i in range(sizes[a] + 1):
                table[i, 0] = 0
            for j in range(sizes[b] + 1):
                table[0, j] = 0
            total = 0.0
            for i in range(1, sizes[a] + 1):
                for j in range(1, sizes[b] + 1):
                    table[i, 0] += table[i, j]
                    table[0, j] += table[i, j]
                    total += table[i, j]
            statistic = 0.0
            for i in range(1, sizes[a] + 1):
                for j in range(1, sizes[b] + 1):
                    if table[i, j]:
                        statistic += (
                            2 * table[i, j] * math.log(table[i, j] * total / table[i, 0] / table[0, j])
                        )
            found[0, a, b] = found[0, b, a] = statistic
            found[1, a, b] = found[1, b, a] = (sizes[a] - 1) * (sizes[b] - 1)
            found[2, a, b] = found[2, b, a] = total
    return found
