"""Exact inference on linear chains: Viterbi and forward-backward.

A path y_1 … y_T scores Σ_t scores[t, y_t] + Σ_t transitions[y_(t−1), y_t]. With L labels `transitions` is
(L + 1) × (L + 1), and its last row and column stand for the boundary: y_0 = y_(T+1) = L. Sequence s owns
the tokens starts[s]:starts[s + 1], at least one.
"""

from dataclasses import dataclass

import numpy as np
from numba import njit
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from sqlmln.infer.compiled import allocating_kernel, kernel
from sqlmln.infer.lanes import LANES, at_least, larger, largest, load, plus, repeat, store, times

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
    path = np.empty(len(scores), np.int32)
    _decode_all(np.ascontiguousarray(scores), starts, np.ascontiguousarray(transitions, scores.dtype), path)
    return path


def forward_backward(scores: Floats, starts: Indices, transitions: Floats) -> Beliefs:
    """Sum over all paths, with probabilities rescaled at each token in place of logarithms."""
    scores, labels, top = np.ascontiguousarray(scores), scores.shape[1], transitions.max()
    links = np.exp(np.maximum(transitions - top, -_WIDEST_RANGE), order="C")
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


@allocating_kernel
def decode(scores: Reals, transitions: Reals, path: Labels) -> None:
    """Write one sequence's best path."""
    (length, labels), side = scores.shape, len(transitions)
    width = -(-labels // LANES) * LANES
    # best[t, j] is the best score of a path up to label j at t, less the best at t − 1, to save precision.
    best, rivals = np.empty((length, width), scores.dtype), np.empty((length, labels + 1), np.uint32)
    lowest, highest = _extremes(transitions, width)
    for j in range(0, labels, LANES):
        entering = load(transitions, labels * side + j, labels - j, 0)
        store(best, j, LANES, plus(load(scores, j, labels - j, -np.inf), entering))
    for t in range(length - 1):
        tops = load(best, t * width, LANES, 0)
        for j in range(LANES, labels, LANES):
            tops = larger(tops, load(best, t * width + j, LANES, 0))
        top, assured = largest(tops), repeat(best, -np.inf)
        for j in range(0, labels, LANES):
            assured = larger(assured, plus(load(best, t * width + j, LANES, 0), load(lowest, j, LANES, 0)))
        # A label is no predecessor if by its best transition it gets less than another does by its worst.
        floor, count = repeat(best, largest(assured)), 0
        for j in range(0, labels, LANES):
            bits = at_least(plus(load(best, t * width + j, LANES, 0), load(highest, j, LANES, 0)), floor)
            while bits and j + trailing_zeros(bits) < labels:
                rivals[t, np.uint64(count)] = j + trailing_zeros(bits)
                bits, count = bits & (bits - 1), count + 1
        rivals[t, labels] = count
        for j in range(0, labels, LANES):
            reach = repeat(best, -np.inf)
            for k in range(count):
                i = rivals[t, k]
                link = load(transitions, i * side + j, labels - j, 0)
                reach = larger(reach, plus(repeat(best, best[t, i]), link))
            own = load(scores, (t + 1) * labels + j, labels - j, -np.inf)
            store(best, (t + 1) * width + j, LANES, plus(own, plus(reach, repeat(best, -top))))
    for i in range(side):  # At the end all labels are rivals. The last cell is their count.
        rivals[length - 1, i] = i
    following = np.uint32(labels)
    for t in range(length - 1, -1, -1):
        winner = rivals[t, 0]
        record = best[t, winner] + transitions[winner, following]
        for k in range(1, rivals[t, labels]):
            i = rivals[t, k]
            score = best[t, i] + transitions[i, following]
            winner, record = i if score > record else winner, max(score, record)
        path[t] = following = winner


@allocating_kernel
def _extremes(transitions: Reals, width: int) -> tuple[Reals, Reals]:
    """Each label's worst and best transition to a label, padded to `width`."""
    labels, minus = len(transitions) - 1, repeat(transitions, -1)
    lowest, highest = np.zeros(width, transitions.dtype), np.zeros(width, transitions.dtype)
    for i in range(labels):
        low = high = repeat(transitions, -np.inf)
        for j in range(0, labels, LANES):
            row = load(transitions, i * (labels + 1) + j, labels - j, transitions[i, 0])
            low, high = larger(low, times(row, minus)), larger(high, row)
        lowest[i], highest[i] = -largest(low), largest(high)
    return lowest, highest


@allocating_kernel
def _decode_all(scores: Reals, starts: Indices, transitions: Reals, path: Labels) -> None:
    for s in range(len(starts) - 1):
        decode(scores[starts[s] : starts[s + 1]], transitions, path[starts[s] : starts[s + 1]])


@kernel
def _subtract_peaks(scores: Floats, out: Floats) -> float:
    total, labels = 0.0, scores.shape[1]
    for t in range(len(scores)):
        peaks = repeat(scores, -np.inf)
        for j in range(0, labels, LANES):
            peaks = larger(peaks, load(scores, t * labels + j, labels - j, -np.inf))
        peak = largest(peaks)
        for j in range(0, labels, LANES):
            row = load(scores, t * labels + j, labels - j, 0)
            store(out, t * labels + j, labels - j, plus(row, repeat(out, -peak)))
        total += peak
    return total


@njit(cache=True, fastmath=True, nogil=True, error_model="numpy")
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
    """out = vector @ matrix, without the boundary."""
    labels = len(out)
    for j in range(0, labels, LANES):
        total = repeat(out, 0)
        for i in range(labels):
            row = load(matrix, i * (labels + 1) + j, labels - j, 0)
            total = plus(total, times(repeat(out, vector[i]), row))
        store(out, j, labels - j, total)
