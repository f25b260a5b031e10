"""What the search moves among. A clause is held as the conjunction that makes it false.

These are plain tuples, because a search makes and compares hundreds of thousands of them.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import chain, groupby, permutations, product
from typing import NamedTuple

Term = int | str
"""A variable's number from 0, a constant's text, or below 0 a key that is grouped by and never renamed."""

EACH = -1
"""Stands for each constant of a small type in turn, so that one query serves them all."""

EQUALS = "="
"""An equality's predicate is this mark and then its type."""


class Literal(NamedTuple):
    predicate: str
    terms: tuple[Term, ...]
    positive: bool = True

    @property
    def variables(self) -> tuple[int, ...]:
        return _variables(self.terms)

    @property
    def is_equality(self) -> bool:
        return self.predicate.startswith(EQUALS)

    def signed(self, positive: bool) -> "Literal":
        return Literal(self.predicate, self.terms, positive)

    def substitute(self, values: Mapping[Term, Term]) -> "Literal":
        return Literal(self.predicate, tuple(map(values.get, self.terms, self.terms)), self.positive)


Conjunction = tuple[Literal, ...]


@lru_cache(maxsize=10_000)
def _variables(terms: tuple[Term, ...]) -> tuple[int, ...]:
    return tuple(term for term in terms if isinstance(term, int) and term >= 0)


def variables_in(literals: Iterable[Literal]) -> list[int]:
    return list(dict.fromkeys(chain.from_iterable([_variables(literal.terms) for literal in literals])))


def unsigned(conjunction: Conjunction) -> Conjunction:
    """The pattern that a conjunction shares with its sign variants."""
    return canonical(tuple(literal.signed(True) for literal in conjunction))


@lru_cache(maxsize=200_000)
def canonical(conjunction: Conjunction) -> Conjunction:
    """The one spelling of all the conjunctions that differ only in order and in their variables' names."""
    uses = Counter[Term](variable for literal in conjunction for variable in literal.variables)

    def shape(literal: Literal) -> tuple[object, ...]:
        places = [(uses[term], "") if term in uses else (0, repr(term)) for term in literal.terms]
        # Equalities come last, so that their sides are numbered by then and can be put in order.
        is_equality = literal.is_equality
        return is_equality, literal.predicate, literal.positive, sorted(places) if is_equality else places

    shapes = {literal: shape(literal) for literal in conjunction}
    ties = [list(group) for _, group in groupby(sorted(shapes, key=shapes.__getitem__), shapes.__getitem__)]
    spellings = [_renumbered(chain(*order)) for order in product(*map(permutations, ties))]
    return spellings[0] if len(spellings) == 1 else min(spellings, key=repr)


def _renumbered(literals: Iterable[Literal]) -> Conjunction:
    numbers: dict[Term, Term] = {}
    renamed = []
    for literal in literals:
        for variable in literal.variables:
            numbers.setdefault(variable, len(numbers))
        one = literal.substitute(numbers)
        renamed.append(one._replace(terms=tuple(sorted(one.terms, key=repr))) if one.is_equality else one)
    return tuple(renamed)


def components(literals: Iterable[Literal]) -> list[Conjunction]:
    """The groups of literals that variables connect."""
    groups: list[tuple[set[int], Conjunction]] = []
    for literal in literals:
        reach: set[int] = set(literal.variables)
        members: Conjunction = (literal,)
        for group in [group for group in groups if not reach.isdisjoint(group[0])]:
            groups.remove(group)
            reach, members = reach | group[0], group[1] + members
        groups.append((reach, members))
    return [members for _, members in groups]


def scored_literals(conjunction: Conjunction, scored: Collection[str]) -> list[Literal]:
    return [literal for literal in conjunction if literal.predicate in scored]


def normal(conjunction: Conjunction, scored: Collection[str]) -> Conjunction:
    """The canonical form, with a lone scored literal positive: its sign only negates the weight."""
    if len(scored_literals(conjunction, scored)) == 1:
        conjunction = tuple(one.signed(one.positive or one.predicate in scored) for one in conjunction)
    return canonical(conjunction)


def heads(conjunction: Conjunction, scored: Collection[str]) -> list[Literal]:
    """The scored literals from which true atoms lead to every variable.

    Without one, a clause counts the constants that something is false of. That measures the size of a domain,
    which does not carry over to other data.
    """
    links = [one for one in conjunction if one.positive and not one.is_equality]
    same = [set(one.terms) for one in conjunction if one.positive and one.is_equality]
    everything = len(variables_in(conjunction))
    found, choices = [], scored_literals(conjunction, scored)
    # Each scored literal is flipped in its turn, so none may leave another's variable free.
    if len(variables_in(links)) < everything and any(len(set(one.variables)) < everything for one in choices):
        return []
    for head in choices:
        reached = max((variables_in(group) for group in components([head, *links])), key=len)
        # Any other equality that holds is a longer way to repeat a variable.
        if len(reached) == everything and all(sides <= set(head.terms) for sides in same):
            found.append(head)
    return found


def edits(conjunction: Conjunction, scored: Collection[str]) -> Iterator[Conjunction]:
    """The clauses with one literal removed, or one sign flipped."""
    for place, literal in enumerate(conjunction):
        rest = conjunction[:place] + conjunction[place + 1 :]
        for edited in rest, (*rest, literal.signed(not literal.positive)):
            if len(components(edited)) == 1 and heads(edited, scored):
                yield normal(edited, scored)
