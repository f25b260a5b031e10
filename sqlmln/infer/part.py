"""Some components of a graph, renumbered so that each component and each block is contiguous."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from sqlmln.infer.graph import Booleans, FactorGraph, Integers, offsets, take_rows


@dataclass(frozen=True, eq=False)
class Part:
    """Its *variables* are the blocks, with a value for each atom, and the other atoms, which are 0 or 1."""

    atoms: Integers
    """Each atom's number in the whole graph, or -1 for an auxiliary one. `factors` is alike."""
    factors: Integers
    block_of: Integers
    starts: Integers
    literals: Integers
    forbidden_by: Integers
    atom_component: Integers
    factor_component: Integers

    @classmethod
    def of(cls, graph: FactorGraph, atoms: Booleans, factors: Booleans) -> Self:
        """The marked atoms and factors, as one component."""
        numbers = (np.arange(count, dtype=np.int32) for count in (graph.atom_count, graph.factor_count))
        components = (marked.astype(np.int32) - 1 for marked in (atoms, factors))
        arrays = (*numbers, graph.block_of, graph.starts, graph.literals, graph.forbidden_by, *components)
        return cls(*arrays).arranged()

    def select(self, keep: Booleans) -> Self:
        """The marked components, in the same order."""
        if keep.all():
            return self
        number = np.where(keep, np.cumsum(keep) - 1, -1).astype(np.int32)
        return replace(
            self, atom_component=number[self.atom_component], factor_component=number[self.factor_component]
        ).arranged()

    def arranged(self) -> Self:
        """Sorted by component and block, without component -1."""
        atoms = np.flatnonzero(self.atom_component >= 0)
        atoms = atoms[np.lexsort((self.block_of[atoms], self.atom_component[atoms]))]
        factors = np.flatnonzero(self.factor_component >= 0)
        factors = factors[np.argsort(self.factor_component[factors], kind="stable")]
        renamed = np.empty(len(self.atoms) + len(self.factors), np.int32)
        renamed[atoms] = np.arange(len(atoms))
        renamed[len(self.atoms) + factors] = np.arange(len(atoms), len(atoms) + len(factors))
        starts, positions = take_rows(self.starts, factors)
        literals = self.literals[positions].astype(np.int32, copy=False)
        return type(self)(
            self.atoms[atoms],
            self.factors[factors],
            self.block_of[atoms],
            starts,
            2 * renamed[literals >> 1] + (literals & 1),
            self.forbidden_by[factors],
            self.atom_component[atoms],
            self.factor_component[factors],
        )

    @property
    def component_count(self) -> int:
        return int(self.atom_component[-1]) + 1 if len(self.atoms) else 0

    @cached_property
    def variable_of(self) -> Integers:
        continues = (self.block_of >= 0) & (np.diff(self.block_of, prepend=-1) == 0)
        return np.cumsum(~continues, dtype=np.int32) - 1

    @cached_property
    def variable_starts(self) -> Integers:
        """Where each variable's atoms start."""
        return offsets(np.bincount(self.variable_of))

    @cached_property
    def cardinality(self) -> Integers:
        is_block = self.block_of[self.variable_starts[:-1]] >= 0
        return np.where(is_block, np.diff(self.variable_starts), 2).astype(np.int32)

    @cached_property
    def value_of(self) -> Integers:
        """For each atom, the value of its variable that makes it true."""
        rank = np.arange(len(self.atoms)) - self.variable_starts[self.variable_of]
        return np.where(self.block_of >= 0, rank, 1).astype(np.int32)

    @cached_property
    def component_variables(self) -> Integers:
        """Where each component's variables start."""
        return offsets(np.bincount(self.atom_component[self.variable_starts[:-1]]))

    @cached_property
    def component_factors(self) -> Integers:
        """Where each component's factors start."""
        return offsets(np.bincount(self.factor_component, minlength=self.component_count))

    @cached_property
    def value_starts(self) -> Integers:
        """Where each variable starts, in a list of all variables' values."""
        return offsets(self.cardinality)

    @cached_property
    def slot_of(self) -> Integers:
        """Where each atom stands in that list."""
        return self.value_starts[self.variable_of] + self.value_of

    @cached_property
    def is_gate(self) -> Booleans:
        """For each factor, whether another one names it."""
        named = np.zeros(len(self.factors), bool)
        named[(self.literals[self.literals >= 2 * len(self.atoms)] >> 1) - len(self.atoms)] = True
        return named

    def truth(self, values: Integers) -> Booleans:
        """The atoms' truth, given the variables' values along the last axis."""
        return np.asarray(values[..., self.variable_of] == self.value_of)
