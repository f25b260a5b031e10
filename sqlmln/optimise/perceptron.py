"""The averaged (voted) perceptron, for any decoder."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sqlmln.optimise.ascent import check_iterations
from sqlmln.optimise.objective import INTERRUPTED, OUT_OF_TIME, Floats, Report
from sqlmln.progress import Deadline


class Tally(NamedTuple):
    """The current weights, and what gives their mean without touching them all at every example.

    After T examples with updates δ_1 … δ_T, the mean of the T weight vectors is w − Σ (t − 1) δ_t / T.
    """

    weights: NDArray[np.floating]
    lag: Floats
    examples: NDArray[np.int64]
    """One cell, to which a round adds 1 after each example."""


@dataclass(frozen=True)
class Vote:
    """The mean of the weights over all examples. It has converged if the last round made no mistake."""

    weights: Floats
    converged: bool
    iterations: int
    reason: str


def update(tally: Tally, where: Any, change: Any) -> None:
    """Add `change` to the weights at `where`, an index or a slice. Numba can compile this as it stands."""
    tally.weights[where] += change
    tally.lag[where] += tally.examples[0] * change


def average_rounds(
    size: int,
    play_round: Callable[[Tally], int],
    rounds: int,
    *,
    dtype: type[np.floating] = np.float64,
    deadline: Deadline | None = None,
    report: Report | None = None,
) -> Vote:
    """Start at 0 and play rounds, which decode examples, call `update`, and return their mistakes."""
    check_iterations(rounds)
    tally = Tally(np.zeros(size, dtype), np.zeros(size), np.zeros(1, np.int64))
    played, mistakes, failure = 0, 0, None
    try:
        while played < rounds and not failure:
            mistakes = play_round(tally)
            played += 1
            if report:
                report(f"round {played} of {rounds}, {mistakes:,} mistakes")
            if deadline and deadline.passed and played < rounds:
                failure = OUT_OF_TIME
    except KeyboardInterrupt:
        failure = INTERRUPTED
    mean = tally.weights - tally.lag / max(1, tally.examples[0])
    last = "still made mistakes" if mistakes else "made no mistake"
    reason = failure or f"The weights are the mean over {played:,} rounds, of which the last {last}."
    return Vote(mean, not failure and not mistakes, played, reason)


def voted_perceptron(
    observed: Floats,
    decode: Callable[[Floats], Floats],
    rounds: int,
    rates: float | Floats = 1.0,
    *,
    deadline: Deadline | None = None,
    report: Report | None = None,
) -> Vote:
    """Learn from one example: each round adds rates · (observed − decode(weights)).

    `decode` gives the counts in the most probable state under the weights.
    """

    def play_round(tally: Tally) -> int:
        difference = observed - decode(tally.weights.astype(np.float64))
        update(tally, slice(None), rates * difference)
        tally.examples[0] += 1
        return int(np.count_nonzero(difference))

    return average_rounds(len(observed), play_round, rounds, deadline=deadline, report=report)
