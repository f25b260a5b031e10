"""Spelling names and values for a draft, which is text that a person edits, in the source's dialect."""

import re
from dataclasses import dataclass
from functools import cache

import duckdb
from sqlglot import Dialect, exp, parse_one
from sqlglot.errors import SqlglotError

from sqlmln.sources.drivers.source import Kind, Row, Source, Table

# Words that SQLite or PostgreSQL keep for themselves, and DuckDB does not.
_RESERVED = """
    add alter autoincrement commit current_catalog current_date current_role current_schema current_time
    current_timestamp current_user delete drop escape grant index indexed insert localtime localtimestamp
    nothing raise session_user set system_user transaction update user if key match regexp"""


@dataclass(frozen=True)
class Writer:
    source: Source

    @property
    def dialect(self) -> str:
        return self.source.dialect

    def name(self, name: str) -> str:
        """An identifier, quoted unless it is sure to mean the same without."""
        is_plain = _is_plain(name, self.dialect) and (self.dialect != "postgres" or name.islower())
        return exp.to_identifier(name, quoted=not is_plain).sql(self.dialect)

    def view_name(self, name: str) -> str:
        """The name of a view or of its column, which keeps its case without quotes."""
        return name if _is_plain(name, self.dialect) else self.name(name)

    def table(self, table: Table) -> str:
        return ".".join(self.name(part) for part in (table.schema, table.name) if part)

    def literal(self, value: object) -> str:
        return exp.Literal.string(value).sql(self.dialect) if isinstance(value, str) else str(value)

    def text(self, value: str, kind: Kind) -> str:
        """A key as text, so that 7, 7.0 and '7' meet."""
        return f"CAST(CAST({value} AS BIGINT) AS TEXT)" if kind == "real" else f"CAST({value} AS TEXT)"

    def comparable(self, left: str, left_kind: Kind, right: str, right_kind: Kind) -> tuple[str, str]:
        """Two keys, cast if they must be for `=` to take them."""
        if left_kind == right_kind or {left_kind, right_kind} == {"integer", "real"}:
            return left, right
        return self.text(left, left_kind), self.text(right, right_kind)

    def fetch(self, sql: str) -> list[Row]:
        query = parse_one(sql, self.dialect)
        assert isinstance(query, exp.Query)
        return self.source.fetch(query)


@cache
def _keywords() -> frozenset[str]:
    with duckdb.connect() as connection:
        rows = connection.sql(
            "SELECT keyword_name FROM duckdb_keywords() WHERE keyword_category <> 'unreserved'"
        )
        return frozenset([*(word for (word,) in rows.fetchall()), *_RESERVED.split()])


@cache
def _is_plain(name: str, dialect: str) -> bool:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) or name.lower() in _keywords():
        return False
    grammar = Dialect.get_or_raise(dialect)
    if name.upper() not in grammar.tokenizer_class.KEYWORDS | grammar.parser_class.NO_PAREN_FUNCTION_PARSERS:
        return True
    try:
        trial = parse_one(f"CREATE VIEW {name} AS SELECT {name} AS {name}, {name} < 1 FROM {name}", dialect)
    except SqlglotError:
        return False
    return [identifier.name for identifier in trial.find_all(exp.Identifier)] == [name] * 5
