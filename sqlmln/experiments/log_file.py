"""The run log on disk.

DuckDB lets one process hold a file. So a run is first written whole as a log of its own, beside the real one,
and then moved into it in one transaction. If the log is held, the run waits there for the next writer.
"""

import contextlib
import glob
import os
import time
from collections.abc import Iterator, Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

import duckdb
import pyarrow
from sqlglot import exp

from sqlmln.errors import InputError, Place
from sqlmln.files import replacing

FORMAT = 1
TABLES = ("runs", "settings", "formulas", "steps", "folds", "curves", "timings", "predictions")
_PATIENCE_SECONDS = 2.0


class HeldError(InputError):
    """Another process, or another connection, has the log open."""


def check(path: Path) -> None:
    """Refuse a file that is not a run log. One that is held is checked when it can be opened."""
    if path.exists():
        with contextlib.suppress(HeldError), duckdb.connect() as connection:
            _attach(connection, path, "log", read_only=True)


def append(path: Path, run_id: str, tables: Mapping[str, list[dict[str, Any]]]) -> bool:
    """Add one run's rows, by table. False if it is left waiting."""
    with replacing(path.with_name(f"{path.name}.{run_id}.waiting")) as draft, _created(draft) as connection:
        for table, rows in tables.items():
            if rows:
                connection.register("given", pyarrow.Table.from_pylist(rows))
                connection.execute(f"INSERT INTO {table} BY NAME SELECT '{run_id}' AS run_id, * FROM given")
    give_up = time.monotonic() + _PATIENCE_SECONDS
    while True:
        try:
            _take_in(path)
        except HeldError:
            if time.monotonic() > give_up:
                return False
            time.sleep(0.05)
        else:
            return True


@contextlib.contextmanager
def reading(path: Path) -> Iterator[duckdb.DuckDBPyConnection]:
    """A connection that shows the log's tables, with any runs that are waiting. It changes nothing."""
    if not path.is_file():
        raise InputError("doesn't exist. Record a run first, with --log.", Place(str(path)))
    with duckdb.connect() as connection:
        parts = {"log": path} | {f"waiting{n}": one for n, one in enumerate(_waiting(path))}
        for name, part in parts.items():
            _attach(connection, part, name, read_only=True)
        for table in TABLES:
            new = [f"FROM {name}.{table} ANTI JOIN log.runs USING (run_id)" for name in list(parts)[1:]]
            connection.execute(f"CREATE VIEW {table} AS {' UNION ALL '.join([f'FROM log.{table}', *new])}")
        yield connection


def _waiting(path: Path) -> list[Path]:
    return sorted(path.parent.glob(f"{glob.escape(path.name)}.*.waiting"))


@contextlib.contextmanager
def _created(path: Path) -> Iterator[duckdb.DuckDBPyConnection]:
    with duckdb.connect(path) as connection:
        connection.execute(files(__package__).joinpath("run_log.sql").read_text(encoding="utf-8"))
        yield connection


def _take_in(path: Path) -> None:
    """Move the waiting runs into the log. One is deleted only once the log has it, and never added twice."""
    for run in _waiting(path):
        with contextlib.suppress(FileExistsError, FileNotFoundError):
            os.link(run, path)  # The first run becomes the log, unless another got there first.
            run.unlink()
    with duckdb.connect() as connection:
        _attach(connection, path, "log", read_only=False)
        for run in _waiting(path):
            _attach(connection, run, "run", read_only=True)
            connection.begin()
            for table in reversed(TABLES):
                connection.execute(
                    f"INSERT INTO log.{table} FROM run.{table} ANTI JOIN log.runs USING (run_id)"
                )
            connection.commit()
            connection.execute("DETACH run")
            run.unlink()


def _attach(connection: duckdb.DuckDBPyConnection, path: Path, name: str, read_only: bool) -> None:
    place, literal = Place(str(path)), exp.Literal.string(str(path.resolve())).sql("duckdb")
    foreign = InputError("is not a run log, and is left as it is. Name another file for the log.", place)
    with path.open("rb") as file:
        if file.read(12)[8:] != b"DUCK":
            raise foreign
    try:
        connection.execute(f"ATTACH {literal} AS {name} (READ_ONLY {read_only})")
        ((version,),) = connection.execute(f"SELECT max(format) FROM {name}.sqlmln_run_log").fetchall()
    except duckdb.CatalogException:
        raise foreign from None
    except (duckdb.IOException, duckdb.BinderException, duckdb.ConnectionException) as error:
        raise HeldError(f"can't be opened now. Close what has it open. DuckDB says: {error}", place) from None
    if version > FORMAT:
        raise InputError(f"is a run log of format {version}, from a later release. Upgrade sqlmln.", place)
