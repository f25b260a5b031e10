"""The slow, plain way to every number: try each grounding, and flip each atom."""

import itertools
import math
import operator
from dataclasses import dataclass, replace

from sqlmln.logic.formula import (
    And,
    Atom,
    Comparison,
    Constant,
    Exists,
    Iff,
    Implies,
    Not,
    Or,
    Shifted,
    children,
    free_variables,
)

ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


@dataclass(frozen=True)
class World:
    domains: dict
    """For each type, its constants."""
    stated: dict
    """For some (predicate, arguments): True, False, or None for unknown."""
    predicates: dict
    open_world: frozenset = frozenset()

    def atoms(self, name):
        return [
            (name, args)
            for args in itertools.product(*(self.domains[t] for t in self.predicates[name].types))
        ]

    def block(self, atom):
        """The atoms among which exactly one is true."""
        exclusive = self.predicates[atom[0]].exclusive
        return [
            other
            for other in self.atoms(atom[0])
            if all(
                place in exclusive or a == b
                for place, (a, b) in enumerate(zip(atom[1], other[1], strict=True))
            )
        ]

    def value(self, atom):
        name, arguments = atom
        predicate = self.predicates[name]
        if any(a not in self.domains[t] for a, t in zip(arguments, predicate.types, strict=True)):
            return False
        if self.stated.get(atom) is not None:
            return self.stated[atom]
        if predicate.exclusive:
            return False if any(self.stated.get(other) for other in self.block(atom)) else None
        return None if atom in self.stated or name in self.open_world else False

    def setting(self, values):
        return replace(self, stated=self.stated | values)


def bindings(variables, world):
    for constants in itertools.product(*(world.domains[variable.type] for variable in variables)):
        yield dict(zip(variables, constants, strict=True))


def constant_of(term, binding):
    if isinstance(term, Shifted):
        return str(int(binding[term.variable]) + term.offset)
    return term.text if isinstance(term, Constant) else binding[term]


def holds(formula, world, binding):
    """True or False; or None if the grounding touches an unknown atom."""
    if isinstance(formula, Atom):
        return world.value(
            (formula.predicate, tuple(constant_of(term, binding) for term in formula.arguments))
        )
    if isinstance(formula, Comparison):
        left, right = constant_of(formula.left, binding), constant_of(formula.right, binding)
        if formula.operator in ORDERS:
            return ORDERS[formula.operator](int(left), int(right))
        return (left == right) == (formula.operator == "=")
    if isinstance(formula, Not | And | Or | Implies | Iff):
        parts = [holds(part, world, binding) for part in children(formula)]
    else:
        parts = [holds(formula.body, world, binding | inner) for inner in bindings(formula.variables, world)]
    if None in parts:
        return None
    if isinstance(formula, Not):
        return not parts[0]
    if isinstance(formula, Implies):
        return not parts[0] or parts[1]
    if isinstance(formula, Iff):
        return parts[0] == parts[1]
    return any(parts) if isinstance(formula, Or | Exists) else all(parts)


def groundings(formula, world, outcome):
    """The groundings that are True, False or None."""
    variables = free_variables(formula)
    return [tuple(b.values()) for b in bindings(variables, world) if holds(formula, world, b) is outcome]


def count(formula, worlds, outcome=True):
    return sum(len(groundings(formula, world, outcome)) for world in worlds)


def variables(world, name):
    """For each known atom or block of a predicate: the worlds in which it has each of its other values."""
    for atom in world.atoms(name):
        value = world.value(atom)
        if not world.predicates[name].exclusive:
            if value is not None:
                yield [world.setting({atom: not value})]
        elif value:
            yield [world.setting({atom: False, other: True}) for other in world.block(atom) if other != atom]


def pseudo_log_likelihood(rules, worlds, names):
    """By predicate: the sum of log P(value | all other atoms), and the number of its terms."""

    def score(world):
        return sum(rule.weight * count(rule.formula, [world]) for rule in rules if not rule.hard)

    def broken(world):
        return sum(count(rule.formula, [world], False) for rule in rules if rule.hard)

    results = {}
    for name in names:
        terms = []
        for world in worlds:
            own, own_broken = score(world), broken(world)
            for others in variables(world, name):
                odds = [math.exp(score(other) - own) for other in others if broken(other) <= own_broken]
                terms.append(-math.log1p(sum(odds)))
        results[name] = sum(terms), len(terms)
    return results
