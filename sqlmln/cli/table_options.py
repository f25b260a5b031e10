"""The options of the commands that read one table."""

from typing import Annotated

from typer import Argument, Option

TableSource = Annotated[
    str,
    Argument(
        metavar="TABLE",
        help="A CSV or Parquet file with a header, or a database with --table or --select.",
        show_default=False,
    ),
]
TableName = Annotated[str | None, Option("--table", metavar="NAME", help="The table or view to read.")]
Select = Annotated[
    str | None, Option("--select", metavar="SQL", help="The query to read, in the source's own dialect.")
]
Ignore = Annotated[list[str] | None, Option("--ignore", metavar="A,B", help="Leave these columns out.")]
Categorical = Annotated[
    list[str] | None,
    Option("--categorical", metavar="A,B", help="Keep all of these columns' values, unbinned."),
]
Bins = Annotated[int, Option("--bins", metavar="N", help="How many bins a column of measurements gets.")]
