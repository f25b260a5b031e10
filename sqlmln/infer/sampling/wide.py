"""Answers for the components that are too wide for exact inference."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sqlmln.infer.graph import Booleans, FactorGraph, Floats
from sqlmln.infer.part import Part
from sqlmln.infer.results import Covariance, Expectations, Marginals
from sqlmln.infer.sampling.chains import Chain, Chains
from sqlmln.infer.sampling.estimate import choose_recipe, estimate_marginals
from sqlmln.infer.sampling.layout import lay_out
from sqlmln.infer.sampling.model import Model
from sqlmln.infer.sampling.search import best_values
from sqlmln.infer.sampling.tally import count_features
from sqlmln.progress import Deadline

_FIRST_BURN_IN, _LATER_BURN_IN = 50, 20
_STEPS_PER_SAMPLE = 2


class Wide:
    def __init__(self, graph: FactorGraph, part: Part) -> None:
        self.atoms = part.atoms
        self._part, self._layout = part, lay_out(part)
        self._counts = graph.counts[part.factors]
        self._chains: Chains | None = None
        self._last: tuple[Floats, Model] | None = None
        self._settled_in: Model | None = None

    def marginals(
        self,
        weights: Floats,
        method: str,
        rng: np.random.Generator,
        samples: int | None,
        accuracy: float,
        deadline: Deadline,
    ) -> Marginals:
        return estimate_marginals(self._model(weights), method, rng, samples, accuracy, deadline)

    def most_probable(
        self,
        weights: Floats,
        rng: np.random.Generator,
        start: Booleans | None,
        effort: float,
        deadline: Deadline,
    ) -> Booleans:
        part = self._part
        values = (
            None if start is None else np.maximum.reduceat(part.value_of * start, part.variable_starts[:-1])
        )
        return part.truth(best_values(self._model(weights), values, effort, rng, deadline))

    def sample(self, weights: Floats, count: int, rng: np.random.Generator, deadline: Deadline) -> Booleans:
        """Successive states are from different chains. Past the deadline, those at hand are repeated."""
        states = self._draw(weights, count, rng, deadline, lambda record: record[:, : len(self.atoms)])
        return np.resize(states.swapaxes(0, 1), (count, len(self.atoms)))

    def expectations(
        self,
        weights: Floats,
        rng: np.random.Generator,
        samples: int,
        covariance: Covariance,
        deadline: Deadline,
    ) -> Expectations:
        by_chain = self._draw(weights, samples, rng, deadline, self._feature_counts)
        counts = by_chain.reshape(by_chain.shape[0] * by_chain.shape[1], len(weights))
        errors = by_chain.mean(axis=1).std(axis=0, ddof=1) / math.sqrt(len(by_chain))
        spread = None
        if covariance:
            spread = np.atleast_2d(np.cov(counts.T)) if covariance == "full" else counts.var(axis=0, ddof=1)
        return Expectations(None, counts.mean(axis=0), errors, spread)

    def _model(self, weights: Floats) -> Model:
        if self._last is None or not np.array_equal(self._last[0], weights):
            scores = np.where(self._part.forbidden_by >= 0, 1j, self._counts @ weights)
            self._last = weights.copy(), Model(self._part, self._layout, scores)
        return self._last[1]

    def _feature_counts(self, record: Booleans) -> Floats:
        counts, out = self._counts, np.zeros((len(record), self._counts.shape[1]))
        count_features(self._layout, record, counts.indptr, counts.indices, counts.data, out)
        return out

    def _draw(
        self,
        weights: Floats,
        count: int,
        rng: np.random.Generator,
        deadline: Deadline,
        summarise: Callable[[Booleans], NDArray[Any]],
    ) -> NDArray[Any]:
        """Chains × samples × whatever `summarise` makes of each row of the nodes' truth."""
        chains = self._persistent_chains(self._model(weights), rng, deadline)
        summaries: list[list[NDArray[Any]]] = [[] for _ in chains.members]

        def draw(steps: int, number: int, chain: Chain) -> None:
            record = np.empty((steps // _STEPS_PER_SAMPLE, len(self._layout.owner)), bool)
            chain.advance(np.ones(steps), record=record)
            summaries[number].append(summarise(record))

        steps = _STEPS_PER_SAMPLE * math.ceil(count / len(chains))
        for batch in chains.batches(steps, deadline, _STEPS_PER_SAMPLE):
            chains.each(batch, partial(draw, batch))
        return np.array([np.concatenate(pieces) for pieces in summaries])

    def _persistent_chains(self, model: Model, rng: np.random.Generator, deadline: Deadline) -> Chains:
        """The chains of the last call, unless the weights now need moves that those lack."""
        if self._chains is not None and self._settled_in is model:
            return self._chains
        recipe, self._settled_in = choose_recipe(model, "auto"), model
        if self._chains is None or recipe.repairs > self._chains.recipe.repairs:
            self._chains = Chains(model, recipe, rng, deadline)
            self._chains.cool(model, _FIRST_BURN_IN, deadline)
            self._chains.burn_in(np.ones(_FIRST_BURN_IN), deadline)
        for chain in self._chains.members:
            chain.reweigh(model)
        self._chains.burn_in(np.ones(_LATER_BURN_IN), deadline)
        return self._chains
