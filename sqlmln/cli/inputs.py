"""Opening what the options name."""

from pathlib import Path
from typing import TYPE_CHECKING

from sqlmln.cli.options import parameters
from sqlmln.errors import InputError
from sqlmln.files import check_output

if TYPE_CHECKING:
    from sqlmln.api.database import Database
    from sqlmln.api.mln import MLN


def open_database(
    data: list[str] | None,
    models: list[Path] | None,
    schema: Path | None,
    settings: list[str] | None,
    open_world: list[str] | None = None,
    output: Path | None = None,
) -> "Database":
    """Connect to the data, with the model as its `model`. An output that can't be written is refused first."""
    from sqlmln.api.database import connect

    database = connect(
        data or [],
        model=models or None,
        schema=schema,
        parameters=parameters(settings),
        open_world=open_world,
    )
    if output is not None:
        check_output(output, database.inputs)
    return database


def model_of(database: "Database") -> "MLN":
    if database.model is None:
        raise InputError("This command needs a model. Name its file with -m.")
    return database.model
