"""Expand `+` variables into one rule for each constant."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from itertools import product
from operator import eq, ge, gt, le, lt, ne

from sqlmln.errors import InputError, LimitError
from sqlmln.logic.formula import (
    And,
    Atom,
    Comparison,
    Constant,
    Formula,
    Iff,
    Implies,
    Not,
    Or,
    Shifted,
    Term,
    Variable,
    free_variables,
    substitute,
    terms,
    walk,
)
from sqlmln.logic.limits import MOST_INTEGER_DIGITS, MOST_TEMPLATE_RULES
from sqlmln.logic.model import Rule
from sqlmln.logic.spelling import is_integer

_OPERATORS: dict[str, Callable[[int, int], bool]] = {"=": eq, "!=": ne, "<": lt, "<=": le, ">": gt, ">=": ge}


def expand_templates(rule: Rule, constants: Mapping[str, Sequence[str]]) -> list[Rule]:
    """One rule for each choice of `constants` (by type) for the `+` variables. The last varies fastest."""
    if not rule.templates:
        return [rule]
    sizes = [len(constants.get(variable.type, ())) for variable in rule.templates]
    if math.prod(sizes) > MOST_TEMPLATE_RULES:
        factors = " × ".join(
            f"{size:,} for +{each.name}" for size, each in zip(sizes, rule.templates, strict=True)
        )
        raise LimitError(
            f"This template stands for over {MOST_TEMPLATE_RULES:,} formulas ({factors}). "
            "Remove a +, or keep only the common constants.",
            rule.place,
        )
    choices = [
        [Constant(text, each.type) for text in constants.get(each.type, ())] for each in rule.templates
    ]
    domains = _summed_domains(rule, constants)
    rules = []
    for choice in product(*choices):
        values = dict(zip(rule.templates, choice, strict=True))
        formula = _settle_sums(rule.formula, values, domains) if domains else rule.formula
        rules.append(Rule(substitute(formula, values), rule.weight, rule.hard, (), rule.place))
    return rules


def _summed_domains(rule: Rule, constants: Mapping[str, Sequence[str]]) -> dict[str, set[str]]:
    """The constants of each type that has a `+` variable in a sum."""
    sums = [term for part in walk(rule.formula) for term in terms(part) if isinstance(term, Shifted)]
    domains = {
        term.type: set(constants.get(term.type, ())) for term in sums if term.variable in rule.templates
    }
    for type_, texts in domains.items():
        if odd := [text for text in texts if len(text) > MOST_INTEGER_DIGITS or not is_integer(text)]:
            message = f"Sums need integers, but the type {type_} has the constant {min(odd)}. Remove the sum."
            raise InputError(message, rule.place)
    return domains


def _settle_sums(
    formula: Formula, values: Mapping[Variable, Constant], domains: Mapping[str, Collection[str]]
) -> Formula:
    """Remove the sums that leave their domain: once written as constants, they would enlarge it."""
    match formula:
        case Atom() | Comparison():
            for term in terms(formula):
                is_sum = isinstance(term, Shifted) and term.variable in values
                if is_sum and str(_value(term, values)) not in domains[term.type]:
                    assert isinstance(term, Shifted)
                    return _without_sum(formula, term, values)
            return formula
        case And(parts) | Or(parts):
            return type(formula)(tuple(_settle_sums(part, values, domains) for part in parts))
        case Implies(left, right) | Iff(left, right):
            return type(formula)(_settle_sums(left, values, domains), _settle_sums(right, values, domains))
        case Not(body):
            return Not(_settle_sums(body, values, domains))
    free = {variable: value for variable, value in values.items() if variable not in formula.variables}
    return replace(formula, body=_settle_sums(formula.body, free, domains))


def _without_sum(literal: Atom | Comparison, term: Shifted, values: Mapping[Variable, Constant]) -> Formula:
    constant = values[term.variable]
    if isinstance(literal, Atom):
        # The atom's other variables stay, or the formula would have fewer groundings.
        never = [Comparison("!=", one, one) for one in free_variables(literal) if one not in values]
        return And(tuple(never)) if len(never) > 1 else (*never, Comparison("!=", constant, constant))[0]
    left, right = _value(literal.left, values), _value(literal.right, values)
    if left is not None and right is not None:
        return Comparison("=" if _OPERATORS[literal.operator](left, right) else "!=", constant, constant)
    # i+1 < j is i < j-1.
    other = literal.left if left is None else literal.right
    assert not isinstance(other, Constant)
    variable, offset = (other.variable, other.offset) if isinstance(other, Shifted) else (other, 0)
    moved = Shifted(variable, offset - term.offset)
    return Comparison(literal.operator, *((moved, constant) if left is None else (constant, moved)))


def _value(term: Term, values: Mapping[Variable, Constant]) -> int | None:
    if isinstance(term, Shifted):
        return int(values[term.variable].text) + term.offset if term.variable in values else None
    constant = values.get(term) if isinstance(term, Variable) else term
    return None if constant is None else int(constant.text)
