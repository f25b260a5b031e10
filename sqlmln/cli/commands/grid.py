"""`sqlmln grid`."""

import json
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option, Typer

import sqlmln
from sqlmln.cli import options
from sqlmln.cli.inputs import on_database
from sqlmln.cli.output import show

if TYPE_CHECKING:
    from sqlmln.api.database import Database

app = Typer()


@app.command()
@on_database
def grid(
    database: "Database",
    vary: Annotated[
        list[str], Option(metavar="NAME=A,B", help="A setting's values, as in prior-sd=0.5,2. Repeatable.")
    ],
    query: options.Query = None,
    learn: options.Learn = None,
    folds: options.Folds = None,
    fold_by: options.FoldBy = None,
    for_view: options.For = None,
    seed: options.Seed = 0,
    log: options.Log = None,
    output: options.Output = None,
    as_json: options.Json = False,
) -> None:
    """Cross-validate every combination of some settings."""
    values = {
        name.replace("-", "_"): [_value(one.strip()) for one in text.split(",")]
        for name, text in options.parameters(vary, "--vary").items()
    }
    result = sqlmln.grid(
        database.model,
        database,
        values,
        log=None if log is None else sqlmln.RunLog(log),
        query=query,
        learn=learn,
        folds=folds,
        fold_by=fold_by,
        for_view=for_view,
        seed=seed,
    )
    show(result, as_json, output)


def _value(text: str) -> Any:
    """A number, true, false or null; or else the text."""
    for read in json.loads, float:
        with suppress(ValueError):
            return read(text)
    return text
