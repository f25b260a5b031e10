"""Learning a chain from a table."""

from collections.abc import Collection
from typing import Literal, get_args

import numpy as np

from sqlmln.errors import InputError, LimitError, suggest
from sqlmln.optimise import GaussianPrior, Optimum, maximise
from sqlmln.optimise.ascent import check_iterations
from sqlmln.optimise.perceptron import Vote
from sqlmln.optimise.threads import threads_for
from sqlmln.progress import Deadline, progress
from sqlmln.tabular.chain.crf import ChainLikelihood
from sqlmln.tabular.chain.features import choose_features
from sqlmln.tabular.chain.model import Chain, Training
from sqlmln.tabular.chain.perceptron import train_perceptron
from sqlmln.tabular.chain.sequences import Sequences, order_rows
from sqlmln.tabular.coding import find_column
from sqlmln.tabular.table import BINS, open_table

ChainMethod = Literal["perceptron", "crf"]

MOST_LABELS = 2_000
ROUNDS = 10
PRIOR_SD = 2.0
# How many weights go to attributes that have one for every label. A perceptron touches few of them at
# a time, while each step of L-BFGS reads them all.
_BUDGETS = {"perceptron": 8_000_000, "crf": 100_000}
# Held-out accuracy has long stopped moving when ten steps gain this share of the objective. Below a large
# table's size steps are cheap, and the tolerance tightens.
_TOLERANCE = 5e-3
_LARGE = 50_000


def learn_chain(
    data: object,
    *,
    sequence: str,
    position: str,
    label: str,
    method: ChainMethod = "perceptron",
    iterations: int | None = None,
    prior_sd: float = PRIOR_SD,
    table: str | None = None,
    select: str | None = None,
    ignore: Collection[str] = (),
    categorical: Collection[str] = (),
    bins: int = BINS,
    seed: int = 0,
    time_limit: float | None = None,
) -> Chain:
    """Learn to predict `label` from every other column and from the neighbouring labels.

    Rows with the same `sequence` are one sequence, in the order of `position`. `iterations` is the
    perceptron's passes (10), or the most steps for the CRF, which alone has a prior.
    """
    if method not in get_args(ChainMethod):
        raise InputError(f"There is no method {method}. {suggest(method, get_args(ChainMethod))}")
    check_iterations(iterations)
    prior, deadline = GaussianPrior(0.0, prior_sd), Deadline(time_limit)
    with open_table(data, table=table, select=select) as opened:
        names = opened.names
        roles = [names[find_column(name, names)] for name in (sequence, position, label)]
        if len(set(roles)) < len(roles):
            raise InputError("The sequence, the position and the label share a column. Name three columns.")
        sequence, position, label = roles
        order, starts = order_rows(opened, sequence, position)
        coded = opened.code(
            [label, *(name for name in names if name not in roles)],
            ignore=ignore,
            categorical=[label, *([categorical] if isinstance(categorical, str) else categorical)],
            bins=bins,
            max_values=None,
            order_by=(),
        )
    labels, *sizes = coded.coding.sizes
    if coded.coding.names[0] != label or not labels:
        raise InputError(
            f"Column {label} is ignored or empty, so there is nothing to learn. Label some rows."
        )
    if labels > MOST_LABELS:
        raise LimitError(
            f"Column {label} has {labels:,} labels, and the limit is {MOST_LABELS:,}. Group them."
        )

    sequences = Sequences.of(coded, order, starts)
    if not (labelled := np.maximum.reduceat(sequences.labels, starts[:-1]) >= 0).all():
        sequences = sequences.take(np.flatnonzero(labelled))
    features = choose_features(sequences, sum(sizes), labels, _BUDGETS[method])
    fit: Vote | Optimum
    # The matrix products are only as wide as the labels, however many weights there are.
    with progress("Learning the chain") as report, threads_for(labels):
        if method == "perceptron":
            rng = np.random.default_rng(seed)
            fit = train_perceptron(features, sequences, iterations or ROUNDS, rng, deadline, report)
        else:
            fit = maximise(
                ChainLikelihood(features, sequences),
                prior,
                method="lbfgs",
                iterations=iterations,
                tolerance=_TOLERANCE * min(1, len(sequences.labels) / _LARGE) ** 2,
                standard_errors=False,
                deadline=deadline,
                report=report,
            )
    training = Training(
        method, len(sequences), len(sequences.labels), fit.iterations, fit.converged, fit.reason
    )
    return Chain(sequence, position, coded.coding, *features.without_zeros(fit.weights), training)
