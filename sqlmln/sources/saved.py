"""The file that `load` writes: coded tables, under views that show the constants' own names.

`schemas/evidence.sql` describes the format.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import duckdb
from sqlglot import exp

from sqlmln.errors import InputError, Place
from sqlmln.files import PathLike, replacing
from sqlmln.logic.model import Predicate
from sqlmln.sources import trees
from sqlmln.sources.dictionary import KEY, NUMBER, TEXT, Dictionary, unnested
from sqlmln.sources.encode import Contents
from sqlmln.sources.knowledge import Stated
from sqlmln.sources.rows import Reading, Rows, heirs
from sqlmln.sources.trees import TRUTH, column, equal, named, select
from sqlmln.sources.workspace import Workspace, literal
from sqlmln.sql.evidence import Evidence, Facts, Relation

FORMAT_VERSION = 1
PRIVATE, _SAVING = "_sqlmln", "saving"
_TRUE, _STATED, _UNKNOWN, _DOMAIN = "main", "stated", "unknown", "domain"
_CATALOGUE = f"""
    CREATE SCHEMA {PRIVATE}; CREATE SCHEMA {_STATED}; CREATE SCHEMA "{_UNKNOWN}"; CREATE SCHEMA "{_DOMAIN}";
    CREATE TABLE {PRIVATE}.format (version INTEGER);
    CREATE TABLE {PRIVATE}.worlds (world INTEGER, name VARCHAR);
    CREATE TABLE {PRIVATE}.types (position INTEGER, name VARCHAR, key_type VARCHAR);
    CREATE TABLE {PRIVATE}.predicates (
        position INTEGER, name VARCHAR, types VARCHAR[], exclusive INTEGER[], closed BOOLEAN, open BOOLEAN,
        has_false BOOLEAN, has_unknown BOOLEAN);
    INSERT INTO {PRIVATE}.format VALUES ({FORMAT_VERSION})
