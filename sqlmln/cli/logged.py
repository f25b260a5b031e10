"""`--log`, for every command whose result is worth keeping."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from sqlmln.cli import options
from sqlmln.cli.signature import take_options
from sqlmln.errors import InputError

_NOT_SETTINGS = ("output", "as_json")


def _log_options(
    log: options.Log = None,
    log_predictions: Annotated[bool, Option("--log-predictions", help="Record each prediction too.")] = False,
    run_name: Annotated[str | None, Option(metavar="NAME", help="What to call the run in the log.")] = None,
) -> None:
    pass


def logged(name: str) -> Callable[[Callable[..., object]], Callable[..., object]]:
    """Record what a command returns. Its data is its parameter `database` or `source`."""

    def decorate(command: Callable[..., object]) -> Callable[..., object]:
        own = inspect.signature(command).parameters

        @functools.wraps(command)
        def run(log: Path | None, log_predictions: bool, run_name: str | None, **values: Any) -> object:
            if log is None:
                if log_predictions or run_name:
                    raise InputError("--log-predictions and --run-name need a log. Add --log runs.duckdb.")
                return command(**values)
            from sqlmln.experiments.run_log import RunLog

            if values.get("output") and values["output"].resolve() == log.resolve():
                raise InputError(f"{log} is named as both the output and the log. Name two files.")
            settings = {key: value for key, value in values.items() if key not in _NOT_SETTINGS}
            work = functools.partial(command, **values)
            return RunLog(log, predictions=log_predictions).record(
                name, settings, values.get("database", values.get("source")), work, run_name
            )

        take_options(run, [*own.values(), *inspect.signature(_log_options).parameters.values()])
        return run

    return decorate
