"""`sqlmln bayesnet`: learn a Bayes net from a table, and use it."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option, Typer

from sqlmln.cli import options
from sqlmln.cli.logged import logged
from sqlmln.cli.output import show
from sqlmln.cli.table_options import Bins, Categorical, Ignore, Select, TableName, TableSource
from sqlmln.errors import InputError
from sqlmln.files import check_output

app = Typer()
group = Typer(help="Learn a Bayes net from a table, and use it.", no_args_is_help=True)
app.add_typer(group, name="bayesnet")

Model = Annotated[Path, Option("--model", "-m", metavar="FILE.bif", help="The network.")]
Written = Annotated[Path, Option("--output", "-o", metavar="FILE", help="Write the result here.")]


@group.command()
@logged("bayesnet learn")
def learn(
    source: TableSource,
    table: TableName = None,
    select: Select = None,
    ignore: Ignore = None,
    categorical: Categorical = None,
    bins: Bins = 5,
    search: Annotated[
        Literal["auto", "hill-climb", "anneal", "none"], Option(help="none only fits the tables of --start.")
    ] = "auto",
    score: Annotated[Literal["bdeu", "bic", "k2"], Option(help="What the search maximises.")] = "bdeu",
    ess: Annotated[float, Option(help="BDeu's equivalent sample size.")] = 1.0,
    start: Annotated[Path | None, Option(metavar="FILE.bif", help="A prior network to start from.")] = None,
    penalty: Annotated[
        float | None,
        Option(help="The cost of each arc that differs from --start. By default it grows with the columns."),
    ] = None,
    require: Annotated[list[str] | None, Option(metavar="'A->B'", help="An arc to keep. Repeatable.")] = None,
    forbid: Annotated[
        list[str] | None, Option(metavar="'A->B'", help="An arc to rule out; * is any column. Repeatable.")
    ] = None,
    max_parents: Annotated[int | None, Option(metavar="N", help="The most parents of one column.")] = None,
    seed: options.Seed = 0,
    time_limit: options.TimeLimit = None,
    output: options.Output = None,
    as_json: options.Json = False,
) -> object:
    """Find the arcs and fit the tables. -o writes a BIF file."""
    from sqlmln.tabular.bayesnet import learn_bayesnet

    if output:
        check_output(output, [source, start])
    network = learn_bayesnet(
        source,
        table=table,
        select=select,
        ignore=ignore or (),
        categorical=categorical or (),
        bins=bins,
        search=search,
        score=score,
        ess=ess,
        start=start or (),
        penalty=penalty,
        required=require or (),
        forbidden=forbid or (),
        max_parents=max_parents,
        seed=seed,
        time_limit=time_limit,
    )
    if output:
        network.write(output)
    show(network, as_json)
    return network


@group.command()
def query(
    model: Model,
    columns: Annotated[
        list[str] | None, Argument(metavar="COLUMN...", help="By default, all that are not given.")
    ] = None,
    given: Annotated[list[str] | None, Option(metavar="COLUMN=VALUE", help="Evidence. Repeatable.")] = None,
    method: Annotated[Literal["auto", "exact", "mc-sat", "gibbs"], Option(help="How to infer.")] = "auto",
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> object:
    """Give the probabilities of columns' values."""
    from sqlmln.tabular.bayesnet import BayesNet

    for fact in given or ():
        if "=" not in fact:
            raise InputError(f"--given {fact} gives no value. Write --given {fact}=VALUE.")
    evidence = dict(fact.split("=", 1) for fact in given or ())
    posterior = BayesNet.read(model).query(columns or (), evidence, method=method, seed=seed)
    show(posterior, as_json)
    return posterior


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
    from sqlmln.tabular.bayesnet import BayesNet

    if output:
        check_output(output, [source, model])
    prediction = BayesNet.read(model).predict(source, column, table=table, select=select, seed=seed)
    if output:
        prediction.write(output)
    show(prediction, as_json)
    return prediction


@group.command()
def sample(
    model: Model,
    output: Written,
    rows: Annotated[int, Option(metavar="N", help="How many rows to draw.")] = 1000,
    seed: options.Seed = 0,
) -> None:
    """Draw rows from a network, into a CSV or Parquet file."""
    from sqlmln.sources.drivers.results import write_file
    from sqlmln.tabular.bayesnet import BayesNet

    write_file(BayesNet.read(model).sample(rows, seed), output, [model])


@group.command()
def draw(model: Model, output: Written) -> None:
    """Draw a network's graph, in an .svg or .dot file."""
    from sqlmln.tabular.bayesnet import BayesNet

    check_output(output, [model])
    BayesNet.read(model).draw(output)
