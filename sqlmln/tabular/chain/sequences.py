"""A table's rows as sequences of tokens."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from sqlglot import exp

from sqlmln.errors import InputError
from sqlmln.infer.chain import Indices, Labels
from sqlmln.infer.graph import offsets, take_rows
from sqlmln.tabular.fields import quoted
from sqlmln.tabular.table import OpenTable, Table

# A batch's tokens × labels arrays should stay in the processor's cache.
_CELLS_IN_BATCH = 40_000


@dataclass(frozen=True)
class Sequences:
    """Tokens in order. An attribute is a value of a feature column, numbered over all such columns."""

    attributes: NDArray[np.int32]
    """Tokens × columns. Negative where the value is missing or new."""
    labels: Labels
    """Negative where the label is not known."""
    starts: Indices

    @classmethod
    def of(cls, table: Table, order: Indices, starts: Indices) -> "Sequences":
        """From a table whose first column is the label."""
        codes = table.codes[:, 1:]
        firsts = offsets(table.coding.sizes[1:])[:-1].astype(np.int32)
        attributes = np.ascontiguousarray(np.where(codes < 0, np.int32(-1), codes + firsts)[order])
        return cls(attributes, table.codes[order, 0], starts)

    def __len__(self) -> int:
        return len(self.starts) - 1

    def take(self, sequences: Indices) -> "Sequences":
        starts, tokens = take_rows(self.starts, sequences)
        return Sequences(self.attributes[tokens], self.labels[tokens], starts.astype(np.int64))

    def batches(self, label_count: int) -> Iterator["Sequences"]:
        """Runs of whole sequences, in order."""
        _, firsts = np.unique(self.starts[:-1] // max(256, _CELLS_IN_BATCH // label_count), return_index=True)
        for first, last in pairwise([*firsts, len(self)]):
            starts = self.starts[first : last + 1]
            tokens = slice(starts[0], starts[-1])
            yield Sequences(self.attributes[tokens], self.labels[tokens], starts - starts[0])


def order_rows(table: OpenTable, sequence: str, position: str) -> tuple[Indices, Indices]:
    """The source's row numbers in the order of the tokens, and where each sequence starts among them."""
    group, place = quoted(sequence), quoted(position)
    for name in (sequence, position):
        if _example(table, quoted(name).is_(exp.null()), group):
            raise InputError(f"Column {name} is empty in some rows, so they have no place. Fill it in.")
    if table.types[position].id in ("varchar", "enum"):
        place = _sortable(table, position)

    def rank(*keys: exp.Expr) -> exp.Expr:
        return exp.Window(
            this=exp.func("dense_rank"), order=exp.Order(expressions=[key.copy() for key in keys])
        )

    row = exp.Window(this=exp.RowNumber())
    rows = exp.select(group.as_("run"), place.as_("place"), row.as_("line")).from_(table.name)
    run, spot = exp.column("run"), exp.column("place")
    query = exp.select("line", rank(run).as_("s"), rank(run, spot).as_("t")).from_(rows.subquery("tokens"))
    lines, runs, tokens = table.connection.execute(query.order_by("t").sql("duckdb")).fetchnumpy().values()
    order = np.asarray(lines, np.int64) - 1
    if len(repeats := np.flatnonzero(np.diff(tokens) == 0)):
        twice = exp.select(group, quoted(position)).from_(table.name).limit(1).offset(int(order[repeats[0]]))
        name, spelt = table.connection.execute(twice.sql("duckdb")).fetchall()[0]
        raise InputError(
            f"Two rows have {sequence} {name} and {position} {spelt}, so their order is unknown. "
            "Give each row of a sequence its own position."
        )
    return order, np.flatnonzero(np.diff(runs, prepend=0, append=0)).astype(np.int64)


def _sortable(table: OpenTable, position: str) -> exp.Expr:
    """Text positions as numbers or as times, since as text 10 comes before 2."""
    text = exp.cast(quoted(position), "TEXT")
    iso = exp.RegexpLike(this=text, expression=exp.convert(r"^\s*\d{4}\D"))
    whole = exp.RegexpLike(this=text, expression=exp.convert(r"^\s*-?\d+\s*$"))
    odd = []
    for kind, form in (("BIGINT", whole), ("DOUBLE", exp.true()), ("TIMESTAMPTZ", iso), ("TIME", exp.true())):
        value = exp.TryCast(this=text, to=exp.DataType.build(kind))
        odd.append(_example(table, exp.or_(value.is_(exp.null()), exp.not_(form)), text))
        if not odd[-1]:
            return value
    raise InputError(
        f"Column {position} holds {odd[1][0][0]!r}, which has no clear order. "
        "Give numbers, or times written as 2024-01-31 14:30."
    )


def _example(table: OpenTable, condition: exp.Expr, value: exp.Expr) -> list[tuple[object, ...]]:
    query = exp.select(exp.cast(value, "TEXT")).from_(table.name).where(condition).limit(1)
    return table.connection.execute(query.sql("duckdb")).fetchall()
