"""The parent sets among which the search over orders chooses. They grow around each network that it finds."""

from collections.abc import Iterable, Iterator
from itertools import combinations
from math import comb, inf

import numpy as np

from sqlmln.tabular.bayesnet.dag import Dag, Parents, children_of, toggle
from sqlmln.tabular.bayesnet.orders import Menu
from sqlmln.tabular.bayesnet.scores import Scorer

_SUBSETS = 150
_ADDITIONS = 4
_ALL_SUBSETS_UP_TO = 9


class Candidates:
    def __init__(self, scorer: Scorer) -> None:
        self._scorer = scorer
        self._required = [tuple(np.flatnonzero(row).tolist()) for row in scorer.rules.required]
        self._kept: list[dict[Parents, float]] = [{} for _ in self._required]
        # For each set that was tried, the best score of it or of a subset.
        self._bounds: list[dict[Parents, float]] = [{} for _ in self._required]
        self._explored: set[tuple[int, Parents, Parents]] = set()
        self.add(enumerate(self._required))

    def menu(self) -> Menu:
        return Menu.of(self._kept)

    def add(self, families: Iterable[tuple[int, Parents]]) -> None:
        """Keep the families that beat their subsets. Any other is never the best in any order."""
        families = (
            (child, tuple(sorted({*parents, *self._required[child]})) if self._required[child] else parents)
            for child, parents in families
        )
        new = sorted(
            {
                (len(parents), child, parents)
                for child, parents in families
                if parents not in self._bounds[child]
            }
        )
        scores = self._scorer.many([(child, parents) for _, child, parents in new])
        for (size, child, parents), score in zip(new, scores, strict=True):
            bounds = self._bounds[child]
            bound = (
                max([bounds.get(less, -inf) for less in combinations(parents, size - 1)]) if size else -inf
            )
            if score > bound + self._scorer.tolerance:
                self._kept[child][parents] = bound = score
            bounds[parents] = bound

    def explore(self, dag: Dag) -> None:
        """Add the families that the network's columns might have if its arcs pointed other ways."""
        children = children_of(dag)
        places = [(node, dag[node], tuple(children[node])) for node in range(len(dag))]
        places = [place for place in places if place not in self._explored]
        self._explored.update(places)
        families = [(node, parents) for node, _, below in places for parents in _nearby(dag, node, below)]

        bases = [(node, parents) for node, parents, _ in places]
        bases += [(node, toggle(parents, parent)) for node, parents in bases for parent in parents]
        for (node, base), score, toggled in zip(
            bases, self._scorer.many(bases), self._scorer.toggles(bases), strict=True
        ):
            better = np.flatnonzero(toggled > score)
            ranked = better[np.argsort(-toggled[better], kind="stable")].tolist()
            strangers = [other for other in ranked if other not in children[node] and other not in dag[node]]
            families += [(node, toggle(base, other)) for other in strangers[:_ADDITIONS]]
        self.add(families)


def _nearby(dag: Dag, node: int, children: Parents) -> Iterator[Parents]:
    parents = dag[node]
    yield parents
    neighbours = sorted((*parents, *children))
    if len(dag) <= _ALL_SUBSETS_UP_TO:
        neighbours = [other for other in range(len(dag)) if other != node]
    for group in (parents, neighbours):
        left = 2 ** len(group) if len(dag) <= _ALL_SUBSETS_UP_TO else _SUBSETS
        for size in range(1, len(group) + 1):
            left -= comb(len(group), size)
            if left < 0 and size > 1:
                break
            yield from combinations(group, size)
    for parent in parents:
        yield toggle(parents, parent)
    for child in children:
        # Reversing an arc loses nothing if the node takes on the child's other parents.
        others = set(dag[child]) - {node}
        for base in (parents, *(toggle(parents, parent) for parent in parents), ()):
            yield tuple(sorted({*base, child}))
            yield tuple(sorted({*base, child, *others}))
        for other in others:
            yield tuple(sorted({*parents, child, other}))
            yield tuple(sorted({child, other}))