"""


def write(
    path: PathLike, inputs: Iterable[object], space: Workspace, contents: Contents, evidence: Evidence
) -> None:
    with replacing(path, inputs) as draft:
        try:
            space.run(f"ATTACH {literal(draft)} AS {_SAVING} (TYPE duckdb)")
            space.run(f"USE {_SAVING}; {_CATALOGUE}; USE memory")
            _Writer(space, contents, evidence).write()
            space.run(f"CHECKPOINT {_SAVING}")
        except (duckdb.IOException, duckdb.TransactionException) as error:
            raise InputError(f"can't be written: {error}. Choose another path.", Place(str(path))) from None
        finally:
            space.run(f"USE memory; DETACH DATABASE IF EXISTS {_SAVING}")


def by_name(evidence: Evidence, added: Mapping[str, Sequence[str]]) -> Evidence:
    """Coded evidence as the views of its file. The file may lack the `added` constants."""
    facts, domains = {}, {}
    for (name, own), view in zip(evidence.facts.items(), trees.distinct_names(evidence.facts), strict=True):
        true = replace(own.true, source=trees.table(view))
        unknown = own.unknown and replace(own.unknown, source=trees.table(view, _UNKNOWN))
        stated = own.stated and replace(own.stated, source=trees.table(view, _STATED))
        facts[name] = Facts(true, unknown, true if own.stated is own.true else stated)
    world = trees.world_column(evidence.has_worlds)
    in_facts = {name for predicate in evidence.predicates.values() for name in predicate.types}
    for (name, domain), view in zip(
        evidence.domains.items(), trees.distinct_names(evidence.domains), strict=True
    ):
        source: trees.TableOrQuery = trees.table(view, _DOMAIN)
        if added.get(name):
            listed = trees.constants(
                added[name], domain.columns[0], trees.table("worlds", PRIVATE) if world else None
            )
            own = [select((*world, *domain.columns), source)] if name in in_facts else []
            source = trees.union([*own, listed], distinct=True)
        domains[name] = replace(domain, source=source)
    return Evidence(evidence.predicates, facts, domains, evidence.worlds, lambda constant: constant.text)


@dataclass(frozen=True)
class SavedFile:
    name: str
    worlds: tuple[str, ...]
    key_types: dict[str, str]
    predicates: dict[str, Predicate]
    flags: dict[str, tuple[bool, bool, bool]]
    """For each predicate: is it open, has it false atoms, has it unknown ones?"""

    @staticmethod
    def inspect(path: PathLike, space: Workspace) -> "SavedFile | None":
        """What a DuckDB file declares, if `load` wrote it."""
        try:
            catalog = _attach(path, space, "inspected")
        except duckdb.Error:  # The driver, which is tried next, says what is wrong.
            return None
        try:
            return SavedFile._read_catalogue(str(path), f"{catalog}.{PRIVATE}", space)
        except duckdb.CatalogException:
            return None
        finally:
            space.run(f"DETACH {catalog}")

    @staticmethod
    def _read_catalogue(path: str, private: str, space: Workspace) -> "SavedFile":
        ((version,),) = space.fetch(f"SELECT max(version) FROM {private}.format")
        if version != FORMAT_VERSION:
            problem = f"has format {version}, and this release reads format {FORMAT_VERSION}. Upgrade sqlmln."
            raise InputError(problem, Place(path))
        worlds = tuple(name for (name,) in space.fetch(f"SELECT name FROM {private}.worlds ORDER BY world"))
        key_types = dict(space.fetch(f"SELECT name, key_type FROM {private}.types ORDER BY position"))
        rows = space.fetch(f"SELECT * EXCLUDE (position) FROM {private}.predicates ORDER BY position")
        predicates = {row[0]: Predicate(row[0], tuple(row[1]), tuple(row[2]), row[3]) for row in rows}
        return SavedFile(path, worlds, key_types, predicates, {row[0]: row[4:] for row in rows})

    def holds(self, predicates: Mapping[str, Predicate]) -> bool:
        """Whether the file's codes serve these declarations."""
        types = {name: predicate.types for name, predicate in predicates.items()}
        return types == {name: predicate.types for name, predicate in self.predicates.items()}

    def contents(self, space: Workspace) -> Contents:
        """The coded tables, used where they lie."""
        catalog = _attach(self.name, space, "loaded")

        def relation(name: str, kind: str, position: int, types: Sequence[str]) -> Relation:
            table = trees.table(f"{kind}_{position}", PRIVATE, catalog)
            return Relation(name, table, trees.column_names(types), space.count(table))

        contents = Contents(self.worlds, {}, {}, {})
        for position, (name, key_type) in enumerate(self.key_types.items()):
            entries = select([KEY, TEXT, NUMBER], trees.table(f"constants_{position}", PRIVATE, catalog))
            contents.dictionaries[name] = Dictionary(space, name, entries, key_type)
            contents.domains[name] = relation(name, "domain", position, [name])
        for position, (name, predicate) in enumerate(self.predicates.items()):
            is_open, has_false, has_unknown = self.flags[name]
            true = relation(name, "true", position, predicate.types)
            known = relation(f"{name}_stated", "stated", position, predicate.types) if has_false else true
            unknown = (
                relation(f"{name}_unknown", "unknown", position, predicate.types) if has_unknown else None
            )
            contents.stated[name] = Stated(true, known, unknown, is_open)
        return contents

    def reading(self, predicates: Mapping[str, Predicate], space: Workspace, number: int) -> Reading:
        """The facts by name, to be coded afresh beside other data or under other types."""
        catalog, has_world = _attach(self.name, space, f"loaded_{number}"), len(self.worlds) > 1

        def rows(view: exp.Table, own: Sequence[str], types: Sequence[str], *more: exp.Expr) -> exp.Select:
            names = zip(trees.column_names(own), trees.column_names(types), strict=True)
            keys = [named(column(old, "t"), new) for old, new in names]
            return select([*trees.world_column(has_world), *keys, *more], view)

        statements, renamed = {}, dict[str, set[str]]()
        for (name, own), view in zip(
            self.predicates.items(), trees.distinct_names(self.predicates), strict=True
        ):
            if len(types := predicates[name].types) != len(own.types):
                problem = f"holds {name} with {len(own.types)} argument(s), not {len(types)}."
                raise InputError(f"{problem} Correct the declaration.", Place(self.name))
            truths = {_STATED: trees.cast(column(TRUTH), "INT"), _UNKNOWN: exp.Null()}
            parts = [
                rows(trees.table(view, schema, catalog), own.types, types, named(truth, TRUTH))
                for schema, truth in truths.items()
            ]
            statements[name] = Rows(trees.union(parts), types, True, has_world)
            for old, new in zip(own.types, types, strict=True):
                renamed.setdefault(old, set()).add(new)
        domains: dict[str, list[Rows]] = {}
        for old, view in zip(self.key_types, trees.distinct_names(self.key_types), strict=True):
            for new in heirs(old, renamed, self.key_types):
                listed = rows(trees.table(view, _DOMAIN, catalog), [old], [new])
                domains.setdefault(new, []).append(Rows(listed, (new,), has_world=has_world))
        is_open = frozenset(name for name, flags in self.flags.items() if flags[0])
        return Reading(self.worlds, statements, domains, is_open, key_types=self.key_types)


