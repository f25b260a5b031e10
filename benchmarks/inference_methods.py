"""Inference on generated factor graphs, without SQL: python -m benchmarks.inference_methods DATA."""

from pathlib import Path

import numpy as np

from benchmarks.harness import report, run_jobs, time_call
from sqlmln.infer.build import GraphBuilder
from sqlmln.infer.graph import FactorGraph, literal
from sqlmln.infer.network import Network


def _measure(job: str, graph: FactorGraph) -> None:
    network = Network(graph)
    first = time_call(lambda: network.marginals([1.0]))
    best = time_call(lambda: network.most_probable([1.0]))
    error = f"mean standard error {first.result.standard_errors.mean():.4f}"
    report(job, f"marginals {first}", first.result.methods, error, f"MAP {best}")


def _pairs(atom_count: int, pairs: np.ndarray, weight: float) -> FactorGraph:
    """Each pair is an implication, and each atom has a random weight of its own."""
    builder = GraphBuilder(atom_count, 1)
    builder.add(literal(pairs, [True, False]), feature=0, count=-weight)
    own = np.random.default_rng(0).normal(-0.5, 1, atom_count)
    builder.add(literal(np.arange(atom_count)[:, None]), feature=0, count=own)
    return builder.build()


def small_components(data: Path, scratch: Path) -> None:
    _measure("A million components of two atoms", _pairs(2_000_000, np.arange(2_000_000).reshape(-1, 2), 1))


def hidden_markov_model(data: Path, scratch: Path) -> None:
    steps, values, rng = 10_000, 10, np.random.default_rng(0)
    atoms = np.arange(steps * values).reshape(steps, values)
    builder = GraphBuilder(atoms.size, 1, atoms.ravel() // values)
    builder.add(literal(atoms.reshape(-1, 1)), feature=0, count=rng.normal(size=atoms.size))
    for (before, after), weight in np.ndenumerate(rng.normal(size=(values, values))):
        builder.add(literal(np.column_stack((atoms[:-1, before], atoms[1:, after]))), feature=0, count=weight)
    _measure("10,000 steps of 10 states", builder.build())


def random_graph(data: Path, scratch: Path) -> None:
    pairs = np.random.default_rng(1).integers(500_000, size=(2_500_000, 2))
    _measure("500,000 atoms, 2.5M pairs of weight 0.1", _pairs(500_000, pairs, 0.1))


if __name__ == "__main__":
    run_jobs(small_components, hidden_markov_model, random_graph)
