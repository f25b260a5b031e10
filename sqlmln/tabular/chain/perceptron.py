"""Training a chain by the averaged perceptron."""

from dataclasses import replace

import numpy as np
from numba import njit
from numpy.typing import NDArray

from sqlmln.infer.chain import Indices, Labels, decode, forward_backward
from sqlmln.optimise.objective import Report
from sqlmln.optimise.perceptron import Tally, Vote, average_rounds, update
from sqlmln.progress import Deadline
from sqlmln.tabular.chain.features import Features, fill_scores, find, hold_to
from sqlmln.tabular.chain.sequences import Sequences

_CALIBRATION_TOKENS = 25_000
_SCALES = 2.0 ** np.arange(-7, 2.1, 0.25)

_update = njit(cache=True)(update)


def train_perceptron(
    features: Features,
    sequences: Sequences,
    rounds: int,
    rng: np.random.Generator,
    deadline: Deadline | None = None,
    report: Report | None = None,
) -> Vote:
    """The mean weights, scaled so that the marginals can be read as probabilities."""

    def train(examples: Sequences, report: Report | None) -> Vote:
        def play_round(tally: Tally) -> int:
            order = rng.permutation(len(examples))
            return int(_play(features, examples.attributes, examples.labels, examples.starts, order, tally))

        # The weights are whole numbers, which single precision holds exactly.
        return average_rounds(
            features.size, play_round, rounds, dtype=np.float32, deadline=deadline, report=report
        )

    # Scaling changes no best path. The scale comes from a small trial run, on sequences that it didn't see.
    shuffled = rng.permutation(len(sequences))
    enough = np.searchsorted(np.cumsum(np.diff(sequences.starts)[shuffled]), _CALIBRATION_TOKENS)
    sample = shuffled[: max(2, enough)]
    held_out, rest = np.split(sample, [max(1, len(sample) // 6)])
    vote = train(sequences, report)
    if not len(rest):
        return vote
    scale = _best_scale(features, train(sequences.take(rest), None), sequences.take(held_out))
    return replace(vote, weights=np.multiply(vote.weights, scale, out=vote.weights))


def _best_scale(features: Features, vote: Vote, held_out: Sequences) -> float:
    """The factor for the weights under which the held-out labels are most probable, token by token."""
    scores, transitions = features.scores(vote.weights, held_out), features.transitions(vote.weights)
    known = np.flatnonzero(held_out.labels >= 0)

    def fit(scale: float) -> float:
        marginals = forward_backward(scale * scores, held_out.starts, scale * transitions).marginals
        return float(np.log(marginals[known, held_out.labels[known]] + 1e-9).sum())

    low, high = 0, len(_SCALES) - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if fit(_SCALES[middle + 1]) > fit(_SCALES[middle]) else (low, middle)
    return float(_SCALES[low])


@njit(cache=True)
def _play(
    features: Features,
    attributes: NDArray[np.int32],
    labels: Labels,
    starts: Indices,
    order: Indices,
    tally: Tally,
) -> int:
    """Decode each sequence, move the weights from its best path towards its labels, and count mistakes."""
    boundary, first_link = features.label_count, len(features.labels)
    transitions = tally.weights[first_link:].reshape(boundary + 1, boundary + 1)
    mistakes = 0
    for s in order:
        tokens, truth = attributes[starts[s] : starts[s + 1]], labels[starts[s] : starts[s + 1]].copy()
        scores, guess = np.empty((len(truth), boundary), np.float32), np.empty_like(truth)
        fill_scores(features, tally.weights, tokens, scores)
        if truth.min() < 0:  # A missing label takes its best value given the known ones.
            held = scores.copy()
            hold_to(truth, held)
            decode(held, transitions, truth)
        decode(scores, transitions, guess)

        true_before = guess_before = boundary
        for t in range(len(truth) + 1):
            true, guessed = (truth[t], guess[t]) if t < len(truth) else (boundary, boundary)
            if true != guessed or true_before != guess_before:
                _update(tally, first_link + true_before * (boundary + 1) + true, 1)
                _update(tally, first_link + guess_before * (boundary + 1) + guessed, -1)
            if true != guessed:
                mistakes += 1
                _move(features, tally, tokens[t], true, 1)
                _move(features, tally, tokens[t], guessed, -1)
            true_before, guess_before = true, guessed
        tally.examples[0] += 1
    return mistakes


@njit(cache=True)
def _move(features: Features, tally: Tally, attributes: NDArray[np.int32], label: int, change: int) -> None:
    for attribute in attributes:
        weight = find(features, attribute, label)
        if weight >= 0:
            _update(tally, weight, change)
