"""From what the sources say to sorted tables of integer codes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any

from sqlglot import exp

from sqlmln.errors import InputError, Place
from sqlmln.logic.model import Predicate
from sqlmln.sources import knowledge, trees
from sqlmln.sources.dictionary import KEY, NUMBER, TEXT, Dictionary, no_constants, number_constants
from sqlmln.sources.knowledge import Stated
from sqlmln.sources.rows import Reading, Rows, atoms, members, with_truth
from sqlmln.sources.trees import TRUTH, column, equal, named, select
from sqlmln.sources.workspace import Workspace
from sqlmln.sql.evidence import WORLD, Relation

Locate = Callable[[int, str, Sequence[str]], list[Place]]
"""Where an atom, given by its world, predicate and arguments, is stated."""


@dataclass(frozen=True, eq=False)
class Contents:
    """The coded data, before a model adds its constants."""

    worlds: tuple[str, ...]
    stated: dict[str, Stated]
    domains: dict[str, Relation]
    dictionaries: dict[str, Dictionary]
    locate: Locate = lambda world, predicate, arguments: []

    @property
    def has_worlds(self) -> bool:
        return len(self.worlds) > 1

    def describe(self, predicate: Predicate, row: Sequence[Any]) -> tuple[str, str, list[Place]]:
        """A coded atom in words: its text, its world, and the lines that state it."""
        world, *codes = row if self.has_worlds else (0, *row)
        pairs = zip(predicate.types, codes, strict=False)
        arguments = [self.dictionaries[type_name].decode([code])[0] for type_name, code in pairs]
        places = self.locate(world, predicate.name, arguments)
        where = "" if places else knowledge.in_world(self.worlds, world)
        return knowledge.atom_text(predicate.name, arguments), where, places


def encode(
    readings: Sequence[Reading],
    worlds: tuple[str, ...],
    predicates: Mapping[str, Predicate],
    space: Workspace,
    locate: Locate,
) -> Contents:
    contents = Contents(worlds, {}, {}, {}, locate)
    encoder = _Encoder(readings, predicates, space, contents)
    coded = [encoder.add_predicate(predicate) for predicate in predicates.values()]
    for type_name in contents.dictionaries:
        encoder.add_domain(type_name, [rows for rows in coded if rows])
    return contents


def no_facts(name: str, types: Sequence[str], has_worlds: bool, space: Workspace) -> Relation:
    columns = trees.column_names(types)
    empty = trees.no_rows((text, "INT") for text in (*trees.world_column(has_worlds), *columns))
    return space.relation(name, empty, columns, has_worlds)


def coded_rows(rows: Rows, dictionaries: Mapping[str, Dictionary], integers: frozenset[str]) -> Rows:
    """The rows with codes for keys. Those with a key that has no code are dropped."""
    codes = [named(column(KEY, f"d{index}"), name) for index, name in enumerate(rows.columns)]
    others = [*trees.world_column(rows.has_world), *trees.truth_column(rows.has_truth)]
    query = select([*codes, *others], rows.source)
    for index, (name, type_name) in enumerate(zip(rows.columns, rows.types, strict=True)):
        match = equal(column(NUMBER if type_name in integers else TEXT, f"d{index}"), column(name, "t"))
        trees.join(query, dictionaries[type_name].relation.source, f"d{index}", [match])
    return replace(rows, source=query)


def gather(
    parts: Sequence[tuple[int, Rows]], has_worlds: bool, integers: frozenset[str] = frozenset()
) -> Rows:
    """The rows of several sources as one. Each comes with the number of its source's first world."""
    first = parts[0][1]
    has_truth = any(rows.has_truth for _, rows in parts)
    selects = []
    for first_world, rows in parts:
        pairs = zip(rows.columns, rows.types, strict=True)
        values = [
            named(trees.cast(column(name), "BIGINT" if of in integers else "TEXT"), name)
            for name, of in pairs
        ]
        if has_worlds:
            offset = trees.number(first_world)
            values.append(named(column(WORLD) + offset if rows.has_world else offset, WORLD))
        if has_truth:
            values.append(named(column(TRUTH) if rows.has_truth else trees.number(1), TRUTH))
        selects.append(select(values, rows.source))
    return Rows(trees.union(selects), first.types, has_truth, has_worlds)


