"""How large a candidate's joins would be, from the tables' real degrees, before any is run."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import reduce

from sqlmln.learn.structure.conjunction import Conjunction, Term
from sqlmln.learn.structure.profile import Profile


@dataclass(frozen=True)
class _Relation:
    rows: float
    degrees: Mapping[Term, float]
    """For each variable, Σd² / Σd."""


def largest_step(profile: Profile, literals: Conjunction, keys: Collection[Term]) -> float:
    """The most rows in any join, if the variables other than `keys` are summed out one at a time."""
    sizes = {term: profile.sizes[name] for term, name in profile.term_types(literals).items()}
    relations, largest = _relations(profile, literals), 0.0
    while summed := {term for one in relations for term in one.degrees if term not in keys}:
        joins = {
            term: reduce(_join, (one for one in relations if term in one.degrees)) for term in sorted(summed)
        }
        term = min(joins, key=lambda one: joins[one].rows)
        largest = max(largest, joins[term].rows)
        kept = [one for one in joins[term].degrees if one != term]
        space = math.prod(sizes[one] for one in kept)
        degrees = {one: min(joins[term].degrees[one], space / max(sizes[one], 1)) for one in kept}
        relations = [one for one in relations if term not in one.degrees]
        relations.append(_Relation(min(joins[term].rows, space * profile.worlds), degrees))
    return largest


def whole_join(profile: Profile, literals: Conjunction, keys: Collection[Term], rows: float) -> float:
    """The most rows that a plain join lists, if it starts from `rows` settings of `keys`."""
    waiting, bound, largest = _relations(profile, literals), set(keys), rows

    def fan_out(relation: _Relation) -> float:
        shared = [degree for term, degree in relation.degrees.items() if term in bound]
        return 1.0 if len(shared) == len(relation.degrees) else min(shared, default=relation.rows)

    while waiting:
        relation = min(waiting, key=fan_out)
        largest *= max(1.0, fan_out(relation))
        waiting.remove(relation)
        bound.update(relation.degrees)
    return largest


def _relations(profile: Profile, literals: Conjunction) -> list[_Relation]:
    relations = []
    for literal in literals:
        if shape := profile.shapes.get(literal.predicate):
            pairs = zip(literal.terms, shape.degrees, strict=True)
            degrees: dict[Term, float] = {term: degree for term, degree in pairs if term in literal.variables}
            relations.append(_Relation(max(1, shape.facts), degrees))
    return relations


def _join(first: _Relation, second: _Relation) -> _Relation:
    shared = [term for term in first.degrees if term in second.degrees]
    # By Cauchy–Schwarz, Σ a·b ≤ √(Σa² · Σb²), however the hubs line up.
    rows = min(
        math.sqrt(first.rows * first.degrees[one] * second.rows * second.degrees[one]) for one in shared
    )
    for one, other in (first, second), (second, first):
        if len(shared) == len(other.degrees) or min(other.degrees[term] for term in shared) <= 1:
            rows = min(rows, one.rows)
    degrees = {
        term: degree * max(1.0, rows / one.rows)
        for one in (first, second)
        for term, degree in one.degrees.items()
    }
    return _Relation(max(1.0, rows), degrees)
