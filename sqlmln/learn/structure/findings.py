"""What is said of each rule of a finished search."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlmln.learn.structure.conjunction import scored_literals
from sqlmln.learn.structure.search import Search
from sqlmln.learn.structure.spelling import as_clause, as_conjunction
from sqlmln.learn.structure.theory import Member, Theory
from sqlmln.logic.formula import And, Formula, Implies, Not, Or, free_variables
from sqlmln.logic.model import Rule
from sqlmln.logic.transform import unit_predicate
from sqlmln.sql.algebra import ONE
from sqlmln.statistics.counter import Counter
from sqlmln.statistics.counts import totals


@dataclass(frozen=True)
class Finding:
    rule: Rule
    origin: Rule | None
    gain: float | None
    """What the objective loses without the rule, once the other weights are fitted again."""
    explains: float = 0.0
    """The share of the query's entropy that a rule with one query literal explains by itself."""


def findings(search: Search, theory: Theory, start: Sequence[Rule], is_query: bool) -> list[Finding]:
    """The rules as they are written: the starting model's in its order, and then the new ones."""
    judge = search.judge(theory.rules, is_final=True)
    theory = judge.fit(theory.members, theory)
    units = [one for one in theory.members if one.origin and (one.rule.hard or unit_predicate(one.rule))]
    base = judge.fit(units, theory) if units else None
    found = []
    for member, weights in zip(theory.members, theory.weights, strict=True):
        if member in units:
            found.append(Finding(member.rule, member.origin, None))
            continue
        others = theory.without(member)
        gain = theory.objective - judge.fit(others, theory).objective if others else None
        explains, scored = 0.0, scored_literals(member.conjunction or (), search.scored)
        if is_query and base and len(scored) == 1:
            alone = judge.fit([*units, member], base, weights[0]).objective - base.objective
            explains = alone / max(search.entropy[scored[0].predicate], 1e-9)
        found.append(Finding(_written(search, member, weights[0]), member.origin, gain, explains))
    order = {rule: place for place, rule in enumerate(start)}
    return sorted(found, key=lambda one: (order[one.origin] if one.origin else len(order), -(one.gain or 0)))


def _written(search: Search, member: Member, weight: float) -> Rule:
    if member.conjunction is None:
        return member.rule
    if member.rule == member.origin:
        lone, *others = scored_literals(as_conjunction(member.rule.formula) or (), search.scored)
        if others or weight >= 0 or (member.rule.weight or 0) < 0:
            return member.rule
        # The data says the opposite of this clause. That is a wrong sign on its head.
        weight = -weight if lone.positive else weight
    return Rule(as_clause(member.conjunction, weight, search.profile, search.scored))


def supports(counter: Counter, rules: Sequence[Rule]) -> list[tuple[int | None, float | None]]:
    """For each implication, its groundings whose body is true, and the share of those whose head is."""
    planner, requests = counter.planner, []
    implications = {rule: sides for rule in rules if not rule.templates and (sides := _sides(rule.formula))}
    for rule, (body, head) in implications.items():
        given = planner.known(rule.formula) * planner.truth(body)
        requests += [
            (planner.sum_out(given * end, free_variables(rule.formula)), ())
            for end in (ONE, planner.truth(head))
        ]
    counts = [count for (count,) in totals(counter, requests, {})]
    pairs = zip(implications, counts[::2], counts[1::2], strict=True)
    found = {rule: (support, held / support if support else None) for rule, support, held in pairs}
    return [found.get(rule, (None, None)) for rule in rules]


def _sides(formula: Formula) -> tuple[Formula, Formula] | None:
    if isinstance(formula, Or):
        return And(tuple(map(Not, formula.parts[:-1]))), formula.parts[-1]
    return (formula.body, formula.head) if isinstance(formula, Implies) else None
