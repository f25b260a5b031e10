"""Training a chain by the averaged perceptron."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from sqlmln.infer.chain import Indices, Labels, decode, forward_backward
from sqlmln.infer.compiled import allocating_kernel, step
from sqlmln.optimise.objective import Report
from sqlmln.optimise.perceptron import Tally, Vote, average_rounds, update
from sqlmln.progress import Deadline
from sqlmln.tabular.chain.features import Features, choose_features, fill_scores, find, hold_to
from sqlmln.tabular.chain.sequences import Sequences

_CALIBRATION_TOKENS = 25_000
_SCALES = 2.0 ** np.arange(-7, 2.1, 0.25)

_update = step(update)


def train_perceptron(
    features: Features,
    sequences: Sequences,
    rounds: int,
    rng: np.random.Generator,
    deadline: Deadline | None = None,
    report: Report | None = None,
) -> Vote:
    """The mean weights, scaled so that the marginals can be read as probabilities."""
    with ThreadPoolExecutor(1) as aside:
        scale = aside.submit(_trial_scale, features, sequences, rounds, rng.spawn(1)[0], deadline)
        vote = _train(features, sequences, rounds, rng, deadline, report)
    return replace(vote, weights=np.multiply(vote.weights, scale.result(), out=vote.weights))


def _train(
    features: Features,
    examples: Sequences,
    rounds: int,
    rng: np.random.Generator,
    deadline: Deadline | None,
    report: Report | None = None,
) -> Vote:
    def play_round(tally: Tally) -> int:
        order = rng.permutation(len(examples))
        return _play(features, examples.attributes, examples.labels, examples.starts, order, tally)

    # The weights are whole numbers, which single precision holds exactly.
    return average_rounds(
        features.size, play_round, rounds, dtype=np.float32, deadline=deadline, report=report
    )


def _trial_scale(
    whole: Features, sequences: Sequences, rounds: int, rng: np.random.Generator, deadline: Deadline | None
) -> float:
    """The factor under which a small trial run finds the labels that it didn't see most probable.

    Scaling the weights changes no best path.
    """
    if len(sequences) < 2:
        return 1.0
    shuffled = rng.permutation(len(sequences))
    enough = np.searchsorted(np.cumsum(np.diff(sequences.starts)[shuffled]), _CALIBRATION_TOKENS)
    sample = sequences.take(shuffled[: max(2, enough)])
    present = np.unique(sample.attributes[sample.attributes >= 0])
    renumbered = np.where(sample.attributes < 0, -1, np.searchsorted(present, sample.attributes))
    sample = replace(sample, attributes=renumbered.astype(np.int32))
    held_out, rest = map(sample.take, np.split(np.arange(len(sample)), [max(1, len(sample) // 6)]))
    features = choose_features(rest, len(present), whole.label_count, whole.size)
    weights = _train(features, rest, rounds, rng, deadline).weights
    scores, transitions = features.scores(weights, held_out), features.transitions(weights)
    known = np.flatnonzero(held_out.labels >= 0)

    def fit(scale: float) -> float:
        marginals = forward_backward(scale * scores, held_out.starts, scale * transitions).marginals
        return float(np.log(marginals[known, held_out.labels[known]] + 1e-9).sum())

    low, high = 0, len(_SCALES) - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if fit(_SCALES[middle + 1]) > fit(_SCALES[middle]) else (low, middle)
    return float(_SCALES[low])


@allocating_kernel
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


@step
def _move(features: Features, tally: Tally, attributes: NDArray[np.int32], label: int, change: int) -> None:
    for attribute in attributes:
        weight = find(features, attribute, label)
        if weight >= 0:
            _update(tally, weight, change)
