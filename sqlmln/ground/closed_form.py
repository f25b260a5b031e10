"""Where no formula links a query atom with another unknown atom, its probability is one SELECT."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial, reduce

from sqlglot import exp

from sqlmln.errors import located
from sqlmln.ground.cases import Splitter
from sqlmln.ground.families import families
from sqlmln.ground.hiding import Hidden
from sqlmln.ground.steps import key_names, most_rows, products, step, united, window
from sqlmln.logic.formula import Variable, free_variables
from sqlmln.logic.model import Predicate, Rule
from sqlmln.sources import trees
from sqlmln.sources.trees import column, named, number, select
from sqlmln.sql import estimate
from sqlmln.sql.algebra import ZERO, Expression, Lookup, equal, positive
from sqlmln.sql.catalogue import Catalogue
from sqlmln.sql.join import Join, literal
from sqlmln.sql.plan import VALUE, Plan
from sqlmln.sql.planner import Planner, atom_variables
from sqlmln.statistics.counts import Constants

PROBABILITY = "probability"
_MOST_JOINED = 24

Terms = list[tuple[float, Expression]]


@dataclass(eq=False)
class Odds:
    """A predicate's log-odds, and how many groundings forbid each truth value, in `atom_variables`."""

    predicate: Predicate
    unknown: Expression
    terms: Terms = field(default_factory=list)
    forbidden: dict[bool, Expression] = field(default_factory=lambda: {True: ZERO, False: ZERO})


def closed_form(
    planner: Planner,
    rules: Sequence[Rule],
    constants: Constants,
    weights: Sequence[float],
    query: Sequence[Predicate],
    asked: Hidden | None = None,
) -> list[Odds] | Rule:
    """The odds of each query predicate, or else a rule that links unknown atoms.

    `asked` narrows the query to some of its unknown atoms.
    """
    splitter = Splitter(planner)
    odds = {one.name: Odds(one, splitter.unknown(one.name, atom_variables(one))) for one in query}
    for name, atoms in (asked or {}).items():
        odds[name].unknown = atoms
    wanted = []
    for family in families(rules, constants):
        rule = family.rule
        with located(rule.place):
            sign, cases = splitter.split(rule)
        for case in cases:
            subjects = [one.subject for one in case.literals]
            if len(subjects) == 1 and subjects[0] in odds:
                wanted.append((family, sign, case))
            elif any(rule.hard or one in odds or not isinstance(one, str) for one in subjects):
                return rule
    for family, sign, case in wanted:
        rule, (only,) = family.rule, case.literals
        own = odds[str(only.subject)]
        is_it = equal(zip(only.arguments, atom_variables(own.predicate), strict=True))
        summed = [
            one
            for one in dict.fromkeys([*free_variables(rule.formula), *case.keys])
            if one not in rule.templates
        ]
        with located(rule.place):
            count = planner.sum_out(case.condition * is_it, summed)
        scale = sign if only.truth else -sign
        if rule.hard:
            own.forbidden[only.truth] += count
        elif not rule.templates:
            own.terms.append((scale * weights[family.numbers[0]], count))
        else:
            table = family.table(planner.catalogue, [float(weights[feature]) for feature in family.numbers])
            own.terms.append((scale, _weighted(planner.catalogue, count, table)))
    return list(odds.values())


def probabilities(catalogue: Catalogue, odds: Odds, among: Sequence[Lookup] = ()) -> Plan:
    """World, `key_names` and probability of each unknown atom. It is NULL where hard formulas conflict."""
    atom, world = atom_variables(odds.predicate), trees.world_column(catalogue.evidence.has_worlds)
    names = key_names(len(atom))
    is_hard = any(count != ZERO for count in odds.forbidden.values())
    asked, parts = products(catalogue, odds.unknown, atom, among), []
    terms = _in_few_tables(
        catalogue, [term for term in odds.terms if term[0] and term[1] != ZERO], asked, atom
    )
    for join in map(catalogue.join, asked):
        columns = [*join.named_keys(atom, names), named(_log_odds(join, terms), "log_odds")]
        if is_hard:
            columns.append(named(join.value(positive(odds.forbidden[True])), "impossible"))
            columns.append(named(join.value(positive(odds.forbidden[False])), "required"))
        parts.append(join.plan(columns))
    rows, keys = united(parts), [*world, *names]
    if odds.predicate.exclusive:
        block = [*world, *(name for place, name in enumerate(names) if place not in odds.predicate.exclusive)]
        return Plan(_softmax(rows.select, keys, block, is_hard), rows.inputs)
    logistic = _case(
        [("log_odds < -700", "0")], "1 / (1 + EXP(CASE WHEN log_odds > 700 THEN -700 ELSE -log_odds END))"
    )
    if is_hard:
        logistic = _case(
            [("impossible + required = 2", "NULL"), ("impossible + required = 1", "required")], logistic
        )
    return Plan(select([*keys, named(logistic, PROBABILITY)], rows.select), rows.inputs)


