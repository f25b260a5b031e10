"""`sqlmln infer`."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Option, Typer

from sqlmln.cli import options
from sqlmln.cli.inputs import model_of, on_database
from sqlmln.cli.logged import logged
from sqlmln.cli.output import show
from sqlmln.errors import InputError

if TYPE_CHECKING:
    from sqlmln.api.database import Database

app = Typer()

Method = Annotated[str, Option("--method", metavar="NAME", help="auto, exact, mc-sat or gibbs.")]
Samples = Annotated[
    int | None,
    Option("--samples", metavar="N", help="Draw this many, instead of enough for an error of 0.01."),
]


@app.command()
@on_database
@logged("infer")
def infer(
    database: "Database",
    query: options.Query = None,
    most_probable: Annotated[bool, Option("--map", help="Give the most probable state.")] = False,
    method: Method = "auto",
    samples: Samples = None,
    top: Annotated[int | None, Option(metavar="K", help="Keep the K likeliest atoms.")] = None,
    per: Annotated[
        str | None, Option(metavar="TYPE", help="Keep them for each constant of this type.")
    ] = None,
    why: Annotated[str | None, Option(metavar="ATOM", help="Explain this atom.")] = None,
    sql: Annotated[bool, Option("--sql", help="Print one SELECT that gives the probabilities.")] = False,
    to_table: Annotated[
        str | None, Option(metavar="NAME", help="Write the answers into the database.")
    ] = None,
    replace: Annotated[bool, Option("--replace", help="Replace that table if it exists.")] = False,
    for_view: options.For = None,
    split_clauses: options.SplitClauses = False,
    seed: options.Seed = 0,
    time_limit: options.TimeLimit = None,
    output: options.Output = None,
    as_json: options.Json = False,
) -> object:
    """Give the probability of each unknown atom of the query. -o writes CSV or Parquet, as the name ends."""
    from sqlmln.sources.drivers.results import check_table, write_table

    model = model_of(database)
    shared: dict[str, Any] = {"for_view": for_view, "top": top, "per": per, "split_clauses": split_clauses}
    if sql:
        if most_probable or why or to_table:
            raise InputError("--sql only prints a SELECT. Leave out --map, --why and --to-table.")
        show(select := model.to_sql(database, query, **shared), as_json, output)
        return select
    is_plain = not (most_probable or why or output) and method in ("auto", "exact")
    if to_table is not None and database.on_server and is_plain:
        show(table := model.infer_to_table(database, to_table, query, replace=replace, **shared), as_json)
        return table
    if to_table is not None:
        if len(database.sources) != 1:
            raise InputError("--to-table writes into the one database that is read. Give one, or use -o.")
        check_table(database.sources[0], to_table, replace=replace)
    answer = model.infer(
        database,
        query,
        map=most_probable,
        method=method,
        samples=samples,
        seed=seed,
        time_limit=time_limit,
        **shared,
    )
    if why is not None:
        show(answer.why(why), as_json, output)
    elif output is not None and output.suffix.lower() in (".csv", ".tsv", ".parquet"):
        answer.write(output)
        show(answer, as_json)
    elif as_json or to_table is not None:
        show(answer, as_json, output)
    else:
        show(answer.display(most=None).text(), as_json, output)
    if to_table is not None:
        rows = answer.to_arrow()
        database.close()  # A DuckDB file can't be written while it is open for reading.
        write_table(rows, database.sources[0], to_table, replace=replace)
    return answer
