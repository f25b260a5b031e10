"""Splitting a part into its connected components."""

from dataclasses import replace

import numpy as np

from sqlmln.infer.compiled import kernel, step
from sqlmln.infer.graph import Integers
from sqlmln.infer.part import Part


def split_components(part: Part) -> Part:
    leaders = part.variable_starts[part.variable_of]
    parents = np.concatenate((leaders, np.zeros(len(part.factors), np.int64)))
    _join(part.starts, part.literals, len(part.atoms), parents)
    is_root = parents[: len(part.atoms)] == np.arange(len(part.atoms))
    if np.count_nonzero(is_root) == 1:
        return part
    labels = (np.cumsum(is_root, dtype=np.int32) - 1)[parents]
    atom_component, factor_component = np.split(labels, [len(part.atoms)])
    return replace(part, atom_component=atom_component, factor_component=factor_component).arranged()


@step
def _root(parents: Integers, node: int) -> int:
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


@kernel
def _join(starts: Integers, literals: Integers, atom_count: int, parents: Integers) -> None:
    """Union-find. In the end, each node's parent is the first atom of its component."""
    for factor in range(len(starts) - 1):
        root = _root(parents, literals[starts[factor]] >> 1)
        for position in range(starts[factor] + 1, starts[factor + 1]):
            other = _root(parents, literals[position] >> 1)
            parents[max(root, other)] = min(root, other)
            root = min(root, other)
        parents[atom_count + factor] = root
    for node in range(len(parents)):
        parents[node] = parents[parents[node]]
