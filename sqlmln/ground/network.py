"""Grounding: the factors that touch an unknown atom, listed by SQL."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from sqlmln.errors import LimitError, located
from sqlmln.ground.atom_table import AtomList, AtomTable, check_atoms
from sqlmln.ground.cases import Case, NoWitness, Splitter, has_unknown
from sqlmln.ground.families import Family, families, feature_count
from sqlmln.ground.steps import most_rows, numbered, products
from sqlmln.infer.build import GraphBuilder
from sqlmln.infer.graph import FactorGraph, Integers, literal, offsets
from sqlmln.logic.formula import Variable, atoms, free_variables
from sqlmln.logic.model import Rule
from sqlmln.logic.write import format_formula
from sqlmln.sources import trees
from sqlmln.sources.engine import Columns
from sqlmln.sql.algebra import ONE, Expression, Lookup, multiply
from sqlmln.sql.plan import Plan
from sqlmln.sql.planner import atom_variables
from sqlmln.sql.select import contents
from sqlmln.statistics.counter import Counter
from sqlmln.statistics.counts import Constants, total

MOST_FACTORS = 50_000_000
_SURELY_SMALL = 1_000_000
"""A join that can't have more rows than this isn't counted before it is run."""


@dataclass(frozen=True, eq=False)
class Grounding:
    """A graph, and its atoms. Its counts leave out a constant: they serve to compare states."""

    graph: FactorGraph
    atoms: AtomTable


def ground(
    counter: Counter, rules: Sequence[Rule], constants: Constants, query: Iterable[str] = ()
) -> Grounding:
    """The network over the unknown atoms of `query` and of the rules' predicates, for any weights.

    Each soft rule is a feature, `+` templates written out. A hard rule's number is its place.
    """
    grounder = _Grounder(counter)
    names = dict.fromkeys([*query, *(atom.predicate for rule in rules for atom in atoms(rule.formula))])
    tables = {name: grounder.number_atoms(name) for name in names if has_unknown(counter.evidence, name)}
    batches = []
    for family in families(rules, constants):
        with located(family.rule.place):
            batches += grounder.plan(family)
    grounder.check_size()

    plans = [contents(counter.catalogue, table.table) for table in tables.values()]
    results = counter.engine.run([*plans, *(batch.plan for batch in batches)])
    table = AtomTable([_in_order(counter, name, results.pop(0)) for name in tables])
    builder = GraphBuilder(len(table), feature_count(rules, constants), table.block_of())
    first_node: dict[str | NoWitness, int] = {own.predicate.name: span.start for own, span in table.spans()}
    witnesses: dict[NoWitness, list[tuple[Integers, Integers]]] = {}
    for batch in batches:
        count, *columns = _without_zeros(results.pop(0))
        literals = np.empty((len(count), len(batch.case.literals)), np.int32)
        for place, one in enumerate(batch.case.literals):
            if one.subject not in first_node:
                assert isinstance(one.subject, NoWitness)
                first_node[one.subject] = _add_no_witness(builder, witnesses.get(one.subject, []))
            literals[:, place] = literal(columns[place] + (first_node[one.subject] - 1), one.truth)
        if isinstance(batch.owner, NoWitness):
            witnesses.setdefault(batch.owner, []).append((columns[-1] - 1, builder.add(literals)))
        elif batch.owner.rule.hard:
            builder.add(literals, forbidden_by=batch.owner.numbers[0])
        else:
            member = columns[-1].astype(np.intp) - 1 if batch.owner.rule.templates else 0
            feature = np.asarray(batch.owner.numbers)[member]
            builder.add(literals, feature=feature, count=batch.sign * count.astype(float))
    return Grounding(builder.build(), table)


@dataclass(frozen=True)
class _Batch:
    """A query for factors: the count, each literal's number, and the number of the member or part."""

    owner: Family | NoWitness
    case: Case
    sign: int
    plan: Plan