def _attach(path: PathLike, space: Workspace, catalog: str) -> str:
    space.run(f"ATTACH {literal(Path(path).resolve())} AS {catalog} (TYPE duckdb, READ_ONLY)")
    return catalog


class _Writer:
    def __init__(self, space: Workspace, contents: Contents, evidence: Evidence) -> None:
        self._space, self._contents, self._evidence = space, contents, evidence
        self._world = trees.world_column(evidence.has_worlds)
        self._positions = {name: position for position, name in enumerate(evidence.domains)}

    def write(self) -> None:
        worlds, predicates = self._evidence.worlds, list(self._evidence.predicates.values())
        self._insert("worlds", unnested(range(len(worlds)), "INT"), unnested(worlds, "TEXT"))
        for name, view in zip(self._positions, trees.distinct_names(self._positions), strict=True):
            self._write_type(name, view)
        for position, view in enumerate(trees.distinct_names(self._evidence.predicates)):
            self._write_predicate(predicates[position], position, view)

    def _write_type(self, name: str, view: str) -> None:
        position, domain = self._positions[name], self._evidence.domains[name]
        dictionary, (own,) = self._contents.dictionaries[name], domain.columns
        self._insert("types", position, name, dictionary.key_type)
        # Other models may have added constants that are in no domain here. Leaving them out leaves no gaps.
        rank = exp.Window(this=exp.RowNumber(), order=exp.Order(expressions=[column(KEY)]))
        used = column(KEY).isin(query=select([own], domain.source))
        values = [named(trees.cast(rank - 1, "INT"), "new key"), KEY, TEXT, NUMBER]
        entries = select(values, dictionary.relation.source, [used])
        constants = select([named(column("new key"), KEY), TEXT, NUMBER], entries)
        self._table(f"constants_{position}", trees.ordered(constants, [KEY]))
        members = select([*self._world, named(column("new key", "d"), own)], domain.source)
        trees.join(members, entries, "d", [equal(column(KEY, "d"), column(own, "t"))])
        columns = (*self._world, own)
        table = self._table(f"domain_{position}", trees.ordered(select(columns, members), columns))
        self._view(view, _DOMAIN, self._named(table, [name]))

    def _write_predicate(self, predicate: Predicate, position: int, view: str) -> None:
        stated = self._contents.stated[predicate.name]
        has_false, types = stated.known is not stated.true, predicate.types
        flags = (predicate.closed, stated.open, has_false, stated.unknown is not None)
        self._insert("predicates", position, predicate.name, list(types), list(predicate.exclusive), *flags)
        columns = (*self._world, *stated.true.columns)

        def copy(kind: str, relation: Relation) -> exp.Table:
            return self._table(f"{kind}_{position}", select(columns, relation.source))

        true = copy("true", stated.true)
        self._view(view, _TRUE, self._named(true, types))
        known = self._named(copy("stated", stated.known) if has_false else true, types)
        if has_false:
            trees.join(
                known, true, "p", [equal(column(name, "p"), column(name, "t")) for name in columns], "LEFT"
            )
        truth = trees.not_null(column(columns[0], "p")) if has_false else exp.true()
        self._view(view, _STATED, known.select(named(truth, TRUTH), copy=False))
        unknown = self._named(copy("unknown", stated.unknown) if stated.unknown else true, types)
        self._view(view, _UNKNOWN, unknown if stated.unknown else unknown.where(exp.false()))

    def _named(self, table: exp.Table, types: Sequence[str]) -> exp.Select:
        query = select([column(name, "t") for name in self._world], table)
        for index, (name, type_name) in enumerate(zip(trees.column_names(types), types, strict=True)):
            constants, alias = trees.table(f"constants_{self._positions[type_name]}", PRIVATE), f"d{index}"
            trees.join(query, constants, alias, [equal(column(KEY, alias), column(name, "t"))])
            query.select(named(column(TEXT, alias), name), copy=False)
        return query

    def _table(self, name: str, query: exp.Query) -> exp.Table:
        self._space.create(trees.table(name, PRIVATE, _SAVING), query)
        return trees.table(name, PRIVATE)

    def _view(self, name: str, schema: str, query: exp.Query) -> None:
        self._space.run(exp.Create(this=trees.table(name, schema, _SAVING), kind="VIEW", expression=query))

    def _insert(self, table: str, *values: object) -> None:
        row = exp.Select(expressions=[exp.convert(value) for value in values])
        self._space.run(exp.Insert(this=trees.table(table, PRIVATE, _SAVING), expression=row))
