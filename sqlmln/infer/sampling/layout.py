"""The arrays that the moves read and write.

A weight or a score is a complex number: the soft score, plus i times the number of broken hard factors.
One sum then keeps both, and a temperature can price them apart.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from sqlmln.infer.compiled import Seed, new_seed
from sqlmln.infer.graph import Booleans, Floats, Integers, offsets
from sqlmln.infer.part import Part

Scores = NDArray[np.complex128]

# The columns of `Layout.variables` and of `Layout.components`.
FIRST_ATOM, CARDINALITY, IS_BLOCK, FEEDS_GATE = range(4)
VARIABLES, FACTORS, ATOMS, GATES = range(4)


class Layout(NamedTuple):
    """Its nodes are the atoms and then the *gates*, which are the factors that other factors name."""

    starts: Integers
    literals: Integers
    occurrence_starts: Integers
    occurrences: Integers
    """For each literal on a node: 2 × its factor + its sign; and a pair's other literal, or ~counter."""
    counter_of: Integers
    """For each factor, its row of `State.counters`. A pair that is no gate needs none, and has -1."""
    gate_of: Integers
    """For each counter, its factor's node, or -1."""
    owner: Integers
    """For an atom, its variable; for a gate, ~factor."""
    variables: Integers
    components: Integers
    """Where each component's variables, factors, atoms and gates' nodes start."""


class State(NamedTuple):
    """One state or, with a leading axis on all but the weights, several replicas."""

    values: Integers
    truth: Booleans
    fields: Scores
    """For each node, the score with it true less the score with it false, all other nodes held."""
    counters: Integers
    """How many of a factor's literals are false, and their xor, which names the last one left."""
    weights: Scores
    """For each factor."""
    occurrence_weights: Scores
    """The same for each occurrence, so that a flip reads them in a row and not from all over memory."""


class Scratch(NamedTuple):
    seed: Seed
    work: Integers
    """Operations so far. Effort is measured in these, and not in seconds, so that results repeat."""
    gains: Scores
    shares: Floats
    stack: Integers
    is_stacked: Booleans
    is_moved: Booleans
    trail: Integers
    """Rows of a variable, its old value and its new one."""


class Heat(NamedTuple):
    """P ∝ exp(beta × soft score − penalty × broken hard factors)."""

    beta: float
    penalty: float


FORBIDDING = 1e30
"""The penalty that makes hard factors hard. Infinity would turn 0 broken factors into NaN."""


def lay_out(part: Part) -> Layout:
    atom_count, gates = len(part.atoms), np.flatnonzero(part.is_gate)
    lengths, literals = np.diff(part.starts), part.literals.copy()
    node_of = np.where(part.is_gate, atom_count + np.cumsum(part.is_gate) - 1, -1).astype(np.int32)
    nested = literals >= 2 * atom_count
    literals[nested] = 2 * node_of[(literals[nested] >> 1) - atom_count] + (literals[nested] & 1)

    is_counted = (lengths != 2) | part.is_gate
    counter_of = np.where(is_counted, np.cumsum(is_counted) - 1, -1).astype(np.int32)
    partners, pairs = np.repeat(~counter_of, lengths), part.starts[:-1][~is_counted]
    partners[pairs], partners[pairs + 1] = literals[pairs + 1], literals[pairs]
    positions = np.arange(len(literals), dtype=np.min_scalar_type(len(literals) + 2**16))
    by_node = csr_array(
        (positions, literals >> 1, part.starts), (len(lengths), atom_count + len(gates))
    ).tocsc()
    occurrences = np.empty((len(literals), 2), np.int32)
    occurrences[:, 0] = 2 * by_node.indices + (literals[by_node.data] & 1)
    occurrences[:, 1] = partners[by_node.data]

    firsts = part.variable_starts[:-1]
    in_gate = np.zeros(atom_count + len(gates), bool)
    in_gate[literals[np.repeat(part.is_gate, lengths)] >> 1] = True
    feeds_gate = np.logical_or.reduceat(in_gate[:atom_count], firsts)
    gate_starts = offsets(np.bincount(part.factor_component[gates], minlength=part.component_count))
    return Layout(
        starts=part.starts,
        literals=literals,
        occurrence_starts=by_node.indptr.astype(np.int64),
        occurrences=occurrences,
        counter_of=counter_of,
        gate_of=node_of[is_counted],
        owner=np.concatenate((part.variable_of, ~gates)),
        variables=np.column_stack((firsts, part.cardinality, part.block_of[firsts] >= 0, feeds_gate)),
        components=np.column_stack(
            (
                part.component_variables,
                part.component_factors,
                part.variable_starts[part.component_variables],
                atom_count + gate_starts,
            )
        ),
    )


def new_state(layout: Layout, values: Integers, weights: tuple[Scores, Scores]) -> State:
    """A state with these values, which must be refreshed before it is used."""
    replicas, node_count = values.shape[:-1], len(layout.owner)
    return State(
        np.array(values, np.int32, order="C"),
        np.zeros((*replicas, node_count), bool),
        np.zeros((*replicas, node_count), complex),
        np.zeros((*replicas, len(layout.gate_of), 2), np.int32),
        *weights,
    )


def new_scratch(layout: Layout, rng: np.random.Generator) -> Scratch:
    # Small arrays are padded, so that two threads do not write to one cache line.
    values, gates = 16 + layout.variables[:, CARDINALITY].max(), np.count_nonzero(layout.owner < 0)
    return Scratch(
        seed=new_seed(rng),
        work=np.zeros(16, np.int64),
        gains=np.zeros(values, complex),
        shares=np.zeros(values),
        stack=np.zeros(16 + gates, np.int64),
        is_stacked=np.zeros(len(layout.owner), bool),
        is_moved=np.zeros(len(layout.variables), bool),
        trail=np.zeros((2 * len(layout.variables), 3), np.int64),
    )
