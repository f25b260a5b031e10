"""Print formulas and models so that they parse back to equal ones."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from sqlmln.errors import LimitError
from sqlmln.logic.formula import (
    And,
    Atom,
    Comparison,
    Constant,
    Exists,
    ForAll,
    Formula,
    Iff,
    Implies,
    Not,
    Or,
    Shifted,
    Term,
    Variable,
    atoms,
    children,
    free_variables,
)
from sqlmln.logic.header import format_schema, format_version
from sqlmln.logic.limits import MOST_INTEGER_DIGITS
from sqlmln.logic.model import Model, Predicate, Rule
from sqlmln.logic.spelling import format_constant, format_name, format_variable, is_integer

_CONNECTIVES = {Iff: (1, " <=> "), Implies: (2, " => "), Or: (3, " v "), And: (4, " ^ ")}
_NEGATION = 5
_SHORTEST_RANGE = 5


@dataclass(frozen=True)
class _Context:
    templates: frozenset[Variable]
    scopes: tuple[Formula, ...]
    """The whole formula, then each quantified part that encloses this one."""

    def has_evident_type(self, left: Term, right: Term) -> bool:
        """Whether the atoms tell the parser the type of a comparison."""
        if isinstance(left, Constant) and isinstance(right, Constant):
            terms = (term for atom in atoms(self.scopes[0]) for term in atom.arguments)
            texts = left.text, right.text
            return {term.type for term in terms if isinstance(term, Constant) and term.text in texts} == {
                left.type
            }
        return any(self.is_typed_by_atom(term) for term in (left, right) if not isinstance(term, Constant))

    def is_typed_by_atom(self, term: Variable | Shifted) -> bool:
        variable = term.variable if isinstance(term, Shifted) else term
        binders = [
            part for part in self.scopes if isinstance(part, Exists | ForAll) and variable in part.variables
        ]
        return _is_in_atom(variable, binders[-1].body if binders else self.scopes[0])


def _is_in_atom(variable: Variable, formula: Formula) -> bool:
    if isinstance(formula, Atom):
        return variable in free_variables(formula)
    if isinstance(formula, Exists | ForAll) and variable in formula.variables:
        return False
    return any(_is_in_atom(variable, child) for child in children(formula))


def format_formula(formula: Formula, templates: Iterable[Variable] = ()) -> str:
    """The formula with no more parentheses than it needs, and `+` before its `templates`."""
    return _format(formula, _Context(frozenset(templates), (formula,)), 0, True)


def _format(formula: Formula, context: _Context, tightness: int, is_last: bool) -> str:
    """Parts that bind no tighter than `tightness` get parentheses, as do quantifiers that text follows."""
    match formula:
        case Atom(predicate, arguments):
            return f"{format_name(predicate)}({', '.join(_term(term, context) for term in arguments)})"
        case Comparison(operator, left, right):
            annotation = "" if context.has_evident_type(left, right) else f":{format_name(left.type)}"
            text = f"{_term(left, context)}{annotation} {operator} {_term(right, context)}"
            return f"({text})" if tightness == _NEGATION else text
        case Not(body):
            return "!" + _format(body, context, _NEGATION, is_last)
        case Exists(variables, body) | ForAll(variables, body):
            used = free_variables(body)
            names = ", ".join(
                format_variable(each.name) + ("" if each in used else f":{format_name(each.type)}")
                for each in variables
            )
            inner = replace(
                context, templates=context.templates - set(variables), scopes=(*context.scopes, formula)
            )
            keyword = "EXIST" if isinstance(formula, Exists) else "FORALL"
            text = f"{keyword} {names} {_format(body, inner, 0, True)}"
            return text if is_last else f"({text})"
        case And((only,)) | Or((only,)):
            return _format(only, context, tightness, is_last)
    level, connective = _CONNECTIVES[type(formula)]
    *first, last = children(formula)
    is_enclosed = level <= tightness
    parts = [_format(part, context, level, False) for part in first]
    text = connective.join([*parts, _format(last, context, level, is_last or is_enclosed)])
    return f"({text})" if is_enclosed else text


def _term(term: Term, context: _Context) -> str:
    if isinstance(term, Constant):
        return format_constant(term.text)
    if isinstance(term, Shifted):
        return f"{_term(term.variable, context)}{term.offset:+d}"
    return "+" * (term in context.templates) + format_variable(term.name)


def format_rule(rule: Rule) -> str:
    """The rule as a line of a model file."""
    text = format_formula(rule.formula, rule.templates)
    if rule.hard:
        return text + "."
    if rule.weight is not None:
        if not math.isfinite(rule.weight):
            raise LimitError(f"The weight of {text} is {rule.weight}. Make it finite, or hard.", rule.place)
        return f"{float(rule.weight)!r} {text}"
    return f"({text})" if _looks_like_declaration(rule) else text


def _looks_like_declaration(rule: Rule) -> bool:
    """`Smokes(person)` with a variable `person` is told from the declaration by parentheses."""
    formula = rule.formula
    return isinstance(formula, Atom) and all(
        not isinstance(term, Shifted)
        and term.type == (term.text if isinstance(term, Constant) else term.name)
        for term in formula.arguments
    )


def format_predicate(predicate: Predicate) -> str:
    """The predicate's declaration."""
    types = [
        format_name(name) + "!" * (index in predicate.exclusive) for index, name in enumerate(predicate.types)
    ]
    return f"{'*' * predicate.closed}{format_name(predicate.name)}({', '.join(types)})"


def format_model(model: Model) -> str:
    """The text of a model file, which loads again with nothing lost."""
    sections = [
        [format_version()],
        [format_predicate(predicate) for predicate in model.predicates.values()],
        [f"{format_name(name)} = {{{', '.join(_members(texts))}}}" for name, texts in model.listed.items()],
        [format_rule(rule) for rule in model.rules],
        [] if model.schema is None else [format_schema(model.schema)],
    ]
    return "\n\n".join("\n".join(lines) for lines in sections if lines) + "\n"


def _members(constants: Sequence[str]) -> Iterator[str]:
    """The constants in their order, with runs of integers as ranges."""

    def run_key(item: tuple[int, str]) -> int | None:
        index, text = item
        return int(text) - index if len(text) <= MOST_INTEGER_DIGITS and is_integer(text) else None

    for key, items in groupby(enumerate(constants), run_key):
        run = [text for _, text in items]
        if key is not None and len(run) >= _SHORTEST_RANGE:
            yield f"{run[0]}, ..., {run[-1]}"
        else:
            yield from map(format_constant, run)
