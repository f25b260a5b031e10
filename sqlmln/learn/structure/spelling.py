"""From conjunctions to formulas that read well, and back."""

import re
from collections.abc import Collection, Sequence

from sqlmln.learn.structure.conjunction import EQUALS, Conjunction, Literal, Term, heads, scored_literals
from sqlmln.learn.structure.profile import Profile
from sqlmln.logic import formula as logic
from sqlmln.logic.formula import And, Atom, Comparison, Constant, Formula, Implies, Not, Or, Variable


def as_feature(conjunction: Conjunction, profile: Profile) -> Formula:
    """The conjunction itself."""
    return _all(_formulas(conjunction, profile))


def as_clause(conjunction: Conjunction, weight: float, profile: Profile, scored: Collection[str]) -> Formula:
    """The implication that has the effect of a weighted conjunction, with a positive weight if it can."""
    choices = heads(conjunction, scored) or scored_literals(conjunction, scored)
    head = min(choices, key=lambda one: (one.positive, len(one.terms)))
    is_lone = len(scored_literals(conjunction, scored)) == 1
    conclusion = head.signed(head.positive == (is_lone and weight > 0))
    body = _in_reading_order([one for one in conjunction if one is not head], head)
    *conditions, result = _formulas([*body, conclusion], profile)
    return Implies(_all(conditions), result) if conditions else result


def as_conjunction(formula: Formula) -> Conjunction | None:
    """The literals that together make a clause false, or None if the formula is no clause."""
    numbers: dict[Variable, int] = {}

    def term(one: logic.Term) -> Term:
        if isinstance(one, logic.Shifted):
            raise _NoClauseError
        return one.text if isinstance(one, Constant) else numbers.setdefault(one, len(numbers))

    def literals(part: Formula, truth: bool) -> list[Literal]:
        match part:
            case Atom(predicate, arguments):
                return [Literal(predicate, tuple(map(term, arguments)), truth)]
            case Comparison("=" | "!=" as operator, left, right):
                return [Literal(EQUALS + left.type, (term(left), term(right)), truth == (operator == "="))]
            case Not(body):
                return literals(body, not truth)
            case Implies(body, head) if not truth:
                return literals(body, True) + literals(head, False)
            case And(parts) | Or(parts) if truth == isinstance(part, And):
                return [literal for one in parts for literal in literals(one, truth)]
        raise _NoClauseError

    try:
        return tuple(dict.fromkeys(literals(formula, False)))
    except _NoClauseError:
        return None


class _NoClauseError(Exception):
    pass


def _all(parts: Sequence[Formula]) -> Formula:
    return parts[0] if len(parts) == 1 else And(tuple(parts))


def _in_reading_order(body: list[Literal], head: Literal) -> list[Literal]:
    """Follow the chain that starts at the head's first variable, with each test as soon as it can be made."""
    ordered: list[Literal] = []
    reached = list(head.variables[:1])

    def rank(literal: Literal) -> tuple[bool, bool, bool, int]:
        unseen = sum(one not in reached for one in literal.variables)
        is_apart = unseen == len(literal.variables)
        return literal.is_equality, is_apart, bool(unseen) and not literal.positive, unseen

    while body:
        ordered.append(min(body, key=rank))
        body.remove(ordered[-1])
        reached += ordered[-1].variables
    return ordered


def _names(types: Sequence[str]) -> list[str]:
    """A variable is named after its type's last word, which tells `order_payment` from `order`."""
    words = [[*re.findall(r"[a-z]{2,}", name.lower())[-1:], "x"][0] for name in types]
    return [
        word if words.count(word) == 1 else f"{word}{words[: place + 1].count(word)}"
        for place, word in enumerate(words)
    ]


def _formulas(literals: Sequence[Literal], profile: Profile) -> list[Formula]:
    types = profile.term_types(literals)
    names = dict(zip(types, _names(list(types.values())), strict=True))
    formulas: list[Formula] = []
    for literal in literals:
        pairs = zip(literal.terms, profile.types(literal), strict=True)
        terms = [
            Constant(one, kind) if isinstance(one, str) else Variable(names[one], kind) for one, kind in pairs
        ]
        if literal.is_equality:
            left, right = sorted(terms, key=lambda one: (isinstance(one, Constant), repr(one)))
            formulas.append(Comparison("=" if literal.positive else "!=", left, right))
        else:
            atom = Atom(literal.predicate, tuple(terms))
            formulas.append(atom if literal.positive else Not(atom))
    return formulas
