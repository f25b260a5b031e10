"""Random formulas, with awkward names, and their truth by the definition."""

import operator
from itertools import product

from hypothesis import strategies as st

from sqlmln.logic.formula import (
    And,
    Atom,
    Comparison,
    Constant,
    Exists,
    ForAll,
    Iff,
    Implies,
    Not,
    Or,
    Shifted,
    Variable,
)
from sqlmln.logic.model import Predicate

any_text = st.text(st.characters(exclude_categories=())) | st.text('\\"`*/ \n\r|un0,().v', max_size=8)
PREDICATES = {
    predicate.name: predicate
    for predicate in [
        Predicate("v", ("v",)),
        Predicate("V", ("v", "step"), (1,)),
        Predicate("EXIST", ("step",), closed=True),
        Predicate("order `lines`", ("ग्राहक", "v")),
    ]
}
_VARIABLES = {"v": ["v", "v1", "exist"], "step": ["step", "i'", "inf"], "ग्राहक": ["X", "é"]}
_OPERATORS = {"=": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}


def variables(type_):
    return st.sampled_from([Variable(name, type_) for name in _VARIABLES[type_]])


def formulas(texts=any_text, integers=st.integers(-3, 3)):  # noqa: B008
    def terms(type_):
        if type_ != "step":
            return variables(type_) | st.builds(Constant, texts, st.just(type_))
        constants = st.builds(Constant, integers.map(str), st.just(type_))
        return variables(type_) | constants | st.builds(Shifted, variables(type_), st.integers(-2, 2))

    def compound(parts):
        several = st.lists(parts, min_size=2, max_size=3).map(tuple)
        bound = st.lists(st.one_of(*map(variables, _VARIABLES)), min_size=1, max_size=2, unique=True).map(
            tuple
        )
        return st.one_of(
            st.builds(Not, parts),
            *(st.builds(kind, several) for kind in (And, Or)),
            *(st.builds(kind, parts, parts) for kind in (Implies, Iff)),
            *(st.builds(kind, bound, parts) for kind in (Exists, ForAll)),
        )

    leaves = st.one_of(
        *(
            st.builds(Atom, st.just(each.name), st.tuples(*map(terms, each.types)))
            for each in PREDICATES.values()
        ),
        st.builds(Comparison, st.sampled_from(["=", "!="]), terms("v"), terms("v")),
        st.builds(Comparison, st.sampled_from(list(_OPERATORS)), terms("step"), terms("step")),
    )
    return st.recursive(leaves, compound, max_leaves=8)


DOMAINS = {"v": ["A", "B"], "step": ["0", "1"], "ग्राहक": ["A", "B"]}
small_formulas = formulas(st.sampled_from("AB"), st.integers(0, 1))
worlds = st.sets(
    st.sampled_from(
        [(name, *row) for name, each in PREDICATES.items() for row in product(*map(DOMAINS.get, each.types))]
    )
)


def groundings(bound):
    return [dict(zip(bound, row, strict=True)) for row in product(*(DOMAINS[each.type] for each in bound))]


def holds(formula, world, values):
    def value(term):
        if isinstance(term, Shifted):
            return str(int(values[term.variable]) + term.offset)
        return term.text if isinstance(term, Constant) else values[term]

    match formula:
        case Atom(name, arguments):
            return (name, *map(value, arguments)) in world
        case Comparison(symbol, left, right):
            kind = int if left.type == "step" else str
            return getattr(operator, _OPERATORS[symbol])(kind(value(left)), kind(value(right)))
        case Not(body):
            return not holds(body, world, values)
        case And(parts) | Or(parts):
            return (all if isinstance(formula, And) else any)(holds(part, world, values) for part in parts)
        case Implies(body, head):
            return holds(body, world, values) <= holds(head, world, values)
        case Iff(left, right):
            return holds(left, world, values) == holds(right, world, values)
    cases = (holds(formula.body, world, values | more) for more in groundings(formula.variables))
    return any(cases) if isinstance(formula, Exists) else all(cases)
