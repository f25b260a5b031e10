"""What rows mean: repeats, truth, worlds and domains.

Everything here is portable SQL, so the same trees make the DuckDB copy and read a source in place.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from sqlglot import exp

from sqlmln.sources import trees
from sqlmln.sources.trees import TRUTH, TableOrQuery, column, equal, named, select
from sqlmln.sql.evidence import WORLD

Keep = Callable[[exp.Query], TableOrQuery]
"""Sets aside a result that is used more than once: as a table, or just as it is."""


@dataclass(frozen=True, eq=False)
class Rows:
    """Statements about atoms, with no NULL key. They may repeat."""

    source: TableOrQuery
    types: tuple[str, ...]
    has_truth: bool = False
    """Whether there is a `truth` column of 1, 0 or NULL. Otherwise every row is true."""
    has_world: bool = False

    @property
    def columns(self) -> tuple[str, ...]:
        return trees.column_names(self.types)

    @property
    def atom_columns(self) -> tuple[str, ...]:
        return (*trees.world_column(self.has_world), *self.columns)


@dataclass(frozen=True, eq=False)
class Reading:
    """What one source says. With several worlds, all its rows have the world's number."""

    worlds: tuple[str, ...]
    statements: Mapping[str, Rows]
    domains: Mapping[str, Sequence[Rows]] = field(default_factory=dict)
    open: frozenset[str] = frozenset()
    """The predicates whose unstated atoms are unknown."""
    integers: frozenset[str] = frozenset()
    """The types whose keys are integer columns. The others' are text."""
    key_types: Mapping[str, str] = field(default_factory=dict)
    """For each type, the DuckDB type that its keys have in the source."""
    notes: tuple[str, ...] = ()
    local: Mapping[str, Rows] = field(default_factory=dict)
    """For each type that is local to worlds, its whole domain: the statements add nothing to it."""


def heirs(old: str, renamed: Mapping[str, Collection[str]], have_domains: Collection[str]) -> list[str]:
    """The types that take a domain. If a model renames the type in every predicate, its domain follows."""
    if any(old in new for new in renamed.values()):
        return [old]
    return sorted(new for new in renamed.get(old, ()) if new not in have_domains)


def members(type_name: str, all_rows: Iterable[Rows]) -> exp.Query | None:
    """The constants of a type that the rows mention, each once a world. All have worlds, or none."""
    (alias,) = trees.column_names([type_name])
    parts = [
        select([*trees.world_column(rows.has_world), named(column(name), alias)], rows.source, distinct=True)
        for rows in all_rows
        for name, own_type in zip(rows.columns, rows.types, strict=True)
        if own_type == type_name
    ]
    return trees.union(parts, distinct=True) if parts else None


def atoms(rows: Rows) -> exp.Select:
    """Each atom once. With truth, `truth` is the highest value stated for it and `lowest` the lowest."""
    if not rows.has_truth:
        return select(rows.atom_columns, rows.source, distinct=True)
    truths = [named(exp.Max(this=column(TRUTH)), TRUTH), named(exp.Min(this=column(TRUTH)), "lowest truth")]
    return select([*rows.atom_columns, *truths], rows.source, group=rows.atom_columns)


def with_truth(distinct: TableOrQuery, columns: Sequence[str], which: str) -> exp.Select:
    """The `atoms` that are "true", "known", "unknown" or "faulty" (stated both ways, or as neither)."""
    truth = column(TRUTH)
    condition = {
        "true": lambda: truth.eq(1),
        "known": lambda: trees.not_null(truth),
        "unknown": lambda: trees.is_null(truth),
        "faulty": lambda: exp.or_(truth > 1, truth.neq(column("lowest truth"))),
    }[which]()
    return select([*columns, *trees.truth_column(which == "faulty")], distinct, [condition])


def numbered_worlds(all_rows: Iterable[Rows]) -> exp.Select:
    """(`name`, `world`) for each value of the world columns. Shorter names come first, as numbers do."""
    names = [select([WORLD], rows.source, distinct=True) for rows in all_rows if rows.has_world]
    order = [exp.Ordered(this=exp.Length(this=column(WORLD, "t"))), exp.Ordered(this=column(WORLD, "t"))]
    rank = exp.Window(this=exp.RowNumber(), order=exp.Order(expressions=order))
    values = [named(column(WORLD, "t"), "name"), named(trees.cast(rank - 1, "INT"), WORLD)]
    return select(values, trees.union(names, distinct=True), [trees.not_null(column(WORLD, "t"))])


class Worlds:
    """Puts the rows of a source that has `world` columns in their worlds."""

    def __init__(self, mentions: Sequence[Rows], shared: Iterable[str], keep: Keep) -> None:
        """`mentions` are all views' rows, and `shared` the types with a domain view that has no world."""
        self.names = keep(numbered_worlds(mentions))
        placed = [self._number(rows) for rows in mentions if rows.has_world]
        local = {type_name for rows in placed for type_name in rows.types} - set(shared)
        self.local = {name: keep(query) for name in sorted(local) if (query := members(name, placed))}

    def place(self, rows: Rows) -> Rows:
        """The rows with the world's number. One with no world holds where its local constants all belong."""
        if rows.has_world:
            return self._number(rows)
        query = self._beside(rows)
        local = [pair for pair in zip(rows.columns, rows.types, strict=True) if pair[1] in self.local]
        if not local:
            trees.join(query, self.names, "w", [])
        for index, (name, type_name) in enumerate(local):
            alias = f"w{index}" if index else "w"
            on = [equal(column(trees.column_names([type_name])[0], alias), column(name, "t"))]
            on += [equal(column(WORLD, alias), column(WORLD, "w"))] if index else []
            trees.join(query, self.local[type_name], alias, on)
        return replace(rows, source=query, has_world=True)

    def homeless(self, rows: Rows) -> exp.Query:
        """The rows that belong to no world."""
        if rows.has_world:
            return select(rows.columns, rows.source, [trees.is_null(column(WORLD))], distinct=True)
        housed = select(rows.columns, self.place(rows).source)
        return exp.Except(this=select(rows.columns, rows.source), expression=housed, distinct=True)

    def _number(self, rows: Rows) -> Rows:
        query = self._beside(rows)
        trees.join(query, self.names, "w", [equal(column("name", "w"), column(WORLD, "t"))])
        return replace(rows, source=query)

    @staticmethod
    def _beside(rows: Rows) -> exp.Select:
        own = [*rows.columns, *trees.truth_column(rows.has_truth)]
        return select([column(WORLD, "w"), *(column(name, "t") for name in own)], rows.source)
