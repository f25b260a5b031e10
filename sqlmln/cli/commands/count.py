"""`sqlmln count`, `violations` and `load`."""

from typing import TYPE_CHECKING, Annotated

from typer import Option, Typer

from sqlmln.cli import options
from sqlmln.cli.inputs import on_database
from sqlmln.cli.logged import logged
from sqlmln.cli.output import Result, show
from sqlmln.errors import InputError

if TYPE_CHECKING:
    from sqlmln.api.database import Database

app = Typer()


@app.command()
@on_database
@logged("count")
def count(
    database: "Database",
    formulas: Annotated[
        list[str] | None,
        Option("--formula", "-f", metavar="FORMULA", help="Count this instead of the model's."),
    ] = None,
    sql: Annotated[
        bool, Option("--sql", help="Print the SQL, to run on the file that `load` writes.")
    ] = False,
    split_clauses: options.SplitClauses = False,
    sample: options.Sample = None,
    seed: options.Seed = 0,
    output: options.Output = None,
    as_json: options.Json = False,
) -> object:
    """Count the true groundings of formulas."""
    if not (database.model or formulas):
        raise InputError("There is nothing to count. Give a model file with -m, or a formula with -f.")
    if sql and sample is not None:
        raise InputError("--sql prints the exact count. Leave out --sample.")
    result: Result | str
    if sql:
        result = database.explain(formulas, split_clauses=split_clauses)
    else:
        result = database.counts(formulas, sample=sample, seed=seed, split_clauses=split_clauses)
    show(result, as_json, output)
    return result


@app.command()
@on_database
def violations(
    database: "Database",
    formula: Annotated[str, Option("--formula", "-f", metavar="FORMULA", help="The formula to check.")],
    limit: Annotated[int, Option(metavar="N", min=0, help="List no more than this many.")] = 100,
    output: options.Output = None,
    as_json: options.Json = False,
) -> None:
    """List the groundings at which a formula is false."""
    found = database.violations(formula, limit=limit)
    show(found if as_json else found.display(most=None).text(), as_json, output)


@app.command()
@on_database
def load(
    database: "Database",
    output: options.Output = None,
    as_json: options.Json = False,
) -> None:
    """Store the evidence as a DuckDB file, to query or to use as DATA."""
    if output is None:
        raise InputError("Name the file to write, as in -o evidence.duckdb.")
    show(database.save(output), as_json)
