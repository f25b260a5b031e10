"""A database as predicates: the views of a schema file, or else the tables of the predicates' own names."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace

from sqlglot import exp

from sqlmln.errors import InputError, Place, suggest
from sqlmln.logic.model import Predicate
from sqlmln.sources import trees
from sqlmln.sources.drivers import Source, Table
from sqlmln.sources.rows import heirs
from sqlmln.sources.schema import View
from sqlmln.sources.spelling import misspelling_of
from sqlmln.sources.trees import TRUTH
from sqlmln.sources.workspace import Workspace
from sqlmln.sql.evidence import WORLD


@dataclass(frozen=True, eq=False)
class Mapped:
    """A view, and what each of its columns is."""

    view: View
    types: tuple[str, ...]
    arguments: tuple[int, ...]
    truth: int | None = None
    world: int | None = None


@dataclass(frozen=True, eq=False)
class Selection:
    """The views that one set of declarations reads."""

    predicates: Mapping[str, Mapped]
    domains: Sequence[Mapped]
    notes: Sequence[str]
    renamed: Mapping[str, set[str]]
    """For each type that the columns name, the types that are declared in its place. "" has them all."""


class Views:
    def __init__(
        self, source: Source, views: Sequence[View], parameters: Mapping[str, object], space: Workspace
    ) -> None:
        self.source, self.parameters, self._views, self._space = source, parameters, views, space
        self._by_table = not any(view.kind == "predicate" for view in views)
        self._mapped: dict[View, Mapped] = {}
        self._spellings: dict[str, str] = {}

    def declarations(self) -> dict[str, Predicate]:
        views = [view for view in self._views if view.kind == "predicate"]
        # Outside a snapshot, a file would be opened anew for each view.
        with nullcontext() if self._mapped.keys() >= set(views) else self.source.snapshot():
            return {view.name: Predicate(view.name, self.map(view).types) for view in views}

    def find(self, name: str) -> View:
        """The view that a user means. A helper's prefix may be left out."""
        views = [*self._views, *map(self._whole, self.source.tables() if self._by_table else ())]
        for spell in (str, str.lower):
            for spellings in ([view.full_name for view in views], [view.name for view in views]):
                found = [
                    view for view, text in zip(views, spellings, strict=True) if spell(text) == spell(name)
                ]
                if len(found) == 1:
                    return found[0]
        raise InputError(f"There is no view {name}. {suggest(name, (view.full_name for view in views))}")

    def select(self, predicates: Mapping[str, Predicate]) -> Selection:
        found, notes = self._own_views(predicates)
        mapped, renamed = {}, dict[str, set[str]]()
        for name, view in found.items():
            own, types = self.map(view, len(predicates[name].types)), predicates[name].types
            if len(own.types) != len(types):
                raise InputError(
                    f"{name} is declared with {len(types)} argument(s), but {view.name} has {len(own.types)} "
                    "column(s) for them. Correct the declaration, or choose the columns in a schema file.",
                    view.place,
                )
            mapped[name] = replace(own, types=types)
            for old, new in zip(own.types, types, strict=True):
                renamed.setdefault(old, set()).add(new)
        renamed[""] = {name for predicate in predicates.values() for name in predicate.types}
        return Selection(mapped, self._domains(renamed, notes), notes, renamed)

    def map(self, view: View, arity: int | None = None) -> Mapped:
        """Find a view's arguments, truth and world by the names of its columns."""
        if self._by_table and view.columns and len(view.columns) == arity:
            return Mapped(view, view.columns, tuple(range(arity)))  # A table's columns go by position alone.
        if view not in self._mapped:
            names = (
                view.columns if view.columns is not None else tuple(name for name, _ in self.describe(view))
            )
            self._mapped[view] = map_columns(view, names, self._spellings)
        return self._mapped[view]

    def copy(self, view: View, space: Workspace, query: exp.Query | None = None) -> exp.Table:
        table, query = space.scratch_table(), query or view.query
        if view.columns and list(view.columns) != (names := trees.distinct_names(view.columns, [""])):
            query = trees.renamed(query, names, self.source.dialect)
        with reading(view):
            self.source.copy(query, self.parameters, space.connection, table.name)
        return table

    def describe(self, view: View) -> list[tuple[str, str]]:
        """The name and DuckDB type of each column, without reading a row."""
        with self._space.scratch():
            no_rows = trees.select([exp.Star()], view.query).limit(0, copy=False)
            return self._space.describe(self.copy(view, self._space, no_rows))

    def _own_views(self, predicates: Mapping[str, Predicate]) -> tuple[dict[str, View], list[str]]:
        tables = [table for table in self.source.tables() if not table.schema] if self._by_table else []
        views = [view for view in (*self._views, *map(self._whole, tables)) if view.kind == "predicate"]
        what = "table" if self._by_table else "view in the schema file"
        found = {view.name: view for view in views if view.name in predicates}
        notes = []
        for name in (name for name in predicates if name not in found):
            spare = {view.name: view for view in views if view.name not in predicates}
            alike = [text for text in spare if text.lower() == name.lower()]
            if len(alike) == 1:
                found[name] = spare[alike[0]]
            elif misspelling_of(name, spare) or (
                tables and not any(_is_table(other, tables) for other in predicates)
            ):
                raise InputError(
                    f"has no {what} for the predicate {name}. Correct the name, or define it in a "
                    f"schema file (`sqlmln inspect` drafts one). {suggest(name, spare)}",
                    Place(self.source.name),
                )
            else:
                notes.append(f"{self.source.name} has no {what} for {name}, so it has no facts.")
        return found, notes

    def _domains(self, renamed: Mapping[str, set[str]], notes: list[str]) -> list[Mapped]:
        views = [view for view in self._views if view.kind == "domain"]
        declared = {name for names in renamed.values() for name in names}
        known = {name.lower(): name for name in (*renamed, *sorted(declared))}
        names = [
            view.name if view.name in declared else known.get(view.name.lower(), view.name) for view in views
        ]
        domains = []
        for view, name in zip(views, names, strict=True):
            if not (types := heirs(name, renamed, names)):
                if name not in renamed and misspelling_of(name, declared.difference(names)):
                    raise InputError(
                        f"no predicate has the type {name}. {suggest(name, declared)}", view.place
                    )
                notes.append(f"No predicate has the type {name}, so {view.full_name} is not read.")
                continue
            mapped = self.map(view)
            if len(mapped.arguments) != 1 or mapped.truth is not None:
                raise InputError(
                    f"{view.full_name} must have one column of constants, and at most a world column "
                    "beside it. Remove the others.",
                    view.place,
                )
            domains += [replace(mapped, types=(type_name,)) for type_name in types]
        return domains

    def _whole(self, table: Table) -> View:
        names = tuple(column.name for column in table.columns)
        query = exp.Select(expressions=[trees.column(name) for name in names]).from_(table.expression())
        return View(table.full_name, "predicate", query, names, Place(self.source.name))


