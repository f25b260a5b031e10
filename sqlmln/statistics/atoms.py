"""Atoms listed in memory, with the values that fetched tables have at them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from sqlmln.logic.formula import Variable
from sqlmln.sql.algebra import Argument, Equal, Leaf, Lookup
from sqlmln.statistics.arrays import Array, Indices, add_up, matches, positions, scramble
from sqlmln.statistics.counter import Contents, Counter
from sqlmln.statistics.field import Entries, Field, Ranges


@dataclass(frozen=True)
class _Groups:
    """The atoms, grouped by their world and some of their arguments."""

    of_atom: Indices
    codes: Array
    """Sorted. A code joins the group by the earlier arguments with the last one's place in `last_keys`."""
    last_keys: Array


class Atoms:
    def __init__(
        self,
        counter: Counter,
        world: Indices,
        keys: Mapping[Variable, Array],
        multiplicity: Array | None = None,
    ) -> None:
        self.counter, self.world, self.keys = counter, world, keys
        self.multiplicity = np.ones(len(world), dtype=np.int64) if multiplicity is None else multiplicity
        worlds = np.arange(len(counter.evidence.worlds))
        self._groups: dict[tuple[Variable, ...], _Groups] = {(): _Groups(world, worlds, worlds)}

    @classmethod
    def of(cls, counter: Counter, axes: Sequence[Lookup] = ()) -> "Atoms":
        """In each world, every combination of a row from each of some tables."""
        counter.fetch(axes)
        world = np.arange(len(counter.evidence.worlds))
        keys: dict[Variable, Array] = {}
        for axis in axes:
            axis_world, axis_keys, _ = _matching(counter.contents(axis.table), axis.arguments)
            here, there = matches(world, axis_world)
            world = world[here]
            keys = {variable: column[here] for variable, column in keys.items()}
            keys |= {variable: column[there] for variable, column in axis_keys.items()}
        return cls(counter, world, keys)

    def take(self, chosen: Array, multiplicity: Array | None = None) -> "Atoms":
        keys = {variable: column[chosen] for variable, column in self.keys.items()}
        counts = self.multiplicity[chosen] if multiplicity is None else multiplicity
        return Atoms(self.counter, self.world[chosen], keys, counts)

    def merged(self, leaves: Sequence[Leaf], ranges: Ranges) -> "Atoms":
        """One atom for each class that the leaves don't tell apart."""
        marks: dict[tuple[Variable, ...], Array] = {}
        signature = scramble(self.world)
        for number, leaf in enumerate(leaves, 1):
            if self._is_comparison(leaf):
                signature += scramble(self.leaf(leaf, ranges, np.int8).dense, number)
                continue
            variables, entries = self._by_group(leaf, ranges)
            mark = marks.setdefault(variables, np.zeros(len(self._grouped(variables).codes), dtype=np.uint64))
            salt = entries.flat(list(entries.places), ranges) * (len(leaves) + 1) + number
            np.add.at(mark, entries.row, scramble(entries.value, salt))
        for variables, mark in marks.items():
            signature += mark[self._grouped(variables).of_atom]
        return self.take(*add_up(signature, self.multiplicity))

    def leaf(self, leaf: Leaf, ranges: Ranges, dtype: DTypeLike) -> Field:
        if isinstance(leaf, Equal) and self._is_comparison(leaf):
            left, right = (self.keys[side] if isinstance(side, Variable) else side for side in leaf.pairs[0])
            return Field(np.asarray(left == right, dtype=np.int8).astype(dtype))
        variables, entries = self._by_group(leaf, ranges)
        groups = self._grouped(variables)
        if entries.places:
            atoms, chosen = matches(groups.of_atom, entries.row)
            entries = entries.take(chosen)
            return Field(0, [Entries(atoms, entries.places, entries.value.astype(dtype))])
        values = np.zeros(len(groups.codes), dtype=dtype)
        values[entries.row] = entries.value
        return Field(values[groups.of_atom])

    def _is_comparison(self, leaf: Leaf) -> bool:
        return isinstance(leaf, Equal) and leaf.variables.keys() <= self.keys.keys()

    def _by_group(self, leaf: Leaf, ranges: Ranges) -> tuple[tuple[Variable, ...], Entries]:
        """The arguments that a leaf depends on, and its values at the groups by those."""
        if isinstance(leaf, Equal):
            domain = self.counter.contents(self.counter.catalogue.domain(leaf.pairs[0][0]).table)
            world, keys, values = _matching(
                Contents(domain.world, domain.keys * 2, domain.values), leaf.pairs[0]
            )
        else:
            world, keys, values = _matching(self.counter.contents(leaf.table), leaf.arguments)
            values = values if leaf.valued else np.ones(len(world), dtype=np.int8)

        variables = tuple(variable for variable in self.keys if variable in keys)
        group = world
        for length, variable in enumerate(variables, 1):
            groups = self._grouped(variables[:length])
            place = positions(keys[variable], groups.last_keys)
            if length == 1 and not self.counter.evidence.has_worlds:
                group = place
                continue
            code = np.where((group < 0) | (place < 0), -1, group * len(groups.last_keys) + place)
            group = positions(code, groups.codes)
        found = group >= 0
        places = {}
        for variable in (variable for variable in keys if variable not in self.keys):
            order = np.argsort(ranges[variable])
            places[variable] = np.append(order, -1)[positions(keys[variable], ranges[variable][order])]
            found &= places[variable] >= 0
        entries = Entries(group, places, values)
        return variables, entries if found.all() else entries.take(np.flatnonzero(found))

    def _grouped(self, variables: tuple[Variable, ...]) -> _Groups:
        if variables not in self._groups:
            keys, place = _distinct(self.keys[variables[-1]])
            codes, group = _distinct(self._grouped(variables[:-1]).of_atom * len(keys) + place)
            self._groups[variables] = _Groups(group, codes, keys)
        return self._groups[variables]


def _distinct(keys: Array) -> tuple[Array, Indices]:
    """The sorted distinct keys, and each key's place among them. Small integers need no sorting."""
    if keys.dtype.kind == "i" and len(keys) and keys.min() >= 0 and keys.max() < 8 * len(keys):
        used = np.bincount(keys) > 0
        return np.flatnonzero(used), (np.cumsum(used) - 1)[keys]
    return np.unique(keys, return_inverse=True)


def _matching(table: Contents, arguments: Sequence[Argument]) -> tuple[Indices, dict[Variable, Array], Array]:
    """The worlds, keys and values of the rows that fit the constants and repeats in `arguments`."""
    keys: dict[Variable, Array] = {}
    fits = np.ones(len(table.world), dtype=bool)
    for argument, column in zip(arguments, table.keys, strict=True):
        if isinstance(argument, Variable) and argument not in keys:
            keys[argument] = column
        else:
            fits &= column == (keys[argument] if isinstance(argument, Variable) else argument)
    if fits.all():
        return table.world, keys, table.values
    return (
        table.world[fits],
        {variable: column[fits] for variable, column in keys.items()},
        table.values[fits],
    )
