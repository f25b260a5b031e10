"""`sqlmln chain`: learn to label the rows of sequences, and label them."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option, Typer

from sqlmln.cli import options
from sqlmln.cli.logged import logged
from sqlmln.cli.output import show
from sqlmln.cli.table_options import Bins, Categorical, Ignore, Select, TableName, TableSource
from sqlmln.files import check_output

app = Typer()
group = Typer(help="Learn to label the rows of sequences, and label them.", no_args_is_help=True)
app.add_typer(group, name="chain")


@group.command()
@logged("chain learn")
def learn(
    source: TableSource,
    sequence: Annotated[str, Option(metavar="COL", help="Rows with the same value here are one sequence.")],
    position: Annotated[str, Option(metavar="COL", help="The order of the rows within a sequence.")],
    label: Annotated[str, Option(metavar="COL", help="The column to predict.")],
    method: Annotated[Literal["perceptron", "crf"], Option(help="How to train.")] = "perceptron",
    iterations: Annotated[
        int | None, Option(metavar="N", help="The perceptron's passes (10), or the most steps for the CRF.")
    ] = None,
    prior_sd: Annotated[float, Option(metavar="S", help="The standard deviation of the CRF's prior.")] = 2.0,
    table: TableName = None,
    select: Select = None,
    ignore: Ignore = None,
    categorical: Categorical = None,
    bins: Bins = 5,
    seed: options.Seed = 0,
    time_limit: options.TimeLimit = None,
    output: options.Output = None,
    as_json: options.Json = False,
) -> object:
    """Learn a chain from a table with one row a token. Every other column is a feature."""
    from sqlmln.tabular.chain import learn_chain

    if output:
        check_output(output, [source])
    chain = learn_chain(
        source,
        sequence=sequence,
        position=position,
        label=label,
        method=method,
        iterations=iterations,
        prior_sd=prior_sd,
        table=table,
        select=select,
        ignore=ignore or (),
        categorical=categorical or (),
        bins=bins,
        seed=seed,
        time_limit=time_limit,
    )
    if output:
        chain.write(output)
    show(chain, as_json)
    return chain


@group.command()
@logged("chain tag")
def tag(
    source: TableSource,
    model: Annotated[Path, Option("--model", "-m", metavar="FILE", help="The chain.")],
    table: TableName = None,
    select: Select = None,
    output: options.Output = None,
    as_json: options.Json = False,
) -> object:
    """Label each row, with the label's probability. -o writes CSV or Parquet."""
    from sqlmln.tabular.chain import Chain

    if output:
        check_output(output, [source, model])
    tagging = Chain.read(model).tag(source, table=table, select=select)
    if output:
        tagging.write(output)
    show(tagging, as_json)
    return tagging
