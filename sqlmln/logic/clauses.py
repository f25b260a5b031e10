"""Conjunctive normal form."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import chain, product

from sqlmln.errors import LimitError
from sqlmln.logic.formula import And, Comparison, Formula, Iff, Implies, Not, Or, free_variables, terms
from sqlmln.logic.limits import MOST_CLAUSE_LITERALS, MOST_CLAUSES
from sqlmln.logic.model import Model, Rule

# A literal is the number of an atom, comparison or quantified part, negative when it is negated.
_Clause = tuple[int, ...]


def split_clauses(model: Model) -> Model:
    """Turn each formula into clauses that share its weight equally. A quantified part stays one literal."""
    split = replace(model, rules=tuple(clause for rule in model.rules for clause in _split(rule)))
    # A constant that only a tautology mentioned still belongs to its domain.
    kept, listed = split.constants(), dict(model.listed)
    for type_, texts in model.constants().items():
        remaining = set(kept.get(type_, ()))
        if lost := [text for text in texts if text not in remaining]:
            listed[type_] = (*listed.get(type_, ()), *lost)
    return replace(split, listed=listed)


def _split(rule: Rule) -> list[Rule]:
    formulas = _Converter(rule).formulas()
    return [
        replace(
            rule,
            formula=formula,
            weight=None if rule.weight is None else rule.weight / len(formulas),
            templates=tuple(variable for variable in free_variables(formula) if variable in rule.templates),
        )
        for formula in formulas
    ]


class _Converter:
    def __init__(self, rule: Rule) -> None:
        self.rule = rule
        self.numbers: dict[Formula, int] = {}
        # `<=>` needs both signs of both sides, so without this a chain of them takes exponential time.
        self.converted: dict[tuple[int, bool], list[_Clause]] = {}

    def formulas(self) -> list[Formula]:
        clauses = self.clauses(self.rule.formula, True)
        literals: dict[int, Formula] = {}
        for leaf, number in self.numbers.items():
            is_equality = isinstance(leaf, Comparison) and leaf.operator == "="
            literals[number] = leaf
            literals[-number] = Comparison("!=", *terms(leaf)) if is_equality else Not(leaf)
        return [
            Or(tuple(literals[n] for n in clause)) if clause[1:] else literals[clause[0]]
            for clause in clauses
        ]

    def clauses(self, formula: Formula, sign: bool) -> list[_Clause]:
        """The clauses of the formula, or of its negation if `sign` is false."""
        key = id(formula), sign
        if key not in self.converted:
            self.converted[key] = self.convert(formula, sign)
        return self.converted[key]

    def convert(self, formula: Formula, sign: bool) -> list[_Clause]:
        match formula:
            case Not(body):
                return self.clauses(body, not sign)
            case And(parts) | Or(parts):
                combine = self.conjoin if isinstance(formula, And) == sign else self.disjoin
                return combine(self.clauses(part, sign) for part in parts)
            case Implies(body, head):
                combine = self.disjoin if sign else self.conjoin
                return combine([self.clauses(body, not sign), self.clauses(head, sign)])
            case Iff(left, right):
                return self.conjoin(
                    self.disjoin([self.clauses(left, side), self.clauses(right, side != sign)])
                    for side in (False, True)
                )
            case Comparison("!=", first, second):
                formula, sign = Comparison("=", first, second), not sign
        number = self.numbers.setdefault(formula, len(self.numbers) + 1)
        return [(number if sign else -number,)]

    def conjoin(self, parts: Iterable[Iterable[_Clause]]) -> list[_Clause]:
        distinct: dict[frozenset[int], _Clause] = {}
        for part in parts:
            for clause in part:
                distinct.setdefault(frozenset(clause), clause)
            self.check(len(distinct), 0)
        return list(distinct.values())

    def disjoin(self, parts: Iterable[list[_Clause]]) -> list[_Clause]:
        factors, count, width = [], 1, 0
        for part in parts:
            factors.append(part)
            count, width = count * len(part), width + max(map(len, part), default=0)
            self.check(count, count * width)
        merged = (dict.fromkeys(chain.from_iterable(choice)) for choice in product(*factors))
        return self.conjoin([(tuple(clause) for clause in merged if not any(-n in clause for n in clause))])

    def check(self, clauses: int, literals: int) -> None:
        if clauses > MOST_CLAUSES or literals > MOST_CLAUSE_LITERALS:
            raise LimitError(
                f"This formula splits into over {MOST_CLAUSES:,} clauses or {MOST_CLAUSE_LITERALS:,} "
                "literals. Simplify it, or keep it as one feature by not splitting clauses.",
                self.rule.place,
            )
