"""The options that say what to read, for every command that works on a database."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sqlmln.cli import options
from sqlmln.cli.signature import take_options
from sqlmln.errors import InputError
from sqlmln.files import check_output

if TYPE_CHECKING:
    from sqlmln.api.database import Database
    from sqlmln.api.mln import MLN


def _connect(
    data: options.Data = None,
    models: options.Models = None,
    schema: options.Schema = None,
    settings: options.Parameters = None,
    open_world: options.OpenWorld = None,
    engine: options.Engine = None,
    memory_limit: options.MemoryLimit = None,
    threads: options.Threads = None,
) -> "Database":
    from sqlmln.api.database import connect

    parameters = options.parameters(settings)
    return connect(
        data or [],
        model=models or None,
        schema=schema,
        parameters=parameters,
        open_world=open_world,
        engine=engine,
        memory_limit=memory_limit,
        threads=threads,
    )


def on_database(command: Callable[..., object]) -> Callable[..., None]:
    """Give a command, whose first parameter is the open database, the options that open it."""
    shared = inspect.signature(_connect).parameters
    _, *own = inspect.signature(command).parameters.values()

    @functools.wraps(command)
    def run(**values: Any) -> None:
        with _connect(**{name: values.pop(name) for name in shared}) as database:
            if isinstance(values.get("output"), Path):
                check_output(values["output"], database.inputs)
            command(database=database, **values)

    take_options(run, [*shared.values(), *own])
    return run


def model_of(database: "Database") -> "MLN":
    if database.model is None:
        raise InputError("This command needs a model. Name its file with -m.")
    return database.model
