"""A factor graph prepared for inference with one set of weights after another."""

from typing import Literal

import numpy as np

from sqlmln.infer.graph import Booleans, FactorGraph, Floats
from sqlmln.infer.results import BestState, Expectations, Marginals
from sqlmln.progress import Deadline

Method = Literal["auto", "exact", "mc-sat", "gibbs"]


class Network:
    """`table_limit` is the most entries in one table of exact inference; wider components are sampled."""

    def __init__(self, graph: FactorGraph, table_limit: int | None = None) -> None:
        self.graph = graph

    @property
    def is_exact(self) -> bool:
        raise NotImplementedError

    def marginals(
        self,
        weights: Floats,
        method: Method = "auto",
        rng: np.random.Generator | None = None,
        *,
        samples: int | None = None,
        accuracy: float = 0.02,
        deadline: Deadline | None = None,
    ) -> Marginals:
        raise NotImplementedError

    def most_probable(
        self,
        weights: Floats,
        rng: np.random.Generator | None = None,
        *,
        start: Booleans | None = None,
        effort: float = 1.0,
        method: Literal["auto", "exact", "maxwalksat"] = "auto",
        deadline: Deadline | None = None,
    ) -> BestState:
        raise NotImplementedError

    def expectations(
        self,
        weights: Floats,
        rng: np.random.Generator | None = None,
        *,
        samples: int = 200,
        covariance: Literal["full", "diagonal"] | None = None,
        deadline: Deadline | None = None,
    ) -> Expectations:
        """Exact on narrow components; elsewhere from chains that persist from call to call."""
        raise NotImplementedError

    def sample(
        self,
        weights: Floats,
        count: int,
        rng: np.random.Generator | None = None,
        *,
        deadline: Deadline | None = None,
    ) -> Booleans:
        """States, count × atoms."""
        raise NotImplementedError

    def feature_counts(self, state: Booleans) -> Floats:
        return self.graph.feature_counts(state)
