"""Reading a file that `load` wrote."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import duckdb
from sqlglot import exp

from sqlmln.errors import InputError, Place
from sqlmln.logic.model import Predicate
from sqlmln.sources import trees
from sqlmln.sources.dictionary import KEY, NUMBER, TEXT, Dictionary
from sqlmln.sources.drivers import Source
from sqlmln.sources.encode import Contents
from sqlmln.sources.knowledge import Stated
from sqlmln.sources.rows import Reading, Rows, heirs
from sqlmln.sources.save import FORMAT_VERSION, PRIVATE, decoded
from sqlmln.sources.trees import TRUTH, column, named, select
from sqlmln.sources.workspace import Workspace, literal
from sqlmln.sql.evidence import WORLD, Relation

_numbers = itertools.count()


def is_saved(source: Source) -> bool:
    return any((table.schema, table.name) == (PRIVATE, "format") for table in source.tables())


class SavedFile:
    def __init__(self, source: Source, path: Path | None) -> None:
        """`path` is None where the user gave a connection."""
        self.name, self._source, self._path = source.name, source, path

        def fetch(table: str, order: str, *columns: str) -> list[tuple[Any, ...]]:
            return source.fetch(trees.ordered(select(columns, trees.table(table, PRIVATE)), [order]))

        with source.snapshot():
            if (version := fetch("format", "version", "version")) != [(FORMAT_VERSION,)]:
                found = version[0][0] if version else "no"
                problem = f"has format {found}, and this release reads format {FORMAT_VERSION}"
                raise InputError(f"{problem}. Upgrade sqlmln.", Place(self.name))
            [(self.schema_text,)] = fetch("format", "version", "schema_file")
            self.worlds = tuple(name for (name,) in fetch("worlds", WORLD, "name"))
            self._key_types = dict(fetch("types", "position", "name", "key_type"))
            rows = fetch("predicates", "position", "name", "types", "exclusive", "closed")
            flags = fetch("predicates", "position", "name", "open", "has_false", "has_unknown")
        self.predicates = {row[0]: Predicate(row[0], tuple(row[1]), tuple(row[2]), row[3]) for row in rows}
        self._flags = {name: own for name, *own in flags}

    def holds(self, predicates: Mapping[str, Predicate]) -> bool:
        """Whether the file's codes serve these declarations."""
        types = {name: predicate.types for name, predicate in predicates.items()}
        return types == {name: predicate.types for name, predicate in self.predicates.items()}

    def contents(self, space: Workspace) -> Contents:
        """The coded tables, used as they are."""
        contents, table = Contents(self.worlds, {}, {}, {}), self._tables(space)
        for position, (name, key_type) in enumerate(self._key_types.items()):
            entries = select([KEY, TEXT, NUMBER], table(f"constants_{position}"))
            contents.dictionaries[name] = Dictionary(space, name, entries, key_type)
            contents.domains[name] = _relation(name, table(f"domain_{position}"), [name], space)
        contents.stated.update(self._stated(table, space))
        return contents

    def reading(self, predicates: Mapping[str, Predicate], space: Workspace) -> Reading:
        """The facts by name, to be coded afresh beside other data or under other declarations."""
        table, has_world = self._tables(space), len(self.worlds) > 1
        constants = {name: table(f"constants_{position}") for position, name in enumerate(self._key_types)}

        def by_name(coded: trees.TableOrQuery, old: Sequence[str], new: Sequence[str]) -> exp.Select:
            names = zip(trees.column_names(old), trees.column_names(new), strict=True)
            keys = [named(column(before, "t"), after) for before, after in names]
            texts = decoded(coded, old, [constants[name] for name in old], has_world)
            return select([*trees.world_column(has_world), *keys], texts)

        statements, renamed = {}, {"": {name for own in predicates.values() for name in own.types}}
        for name, stated in self._stated(table, space).items():
            old, new = self.predicates[name].types, predicates[name].types
            if len(old) != len(new):
                problem = f"holds {name} with {len(old)} argument(s), not {len(new)}"
                raise InputError(f"{problem}. Correct the declaration.", Place(self.name))
            columns = (*trees.world_column(has_world), *stated.true.columns)
            known, true = (select(columns, relation.source) for relation in (stated.known, stated.true))
            parts: list[tuple[trees.TableOrQuery, int | None]] = [(true, 1)]
            parts += [] if stated.known is stated.true else [(known.except_(true), 0)]
            parts += [(stated.unknown.source, None)] if stated.unknown else []
            rows = [
                by_name(coded, old, new).select(named(exp.convert(truth), TRUTH)) for coded, truth in parts
            ]
            statements[name] = Rows(trees.union(rows), new, len(parts) > 1, has_world)
            for before, after in zip(old, new, strict=True):
                renamed.setdefault(before, set()).add(after)
        domains: dict[str, list[Rows]] = {}
        for position, before in enumerate(self._key_types):
            for after in heirs(before, renamed, self._key_types):
                listed = by_name(table(f"domain_{position}"), [before], [after])
                domains.setdefault(after, []).append(Rows(listed, (after,), has_world=has_world))
        is_open = frozenset(name for name, flags in self._flags.items() if flags[0])
        return Reading(self.worlds, statements, domains, is_open, key_types=self._key_types)

    def _stated(self, table: Callable[[str], exp.Table], space: Workspace) -> dict[str, Stated]:
        found = {}
        for position, (name, predicate) in enumerate(self.predicates.items()):
            is_open, has_false, has_unknown = self._flags[name]
            true = known = _relation(name, table(f"true_{position}"), predicate.types, space)
            unknown = None
            if has_false:
                known = _relation(f"{name}_stated", table(f"stated_{position}"), predicate.types, space)
            if has_unknown:
                unknown = _relation(f"{name}_unknown", table(f"unknown_{position}"), predicate.types, space)
            found[name] = Stated(true, known, unknown, is_open)
        return found

    def _tables(self, space: Workspace) -> Callable[[str], exp.Table]:
        """A way to each coded table: in the file itself if it can be attached, or else in a copy."""
        catalog = f"loaded_{next(_numbers)}"
        if self._path:
            with suppress(duckdb.Error):
                space.run(f"ATTACH {literal(self._path)} AS {catalog} (TYPE duckdb, READ_ONLY)")
                return lambda name: trees.table(name, PRIVATE, catalog)

        @cache
        def copy(name: str) -> exp.Table:
            table = space.new_table(name)
            self._source.copy(
                select([exp.Star()], trees.table(name, PRIVATE)), {}, space.connection, table.name
            )
            return table

        return copy


def _relation(name: str, table: exp.Table, types: Sequence[str], space: Workspace) -> Relation:
    return Relation(name, table, trees.column_names(types), space.count(table))