@contextmanager
def reading(view: View) -> Iterator[None]:
    """Name the view, and its line in the schema file, in the source's errors."""
    try:
        yield
    except InputError as error:
        if view.place.line is None:
            raise
        hint = "".join(f" Here {name} means the earlier view of that name." for name in view.uses)
        raise type(error)(f"{view.full_name} can't be read. {error}{hint}", view.place) from None


def map_columns(view: View, names: Sequence[str], spellings: dict[str, str]) -> Mapped:
    """`spellings` keeps each type's first spelling, because SQL's names ignore case."""
    lower = [name.lower() for name in names]
    if lower.count(TRUTH) > 1 or lower.count(WORLD) > 1:
        raise InputError(f"{view.full_name} has two truth or world columns. Keep one.", view.place)
    arguments = tuple(position for position, name in enumerate(lower) if name not in (TRUTH, WORLD))
    if not arguments:
        raise InputError(f"{view.full_name} has no column for an argument. Add the key column.", view.place)
    types = [re.sub(r"(?<=.)_[1-9]$", "", names[position]) for position in arguments]
    if view.kind == "predicate":
        types = [spellings.setdefault(name.lower(), name) for name in types]
    truth, world = (lower.index(name) if name in lower else None for name in (TRUTH, WORLD))
    return Mapped(view, tuple(types), arguments, truth, world)


def _is_table(name: str, tables: Sequence[Table]) -> bool:
    return any(table.name.lower() == name.lower() for table in tables)
