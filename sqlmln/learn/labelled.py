"""The ground network of the query atoms, with the values that the data gives them."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sqlmln.ground.atom_table import AtomTable
from sqlmln.ground.hiding import hide
from sqlmln.ground.network import ground
from sqlmln.infer.build import clamp
from sqlmln.infer.graph import Booleans, FactorGraph
from sqlmln.infer.network import Network
from sqlmln.learn.training import Training, check_known
from sqlmln.optimise import Evaluation, Floats
from sqlmln.optimise.likelihood import Covariance, Likelihood
from sqlmln.progress import Deadline, progress
from sqlmln.statistics.scored import in_scope

_PATH_POINTS, _PATH_SAMPLES = 16, 16


@dataclass(frozen=True)
class Partition:
    """log Z of a network."""

    network: Network

    @property
    def is_exact(self) -> bool:
        return self.network.is_exact

    def evaluate(
        self,
        weights: Floats,
        curvature: Covariance = None,
        rng: np.random.Generator | None = None,
        samples: int = 200,
    ) -> Evaluation:
        found = self.network.expectations(weights, rng, samples=samples, covariance=curvature)
        return Evaluation(
            math.nan if found.log_partition is None else found.log_partition, found.counts, found.covariance
        )

    def estimate(self, weights: Floats, rng: np.random.Generator, deadline: Deadline) -> float:
        """Where it isn't exact: log Z(0) + ∫ w · E[n | t·w] dt. NaN with hard formulas, which hide Z(0)."""
        graph = self.network.graph
        if self.is_exact:
            return self.evaluate(weights).value
        if (graph.forbidden_by >= 0).any() or deadline.passed:
            return math.nan
        sizes = np.bincount(graph.block_of[graph.block_of >= 0])
        value = np.count_nonzero(graph.block_of < 0) * math.log(2) + np.log(sizes[sizes > 0]).sum()
        # Large weights make the counts move most near t = 0, so the rule is applied to t = u³.
        nodes, shares = np.polynomial.legendre.leggauss(_PATH_POINTS)
        for u, share in zip((1 - nodes) / 2, shares / 2, strict=True):
            value += (
                share
                * 3
                * u**2
                * (weights @ self.evaluate(u**3 * weights, None, rng, _PATH_SAMPLES).gradient)
            )
        return float(value)


@dataclass(frozen=True)
class Labelled:
    graph: FactorGraph
    atoms: AtomTable
    truth: Booleans
    known: Booleans

    @classmethod
    def of(cls, training: Training) -> "Labelled":
        """Ground with the query hidden. The atoms that were unknown to begin with are in the network too."""
        counter = training.counter
        hidden = {one.name: in_scope(counter.planner, one, training.scope) for one in training.query}
        with progress("Grounding"):
            grounding = ground(hide(counter, hidden), training.rules, training.constants, hidden)
            labelled = cls(grounding.graph, grounding.atoms, *grounding.atoms.stored(counter))
        check_known(labelled.variables)
        return labelled

    @cached_property
    def variables(self) -> int:
        """How many atoms and blocks have a known value."""
        return int(np.count_nonzero(self.known & (self.truth | (self.graph.block_of < 0))))

    @cached_property
    def free(self) -> Partition:
        return Partition(Network(self.graph))

    @cached_property
    def clamped(self) -> Partition:
        """Only the unknown atoms vary."""
        return Partition(Network(clamp(self.graph, self.known, self.truth[self.known]).graph))

    def likelihood(self, rng: np.random.Generator) -> Likelihood:
        return Likelihood(self.graph.feature_count, self.clamped, self.free, rng)

    def log_likelihood(self, weights: Floats, rng: np.random.Generator, deadline: Deadline) -> float:
        return self.clamped.estimate(weights, rng, deadline) - self.free.estimate(weights, rng, deadline)

    @property
    def matters(self) -> Booleans:
        return reach(self.graph, np.ones(len(self.known), bool)) > 0

    @cached_property
    def latent(self) -> Booleans:
        """Which features touch a predicate that is never observed. Nothing else breaks their symmetry."""
        never = np.zeros(len(self.known), bool)
        for _, span in self.atoms.spans():
            never[span] = not self.known[span].any()
        return reach(self.graph, never) > 0


def factors_touching(graph: FactorGraph, atoms: Booleans) -> Booleans:
    nodes = np.concatenate([atoms, np.zeros(graph.factor_count, bool)])
    while not np.array_equal(found := graph.any_literal(nodes[graph.literals >> 1]), nodes[len(atoms) :]):
        nodes[len(atoms) :] = found
    return found


def reach(graph: FactorGraph, atoms: Booleans) -> Floats:
    """For each feature, how many of its groundings depend on some of these atoms."""
    return np.asarray(abs(graph.counts).T @ factors_touching(graph, atoms).astype(float))
