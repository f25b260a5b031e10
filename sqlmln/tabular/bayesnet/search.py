"""The default search: anneal over orders, climb from the result, and keep its best parts."""

import math
from collections.abc import Callable
from functools import partial
from operator import call

import numpy as np

from sqlmln.infer.compiled import in_threads
from sqlmln.progress import Deadline
from sqlmln.tabular.bayesnet.candidates import Candidates
from sqlmln.tabular.bayesnet.climb import hill_climb
from sqlmln.tabular.bayesnet.dag import Dag, Parents, ancestors, topological_order
from sqlmln.tabular.bayesnet.interactions import find_interactions
from sqlmln.tabular.bayesnet.scores import Scorer

_PATIENCE = 3
_ROUNDS = 12
_MOVES = 20_000
_HEATS = (1.0, 0.1)


def search_orders(
    scorer: Scorer, start: Dag, rng: np.random.Generator, deadline: Deadline, report: Callable[[str], None]
) -> list[Parents]:
    """The best network found, which is never worse than hill-climbing's."""
    best = hill_climb(scorer, start, deadline)
    if deadline.passed:
        return best
    candidates = Candidates(scorer)
    for group in find_interactions(scorer, rng):
        candidates.add(
            (child, tuple(sorted({*base, *group} - {child}))) for child in group for base in ((), best[child])
        )
    found, stale = [best], 0
    sweeps = max(50, min(300, _MOVES // len(best)))
    hottest = 2 + math.sqrt(scorer.rows.counts.sum())
    schedules = [np.geomspace(hottest * heat, 0.3, sweeps) for heat in _HEATS]
    for _ in range(_ROUNDS):
        if deadline.passed or stale >= _PATIENCE:
            break
        before = scorer.total(best)
        report(f"score {before:,.1f}")
        for dag in (best, *found):
            candidates.explore(dag)
        anneal = partial(candidates.menu().anneal, topological_order(best))
        found = in_threads(call, [partial(anneal, one, rng.spawn(1)[0]) for one in schedules])
        found = [hill_climb(scorer, dag, deadline) for dag in found]
        for dag in found:
            best = recombine(scorer, best, dag)
        best = hill_climb(scorer, best, deadline)
        stale = 0 if scorer.total(best) > before + 1 else stale + 1
    return best


def recombine(scorer: Scorer, first: Dag, second: Dag) -> list[Parents]:
    """The better network, with each region in which the other is better, unless that makes a cycle.

    A large network is seldom better everywhere at once. A region is a set of nodes joined by arcs that the
    two networks direct differently.
    """
    other, base = sorted((first, second), key=scorer.total)
    dag = list(base)
    links: dict[int, list[int]] = {node: [] for node in range(len(dag)) if base[node] != other[node]}
    for node in links:
        for parent in base[node]:
            if node in other[parent]:
                links[node].append(parent)
                links[parent].append(node)
    joined = [tuple(links.get(node, ())) for node in range(len(dag))]
    while links:
        region = sorted(ancestors(joined, [next(iter(links))]))
        for node in region:
            del links[node]
        if (
            sum(scorer.one(node, other[node]) - scorer.one(node, dag[node]) for node in region)
            > scorer.tolerance
        ):
            trial = list(dag)
            for node in region:
                trial[node] = other[node]
            if len(topological_order(trial)) == len(dag):
                dag = trial
    return dag
