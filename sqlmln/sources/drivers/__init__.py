"""Databases, files and frames behind one interface. Each driver is imported only when it is needed."""

import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import duckdb

from sqlmln.errors import InputError, Place
from sqlmln.sources.drivers.source import Column, ForeignKey, Source, Table, find_table

__all__ = ["Column", "ForeignKey", "Source", "Table", "find_table", "is_evidence_text", "open_source"]

Format = Literal["duckdb", "sqlite", "postgres", "spark", "files", "frames", "text"]
TABLE_SUFFIXES = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".parquet", ".pq")


def is_evidence_text(data: object) -> bool:
    """Whether `data` is the path of a file that is no database or table."""
    return format_of(data) == "text"


def open_source(data: Any) -> Source:
    """Open a database, a folder or file of tables, or frames. A lone frame is the table `data`."""
    if isinstance(data, Source):
        return data
    match format_of(data):
        case "duckdb":
            from sqlmln.sources.drivers.duck import DuckDBSource

            return DuckDBSource(data)
        case "sqlite":
            from sqlmln.sources.drivers.sqlite import SQLiteSource

            return SQLiteSource(data)
        case "postgres":
            from sqlmln.sources.drivers.postgres import PostgresSource

            return PostgresSource(data)
        case "spark":
            from sqlmln.sources.drivers.spark import SparkSource

            return SparkSource(data)
        case "files":
            from sqlmln.sources.drivers.folder import FolderSource

            return FolderSource(Path(data))
        case "frames":
            from sqlmln.sources.drivers.frames import FrameSource

            return FrameSource(data if isinstance(data, Mapping) else {"data": data})
    raise InputError(
        "holds no tables: it is not a DuckDB, SQLite or Parquet file. If it is CSV, end its name in .csv.",
        Place(str(data)),
    )


def format_of(data: object) -> Format | None:
    """What kind of source `data` is, or None for one that is open already."""
    if isinstance(data, Source):
        return None
    if isinstance(data, str) and ("://" in data or "password=" in data) and not os.path.exists(data):  # noqa: PTH110
        if data.startswith(("postgresql://", "postgres://")):
            return "postgres"
        if data.startswith("sc://"):
            return "spark"
        # The address is not repeated, because it may hold a password.
        raise InputError(
            "That kind of address can't be opened. Give postgresql://USER@HOST/DATABASE, sc://HOST:PORT for "
            "Spark, or the path of a DuckDB or SQLite file, or of a folder of CSV or Parquet files."
        )
    if isinstance(data, str | os.PathLike):
        return _format_of_path(Path(data))
    if isinstance(data, duckdb.DuckDBPyConnection):
        return "duckdb"
    if _is_connection(data, "sqlite3"):
        return "sqlite"
    if _is_connection(data, "psycopg"):
        return "postgres"
    if any(kind.__name__ == "SparkSession" for kind in type(data).__mro__):
        return "spark"
    if isinstance(data, Mapping) or is_frame(data):
        return "frames"
    raise InputError(
        f"A {type(data).__module__}.{type(data).__name__} can't be read as data. Give a path, a "
        'postgresql:// URL, a DuckDB, sqlite3 or psycopg 3 connection, a SparkSession, or {"name": frame}.'
    )


def is_frame(data: object) -> bool:
    return hasattr(data, "__arrow_c_stream__") or type(data).__name__ in ("DataFrame", "LazyFrame")


def _is_connection(data: object, module: str) -> bool:
    return module in sys.modules and isinstance(data, sys.modules[module].Connection)


def _format_of_path(path: Path) -> Format:
    if path.is_dir():
        return "files"
    if path.is_fifo():  # Looking at a pipe's first bytes would use them up.
        return "text"
    try:
        start = first_bytes(path)
    except OSError as error:
        raise InputError(f"can't be read: {error.strerror}. Check the path.", Place(str(path))) from None
    if start.startswith(b"SQLite format 3\0"):
        return "sqlite"
    if start[8:12] == b"DUCK" and b"\0" in start:
        return "duckdb"
    if path.name.lower().endswith(TABLE_SUFFIXES) or start.startswith(b"PAR1\x15"):
        return "files"
    return "sqlite" if not start and path.suffix.lower() in (".sqlite", ".sqlite3") else "text"


def first_bytes(path: Path) -> bytes:
    """The start of a file, read without disturbing a database that this process has open.

    Closing any descriptor of a file drops all the POSIX locks that the process holds on it.
    """
    status = path.stat()
    with suppress(OSError):
        for entry in list(Path("/dev/fd").iterdir()):
            with suppress(OSError):
                if os.path.samestat(os.fstat(int(entry.name)), status):
                    return os.pread(int(entry.name), 32, 0)
    with path.open("rb") as file:
        return file.read(32)
