"""The search: rounds of screening many candidates, and choosing among the best by their exact scores."""

import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from sqlmln.errors import InputError
from sqlmln.learn.structure.cases import Cases
from sqlmln.learn.structure.conjunction import Conjunction, normal, scored_literals
from sqlmln.learn.structure.language import Language
from sqlmln.learn.structure.prices import Prices
from sqlmln.learn.structure.profile import Profile
from sqlmln.learn.structure.proposals import Proposals
from sqlmln.learn.structure.screen import Candidate, Screen
from sqlmln.learn.structure.selection import Selection
from sqlmln.learn.structure.settings import Settings
from sqlmln.learn.structure.spelling import as_clause, as_conjunction
from sqlmln.learn.structure.theory import Judge, Member, Theory
from sqlmln.learn.structure.validation import Validation
from sqlmln.logic.model import Rule
from sqlmln.logic.write import format_formula
from sqlmln.progress import Deadline
from sqlmln.statistics.arrays import Array
from sqlmln.statistics.counter import Counter
from sqlmln.statistics.counts import Constants, template_ranges
from sqlmln.statistics.scored import Stratum

MOST_CLAUSES = 100
_MOST_ROUNDS = 8
_HEAD_START = 4
_MOST_CASES, _FEWEST_CASES = 20_000, 4_000
"""For all the scored predicates together, and for each."""


class Names(Protocol):
    def constants(self, type_name: str) -> list[str]: ...

    def decode(self, type_name: str, codes: Array) -> Array: ...


@dataclass(frozen=True)
class Step:
    """A change to the model, and how the search stood after it."""

    action: str
    """add or remove"""
    formula: str
    score: float
    """The objective, less the structure prior's penalty."""
    candidates: int
    seconds: float


