"""Any table or SELECT, from any source, as integer-coded categorical columns."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

import duckdb
import numpy as np
import sqlglot
from numpy.typing import NDArray
from sqlglot import exp
from sqlglot.errors import SqlglotError

from sqlmln.errors import InputError, Place
from sqlmln.sources.drivers import Source, find_table, is_frame, open_source
from sqlmln.sources.workspace import Workspace
from sqlmln.tabular.coding import MISSING, UNSEEN, Coding, Column, find_column, match_column
from sqlmln.tabular.fields import ROWS, Field, Fields, bigint, quoted
from sqlmln.tabular.frames import Dictionary, view_frame

__all__ = ["MISSING", "UNSEEN", "Coding", "Column", "OpenTable", "Table", "open_table", "read_table"]

BINS = 5
MAX_VALUES = 1000
_KEY_BITS = 63


@dataclass(frozen=True, eq=False)
class Table:
    """`codes[row, column]` is a value's code, MISSING or UNSEEN. Each column is contiguous in memory.

    A row stands for `counts[row]` rows of the source. Where rows are not collapsed, `source_rows` says
    which row of the source each one is, from 0.
    """

    coding: Coding
    codes: NDArray[np.int32]
    counts: NDArray[np.int64]
    source_rows: NDArray[np.int64] | None = None

    @property
    def total(self) -> int:
        """How many rows the source has."""
        return int(self.counts.sum())


@dataclass(frozen=True)
class OpenTable:
    """A source's rows, in the source's order, as the DuckDB table or view `name`."""

    connection: duckdb.DuckDBPyConnection
    types: dict[str, Any]
    dictionaries: dict[str, Dictionary]
    name: str = ROWS

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.types)

    def code(
        self,
        columns: Sequence[str] | None = None,
        *,
        coding: Coding | None = None,
        ignore: Collection[str] = (),
        categorical: Collection[str] = (),
        bins: int = BINS,
        max_values: int | None = MAX_VALUES,
        order_by: Sequence[str] | None = None,
    ) -> Table:
        """Code `columns` (by default those of `coding`, or else all), less those to `ignore`.

        A column that `coding` has is coded by it, and any other afresh: binned if it holds measurements,
        and refused if it has over `max_values` other values. `categorical` columns are neither. With
        `max_values=None` only real numbers are binned.

        Rows are collapsed to distinct ones with counts, unless `order_by` is given: then every row is kept,
        sorted by those columns, with ties (so all, for `order_by=()`) in the source's order.
        """
        if bins < 2:
            raise InputError(f"The number of bins is {bins}. Give 2 or more.")
        columns = (coding.names if coding else self.names) if columns is None else columns
        ignored = set(self._own(ignore))
        names = [name for name in self._own(columns) if name not in ignored]
        if not names:
            raise InputError("No column is left to read. Ignore fewer.")
        known = {}
        for name in names if coding else ():
            if coding and (position := match_column(name, coding.names)) is not None:
                known[name] = coding.columns[position]
        maker = Fields(self.connection, self.types, self.dictionaries, bins, max_values)
        fields = maker.of(names, known, set(self._own(categorical)))

        keys, places = _pack(fields)
        query = exp.Select(expressions=[key.as_(f"sqlmln_{i}", copy=False) for i, key in enumerate(keys)])
        query.from_(ROWS, copy=False)
        if order_by is None:
            positions = [exp.convert(i + 1) for i in range(len(keys))]
            query.select("count(*) AS sqlmln_n", copy=False).group_by(*positions, copy=False)
            query.order_by(*positions, copy=False)
        else:
            query.select("row_number() OVER () - 1 AS sqlmln_n", copy=False)
            query.order_by(*self._sort_keys(order_by), "sqlmln_n", copy=False)
        *packed, last = self.connection.execute(query.sql("duckdb", copy=False)).fetchnumpy().values()
        tally = np.asarray(last, np.int64)

        codes = np.empty((len(tally), len(fields)), np.int32, order="F")
        coded = []
        for position, (field, (key, shift)) in enumerate(zip(fields, places, strict=True)):
            slots = (np.asarray(packed[key]) >> shift) & (2 ** _width(field) - 1)
            column = field.column or _column_of(field, slots)
            lookup = np.array([MISSING, *map(column.code, field.labels)], np.int32)
            lookup.take(slots, out=codes[:, position], mode="clip")
            coded.append(column)
        if order_by is None:
            return Table(Coding(tuple(coded)), codes, tally)
        return Table(Coding(tuple(coded)), codes, np.ones(len(tally), np.int64), tally)

    def arrow_columns(self, names: Sequence[str]) -> dict[str, Any]:
        """Columns as the source has them, as Arrow arrays."""
        if not names:
            return {}
        query = exp.select(*map(quoted, names)).from_(ROWS)
        rows: Any = self.connection.sql(query.sql("duckdb")).to_arrow_table()
        return dict(zip(names, rows.columns, strict=True))

    def _own(self, names: Collection[str]) -> list[str]:
        """The names as this table spells them."""
        own = self.names
        given = [names] if isinstance(names, str) else names
        listed = [name for one in given for name in ([one] if one in own else str(one).split(","))]
        return [own[find_column(name, own)] for name in listed]

    def _sort_keys(self, names: Sequence[str]) -> Iterator[exp.Expr]:
        for name in self._own(names):
            if self.types[name].id == "varchar":
                # A CSV file's numbers arrive as text, in which 10 comes before 2.
                yield exp.TryCast(this=quoted(name), to=exp.DataType.build("DOUBLE"))
            yield quoted(name)


@contextmanager
def open_table(data: object, *, table: str | None = None, select: str | None = None) -> Iterator[OpenTable]:
    """Copy a file, a frame, or a database's `table` or `select` into a DuckDB database of our own."""
    if table is not None and select is not None:
        raise InputError("Both a table and a SELECT are given. Give one of them.")
    with closing(Workspace()) as workspace:
        connection = workspace.connection
        whole_frame = is_frame(data) and table is None and select is None
        dictionaries = view_frame(data, connection, ROWS) if whole_frame else None
        if dictionaries is None:
            with nullcontext(data) if isinstance(data, Source) else open_source(data) as source:
                source.copy(_query(source, table, select), {}, connection, ROWS)
        if not connection.execute(f"SELECT 1 FROM {ROWS} LIMIT 1").fetchall():
            raise InputError("The table has no rows. Check the source, and the SELECT if there is one.")
        rows = connection.sql(f"FROM {ROWS}")
        names = rows.columns[: len(dictionaries or rows.columns)]
        by_name = {name: found for name, found in zip(names, dictionaries or (), strict=False) if found}
        yield OpenTable(connection, dict(zip(names, rows.types, strict=False)), by_name)


