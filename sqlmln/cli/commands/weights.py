"""`sqlmln learn-weights` and `score`."""

from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option, Typer

import sqlmln
from sqlmln.cli import options
from sqlmln.cli.inputs import model_of, on_database
from sqlmln.cli.logged import logged
from sqlmln.cli.output import show
from sqlmln.defaults import PRIOR_SD

if TYPE_CHECKING:
    from sqlmln.api.database import Database

app = Typer()


@app.command("learn-weights")
@on_database
@logged("learn-weights")
def learn_weights(
    database: "Database",
    query: options.Query = None,
    method: Annotated[
        str, Option(metavar="NAME", help="pseudo-likelihood, conditional, likelihood or perceptron.")
    ] = "pseudo-likelihood",
    em: Annotated[bool, Option("--em", help="Fill in unknown atoms, instead of leaving them out.")] = False,
    optimiser: Annotated[
        Literal["auto", "newton", "lbfgs", "gradient"], Option(help="For likelihood and conditional.")
    ] = "auto",
    learning_rate: Annotated[
        float | None, Option(metavar="RATE", help="The perceptron's; 1 if not given.")
    ] = None,
    plain_rate: Annotated[
        bool, Option("--plain-rate", help="Don't scale that rate for each formula.")
    ] = False,
    prior_sd: options.PriorSd = PRIOR_SD,
    balance_predicates: options.BalancePredicates = False,
    no_unit_clauses: options.NoUnitClauses = False,
    iterations: options.Iterations = None,
    for_view: options.For = None,
    split_clauses: options.SplitClauses = False,
    sample: options.Sample = None,
    seed: options.Seed = 0,
    time_limit: options.TimeLimit = None,
    output: options.Output = None,
    as_json: options.Json = False,
) -> object:
    """Learn the weights of a model's formulas."""
    fit = sqlmln.learn_weights(
        model_of(database),
        database,
        query=query,
        for_view=for_view,
        method=method,
        em=em,
        optimiser=optimiser,
        learning_rate=learning_rate,
        plain_rate=plain_rate,
        prior_sd=prior_sd,
        balance_predicates=balance_predicates,
        unit_clauses=not no_unit_clauses,
        split_clauses=split_clauses,
        sample=sample,
        seed=seed,
        iterations=iterations,
        time_limit=time_limit,
    )
    if output is not None:
        fit.model.write(output)
    show(fit, as_json)
    return fit


@app.command()
@on_database
@logged("score")
def score(
    database: "Database",
    query: options.Query = None,
    balance_predicates: options.BalancePredicates = False,
    for_view: options.For = None,
    split_clauses: options.SplitClauses = False,
    sample: options.Sample = None,
    seed: options.Seed = 0,
    output: options.Output = None,
    as_json: options.Json = False,
) -> object:
    """Give the pseudo-log-likelihood of the data under a model."""
    result = sqlmln.score(
        model_of(database),
        database,
        query=query,
        for_view=for_view,
        balance_predicates=balance_predicates,
        split_clauses=split_clauses,
        sample=sample,
        seed=seed,
    )
    show(result, as_json, output)
    return result
