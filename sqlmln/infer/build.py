"""Making factor graphs: from batches of conjunctions, or by fixing some atoms of another graph."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array

from sqlmln.errors import InputError, LimitError
from sqlmln.infer.graph import Booleans, FactorGraph, Integers, literal, offsets
from sqlmln.infer.normalise import FALSE, TRUE, normalise

_MOST_NODES = 2**30 - 1


class GraphBuilder:
    """Collects conjunctions in batches. `build` simplifies them, and merges equal ones.

    `block_of` gives each atom's block, by any numbers from 0, or -1 for an atom in none.
    """

    def __init__(self, atom_count: int, feature_count: int, block_of: ArrayLike | None = None) -> None:
        self._block_of = np.full(atom_count, -1, np.int32) if block_of is None else np.asarray(block_of)
        self._feature_count = feature_count
        self._node_count = atom_count
        nothing = np.zeros(0, np.int32)
        self._batches: list[tuple[NDArray[Any], ...]] = [(nothing,) * 5]

    def add(
        self,
        literals: ArrayLike,
        *,
        starts: ArrayLike | None = None,
        feature: ArrayLike = -1,
        count: ArrayLike = 1,
        forbidden_by: ArrayLike = -1,
    ) -> Integers:
        """Add conjunctions, and return their nodes, which the literals of later batches may name.

        `literals` has a row for each conjunction or, with `starts` (one longer than the batch), is flat.
        It may hold the constants `TRUE` and `FALSE`. Where conjunction i is true, it adds `count[i]` to
        `feature[i]` and breaks the hard formula `forbidden_by[i]`. These broadcast, and -1 means none.
        """
        literals = np.asarray(literals, np.int32)
        lengths = np.full(len(literals), literals.shape[1]) if starts is None else np.diff(starts)
        first, self._node_count = self._node_count, self._node_count + len(lengths)
        if self._node_count > _MOST_NODES:
            raise LimitError(
                f"The network has over {_MOST_NODES:,} atoms and factors. Ask about fewer atoms."
            )
        if literals.max(initial=-1) >= 2 * first:
            raise ValueError("A literal must name an atom, or a factor of an earlier batch.")
        columns = (
            np.asarray(feature, np.int32),
            np.asarray(count, float),
            np.asarray(forbidden_by, np.int32),
        )
        spread = (np.broadcast_to(column, len(lengths)) for column in columns)
        self._batches.append((literals.ravel(), lengths.astype(np.int32), *spread))
        return np.arange(first, self._node_count, dtype=np.int32)

    def build(self) -> FactorGraph:
        literals, lengths, features, amounts, forbidden_by = map(
            np.concatenate, zip(*self._batches, strict=True)
        )
        counted = features >= 0
        counts = csr_array(
            (amounts[counted].astype(float, copy=False), features[counted], offsets(counted)),
            shape=(len(lengths), self._feature_count),
        )
        del features, amounts
        return normalise(FactorGraph(self._block_of, offsets(lengths), literals, counts, forbidden_by))


@dataclass(frozen=True, eq=False)
class Clamped:
    """A graph over the atoms that are still free. Its counts and scores equal the whole graph's."""

    graph: FactorGraph
    atoms: Integers
    """For each atom of the smaller graph, its number in the whole."""
    truth: Booleans
    """For each atom of the whole graph, whether it is fixed as true."""

    def expand(self, values: NDArray[Any]) -> NDArray[Any]:
        """Turn a state or the probabilities of the smaller graph into those of the whole."""
        whole = self.truth.astype(values.dtype)
        whole[self.atoms] = values
        return whole


def clamp(graph: FactorGraph, atoms: ArrayLike, truth: ArrayLike) -> Clamped:
    """Fix `atoms` (numbers, or a mask) to `truth`. A true atom makes the rest of its block false."""
    atoms = np.asarray(atoms)
    atoms = np.flatnonzero(atoms) if atoms.dtype == bool else atoms.astype(np.int64)
    is_true, is_free = np.zeros(graph.atom_count, bool), np.ones(graph.atom_count, bool)
    is_true[atoms], is_free[atoms] = truth, False

    members = np.flatnonzero(graph.block_of >= 0)
    blocks = graph.block_of[members]
    true_in_block = np.bincount(blocks, is_true[members])[blocks]
    free_in_block = np.bincount(blocks, is_free[members])[blocks]
    if np.any(true_in_block > 1) or np.any(true_in_block + free_in_block == 0):
        raise InputError("The evidence gives a block two values, or leaves it none. A block has exactly one.")
    is_free[members[true_in_block == 1]] = False

    free = np.flatnonzero(is_free)
    renamed = np.concatenate(
        (np.where(is_true, TRUE, FALSE), literal(np.arange(graph.factor_count) + len(free)))
    )
    renamed[free] = literal(np.arange(len(free)))
    literals = renamed.astype(np.int32)[graph.literals >> 1] ^ (graph.literals & 1)
    smaller = FactorGraph(graph.block_of[free], graph.starts, literals, graph.counts, graph.forbidden_by)
    return Clamped(normalise(smaller), free, is_true)
