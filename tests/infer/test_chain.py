from itertools import pairwise, product

import numpy as np
import pytest
from scipy.special import logsumexp

from sqlmln.infer.chain import forward_backward, viterbi


@pytest.mark.parametrize("labels", [1, 2, 5, 9])
@pytest.mark.parametrize("scale", [1, 30])
def test_paths_and_marginals_equal_enumeration(labels, scale):
    rng, starts = np.random.default_rng(labels), np.array([0, 1, 5, 7, 10])
    scores, transitions = rng.normal(0, scale, (10, labels)), rng.normal(0, scale, (labels + 1, labels + 1))
    best, log_partition, marginals, counts = [], 0, np.zeros_like(scores), np.zeros_like(transitions)
    for first, last in pairwise(starts):
        paths, tokens = list(product(range(labels), repeat=last - first)), range(first, last)
        links = [((labels, *path), (*path, labels)) for path in paths]
        totals = [
            scores[tokens, p].sum() + transitions[link].sum() for p, link in zip(paths, links, strict=True)
        ]
        best += paths[np.argmax(totals)]
        log_partition += logsumexp(totals)
        for path, link, chance in zip(paths, links, np.exp(totals - logsumexp(totals)), strict=True):
            marginals[tokens, path] += chance
            np.add.at(counts, link, chance)

    beliefs = forward_backward(scores, starts, transitions)
    assert viterbi(scores, starts, transitions).tolist() == best
    assert beliefs.log_partition == pytest.approx(log_partition)
    assert beliefs.marginals == pytest.approx(marginals, abs=1e-9)
    assert beliefs.transition_counts == pytest.approx(counts, abs=1e-9)


def test_a_long_sequence_with_huge_weights_stays_finite():
    rng = np.random.default_rng(0)
    beliefs = forward_backward(rng.normal(0, 900, (5000, 4)), np.array([0, 5000]), rng.normal(0, 900, (5, 5)))
    assert beliefs.marginals.sum(axis=1) == pytest.approx(1)
    assert beliefs.transition_counts.sum() == pytest.approx(5001)


@pytest.mark.parametrize("labels", [15, 16, 17, 32, 45])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("spread", [1, 30])
def test_many_labels_agree_with_the_plain_recurrences(labels, dtype, spread):
    rng, starts = np.random.default_rng(labels), np.array([0, 60])
    # Whole numbers make ties, as a perceptron's weights do.
    scores, links = rng.integers(-spread, spread, (60, labels)), rng.integers(-4, 4, (labels + 1, labels + 1))
    best = total = links[-1, :-1] + scores[0]
    for row in scores[1:]:
        best = (best[:, None] + links[:-1, :-1]).max(axis=0) + row
        total = logsumexp(total[:, None] + links[:-1, :-1], axis=0) + row

    path = viterbi(scores.astype(dtype), starts, links.astype(dtype)).tolist()
    reached = scores[range(60), path].sum() + links[[labels, *path], [*path, labels]].sum()
    assert reached == (best + links[:-1, -1]).max()
    beliefs = forward_backward(scores.astype(float), starts, links.astype(float))
    assert beliefs.log_partition == pytest.approx(logsumexp(total + links[:-1, -1]))
    assert beliefs.marginals.sum(axis=1) == pytest.approx(1)
