"""Writing the file of `load`: coded tables, under views that show the constants' own names.

`schemas/evidence.sql` describes the format.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import duckdb
from sqlglot import exp

from sqlmln.errors import InputError, Place
from sqlmln.files import PathLike, replacing
from sqlmln.logic.model import Predicate
from sqlmln.sources import trees
from sqlmln.sources.dictionary import KEY, NUMBER, TEXT, unnested
from sqlmln.sources.encode import Contents
from sqlmln.sources.trees import TRUTH, column, equal, named, select
from sqlmln.sources.workspace import Workspace, literal
from sqlmln.sql.evidence import Evidence, Facts, Relation

FORMAT_VERSION = 1
PRIVATE, _SAVING = "_sqlmln", "saving"
_TRUE, _STATED, _UNKNOWN, _DOMAIN = "main", "stated", "unknown", "domain"
_CATALOGUE = f"""
    CREATE SCHEMA {PRIVATE}; CREATE SCHEMA {_STATED}; CREATE SCHEMA "{_UNKNOWN}"; CREATE SCHEMA "{_DOMAIN}";
    CREATE TABLE {PRIVATE}.format (version INTEGER, schema_file VARCHAR);
    CREATE TABLE {PRIVATE}.worlds (world INTEGER, name VARCHAR);
    CREATE TABLE {PRIVATE}.types (position INTEGER, name VARCHAR, key_type VARCHAR);
    CREATE TABLE {PRIVATE}.predicates (
        position INTEGER, name VARCHAR, types VARCHAR[], exclusive INTEGER[], closed BOOLEAN, open BOOLEAN,
        has_false BOOLEAN, has_unknown BOOLEAN)
"""


def write(
    path: PathLike,
    inputs: Iterable[object],
    schema_text: str | None,
    space: Workspace,
    contents: Contents,
    evidence: Evidence,
) -> None:
    with replacing(path, inputs) as draft:
        try:
            space.run(f"ATTACH {literal(draft)} AS {_SAVING} (TYPE duckdb)")
            space.run(f"USE {_SAVING}; {_CATALOGUE}; USE memory")
            _Writer(space, contents, evidence).write(schema_text)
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
            base = [select((*world, *domain.columns), source)] if name in in_facts else []
            source = trees.union([*base, listed], distinct=True)
        domains[name] = replace(domain, source=source)
    return Evidence(evidence.predicates, facts, domains, evidence.worlds, lambda constant: constant.text)


def decoded(
    table: trees.TableOrQuery, types: Sequence[str], constants: Sequence[exp.Table], has_worlds: bool
) -> exp.Select:
    """A coded table by name, given each column's table of constants."""
    query = select([column(name, "t") for name in trees.world_column(has_worlds)], table)
    for index, name in enumerate(trees.column_names(types)):
        trees.join(query, constants[index], f"d{index}", [equal(column(KEY, f"d{index}"), column(name, "t"))])
        query.select(named(column(TEXT, f"d{index}"), name), copy=False)
    return query


class _Writer:
    def __init__(self, space: Workspace, contents: Contents, evidence: Evidence) -> None:
        self._space, self._contents, self._evidence = space, contents, evidence
        self._world = trees.world_column(evidence.has_worlds)
        self._positions = {name: position for position, name in enumerate(evidence.domains)}

    def write(self, schema_text: str | None) -> None:
        self._insert("format", FORMAT_VERSION, schema_text)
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
        values = [named(trees.cast(rank - 1, "INT"), "new key"), *map(column, (KEY, TEXT, NUMBER))]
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
        constants = [trees.table(f"constants_{self._positions[name]}", PRIVATE) for name in types]
        return decoded(table, types, constants, self._evidence.has_worlds)

    def _table(self, name: str, query: exp.Query) -> exp.Table:
        self._space.create(trees.table(name, PRIVATE, _SAVING), query)
        return trees.table(name, PRIVATE)

    def _view(self, name: str, schema: str, query: exp.Query) -> None:
        self._space.run(exp.Create(this=trees.table(name, schema, _SAVING), kind="VIEW", expression=query))

    def _insert(self, table: str, *values: object) -> None:
        row = exp.Select(expressions=[exp.convert(value) for value in values])
        self._space.run(exp.Insert(this=trees.table(table, PRIVATE, _SAVING), expression=row))