class _Encoder:
    def __init__(
        self,
        readings: Sequence[Reading],
        predicates: Mapping[str, Predicate],
        space: Workspace,
        contents: Contents,
    ) -> None:
        self._readings, self._space, self._contents = readings, space, contents
        types = dict.fromkeys(name for predicate in predicates.values() for name in predicate.types)
        self._integers = frozenset(name for name in types if all(name in r.integers for r in readings))
        self._statements = {
            name: self._gather([[r.statements[name]] if name in r.statements else [] for r in readings])
            for name in predicates
        }
        self._listed = {name: self._gather([r.domains.get(name, ()) for r in readings]) for name in types}
        everything = [*self._statements.values(), *self._listed.values()]
        worldless = [replace(rows, has_world=False) for rows in everything if rows]
        for name in types:
            keys, (key_column,) = members(name, worldless), trees.column_names([name])
            entries = number_constants(keys, key_column, name in self._integers) if keys else no_constants()
            key_type = next((r.key_types[name] for r in readings if name in r.key_types), "VARCHAR")
            contents.dictionaries[name] = Dictionary(space, name, entries, key_type)

    def add_predicate(self, predicate: Predicate) -> Rows | None:
        """Store what is stated of a predicate, and return all its coded atoms."""
        name, has_worlds, space = predicate.name, self._contents.has_worlds, self._space
        is_open = self._is_open(name)
        if (rows := self._statements[name]) is None:
            true = no_facts(name, predicate.types, has_worlds, space)
            self._contents.stated[name] = Stated(true, true, open=is_open)
            return None
        distinct = atoms(coded_rows(rows, self._contents.dictionaries, self._integers))
        if not rows.has_truth:
            true = space.relation(name, distinct, rows.columns, has_worlds)
            self._contents.stated[name] = Stated(true, true, open=is_open)
            return replace(rows, source=true.source)
        table = space.keep(distinct)
        faulty = trees.ordered(with_truth(table, rows.atom_columns, "faulty"), rows.atom_columns)
        for row in space.fetch(faulty.limit(1, copy=False)):
            atom, where, places = self._contents.describe(predicate, row)
            raise knowledge.faulty_truth(atom, row[-1], where, places)
        true, known, unknown = (
            space.relation(
                f"{name}{ending}", with_truth(table, rows.atom_columns, which), rows.columns, has_worlds
            )
            for which, ending in (("true", ""), ("known", "_stated"), ("unknown", "_unknown"))
        )
        known = known if known.rows > true.rows else true
        self._contents.stated[name] = Stated(true, known, unknown if unknown.rows else None, is_open)
        return replace(rows, source=table)

    def add_domain(self, type_name: str, coded: list[Rows]) -> None:
        contents, columns = self._contents, trees.column_names([type_name])
        constants: exp.Query | None
        if contents.has_worlds:
            listed = self._listed[type_name]
            also = [coded_rows(listed, contents.dictionaries, self._integers)] if listed else []
            constants = members(type_name, coded + also)
        else:
            constants = select(
                [named(column(KEY), columns[0])], contents.dictionaries[type_name].relation.source
            )
        contents.domains[type_name] = (
            self._space.relation(type_name, constants, columns, contents.has_worlds)
            if constants
            else no_facts(type_name, [type_name], contents.has_worlds, self._space)
        )

    def _gather(self, by_reading: Sequence[Sequence[Rows]]) -> Rows | None:
        firsts = accumulate((len(reading.worlds) for reading in self._readings), initial=0)
        parts = [(first, rows) for first, own in zip(firsts, by_reading, strict=False) for rows in own]
        if len(self._readings) == len(parts) == 1:
            return parts[0][1]
        return gather(parts, self._contents.has_worlds, self._integers) if parts else None

    def _is_open(self, name: str) -> bool:
        verdicts = {name in reading.open: reading.worlds[0] for reading in self._readings}
        if len(verdicts) > 1:
            raise InputError(
                f"An atom of {name} with no row is unknown in {verdicts[True]}, which has a truth column, "
                f"but false in {verdicts[False]}. Give all the data in the same form."
            )
        return True in verdicts
