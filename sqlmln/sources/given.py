"""Facts that a learner makes up, as a relation in the working copy."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from numpy.typing import ArrayLike
from sqlglot import exp

from sqlmln.sources import trees
from sqlmln.sources.engine import DuckDBEngine
from sqlmln.sql.evidence import WORLD, Relation

_numbers = itertools.count(1)


@contextmanager
def with_rows(
    engine: DuckDBEngine, relation: Relation, world: ArrayLike | None, keys: Sequence[ArrayLike]
) -> Iterator[Relation]:
    """A relation, and some rows that it doesn't have yet."""
    import pyarrow

    columns = ({} if world is None else {WORLD: world}) | dict(zip(relation.columns, keys, strict=True))
    name, rows = f"given#{next(_numbers)}", pyarrow.table(columns)
    parts = (
        trees.select(list(columns), source) for source in (relation.source, exp.table_(name, quoted=True))
    )
    engine.connection.from_arrow(rows).create(f'"{name}"')
    try:
        yield Relation(
            relation.name, exp.union(*parts, distinct=False), relation.columns, relation.rows + len(rows)
        )
    finally:
        engine.connection.execute(f'DROP TABLE "{name}"')
