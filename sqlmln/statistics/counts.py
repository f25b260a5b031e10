"""Exact counts of groundings."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from sqlmln.errors import IntegerOverflowError, LimitError, located
from sqlmln.logic.formula import Constant, Formula, Variable, free_variables
from sqlmln.logic.model import Rule
from sqlmln.sources.engine import Columns
from sqlmln.sql.algebra import ONE, Expression
from sqlmln.sql.plan import LARGEST_BIGINT, Plan
from sqlmln.sql.residues import congruent, from_residues, moduli
from sqlmln.sql.select import settings
from sqlmln.statistics.arrays import Array, Indices
from sqlmln.statistics.atoms import Atoms
from sqlmln.statistics.counter import Counter
from sqlmln.statistics.field import Evaluator, Ranges

MOST_VIOLATIONS = 10_000_000

Constants = Mapping[str, Sequence[str]]
"""For each type, the constants that a `+` variable takes."""


@dataclass(frozen=True)
class Count:
    true_groundings: int | float
    groundings: int
    """Those that were counted, true or false."""
    left_out: int
    """Those that touch an unknown atom."""
    standard_error: float | None = None


def template_ranges(counter: Counter, rules: Sequence[Rule], constants: Constants) -> dict[Variable, Array]:
    variables = {variable for rule in rules for variable in rule.templates}
    keys = {
        name: [counter.evidence.key(Constant(text, name)) for text in constants[name]]
        for name in {variable.type for variable in variables}
    }
    coded = counter.evidence.dictionaries is not None
    return {
        variable: np.array(keys[variable.type], dtype=np.intp if coded else object) for variable in variables
    }


def totals(
    counter: Counter, requests: Sequence[tuple[Expression, Sequence[Variable]]], ranges: Ranges
) -> list[list[int]]:
    """For each expression and each setting of its ranging variables, its exact sum over the worlds."""
    try:
        return _totals(counter, requests, ranges)
    except IntegerOverflowError:
        results = []
        for expression, variables in requests:
            divisors = moduli(expression.magnitude * len(counter.evidence.worlds) + 1)
            small = [(congruent(counter.catalogue, expression, one), variables) for one in divisors]
            by_setting = zip(*_totals(counter, small, ranges), strict=True)
            results.append([from_residues(residues, divisors) for residues in by_setting])
        return results


def _totals(
    counter: Counter, requests: Sequence[tuple[Expression, Sequence[Variable]]], ranges: Ranges
) -> list[list[int]]:
    counter.fetch(expression for expression, _ in requests)
    worlds = Atoms.of(counter)
    results = []
    for expression, variables in requests:
        dtype = np.int64 if expression.magnitude * len(worlds.world) < LARGEST_BIGINT else object
        entries = Evaluator(worlds, ranges, dtype).entries(expression, variables)
        sums = np.zeros(math.prod(len(ranges[variable]) for variable in variables), dtype=dtype)
        np.add.at(sums, entries.flat(variables, ranges), entries.value)
        results.append(sums.tolist())
    return results


def total(counter: Counter, expression: Expression) -> int:
    return totals(counter, [(expression, ())], {})[0][0]


def count_groundings(counter: Counter, rules: Sequence[Rule], ranges: Ranges) -> list[tuple[int, int]]:
    """For each formula that the rules stand for: the groundings that count, and those left out."""
    planner = counter.planner
    requests = []
    for rule in rules:
        with located(rule.place):
            summed = [variable for variable in free_variables(rule.formula) if variable not in rule.templates]
            counted = planner.groundings(rule.formula, rule.templates)
            requests += [(counted, rule.templates), (planner.sum_out(ONE, summed) - counted, rule.templates)]
    sums = totals(counter, requests, ranges)
    return [
        pair
        for counted, left in zip(sums[::2], sums[1::2], strict=True)
        for pair in zip(counted, left, strict=True)
    ]


def count_rules(counter: Counter, rules: Sequence[Rule], constants: Constants) -> list[Count]:
    """The counts of each formula that the rules stand for."""
    ranges = template_ranges(counter, rules, constants)
    requests = []
    for rule in rules:
        with located(rule.place):
            requests.append((counter.planner.count(rule.formula, rule.templates), rule.templates))
    true = [count for counts in totals(counter, requests, ranges) for count in counts]
    return [
        Count(count, *sizes)
        for count, sizes in zip(true, count_groundings(counter, rules, ranges), strict=True)
    ]


def violations(counter: Counter, formula: Formula, limit: int | None = None) -> tuple[int, Indices, Columns]:
    """How many groundings are false; and the worlds and the free variables' keys of up to `limit` of them."""
    planner, variables = counter.planner, free_variables(formula)
    false = planner.known(formula) * (ONE - planner.truth(formula))
    count = total(counter, planner.sum_out(false, variables))
    if count == 0 or limit == 0:
        return count, np.zeros(0, dtype=np.intp), [np.zeros(0, dtype=np.intp) for _ in variables]
    if min(count, limit or count) > MOST_VIOLATIONS:
        raise LimitError(
            f"The formula has {count:,} false groundings. Set a limit of {MOST_VIOLATIONS:,} or less."
        )
    plan = settings(counter.catalogue, false, variables, ordered=count <= MOST_VIOLATIONS)
    select = plan.select if limit is None else plan.select.limit(limit)
    world, columns = counter.split_world(counter.engine.run([Plan(select, plan.inputs)])[0])
    return count, world, columns[: len(variables)]
