"""Choosing among the finalists by their exact scores: adding them, and replacing or dropping other clauses."""

import heapq
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from sqlmln.learn.structure.conjunction import Conjunction, edits, scored_literals
from sqlmln.learn.structure.language import Language
from sqlmln.learn.structure.screen import Candidate
from sqlmln.learn.structure.spelling import as_feature
from sqlmln.learn.structure.theory import Judge, Member, Theory
from sqlmln.learn.structure.validation import MOST_GROUNDINGS, Validation
from sqlmln.logic.model import Rule

NEGLIGIBLE = 0.001
"""On large data everything is significant. A clause must also explain this share of its predicates' entropy."""
_MOST_REJECTIONS = 4


@dataclass(frozen=True)
class Move:
    """A new theory, and the clause that leads to it."""

    theory: Theory
    member: Member
    merit: float
    """What the score gains, less what keeps chance and clumsy clauses out. Only a merit above 0 is taken."""


class Selection:
    def __init__(
        self, language: Language, penalty: float, entropy: Mapping[str, float], validation: Validation | None
    ) -> None:
        self._language, self._penalty, self._entropy = language, penalty, entropy
        self._validation = validation
        self.rejected: dict[Conjunction, str] = {}
        """The recursive clauses that real inference did not bear out, each with the reason."""
        self._failures = 0

    @property
    def tries_recursion(self) -> bool:
        return self._failures < _MOST_REJECTIONS

    def rule(self, conjunction: Conjunction) -> Rule:
        return Rule(as_feature(conjunction, self._language.profile))

    def is_recursive(self, conjunction: Conjunction) -> bool:
        return self._validation is not None and len(scored_literals(conjunction, self._language.scored)) > 1

    def merit(self, conjunction: Conjunction, gain: float, literals: int, weight: float = 0.0) -> float:
        """A gain, less the price of some literals."""
        scored = scored_literals(conjunction, self._language.scored)
        # Pseudo-likelihood counts a chance dependence once for each scored literal in it.
        price = self._penalty * literals * (len(scored) if literals > 1 else 1)
        floor = NEGLIGIBLE * sum(self._entropy[name] for name in {one.predicate for one in scored})
        return gain - (max(price, floor) if literals > 0 else price) - self._clumsiness(conjunction, weight)

    def improve(
        self, theory: Theory, finalists: Sequence[Candidate], judge: Judge, stop: Callable[[], bool]
    ) -> Iterator[Theory]:
        """Better and better theories. Gains seldom rise, so a finalist is fitted again only when it leads."""
        queue = [
            (-self.merit(one.conjunction, 2 * one.gain, len(one.conjunction)), place, -1)
            for place, one in enumerate(finalists)
        ]
        heapq.heapify(queue)
        moves: dict[int, Move] = {}
        version = 0
        while queue and not stop():
            _, place, fitted_at = heapq.heappop(queue)
            conjunction = finalists[place].conjunction
            if self.is_recursive(conjunction) and not self.tries_recursion:
                continue
            if fitted_at < version:
                moves[place] = self._best_move(theory, finalists[place], judge)
                if moves[place].merit > 1e-6:
                    heapq.heappush(queue, (-moves[place].merit, place, version))
                continue
            better = self._pruned(moves[place].theory, moves[place].member, judge)
            if not self.is_recursive(conjunction) or self._helps(better, theory, moves[place].member):
                theory, version = better, version + 1
                yield theory

    def _best_move(self, theory: Theory, candidate: Candidate, judge: Judge) -> Move:
        conjunction, scored = candidate.conjunction, self._language.scored
        new = Member(self.rule(conjunction), conjunction, len(conjunction))
        options = [(list(theory.members), new)]
        shorter = set(edits(conjunction, scored))
        for old in theory.members:
            if old.conjunction and (
                old.conjunction in shorter or conjunction in edits(old.conjunction, scored)
            ):
                edited = replace(new, cost=old.cost + 1, origin=old.origin) if old.origin else new
                options.append((theory.without(old), edited))
        moves = []
        for others, member in options:
            fitted = judge.fit([*others, member], theory, candidate.weight)
            gain, literals = fitted.objective - theory.objective, fitted.cost - theory.cost
            merit = self.merit(conjunction, gain, literals, fitted.weights[-1][0])
            for old, weights in zip(theory.members, theory.weights, strict=True):
                if old not in others and old.conjunction and not old.origin:
                    merit += self._clumsiness(old.conjunction, weights[0])
            moves.append(Move(fitted, member, merit))
        return max(moves, key=lambda move: move.merit)

    def _pruned(self, theory: Theory, newest: Member, judge: Judge) -> Theory:
        """Drop the learned clauses that no longer earn their price."""
        doubtful = [
            (significance, member)
            for member, significance in zip(theory.members, theory.significance, strict=True)
            if member.conjunction and not member.origin and member != newest
            if self.merit(member.conjunction, significance / 1.5, member.cost) < 0
        ]
        for _, member in sorted(doubtful, key=lambda pair: pair[0]):
            assert member.conjunction
            smaller = judge.fit(theory.without(member), theory)
            if self.merit(member.conjunction, theory.objective - smaller.objective, member.cost) < 0:
                theory = smaller
        return theory

    def _helps(self, theory: Theory, before: Theory, member: Member) -> bool:
        """Whether hidden atoms are predicted better, with credit for the clauses that `member` makes needless."""
        assert self._validation and member.conjunction
        if self._validation.groundings(member.conjunction) > MOST_GROUNDINGS:
            self.rejected[member.conjunction] = "its ground network is too large for inference"
            return False
        gain = self._validation.log_likelihood(theory) - self._validation.log_likelihood(before)
        if gain + self._penalty * max(0, before.cost + member.cost - theory.cost) > 0:
            return True
        self.rejected[member.conjunction] = "it predicts no better when the query is hidden"
        self._failures += 1
        return False

    def _clumsiness(self, conjunction: Conjunction, weight: float) -> float:
        """Of clauses with one effect, the one that has no negated condition or negative weight reads best."""
        scored = self._language.scored
        negated = sum(not (one.positive or one.predicate in scored or one.is_equality) for one in conjunction)
        return (
            self._penalty / 4 * (negated + 2 * (weight > 0 and len(scored_literals(conjunction, scored)) > 1))
        )
