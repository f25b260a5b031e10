"""All that the planner knows of the data: a table or SELECT for each set of facts, and for each domain."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from sqlglot import exp

from sqlmln.logic.formula import Constant
from sqlmln.logic.model import Predicate

WORLD = "world"


@dataclass(frozen=True, eq=False)
class Relation:
    """A set of rows, with no repeats and no NULLs.

    It has `columns`, one for each argument. Where the evidence has several worlds it also has the column
    `world`, which holds the world's number.
    """

    name: str
    """What to call it in printed SQL."""
    source: exp.Table | exp.Query
    columns: tuple[str, ...]
    rows: int
    """How many rows it has in all worlds together, or an upper bound."""


@dataclass(frozen=True, eq=False)
class Facts:
    """What is known of one predicate. With neither `unknown` nor `stated`, every atom is known."""

    true: Relation
    unknown: Relation | None = None
    """For a closed predicate, the atoms that are unknown. All others that are not true are false."""
    stated: Relation | None = None
    """For an open predicate, the atoms stated true or false; it is `true` itself if none is stated false.

    All others are unknown, except in a block that has a true value, where they are false.
    """


@dataclass(frozen=True, eq=False)
class Evidence:
    """Facts and domains in one or more worlds. Keys are text, or any code for it."""

    predicates: Mapping[str, Predicate]
    facts: Mapping[str, Facts]
    domains: Mapping[str, Relation]
    """For each type, its constants in each world. Every argument of every fact is among them."""
    worlds: tuple[str, ...]
    """The worlds' names, by number."""
    key: Callable[[Constant], int | str]
    """The key that stands for a constant, also for one that no domain holds."""
    dictionaries: Mapping[str, Relation] | None = None
    """If keys are codes: for each type, (key, text), with no `world` column."""

    @property
    def has_worlds(self) -> bool:
        return len(self.worlds) > 1
