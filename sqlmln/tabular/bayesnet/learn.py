"""Learning a Bayes net from a table."""

import math
import os
from collections.abc import Collection
from dataclasses import replace
from itertools import compress
from typing import Literal, get_args

import numpy as np

from sqlmln.errors import InputError, LimitError, suggest
from sqlmln.files import PathLike
from sqlmln.progress import Deadline, progress
from sqlmln.tabular.bayesnet.climb import anneal, hill_climb
from sqlmln.tabular.bayesnet.counting import Rows
from sqlmln.tabular.bayesnet.dag import Dag, Parents
from sqlmln.tabular.bayesnet.fitting import Completion, Smoothing, count_families
from sqlmln.tabular.bayesnet.network import BayesNet
from sqlmln.tabular.bayesnet.rules import Arcs, make_rules
from sqlmln.tabular.bayesnet.scores import Scorer
from sqlmln.tabular.bayesnet.search import search_orders
from sqlmln.tabular.table import BINS, MISSING, Coding, Table, open_table

Search = Literal["auto", "hill-climb", "anneal", "none"]
Score = Literal["bdeu", "bic", "k2"]
MOST_COLUMNS = 2000
_NARROW = 20
_FEW_COMBINATIONS = 100


def learn_bayesnet(
    data: object,
    *,
    table: str | None = None,
    select: str | None = None,
    ignore: Collection[str] = (),
    categorical: Collection[str] = (),
    bins: int = BINS,
    search: Search = "auto",
    score: Score = "bdeu",
    ess: float = 1.0,
    start: BayesNet | PathLike | Arcs = (),
    penalty: float | None = None,
    required: Arcs = (),
    forbidden: Arcs = (),
    max_parents: int | None = None,
    seed: int = 0,
    time_limit: float | None = None,
) -> BayesNet:
    """Find the arcs with the best posterior score, and fit the tables.

    `data` is a frame, a CSV or Parquet file, or a database with `table` or `select`. The search begins at
    `start` (a network, a BIF file or arcs), and each arc that differs from it costs `penalty`. The search
    "none" keeps `start`. In `forbidden`, "*" is every column. `ess` is BDeu's equivalent sample size.

    With no `penalty`, the search of a wide table charges a price that keeps chance arcs out. The reported
    score leaves that price out.
    """
    for setting, choice, choices in (("search", search, Search), ("score", score, Score)):
        if choice not in get_args(choices):
            raise InputError(f"There is no {setting} {choice}. {suggest(str(choice), get_args(choices))}")
    if not 1e-6 <= ess <= 1e9:
        raise InputError(f"The equivalent sample size is {ess}. Give a number from 1e-6 to 1e9, such as 1.")
    deadline, rng = Deadline(time_limit), np.random.default_rng(seed)
    if isinstance(start, str | os.PathLike):
        start = BayesNet.read(start)
    with open_table(data, table=table, select=select) as opened:
        if len(opened.names) - len(ignore) > MOST_COLUMNS:
            raise LimitError(f"The table has over {MOST_COLUMNS:,} columns. Select fewer.")
        binned = _binned(start) if isinstance(start, BayesNet) else None
        coded = opened.code(opened.names, coding=binned, ignore=ignore, categorical=categorical, bins=bins)
    coded, notes = _without_empty_columns(coded)
    arcs = start.arcs if isinstance(start, BayesNet) else start
    price = _price(len(coded.coding.names)) if penalty is None else penalty
    rules, first = make_rules(coded.coding, arcs, required, forbidden, price, max_parents)
    # BDeu rewards parents that only tell each row from the others.
    rules = replace(rules, most_combinations=float(max(_FEW_COMBINATIONS, coded.total)))
    if penalty is None and price and search != "none":
        notes.append(f"Against chance arcs, a change of one arc had to gain {price:.1f} (see --penalty).")
    codes, sizes, smoothing = coded.codes.T, np.array(coded.coding.sizes), Smoothing(score, ess)
    total = math.nan

    with progress("Learning the network") as report:

        def find(rows: Rows, dag: Dag, thorough: bool = True) -> list[Parents]:
            nonlocal total
            scorer = Scorer(rows, score, ess, rules)
            if search == "auto" and thorough:
                dag = search_orders(scorer, dag, rng, deadline, report)
            elif search == "anneal" and thorough:
                dag = anneal(scorer, dag, rng, deadline)
            elif search != "none":
                dag = hill_climb(scorer, dag, deadline)
            total = Scorer(rows, score, ess, replace(rules, penalty=float(penalty or 0))).total(dag)
            return list(dag)

        if codes.min() < 0:
            gaps = int(sum(coded.counts[column < 0].sum() for column in codes))
            notes.append(f"{gaps:,} missing values were filled by EM. The score is that of the filled table.")
            dag, counts = Completion(codes, coded.counts, sizes, rng).learn(find, first, smoothing, deadline)
        else:
            dag = find(Rows.of(codes, coded.counts, sizes), first)
            counts = count_families(codes, coded.counts, sizes, dag)
    if deadline.passed:
        notes.append("The time limit was reached. This is the best network found by then.")
    return BayesNet(coded.coding, tuple(dag), tuple(smoothing.tables(counts)), total, tuple(notes))


def _price(columns: int) -> float:
    """Minus the log of an arc's prior odds.

    Pairs grow as the square of the columns. Odds that fall as fast keep chance arcs few at any width.
    """
    return 2 * math.log(max(1, columns / _NARROW))


def _binned(network: BayesNet) -> Coding:
    """The columns whose bins are kept, so that the prior network's arcs go on meaning the same."""
    return Coding(tuple(column for column in network.coding.columns if column.edges is not None))


def _without_empty_columns(table: Table) -> tuple[Table, list[str]]:
    codes = table.codes
    kept = codes.max(axis=0) >= 0
    if not kept.any():
        raise InputError("Every value in the table is NULL. Check the source.")
    if codes.min() < MISSING:
        codes = np.maximum(codes, MISSING)
    if kept.all():
        return replace(table, codes=codes), []
    coding = Coding(tuple(compress(table.coding.columns, kept)))
    note = f"Left out, as they hold only NULL: {', '.join(compress(table.coding.names, ~kept))}."
    return Table(coding, np.asfortranarray(codes[:, kept]), table.counts), [note]
