"""Recording runs in plain tables."""

import inspect
import time
import uuid
import warnings
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypeVar

import duckdb

import sqlmln
from sqlmln.api.database import Database
from sqlmln.errors import InputError
from sqlmln.experiments import log_file
from sqlmln.experiments.provenance import describe, fingerprint
from sqlmln.experiments.records import Rows, tables_of
from sqlmln.files import PathLike, check_output, write_text
from sqlmln.progress import timed_stages

Result = TypeVar("Result")


class RunLog:
    """A DuckDB file of runs, made on first use. With `predictions`, each atom's probability is kept too."""

    def __init__(self, path: PathLike, *, predictions: bool = False) -> None:
        self.path, self.predictions = Path(path), predictions

    def run(
        self, function: Callable[..., Result], /, *arguments: Any, name: str | None = None, **options: Any
    ) -> Result:
        """Call a function of sqlmln, record the run under `name`, and return its result."""
        bound = inspect.signature(function).bind(*arguments, **options)
        bound.apply_defaults()
        settings = dict(bound.arguments)
        for parameter in bound.signature.parameters.values():
            if parameter.kind is parameter.VAR_KEYWORD:
                settings |= settings.pop(parameter.name)
        given = [getattr(function, "__self__", None), *settings.values()]
        data = next((one for one in given if isinstance(one, Database)), next(iter(settings.values()), None))
        command = function.__name__.replace("_", "-")
        return self.record(command, settings, data, lambda: function(*arguments, **options), name)

    def record(
        self,
        command: str,
        settings: Mapping[str, object],
        data: object,
        work: Callable[[], Result],
        name: str | None,
    ) -> Result:
        """Do some work and record it. Once it is done, no trouble with the log costs its result."""
        check_output(self.path, data.inputs if isinstance(data, Database) else [data])
        log_file.check(self.path)
        started_at, start = datetime.now(UTC).replace(tzinfo=None), time.perf_counter()
        with timed_stages() as stages:
            result = work()
        run = {
            "started_at": started_at,
            "command": command,
            "name": name,
            "seconds": time.perf_counter() - start,
        }
        run |= {"version": sqlmln.__version__, "seed": settings.get("seed"), "data": describe(data)}
        own = {key: value for key, value in settings.items() if value is not data}
        if isinstance(data, Database):
            own = {
                **data.settings,
                **{key: one for key, one in own.items() if one is not None or key not in data.settings},
            }
        try:
            tables = tables_of(result, data, self.predictions)
            tables["runs"][0] |= {**run, "fingerprint": fingerprint(data)}
            tables["settings"] = [{"setting": key, "value": describe(value)} for key, value in own.items()]
            tables["timings"] = [{"stage": stage, "seconds": seconds} for stage, seconds in stages.items()]
            if not log_file.append(self.path, uuid.uuid4().hex[:12], tables):
                warnings.warn(
                    f"{self.path} is in use. This run waits beside it, and the next adds it.", stacklevel=2
                )
        except (InputError, OSError, duckdb.Error) as error:
            warnings.warn(f"The run is done, but could not be added to {self.path}: {error}", stacklevel=2)
        return result

    def sql(self, query: str) -> Rows:
        """The rows of a SELECT over the log's tables."""
        with log_file.reading(self.path) as log:
            try:
                result = log.execute(query)
            except duckdb.Error as error:
                raise InputError(f"{error}\nThe log's tables are: {', '.join(log_file.TABLES)}.") from None
            return Rows([column[0] for column in result.description], result.fetchall())

    def report(self, path: PathLike, runs: Sequence[str] = ()) -> None:
        """Write one self-contained HTML page for the runs with these names or ids, or for the latest 50."""
        from sqlmln.experiments.report import render

        check_output(path, [self.path])
        with log_file.reading(self.path) as log:
            write_text(path, render(log, [runs] if isinstance(runs, str) else runs))
