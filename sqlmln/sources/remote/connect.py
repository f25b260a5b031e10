"""Choosing an engine, and opening a session on a server."""

from collections.abc import Sequence

from sqlmln.errors import InputError, suggest
from sqlmln.sources.drivers import Format, Source
from sqlmln.sources.remote.session import Session, Traffic

ENGINES = ("duckdb", "source")


def counts_on_server(engine: str | None, formats: Sequence[Format | None]) -> bool:
    """Whether the facts stay where they are. The own engine of files, frames and text is DuckDB."""
    if engine is not None and engine not in ENGINES:
        raise InputError(f"There is no engine {engine}. {suggest(engine, ENGINES)}")
    if engine == "duckdb" or (engine is None and "spark" not in formats):
        return False
    if "sqlite" in formats:
        raise InputError(
            "SQLite can't do the counting itself. Use --engine duckdb, which reads it into memory."
        )
    on_server = "postgres" in formats or "spark" in formats
    if on_server and len(formats) > 1:
        raise InputError(
            "A server can count only its own data. Give it alone, with a world column to keep worlds apart, "
            "or use --engine duckdb to copy the facts of all the sources."
        )
    return on_server


def open_session(source: Source, traffic: Traffic) -> Session:
    if source.dialect == "postgres":
        from sqlmln.sources.remote.postgres import PostgresSession

        return PostgresSession(source, traffic)  # type: ignore[arg-type]
    from sqlmln.sources.remote.spark import SparkSession

    return SparkSession(source, traffic)  # type: ignore[arg-type]
