"""Stochastic EM, for objectives that need complete data."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from sqlmln.optimise.objective import INTERRUPTED, OUT_OF_TIME, Floats, Optimum

_MOST_ROUNDS = 100
_TURNS = 5
_LAST_DRAWS = 3


def stochastic_em(
    refit: Callable[[Floats, int], Optimum], start: Floats, rounds: int | None = None
) -> Optimum:
    """Fill in the missing values and refit, until the weights' moves keep turning back.

    `refit(weights, draws)` draws that many completions of the data under the weights, and fits them together.
    """
    fit = refit(start, 1)
    move, turns = np.zeros(len(start)), 0
    for done in range(1, (rounds or _MOST_ROUNDS) + 1):
        if fit.reason in (INTERRUPTED, OUT_OF_TIME):
            return fit
        last = fit
        try:
            fit = refit(last.weights, _LAST_DRAWS if turns == _TURNS else 1)
        except KeyboardInterrupt:
            return replace(last, converged=False, reason=INTERRUPTED)
        if turns == _TURNS:
            return replace(
                fit, iterations=done, reason=f"{fit.reason} Missing values took {done} rounds of EM."
            )
        turns += bool(done > 1 and move @ (fit.weights - last.weights) <= 0)
        move = fit.weights - last.weights
    reason = f"Not converged: EM had not settled after {done} rounds. Allow more, or use a stronger prior."
    return replace(fit, converged=False, iterations=done, reason=reason)
