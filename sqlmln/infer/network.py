"""A factor graph prepared for inference with one set of weights after another."""

from dataclasses import replace
from functools import reduce
from operator import add
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from sqlmln.errors import InputError, LimitError, suggest
from sqlmln.infer.graph import Booleans, FactorGraph, Floats
from sqlmln.infer.partition import Partition, partition
from sqlmln.infer.results import BestState, Covariance, Expectations, Marginals
from sqlmln.progress import Deadline

Method = Literal["auto", "exact", "mc-sat", "gibbs"]
SearchMethod = Literal["auto", "exact", "maxwalksat"]

TABLE_LIMIT = 2**22
TABLE_LIMIT_WHEN_ASKED = 2**26


class Network:
    """Components, elimination orders and chains are made at first use, and serve every later call.

    `table_limit` is the most entries in one table of exact inference; wider components are sampled.
    Without `rng`, a fixed seed is used. Hard formulas that cannot hold raise `UnsatisfiableError`.
    """

    def __init__(self, graph: FactorGraph, table_limit: int | None = None) -> None:
        self.graph = graph
        self._table_limit = TABLE_LIMIT if table_limit is None else table_limit
        self._partitions: dict[int, Partition] = {}
        self._rng = np.random.default_rng(0)

    @property
    def is_exact(self) -> bool:
        """Whether `auto` solves every component exactly."""
        return self._partition("auto").wide is None

    def marginals(
        self,
        weights: ArrayLike,
        method: Method = "auto",
        rng: np.random.Generator | None = None,
        *,
        samples: int | None = None,
        accuracy: float = 0.01,
        deadline: Deadline | None = None,
    ) -> Marginals:
        """Each atom's probability, from `samples` samples or with standard errors of at most `accuracy`."""
        _check_choice(method, get_args(Method))
        _check_positive(samples=samples, accuracy=accuracy)
        weights, parts = self._checked(weights), self._partition(method)
        probabilities, errors = np.zeros((2, self.graph.atom_count))
        for solver in parts.exact:
            probabilities[solver.atoms] = solver.probabilities(weights)
        if parts.wide is None:
            return Marginals(probabilities, errors, parts.methods)
        found = parts.wide.marginals(
            weights, method, rng or self._rng, samples, accuracy, deadline or Deadline()
        )
        probabilities[parts.wide.atoms], errors[parts.wide.atoms] = found.probabilities, found.standard_errors
        methods = {**parts.methods, **found.methods}
        return replace(found, probabilities=probabilities, standard_errors=errors, methods=methods)

    def most_probable(
        self,
        weights: ArrayLike,
        rng: np.random.Generator | None = None,
        *,
        start: Booleans | None = None,
        effort: float = 1.0,
        method: SearchMethod = "auto",
        deadline: Deadline | None = None,
    ) -> BestState:
        """The best state found. `effort` scales the search, which is much shorter from a `start`."""
        _check_choice(method, get_args(SearchMethod))
        _check_positive(effort=effort)
        weights, parts = self._checked(weights), self._partition(method)
        state, methods = np.zeros(self.graph.atom_count, bool), parts.methods
        for solver in parts.exact:
            state[solver.atoms] = solver.most_probable(weights)
        if wide := parts.wide:
            own_start = None if start is None else np.asarray(start, bool)[wide.atoms]
            state[wide.atoms] = wide.most_probable(
                weights, rng or self._rng, own_start, effort, deadline or Deadline()
            )
            methods["maxwalksat"] = len(wide.atoms)
        counts = self.feature_counts(state)
        return BestState(state, float(counts @ weights), methods, counts)

    def expectations(
        self,
        weights: ArrayLike,
        rng: np.random.Generator | None = None,
        *,
        samples: int = 200,
        covariance: Covariance = None,
        deadline: Deadline | None = None,
    ) -> Expectations:
        """log Z, E[n] and Cov[n]: exact on narrow components, elsewhere from chains kept between calls."""
        _check_positive(samples=samples)
        weights, parts = self._checked(weights), self._partition("auto")
        terms = [solver.expectations(weights, covariance) for solver in parts.exact]
        if wide := parts.wide:
            terms.append(
                wide.expectations(weights, rng or self._rng, samples, covariance, deadline or Deadline())
            )
        return reduce(add, terms)

    def sample(
        self,
        weights: ArrayLike,
        count: int,
        rng: np.random.Generator | None = None,
        *,
        deadline: Deadline | None = None,
    ) -> Booleans:
        """States, count × atoms: independent on narrow components, elsewhere from the persistent chains."""
        _check_positive(count=count)
        weights, parts, rng = self._checked(weights), self._partition("auto"), rng or self._rng
        states = np.zeros((count, self.graph.atom_count), bool)
        for solver in parts.exact:
            states[:, solver.atoms] = solver.sample(weights, count, rng)
        if parts.wide:
            states[:, parts.wide.atoms] = parts.wide.sample(weights, count, rng, deadline or Deadline())
        return states

    def feature_counts(self, state: Booleans) -> Floats:
        return self.graph.feature_counts(state)

    def _partition(self, method: str) -> Partition:
        if method == "exact" and self.is_exact:
            method = "auto"
        limit = {"auto": self._table_limit, "exact": TABLE_LIMIT_WHEN_ASKED}.get(method, 0)
        if limit not in self._partitions:
            self._partitions[limit] = partition(self.graph, limit)
        parts = self._partitions[limit]
        if method == "exact" and parts.wide:
            raise LimitError(
                f"{len(parts.wide.atoms):,} unknown atoms are too densely connected for exact inference. "
                "Use the method auto, which is exact wherever it can be."
            )
        return parts

    def _checked(self, weights: ArrayLike) -> Floats:
        weights = np.asarray(weights, np.float64)
        if weights.shape != (self.graph.feature_count,):
            raise InputError(f"There are {weights.size} weights for {self.graph.feature_count} features.")
        if not np.isfinite(weights).all():
            raise InputError("A weight is not a finite number. Write a certainty as a hard formula.")
        return weights


def _check_choice(method: str, choices: tuple[str, ...]) -> None:
    if method not in choices:
        raise InputError(f"There is no inference method {method}. {suggest(method, choices)}")


def _check_positive(**settings: float | None) -> None:
    for name, value in settings.items():
        if value is not None and not value > 0:
            raise InputError(f"The setting {name} is {value}. Give a number above 0.")
