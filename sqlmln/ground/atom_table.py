"""Ground atoms in arrays, and what the evidence says of them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sqlmln.errors import LimitError
from sqlmln.logic.model import Predicate
from sqlmln.sql.algebra import Expression
from sqlmln.sql.planner import atom_variables
from sqlmln.statistics.arrays import Array, Indices
from sqlmln.statistics.atoms import Atoms
from sqlmln.statistics.counter import Counter
from sqlmln.statistics.field import Evaluator

Booleans = NDArray[np.bool_]

MOST_ATOMS = 50_000_000
MOST_RANKED = 2_000_000_000
"""Atoms that only pass through SQL, on the way to the likeliest, take time but no memory."""


def check_atoms(name: str, size: int, is_kept: bool = True) -> None:
    if size > (limit := MOST_ATOMS if is_kept else MOST_RANKED):
        remedy = " or, if no formula links two of them, for the likeliest with --top" if is_kept else ""
        raise LimitError(
            f"{name} has {size:,} unknown atoms; the limit is {limit:,}. Ask about fewer with --for{remedy}."
        )


@dataclass(frozen=True, eq=False)
class AtomList:
    """Some atoms of one predicate: the world of each, and a column of keys for each argument."""

    predicate: Predicate
    world: Indices
    keys: Sequence[Array]

    def __len__(self) -> int:
        return len(self.world)

    def take(self, chosen: Array) -> "AtomList":
        return AtomList(self.predicate, self.world[chosen], [column[chosen] for column in self.keys])

    def groups(self, places: Sequence[int]) -> Indices:
        """Numbers from 0, equal for the atoms of one world that agree on the arguments at `places`."""
        group = self.world
        for place in places:
            distinct, own = np.unique(self.keys[place], return_inverse=True)
            group = np.unique(group * len(distinct) + own, return_inverse=True)[1]
        return group

    def blocks(self) -> Indices:
        return self.groups(
            [place for place in range(len(self.keys)) if place not in self.predicate.exclusive]
        )

    def holds(self, counter: Counter, indicator: Expression) -> Booleans:
        """The value at each atom of an expression in `atom_variables`."""
        rows = Atoms(counter, self.world, dict(zip(atom_variables(self.predicate), self.keys, strict=True)))
        return np.asarray(Evaluator(rows).dense(indicator) != 0)


@dataclass(frozen=True, eq=False)
class AtomTable:
    """Atoms, numbered through one list after another."""

    lists: Sequence[AtomList]

    def __len__(self) -> int:
        return sum(map(len, self.lists))

    def spans(self) -> Iterator[tuple[AtomList, slice]]:
        start = 0
        for atoms in self.lists:
            yield atoms, slice(start, start + len(atoms))
            start += len(atoms)

    def take(self, chosen: Booleans) -> "AtomTable":
        return AtomTable([atoms.take(chosen[span]) for atoms, span in self.spans()])

    def mask(self, of_list: Callable[[AtomList], Booleans | bool]) -> Booleans:
        parts = (np.broadcast_to(of_list(atoms), len(atoms)) for atoms in self.lists)
        return np.concatenate([np.zeros(0, bool), *parts])

    def block_of(self) -> Indices:
        """Each atom's block, or −1."""
        blocks = np.full(len(self), -1, np.intp)
        for atoms, span in self.spans():
            if atoms.predicate.exclusive:
                blocks[span] = atoms.blocks() + blocks.max(initial=-1) + 1
        return blocks

    def stored(self, counter: Counter) -> tuple[Booleans, Booleans]:
        """Which atoms are true, and which are known, in the evidence from before they were hidden."""

        def values(of: Callable[..., Expression]) -> Booleans:
            return self.mask(
                lambda own: own.holds(counter, of(own.predicate.name, atom_variables(own.predicate)))
            )

        return values(counter.planner.true), values(counter.planner.is_known)