def read_table(data: object, *, table: str | None = None, select: str | None = None, **options: Any) -> Table:
    """Open a table and code it. The `options` are those of `OpenTable.code`."""
    with open_table(data, table=table, select=select) as opened:
        return opened.code(**options)


def _query(source: Source, table: str | None, select: str | None) -> exp.Query:
    if select is not None:
        try:
            statements = [tree for tree in sqlglot.parse(select, read=source.dialect) if tree]
        except SqlglotError as error:
            cause = str(error).splitlines()[0].rstrip(".")
            raise InputError(f"The SELECT can't be read: {cause}. Check its SQL.") from None
        query = statements[0] if len(statements) == 1 else None
        if not isinstance(query, exp.Query) or query.find(exp.DML, exp.Into):
            raise InputError("The SQL is not one SELECT. Give a single query that only reads.")
        return query
    if table is not None:
        return exp.select("*").from_(find_table(source, table).expression())
    tables = source.tables()
    if len(tables) != 1:
        names = ", ".join(sorted(found.full_name for found in tables)) or "none"
        raise InputError(
            f"has {len(tables)} tables ({names}). Name one with --table, or give --select.",
            Place(source.name),
        )
    return exp.select("*").from_(tables[0].expression())


def _width(field: Field) -> int:
    return len(field.labels).bit_length()


def _pack(fields: Sequence[Field]) -> tuple[list[exp.Expr], list[tuple[int, int]]]:
    """Integers that hold many slots each, as those group far faster, and each field's integer and shift."""
    keys: list[exp.Expr] = []
    places = []
    used = _KEY_BITS
    for field in fields:
        if not keys or used + _width(field) >= _KEY_BITS:
            keys.append(bigint(field.slot))
            used = 0
        else:
            scale = bigint(exp.convert(2**used))
            keys[-1] = exp.Add(this=keys[-1], expression=exp.Mul(this=field.slot, expression=scale))
        places.append((len(keys) - 1, used))
        used += _width(field)
    return keys, places


def _column_of(field: Field, slots: NDArray[np.int64]) -> Column:
    """The column of the values that occur."""
    labels = (field.labels[slot] for slot in np.flatnonzero(np.bincount(slots)[1:]).tolist())
    return Column.of_values(field.name, (label for label in labels if label is not None))
