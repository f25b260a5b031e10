"""Real inference on the training data, with the query hidden.

Pseudo-likelihood shows each atom all the others, so it loves clauses that predict the query from the query.
Where the model is used, those atoms are hidden. Several worlds are hidden whole. In one world, the answers
that are known are evidence for the rest, so only half of its entities are hidden.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from sqlmln.errors import LimitError
from sqlmln.ground.hiding import hide, keep_worlds
from sqlmln.ground.network import ground
from sqlmln.learn.structure.conjunction import Conjunction
from sqlmln.learn.structure.profile import Profile
from sqlmln.learn.structure.spelling import as_feature
from sqlmln.learn.structure.theory import Theory
from sqlmln.logic.formula import And, atoms, free_variables
from sqlmln.metrics.scores import conditional_log_likelihood
from sqlmln.progress import Deadline
from sqlmln.sql.algebra import ONE, Expression, multiply
from sqlmln.statistics.counter import Counter
from sqlmln.statistics.counts import Constants, total
from sqlmln.statistics.sampling import draw_seed
from sqlmln.statistics.scored import Stratum

MOST_GROUNDINGS = 500_000
"""A clause with more groundings over hidden atoms makes inference too slow to check, and so to use."""
_MOST_HIDDEN = 50_000
_SAMPLES = 200
_TABLE_LIMIT = 2**10
"""A comparison needs little precision, so only what is very narrow is solved exactly."""


class Validation:
    def __init__(
        self,
        counter: Counter,
        strata: Sequence[Stratum],
        constants: Constants,
        profile: Profile,
        seed: int,
        deadline: Deadline,
    ) -> None:
        self._whole, self._strata, self._constants, self._profile = counter, strata, constants, profile
        self._seed, self._deadline = seed, deadline
        self._scores: dict[object, float] = {}
        self._share = min(1.0, _MOST_HIDDEN / max(1.0, sum(stratum.expected_size for stratum in strata)))

    def groundings(self, conjunction: Conjunction) -> float:
        """About how many factors a clause would put among the hidden atoms."""
        feature = as_feature(conjunction, self._profile)
        assert isinstance(feature, And)
        planner, hidden = self._counter.planner, {stratum.predicate.name for stratum in self._strata}
        given = [
            planner.truth(part)
            for part, literal in zip(feature.parts, conjunction, strict=True)
            if literal.positive and literal.predicate not in hidden
        ]
        count = total(self._counter, planner.sum_out(multiply(given), free_variables(feature)))
        share = 1.0 if self._whole.evidence.has_worlds else min(0.5, self._share)
        return count * share ** sum(atom.predicate in hidden for atom in atoms(feature))

    def log_likelihood(self, theory: Theory) -> float:
        """Σ log P(a hidden atom's value | the evidence), scaled to all the data. −∞ if it can't be had."""
        if theory.members not in self._scores:
            try:
                self._scores[theory.members] = self._infer(theory)
            except LimitError:
                self._scores[theory.members] = -np.inf
        return self._scores[theory.members]

    def _infer(self, theory: Theory) -> float:
        from sqlmln.infer.network import Network

        names = [stratum.predicate.name for stratum in self._strata]
        grounding = ground(self._hidden, theory.rules, self._constants, names)
        rng = np.random.default_rng(self._seed)
        marginals = Network(grounding.graph, _TABLE_LIMIT).marginals(
            np.concatenate(theory.weights), rng=rng, samples=_SAMPLES, deadline=self._deadline
        )
        truth, known = grounding.atoms.stored(self._counter)
        # A block is one variable, so only its true value is scored.
        scored = known & (truth | (grounding.atoms.block_of() < 0))
        mean = conditional_log_likelihood(truth[scored], marginals.probabilities[scored]) or 0.0
        return mean * self._variables

    @cached_property
    def _variables(self) -> int:
        return sum(total(self._whole, stratum.size) for stratum in self._strata)

    @cached_property
    def _counter(self) -> Counter:
        worlds = len(self._whole.evidence.worlds)
        kept = np.random.default_rng(self._seed).permutation(worlds)[: max(1, round(worlds * self._share))]
        return keep_worlds(self._whole, sorted(kept.tolist()))

    @cached_property
    def _hidden(self) -> Counter:
        rng = np.random.default_rng(self._seed)
        return hide(self._counter, {one.predicate.name: self._which(one, rng) for one in self._strata})

    def _which(self, stratum: Stratum, rng: np.random.Generator) -> Expression:
        if self._whole.evidence.has_worlds or not stratum.keys:
            return ONE
        catalogue, seed = self._counter.catalogue, draw_seed(rng)
        keys = [key for key in stratum.keys if key.type == stratum.keys[0].type]
        rate = 1 - (1 - min(0.5, self._share)) ** (1 / len(keys))
        return ONE - multiply(ONE - catalogue.sample(catalogue.domain(key), rate, seed) for key in keys)
