"""MC-SAT is right only if its inner move favours no solution. SampleSAT's does, and ours must not."""

import numpy as np
import pytest

from sqlmln.infer.build import GraphBuilder
from sqlmln.infer.components import split_components
from sqlmln.infer.graph import literal
from sqlmln.infer.part import Part
from sqlmln.infer.sampling.chains import Chain, Recipe
from sqlmln.infer.sampling.layout import lay_out
from sqlmln.infer.sampling.model import Model

# The clauses x₀ ∨ xᵢ: one lone solution has x₀ false, and 2⁵ have it true.
SIZE = 6
CLAUSES = [(0, other) for other in range(1, SIZE)]
EXACT = 2 ** (SIZE - 1) / (2 ** (SIZE - 1) + 1)


def sample_sat(rng):
    """From a random state to the first solution, by WalkSAT and annealing moves in equal shares."""
    state = rng.random(SIZE) < 0.5

    def broken(flipped=-1):
        return [clause for clause in CLAUSES if not any(state[atom] != (atom == flipped) for atom in clause)]

    while now := broken():
        if rng.random() < 0.5:
            clause = now[rng.integers(len(now))]
            atom = rng.choice(clause) if rng.random() < 0.5 else min(clause, key=lambda one: len(broken(one)))
            state[atom] ^= True
        elif rng.random() < np.exp((len(now) - len(broken(atom := rng.integers(SIZE)))) / 0.5):
            state[atom] ^= True
    return state


def bare_chain(graph, weights, recipe, values, steps):
    """States from the recipe's moves alone, with no Gibbs sweep on the true weights to hide a bias."""
    part = split_components(
        Part.of(graph, np.ones(graph.atom_count, bool), np.ones(graph.factor_count, bool))
    )
    model = Model(
        part, lay_out(part), np.where(part.forbidden_by >= 0, 1j, graph.counts[part.factors] @ weights)
    )
    chain = Chain(model, recipe, values, np.random.default_rng(0))
    chain.moves = chain.moves._replace(gibbs=False)
    record = np.zeros((steps, graph.atom_count), bool)
    chain.advance(np.ones(steps), record=record)
    return record[:, np.argsort(part.atoms)]


def distance_from_uniform(states):
    """The total variation distance from the uniform distribution on the solutions."""
    shares = np.unique(states @ 2 ** np.arange(SIZE), return_counts=True)[1] / len(states)
    assert len(shares) == 2 ** (SIZE - 1) + 1
    return np.abs(shares - 1 / len(shares)).sum() / 2


def test_sample_sat_is_biased_where_our_inner_move_is_not():
    rng, builder = np.random.default_rng(0), GraphBuilder(SIZE, 0)
    builder.add(literal(CLAUSES, False), forbidden_by=0)
    theirs = np.array([sample_sat(rng) for _ in range(20_000)])
    ours = bare_chain(builder.build(), np.zeros(0), Recipe(mc_sat=True), np.ones(SIZE), 400_000)
    print(distance_from_uniform(theirs), theirs[:, 0].mean(), distance_from_uniform(ours), ours[:, 0].mean())
    assert distance_from_uniform(theirs) > 0.04
    assert distance_from_uniform(ours) < 0.008
    assert ours[:, 0].mean() == pytest.approx(EXACT, abs=0.002)


@pytest.mark.parametrize("recipe", [Recipe(mc_sat=True), Recipe(repairs=True)])
@pytest.mark.parametrize("seed", range(4))
def test_each_move_alone_keeps_the_distribution(recipe, seed):
    rng = np.random.default_rng(seed)
    builder = GraphBuilder(7, 1, [0, 0, 0, -1, -1, -1, -1])
    builder.add(literal([[0, 3], [3, 4], [4, 5], [5, 6]], rng.random((4, 2)) < 0.5), feature=0, count=-3)
    builder.add(
        literal(rng.integers(7, size=(6, 3)), rng.random((6, 3)) < 0.5), feature=0, count=rng.normal(0, 2, 6)
    )
    graph = builder.build()
    states = np.arange(128)[:, None] >> np.arange(7) & 1
    states = states[states[:, :3].sum(axis=1) == 1]
    shares = np.exp([graph.feature_counts(state)[0] for state in states])
    found = bare_chain(graph, np.ones(1), recipe, np.zeros(5), 300_000)
    np.testing.assert_allclose(found.mean(axis=0), shares @ states / shares.sum(), atol=0.012)
