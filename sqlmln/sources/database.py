"""Reading a database's views: into the working copy, or where they are."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from sqlglot import exp

from sqlmln.sources import trees
from sqlmln.sources.keys import INTEGER_TYPES, is_present, key_text, truth_number
from sqlmln.sources.rows import Keep, Reading, Rows, Worlds
from sqlmln.sources.trees import TRUTH, TableOrQuery, column, named, select
from sqlmln.sources.views import Mapped, Selection, Views
from sqlmln.sources.workspace import Workspace
from sqlmln.sql.evidence import WORLD

Fetch = Callable[[exp.Query], Sequence[Sequence[Any]]]


@dataclass(frozen=True, eq=False)
class Raw:
    """A view's rows as they are, and the name and DuckDB type of each column."""

    mapped: Mapped
    source: TableOrQuery
    columns: Sequence[tuple[str, str]]

    def key_types(self) -> list[tuple[str, str]]:
        sql_types = [self.columns[position][1] for position in self.mapped.arguments]
        return list(zip(self.mapped.types, sql_types, strict=True))

    def rows(self, dialect: str, integers: frozenset[str] = frozenset()) -> Rows:
        """The rows that state something, with keys as text unless their type is among the `integers`."""
        mapped = self.mapped

        def converted(position: int, convert: Callable[[exp.Expr, str, str], exp.Expr]) -> exp.Expr:
            name, sql_type = self.columns[position]
            return convert(column(name, "t"), sql_type, dialect)

        values = [] if mapped.world is None else [named(converted(mapped.world, key_text), WORLD)]
        keys = [column(self.columns[position][0], "t") for position in mapped.arguments]
        for index, name in enumerate(trees.column_names(mapped.types)):
            is_integer = mapped.types[index] in integers
            values.append(
                named(
                    keys[index].copy() if is_integer else converted(mapped.arguments[index], key_text), name
                )
            )
        if mapped.truth is not None:
            values.append(named(converted(mapped.truth, truth_number), TRUTH))
        present = [
            is_present(key, sql_type) for key, (_, sql_type) in zip(keys, self.key_types(), strict=True)
        ]
        query = select(values, self.source, present)
        return Rows(query, mapped.types, mapped.truth is not None, mapped.world is not None)


def copy_view(views: Views, mapped: Mapped, space: Workspace) -> Raw:
    table = views.copy(mapped.view, space)
    return Raw(mapped, table, space.describe(table))


def copy_database(views: Views, selection: Selection, space: Workspace, label: str) -> Reading:
    """Copy every view from one snapshot. Keys that are integers everywhere stay so, which is much quicker."""
    with views.source.snapshot():
        statements = {name: copy_view(views, mapped, space) for name, mapped in selection.predicates.items()}
        domains = [copy_view(views, mapped, space) for mapped in selection.domains]
    key_types = [pair for raw in (*domains, *statements.values()) for pair in raw.key_types()]
    others = {name for name, sql_type in key_types if sql_type not in INTEGER_TYPES}
    integers = frozenset(name for name, _ in key_types if name not in others)
    reading, _ = interpret(
        {name: raw.rows("duckdb", integers) for name, raw in statements.items()},
        [raw.rows("duckdb", integers) for raw in domains],
        space.keep,
        space.fetch,
        label,
        count=space.count,
    )
    notes = (*selection.notes, *reading.notes)
    return replace(reading, integers=integers, key_types=dict(reversed(key_types)), notes=notes)


def interpret(
    statements: Mapping[str, Rows],
    domains: Sequence[Rows],
    keep: Keep,
    fetch: Fetch,
    label: str,
    count: Callable[[TableOrQuery], int] | None = None,
) -> tuple[Reading, TableOrQuery | None]:
    """Put a source's rows in their worlds. Also returns the table of worlds, if there are several.

    `label` names the one world of a source that has no `world` column.
    """
    everything, notes = [*statements.values(), *domains], []
    names, world_table, local = [label], None, {}
    if any(rows.has_world for rows in everything):
        worlds = Worlds(everything, [rows.types[0] for rows in domains if not rows.has_world], keep)
        names = [name for name, _ in fetch(trees.ordered(select(["name", WORLD], worlds.names), [WORLD]))]
        world_table = worlds.names if len(names) > 1 else None
        for name, rows in statements.items():
            if count and (homeless := count(worlds.homeless(rows))):
                notes.append(f"{homeless:,} row(s) of {name} belong to no world, and are left out.")

        def place(rows: Rows) -> Rows:
            placed = worlds.place(rows)
            return replace(placed, source=keep(select([exp.Star()], placed.source)), has_world=len(names) > 1)

        statements = {name: place(rows) for name, rows in statements.items()}
        domains = list(map(place, domains))
        local = {name: Rows(own, (name,), has_world=len(names) > 1) for name, own in worlds.local.items()}
    by_type: dict[str, list[Rows]] = {}
    for rows in domains:
        by_type.setdefault(rows.types[0], []).append(rows)
    is_open = frozenset(name for name, rows in statements.items() if rows.has_truth)
    reading = Reading(tuple(names or [label]), statements, by_type, is_open, notes=tuple(notes), local=local)
    return reading, world_table
