from itertools import pairwise, product

import numpy as np
import pytest
from scipy.special import logsumexp

from sqlmln.tabular.chain.crf import ChainLikelihood
from sqlmln.tabular.chain.features import choose_features
from sqlmln.tabular.chain.perceptron import train_perceptron
from sqlmln.tabular.chain.sequences import Sequences

LABELS = 3


def tokens(missing):
    rng = np.random.default_rng(1)
    labels = rng.integers(-missing, LABELS, 14).astype(np.int32)
    return Sequences(rng.integers(-1, 9, (14, 2)).astype(np.int32), labels, np.array([0, 4, 5, 9, 11, 14]))


def counts_of(features, attributes, path):
    counts = np.zeros(features.size)
    np.add.at(features.transitions(counts), ((LABELS, *path), (*path, LABELS)), 1)
    for row, label in zip(attributes, path, strict=True):
        for attribute in row[row >= 0]:
            own = slice(features.starts[attribute], features.starts[attribute + 1])
            counts[own] += features.labels[own] == label
    return counts


@pytest.mark.parametrize("budget", [0, 9, 100])
@pytest.mark.parametrize("missing", [False, True])
def test_likelihood_and_gradient_equal_enumeration(budget, missing):
    sequences = tokens(missing)
    features = choose_features(sequences, 9, LABELS, budget)
    weights = np.random.default_rng(0).normal(size=features.size)
    value, gradient = 0, 0
    for first, last in pairwise(sequences.starts):
        paths, labels = (
            np.array(list(product(range(LABELS), repeat=last - first))),
            sequences.labels[first:last],
        )
        counts = np.array([counts_of(features, sequences.attributes[first:last], path) for path in paths])
        for sign, allowed in ((1, counts[((paths == labels) | (labels < 0)).all(axis=1)]), (-1, counts)):
            log_partition = logsumexp(allowed @ weights)
            value += sign * log_partition
            gradient += sign * np.exp(allowed @ weights - log_partition) @ allowed

    here = ChainLikelihood(features, sequences).evaluate(weights, "diagonal")
    assert here.value == pytest.approx(value)
    assert here.gradient == pytest.approx(gradient, abs=1e-9)


@pytest.mark.parametrize("budget", [0, 100])
def test_the_perceptron_equals_the_textbook_loop(budget):
    sequence = tokens(False).take(np.array([0]))
    features = choose_features(sequence, 9, LABELS, budget)
    # Among equal paths Viterbi takes the lowest label, from the last token back.
    paths = [path[::-1] for path in product(range(LABELS), repeat=4)]
    counts = np.array([counts_of(features, sequence.attributes, path) for path in paths])
    weights, history = np.zeros(features.size), []
    for _ in range(6):
        weights = (
            weights
            + counts_of(features, sequence.attributes, sequence.labels)
            - counts[np.argmax(counts @ weights)]
        )
        history.append(weights)
    vote = train_perceptron(features, sequence, 6, np.random.default_rng(0))
    assert vote.weights.any() and vote.weights == pytest.approx(np.mean(history, axis=0))
