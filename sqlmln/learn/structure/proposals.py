"""One round's candidates: the paths, a beam, and the neighbours of the model's clauses."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from sqlmln.learn.structure.conjunction import Conjunction, Literal, edits, normal, unsigned
from sqlmln.learn.structure.paths import paths
from sqlmln.learn.structure.screen import Candidate, Screen
from sqlmln.learn.structure.selection import Selection
from sqlmln.learn.structure.theory import Theory

_PATHS_PER_BEAM_PLACE = 50
_PATHS_IN_BEAM = 2
_FINALISTS_PER_LENGTH = 10
_REMEMBERED = 60
_MANY_VARIABLES = 100_000
"""With more, exact counts are most of the work, so doubtful finalists wait for a later round."""
_UNDERESTIMATE = 1.5
"""Screening holds the model's weights fixed, so it misses some of each gain."""

Pool = dict[Conjunction, list[Candidate]]
"""Patterns, each with its best clauses."""


class Proposals:
    def __init__(
        self, screen: Screen, selection: Selection, width: int, report: Callable[[Candidate], None]
    ) -> None:
        self._screen, self._selection, self._language = screen, selection, screen.language
        self._width, self._report = width, report
        self._promising: list[Conjunction] = []
        self._paths: dict[bool, list[Conjunction]] = {}
        self._barred: set[Conjunction] = set()
        self._longest, self._recursive = 0, False

    def finalists(self, theory: Theory, longest: int, recursive: bool) -> list[Candidate]:
        """The best candidates of up to `longest` literals. Only with `recursive` may they score several."""
        language = self._language
        self._longest, self._recursive = longest, recursive
        self._barred = {
            *(one.conjunction for one in theory.members if one.conjunction),
            *self._selection.rejected,
        }
        if recursive not in self._paths:
            self._paths[recursive] = paths(language, recursive, _PATHS_PER_BEAM_PLACE * self._width)
        seeds = [
            one
            for unit in language.units()
            for one in (*language.with_constants(unit), *language.refinements(unit))
        ]
        pool = self._screened([*seeds, *self._paths[recursive], *self._promising])
        self._extend(pool)
        near = list(self._neighbours(theory, pool))
        self._promising = sorted(pool, key=lambda pattern: -self._merit(pool[pattern][0]))[:_REMEMBERED]
        chosen = []
        for length in range(1, longest + 1):
            own = [one for pattern, found in pool.items() if len(pattern) == length for one in found]
            chosen += self._best(own, _FINALISTS_PER_LENGTH)
        if self._screen.variables > _MANY_VARIABLES:
            gains = {one.conjunction: one.gain for found in pool.values() for one in found}
            chosen = [one for one in chosen if not self._is_padded(one, gains)]
        return list({one.conjunction: one for one in near + chosen}.values())

    def _extend(self, pool: Pool) -> None:
        """Add literals to the best clauses of each length in turn, while that raises their gain."""
        to_beat: dict[Conjunction, float] = {}
        routes = set(self._paths[self._recursive])
        for length in range(1, self._longest):
            # A long clause has many extensions, and a weak one's would not pay for their literals.
            least = self._selection.prices.penalty * length if length > 2 else 0
            leaders = {
                pattern: own[0]
                for pattern, own in pool.items()
                if len(pattern) == length and own[0].gain > max(least, to_beat.get(pattern, 0))
                # Its gain may be an illusion. It is extended once inference has let it into the model.
                if not self._selection.is_recursive(pattern)
            }
            # A path is often weak until a condition narrows it, so the best have places of their own.
            weak = [one for pattern, one in leaders.items() if length > 2 and pattern in routes]
            beam = self._best(list(leaders.values()), self._width) + self._best(weak, _PATHS_IN_BEAM, 2)
            if beam:
                self._report(beam[0])
            parents = {
                child: leader
                for leader in beam
                for child in self._language.refinements(leader.conjunction)
                if child not in pool
                and (length < 3 or max(Counter(one.predicate for one in child).values()) < 3)
            }
            to_beat |= {child: leader.gain + 1 for child, leader in parents.items()}
            pool |= self._screened(parents)

    def _neighbours(self, theory: Theory, pool: Pool) -> Iterator[Candidate]:
        """The model's clauses with a literal removed, flipped or added. Minor learned ones get none added."""
        ranked = sorted(zip(theory.significance, theory.members, strict=True), key=lambda pair: -pair[0])
        minor = [member for _, member in ranked if member.conjunction and not member.origin][self._width :]
        scored = self._language.scored
        present = {unsigned(member.conjunction) for member in theory.members if member.conjunction}
        for member in theory.members:
            if member.conjunction is None:
                continue
            near, pattern = list(edits(member.conjunction, scored)), unsigned(member.conjunction)
            # With its own parts in the model too, another choice of signs may do the work of them all.
            if any(unsigned(one) in present for one in near if len(one) < len(pattern)):
                variants = self._language.variants(pattern)
                near += [normal(tuple(map(Literal.signed, pattern, signs)), scored) for signs in variants]
            for edited in near:
                is_new = len(edited) > 1 and edited not in self._barred and self._language.is_local(edited)
                if is_new and self._is_in_turn(edited) and self._screen.admits(unsigned(edited)):
                    yield Candidate(edited, 0.0, 0.0)
            if member not in minor:
                children = self._screened(self._language.refinements(member.conjunction))
                yield from sorted((own[0] for own in children.values()), key=lambda one: -one.gain)[:2]
                pool |= children

    def _screened(self, patterns: Iterable[Conjunction]) -> Pool:
        found = self._screen.best(
            one for one in patterns if len(one) <= self._longest and self._is_in_turn(one)
        )
        new = {
            pattern: [one for one in own if one.conjunction not in self._barred]
            for pattern, own in found.items()
        }
        return {pattern: own for pattern, own in new.items() if own}

    def _is_padded(self, candidate: Candidate, gains: Mapping[Conjunction, float]) -> bool:
        """Whether it would gain more with a literal less."""
        near = edits(candidate.conjunction, self._language.scored)
        return any(
            gains.get(one, 0) > candidate.gain for one in near if len(one) < len(candidate.conjunction)
        )

    def _is_in_turn(self, conjunction: Conjunction) -> bool:
        return self._recursive or not self._selection.is_recursive(conjunction)

    def _merit(self, candidate: Candidate, benefit: float = 1) -> float:
        prices, conjunction = self._selection.prices, candidate.conjunction
        merit = benefit * _UNDERESTIMATE * candidate.gain - prices.of(conjunction, candidate.weight)
        return merit * prices.precedence(conjunction)

    def _best(self, candidates: Sequence[Candidate], most: int, benefit: float = 1) -> list[Candidate]:
        """Those of most merit, with gains times the `benefit` of the doubt. Equal gains mean equal counts."""
        distinct: dict[float, Candidate] = {}
        for candidate in sorted(candidates, key=self._merit, reverse=True):
            if self._merit(candidate, benefit) > 0:
                distinct.setdefault(round(candidate.gain, 3), candidate)
        return list(distinct.values())[:most]
