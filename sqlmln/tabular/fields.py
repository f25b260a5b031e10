"""For each column of a table in DuckDB, the SQL that numbers its values."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from duckdb import DuckDBPyConnection
from sqlglot import exp

from sqlmln.errors import LimitError
from sqlmln.tabular.coding import Column, number
from sqlmln.tabular.frames import Dictionary

ROWS = "sqlmln_rows"
# A column of numbers with more values than this is a measurement, not a set of categories.
MOST_WHOLE_NUMBERS = 100
MOST_REAL_NUMBERS = 20
_NARROW_SPAN = 255


@dataclass(frozen=True)
class Field:
    """`slot` is 0 for a NULL and i + 1 for `labels[i]`. `column` is set where the coding is settled."""

    name: str
    slot: exp.Expr
    labels: Sequence[str | None]
    column: Column | None


@dataclass(frozen=True)
class Fields:
    """Makes the fields of the table ROWS, whose columns have these DuckDB `types`."""

    connection: DuckDBPyConnection
    types: dict[str, Any]
    dictionaries: dict[str, Dictionary]
    bins: int
    max_values: int | None

    def of(self, names: Sequence[str], known: dict[str, Column], categorical: set[str]) -> list[Field]:
        """A field for each name. Those `known` keep their coding, and `categorical` ones are never binned."""
        whole = [name for name in names if self.types[name].id.endswith(("int", "integer"))]
        spans = self._narrow_spans([name for name in whole if name not in self.dictionaries])
        return [self._field(name, known.get(name), spans.get(name), name in categorical) for name in names]

    def _field(self, name: str, known: Column | None, span: range | None, categorical: bool) -> Field:
        if known and known.edges is not None:
            return self._binned(name, known)
        exact = categorical or known is not None or (self.max_values is None and self._has_words(name))
        few = min(MOST_REAL_NUMBERS, self.max_values or MOST_REAL_NUMBERS)
        if span is not None and (exact or len(span) <= few):
            return Field(name, _slot(quoted(name), span.start), [str(value) for value in span], known)
        ready = self.dictionaries.get(name)
        if ready and (exact or len(ready.labels) <= few):
            return Field(name, _slot(quoted(ready.indices)), ready.labels, known)
        most = None if exact or self.max_values is None else max(self.max_values, MOST_WHOLE_NUMBERS)
        labels, values = self._dictionary(name, most)
        if not exact and len(labels) > few:
            column = self._bins_if_due(name, [label for label in labels if label is not None])
            if column:
                return self._binned(name, column)
        return Field(name, _slot(_call("enum_code", values)), labels, known)

    def _has_words(self, name: str) -> bool:
        """Whether some text is no number, so that the column can't be binned."""
        if self.types[name].id not in ("varchar", "enum"):
            return False
        size = exp.TryCast(this=quoted(name), to=exp.DataType.build("DOUBLE"))
        words = exp.select("1").from_(ROWS).where(size.is_(exp.null()), quoted(name).is_(exp.null()).not_())
        return bool(self.connection.execute(words.limit(1).sql("duckdb")).fetchall())

    def _narrow_spans(self, names: list[str]) -> dict[str, range]:
        """The range of each integer column that is narrow enough to be its own code."""
        if not names:
            return {}
        ends = self._row(*(_call(end, quoted(name)) for name in names for end in ("min", "max")))
        return {
            name: range(low, high + 1)
            for name, low, high in zip(names, ends[::2], ends[1::2], strict=True)
            if low is not None and high - low < _NARROW_SPAN and abs(low) < 2**62
        }

    def _dictionary(self, name: str, most: int | None) -> tuple[Sequence[str | None], exp.Expr]:
        """A column's distinct values (one more than `most` at most), and the column as an ENUM of them."""
        kind = f"sqlmln_values_{list(self.types).index(name)}"
        value, real = quoted(name), self.types[name].id in ("float", "double")
        if real:  # -0.0 equals 0.0, but its text differs.
            value = exp.case().when(value.eq(0), _call("abs", quoted(name))).else_(quoted(name))
        text = exp.cast(value, "TEXT")
        # Reals are slow to write out, so only the distinct ones are.
        found = exp.select((value if real else text).as_("value")).distinct().from_(ROWS)
        found = found.where(quoted(name).is_(exp.null()).not_())
        found = found if most is None else found.limit(most + 2)
        texts = exp.select("CAST(value AS TEXT)").from_(found.subquery("found")).order_by(exp.convert(1))
        self.connection.execute(f"CREATE OR REPLACE TYPE {kind} AS ENUM ({texts.sql('duckdb')})")
        labels = dict(self.connection.type(kind).children)["values"]
        assert isinstance(labels, list)
        enum = exp.TryCast(this=text, to=exp.DataType(this=exp.DataType.Type.USERDEFINED, kind=kind))
        if real or self.types[name].id == "decimal":
            return [_plain_number(label) for label in labels], enum
        return labels, enum

    def _bins_if_due(self, name: str, labels: list[str]) -> Column | None:
        """Bins for a column of measurements, None for one of categories, and an error for any other."""
        size = exp.TryCast(this=quoted(name), to=exp.DataType.build("DOUBLE"))
        filled, numeric = self._row(_call("count", quoted(name)), _call("count", size))
        limited = self.max_values is not None
        unique = limited and len(labels) == filled > MOST_REAL_NUMBERS
        too_many = self.max_values is not None and len(labels) > self.max_values
        if numeric == filled:
            whole = all((number(label) or 0.0).is_integer() for label in labels)
            many = limited and len(labels) > MOST_WHOLE_NUMBERS if whole else len(labels) > MOST_REAL_NUMBERS
            return self._quantiles(name, size) if unique or too_many or many else None
        reals = sum(not (number(label) or 0.0).is_integer() for label in labels)
        measured = limited and reals > MOST_REAL_NUMBERS and 2 * numeric > filled
        if not (unique or too_many or measured):
            return None
        cause = f"more than {self.max_values:,} values" if too_many else "another value in every row"
        cause = "real numbers" if measured else cause
        if 2 * numeric > filled:
            (odd,) = self._row(_call("min", quoted(name)), where=size.is_(exp.null()))
            remedy = f"It can't be binned, as {odd!r} is no number. Make such values NULL (--select)."
        else:
            remedy = "Leave it out (--ignore), group its values (--select), or keep them all (--categorical)."
        raise LimitError(f"Column {name} has {cause}. {remedy}")

    def _quantiles(self, name: str, size: exp.Expr) -> Column:
        shares = exp.convert([step / self.bins for step in range(self.bins)])
        finite = _call("isfinite", size)
        (cuts,) = self._row(_call("quantile_disc", size, shares), where=finite)
        edges = sorted(set(cuts[1:]) - {cuts[0]})
        if cuts[0] == cuts[1]:
            # A common least value, as 0 is among amounts, gets a bin to itself.
            above = exp.and_(finite, exp.GT(this=size, expression=_double(cuts[0])))
            edges = sorted({*edges, *self._row(_call("min", size), where=above)} - {None})
        return Column.of_edges(name, edges)

    def _binned(self, name: str, column: Column) -> Field:
        text = exp.cast(quoted(name), "TEXT")
        size = exp.TryCast(this=quoted(name), to=exp.DataType.build("DOUBLE"))
        slot = exp.case().when(exp.or_(quoted(name).is_(exp.null()), _call("isnan", size)), exp.convert(0))
        for position, edge in enumerate(column.edges or ()):
            slot = slot.when(exp.LT(this=size, expression=_double(edge)), exp.convert(position + 1))
        slot = slot.when(size.is_(exp.null()).not_(), exp.convert(len(column.values)))
        for position, label in enumerate(column.values):
            slot = slot.when(text.eq(exp.convert(label)), exp.convert(position + 1))
        return Field(name, slot.else_(exp.convert(len(column.values) + 1)), [*column.values, ""], column)

    def _row(self, *aggregates: exp.Expr, where: exp.Expr | None = None) -> tuple[Any, ...]:
        query = exp.Select(expressions=list(aggregates)).from_(ROWS, copy=False).where(where, copy=False)
        return self.connection.execute(query.sql("duckdb")).fetchall()[0]


def quoted(name: str) -> exp.Expr:
    return exp.Column(this=exp.Identifier(this=name, quoted=True))


def bigint(value: exp.Expr) -> exp.Expr:
    return exp.Cast(this=value, to=exp.DataType(this=exp.DataType.Type.BIGINT))


def _call(function: str, *arguments: exp.Expr) -> exp.Expr:
    return exp.Anonymous(this=function, expressions=list(arguments))


def _double(value: float) -> exp.Expr:
    # A bare literal would be a DECIMAL, which can round to another double.
    return exp.cast(exp.convert(repr(value)), "DOUBLE")


def _slot(code: exp.Expr, first: int = 0) -> exp.Expr:
    shifted = exp.Add(this=bigint(code), expression=exp.convert(1 - first))
    return exp.Coalesce(this=shifted, expressions=[exp.convert(0)])


def _plain_number(text: str) -> str | None:
    """1.0 as 1, because a frame turns integers into reals to hold NaN, which is missing."""
    if number(text) is None:
        return None
    return text.rstrip("0").removesuffix(".") if "." in text and "e" not in text else text
