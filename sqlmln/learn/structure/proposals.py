"""One round's candidates: a beam from the unit clauses, the paths, and the neighbours of the model's clauses."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from sqlmln.learn.structure.conjunction import Conjunction, edits, scored_literals, unsigned
from sqlmln.learn.structure.paths import paths
from sqlmln.learn.structure.screen import Candidate, Screen
from sqlmln.learn.structure.selection import Selection
from sqlmln.learn.structure.theory import Theory

_PATHS_PER_BEAM_PLACE = 50
_FINALISTS_PER_LENGTH = 10
_REMEMBERED = 60
_UNDERESTIMATE = 1.5
"""Screening holds the model's weights fixed, so it misses some of each gain."""


class Proposals:
    def __init__(
        self, screen: Screen, selection: Selection, width: int, report: Callable[[Candidate], None]
    ) -> None:
        self._screen, self._selection, self._language = screen, selection, screen.language
        self._width, self._report = width, report
        self._promising: list[Conjunction] = []
        self._paths: dict[bool, list[Conjunction]] = {}

    def finalists(self, theory: Theory, longest: int, recursive: bool) -> list[Candidate]:
        """The best candidates of up to `longest` literals. Only `recursive` ones score several."""
        language = self._language
        present = [member.conjunction for member in theory.members if member.conjunction]
        barred = {*present, *self._selection.rejected}

        def screened(patterns: Iterable[Conjunction]) -> dict[Conjunction, list[Candidate]]:
            allowed = (
                one
                for one in patterns
                if len(one) <= longest and (recursive or len(scored_literals(one, language.scored)) == 1)
            )
            found = self._screen.best(allowed).items()
            new = {pattern: [one for one in own if one.conjunction not in barred] for pattern, own in found}
            return {pattern: own for pattern, own in new.items() if own}

        if recursive not in self._paths:
            self._paths[recursive] = paths(language, recursive, _PATHS_PER_BEAM_PLACE * self._width)
        seeds = [
            one
            for unit in language.units()
            for one in (*language.with_constants(unit), *language.refinements(unit))
        ]
        pool = screened([*seeds, *self._paths[recursive], *self._promising])
        # A step that gains nothing over its parent leads nowhere, and one that does may gain again.
        parents: dict[Conjunction, float] = {}
        for length in range(1, longest):
            leaders = [
                own[0]
                for pattern, own in pool.items()
                if len(pattern) == length and own[0].gain > parents.get(pattern, 0)
            ]
            # A path is often weak until a condition narrows it, so the best have places of their own.
            routes = [
                one for one in leaders if length > 2 and unsigned(one.conjunction) in self._paths[recursive]
            ]
            for leader in dict.fromkeys(
                self._best(leaders, self._width) + self._best(routes, 2, lenient=True)
            ):
                self._report(leader)
                children = screened(language.refinements(leader.conjunction))
                parents |= {one: leader.gain + 1 for one in children if one not in pool}
                pool |= children

        chosen = []
        for conjunction in present:
            near = list(edits(conjunction, language.scored))
            chosen += [
                Candidate(one, 0.0, 0.0)
                for one in near
                if len(one) > 1 and one not in barred and self._is_allowed(one, recursive)
            ]
            if self._is_worth_refining(theory, conjunction):
                children = screened(language.refinements(conjunction))
                chosen += sorted((own[0] for own in children.values()), key=lambda one: -one.gain)[:2]
                pool |= children
        self._promising = sorted(pool, key=lambda pattern: -self._merit(pool[pattern][0]))[:_REMEMBERED]
        everything = [one for own in pool.values() for one in own]
        for length in range(1, longest + 1):
            chosen = (
                self._best(
                    [one for one in everything if len(one.conjunction) == length], _FINALISTS_PER_LENGTH
                )
                + chosen
            )
        return list({one.conjunction: one for one in reversed(chosen)}.values())

    def _is_allowed(self, conjunction: Conjunction, recursive: bool) -> bool:
        is_single = len(scored_literals(conjunction, self._language.scored)) == 1
        return (is_single or recursive) and self._screen.admits(unsigned(conjunction))

    def _is_worth_refining(self, theory: Theory, conjunction: Conjunction) -> bool:
        """The starting model's clauses are, and the learned ones that matter most."""
        learned = [
            pair
            for pair in zip(theory.significance, theory.members, strict=True)
            if pair[1].conjunction and not pair[1].origin
        ]
        minor = sorted(learned, key=lambda pair: -pair[0])[self._width :]
        return all(member.conjunction != conjunction for _, member in minor)

    def _merit(self, candidate: Candidate) -> float:
        conjunction = candidate.conjunction
        return self._selection.prices.merit(
            conjunction, _UNDERESTIMATE * candidate.gain, len(conjunction), candidate.weight
        )

    def _best(self, candidates: Sequence[Candidate], most: int, lenient: bool = False) -> list[Candidate]:
        """Those of most merit. Equal gains mean equal counts, so one of each is enough."""
        distinct: dict[float, Candidate] = {}
        for candidate in sorted(candidates, key=self._merit, reverse=True):
            if self._merit(replace(candidate, gain=2 * candidate.gain) if lenient else candidate) > 0:
                distinct.setdefault(round(candidate.gain, 3), candidate)
        return list(distinct.values())[:most]