class _Grounder:
    def __init__(self, counter: Counter) -> None:
        self.counter, self.planner, self.catalogue = counter, counter.planner, counter.catalogue
        self.splitter = Splitter(counter.planner)
        self._numbers: dict[str | NoWitness, Lookup] = {}
        self._joins: list[tuple[Rule, Expression]] = []

    def number_atoms(self, name: str) -> Lookup:
        variables = atom_variables(self.counter.evidence.predicates[name])
        unknown = self.splitter.unknown(name, variables)
        size = total(self.counter, self.planner.sum_out(unknown, variables))
        check_atoms(name, size)
        self._numbers[name] = numbered(
            self.catalogue, products(self.catalogue, unknown, variables), variables, size
        )
        return self._numbers[name]

    def plan(self, family: Family) -> list[_Batch]:
        rule = family.rule
        sign, cases = self.splitter.split(rule)
        members = [family.table(self.catalogue, range(1, len(family.members) + 1))] if rule.templates else []
        variables = free_variables(rule.formula)
        return [one for case in cases for one in self._batches(rule, family, case, sign, variables, members)]

    def check_size(self) -> None:
        sizes: dict[Rule, int] = {}
        for rule, product in self._joins:
            size = most_rows(self.catalogue, [product])
            if size > _SURELY_SMALL:
                rows = multiply(map(self._presence, product.factors))
                size = total(self.counter, self.planner.sum_out(rows, product.variables))
            sizes[rule] = sizes.get(rule, 0) + size
        if sum(sizes.values()) > MOST_FACTORS:
            rule = max(sizes, key=sizes.__getitem__)
            raise LimitError(
                f"{format_formula(rule.formula)} has {sizes[rule]:,} ground factors over unknown atoms, and "
                f"the limit for a network is {MOST_FACTORS:,}. Add a condition from the evidence to that "
                "formula, or ask about fewer atoms with --for.",
                rule.place,
            )

    def _presence(self, factor: Expression) -> Expression:
        """Where a factor has rows. Unknown atoms are often nearly all, so they count as those not known."""
        if not isinstance(factor, Lookup):
            return factor if factor.indicator else ONE
        for name, numbers in self._numbers.items():
            if numbers.table is factor.table and isinstance(name, str):
                return self.splitter.unknown(name, factor.arguments)
        return factor.present

    def _batches(
        self,
        rule: Rule,
        owner: Family | NoWitness,
        case: Case,
        sign: int,
        variables: Sequence[Variable],
        labels: Sequence[Lookup],
    ) -> list[_Batch]:
        batches = [batch for one in case.literals for batch in self._witnesses(rule, one.subject)]
        tables = [
            *(Lookup(self._numbers[one.subject].table, one.arguments) for one in case.literals),
            *labels,
        ]
        keys = [key for table in tables for key in table.variables]
        count = self.planner.sum_out(case.condition, [one for one in variables if one not in keys])
        for product in products(self.catalogue, count, keys, tables):
            self._joins.append((rule, product))
            join = self.catalogue.join(product)
            columns = [
                trees.named(join.value(one), f"v{place}") for place, one in enumerate([count, *tables])
            ]
            batches.append(_Batch(owner, case, sign, join.plan(columns)))
        return batches

    def _witnesses(self, rule: Rule, part: str | NoWitness) -> list[_Batch]:
        if isinstance(part, str) or part in self._numbers:
            return []
        joins = products(self.catalogue, part.unsettled, part.variables)
        self._joins += [(rule, product) for product in joins]
        own = numbered(self.catalogue, joins, part.variables, most_rows(self.catalogue, joins))
        self._numbers[part] = own
        return [
            one for case in part.witnesses for one in self._batches(rule, part, case, 1, part.bound, [own])
        ]


def _without_zeros(columns: Columns) -> Columns:
    """A sum over no rows is still a row, with the count 0."""
    return columns if columns[0].all() else [column[columns[0] != 0] for column in columns]


def _in_order(counter: Counter, name: str, columns: Columns) -> AtomList:
    world, (*keys, numbers) = counter.split_world(columns)
    return AtomList(counter.evidence.predicates[name], world, keys).take(np.argsort(numbers))


def _add_no_witness(builder: GraphBuilder, witnesses: Sequence[tuple[Integers, Integers]]) -> int:
    """Add, for each open setting of a quantified part, that all its witnesses fail. Return the first node."""
    parts, nodes = (
        np.concatenate([np.zeros(0, np.intp), *(one[side] for one in witnesses)]) for side in (0, 1)
    )
    added = builder.add(
        literal(nodes[np.argsort(parts, kind="stable")], False), starts=offsets(np.bincount(parts))
    )
    return int(added[0]) if len(added) else 0
