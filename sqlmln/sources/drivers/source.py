"""What every kind of source can do: list its tables, and run a SELECT."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Any, Literal, Self, TypeVar, cast

import duckdb
from sqlglot import ErrorLevel, exp
from sqlglot.errors import UnsupportedError

from sqlmln.errors import InputError, Place, suggest

Kind = Literal["boolean", "integer", "real", "text", "date", "timestamp", "other"]
Parameters = Mapping[str, object]
Row = tuple[Any, ...]
Tree = TypeVar("Tree", bound=exp.Expr)


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    """The type as the source spells it."""
    kind: Kind
    problem: str | None = None
    """Why the column can't be read, if it can't."""


@dataclass(frozen=True)
class ForeignKey:
    columns: tuple[str, ...]
    table: str
    references: tuple[str, ...]
    schema: str | None = None


@dataclass(frozen=True)
class Table:
    """A table or a view. `schema` is None where the name alone finds it."""

    name: str
    columns: tuple[Column, ...]
    primary_key: tuple[str, ...] = ()
    foreign_keys: tuple[ForeignKey, ...] = ()
    schema: str | None = None
    is_view: bool = False

    @property
    def full_name(self) -> str:
        return f"{self.schema}.{self.name}" if self.schema else self.name

    def expression(self) -> exp.Table:
        """The table as a FROM clause names it."""
        schema = exp.to_identifier(self.schema, quoted=True)
        return exp.Table(this=exp.to_identifier(self.name, quoted=True), db=schema)


class Source(ABC):
    """A database, or files or frames that act as one. It is only ever read."""

    name: str
    """What messages call it. It holds no password."""
    dialect: str
    """sqlglot's name for its SQL."""

    @abstractmethod
    def tables(self) -> tuple[Table, ...]:
        """The tables and views of every schema, but not the system's own."""

    @abstractmethod
    def copy(
        self, select: exp.Query, parameters: Parameters, connection: duckdb.DuckDBPyConnection, name: str
    ) -> None:
        """Run `select` here, and put its rows in a new table `name` of `connection`."""

    @abstractmethod
    def fetch(self, select: exp.Query, parameters: Parameters | None = None) -> list[Row]:
        """The rows of a small result."""

    @abstractmethod
    def close(self) -> None:
        """Let go of what was opened here. A connection that the user gave stays open."""

    @abstractmethod
    def _transaction(self) -> AbstractContextManager[None]:
        """One read-only transaction, after which the connection is as it was."""

    _in_snapshot = False

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Everything inside is read from one state of the data. Snapshots may be nested."""
        if self._in_snapshot:
            yield
            return
        with self._transaction():
            self._in_snapshot = True
            try:
                yield
            finally:
                self._in_snapshot = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name}>"

    def bound(self, select: Tree, parameters: Parameters | None) -> Tree:
        """A copy of `select`, with each `:name` replaced by its value as a quoted literal.

        Literals serve every driver alike: PostgreSQL's COPY takes no bound parameters.
        """
        values = parameters or {}

        def bind(node: exp.Expr) -> exp.Expr:
            if not isinstance(node, exp.Placeholder):
                return node
            if node.name not in values:
                raise InputError(f"No value is given for :{node.name}. Add --set {node.name}=VALUE.")
            return self._literal(values[node.name])

        return cast(Tree, select.transform(bind))

    def _sql(self, select: exp.Expr, parameters: Parameters | None) -> str:
        try:
            return self.bound(select, parameters).sql(
                self.dialect, comments=False, unsupported_level=ErrorLevel.RAISE
            )
        except UnsupportedError as error:
            raise self._error(
                f"can't run this SQL: {error}. Write it in the {self.dialect} dialect."
            ) from None

    def _literal(self, value: object) -> exp.Expr:
        if hasattr(value, "item"):  # a NumPy scalar
            value = value.item()
        if value is None or isinstance(value, bool | int | float):
            plain = exp.convert(value)
            return exp.paren(plain) if isinstance(plain, exp.Neg) else plain
        return exp.Literal.string(str(value))

    def _error(self, message: str) -> InputError:
        return InputError(message, Place(self.name))

    def _refusal(self, cause: str) -> InputError:
        """The error for a statement that the source would not run."""
        cause = " ".join(cause.split("\nLINE ")[0].split()).rstrip(".")
        return self._error(f"{cause}. Check the SQL against the tables that `sqlmln inspect` shows.")


def quote(name: str) -> str:
    """A name as DuckDB, SQLite and PostgreSQL all read it."""
    return exp.to_identifier(name, quoted=True).sql("duckdb")


def literal(text: str) -> str:
    """Text as a DuckDB or SQLite string."""
    return exp.Literal.string(text).sql("duckdb")


def find_table(source: Source, name: str) -> Table:
    """The table that a user means by `name`: the one spelt so, or else the one that differs only in case."""
    tables = source.tables()
    for spell in (str, str.lower):
        found = [table for table in tables if spell(table.full_name) == spell(name)]
        if len(found) == 1:
            return found[0]
    names = [table.full_name for table in tables]
    raise InputError(f"has no table {name}. {suggest(name, names)}", Place(source.name))
