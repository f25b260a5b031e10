"""The model that a search is building, and exact fits of it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sqlmln.learn.structure.conjunction import Conjunction
from sqlmln.logic.model import Rule
from sqlmln.optimise import Choices, Floats, GaussianPrior, maximise
from sqlmln.optimise.ascent import MOST_NEWTON_WEIGHTS
from sqlmln.optimise.objective import INTERRUPTED
from sqlmln.statistics.arrays import Indices, add_up, ranges, scramble
from sqlmln.statistics.counter import Counter
from sqlmln.statistics.counts import Constants
from sqlmln.statistics.flips import count_flips
from sqlmln.statistics.scored import Stratum

_DENSE_ENOUGH = 0.1


@dataclass(frozen=True)
class Member:
    rule: Rule
    conjunction: Conjunction | None = None
    """None for a rule that the search leaves alone."""
    cost: int = 0
    """How many of its literals differ from the starting model."""
    origin: Rule | None = None
    """The rule of the starting model that this is, or was edited from."""


@dataclass(frozen=True)
class Theory:
    members: tuple[Member, ...]
    weights: tuple[Floats, ...]
    """For each member: one weight, one for each `+` constant, or none if it is hard."""
    objective: float
    significance: tuple[float, ...]
    """About what the objective would lose without each member: w² / (2 variance)."""

    @property
    def cost(self) -> int:
        return sum(member.cost for member in self.members)

    @property
    def rules(self) -> list[Rule]:
        return [member.rule for member in self.members]

    def without(self, member: Member) -> list[Member]:
        return [one for one in self.members if one != member]


class Judge:
    """Exact pseudo-likelihood fits of any subset of some rules, which are counted once."""

    def __init__(
        self,
        counter: Counter,
        strata: Sequence[Stratum],
        constants: Constants,
        rules: Sequence[Rule],
        prior_sd: float,
    ) -> None:
        rules = list(dict.fromkeys(rules))
        table = count_flips(counter, rules, constants, [[stratum] for stratum in strata])
        self._table = replace(table, world=np.zeros_like(table.world)).merged()
        self._starts, matrix = self._table.starts, self._table.matrix()
        is_dense = not isinstance(matrix, np.ndarray) and matrix.nnz > _DENSE_ENOUGH * math.prod(matrix.shape)
        self._matrix = matrix.toarray(order="F") if is_dense else matrix
        self._salt = np.random.default_rng(0).uniform(1, 2, table.features)
        sizes = [
            0 if rule.hard else math.prod(len(constants[one.type]) for one in rule.templates)
            for rule in rules
        ]
        self._features = dict(zip(rules, np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1]), strict=True))
        self._prior_sd = prior_sd

    def fit(self, members: Sequence[Member], near: Theory | None = None, guess: float = 0.0) -> Theory:
        """The best weights, sought from those of a `near` theory, and from `guess` for new members."""
        features = [self._features[member.rule] for member in members]
        sizes = [len(own) for own in features]
        mean = np.repeat([member.rule.weight or 0.0 for member in members], sizes)
        known = dict(zip(near.members, near.weights, strict=True)) if near else {}
        start = np.concatenate(
            [known.get(one, np.full(size, guess)) for one, size in zip(members, sizes, strict=True)]
        )
        objective = self._restricted(np.concatenate(features))
        optimum = maximise(objective, GaussianPrior(mean, self._prior_sd), start, tolerance=1e-8)
        if optimum.reason == INTERRUPTED:
            raise KeyboardInterrupt
        errors = np.zeros(len(mean)) if optimum.standard_errors is None else optimum.standard_errors
        ends = np.cumsum(sizes)[:-1]
        significance = np.split((optimum.weights / np.maximum(errors, 1e-9)) ** 2 / 2, ends)
        weights = tuple(np.split(optimum.weights, ends))
        return Theory(
            tuple(members), weights, optimum.objective, tuple(float(own.sum()) for own in significance)
        )

    def promises(self, theory: Theory, rules: Sequence[Rule]) -> Floats:
        """The score test of adding each rule: its gain if the objective were quadratic."""
        weights = np.concatenate(theory.weights)
        features = np.concatenate([self._features[rule] for rule in (*theory.rules, *rules)])
        if len(features) > MOST_NEWTON_WEIGHTS:
            return np.full(len(rules), np.inf)
        objective = Choices(self._matrix[:, features], self._starts, self._table.multiplicity)
        at = objective.evaluate(np.append(weights, np.zeros(len(rules))), "full")
        assert at.curvature is not None
        curvature, old = at.curvature + np.eye(len(features)) * (self._prior_sd**-2 + 1e-9), len(weights)
        cross = curvature[:old, old:]
        explained = (cross * np.linalg.lstsq(curvature[:old, :old], cross)[0]).sum(axis=0)
        promises: Floats = (
            at.gradient[old:] ** 2 / np.maximum(np.diagonal(curvature)[old:] - explained, 1e-9) / 2
        )
        return promises

    def _restricted(self, features: Indices) -> Choices:
        """The objective of some features alone, in which far more rows are equal and are merged."""
        changes, lengths = self._matrix[:, features], self._table.alternatives
        marks = np.append(np.uint64(0), np.cumsum(scramble(changes @ self._salt[features])))
        rows, multiplicity = add_up(np.diff(marks[self._starts]), self._table.multiplicity)
        starts = np.append(0, np.cumsum(lengths[rows]))
        return Choices(changes[ranges(self._starts[rows], lengths[rows])], starts, multiplicity)
