"""Chains of atoms that lead away from a scored atom.

A rule such as "tracks of one album share a genre" gains nothing until its last literal is there, so a greedy
search never gets to it. These patterns are tried whatever their beginnings gain.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from sqlmln.learn.structure.conjunction import EACH, Conjunction, canonical, scored_literals, variables_in
from sqlmln.learn.structure.language import Language

_MOST_OPEN = 400
"""At each length, only this many paths go on: those that fan out least."""


@dataclass(frozen=True)
class _Path:
    literals: Conjunction
    end: tuple[int, ...]
    fan_out: float = 1.0


def paths(language: Language, recursive: bool, most: int) -> list[Conjunction]:
    """The `most` shortest paths. Only `recursive` ones may have several scored literals.

    One that returns to the scored atom, or reaches another, counts as shorter than it is.
    """
    ranks: dict[Conjunction, tuple[float, float]] = {}
    frontier = [_Path(unit, (start,)) for unit in language.units() for start in variables_in(unit)]
    for length in range(2, language.max_literals + 1):
        longer = []
        for path in frontier:
            for step, closes, is_result in _steps(language, path):
                repeats = sum(one.predicate == path.literals[0].predicate for one in step.literals)
                is_recursive = len(scored_literals(step.literals, language.scored)) > 1
                if (is_recursive and not recursive) or (repeats > 2 and length > 3):
                    continue
                if is_result:
                    ranks.setdefault(canonical(step.literals), (length - 1.5 * closes, step.fan_out))
                if step.end:
                    longer.append(step)
        frontier = sorted(longer, key=lambda path: path.fan_out)[:_MOST_OPEN]
    return sorted(ranks, key=ranks.__getitem__)[:most]


def _steps(language: Language, path: _Path) -> Iterator[tuple[_Path, bool, bool]]:
    """Each longer path, whether it closes, and whether it is worth a score as it stands."""
    profile, head, old = language.profile, path.literals[0], variables_in(path.literals)
    types = profile.term_types(path.literals)
    passed = variables_in(path.literals[1:])
    unvisited = [one for one in head.variables if one not in passed and one not in path.end]
    for literal in language.additions(path.literals, path.end):
        entry = next(one for one in literal.variables if one in path.end)
        others = [one for one in literal.variables if one in old and one != entry]
        # A wide relation may meet the last one in several arguments, as in a course and its term.
        if not set(others) <= {*unvisited, *path.end}:
            continue
        returns = not set(others).isdisjoint(unvisited)
        new = tuple(one for one in literal.variables if one not in old)
        closes = returns or (literal.predicate == head.predicate and not new)
        # All who share a category are no neighbourhood. It can only show that two things are alike.
        if types[entry] in profile.categories and not returns:
            continue
        shape = profile.shapes[literal.predicate]
        degree = shape.degrees[literal.terms.index(entry)] if new else 1.0
        step = _Path((*path.literals, literal), () if returns else new, path.fan_out * degree)
        yield step, closes, closes or not new or EACH in literal.terms or degree > 1