def _softmax(rows: exp.Query, keys: Sequence[str], block: Sequence[str], is_hard: bool) -> exp.Query:
    def over_block(function: type[exp.AggFunc], name: str) -> exp.Expr:
        return window(function(this=column(name)), block)

    if is_hard:
        allowed = exp.and_(column("impossible").eq(0), column("required").eq(over_block(exp.Sum, "required")))
        rows = select([*keys, named(exp.case().when(allowed, column("log_odds")), "log_odds")], rows)
    rows = select([*keys, named(column("log_odds") - over_block(exp.Max, "log_odds"), "log_odds")], rows)
    rows = select([*keys, named(_case([("log_odds > -700", "EXP(log_odds)")], "0"), "odds")], rows)
    total = exp.Nullif(this=over_block(exp.Sum, "odds"), expression=number(0))
    return select(
        [*keys, named(exp.Div(this=column("odds"), expression=total, typed=True), PROBABILITY)], rows
    )


def _case(branches: Sequence[tuple[str, str]], default: str | exp.Expr) -> exp.Expr:
    """A CASE of fixed SQL. Exponents stop at 700, since PostgreSQL's EXP raises an error out of range."""
    case = exp.case()
    for condition, value in branches:
        case = case.when(condition, value, copy=False)
    return case.else_(default, copy=False)


def _in_few_tables(
    catalogue: Catalogue, terms: Terms, asked: Sequence[Expression], atom: Sequence[Variable]
) -> Terms:
    """The same sum, in partial sums over the asked atoms: planning a join of 200 tables takes minutes."""
    groups: list[Terms] = [[]]
    tables: set[Expression] = set()
    for term in terms:
        if len(groups[-1]) > 1 and len(tables.union(term[1].leaves)) > _MOST_JOINED:
            groups.append([])
            tables = set()
        groups[-1].append(term)
        tables.update(term[1].leaves)
    if len(groups) == 1:
        return terms

    def plan(group: Terms) -> Plan:
        return united(
            [
                join.plan(
                    [*join.named_keys(atom, key_names(len(atom))), named(_log_odds(join, group), VALUE)]
                )
                for join in map(catalogue.join, asked)
            ]
        )

    rows = most_rows(catalogue, asked)
    sums: Terms = [(1.0, step("log_odds", atom, partial(plan, group), rows, 2)) for group in groups]
    return _in_few_tables(catalogue, sums, asked, atom)


def _log_odds(join: Join, terms: Terms) -> exp.Expr:
    amounts: list[exp.Expr] = [
        exp.Mul(
            this=trees.cast(literal(float(weight)), "DOUBLE"), expression=exp.Paren(this=join.value(count))
        )
        for weight, count in terms
    ]
    if not amounts:
        return trees.cast(number(0), "DOUBLE")
    return reduce(lambda left, right: exp.Add(this=left, expression=right), amounts)


def _weighted(catalogue: Catalogue, count: Expression, weights: Lookup) -> Expression:
    """Σ weight × count over a family's members."""
    keys = [variable for variable in count.variables if variable not in weights.variables]
    joins, names = products(catalogue, count, keys, [weights]), key_names(len(keys))

    def plan() -> Plan:
        parts = []
        for join in map(catalogue.join, joins):
            amount = exp.Mul(
                this=trees.cast(join.value(weights), "DOUBLE"), expression=exp.Paren(this=join.value(count))
            )
            parts.append(join.plan([*join.named_keys(keys, names), named(amount, VALUE)]))
        rows, group = united(parts), [*trees.world_column(catalogue.evidence.has_worlds), *names]
        return Plan(
            select([*group, named(exp.Sum(this=column(VALUE)), VALUE)], rows.select, group=group), rows.inputs
        )

    return step("weighted", keys, plan, estimate.most_keys(keys, catalogue.evidence), 2) if joins else ZERO
