"""Running plans."""

from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from queue import SimpleQueue
from typing import Any, Protocol

import duckdb
import numpy as np
from numpy.typing import NDArray
from sqlglot import exp
from sqlglot.dialects.dialect import Dialect

from sqlmln.errors import IntegerOverflowError, LimitError
from sqlmln.sources.workspace import interruptible
from sqlmln.sql.plan import Plan, Table, identifier

Columns = list[NDArray[Any]]

TOO_MANY_GROUNDINGS = "One atom, or one quantifier, bears on over 10^38 groundings. Use fewer variables."
_WORTH_KEEPING = 50_000
"""A shared step that reads fewer rows than this is computed again sooner than it is stored..."""
_USES_WORTH_KEEPING = 30
"""...unless it is used this often."""
_MOST_SLOT_BITS = 21
_MOST_CURSORS, _FEWEST_SIDE_BY_SIDE = 4, 4


class Engine(Protocol):
    most_listed: int
    """Up to this many atoms are merged in memory. More are merged in SQL, so that few rows come back."""
    is_remote: bool
    """Whether it is a server, from which no atom should be fetched if an aggregate will do."""

    def run(self, plans: Sequence[Plan]) -> list[Columns]:
        """The columns of each plan's result. Those of a wide plan hold Python's own integers."""
        ...


class DuckDBEngine:
    most_listed = 1_000_000
    is_remote = False

    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self.connection = connection
        self._generator = Dialect.get_or_raise("duckdb").generator()
        self._definitions: dict[Table, str] = {}
        self._kept: set[Table] = set()
        self._uses: Counter[Table] = Counter()

    @interruptible()
    def run(self, plans: Sequence[Plan]) -> list[Columns]:
        try:
            uses = Counter(step for plan in plans for step in plan.steps(self._kept))
            self._uses.update(uses)
            for step, count in uses.items():
                if count > 1 and (worth_keeping(step) or self._uses[step] >= _USES_WORTH_KEEPING):
                    with self._sized_for(step.plan):
                        self.connection.execute(f"CREATE TABLE {self._name(step)} AS {self._text(step.plan)}")
                    self._kept.add(step)
            small = [
                plan for plan in plans if not any(map(_is_large, (*plan.inputs, *plan.steps(self._kept))))
            ]
            done = self._side_by_side(small) if len(small) >= _FEWEST_SIDE_BY_SIDE else {}
            for plan in (plan for plan in plans if plan not in done):
                with self._sized_for(plan):
                    done[plan] = fetch_columns(self.connection, self._text(plan), plan.wide)
            return [done[plan] for plan in plans]
        except duckdb.OutOfRangeException:
            raise IntegerOverflowError(TOO_MANY_GROUNDINGS) from None
        except duckdb.OutOfMemoryException:
            raise LimitError(
                "A join needs more memory and disk than there is. Raise --memory-limit, or use --sample."
            ) from None

    def close(self) -> None:
        """Drop the steps that were kept."""
        while self._kept:
            self.connection.execute(f"DROP TABLE {self._name(self._kept.pop())}")

    @contextmanager
    def _sized_for(self, plan: Plan) -> Iterator[None]:
        """Codes are dense, so a large table is grouped in an array of up to one slot for two rows."""
        tables = [*plan.inputs, *(table for step in plan.steps(self._kept) for table in step.plan.inputs)]
        rows = max((table.rows for table in tables if table.stored), default=0)
        if rows <= _WORTH_KEEPING:
            yield
            return
        self.connection.execute(f"SET perfect_ht_threshold = {min(_MOST_SLOT_BITS, rows.bit_length() - 2)}")
        try:
            yield
        finally:
            self.connection.execute("RESET perfect_ht_threshold")

    def _side_by_side(self, plans: Sequence[Plan]) -> dict[Plan, Columns]:
        """A small query is mostly planning, which DuckDB does on one core."""
        ((threads,),) = self.connection.execute("SELECT current_setting('threads')").fetchall()
        cursors = [self.connection.cursor() for _ in range(min(threads, _MOST_CURSORS))]
        idle: SimpleQueue[duckdb.DuckDBPyConnection] = SimpleQueue()
        for cursor in cursors:
            idle.put(cursor.execute("SET enable_progress_bar = false"))

        def fetch(text: str, wide: bool) -> Columns:
            cursor = idle.get()
            try:
                return fetch_columns(cursor, text, wide)
            finally:
                idle.put(cursor)

        pool = ThreadPoolExecutor(len(cursors))
        try:
            futures = {plan: pool.submit(fetch, self._text(plan), plan.wide) for plan in plans}
            return {plan: future.result() for plan, future in futures.items()}
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            for cursor in cursors:
                cursor.interrupt()
            pool.shutdown()

    def _text(self, plan: Plan) -> str:
        """What `plan.sql()` says, less the steps that are kept. Each step is printed only once."""
        steps = plan.steps(self._kept)
        for step in steps:
            if step not in self._definitions:
                self._definitions[step] = f"{self._name(step)} AS ({self._print(step.plan.select)})"
        select = self._print(plan.select)
        if not steps:
            return select
        return f"WITH {', '.join(self._definitions[step] for step in steps)} {select}"

    def _name(self, step: Table) -> str:
        return self._print(identifier(step.name))

    def _print(self, tree: exp.Expr) -> str:
        return self._generator.generate(tree, copy=False)


def worth_keeping(step: Table) -> bool:
    return step.sampled or _is_large(step)


def _is_large(table: Table) -> bool:
    read = () if table.stored else table.plan.inputs
    return any(one.expected_rows > _WORTH_KEEPING for one in (table, *read))


def fetch_columns(connection: duckdb.DuckDBPyConnection, text: str, wide: bool) -> Columns:
    result = connection.execute(text)
    if not wide:
        return list(result.fetchnumpy().values())
    # NumPy would get these as floats.
    return list(np.array(result.fetchall(), dtype=object).reshape(-1, len(result.description)).T)
