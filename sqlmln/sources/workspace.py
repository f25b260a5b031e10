"""A private DuckDB database in memory, which spills to a temporary folder."""

import itertools
import shutil
import tempfile
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
from sqlglot import exp

from sqlmln.errors import InputError, LimitError
from sqlmln.sources import trees
from sqlmln.sql.evidence import Relation

_SCRATCH = "reading "
_SHARE_FOR_BUFFERS = 0.85
"""Of a memory limit. The rest is for Python, and for what DuckDB allocates without counting it."""


@contextmanager
def interruptible() -> Iterator[None]:
    """DuckDB's client stops a query on Ctrl-C, but reports it as a RuntimeError."""
    try:
        yield
    except RuntimeError as error:
        if str(error) == "Query interrupted":
            raise KeyboardInterrupt from None
        raise


class Workspace:
    def __init__(self, memory_limit: str | None = None, threads: int | None = None) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="sqlmln-"))
        spill = str(self.folder / "spill")
        settings: dict[str, Any] = {"temp_directory": spill, "autoinstall_known_extensions": False}
        limits = {"memory_limit": memory_limit, "threads": threads}
        settings |= {name: value for name, value in limits.items() if value is not None}
        try:
            self.connection = duckdb.connect(config=settings)
        except duckdb.Error as error:
            shutil.rmtree(self.folder)
            raise InputError(f"{error}. Give a memory limit such as 4GB, and 1 or more threads.") from None
        # The folder lives as long as the connection, which an engine may hold longer than we do.
        self._remove_folder = weakref.finalize(self.connection, shutil.rmtree, self.folder, True)
        self.connection.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
        if memory_limit is not None:
            ((size,),) = self.fetch("SELECT parse_formatted_bytes(current_setting('memory_limit'))")
            self.run(f"SET memory_limit = '{int(size * _SHARE_FOR_BUFFERS)}B'")
        self._names: set[str] = set()
        self._scratch: list[str] = []
        self._numbers = itertools.count()

    def close(self) -> None:
        self.connection.close()
        self._remove_folder()

    @interruptible()
    def run(self, statement: exp.Expr | str) -> duckdb.DuckDBPyConnection:
        try:
            text = statement if isinstance(statement, str) else statement.sql("duckdb")
            return self.connection.execute(text)
        except duckdb.OutOfMemoryException:
            raise LimitError("The data doesn't fit in memory. Raise --memory-limit.") from None

    @interruptible()
    def fetch(self, query: exp.Query | str) -> list[tuple[Any, ...]]:
        return self.run(query).fetchall()

    def count(self, source: trees.TableOrQuery) -> int:
        return int(self.fetch(trees.select([trees.count()], source))[0][0])

    def describe(self, table: exp.Table) -> list[tuple[str, str]]:
        """The name and type of each column. One of bare NULLs counts as integers."""
        result = self.run(trees.select([exp.Star()], table).limit(0, copy=False))
        types = [(column[0], str(column[1])) for column in result.description or ()]
        return [(name, "INTEGER" if sql_type == '"NULL"' else sql_type) for name, sql_type in types]

    def create(self, table: exp.Table, query: exp.Query) -> int:
        """Make a table, and return how many rows it has."""
        statement = exp.Create(this=table.copy(), kind="TABLE", expression=query)
        return int(self.run(statement).fetchall()[0][0])

    def relation(self, name: str, query: exp.Query, columns: Sequence[str], has_worlds: bool) -> Relation:
        """Store rows in sorted order, so that a seeded sample of the same facts is always the same."""
        table = self.new_table(name)
        rows = self.create(table, trees.ordered(query, (*trees.world_column(has_worlds), *columns)))
        return Relation(name, table, tuple(columns), rows)

    def new_table(self, name: str) -> exp.Table:
        """A name for a lasting table. The prefix keeps it apart from the names of a plan's steps."""
        (free,) = trees.distinct_names([f"coded {name}"], self._names)
        self._names.add(free)
        return trees.table(free)

    def scratch_table(self) -> exp.Table:
        """A name for a table that lasts until the end of `scratch()`."""
        self._scratch.append(f"{_SCRATCH}{next(self._numbers)}")
        return trees.table(self._scratch[-1])

    def keep(self, query: exp.Query) -> exp.Table:
        table = self.scratch_table()
        self.create(table, query)
        return table

    @contextmanager
    def scratch(self) -> Iterator[None]:
        start = len(self._scratch)
        yield
        for name in self._scratch[start:]:
            self.run(f'DROP TABLE IF EXISTS "{name}"')
        del self._scratch[start:]


def literal(text: object) -> str:
    """A string in DuckDB's SQL. Bound parameters would make its client import pandas."""
    return trees.string(str(text)).sql("duckdb")
