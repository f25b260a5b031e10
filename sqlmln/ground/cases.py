"""Splitting a formula into disjoint cases: what the evidence settles, and the literals that stay open."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

from sqlmln.errors import LimitError
from sqlmln.logic.formula import (
    And,
    Atom,
    Constant,
    Exists,
    ForAll,
    Formula,
    Iff,
    Implies,
    Not,
    Or,
    Shifted,
    Variable,
    atoms,
    free_variables,
)
from sqlmln.logic.model import Rule
from sqlmln.sql.algebra import ONE, ZERO, Argument, Expression, add, multiply, positive, rename
from sqlmln.sql.evidence import Evidence
from sqlmln.sql.planner import Planner

_MOST_CASES = 4_096


@dataclass(frozen=True, eq=False)
class NoWitness:
    """That none of the `witnesses` holds, for a setting of a quantifier's free `variables`."""

    variables: tuple[Variable, ...]
    bound: tuple[Variable, ...]
    witnesses: Sequence["Case"]
    unsettled: Expression


@dataclass(frozen=True)
class Literal:
    """An unknown atom of the predicate of this name, or a quantified part that the evidence leaves open."""

    subject: str | NoWitness
    arguments: tuple[Argument, ...]
    truth: bool


@dataclass(frozen=True)
class Case:
    """The groundings at which `condition` is 1 and the literals are open. Their conjunction is left."""

    condition: Expression
    literals: tuple[Literal, ...] = ()

    @property
    def keys(self) -> list[Variable]:
        arguments = (argument for literal in self.literals for argument in literal.arguments)
        return list(dict.fromkeys(one for one in arguments if isinstance(one, Variable)))


def has_unknown(evidence: Evidence, name: str) -> bool:
    facts = evidence.facts[name]
    return facts.stated is not None or (facts.unknown is not None and facts.unknown.rows > 0)


class Splitter:
    def __init__(self, planner: Planner) -> None:
        self.planner, self.evidence = planner, planner.evidence
        self._quantified: dict[Formula, tuple[Expression, NoWitness]] = {}

    def split(self, rule: Rule) -> tuple[int, list[Case]]:
        """A rule's count, but for a constant, is this sign times the cases'. A hard rule forbids them."""
        if rule.hard:
            return -1, self.cases(rule.formula, False)
        sides = []
        for sign in -1, 1:
            try:
                sides.append((sign, [case for case in self.cases(rule.formula, sign > 0) if case.literals]))
            except LimitError:
                if sign > 0 and not sides:
                    raise
        return min(sides, key=lambda side: len(side[1]))

    def unknown(self, name: str, arguments: Sequence[Argument]) -> Expression:
        if not has_unknown(self.evidence, name):
            return ZERO
        stated = self.evidence.facts[name].stated
        return ONE if stated and not stated.rows else ONE - self.planner.is_known(name, arguments)

    def is_open(self, literal: Literal) -> Expression:
        if isinstance(literal.subject, str):
            return self.unknown(literal.subject, literal.arguments)
        return rename(
            literal.subject.unsettled, dict(zip(literal.subject.variables, literal.arguments, strict=True))
        )

    def cases(self, formula: Formula, truth: bool) -> list[Case]:
        """The disjoint ways in which a formula has this truth value."""
        if self._is_settled(formula):
            value = self.planner.truth(formula)
            return _possible(Case(value if truth else ONE - value))
        match formula:
            case Not(body):
                return self.cases(body, not truth)
            case Implies(body, head):
                return self.cases(Or((Not(body), head)), truth)
            case Iff(left, right):
                agree = _both(self.cases(left, True), self.cases(right, truth))
                return agree + _both(self.cases(left, False), self.cases(right, not truth))
            case And(parts) | Or(parts):
                if truth == isinstance(formula, And):
                    return reduce(_both, (self.cases(part, truth) for part in parts))
                first, *rest = sorted(parts, key=lambda part: not self._is_settled(part))
                later = self.cases(type(formula)(tuple(rest)), truth) if rest else []
                return self.cases(first, truth) + (
                    _both(self.cases(first, not truth), later) if later else []
                )
            case ForAll(variables, body):
                return self.cases(Exists(variables, Not(body)), not truth)
            case Exists():
                witnessed, part = self._exists(formula)
                settled = witnessed if truth else (ONE - witnessed) * (ONE - part.unsettled)
                return _possible(Case(settled), Case(ONE, (Literal(part, part.variables, not truth),)))
        assert isinstance(formula, Atom)
        return self._atom(formula, truth)

    def _is_settled(self, formula: Formula) -> bool:
        return not any(has_unknown(self.evidence, atom.predicate) for atom in atoms(formula))

    def _atom(self, atom: Atom, truth: bool) -> list[Case]:
        arguments: list[Argument] = []
        shifts: list[Expression] = []
        for term in atom.arguments:
            if isinstance(term, Shifted):
                arguments.append(Variable(f"#{term.variable.name}{term.offset:+}", term.type))
                shifts.append(
                    self.planner.catalogue.shift(term.type, term.offset, term.variable, arguments[-1])
                )
            else:
                arguments.append(self.evidence.key(term) if isinstance(term, Constant) else term)
        true = self.planner.truth(atom) if self.evidence.facts[atom.predicate].true.rows else ZERO
        settled = true if truth else (ONE - true) * (ONE - self.planner.atom(atom, self.unknown))
        return _possible(
            Case(settled), Case(multiply(shifts), (Literal(atom.predicate, tuple(arguments), truth),))
        )

    def _exists(self, formula: Exists) -> tuple[Expression, NoWitness]:
        """Whether the evidence holds a witness, and the part that is left where it holds none."""
        if formula not in self._quantified:
            free, cases = free_variables(formula), self.cases(formula.body, True)

            def any_of(some: Sequence[Case]) -> Expression:
                counts = []
                for case in some:
                    summed = dict.fromkeys(
                        [*formula.variables, *(one for one in case.keys if one not in free)]
                    )
                    rows = multiply([case.condition, *map(self.is_open, case.literals)])
                    counts.append((self.planner.sum_out(rows, summed), 1))
                return positive(add(counts))

            witnesses = [case for case in cases if case.literals]
            witnessed = any_of([case for case in cases if not case.literals])
            unsettled = (ONE - witnessed) * any_of(witnesses)
            self._quantified[formula] = witnessed, NoWitness(free, formula.variables, witnesses, unsettled)
        return self._quantified[formula]


def _possible(*cases: Case) -> list[Case]:
    return [case for case in cases if case.condition != ZERO]


def _both(first: Sequence[Case], second: Sequence[Case]) -> list[Case]:
    if len(first) * len(second) > _MOST_CASES:
        raise LimitError(
            "The formula has too many atoms that may be unknown. Split it into shorter formulas."
        )
    found = []
    for left in first:
        opposed = {Literal(one.subject, one.arguments, not one.truth) for one in left.literals}
        for right in second:
            if opposed.isdisjoint(right.literals):
                literals = tuple(dict.fromkeys((*left.literals, *right.literals)))
                found += _possible(Case(left.condition * right.condition, literals))
    return found
