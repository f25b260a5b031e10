"""`sqlmln evaluate` and `cross-validate`."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Option, Typer

from sqlmln.cli import options
from sqlmln.cli.commands.infer import Method, Samples
from sqlmln.cli.inputs import model_of, on_database
from sqlmln.cli.logged import logged
from sqlmln.cli.output import show

if TYPE_CHECKING:
    from sqlmln.api.database import Database

app = Typer()


@app.command()
@on_database
@logged("evaluate")
def evaluate(
    database: "Database",
    query: options.Query = None,
    method: Method = "auto",
    samples: Samples = None,
    for_view: options.For = None,
    split_clauses: options.SplitClauses = False,
    seed: options.Seed = 0,
    time_limit: options.TimeLimit = None,
    output: options.Output = None,
    as_json: options.Json = False,
) -> object:
    """Hide the query's facts, infer them, and score the predictions."""
    from sqlmln.api import evaluation

    result = evaluation.evaluate(
        model_of(database),
        database,
        query=query,
        for_view=for_view,
        method=method,
        samples=samples,
        split_clauses=split_clauses,
        seed=seed,
        time_limit=time_limit,
    )
    show(result, as_json, output)
    return result


@app.command("cross-validate")
@on_database
@logged("cross-validate")
def cross_validate(
    database: "Database",
    query: options.Query = None,
    learn: options.Learn = None,
    folds: options.Folds = None,
    fold_by: options.FoldBy = None,
    samples: Samples = None,
    method: Annotated[str | None, Option(metavar="NAME", help="As in learn-weights.")] = None,
    em: Annotated[bool, Option("--em", help="As in learn-weights.")] = False,
    prior_sd: Annotated[float | None, Option(metavar="S", help="As in learn-weights.")] = None,
    balance_predicates: options.BalancePredicates = False,
    no_unit_clauses: options.NoUnitClauses = False,
    iterations: options.Iterations = None,
    search: Annotated[str | None, Option(metavar="NAME", help="As in learn-structure.")] = None,
    max_literals: Annotated[int | None, Option(metavar="N", help="As in learn-structure.")] = None,
    max_variables: Annotated[int | None, Option(metavar="N", help="As in learn-structure.")] = None,
    beam_width: Annotated[int | None, Option(metavar="N", help="As in learn-structure.")] = None,
    penalty: Annotated[float | None, Option(metavar="P", help="As in learn-structure.")] = None,
    exclude: Annotated[list[str] | None, Option(metavar="P,Q", help="As in learn-structure.")] = None,
    for_view: options.For = None,
    split_clauses: options.SplitClauses = False,
    sample: options.Sample = None,
    seed: options.Seed = 0,
    time_limit: options.TimeLimit = None,
    output: options.Output = None,
    as_json: options.Json = False,
) -> object:
    """Learn without each fold in turn, and score the predictions for it."""
    from sqlmln.api import evaluation

    given: dict[str, Any] = {
        "method": method,
        "em": em or None,
        "prior_sd": prior_sd,
        "balance_predicates": balance_predicates or None,
        "unit_clauses": False if no_unit_clauses else None,
        "iterations": iterations,
        "search": search,
        "max_literals": max_literals,
        "max_variables": max_variables,
        "beam_width": beam_width,
        "penalty": penalty,
        "exclude": exclude or None,
        "split_clauses": split_clauses or None,
        "sample": sample,
        "time_limit": time_limit,
    }
    result = evaluation.cross_validate(
        database.model,
        database,
        query=query,
        learn=learn,
        folds=folds,
        fold_by=fold_by,
        for_view=for_view,
        samples=samples,
        seed=seed,
        **{name: value for name, value in given.items() if value is not None},
    )
    show(result, as_json, output)
    return result
