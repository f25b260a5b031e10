"""First-order formulas. Every term carries its type, so a formula means the same wherever it goes."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Variable:
    name: str
    type: str


@dataclass(frozen=True)
class Constant:
    text: str
    type: str


@dataclass(frozen=True)
class Shifted:
    """`i+1`. An atom is false where the sum is not a constant of the type."""

    variable: Variable
    offset: int

    @property
    def type(self) -> str:
        return self.variable.type


Term = Variable | Constant | Shifted
Operator = Literal["=", "!=", "<", "<=", ">", ">="]


@dataclass(frozen=True)
class Atom:
    predicate: str
    arguments: tuple[Term, ...]


@dataclass(frozen=True)
class Comparison:
    operator: Operator
    left: Term
    right: Term


@dataclass(frozen=True)
class Not:
    body: Formula


@dataclass(frozen=True)
class And:
    parts: tuple[Formula, ...]


@dataclass(frozen=True)
class Or:
    parts: tuple[Formula, ...]


@dataclass(frozen=True)
class Implies:
    body: Formula
    head: Formula


@dataclass(frozen=True)
class Iff:
    left: Formula
    right: Formula


@dataclass(frozen=True)
class Exists:
    variables: tuple[Variable, ...]
    body: Formula


@dataclass(frozen=True)
class ForAll:
    variables: tuple[Variable, ...]
    body: Formula


Formula = Atom | Comparison | Not | And | Or | Implies | Iff | Exists | ForAll


def children(formula: Formula) -> tuple[Formula, ...]:
    match formula:
        case Atom() | Comparison():
            return ()
        case And(parts) | Or(parts):
            return parts
        case Implies(left, right) | Iff(left, right):
            return left, right
        case _:
            return (formula.body,)


def walk(formula: Formula) -> Iterator[Formula]:
    """The formula and all its parts, from left to right."""
    yield formula
    for child in children(formula):
        yield from walk(child)


def atoms(formula: Formula) -> list[Atom]:
    return [part for part in walk(formula) if isinstance(part, Atom)]


def terms(formula: Formula) -> tuple[Term, ...]:
    """The terms of an atom or comparison. Other formulas have none of their own."""
    if isinstance(formula, Atom):
        return formula.arguments
    return (formula.left, formula.right) if isinstance(formula, Comparison) else ()


def free_variables(formula: Formula) -> tuple[Variable, ...]:
    """The variables that no quantifier binds, in order of first appearance."""
    own = [term.variable if isinstance(term, Shifted) else term for term in terms(formula)]
    found = [term for term in own if isinstance(term, Variable)]
    found += [variable for child in children(formula) for variable in free_variables(child)]
    bound = formula.variables if isinstance(formula, Exists | ForAll) else ()
    return tuple(variable for variable in dict.fromkeys(found) if variable not in bound)


def substitute(formula: Formula, values: Mapping[Variable, Variable | Constant]) -> Formula:
    """Replace free variables. The caller sees to it that no quantifier captures a new one."""

    def replace(term: Term) -> Term:
        if not isinstance(term, Shifted):
            return values.get(term, term) if isinstance(term, Variable) else term
        base = values.get(term.variable, term.variable)
        if isinstance(base, Variable):
            return Shifted(base, term.offset)
        return Constant(str(int(base.text) + term.offset), base.type)

    match formula:
        case Atom(predicate, arguments):
            return Atom(predicate, tuple(map(replace, arguments)))
        case Comparison(operator, left, right):
            return Comparison(operator, replace(left), replace(right))
        case And(parts) | Or(parts):
            return type(formula)(tuple(substitute(part, values) for part in parts))
        case Implies(first, second) | Iff(first, second):
            return type(formula)(substitute(first, values), substitute(second, values))
        case Not(body):
            return Not(substitute(body, values))
        case _:
            free = {
                variable: value for variable, value in values.items() if variable not in formula.variables
            }
            return type(formula)(formula.variables, substitute(formula.body, free))
