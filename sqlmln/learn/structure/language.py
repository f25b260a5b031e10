"""The patterns that the search may try: well-typed, connected conjunctions whose signs are still open."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import combinations, product

from sqlmln.learn.structure.conjunction import (
    EACH,
    EQUALS,
    Conjunction,
    Literal,
    Term,
    canonical,
    heads,
    scored_literals,
    unsigned,
    variables_in,
)
from sqlmln.learn.structure.profile import Profile

_NEW = -2
_MOST_NEGATED = 3


@dataclass(frozen=True)
class Language:
    profile: Profile
    scored: Collection[str]
    max_literals: int
    max_variables: int

    @property
    def literal_cost(self) -> float:
        """The nats that it takes to name a literal's predicate. Even a few offer many arguments."""
        return math.log(max(len(self.usable), 10))

    @cached_property
    def usable(self) -> list[str]:
        """The predicates that can tell one atom from another, and that equality doesn't stand for."""
        return [name for name, shape in self.profile.shapes.items() if shape.facts and not shape.is_identity]

    def units(self) -> list[Conjunction]:
        sizes = {name: len(self.profile.predicates[name].types) for name in self.scored}
        return [(Literal(name, tuple(range(size))),) for name, size in sizes.items()]

    def with_constants(self, unit: Conjunction) -> Iterator[Conjunction]:
        """A unit pattern with a constant for one argument. A block has one for each value already."""
        (literal,) = unit
        predicate = self.profile.predicates[literal.predicate]
        for place, name in enumerate(predicate.types):
            if name in self.profile.categories and place not in predicate.exclusive:
                yield canonical((literal.substitute({place: EACH}),))

    def refinements(self, conjunction: Conjunction) -> Iterator[Conjunction]:
        """The patterns with one more literal."""
        pattern = unsigned(self._reopened(conjunction))
        if len(pattern) >= self.max_literals:
            return
        for literal in self.additions(pattern):
            # Long chains are the paths' job. Here a long clause only gets conditions on what it has.
            is_aside = len(pattern) > 2 and len({*literal.terms}.difference(variables_in(pattern))) > 1
            if not is_aside and not self._says_nothing(literal, pattern):
                yield canonical((*pattern, literal))
        types = self.profile.term_types(pattern)
        for left, right in combinations(variables_in(pattern), 2):
            equality = Literal(EQUALS + types[left], (left, right))
            if types[left] == types[right] and equality not in pattern:
                yield canonical((*pattern, equality))

    def additions(self, pattern: Conjunction, through: Collection[int] | None = None) -> Iterator[Literal]:
        """The atoms that share a variable with a pattern: any, or one of those `through`."""
        if any(one.predicate not in self.usable for one in pattern if not one.is_equality):
            return
        old = variables_in(pattern)
        types, room = self.profile.term_types(pattern), self.max_variables - len(old)
        required = set(old if through is None else through)
        categories = () if EACH in types else self.profile.categories
        for name in self.usable:
            options = [
                [*(one for one in old if types[one] == kind), _NEW, *[EACH] * (kind in categories)]
                for kind in self.profile.predicates[name].types
            ]
            for terms in product(*options):
                named = [term for term in terms if term != _NEW]
                if required.isdisjoint(named) or len(set(named)) < len(named) or terms.count(_NEW) > room:
                    continue
                numbers = iter(range(len(old), len(old) + len(terms)))
                literal = Literal(name, tuple(next(numbers) if term == _NEW else term for term in terms))
                if not self._repeats(literal, pattern):
                    yield literal

    def variants(self, pattern: Conjunction) -> list[tuple[bool, ...]]:
        """The signs that make distinct clauses of a pattern, those with the fewest negations first."""
        types, choices = self.profile.term_types(pattern), _signs(pattern, frozenset(self.scored))
        if not any(types[one] in self.profile.categories for one in variables_in(pattern)):
            return choices
        return [signs for signs in choices if self.is_local(tuple(map(Literal.signed, pattern, signs)))]

    def is_local(self, conjunction: Conjunction) -> bool:
        """Whether true atoms lead from a scored atom to every variable without passing through a category.

        All who share a category are no neighbourhood: their number measures the size of the data.
        """
        types = self.profile.term_types(conjunction)
        things = {one for one in variables_in(conjunction) if types[one] not in self.profile.categories}
        links = [
            things.intersection(one.terms) for one in conjunction if one.positive and not one.is_equality
        ]
        for head in scored_literals(conjunction, self.scored):
            # An atom of categories alone has no other neighbours.
            reached = things.intersection(head.terms) or things
            for _ in links:
                reached = reached.union(*(link for link in links if link & reached))
            if reached == things:
                return True
        return False

    def open_values(self, pattern: Conjunction) -> Sequence[Term]:
        """The variables for a block's value, if nothing else mentions them. Constants take their place."""
        head = self._lone_block(pattern)
        if head is None:
            return []
        values = [head.terms[place] for place in self.profile.predicates[head.predicate].exclusive]
        terms = [term for literal in pattern for term in literal.terms]
        return values if all(one in head.variables and terms.count(one) == 1 for one in values) else []

    def _lone_block(self, conjunction: Conjunction) -> Literal | None:
        head, *others = scored_literals(conjunction, self.scored)
        return head if self.profile.predicates[head.predicate].exclusive and not others else None

    def _reopened(self, conjunction: Conjunction) -> Conjunction:
        """A clause about one value of a block, widened to all, since they share their counts."""
        head = self._lone_block(conjunction)
        if head is None:
            return conjunction
        exclusive, first = self.profile.predicates[head.predicate].exclusive, len(variables_in(conjunction))
        terms = [
            first + place if place in exclusive and isinstance(term, str) else term
            for place, term in enumerate(head.terms)
        ]
        return tuple(Literal(head.predicate, tuple(terms)) if one is head else one for one in conjunction)

    def _repeats(self, literal: Literal, pattern: Conjunction) -> bool:
        """Whether the pattern has this atom, or has the one value that its other arguments allow."""
        determined = self.profile.shapes[literal.predicate].determined
        for other in (one for one in pattern if one.predicate == literal.predicate):
            differing = [n for n, term in enumerate(literal.terms) if term != other.terms[n]]
            if not differing or (len(differing) == 1 and differing[0] in determined):
                return True
        return False

    def _says_nothing(self, literal: Literal, pattern: Conjunction) -> bool:
        """Whether an atom only names a value that every constant has exactly one of."""
        shape, old = self.profile.shapes[literal.predicate], variables_in(pattern)
        new = [place for place, term in enumerate(literal.terms) if term not in old]
        if len(new) != 1 or new[0] not in shape.determined or literal.terms[new[0]] == EACH:
            return False
        sizes = [
            self.profile.sizes[name] for n, name in enumerate(self.profile.types(literal)) if n not in new
        ]
        return shape.facts >= math.prod(sizes) * self.profile.worlds - 0.5


@lru_cache(maxsize=50_000)
def _signs(pattern: Conjunction, scored: frozenset[str]) -> list[tuple[bool, ...]]:
    lone = len(scored_literals(pattern, scored)) == 1
    options = [[True] if lone and one.predicate in scored else [True, False] for one in pattern]
    found: dict[Conjunction, tuple[bool, ...]] = {}
    has_twins = len({one.predicate for one in pattern}) < len(pattern)
    for signs in sorted(product(*options), key=lambda signs: signs.count(False)):
        signed = tuple(map(Literal.signed, pattern, signs))
        if signs.count(False) <= _MOST_NEGATED and heads(signed, scored):
            found.setdefault(canonical(signed) if has_twins else signed, signs)
    return list(found.values())
