"""Rewriting nested and long conjunctions as short ones over auxiliary atoms."""

import numpy as np

from sqlmln.infer.graph import Booleans, literal, offsets, take_rows
from sqlmln.infer.part import Part

DEFINITION = np.iinfo(np.int32).max
"""The number, as a hard formula, of the factors that define auxiliary atoms."""

_BITS_NEVER_SPLIT = 8
_BITS_PER_SHARER = 6


def flatten(part: Part) -> Part:
    """Turn l₁ ∧ … ∧ lₖ into the atom yₖ, where y₂ ⇔ l₁ ∧ l₂ and yᵢ ⇔ yᵢ₋₁ ∧ lᵢ. Z stays the same."""
    is_split = part.is_gate | _is_long(part)
    if not is_split.any():
        return part
    atom_count, split = len(part.atoms), np.flatnonzero(is_split)
    links = np.diff(part.starts)[split] - 1
    link_starts = offsets(links)
    auxiliary = literal(atom_count + np.arange(link_starts[-1]))
    outputs = auxiliary[link_starts[1:] - 1]

    renamed = literal(np.arange(atom_count + len(part.factors)))
    renamed[atom_count + split] = outputs
    literals = renamed[part.literals >> 1] ^ (part.literals & 1)
    right = np.delete(literals[take_rows(part.starts, split)[1]], offsets(links + 1)[:-1])
    left = auxiliary - 2
    left[link_starts[:-1]] = literals[part.starts[split]]
    forbidden = [(auxiliary, left ^ 1), (auxiliary, right ^ 1), (auxiliary ^ 1, left, right)]

    lengths = np.where(is_split, 1, np.diff(part.starts))
    literals[part.starts[split]] = outputs
    kept = ~np.repeat(is_split, np.diff(part.starts))
    kept[part.starts[split]] = True
    component = np.repeat(part.factor_component[split], links)
    unnumbered = np.full(len(auxiliary), -1, np.int32)
    return Part(
        atoms=np.concatenate((part.atoms, unnumbered)),
        factors=np.concatenate((part.factors, np.tile(unnumbered, 3))),
        block_of=np.concatenate((part.block_of, unnumbered)),
        starts=offsets(np.concatenate((lengths, np.repeat([2, 2, 3], len(auxiliary))))),
        literals=np.concatenate((literals[kept], *(np.column_stack(rule).ravel() for rule in forbidden))),
        forbidden_by=np.concatenate((part.forbidden_by, np.full(3 * len(auxiliary), DEFINITION, np.int32))),
        atom_component=np.concatenate((part.atom_component, component)),
        factor_component=np.concatenate((part.factor_component, np.tile(component, 3))),
    ).arranged()


def _is_long(part: Part) -> Booleans:
    """Mark conjunctions with a large table, unless many others may share it, as a Bayes net's rows do."""
    is_long = np.zeros(len(part.factors), bool)
    candidates = np.flatnonzero(np.diff(part.starts) > 2)
    if not len(candidates):
        return is_long
    gate_variables = len(part.cardinality) + np.arange(np.count_nonzero(part.is_gate))
    variable_of = np.concatenate((part.variable_of, np.zeros(len(part.factors), np.int32)))
    variable_of[len(part.atoms) :][part.is_gate] = gate_variables
    variable_bits = np.concatenate((np.log2(part.cardinality), np.ones(len(gate_variables))))
    variables = variable_of[part.literals >> 1]
    occurrences = np.bincount(variables)

    starts, positions = take_rows(part.starts, candidates)
    variables = variables[positions]
    is_new = np.diff(variables, prepend=-1) != 0
    is_new[starts[:-1]] = True
    bits = np.add.reduceat(variable_bits[variables] * is_new, starts[:-1])
    most_sharers = np.minimum.reduceat(occurrences[variables], starts[:-1])
    is_long[candidates] = bits > np.maximum(_BITS_NEVER_SPLIT, _BITS_PER_SHARER + np.log2(most_sharers))
    return is_long
