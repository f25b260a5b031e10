"""`sqlmln markovnet`: learn a Markov network from a table, and use it."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option, Typer

from sqlmln.cli import options
from sqlmln.cli.logged import logged
from sqlmln.cli.output import show
from sqlmln.cli.table_options import Bins, Categorical, Ignore, Select, TableName, TableSource
from sqlmln.files import check_output

app = Typer()
group = Typer(help="Learn a Markov network from a table, and use it.", no_args_is_help=True)
app.add_typer(group, name="markovnet")

Model = Annotated[Path, Option("--model", "-m", metavar="FILE", help="The network.")]


@group.command()
@logged("markovnet learn")
def learn(
    source: TableSource,
    method: Annotated[
        Literal["auto", "likelihood", "pseudo-likelihood"],
        Option(help="auto is the likelihood where that is exact."),
    ] = "auto",
    features: Annotated[
        Path | None, Option(metavar="FILE", help="Fit the weights of these features, and search for none.")
    ] = None,
    target: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Model only this column, given the rest. Repeatable.")
    ] = None,
    prior_sd: Annotated[
        float | None, Option(metavar="S", help="One prior for all weights; inf is none.")
    ] = None,
    penalty: Annotated[float, Option(help="Scales the gain that a new feature needs.")] = 1.0,
    max_features: Annotated[int, Option(metavar="N", help="The most features to find.")] = 3000,
    max_conditions: Annotated[int, Option(metavar="N", help="The most conditions in a found feature.")] = 6,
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
    """Find features and fit their weights."""
    from sqlmln.tabular.markovnet import learn_markovnet

    if output:
        check_output(output, [source, features])
    network = learn_markovnet(
        source,
        features=features,
        method=method,
        targets=target or (),
        prior_sd=prior_sd,
        penalty=penalty,
        max_features=max_features,
        max_conditions=max_conditions,
        table=table,
        select=select,
        ignore=ignore or (),
        categorical=categorical or (),
        bins=bins,
        seed=seed,
        time_limit=time_limit,
    )
    if output:
        network.write(output)
    show(network, as_json)
    return network


@group.command()
@logged("markovnet score")
def score(
    source: TableSource,
    model: Model,
    table: TableName = None,
    select: Select = None,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> object:
    """Give the mean pseudo-log-likelihood and log-likelihood of a table's rows."""
    from sqlmln.tabular.markovnet import MarkovNet

    scores = MarkovNet.read(model).score(source, table=table, select=select, seed=seed)
    show(scores, as_json)
    return scores


@group.command()
def predict(
    source: TableSource,
    model: Model,
    column: Annotated[str, Option(metavar="NAME", help="The column to predict.")],
    table: TableName = None,
    select: Select = None,
    seed: options.Seed = 0,
    output: options.Output = None,
    as_json: options.Json = False,
) -> object:
    """Predict one column of each row from the others. -o writes CSV or Parquet."""
    from sqlmln.tabular.markovnet import MarkovNet

    if output:
        check_output(output, [source, model])
    prediction = MarkovNet.read(model).predict(source, column, table=table, select=select, seed=seed)
    if output:
        prediction.write(output)
    show(prediction, as_json)
    return prediction
