"""`sqlmln inspect`: show the tables, and draft a schema file."""

import sys
from typing import Annotated

from typer import Argument, Typer

from sqlmln.cli import options
from sqlmln.cli.output import show
from sqlmln.files import check_output

app = Typer()


@app.command()
def inspect(
    data: Annotated[
        str,
        Argument(
            metavar="DATA",
            help="A DuckDB or SQLite file, a postgresql:// URL, a folder of CSV or Parquet files, "
            "or evidence text.",
        ),
    ],
    output: options.Output = None,
    schema: options.Schema = None,
    settings: options.Parameters = None,
    models: options.Models = None,
    as_json: options.Json = False,
) -> None:
    """Show the tables and the predicates they give, and draft a schema file to -o."""
    from sqlmln.api import inspection

    if output:
        check_output(output, [data, schema, *(models or ())])
    draft = inspection.inspect(data, schema, parameters=options.parameters(settings), model=models or None)
    if output:
        draft.write(output)
    show(draft, as_json)
    if draft.tables and not as_json:
        advice = (
            f"Edit {output}, and pass it with --schema." if output else "Add -o FILE.sql to save this draft."
        )
        print(f"\n{advice}", file=sys.stderr)
