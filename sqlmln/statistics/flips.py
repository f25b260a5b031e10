"""Counting flip tables."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sqlmln.errors import located
from sqlmln.logic.formula import Variable, atoms
from sqlmln.logic.model import Rule
from sqlmln.sql.algebra import ZERO, Expression, Leaf, Lookup, assign, multiply
from sqlmln.sql.planner import atom_variables
from sqlmln.statistics.arrays import Array, Indices
from sqlmln.statistics.atoms import Atoms
from sqlmln.statistics.cells import MOST_COLUMNS, column_count, count_cells
from sqlmln.statistics.counter import Counter
from sqlmln.statistics.counts import Constants, template_ranges
from sqlmln.statistics.field import Evaluator, Ranges, Rows, check_entries, simple_leaves
from sqlmln.statistics.flip_table import FlipTable
from sqlmln.statistics.scored import Stratum


@dataclass(frozen=True)
class Change:
    """How a rule's count changes with one variable."""

    expression: Expression
    templates: tuple[Variable, ...] = ()
    first_feature: int | None = None
    """None for a hard rule."""


class Alternatives:
    """The other values that some variables could take. Number `row × width + v` is a row's v-th value."""

    def __init__(self, stratum: Stratum, rows: Rows, ranges: Ranges) -> None:
        self.stratum, self.ranges = stratum, ranges
        self.evaluator = Evaluator(rows, ranges)
        self.width = math.prod(len(ranges[value]) for value in stratum.values)
        check_entries(len(rows.world) * self.width)
        condition, true, *possible = describe(stratum)
        self.scored = self.evaluator.dense(condition) != 0
        self.allowed = np.repeat(self.scored, self.width)
        if possible:
            self._sign = np.ones(len(rows.world))
            self.allowed &= self._holds(possible[0]) & ~self._holds(true)
        else:
            self._sign = 1 - 2 * self.evaluator.dense(true)

    def changes(self, change: Change) -> tuple[Indices, Indices, Array]:
        """The alternatives that change a count, the place among its `+` constants, and by how much."""
        entries = self.evaluator.entries(change.expression, [*self.stratum.values, *change.templates])
        alternative = entries.flat(self.stratum.values, self.ranges, entries.row)
        return (
            alternative,
            entries.flat(change.templates, self.ranges),
            entries.value * self._sign[entries.row],
        )

    def forbid(self, hard: Change) -> None:
        alternative, _, change = self.changes(hard)
        self.allowed[alternative[change < 0]] = False

    def _holds(self, indicator: Expression) -> Array:
        entries = self.evaluator.entries(indicator, self.stratum.values)
        holds = np.zeros(len(self.allowed), dtype=bool)
        holds[entries.flat(self.stratum.values, self.ranges, entries.row)] = True
        return holds


def describe(stratum: Stratum) -> list[Expression]:
    """Whether a variable is scored, whether an atom is true and, for a block, whether a value exists."""
    planner, predicate = stratum.planner, stratum.predicate
    possible = [multiply(map(planner.catalogue.domain, stratum.values))] if predicate.exclusive else []
    parts = [stratum.condition, planner.true(predicate.name, atom_variables(predicate)), *possible]
    return [narrowed(stratum, part) for part in parts]


def narrowed(stratum: Stratum, expression: Expression) -> Expression:
    """An expression that reads, of the evidence's own tables, only the rows that a sample needs."""
    planner = stratum.planner
    if planner.eliminator.within is None:
        return expression
    for leaf in expression.leaves:
        if isinstance(leaf, Lookup) and not leaf.valued:
            product = planner.eliminator.restrict([leaf], leaf.variables)
            if product != leaf:
                expression = assign(expression, leaf, planner.catalogue.aggregate(product, leaf.variables))
    return expression


def value_ranges(counter: Counter, stratum: Stratum) -> dict[Variable, Array]:
    """The keys that a block's value takes in any world."""
    domains = {value: counter.contents(counter.catalogue.domain(value).table) for value in stratum.values}
    return {value: np.unique(domain.keys[0]) for value, domain in domains.items()}


