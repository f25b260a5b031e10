"""Estimated counts.

For one atom `a` of a formula, `f = f|a=0 + a·(f|a=1 − f|a=0)`. The second part is a sum over the rows of one
table: sample those, count exactly for each, and scale. The first part is estimated in the same way.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from sqlmln.errors import InputError, located
from sqlmln.logic.formula import Variable, free_variables
from sqlmln.logic.model import Rule
from sqlmln.sql.algebra import ONE, ZERO, Expression, Lookup, assign, multiply, number, positive
from sqlmln.statistics.arrays import Array
from sqlmln.statistics.counter import Counter
from sqlmln.statistics.counts import Constants, Count, count_groundings, template_ranges, total, totals
from sqlmln.statistics.field import Ranges

FEWEST_ROWS = 100
"""A smaller sample says too little about its own error, so the rate is raised to draw this many."""
_HUB_FACTOR = 4
"""Each stratum's keys have this many times the links of the last, and it is sampled as much more densely."""


def check_rate(rate: float | None) -> None:
    if rate is not None and not 0 < rate <= 1:
        raise InputError(f"The sample rate is {rate}. Give a share above 0 and up to 1, such as 0.01.")


def usable_rate(rate: float, rows: int, fewest: int = FEWEST_ROWS) -> float:
    """The rate at which to sample some rows. It is 1 where a sample would save too little."""
    raised = max(rate, fewest / max(rows, 1))
    return 1.0 if raised > max(rate, 0.5) else raised


def draw_seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**31 - 1))


def estimate_rules(
    counter: Counter, rules: Sequence[Rule], constants: Constants, rate: float, rng: np.random.Generator
) -> list[Count]:
    """Unbiased counts, with their standard errors, of each formula that the rules stand for."""
    planner, ranges = counter.planner, template_ranges(counter, rules, constants)
    estimates: list[tuple[float, float]] = []
    for rule in rules:
        with located(rule.place):
            true = planner.known(rule.formula) * planner.truth(rule.formula)
            summed = [variable for variable in free_variables(rule.formula) if variable not in rule.templates]
            counts, variances = _Estimator(counter, summed, rule.templates, ranges, rng).estimate(true, rate)
        estimates += zip(counts.tolist(), variances.tolist(), strict=True)
    sizes = count_groundings(counter, rules, ranges)
    return [
        Count(count, *size, math.sqrt(variance))
        for (count, variance), size in zip(estimates, sizes, strict=True)
    ]


class _Estimator:
    def __init__(
        self,
        counter: Counter,
        summed: list[Variable],
        templates: Sequence[Variable],
        ranges: Ranges,
        rng: np.random.Generator,
    ) -> None:
        self.counter, self.planner, self.catalogue = counter, counter.planner, counter.catalogue
        self.summed, self.templates, self.ranges, self.rng = summed, templates, ranges, rng

    def estimate(self, expression: Expression, rate: float) -> tuple[Array, Array]:
        """The sum of an expression, and that sum's variance."""
        anchor = self._anchor(expression, rate)
        if anchor is None:
            (exact,) = self._totals(self.planner.sum_out(expression, self.summed))
            return exact, np.zeros(len(exact))
        without = assign(expression, anchor, ZERO)
        on_rows = assign(expression, anchor, ONE) - without
        count, variance = self.estimate(without, rate)
        for stratum, stratum_rate in self._strata(anchor, on_rows, rate):
            part, part_variance = self._sample(anchor, stratum, on_rows, stratum_rate)
            count, variance = count + part, variance + part_variance
        return count, variance

    def _anchor(self, expression: Expression, rate: float) -> Lookup | None:
        """The table to sample: one without which nothing is left to count, large, and central."""
        lookups = [leaf for leaf in expression.leaves if isinstance(leaf, Lookup) and not leaf.valued]
        links = [lookup for lookup in lookups if len(lookup.variables) > 1]

        def merit(lookup: Lookup) -> tuple[bool, int, int]:
            neighbours = sum(not lookup.variables.keys().isdisjoint(link.variables) for link in links)
            size = lookup.table.rows.bit_length() // 3
            return not assign(expression, lookup, ZERO).variables, size, neighbours

        large = [
            one
            for one in lookups
            if one.variables.keys() & self.summed and usable_rate(rate, one.table.rows) < 1
        ]
        return max(large, key=merit, default=None)

    def _strata(self, anchor: Lookup, on_rows: Expression, rate: float) -> Iterator[tuple[Expression, float]]:
        """Conditions that split the anchor's rows by how many links their keys have, each with its rate."""
        degrees = {
            self.catalogue.aggregate(leaf.present, [variable]): None
            for leaf in on_rows.leaves
            if isinstance(leaf, Lookup) and leaf.variables.keys() - anchor.variables.keys()
            for variable in leaf.variables
            if variable in anchor.variables
        }
        limits = {degree: self.counter.spread(degree) for degree in degrees}
        lighter, scale = ZERO, 1
        while lighter != ONE:
            caps = [
                (degree, scale * (_HUB_FACTOR * mean + 10), most) for degree, (mean, most) in limits.items()
            ]
            light = multiply(
                ONE - positive(degree - number(int(cap))) for degree, cap, most in caps if most > cap
            )
            light = ONE if rate * scale >= 1 else light
            yield light * (ONE - lighter), min(1.0, rate * scale)
            lighter, scale = light, scale * _HUB_FACTOR

    def _sample(
        self, anchor: Lookup, stratum: Expression, on_rows: Expression, rate: float
    ) -> tuple[Array, Array]:
        keys = list(anchor.variables)
        rate = usable_rate(rate, total(self.counter, self.planner.sum_out(anchor * stratum, keys)))
        rows = anchor if rate == 1 else self.catalogue.sample(anchor, rate, draw_seed(self.rng))
        if stratum != ONE:
            rows = self.catalogue.aggregate(rows * stratum, keys)
        each = self.planner.within(rows).sum_out(on_rows, [one for one in self.summed if one not in keys])
        own = [variable for variable in keys if variable in self.summed]
        moments = (
            self.planner.sum_out(rows * value, own) for value in (each, each * each, positive(each * each))
        )
        first, second, hits = self._totals(*moments)
        if rate == 1:
            return first, np.zeros(len(first))
        # A sample that met few of the rows that count has too small a variance: allow for one more.
        squares = second.astype(float)
        squares += np.maximum(1, squares / np.maximum(1, hits.astype(float)))
        return first / rate, squares * (1 - rate) / rate**2

    def _totals(self, *expressions: Expression) -> list[Array]:
        sums = totals(self.counter, [(expression, self.templates) for expression in expressions], self.ranges)
        return [np.array(values, dtype=object) for values in sums]
