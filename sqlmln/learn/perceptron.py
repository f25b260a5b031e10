"""Weights by the voted perceptron: the counts in the data, less those in the most probable state."""

import math
from dataclasses import replace

import numpy as np

from sqlmln.errors import InputError
from sqlmln.infer.graph import Booleans, FactorGraph
from sqlmln.infer.network import Network
from sqlmln.learn.labelled import Labelled, factors_touching, reach
from sqlmln.learn.training import Learned, Training
from sqlmln.optimise import Floats, Optimum, voted_perceptron
from sqlmln.progress import progress

ROUNDS = 100


class _Decoder:
    """The counts in the most probable state. A search starts from the state that it found last."""

    def __init__(self, network: Network, training: Training) -> None:
        self.network, self.training = network, training
        self.state: Booleans | None = None

    def __call__(self, weights: Floats) -> Floats:
        found = self.network.most_probable(weights, self.training.rng, start=self.state)
        self.state = found.state
        return found.counts


def learn_by_perceptron(training: Training, em: bool, rate: float, scaled: bool) -> Learned:
    if not 0 < rate < math.inf:
        raise InputError(f"The learning rate is {rate}. Give a number above 0.")
    labelled, notes = Labelled.of(training), []
    unknown = np.count_nonzero(~labelled.known)
    if unknown and em:
        notes.append(f"Unknown atoms given their most probable values in each round: {unknown:,}.")
    elif unknown:
        labelled = replace(labelled, graph=_without(labelled.graph, ~labelled.known))
        notes.append(f"Unknown atoms left out, with the groundings that touch them: {unknown:,}.")

    decode, complete = _Decoder(labelled.free.network, training), _Decoder(labelled.clamped.network, training)
    observed = complete(np.zeros(labelled.graph.feature_count))
    # The data's own counts move with the weights where unknown atoms are filled in.
    filled = (lambda weights: decode(weights) - complete(weights) + observed) if unknown and em else decode
    rates = rate / _scales(labelled) if scaled else rate
    with progress("Fitting") as news:
        rounds = training.iterations or ROUNDS
        vote = voted_perceptron(observed, filled, rounds, rates, deadline=training.deadline, report=news)
    # The perceptron has no likelihood of its own, and this one is always within reach.
    value = training.penalised(training.pseudo_likelihood().value(vote.weights), vote.weights)
    optimum = Optimum(vote.weights, value, vote.converged, vote.iterations, vote.reason)
    return Learned(optimum, labelled.matters, labelled.variables, notes)


def _scales(labelled: Labelled) -> Floats:
    """Each formula's groundings, so that no weight moves by more than the rate in a round.

    A rare formula's count is noisy, so it gets no larger a rate than the median formula.
    """
    groundings = reach(labelled.graph, labelled.known)
    return np.maximum(groundings, np.median(groundings[groundings > 0]) if groundings.any() else 1.0)


def _without(graph: FactorGraph, atoms: Booleans) -> FactorGraph:
    """The same graph, in which the factors on some atoms count for nothing."""
    return replace(graph, counts=graph.counts.multiply(~factors_touching(graph, atoms)[:, None]).tocsr())
