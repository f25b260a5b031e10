from itertools import combinations, permutations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sqlmln.infer.build import GraphBuilder
from sqlmln.infer.graph import UnsatisfiableError, literal
from sqlmln.infer.network import Network
from sqlmln.progress import Deadline
from tests.infer.networks import satisfiable_cases

CASES = satisfiable_cases(range(24))


def seeded(seed=0):
    return np.random.default_rng(seed)


def tied_ring(size):
    """Hard formula 3 makes all atoms equal, and they have a weight of 1 between them."""
    builder, atoms = GraphBuilder(size, 1), np.arange(size)
    builder.add(literal(np.column_stack((atoms, np.roll(atoms, 1))), [True, False]), forbidden_by=3)
    builder.add(literal(atoms[:, None]), feature=0, count=1 / size)
    return builder.build()


def clique(size):
    """Feature 0 counts the pairs that differ, and feature 1 the true atoms."""
    builder = GraphBuilder(size, 2)
    builder.add(literal(list(permutations(range(size), 2)), [True, False]), feature=0)
    builder.add(literal(np.arange(size)[:, None]), feature=1)
    return builder.build()


def clique_marginal(size, weights):
    true = np.arange(size + 1)
    log_ways = np.concatenate(([0], np.cumsum(np.log((size - true[:-1]) / true[1:]))))
    scores = log_ways + weights[0] * true * (size - true) + weights[1] * true
    return np.exp(scores - np.logaddexp.reduce(scores)) @ true / size


@pytest.mark.parametrize("method", ["auto", "mc-sat"])
@pytest.mark.parametrize("case", CASES)
def test_sampling_agrees_with_enumeration(case, method):
    found = Network(case.graph, table_limit=0).marginals(case.weights, method, seeded())
    assert found.mixed
    assert_allclose(found.probabilities, case.marginals, atol=0.02)


@pytest.mark.parametrize("case", satisfiable_cases(range(64)))
def test_search_finds_the_best_state(case):
    best = Network(case.graph).most_probable(case.weights, seeded(), method="maxwalksat")
    assert_allclose([best.score, case.scores[case.index(best.state)]], case.scores.max(), atol=1e-6)


@pytest.mark.parametrize("case", CASES[:16])
def test_persistent_chains_follow_the_weights(case):
    network = Network(case.graph, table_limit=0)
    network.expectations(np.zeros_like(case.weights), seeded())
    found = network.expectations(case.weights, seeded(), samples=8000, covariance="full")
    mean = case.distribution @ case.counts
    assert np.all(np.abs(found.counts - mean) <= 5 * found.standard_errors + 0.005)
    covariance = (case.counts - mean).T * case.distribution @ (case.counts - mean)
    assert_allclose(found.covariance, covariance, atol=0.02 + 0.1 * covariance.max())
    assert all(case.index(state) >= 0 for state in network.sample(case.weights, 50, seeded()))


def test_gibbs_says_that_hard_formulas_stop_it_and_the_other_methods_mix():
    network = Network(tied_ring(40), table_limit=0)
    stuck = network.marginals([1], "gibbs", seeded())
    assert not stuck.mixed
    assert "Hard formulas" in stuck.notes[0]
    for method in ("auto", "mc-sat"):
        assert_allclose(network.marginals([1], method, seeded()).probabilities, 0.7311, atol=0.02)


def test_tempering_takes_over_where_many_weak_factors_make_two_modes():
    weights = [-0.25, 0.03]
    found = Network(clique(40)).marginals(weights, rng=seeded())
    assert found.methods == {"tempering": 40}
    assert_allclose(found.probabilities, clique_marginal(40, weights), atol=0.02)


def test_standard_errors_have_the_size_of_the_real_errors():
    network, weights = Network(clique(40)), [-0.03, 0.1]
    runs = [network.marginals(weights, rng=seeded(seed), samples=800) for seed in range(30)]
    errors = np.array([run.probabilities for run in runs]) - clique_marginal(40, weights)
    stated = np.array([run.standard_errors for run in runs])
    assert 0.7 < np.sqrt(np.mean(errors**2) / np.mean(stated**2)) < 1.4


def test_components_of_all_kinds_are_put_together():
    atoms = seeded().permutation(83)
    builder = GraphBuilder(83, 2)
    for group in (atoms[:40], atoms[40:80], atoms[80:82]):
        builder.add(literal(list(permutations(group, 2)), [True, False]), feature=0)
    builder.add(literal(atoms[:, None]), feature=1)
    network, weights = Network(builder.build()), [-0.02, 0.3]
    found = network.marginals(weights)
    assert found.methods == {"exact": 3, "gibbs": 80}
    expected = [clique_marginal(size, weights) for size in np.repeat([40, 2, 1], [80, 2, 1])]
    assert_allclose(found.probabilities[atoms], expected, atol=0.01)
    assert network.most_probable(weights).state.all()


def test_a_seed_repeats_and_a_deadline_cuts_short():
    first, second = (Network(clique(40)).marginals([-0.03, 0], rng=seeded(), samples=5000) for _ in range(2))
    assert_array_equal(first.probabilities, second.probabilities)
    hurried = Network(clique(40)).marginals([-0.03, 0], accuracy=1e-9, deadline=Deadline(0.05))
    assert "stopped" in hurried.notes[0]


def test_a_warm_start_is_never_lost():
    network = Network(clique(40))
    assert network.most_probable([-5, 0.01], start=np.ones(40, bool)).state.all()


def test_search_names_the_hard_formulas_that_it_cannot_satisfy():
    builder = GraphBuilder(40, 0)
    builder.add(literal(list(combinations(range(40), 2))), forbidden_by=1)
    builder.add(literal([[0], [1]], False), forbidden_by=2)
    with pytest.raises(UnsatisfiableError) as caught:
        Network(builder.build()).most_probable([])
    assert (caught.value.formulas, caught.value.proven) == ((1, 2), False)
