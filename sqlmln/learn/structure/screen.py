"""Screening: a quick estimate of what each clause of many patterns would add to the model."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from sqlmln.errors import LimitError
from sqlmln.learn.structure import gains
from sqlmln.learn.structure.cases import Cases, Predictions
from sqlmln.learn.structure.conjunction import EACH, Conjunction, Literal, Term, normal, scored_literals
from sqlmln.learn.structure.effects import Effects
from sqlmln.learn.structure.join_size import largest_step
from sqlmln.learn.structure.language import Language
from sqlmln.logic.model import Rule
from sqlmln.optimise import Floats
from sqlmln.progress import Deadline
from sqlmln.statistics.field import Ranges

LARGEST_JOIN = 5_000_000
"""Rows. On large data the limit is instead this many times the largest predicate's facts:"""
_LARGEST_GROWTH = 10
_MOST_CACHED_BYTES = 600_000_000
_MOST_CELLS_AT_ONCE = 100_000_000
_PATTERNS_AT_ONCE = 150
_FITTED_PER_PATTERN = 3
_LEAST_PROMISE = 0.5
"""For each literal."""

ValueNames = Callable[[Cases, int], Sequence[str]]


@dataclass(frozen=True)
class Candidate:
    conjunction: Conjunction
    gain: float
    weight: float


class Screen:
    def __init__(
        self,
        language: Language,
        cases: Sequence[Cases],
        value_names: ValueNames,
        precision: float,
        deadline: Deadline,
    ) -> None:
        self.language, self.profile = language, language.profile
        self._value_names, self._precision, self._deadline = value_names, precision, deadline
        self._effects = {
            one.predicate.name: Effects(one, self.profile, _MOST_CACHED_BYTES // len(cases)) for one in cases
        }
        self._counter = cases[0].counter
        self.variables = sum(float(one.multiplicity.sum()) for one in cases)
        """How many scored atoms and blocks the cases stand for."""
        facts = max(shape.facts for shape in self.profile.shapes.values())
        self._largest_join = max(LARGEST_JOIN, _LARGEST_GROWTH * facts)
        self._predictions: dict[str, Predictions] = {}
        self._variants: dict[Conjunction, list[tuple[bool, ...]]] = {}
        self._results: dict[Conjunction, list[Candidate]] = {}
        self.skipped: dict[Conjunction, str] = {}
        """The patterns that are too large to count, each with the reason."""
        self.scored: dict[Conjunction, int] = {}
        """How many clauses of each pattern have been scored."""

    def aim(self, rules: Sequence[tuple[Rule, Floats]], templates: Ranges) -> None:
        """Measure gains over this model from now on."""
        self._predictions = {name: one.cases.predict(rules, templates) for name, one in self._effects.items()}
        self._results = {}

    def best(self, patterns: Iterable[Conjunction]) -> dict[Conjunction, list[Candidate]]:
        """The best few clauses of each pattern, the best first. At the deadline, the rest are left out."""
        wanted = list(dict.fromkeys(patterns))
        waiting = [pattern for pattern in wanted if pattern not in self._results]
        for first in range(0, len(waiting), _PATTERNS_AT_ONCE):
            if self._deadline.passed:
                break
            self._score([one for one in waiting[first : first + _PATTERNS_AT_ONCE] if self.admits(one)])
        return {pattern: self._results[pattern] for pattern in wanted if self._results.get(pattern)}

    def admits(self, pattern: Conjunction) -> bool:
        if pattern not in self._variants:
            variants = self.language.variants(pattern)
            rows = max(
                largest_step(self.profile, tuple(one for one in pattern if one is not head), head.terms)
                for head in scored_literals(pattern, self._effects)
            )
            constants = len(self.profile.categories.get(self.profile.term_types(pattern).get(EACH, ""), " "))
            cells = (
                2 ** len(pattern) * constants * max(one.cases.truth.size for one in self._touched(pattern))
            )
            if variants and rows > self._largest_join:
                self.skipped[pattern] = f"its join could have {rows:,.0f} rows"
            elif variants and cells > _MOST_CELLS_AT_ONCE and not self.language.open_values(pattern):
                self.skipped[pattern] = "it has too many combinations of constants"
            self._variants[pattern] = [] if pattern in self.skipped else variants
        return bool(self._variants[pattern])

    def _touched(self, pattern: Conjunction) -> list[Effects]:
        return [
            self._effects[name]
            for name in dict.fromkeys(one.predicate for one in pattern)
            if name in self._effects
        ]

    def _score(self, patterns: list[Conjunction]) -> None:
        expressions = []
        for pattern in [one for one in patterns if one not in self.scored]:
            try:
                expressions += [
                    e for one in self._touched(pattern) for e in one.plan(pattern, self._variants[pattern])
                ]
            except LimitError:
                self.skipped[pattern], self._variants[pattern] = "it is too large to plan", []
                patterns.remove(pattern)
        self._counter.fetch(expressions)
        promising = []
        for pattern in patterns:
            if self._deadline.passed:
                break
            self._results[pattern] = []
            promising += [(pattern, *one) for one in self._promising(pattern)]
        if promising:
            fitted, weights = gains.fit([histograms for *_, histograms in promising], self._precision)
            for place in np.argsort(-fitted.round(3), kind="stable"):
                pattern, conjunction, _ = promising[place]
                self._results[pattern].append(
                    Candidate(conjunction, float(fitted[place]), float(weights[place]))
                )

    def _promising(self, pattern: Conjunction) -> list[tuple[Conjunction, list[gains.Histogram]]]:
        """The clauses with the best score tests, which take one product of matrices, ready for a fit."""
        variants, values, touched = (
            self._variants[pattern],
            self.language.open_values(pattern),
            self._touched(pattern),
        )
        parts = [(one.of(pattern, variants), self._predictions[one.cases.predicate.name]) for one in touched]
        slopes = [gains.slopes(effects, predictions, bool(values)) for effects, predictions in parts]
        gradient, curvature = (sum(side) for side in zip(*slopes, strict=True))
        promise = gradient**2 / (curvature + self._precision + 1e-3) / 2
        # Variants often have one effect. The one with fewer negations then reads better.
        promise *= np.array([0.99 ** signs.count(False) for signs in variants])[:, None, None]
        self.scored[pattern] = promise.size

        found = []
        most = _FITTED_PER_PATTERN * (2 if values else 1)
        for place in np.argsort(-promise.ravel(), kind="stable")[:most]:
            if promise.flat[place] < _LEAST_PROMISE * len(pattern):
                break
            variant, constant, value = map(int, np.unravel_index(place, promise.shape))
            names: dict[Term, Term] = {}
            if category := self.profile.term_types(pattern).get(EACH):
                names[EACH] = self.profile.categories[category][constant]
            if values:
                names.update(zip(values, self._value_names(touched[0].cases, value), strict=True))
            signed = tuple(one.substitute(names) for one in map(Literal.signed, pattern, variants[variant]))
            histograms = [
                gains.Histogram.of(effects[variant, constant, 0], predictions, value)
                if values
                else gains.Histogram.of(effects[variant, constant], predictions)
                for effects, predictions in parts
            ]
            found.append((normal(signed, self.language.scored), histograms))
        return found
