import subprocess
import sys
from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sqlmln.errors import InputError, LimitError
from sqlmln.infer.build import GraphBuilder, clamp
from sqlmln.infer.graph import UnsatisfiableError, literal
from sqlmln.infer.network import Network
from tests.infer.networks import random_case, satisfiable_cases


@pytest.mark.parametrize("seed", range(160))
def test_exact_inference_equals_enumeration(seed):
    case = random_case(seed)
    if not len(case.states):
        with pytest.raises(UnsatisfiableError):
            Network(case.graph).marginals(case.weights)
        return
    network = Network(case.graph)
    marginals = network.marginals(case.weights)
    assert marginals.methods == {"exact": case.graph.atom_count}
    assert_allclose(marginals.probabilities, case.marginals, atol=1e-9, rtol=0)

    best = network.most_probable(case.weights)
    assert_allclose([best.score, case.scores[case.index(best.state)]], case.scores.max(), atol=1e-9)

    found, mean = network.expectations(case.weights, covariance="full"), case.distribution @ case.counts
    covariance = (case.counts - mean).T * case.distribution @ (case.counts - mean)
    assert_allclose(found.log_partition, case.log_partition, atol=1e-9)
    assert_allclose(found.counts, mean, atol=1e-9)
    assert_allclose(found.covariance, covariance, atol=1e-6)
    diagonal = network.expectations(case.weights, covariance="diagonal").covariance
    assert_allclose(diagonal, np.diag(covariance), atol=1e-6)


def test_exact_samples_follow_the_distribution():
    for case in satisfiable_cases(range(16)):
        states = Network(case.graph).sample(case.weights, 20_000, np.random.default_rng(0)).astype(float)
        together = case.states.T * case.distribution @ case.states
        assert_allclose(states.T @ states / len(states), together, atol=0.015)


def test_a_clamped_graph_gives_conditional_probabilities_and_whole_counts():
    rng = np.random.default_rng(0)
    for case in satisfiable_cases(range(64)):
        state, atoms = rng.choice(case.states), rng.choice(case.graph.atom_count, 4, replace=False)
        clamped = clamp(case.graph, atoms, state[atoms])
        scores = np.where((case.states[:, atoms] == state[atoms]).all(axis=1), case.scores, -np.inf)
        expected = np.exp(scores - np.logaddexp.reduce(scores)) @ case.states
        found = Network(clamped.graph).marginals(case.weights).probabilities
        assert_allclose(clamped.expand(found), expected, atol=1e-9)
        assert_allclose(clamped.graph.feature_counts(state[clamped.atoms]), case.counts[case.index(state)])


def test_equal_factors_merge_and_impossible_ones_go():
    builder = GraphBuilder(2, 2)
    builder.add([[0, 2, 2], [2, 0, 0], [0, 1, 2]], feature=[0, 1, 0], count=[2, -1, 5])
    builder.add([2, 0], starts=[0, 2], feature=0)
    graph = builder.build()
    assert graph.literals.tolist() == [0, 2]
    assert graph.counts.toarray().tolist() == [[3, -1]]


def test_a_long_hidden_markov_model_equals_the_forward_algorithm():
    steps, values, rng = 10_000, 3, np.random.default_rng(0)
    atoms = np.arange(steps * values).reshape(steps, values)
    transitions, emissions = rng.normal(size=(values, values)), rng.normal(size=(steps, values))
    builder = GraphBuilder(atoms.size, 1, atoms.ravel() // values)
    builder.add(literal(atoms.reshape(-1, 1)), feature=0, count=emissions.ravel())
    for (before, after), weight in np.ndenumerate(transitions):
        builder.add(literal(np.column_stack((atoms[:-1, before], atoms[1:, after]))), feature=0, count=weight)
    forward = emissions[0]
    for emission in emissions[1:]:
        forward = np.logaddexp.reduce(forward[:, None] + transitions) + emission
    network, log_partition = Network(builder.build()), np.logaddexp.reduce(forward)
    assert_allclose(network.expectations([1]).log_partition, log_partition, rtol=1e-12)
    assert_allclose(
        network.marginals([1]).probabilities[-values:], np.exp(forward - log_partition), atol=1e-9
    )


def test_a_clause_of_a_thousand_literals_is_narrow():
    builder = GraphBuilder(1000, 1)
    builder.add([literal(np.arange(1000), False)], forbidden_by=0)
    builder.add(literal(np.arange(1000)[:, None]), feature=0)
    alone = 1 / (1 + np.exp(8))
    found = Network(builder.build()).marginals([-8], "exact").probabilities
    assert_allclose(found, alone / (1 - (1 - alone) ** 1000), rtol=1e-9)


def test_many_small_components_each_get_their_own_answer():
    pairs = np.random.default_rng(0).permutation(200_000).reshape(-1, 2)
    strengths = np.linspace(-3, 3, len(pairs))
    builder = GraphBuilder(pairs.size, 1)
    builder.add(literal(pairs), feature=0, count=strengths)
    found = Network(builder.build()).marginals([1]).probabilities
    assert_allclose(found[pairs[:, 0]], (1 + np.exp(strengths)) / (3 + np.exp(strengths)))


def test_only_the_hard_formulas_in_conflict_are_named():
    builder = GraphBuilder(3, 0)
    builder.add([[1, 1], [0, 3], [2, 2], [2, 4]], forbidden_by=[4, 5, 6, 7])
    with pytest.raises(UnsatisfiableError) as caught:
        Network(builder.build()).marginals([])
    assert caught.value.formulas == (4, 5, 6)


def test_exact_inference_refuses_a_wide_network():
    builder = GraphBuilder(40, 1)
    builder.add(literal(list(combinations(range(40), 2))), feature=0)
    with pytest.raises(LimitError, match="40 unknown atoms"):
        Network(builder.build()).marginals([0.1], "exact")


@pytest.mark.parametrize(
    "settings", [{"weights": [np.nan]}, {"weights": [1, 2]}, {"method": "mcsat"}, {"samples": 0}]
)
def test_bad_settings_are_input_errors(settings):
    with pytest.raises(InputError):
        Network(GraphBuilder(1, 1).build()).marginals(**{"weights": [1], **settings})


def test_independent_atoms_need_no_numba():
    program = """
import sys
from sqlmln.infer.build import GraphBuilder
from sqlmln.infer.network import Network
builder = GraphBuilder(1, 1)
builder.add([[0]], feature=0)
print(Network(builder.build()).marginals([1]).probabilities.round(4), "numba" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "[0.7311] False"