class Search:
    def __init__(
        self,
        counter: Counter,
        strata: Sequence[Stratum],
        constants: Constants,
        names: Names,
        usable: Collection[str],
        settings: Settings,
        deadline: Deadline,
        is_query: bool,
    ) -> None:
        """Score the variables of `strata` with clauses over `usable`. A query will be hidden in use."""
        self._started, rng = time.monotonic(), np.random.default_rng(settings.seed)
        self._counter, self._strata, self._constants, self._names = counter, strata, constants, names
        self._settings, self._deadline, self._is_query = settings, deadline, is_query
        self.profile = Profile.measure(counter, usable, names.constants)
        self.scored = {stratum.predicate.name: None for stratum in strata}
        language = Language(self.profile, self.scored, settings.max_literals, settings.max_variables)
        self.penalty = language.literal_cost if settings.penalty is None else settings.penalty
        most = max(_FEWEST_CASES, _MOST_CASES // len(strata))
        cases = [Cases(counter, stratum, most, settings.sample, rng) for stratum in strata]
        if not any(one.size for one in cases):
            raise InputError(
                "No atom of the query is known, so there is nothing to learn from. Check the data."
            )
        self.is_sampled = any(one.is_sample for one in cases)
        self.entropy = {one.predicate.name: one.entropy for one in cases}
        self.screen = Screen(language, cases, self._value_names, settings.search_sd**-2, deadline)
        validation = (
            Validation(counter, strata, constants, self.profile, settings.seed, deadline)
            if is_query
            else None
        )
        self.selection = Selection(
            language, Prices(self.profile, self.penalty, self.entropy, settings.penalty is None), validation
        )
        self.steps: list[Step] = []
        self.stopped: str | None = None
        """Why the search ended early, if it did."""

    @property
    def candidates(self) -> int:
        return sum(self.screen.scored.values())

    def run(self, start: Sequence[Rule], fixed: Collection[Rule], report: Callable[[str], None]) -> Theory:
        """The best theory that was found before the deadline or Ctrl-C."""
        members = list(dict.fromkeys(self._member(rule, rule in fixed) for rule in start))
        self._theory = self.judge([member.rule for member in members]).fit(members)

        def leading(candidate: Candidate) -> None:
            best = self.spell(candidate.conjunction, candidate.weight)
            report(f"{self.candidates:,} candidates, {len(self.steps)} steps; best so far {best}")

        proposals = Proposals(self.screen, self.selection, self._settings.beam_width, leading)
        longest = self._settings.max_literals
        lengths = [longest] if self._settings.search == "beam" else range(min(2, longest), longest + 1)
        # What the evidence can explain comes first, for a recursive clause would mask it. In one world the
        # known answers are evidence too, and rules that only learn them by heart get no long head start.
        most = MOST_CLAUSES if self._counter.evidence.has_worlds else _HEAD_START
        phases = [(False, most), (True, MOST_CLAUSES)] if self._is_query else [(True, MOST_CLAUSES)]
        try:
            for recursive, most in phases:
                if self._counter.evidence.has_worlds:
                    # In a new world no answer is known, so the evidence must do the work that they do here.
                    self.selection.settled = {one for one in self._theory.members if not one.origin}
                for length in lengths:
                    for _ in range(_MOST_ROUNDS):
                        if self._is_done(most) or not self._round(proposals, length, recursive, most):
                            break
        except KeyboardInterrupt:
            self.stopped = "it was interrupted"
        return self._theory

    def judge(self, rules: Sequence[Rule], is_final: bool = False) -> Judge:
        prior_sd = self._settings.prior_sd if is_final else self._settings.search_sd
        return Judge(self._counter, self._strata, self._constants, rules, prior_sd)

    def spell(self, conjunction: Conjunction, weight: float = 1.0) -> str:
        return format_formula(as_clause(conjunction, weight, self.profile, self.scored))

    def _round(self, proposals: Proposals, longest: int, recursive: bool, most: int) -> bool:
        before = self._theory
        templates = template_ranges(self._counter, before.rules, self._constants)
        self.screen.aim(list(zip(before.rules, before.weights, strict=True)), templates)
        finalists = proposals.finalists(before, longest, recursive and self.selection.tries_recursion)
        if finalists:
            judge = self.judge([*before.rules, *(self.selection.rule(one.conjunction) for one in finalists)])
            # What was screened before the deadline still gets to add one clause.
            for theory in self.selection.improve(
                before, finalists, judge, lambda: self._is_done(most) and bool(self.steps)
            ):
                self._record(theory)
        return self._theory is not before

    def _record(self, theory: Theory) -> None:
        before, self._theory = self._theory, theory
        self.selection.prices.loss = -theory.objective
        score, seconds = theory.objective - self.penalty * theory.cost, time.monotonic() - self._started
        for action, own, other in ("add", theory, before), ("remove", before, theory):
            for member, weights in zip(own.members, own.weights, strict=True):
                if member.conjunction and member not in other.members:
                    is_given = member.rule == member.origin
                    text = (
                        format_formula(member.rule.formula)
                        if is_given
                        else self.spell(member.conjunction, weights[0])
                    )
                    self.steps.append(Step(action, text, score, self.candidates, seconds))

    def _is_done(self, most: int) -> bool:
        new = sum(member.origin is None for member in self._theory.members)
        if self._deadline.passed:
            self.stopped = "the time limit passed"
        elif new >= MOST_CLAUSES:
            self.stopped = f"the model has {MOST_CLAUSES} new clauses"
        return new >= most or self.stopped is not None

    def _member(self, rule: Rule, is_fixed: bool) -> Member:
        conjunction = None if is_fixed or rule.hard or rule.templates else as_conjunction(rule.formula)
        if (
            conjunction is None
            or not 1 < len(conjunction) <= self._settings.max_literals + 1
            or not scored_literals(conjunction, self.scored)
            or not all(one.is_equality or one.predicate in self.profile.predicates for one in conjunction)
        ):
            return Member(rule, origin=rule)
        return Member(rule, normal(conjunction, self.scored), origin=rule)

    def _value_names(self, cases: Cases, value: int) -> list[str]:
        places = np.unravel_index(value, [len(keys) for keys in cases.values.values()])
        pairs = zip(cases.values.items(), places, strict=True)
        return [self._names.decode(variable.type, keys[[place]])[0] for (variable, keys), place in pairs]
