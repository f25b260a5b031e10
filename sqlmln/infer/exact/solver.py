"""Exact answers for the components that a plan covers."""

from itertools import pairwise

import numpy as np

from sqlmln.infer.compiled import in_threads, new_seed
from sqlmln.infer.exact.flatten import DEFINITION
from sqlmln.infer.exact.passes import Outputs, Workspace, solve
from sqlmln.infer.exact.plan import Plan
from sqlmln.infer.graph import Booleans, FactorGraph, Floats, UnsatisfiableError
from sqlmln.infer.results import Covariance, Expectations

_ENTRIES_PER_CALL = 2**19
_MOST_FEATURES_FOR_EXACT_DIAGONAL = 64
_DIFFERENCE_STEP = 1e-5


class Elimination:
    def __init__(self, graph: FactorGraph, plan: Plan) -> None:
        part = self._part = plan.part
        self._buckets = plan.buckets
        self._is_real_atom = part.atoms >= 0
        self._real_factors = np.flatnonzero(part.factors >= 0)
        self._hard_factors = np.flatnonzero(part.forbidden_by >= 0)
        self._counts = graph.counts[part.factors[self._real_factors]]
        self.atoms = part.atoms[self._is_real_atom]

        ends = plan.buckets.table_starts[plan.buckets.component_starts]
        self._component_entries = np.diff(ends)
        self._largest_table = int(np.diff(plan.buckets.table_starts).max())
        cuts = np.flatnonzero(np.diff(ends[:-1] // _ENTRIES_PER_CALL, prepend=-1))
        self._calls = list(pairwise([*cuts.tolist(), part.component_count]))

    def probabilities(self, weights: Floats) -> Floats:
        probabilities = self._solve(weights, marginals=True).value_probabilities
        return np.minimum(probabilities[self._part.slot_of[self._is_real_atom]], 1)

    def most_probable(self, weights: Floats) -> Booleans:
        return self._part.truth(self._solve(weights, states=1, maximise=True).states[0])[self._is_real_atom]

    def sample(self, weights: Floats, count: int, rng: np.random.Generator) -> Booleans:
        return self._part.truth(self._solve(weights, states=count, rng=rng).states)[:, self._is_real_atom]

    def expectations(self, weights: Floats, covariance: Covariance) -> Expectations:
        out = self._solve(weights, marginals=True, factors=True)
        probabilities = out.factor_probabilities[self._real_factors]
        spread = None
        if covariance:
            features = np.flatnonzero(np.bincount(self._counts.indices))
            if covariance == "diagonal" and len(features) > _MOST_FEATURES_FOR_EXACT_DIAGONAL:
                spread = self._counts.power(2).T @ np.maximum(probabilities * (1 - probabilities), 0)
            else:
                spread = self._covariance(weights, features.tolist(), covariance)
        counts = self._counts.T @ probabilities
        return Expectations(float(out.log_partitions.sum()), counts, np.zeros(len(counts)), spread)

    def _covariance(self, weights: Floats, features: list[int], covariance: Covariance) -> Floats:
        """Cov[n] = ∂E[n]/∂w, by central differences of the exact expectations."""
        steps = _DIFFERENCE_STEP / np.maximum(abs(self._counts).max(axis=0).toarray().ravel(), 1e-9)
        columns = np.zeros((len(features), len(weights)))
        for column, feature in zip(columns, features, strict=True):
            shift = np.where(np.arange(len(weights)) == feature, steps, 0)
            above, below = (
                self._solve(weights + sign * shift, marginals=True, factors=True).factor_probabilities
                for sign in (1, -1)
            )
            column[:] = self._counts.T @ (above - below)[self._real_factors] / (2 * steps[feature])
        diagonal = np.zeros(len(weights))
        diagonal[features] = np.maximum(columns[np.arange(len(features)), features], 0)
        if covariance == "diagonal":
            return diagonal
        matrix = np.zeros((len(weights), len(weights)))
        matrix[features] = columns
        matrix = (matrix + matrix.T) / 2
        np.fill_diagonal(matrix, diagonal)
        return matrix

    def _solve(
        self,
        weights: Floats,
        *,
        marginals: bool = False,
        factors: bool = False,
        states: int = 0,
        maximise: bool = False,
        rng: np.random.Generator | None = None,
    ) -> Outputs:
        factor_weights = np.zeros(len(self._part.factors))
        factor_weights[self._real_factors] = self._counts @ weights
        factor_weights[self._hard_factors] = -np.inf
        out = self._outputs(marginals, factors, states)
        seeds = [new_seed(rng) if rng else np.zeros(1, np.uint64) for _ in self._calls]

        def call(index: int) -> None:
            begin, end = self._calls[index]
            work = self._workspace(begin, end)._replace(seed=seeds[index])
            solve(self._buckets, factor_weights, begin, end, maximise, work, out)

        in_threads(call, range(len(self._calls)))
        if np.isneginf(out.log_partitions).any():
            raise UnsatisfiableError(self._conflict(int(out.log_partitions.argmin())))
        return out

    def _outputs(self, marginals: bool = False, factors: bool = False, states: int = 0) -> Outputs:
        return Outputs(
            np.zeros(self._part.component_count),
            np.zeros(self._part.value_starts[-1] * marginals),
            np.zeros(len(self._part.factors) * factors),
            np.zeros((states, len(self._part.cardinality)), np.int32),
        )

    def _workspace(self, begin: int, end: int) -> Workspace:
        entries = int(self._component_entries[begin:end].max())
        largest = min(entries, self._largest_table)
        return Workspace(
            np.empty(entries), np.empty(largest), np.empty(largest, np.int32), np.zeros(1, np.uint64)
        )

    def _conflict(self, component: int) -> set[int]:
        """Hard formulas that a component cannot satisfy together, none of which can be left out."""
        forbidden_by = self._part.forbidden_by
        needed = set(np.unique(forbidden_by[self._part.factor_component == component]).tolist()) - {
            -1,
            DEFINITION,
        }
        work, out = self._workspace(component, component + 1), self._outputs()
        for formula in sorted(needed):
            is_kept = np.isin(forbidden_by, [DEFINITION, *(needed - {formula})])
            solve(self._buckets, np.where(is_kept, -np.inf, 0.0), component, component + 1, True, work, out)
            if out.log_partitions[component] == -np.inf:
                needed.remove(formula)
        return needed
