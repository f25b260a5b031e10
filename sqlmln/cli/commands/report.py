"""`sqlmln report`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

app = Typer()


@app.command()
def report(
    log: Annotated[Path, Argument(metavar="LOG.duckdb", help="What --log wrote.", show_default=False)],
    output: Annotated[Path, Option("--output", "-o", metavar="FILE.html", help="The page to write.")],
    runs: Annotated[
        list[str] | None, Option("--run", metavar="NAME", help="A run's name or id. Repeatable.")
    ] = None,
) -> None:
    """Write one HTML page for the runs in a log."""
    from sqlmln.experiments.run_log import RunLog

    RunLog(log).report(output, runs or ())
