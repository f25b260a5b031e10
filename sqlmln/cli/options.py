"""The options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from sqlmln.errors import InputError

Data = Annotated[
    list[str] | None,
    Argument(
        metavar="DATA...",
        help="Evidence text, a DuckDB or SQLite file, a postgresql:// or sc:// (Spark) URL, or a folder of "
        "CSV or Parquet files. Each is a world of its own.",
        show_default=False,
    ),
]
Models = Annotated[
    list[Path] | None, Option("--model", "-m", metavar="FILE", help="A model file. Several are read as one.")
]
Schema = Annotated[
    Path | None, Option("--schema", metavar="FILE.sql", help="The views that make predicates of tables.")
]
Parameters = Annotated[
    list[str] | None, Option("--set", metavar="NAME=VALUE", help="A value for :NAME in the schema file.")
]
Query = Annotated[list[str] | None, Option("--query", metavar="P,Q", help="The predicates to predict.")]
OpenWorld = Annotated[
    list[str] | None,
    Option("--open-world", metavar="P,Q", help="Predicates whose unstated atoms are unknown, not false."),
]
Engine = Annotated[
    str | None,
    Option(
        "--engine", metavar="duckdb|source", help="Count in a working copy, or inside the source's server."
    ),
]
MemoryLimit = Annotated[
    str | None,
    Option("--memory-limit", metavar="SIZE", help="DuckDB spills to disk beyond this, such as 4GB."),
]
Threads = Annotated[int | None, Option("--threads", metavar="N", min=1, help="How many threads DuckDB uses.")]
For = Annotated[str | None, Option("--for", metavar="VIEW", help="Narrow the query to this view's rows.")]
SplitClauses = Annotated[
    bool, Option("--split-clauses", help="Turn each formula into clauses that share its weight.")
]
Sample = Annotated[
    float | None, Option("--sample", metavar="RATE", help="Estimate from this share of the rows, up to 1.")
]
Seed = Annotated[int, Option("--seed", metavar="N", min=0, help="The same seed gives the same output.")]
TimeLimit = Annotated[
    float | None, Option("--time-limit", metavar="SECONDS", help="Stop then, with the best result so far.")
]
PriorSd = Annotated[
    float, Option("--prior-sd", metavar="S", help="The standard deviation of each weight's prior.")
]
BalancePredicates = Annotated[
    bool, Option("--balance-predicates", help="Divide each predicate's terms by its number of atoms.")
]
NoUnitClauses = Annotated[
    bool, Option("--no-unit-clauses", help="Add no unit formula for the scored predicates that lack one.")
]
Iterations = Annotated[int | None, Option("--iterations", metavar="N", help="Stop after this many.")]
Learn = Annotated[
    str | None, Option("--learn", metavar="NAME", help="weights, or structure (the default with no model).")
]
Folds = Annotated[int | None, Option("--folds", metavar="K", help="How many. By default one a world, or 5.")]
FoldBy = Annotated[
    str | None, Option("--fold-by", metavar="TYPE", help="Hold out whole entities of this type.")
]
Log = Annotated[Path | None, Option("--log", metavar="FILE.duckdb", help="Record the run in this log.")]
Output = Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="Write the result here.")]
Json = Annotated[bool, Option("--json", help="Print JSON instead of a table.")]


def parameters(settings: list[str] | None, option: str = "--set") -> dict[str, str]:
    """The values that an option gave, by name."""
    for setting in settings or ():
        if "=" not in setting:
            raise InputError(f"{option} {setting} gives no value. Write {option} {setting}=VALUE.")
    return dict(setting.split("=", 1) for setting in settings or ())
