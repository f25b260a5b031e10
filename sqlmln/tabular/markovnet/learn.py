"""Learning a Markov network from a table."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any, get_args

import numpy as np

from sqlmln.errors import InputError, LimitError, suggest
from sqlmln.files import PathLike
from sqlmln.optimise import GaussianPrior
from sqlmln.progress import Deadline, progress
from sqlmln.tabular.markovnet.features import given_features
from sqlmln.tabular.markovnet.fit import MarkovMethod, Training, fit_weights
from sqlmln.tabular.markovnet.hidden import MOST_COMPLETIONS
from sqlmln.tabular.markovnet.model import MarkovNet
from sqlmln.tabular.markovnet.problem import Problem
from sqlmln.tabular.markovnet.rows import Rows
from sqlmln.tabular.markovnet.search import Found, Limits, search_features
from sqlmln.tabular.table import BINS, read_table

MAX_FEATURES = 3_000
MAX_CONDITIONS = 6
# A search by pseudo-likelihood reads at most this many distinct rows × values.
_MOST_CELLS = 10_000_000


def learn_markovnet(
    data: object,
    *,
    features: PathLike | Iterable[Mapping[str, Any]] | None = None,
    method: MarkovMethod = "auto",
    targets: Collection[str] = (),
    prior_sd: float | None = None,
    penalty: float = 1.0,
    max_features: int = MAX_FEATURES,
    max_conditions: int = MAX_CONDITIONS,
    table: str | None = None,
    select: str | None = None,
    ignore: Collection[str] = (),
    categorical: Collection[str] = (),
    bins: int = BINS,
    seed: int = 0,
    time_limit: float | None = None,
) -> MarkovNet:
    """Fit the weights of `features` (a file, or a list of {column: value}), or else search for features too.

    With `targets`, only those columns are modelled, given the others. `penalty` scales the gain that a new
    feature needs.
    """
    if method not in get_args(MarkovMethod):
        raise InputError(f"There is no method {method}. {suggest(method, get_args(MarkovMethod))}")
    if not (0 < penalty < math.inf and max_features > 0 and max_conditions > 0):
        raise InputError("The penalty and the limits on features and conditions must be numbers above 0.")
    GaussianPrior(0.0, 1.0 if prior_sd is None else prior_sd)
    deadline = Deadline(time_limit)
    coded = read_table(data, table=table, select=select, ignore=ignore, categorical=categorical, bins=bins)
    coding = coded.coding
    chosen = {coding.index(name) for name in ([targets] if isinstance(targets, str) else targets)}
    modelled = tuple(column for column in sorted(chosen or range(len(coding.sizes))) if coding.sizes[column])
    if not modelled:
        raise InputError("The columns to model are empty, so there is nothing to learn. Check the table.")
    rows = Rows.for_model(coded.codes, coded.counts, coding.sizes, modelled)

    with progress("Learning the Markov network") as report:
        problem = Problem(
            rows, modelled, features is None, prior_sd, np.random.default_rng(seed), deadline, report
        )
        if features is not None:
            given = given_features(features, coding)
            return MarkovNet(coding, modelled, tuple(given), *fit_weights(problem, given, method))
        if (atomic := sum(coding.sizes[column] - 1 for column in modelled)) > max_features:
            raise LimitError(
                f"The columns' own values need {atomic:,} features, and the limit is {max_features:,}. "
                "Raise it (--max-features), or leave out columns with many values (--ignore)."
            )
        narrow = not chosen and math.prod(coding.sizes[column] for column in modelled) <= MOST_COMPLETIONS
        by_likelihood = narrow and method != "pseudo-likelihood"
        sample = problem if by_likelihood else _affordable(problem)
        found = search_features(sample, Limits(penalty, max_features, max_conditions), by_likelihood)
        weights, training = _refit(problem, sample, found, method, by_likelihood)
    return MarkovNet(coding, modelled, tuple(found.features), weights, training)


def _affordable(problem: Problem) -> Problem:
    """The problem itself or, if its table is large, that of a random sample of the rows."""
    rows = problem.rows
    share = _MOST_CELLS / (len(rows) * sum(rows.sizes))
    if share >= 1:
        return problem
    counts = problem.rng.binomial(rows.counts.astype(np.int64), share * len(rows) / rows.counts.sum())
    return replace(problem, rows=replace(rows, counts=counts.astype(float)).take(counts > 0))


def _refit(
    problem: Problem, sample: Problem, found: Found, method: MarkovMethod, by_likelihood: bool
) -> tuple[np.ndarray, Training]:
    sampled = round(sample.rows.counts.sum())
    notes = [found.reason] + ([] if sample is problem else [f"It read a random {sampled:,} of the rows."])
    if not found.finished:
        searched_by = "likelihood" if by_likelihood else "pseudo-likelihood"
        return found.weights, Training(searched_by, sampled, None, False, notes)
    try:
        weights, training = fit_weights(problem, found.features, method, found.weights)
    except LimitError:
        if sample is problem:
            raise
        weights, training = fit_weights(sample, found.features, method, found.weights)
        notes.append("So did the final fit, as all the rows would not fit in memory.")
    return weights, replace(training, notes=[*notes, *training.notes])
