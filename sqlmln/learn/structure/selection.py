"""Choosing among the finalists by exact scores: adding them, and replacing or dropping other clauses."""

import heapq
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from sqlmln.learn.structure.conjunction import Conjunction, edits, scored_literals, unsigned
from sqlmln.learn.structure.language import Language
from sqlmln.learn.structure.prices import Prices
from sqlmln.learn.structure.screen import Candidate
from sqlmln.learn.structure.spelling import as_feature
from sqlmln.learn.structure.theory import Judge, Member, Theory
from sqlmln.learn.structure.validation import MOST_GROUNDINGS, Validation
from sqlmln.logic.model import Rule

_MOST_OVER_PROMISE = 3
"""A clause that the data never breaks gains twice its score test, and others seldom more."""
_MOST_REJECTIONS = 4


@dataclass(frozen=True)
class Move:
    """A new theory, and the clause that leads to it."""

    theory: Theory
    member: Member
    merit: float
    """What the score gains, less what keeps chance and clumsy clauses out. Only a merit above 0 is taken."""


class Selection:
    def __init__(self, language: Language, prices: Prices, validation: Validation | None) -> None:
        self._language, self.prices, self._validation = language, prices, validation
        self.rejected: dict[Conjunction, str] = {}
        """The recursive clauses that real inference did not bear out, each with the reason."""
        self.settled: set[Member] = set()
        """The clauses that stay, however much later ones mask them."""
        self._failures = 0.0

    @property
    def tries_recursion(self) -> bool:
        return self._failures < _MOST_REJECTIONS

    def rule(self, conjunction: Conjunction) -> Rule:
        return Rule(as_feature(conjunction, self._language.profile))

    def is_recursive(self, conjunction: Conjunction) -> bool:
        return self._validation is not None and len(scored_literals(conjunction, self._language.scored)) > 1

    def improve(
        self, theory: Theory, finalists: Sequence[Candidate], judge: Judge, stop: Callable[[], bool]
    ) -> Iterator[Theory]:
        """Better and better theories. Gains seldom rise, so a finalist is fitted again only when it leads."""
        rules = [self.rule(one.conjunction) for one in finalists]
        version, promises = 0, judge.promises(theory, rules)
        # The first guesses are generous, so that nothing is taken while a better choice is untried.
        queue = [
            (self.prices.of(one.conjunction, edits=1) - 1.5 * max(one.gain, promise), place, -1)
            for place, (one, promise) in enumerate(zip(finalists, promises.tolist(), strict=True))
        ]
        heapq.heapify(queue)
        moves: dict[int, Move | None] = {}
        while queue and not stop():
            _, place, fitted_at = heapq.heappop(queue)
            conjunction = finalists[place].conjunction
            if self.is_recursive(conjunction) and not self.tries_recursion:
                continue
            if fitted_at < version:
                move = moves[place] = self._best_move(theory, finalists[place], promises[place], judge)
                if move and move.merit > 1e-3:
                    heapq.heappush(queue, (-move.merit * self.prices.precedence(conjunction), place, version))
            elif move := moves[place]:
                better = self._pruned(move.theory, move.member, judge)
                if not self.is_recursive(conjunction) or self._helps(better, theory, move.member):
                    theory, version = better, version + 1
                    yield theory
                    promises = judge.promises(theory, rules)

    def _best_move(self, theory: Theory, candidate: Candidate, promise: float, judge: Judge) -> Move | None:
        """Add the candidate, or put it in the place of one or all of the clauses one edit away."""
        conjunction, scored, prices = candidate.conjunction, self._language.scored, self.prices
        new, near = (
            Member(self.rule(conjunction), conjunction, len(conjunction)),
            set(edits(conjunction, scored)),
        )
        patterns = {unsigned(one) for one in (conjunction, *near)}
        options: list[tuple[Member, list[Member], float]] = [(new, [], 0.0)]
        kin = {}
        for old, weights in zip(theory.members, theory.weights, strict=True):
            if not old.conjunction or old in self.settled:
                continue
            refund = self._price(old, weights[0])
            if not old.origin and unsigned(old.conjunction) in patterns:
                kin[old] = refund
            if old.conjunction in near or conjunction in edits(old.conjunction, scored):
                if old.origin:
                    refund -= max(0, prices.naming(conjunction) - prices.naming(old.conjunction))
                edited = replace(new, cost=old.cost + 1, origin=old.origin) if old.origin else new
                options.append(
                    (edited, [old], refund - prices.least_gain(conjunction) * (edited.cost == old.cost))
                )
        # Several clauses over the same atoms often add up to one.
        if kin:
            options += [
                (member, [*replaced, *kin], refund + sum(kin.values()))
                for member, replaced, refund in options
                if member.origin or (not replaced and len(kin) > 1)
            ]
        moves = []
        for member, replaced, refund in options:
            if _MOST_OVER_PROMISE * promise + refund > self._price(member):
                others = [old for old in theory.members if old not in replaced]
                fitted = judge.fit([*others, member], theory, candidate.weight)
                gain = fitted.objective - theory.objective
                moves.append(Move(fitted, member, gain + refund - self._price(member, fitted.weights[-1][0])))
        return max(moves, key=lambda move: move.merit, default=None)

    def _price(self, member: Member, weight: float = 0.0) -> float:
        assert member.conjunction
        return self.prices.of(member.conjunction, weight, member.cost if member.origin else None)

    def _pruned(self, theory: Theory, newest: Member, judge: Judge) -> Theory:
        """Drop the learned clauses that no longer earn their price."""
        doubtful = [
            (significance, member)
            for member, significance in zip(theory.members, theory.significance, strict=True)
            if member.conjunction and not member.origin and member != newest and member not in self.settled
            if significance / 1.5 < self._price(member)
        ]
        for _, member in sorted(doubtful, key=lambda pair: pair[0]):
            smaller = judge.fit(theory.without(member), theory)
            if theory.objective - smaller.objective < self._price(member):
                theory = smaller
        return theory

    def _helps(self, theory: Theory, before: Theory, member: Member) -> bool:
        """Whether hidden atoms are predicted better, with credit for the clauses made needless."""
        assert self._validation and member.conjunction
        if self._validation.groundings(member.conjunction) > MOST_GROUNDINGS:
            self.rejected[member.conjunction] = "its ground network is too large for inference"
            self._failures += 0.25
            return False
        gain = self._validation.log_likelihood(theory) - self._validation.log_likelihood(before)
        if gain + self.prices.penalty * max(0, before.cost + member.cost - theory.cost) > 0:
            return True
        self.rejected[member.conjunction] = "it predicts no better when the query is hidden"
        self._failures += 1
        return False
