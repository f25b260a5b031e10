"""Directed acyclic graphs, as each node's parents."""

from collections.abc import Iterable, Sequence

Parents = tuple[int, ...]
Dag = Sequence[Parents]

MOST_CELLS = 2**20
"""The largest table that a column with parents may have."""


def toggle(parents: Parents, node: int) -> Parents:
    """The parents with `node` added, or taken away if it is one of them."""
    return tuple(sorted({*parents} ^ {node}))


def children_of(dag: Dag) -> list[list[int]]:
    children: list[list[int]] = [[] for _ in dag]
    for child, parents in enumerate(dag):
        for parent in parents:
            children[parent].append(child)
    return children


def topological_order(dag: Dag) -> list[int]:
    """The nodes, parents first. Those on a cycle, or below one, are left out."""
    children, waiting = children_of(dag), [len(parents) for parents in dag]
    order = [node for node, parents in enumerate(dag) if not parents]
    for node in order:
        for child in children[node]:
            waiting[child] -= 1
            if not waiting[child]:
                order.append(child)
    return order


def ancestors(dag: Dag, nodes: Iterable[int]) -> set[int]:
    """The nodes, and all from which a path leads to one of them."""
    found = set(nodes)
    stack = list(found)
    while stack:
        for parent in dag[stack.pop()]:
            if parent not in found:
                found.add(parent)
                stack.append(parent)
    return found


def find_cycle(dag: Dag) -> list[int]:
    """The nodes of a cycle, in the direction of its arcs and with the first repeated, or none."""
    stuck = set(range(len(dag))) - set(topological_order(dag))
    if not stuck:
        return []
    path = [min(stuck)]
    while path[-1] not in path[:-1]:
        path.append(min(stuck.intersection(dag[path[-1]])))
    return path[path.index(path[-1]) :][::-1]


def equivalence_class(dag: Dag) -> set[tuple[int, int]]:
    """The (parent, child) arcs, with both directions of each one that data alone cannot orient.

    This is Chickering's labelling of compelled arcs.
    """
    order = topological_order(dag)
    position = {node: place for place, node in enumerate(order)}
    compelled: list[set[int]] = [set() for _ in dag]
    for child in order:
        if dag[child]:
            parents, last = set(dag[child]), max(dag[child], key=position.__getitem__)
            forced = compelled[last] - parents or parents - {last, *dag[last]}
            compelled[child] = parents if forced else set(compelled[last])
    arcs = {(parent, child) for child, parents in enumerate(dag) for parent in parents}
    return arcs | {(child, parent) for parent, child in arcs if parent not in compelled[child]}


def distance(first: Dag, second: Dag) -> int:
    """The structural Hamming distance: how many pairs the two equivalence classes join differently."""
    return len({frozenset(arc) for arc in equivalence_class(first) ^ equivalence_class(second)})
