"""Search by adding, deleting and reversing one arc at a time."""

import math

import numpy as np
from numba import njit

from sqlmln.progress import Deadline
from sqlmln.tabular.bayesnet.counting import Array
from sqlmln.tabular.bayesnet.dag import MOST_CELLS, Dag, Parents, ancestors, toggle
from sqlmln.tabular.bayesnet.scores import Scorer

_STEPS_A_COLUMN = 1500
_PARTNERS = 12


def hill_climb(scorer: Scorer, start: Dag, deadline: Deadline) -> list[Parents]:
    """Make the best change of one arc until none raises the score."""
    dag = list(start)
    gains = np.empty((len(dag), len(dag)))
    tops = np.empty(len(dag))
    parents = np.full((len(dag), MOST_CELLS.bit_length() + max(map(len, dag))), -1)
    changed = list(range(len(dag)))
    while not deadline.passed:
        families = [(child, dag[child]) for child in changed]
        for child, score, toggled in zip(
            changed, scorer.many(families), scorer.toggles(families), strict=True
        ):
            np.subtract(toggled, score, out=gains[child])
            tops[child] = gains[child].max()
            parents[child] = -1
            parents[child, : len(dag[child])] = dag[child]
        child, parent, reverse = _best_move(parents, gains, tops, scorer.tolerance)
        if child < 0:
            break
        dag[child], changed = toggle(dag[child], parent), [child]
        if reverse:
            dag[parent], changed = toggle(dag[parent], child), [child, parent]
    return dag


@njit(cache=True, nogil=True)
def _best_move(parents: Array, gains: Array, tops: Array, tolerance: float) -> tuple[int, int, bool]:
    """The child and parent whose arc is best toggled, or reversed, without making a cycle. -1 if none gains.

    A later move must be better by the tolerance, so that rounding never decides between equivalent ones.
    """
    count, words = len(gains), (len(gains) + 63) // 64
    above = np.zeros((count, words), np.int64)  # Each node's ancestors, as a bitset.
    next_parent, stack = np.zeros(count, np.int64), np.zeros(count + 1, np.int64)
    for root in range(count):
        stack[0], depth = root, 0
        while depth >= 0:
            node = stack[depth]
            parent = parents[node, next_parent[node]]
            if parent < 0:
                depth -= 1
            elif parents[parent, next_parent[parent]] >= 0:
                depth += 1
                stack[depth] = parent
            else:
                for w in range(words):
                    above[node, w] |= above[parent, w]
                above[node, parent >> 6] |= 1 << (parent & 63)
                next_parent[node] += 1

    best, move = 0.0, (-1, -1, False)
    for child in range(count):
        if tops[child] > best + tolerance:
            for other in range(count):
                if (
                    gains[child, other] > best + tolerance
                    and not above[other, child >> 6] >> (child & 63) & 1
                ):
                    best, move = gains[child, other], (child, other, False)
        own = parents[child, : next_parent[child]]
        for parent in own:
            gain = gains[child, parent] + gains[parent, child]
            if gain > best + tolerance:
                detours = 0
                for other in own:
                    detours += above[other, parent >> 6] >> (parent & 63) & 1
                if not detours:
                    best, move = gain, (child, parent, True)
    return move


def anneal(scorer: Scorer, start: Dag, rng: np.random.Generator, deadline: Deadline) -> list[Parents]:
    """Simulated annealing from the top of the nearest hill: a loss is accepted with chance e^(−loss / T)."""
    dag = hill_climb(scorer, start, deadline)
    if deadline.passed:
        return dag
    best, height, record = list(dag), 0.0, 0.0
    # Most pairs of columns are unrelated, so new arcs are proposed mainly between associated ones.
    alone = scorer.toggles(
        [(child, tuple(np.flatnonzero(row).tolist())) for child, row in enumerate(scorer.rules.required)]
    )
    partners = [np.argsort(-scores, kind="stable")[:_PARTNERS].tolist() for scores in alone]
    hottest = 2 + math.sqrt(scorer.rows.counts.sum()) / 2
    for temperature in np.geomspace(hottest, 0.5, _STEPS_A_COLUMN).tolist():
        if deadline.passed:
            break
        for child, (kind, pick, chance) in enumerate(rng.random((len(dag), 3)).tolist()):
            choices = dag[child] if kind < 0.7 else partners[child] if kind < 0.95 else range(len(dag))
            if not choices:
                continue
            parent = choices[int(pick * len(choices))]
            change = {child: toggle(dag[child], parent)}
            if kind < 0.35:
                change[parent] = toggle(dag[parent], child)
            gain = sum(scorer.one(node, new) - scorer.one(node, dag[node]) for node, new in change.items())
            if gain < temperature * math.log1p(-chance) or _makes_cycle(dag, child, parent, kind < 0.35):
                continue
            for node, new in change.items():
                dag[node] = new
            height += gain
            if height > record + scorer.tolerance:
                best, record = list(dag), height
    return max((hill_climb(scorer, end, deadline) for end in (best, dag)), key=scorer.total)


def _makes_cycle(dag: Dag, child: int, parent: int, reverse: bool) -> bool:
    if reverse:
        return parent in ancestors(dag, toggle(dag[child], parent))
    return parent not in dag[child] and child in ancestors(dag, [parent])
