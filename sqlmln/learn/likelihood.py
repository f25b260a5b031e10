"""Weights by the likelihood of the query given the evidence, with inference at each step."""

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

from sqlmln.errors import InputError
from sqlmln.learn.labelled import Labelled
from sqlmln.learn.training import Learned, Training
from sqlmln.optimise import Floats, Method, Optimum, maximise, maximise_sampled
from sqlmln.optimise.objective import INTERRUPTED, OUT_OF_TIME
from sqlmln.progress import progress

_RESTARTS = 3
_MOST_EXACT_CURVATURES = 200
"""An exact covariance takes two passes of inference a weight."""


def learn_by_likelihood(training: Training, optimiser: Method) -> Learned:
    labelled = Labelled.of(training)
    # Pseudo-likelihood aims at the same weights, and costs next to nothing.
    start = (
        training.pseudo_likelihood().maximise(training.prior, None, training.deadline, errors=False).weights
    )
    notes = []
    if unknown := np.count_nonzero(~labelled.known):
        notes.append(f"Unknown atoms summed over by EM: {unknown:,}.")
    if labelled.free.is_exact and labelled.clamped.is_exact:
        starts = [
            _shaken(start, labelled, training) for _ in range(_RESTARTS if labelled.latent.any() else 1)
        ]
        return Learned(
            _exact(training, labelled, starts, optimiser), labelled.matters, labelled.variables, notes
        )
    if optimiser in ("lbfgs", "gradient"):
        raise InputError(
            f"The optimiser {optimiser} needs exact inference, and this network is too densely connected for "
            "that. Use auto, which takes Newton steps on samples."
        )

    with progress("Fitting") as news:
        found = maximise_sampled(
            labelled.likelihood(training.rng),
            training.prior,
            _shaken(start, labelled, training),
            iterations=training.iterations,
            deadline=training.deadline,
            report=news,
        )
    value = math.nan
    if found.reason != INTERRUPTED:
        with progress("Scoring"), suppress(KeyboardInterrupt):
            value = labelled.log_likelihood(found.weights, training.rng, training.deadline)
    value = training.penalised(value, found.weights)
    optimum = Optimum(
        found.weights, value, found.converged, found.iterations, found.reason, found.standard_errors
    )
    notes.append("The network is too dense for exact inference, so its counts and the objective are sampled.")
    return Learned(optimum, labelled.matters, labelled.variables, notes, found.monte_carlo_errors)


def _shaken(weights: Floats, labelled: Labelled, training: Training) -> Floats:
    """At equal weights the values of a hidden predicate are interchangeable, and EM would stay there."""
    return weights + labelled.latent * training.rng.normal(0, 0.5, len(weights))


def _exact(training: Training, labelled: Labelled, starts: list[Floats], optimiser: Method) -> Optimum:
    likelihood, optima = labelled.likelihood(training.rng), []
    few = likelihood.size <= _MOST_EXACT_CURVATURES
    if optimiser == "auto" and not (few and labelled.known.all()):
        # With unknown atoms the objective need not be concave, which misleads Newton's method.
        optimiser = "lbfgs"
    with progress("Fitting") as news:
        for start in starts:
            optima.append(
                maximise(
                    likelihood,
                    training.prior,
                    start,
                    method=optimiser,
                    iterations=training.iterations,
                    standard_errors=few,
                    deadline=training.deadline,
                    report=news,
                )
            )
            if optima[-1].reason in (INTERRUPTED, OUT_OF_TIME):
                return replace(max(optima, key=_height), converged=False, reason=optima[-1].reason)
    return max(optima, key=_height)


def _height(optimum: Optimum) -> float:
    return optimum.objective
