"""Simulated annealing over orders of the columns.

In an order, each column takes the best of its candidate parent sets that lies wholly before it. Moving one
column can so reverse many arcs at once, which no change of a single arc can.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numba import njit

from sqlmln.tabular.bayesnet.counting import Array
from sqlmln.tabular.bayesnet.dag import Parents


class Menu(NamedTuple):
    """Candidate families. Those of a node are `starts[node]:starts[node + 1]`, best first.

    `parents` is padded with -1. `uses[use_starts[node]:use_starts[node + 1]]` have the node as a parent.
    """

    starts: Array
    owners: Array
    scores: Array
    parents: Array
    use_starts: Array
    uses: Array

    @classmethod
    def of(cls, candidates: Sequence[Mapping[Parents, float]]) -> "Menu":
        lengths = [len(families) for families in candidates]
        owners = np.repeat(np.arange(len(candidates)), lengths)
        scores = np.array([score for families in candidates for score in families.values()])
        sets = [parents for families in candidates for parents in families]
        sizes = np.array(list(map(len, sets)))
        parents = np.full((len(sets), sizes.max() + 1), -1, np.int32)
        parents[np.arange(parents.shape[1]) < sizes[:, None]] = [node for nodes in sets for node in nodes]
        ranking = np.lexsort((sizes, -scores, owners))
        parents = parents[ranking]
        users, places = np.nonzero(parents >= 0)
        used = parents[users, places]
        use_starts = np.cumsum([0, *np.bincount(used, minlength=len(candidates))])
        uses = users[np.argsort(used, kind="stable")]
        return cls(np.cumsum([0, *lengths]), owners, scores[ranking], parents, use_starts, uses)

    def anneal(self, order: Sequence[int], temperatures: Array, rng: np.random.Generator) -> list[Parents]:
        """The network after one sweep over the nodes at each temperature, starting from `order`."""
        chosen = _anneal(self, np.array(order), temperatures, rng.random((len(temperatures), len(order))))
        return [tuple(node for node in row if node >= 0) for row in self.parents[chosen].tolist()]


@njit(cache=True, nogil=True, inline="always")
def _fits(parents: Array, family: int, position: Array, limit: int) -> bool:
    i = 0
    while parents[family, i] >= 0 and position[parents[family, i]] < limit:
        i += 1
    return bool(parents[family, i] < 0)


@njit(cache=True, nogil=True)
def _anneal(menu: Menu, order: Array, temperatures: Array, chances: Array) -> Array:
    """Take each node out, and put it back in a slot drawn with probability ∝ e^(score / T)."""
    starts, owners, scores, parents, use_starts, uses = menu
    count = len(order)
    position, chosen = np.empty(count, np.int64), np.empty(count, np.int64)
    for slot in range(count):
        position[order[slot]] = slot
    for node in range(count):
        chosen[node] = starts[node]
        while not _fits(parents, chosen[node], position, position[node]):
            chosen[node] += 1
    # Slot s is just before the node now at position s. steps[s] is the score's change from slot s − 1.
    steps, weights = np.zeros(count + 2), np.zeros(count + 1)
    swaps = np.empty((count, 3), np.int64)  # a node, and its family with and without the moving one

    for sweep in range(len(temperatures)):
        for node in range(count):
            here, last, swapped, settled = position[node], count, 0, -1
            for use in range(use_starts[node], use_starts[node + 1]):
                family = uses[use]
                other = owners[family]
                if other == settled or family > chosen[other]:
                    continue
                without, limit = chosen[other], position[other]
                if limit < here:
                    position[node] = -1
                    if not _fits(parents, family, position, limit):
                        continue
                elif family == without:
                    position[node] = count
                    while without < starts[other + 1] and not _fits(parents, without, position, limit):
                        without += 1
                else:
                    continue
                settled = other
                if without == starts[other + 1]:  # The arc is required.
                    last = min(last, limit)
                    continue
                steps[limit + 1] += scores[without] - scores[family]
                swaps[swapped, 0], swaps[swapped, 1], swaps[swapped, 2] = other, family, without
                swapped += 1

            first, better = count + 1, -1
            for family in range(starts[node], starts[node + 1]):
                if _fits(parents, family, position, first - 1):
                    first, i = 0, 0
                    while parents[family, i] >= 0:
                        first, i = max(first, position[parents[family, i]] + 1), i + 1
                    if better >= 0:
                        steps[better] -= scores[family]
                    steps[first] += scores[family]
                    better = first
                    if first == 0:
                        break

            height, top = 0.0, -np.inf
            for slot in range(first, last + 1):
                height += steps[slot]
                weights[slot], top = height, max(top, height)
            total, weight = 0.0, 0.0
            for slot in range(first, last + 1):
                if slot == first or steps[slot] != 0:
                    weight = math.exp(max((weights[slot] - top) / temperatures[sweep], -100.0))
                total += weight if slot != here + 1 else 0.0  # That slot is the same place as `here`.
                weights[slot] = total
            steps.fill(0.0)
            target = first
            while target < last and weights[target] <= total * chances[sweep, node]:
                target += 1

            for i in range(swapped):
                chosen[swaps[i, 0]] = swaps[i, 1] if target <= position[swaps[i, 0]] else swaps[i, 2]
            if target > here:
                target -= 1
            direction = 1 if target > here else -1
            for slot in range(here, target, direction):
                order[slot] = order[slot + direction]
                position[order[slot]] = slot
            order[target], position[node], chosen[node] = node, target, starts[node]
            while not _fits(parents, chosen[node], position, target):
                chosen[node] += 1
    return chosen
