"""The changes that learners make to a model before they fit it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from sqlmln.errors import InputError, suggest
from sqlmln.logic.clauses import split_clauses
from sqlmln.logic.formula import Atom, Not, Variable
from sqlmln.logic.model import Model, Rule
from sqlmln.logic.templates import expand_templates

__all__ = ["add_unit_rules", "expand_templates", "split_clauses", "unit_predicate", "variable_names"]


def variable_names(types: Sequence[str]) -> tuple[Variable, ...]:
    """Distinct variables named by their types' initials: person, person, course gives p1, p2, c."""
    initials = [next((c for c in name.lower() if c.islower() and c.isidentifier()), "x") for name in types]
    totals, seen = Counter(initials), Counter[str]()
    variables = []
    for initial, type_ in zip(initials, types, strict=True):
        seen[initial] += 1
        # A lone v would read like "or".
        is_numbered = totals[initial] > 1 or initial == "v"
        variables.append(Variable(f"{initial}{seen[initial]}" if is_numbered else initial, type_))
    return tuple(variables)


def unit_predicate(rule: Rule) -> str | None:
    """The predicate of a unit formula: a soft lone literal whose arguments are distinct variables."""
    atom = rule.formula.body if isinstance(rule.formula, Not) else rule.formula
    if rule.hard or not isinstance(atom, Atom):
        return None
    variables = {term for term in atom.arguments if isinstance(term, Variable)}
    return atom.predicate if len(variables) == len(atom.arguments) else None


def add_unit_rules(model: Model, predicates: Iterable[str], per_value: bool = False) -> Model:
    """Append an unweighted unit formula for each of the predicates that has none.

    A block always has one true atom, so only `per_value` makes its formula matter: `Topic(p, +c)`.
    """
    covered = {unit_predicate(rule) for rule in model.rules}
    added = []
    for name in dict.fromkeys(predicates):
        if name not in model.predicates:
            raise InputError(f"There is no predicate {name}. {suggest(name, model.predicates)}")
        if name not in covered:
            predicate = model.predicates[name]
            variables = variable_names(predicate.types)
            templates = tuple(variables[position] for position in sorted(predicate.exclusive) if per_value)
            added.append(Rule(Atom(name, variables), templates=templates))
    return replace(model, rules=(*model.rules, *added))
