"""What the data shows of each predicate. This takes the place of mode declarations."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from sqlmln.learn.structure.conjunction import EQUALS, Literal, Term
from sqlmln.logic.model import Predicate
from sqlmln.sql.planner import atom_variables
from sqlmln.sql.select import histogram
from sqlmln.statistics.counter import Counter
from sqlmln.statistics.counts import totals

MOST_CONSTANTS = 64
"""A type with more is no category, and rules don't name its constants."""
_FEWEST_USES = 4
"""Nor is a type whose constants have fewer facts each than this, or than a quarter of their number."""

KNOWN, MEMBER = "?", "∈"
"""Marks for the predicates that only counting needs: an atom is known, and a constant is of a type."""


@dataclass(frozen=True)
class Shape:
    facts: int
    degrees: tuple[float, ...]
    """For each argument, how many facts a fact shares it with on average: Σd² / Σd. Hubs dominate this."""
    determined: tuple[int, ...]
    """The arguments that the others determine."""
    is_identity: bool
    """Whether the predicate only ever holds between a constant and itself."""


@dataclass(frozen=True)
class Profile:
    predicates: Mapping[str, Predicate]
    shapes: Mapping[str, Shape]
    sizes: Mapping[str, float]
    """The constants of each type in a world, on average."""
    worlds: int
    categories: Mapping[str, Sequence[str]]
    """The small types, with their constants."""

    @classmethod
    def measure(
        cls, counter: Counter, names: Iterable[str], constants_of: Callable[[str], Sequence[str]]
    ) -> "Profile":
        evidence = counter.evidence
        predicates = {name: evidence.predicates[name] for name in names}
        shapes = _shapes(counter, list(predicates.values()))
        worlds = len(evidence.worlds)
        sizes = {name: domain.rows / worlds for name, domain in evidence.domains.items()}
        categories = {}
        for name in dict.fromkeys(name for one in predicates.values() for name in one.types):
            users = [
                one for one in predicates.values() if name in one.types and not shapes[one.name].is_identity
            ]
            # A type with flags or attributes of its own, or links among its constants, is one of things.
            is_described = (
                sum(one.types[:-1] == (name,) and 1 in shapes[one.name].determined for one in users) > 1
            )
            if sizes[name] > MOST_CONSTANTS or is_described or any(set(one.types) == {name} for one in users):
                continue
            constants = constants_of(name)
            facts = max((shapes[one.name].facts for one in users), default=0)
            recurs = worlds == 1 or sizes[name] * worlds > 1.2 * len(constants)
            if recurs and 1 < len(constants) <= min(MOST_CONSTANTS, facts / _FEWEST_USES, 2 * facts**0.5):
                categories[name] = constants
        return cls(predicates, shapes, sizes, worlds, categories)

    def types(self, literal: Literal) -> tuple[str, ...]:
        mark, rest = literal.predicate[0], literal.predicate[1:]
        if mark in (EQUALS, MEMBER):
            return (rest,) * len(literal.terms)
        return self.predicates[rest if mark == KNOWN else literal.predicate].types

    def term_types(self, literals: Iterable[Literal]) -> dict[Term, str]:
        """The type of each variable and key."""
        pairs = (pair for one in literals for pair in zip(one.terms, self.types(one), strict=True))
        return {term: name for term, name in pairs if isinstance(term, int)}


def _shapes(counter: Counter, predicates: Sequence[Predicate]) -> dict[str, Shape]:
    planner, catalogue = counter.planner, counter.catalogue
    groups, sums = {}, []
    for predicate in predicates:
        atom = atom_variables(predicate)
        true = planner.true(predicate.name, atom)
        for place in range(len(atom) if len(atom) > 1 else 0):
            for keys in atom[place : place + 1], atom[:place] + atom[place + 1 :]:
                groups[predicate.name, keys] = catalogue.aggregate(true, keys)
        loops = planner.true(predicate.name, atom[:1] * 2) if _is_square(predicate) else true
        sums += [(planner.sum_out(one, one.variables), ()) for one in (true, loops)]
    plans = [histogram(catalogue, lookup.present, [lookup]) for lookup in groups.values()]
    degrees = {}
    for key, (*_, values, counts) in zip(groups, counter.engine.run(plans), strict=True):
        facts = values.astype(float) * counts.astype(float)
        degrees[key] = float(facts @ values.astype(float) / facts.sum()) if len(facts) else 1.0

    shapes, counted = {}, totals(counter, sums, {})
    for predicate, (size,), (on_diagonal,) in zip(predicates, counted[::2], counted[1::2], strict=True):
        atom, name = atom_variables(predicate), predicate.name
        others = [degrees.get((name, atom[:place] + atom[place + 1 :])) for place in range(len(atom))]
        shapes[name] = Shape(
            size,
            tuple(degrees.get((name, (variable,)), 1.0) for variable in atom),
            tuple(place for place, degree in enumerate(others) if degree == 1),
            _is_square(predicate) and size == on_diagonal,
        )
    return shapes


def _is_square(predicate: Predicate) -> bool:
    return len(predicate.types) == 2 and len(set(predicate.types)) == 1
