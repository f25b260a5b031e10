"""The variables of one predicate on which candidates are screened, and what the model predicts for them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sqlmln.logic.model import Rule
from sqlmln.optimise import Floats
from sqlmln.sql import estimate
from sqlmln.sql.algebra import ONE, Expression, Lookup, multiply
from sqlmln.statistics.arrays import Array, Indices
from sqlmln.statistics.atoms import Atoms
from sqlmln.statistics.counter import Counter
from sqlmln.statistics.counts import totals
from sqlmln.statistics.field import Ranges
from sqlmln.statistics.flips import Alternatives, describe, plan_change, value_ranges
from sqlmln.statistics.sampling import draw_seed
from sqlmln.statistics.scored import Stratum

_MOST_CELLS = 200_000
"""Variables times values, for a block."""
_FEWEST_DRAWN = 500
_MOST_LISTED_TO_DRAW = 2_000_000
_MOST_UNRESTRICTED = 50_000
"""With more possible keys than this, queries are kept to the cases, so that little is fetched."""

_STEP, _LARGEST_LOG_ODDS = 0.25, 20.0


@dataclass(frozen=True)
class Predictions:
    """Arrays are values × cases. Each value of a block is taken as a choice between it and all the others."""

    residual: Array
    """multiplicity · (truth − p)"""
    variance: Array
    """multiplicity · p · (1 − p)"""
    multiplicity: Array
    level: Indices
    """Cells of one level have the same truth and nearly the same log-odds."""
    level_truth: Array
    level_log_odds: Array


class Cases:
    def __init__(
        self, counter: Counter, whole: Stratum, most: int, rate: float | None, rng: np.random.Generator
    ) -> None:
        """All of a stratum, or about `most` of its variables, or the share `rate` if that is given."""
        self.counter, self.predicate = counter, whole.predicate
        self.values = value_ranges(counter, whole)
        self.width = math.prod(map(len, self.values.values()))
        most = min(most, counter.engine.most_listed, max(_FEWEST_DRAWN, _MOST_CELLS // max(1, self.width)))
        self.stratum, sizes, self.is_sample = _draw(counter, whole, most, rate, rng)
        counter.fetch([*self.stratum.axes, *describe(self.stratum)])
        listed = Atoms.of(counter, self.stratum.axes)
        self.atoms = listed.take(np.flatnonzero(Alternatives(self.stratum, listed, self.values).scored))
        self.size = len(self.atoms.world)

        evaluator = Alternatives(self.stratum, self.atoms, self.values).evaluator
        true = evaluator.entries(describe(self.stratum)[1], self.stratum.values)
        self.truth = np.zeros((self.width, self.size), dtype=bool)
        self.truth[true.flat(self.stratum.values, self.values), true.row] = True
        part = (~self.truth.any(axis=0)).astype(np.intp)
        self.multiplicity = (np.array(sizes) / np.maximum(1, np.bincount(part, minlength=2)))[part]
        self._changes: dict[Rule, tuple[Indices, Indices, Array]] = {}

    @property
    def entropy(self) -> float:
        """What a model that knows only the base rates loses."""
        counts = self.truth @ self.multiplicity
        counts = np.append(counts, self.multiplicity.sum() - counts.sum())
        counts = counts[counts > 0.5]
        return -float(counts @ np.log(counts / counts.sum())) if len(counts) else 0.0

    def predict(self, rules: Sequence[tuple[Rule, Floats]], templates: Ranges) -> Predictions:
        """`rules` pairs each rule with its weights: one for each `+` constant, and none if it is hard."""
        alternatives = Alternatives(self.stratum, self.atoms, {**templates, **self.values})
        planned = {rule: plan_change(self.stratum, rule) for rule, _ in rules if rule not in self._changes}
        self.counter.fetch(change.expression for change in planned.values())
        self._changes |= {rule: alternatives.changes(change) for rule, change in planned.items()}
        allowed, flat = alternatives.allowed, np.zeros(len(alternatives.allowed))
        for rule, weights in rules:
            alternative, place, change = self._changes[rule]
            if rule.hard:
                allowed[alternative[change < 0]] = False
            else:
                flat += np.bincount(alternative, change * weights[place], len(flat))

        scores = np.where(allowed, flat, -np.inf).reshape(self.size, self.width).T
        top = scores.max(axis=0, initial=0)
        others, observed = np.exp(scores - top), np.exp(-top)
        total = observed + others.sum(axis=0)
        chance = np.where(self.truth, observed, others) / total
        multiplicity = np.where(self.truth, np.isfinite(scores).any(axis=0), np.isfinite(scores))
        return _levelled(chance, self.truth, multiplicity * self.multiplicity)


def _levelled(chance: Array, truth: Array, multiplicity: Array) -> Predictions:
    least = math.exp(-_LARGEST_LOG_ODDS)
    chance = np.clip(chance, least, 1 - least)
    log_odds = np.log(chance / (1 - chance))
    codes, level = np.unique(np.rint(log_odds.ravel() / _STEP) * 2 + truth.ravel(), return_inverse=True)
    mean = np.bincount(level, log_odds.ravel()) / np.bincount(level)
    residual, variance = multiplicity * (truth - chance), multiplicity * chance * (1 - chance)
    return Predictions(
        residual.astype(np.float32),
        variance.astype(np.float32),
        multiplicity,
        level.reshape(truth.shape),
        codes % 2,
        mean,
    )


def _draw(
    counter: Counter, whole: Stratum, most: int, rate: float | None, rng: np.random.Generator
) -> tuple[Stratum, list[int], bool]:
    """The cases as one stratum; the true and false variables that they stand for; whether they are drawn.

    True atoms are often rare, so they are drawn apart from the false ones.
    """
    planner, catalogue, keys = whole.planner, whole.planner.catalogue, whole.keys
    is_block = bool(whole.predicate.exclusive)
    true = ONE if is_block else planner.true(whole.predicate.name, keys)
    parts = [replace(whole, condition=whole.condition * side) for side in (true, ONE - true)]
    if isinstance(true, Lookup):
        parts[0] = replace(parts[0], axes=(true,))
    sizes = [size for (size,) in totals(counter, [(part.size, ()) for part in parts], {})]
    shares = [most, 0] if is_block else [max(most // 2, most - other) for other in reversed(sizes)]
    wanted = shares if rate is None else [max(_FEWEST_DRAWN, size * rate) for size in sizes]
    is_sample = any(size > one for size, one in zip(sizes, wanted, strict=True))
    is_wide = estimate.expected_keys(keys, counter.evidence) > min(
        _MOST_UNRESTRICTED, counter.engine.most_listed
    )
    if not keys or not (is_sample or (is_wide and sum(sizes) <= most)):
        return whole, sizes, False

    drawn = [
        _rows(part, size, one, rng) for part, size, one in zip(parts, sizes, wanted, strict=True) if size
    ]
    if not drawn:
        return whole, sizes, False
    # Marked as a sample, the table is kept by the engine, and every query sees the same rows.
    rows = Lookup(replace(catalogue.union(drawn, keys).table, sampled=True), keys)
    return (
        Stratum(whole.predicate, planner.within(rows) if is_wide else planner, (rows,), ONE),
        sizes,
        is_sample,
    )


def _rows(part: Stratum, size: int, wanted: float, rng: np.random.Generator) -> Expression:
    """About `wanted` of a stratum's variables. Where there are too many to list, axes are thinned first."""
    catalogue, axes = part.planner.catalogue, list(part.axes)
    listed = float(size)
    while len(axes) > 1 and listed > max(_MOST_LISTED_TO_DRAW, wanted) * 1.01:
        longest = max(axes, key=lambda axis: axis.table.expected_rows)
        rate = max(max(_MOST_LISTED_TO_DRAW, wanted) / listed, 0.1)
        axes[axes.index(longest)] = catalogue.sample(longest, rate, draw_seed(rng))
        listed *= rate
    rows = catalogue.aggregate(multiply([*axes, part.condition]), part.keys)
    return rows if listed <= wanted else catalogue.sample(rows, wanted / listed, draw_seed(rng))
