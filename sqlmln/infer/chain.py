"""Exact inference on linear chains: Viterbi and forward-backward.

A path y_1 … y_T scores Σ_t scores[t, y_t] + Σ_t transitions[y_(t−1), y_t]. With L labels `transitions` is
(L + 1) × (L + 1), and its last row and column stand for the boundary: y_0 = y_(T+1) = L. Sequence s owns
the tokens starts[s]:starts[s + 1], at least one.
"""

from dataclasses import dataclass

import numpy as np
from numba import njit
from numpy.typing import NDArray

Reals = NDArray[np.floating]
Floats = NDArray[np.float64]
Indices = NDArray[np.int64]
Labels = NDArray[np.int32]

# A score this low rules a label out. It is finite so that the kernels may assume finite arithmetic.
IMPOSSIBLE = -1e30
# Holding transitions within this of the best keeps every forward sum above the smallest float.
_WIDEST_RANGE = 300.0


@dataclass(frozen=True)
class Beliefs:
    """log Z, summed over the sequences, and its derivatives by the scores and by the transitions."""

    log_partition: float
    marginals: Floats
    transition_counts: Floats


def viterbi(scores: Reals, starts: Indices, transitions: Reals) -> Labels:
    """The best path of each sequence."""
    path, scores = np.empty(len(scores), np.int32), scores.copy()
    _decode_all(scores, starts, transitions, path)
    return path


def forward_backward(scores: Floats, starts: Indices, transitions: Floats) -> Beliefs:
    """Sum over all paths, with probabilities rescaled at each token in place of logarithms."""
    labels, top = scores.shape[1], transitions.max()
    links = np.exp(np.maximum(transitions - top, -_WIDEST_RANGE))
    odds = np.empty_like(scores)
    shift = _subtract_peaks(scores, odds) + top * (len(scores) + len(starts) - 1)
    np.exp(odds, out=odds)
    forward, marginals = np.empty_like(odds), np.empty_like(odds)
    log_partition = _sweep(odds, starts, links, links.T.copy(), forward, marginals)

    counts = np.zeros_like(links)
    counts[:labels, :labels] = links[:labels, :labels] * (forward[:-1].T @ odds[1:])
    counts[labels, :labels] = marginals[starts[:-1]].sum(axis=0)
    counts[:labels, labels] = marginals[starts[1:] - 1].sum(axis=0)
    return Beliefs(log_partition + shift, marginals, counts)


@njit(cache=True, fastmath=True)
def decode(scores: Reals, transitions: Reals, path: Labels) -> None:
    """Write one sequence's best path. `scores[t, j]` becomes the best score of a path up to label j at t."""
    length, labels = scores.shape
    reach, rivals = np.empty(labels, scores.dtype), np.empty(labels + 3, np.uint64)
    highest = np.empty(labels, scores.dtype)
    for i in range(labels):
        scores[0, i] += transitions[labels, i]
        highest[i] = transitions[i, _best(transitions[i, :labels])]
    for t in range(1, length):
        leader = _best(scores[t - 1])
        for j in range(labels):
            reach[j] = scores[t - 1, leader] + transitions[leader, j]
        least = reach[0]
        for j in range(labels):
            least = min(least, reach[j])
        # Only a label whose best transition beats the leader's worst can improve on the leader.
        count = 0
        for i in range(labels):
            rivals[count] = i
            count += scores[t - 1, i] + highest[i] > least
        rivals[count] = rivals[count + 1] = rivals[count + 2] = leader
        for k in range(0, count, 4):
            a, b, c, d = rivals[k], rivals[k + 1], rivals[k + 2], rivals[k + 3]
            at_a, at_b, at_c, at_d = scores[t - 1, a], scores[t - 1, b], scores[t - 1, c], scores[t - 1, d]
            for j in range(labels):
                first = max(at_a + transitions[a, j], at_b + transitions[b, j])
                reach[j] = max(reach[j], first, max(at_c + transitions[c, j], at_d + transitions[d, j]))
        # Keeping the best near 0 saves the precision of a long sequence.
        base = scores[t - 1, leader]
        for j in range(labels):
            scores[t, j] += reach[j] - base
    following = labels
    for t in range(length - 1, -1, -1):
        for i in range(labels):
            reach[i] = scores[t, i] + transitions[i, following]
        following = path[t] = _best(reach)


@njit(cache=True, fastmath=True, inline="always")
def _best(values: Reals) -> int:
    best, top = 0, values[0]
    for i in range(1, len(values)):
        if values[i] > top:
            best, top = i, values[i]
    return best


@njit(cache=True)
def _decode_all(scores: Reals, starts: Indices, transitions: Reals, path: Labels) -> None:
    for s in range(len(starts) - 1):
        decode(scores[starts[s] : starts[s + 1]], transitions, path[starts[s] : starts[s + 1]])


@njit(cache=True, fastmath=True)
def _subtract_peaks(scores: Floats, out: Floats) -> float:
    total = 0.0
    for t in range(len(scores)):
        peak = scores[t, 0]
        for j in range(scores.shape[1]):
            peak = max(peak, scores[t, j])
        for j in range(scores.shape[1]):
            out[t, j] = scores[t, j] - peak
        total += peak
    return total


@njit(cache=True, fastmath=True)
def _sweep(
    odds: Floats, starts: Indices, links: Floats, back: Floats, forward: Floats, marginals: Floats
) -> float:
    """Fill `forward` and `marginals`, and return log Z.

    `odds[t]` becomes what, times `forward[t − 1]` and the links, gives the pair marginals (0 at a start).
    """
    labels = odds.shape[1]
    sums, message, log_partition = np.empty(len(odds)), np.empty(labels), 0.0
    for s in range(len(starts) - 1):
        first, last = starts[s], starts[s + 1] - 1
        for j in range(labels):
            message[j] = links[labels, j]
        for t in range(first, last + 1):
            total = 0.0
            for j in range(labels):
                total += message[j] * odds[t, j]
            sums[t] = total
            log_partition += np.log(total)
            for j in range(labels):
                forward[t, j] = message[j] * odds[t, j] / total
            _multiply(forward[t], links, message)
        total = 0.0
        for j in range(labels):
            total += forward[last, j] * back[labels, j]
        log_partition += np.log(total)
        for j in range(labels):
            message[j] = back[labels, j] / total
        for t in range(last, first - 1, -1):
            scale = 1 / sums[t] if t > first else 0.0
            for j in range(labels):
                marginals[t, j] = forward[t, j] * message[j]
                odds[t, j] *= message[j] * scale
            _multiply(odds[t], back, message)
    return log_partition


@njit(cache=True, fastmath=True, inline="always")
def _multiply(vector: Floats, matrix: Floats, out: Floats) -> None:
    """out = vector @ matrix, without the boundary. Four rows at a time, as the rows are short."""
    labels = len(out)
    for j in range(labels):
        out[j] = 0.0
    for k in range(labels // 4):
        i = 4 * k
        a, b, c, d = vector[i], vector[i + 1], vector[i + 2], vector[i + 3]
        for j in range(labels):
            out[j] += a * matrix[i, j] + b * matrix[i + 1, j] + c * matrix[i + 2, j] + d * matrix[i + 3, j]
    for i in range(labels - labels % 4, labels):
        a = vector[i]
        for j in range(labels):
            out[j] += a * matrix[i, j]