def plan_change(stratum: Stratum, rule: Rule, first_feature: int | None = None) -> Change:
    templates = () if rule.hard else rule.templates
    if all(atom.predicate != stratum.predicate.name for atom in atoms(rule.formula)):
        return Change(ZERO, templates, first_feature)
    with located(rule.place):
        expression = stratum.planner.change(rule.formula, stratum.predicate, templates)
        return Change(narrowed(stratum, expression), templates, first_feature)


def count_flips(
    counter: Counter, rules: Sequence[Rule], constants: Constants, strata: Sequence[Sequence[Stratum]]
) -> FlipTable:
    """The flip table of each scored predicate's strata. Each soft formula, `+` expanded, is a feature."""
    ranges = template_ranges(counter, rules, constants)
    sizes = [0 if rule.hard else math.prod(len(ranges[one]) for one in rule.templates) for rule in rules]
    firsts = [None if rule.hard else sum(sizes[:place]) for place, rule in enumerate(rules)]
    # All is planned before anything runs, so that a formula that is too large is refused at once.
    planned = [
        (
            place,
            stratum,
            [plan_change(stratum, rule, first) for rule, first in zip(rules, firsts, strict=True)],
        )
        for place, of_predicate in enumerate(strata)
        for stratum in of_predicate
    ]
    counter.fetch(counter.catalogue.domain(value) for _, stratum, _ in planned for value in stratum.values)
    requests = []
    for _, stratum, changes in planned:
        leaves = simple_leaves([*describe(stratum), *(change.expression for change in changes)])
        requests.append((stratum.axes, leaves, ranges | value_ranges(counter, stratum)))
    # An engine far away is slow to start a statement, so all that it merges goes in one batch.
    in_sql = [n for n, (_, stratum, _) in enumerate(planned) if _in_sql(counter, stratum, *requests[n][1:])]
    cells = dict(zip(in_sql, count_cells(counter, [requests[n] for n in in_sql]), strict=True))
    tables = []
    for number, (place, stratum, all_changes) in enumerate(planned):
        changes = [change for change in all_changes if change.expression != ZERO]
        _, leaves, own_ranges = requests[number]
        rows = cells.pop(number) if number in cells else _listed(counter, stratum, leaves, own_ranges)
        tables.append(_table(Alternatives(stratum, rows, own_ranges), changes, place, sum(sizes)).merged())
    return FlipTable.concatenate(tables, sum(sizes))


def _in_sql(counter: Counter, stratum: Stratum, leaves: Sequence[Leaf], ranges: Ranges) -> bool:
    many = counter.engine.is_remote or stratum.expected_size > counter.engine.most_listed
    return bool(stratum.axes) and many and column_count(leaves, ranges) <= MOST_COLUMNS


def _listed(counter: Counter, stratum: Stratum, leaves: Sequence[Leaf], ranges: Ranges) -> Rows:
    check_entries(int(stratum.expected_size) * 8)
    counter.fetch([*stratum.axes, *leaves])
    return Atoms.of(counter, stratum.axes).merged(leaves, ranges)


def _table(alternatives: Alternatives, changes: Sequence[Change], predicate: int, features: int) -> FlipTable:
    for change in changes:
        if change.first_feature is None:
            alternatives.forbid(change)
    allowed, scored, rows = alternatives.allowed, alternatives.scored, alternatives.evaluator.rows
    numbers = np.cumsum(allowed) - 1
    parts = [(np.zeros(0, dtype=np.intp), np.zeros(0, dtype=np.int32), np.zeros(0))]
    for change in changes:
        if change.first_feature is not None:
            alternative, place, amount = alternatives.changes(change)
            kept = np.flatnonzero(allowed[alternative])
            feature = (change.first_feature + place[kept]).astype(np.int32)
            parts.append((numbers[alternative[kept]], feature, amount[kept]))
    alternative, feature, amount = map(np.concatenate, zip(*parts, strict=True))
    order, count = np.argsort(alternative, kind="stable"), int(scored.sum())
    return FlipTable(
        features,
        rows.world[scored],
        np.full(count, predicate),
        rows.multiplicity[scored],
        np.full(count, alternatives.stratum.rate),
        allowed.reshape(len(scored), alternatives.width).sum(axis=1)[scored],
        np.bincount(alternative, minlength=int(allowed.sum())),
        feature[order],
        amount[order],
    )
