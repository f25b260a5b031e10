"""`sqlmln learn-structure`."""

from typing import TYPE_CHECKING, Annotated

from typer import Option, Typer

import sqlmln
from sqlmln.cli import options
from sqlmln.cli.inputs import on_database
from sqlmln.cli.logged import logged
from sqlmln.cli.output import show
from sqlmln.defaults import PRIOR_SD

if TYPE_CHECKING:
    from sqlmln.api.database import Database

app = Typer()


@app.command("learn-structure")
@on_database
@logged("learn-structure")
def learn_structure(
    database: "Database",
    query: options.Query = None,
    search: Annotated[str, Option(metavar="beam|shortest-first", help="The order of the search.")] = "beam",
    max_literals: Annotated[int, Option(metavar="N", help="The most literals in a clause.")] = 5,
    max_variables: Annotated[int, Option(metavar="N", help="The most variables in a clause.")] = 5,
    beam_width: Annotated[int, Option(metavar="N", help="How many clauses of each length are extended.")] = 5,
    penalty: Annotated[
        float | None, Option(metavar="NATS", help="What each new literal must gain. Lower finds more rules.")
    ] = None,
    prior_sd: options.PriorSd = PRIOR_SD,
    exclude: Annotated[
        list[str] | None, Option(metavar="P,Q", help="Predicates that no new rule may use.")
    ] = None,
    keep: Annotated[list[str] | None, Option(metavar="FORMULA", help="A formula to keep as it is.")] = None,
    for_view: options.For = None,
    sample: options.Sample = None,
    seed: options.Seed = 0,
    time_limit: options.TimeLimit = None,
    output: options.Output = None,
    as_json: options.Json = False,
) -> object:
    """Learn weighted rules from the data, or revise a model's."""
    fit = sqlmln.learn_structure(
        database,
        query=query,
        search=search,
        max_literals=max_literals,
        max_variables=max_variables,
        beam_width=beam_width,
        penalty=penalty,
        prior_sd=prior_sd,
        exclude=exclude,
        keep=keep,
        for_view=for_view,
        sample=sample,
        seed=seed,
        time_limit=time_limit,
    )
    if output is not None:
        fit.model.write(output)
    show(fit, as_json)
    return fit
