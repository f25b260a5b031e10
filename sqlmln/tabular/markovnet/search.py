"""Searching for features: conjoin, rank by gain, add the best, refit, and stop when nothing improves."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from sqlmln.infer.graph import Integers
from sqlmln.optimise import Floats, Optimum, maximise
from sqlmln.optimise.likelihood import Likelihood
from sqlmln.optimise.objective import INTERRUPTED, Posterior
from sqlmln.tabular.coding import MISSING
from sqlmln.tabular.markovnet.candidates import common_atoms, list_parents, shortlist
from sqlmln.tabular.markovnet.features import Condition, Feature
from sqlmln.tabular.markovnet.gains import likelihood_gains, pseudo_gains
from sqlmln.tabular.markovnet.hidden import Listed, likelihood_of
from sqlmln.tabular.markovnet.problem import Problem
from sqlmln.tabular.markovnet.pseudo import PseudoLikelihood
from sqlmln.tabular.markovnet.rows import Rows
from sqlmln.tabular.markovnet.selection import select

Fitness = Likelihood | PseudoLikelihood

_MOST_ROUNDS = 40
_SHORTLIST = 400
_REFIT_STEPS = 5
# A round that adds no more than this share of the features is the last but one.
_LITTLE = 0.02
# Candidates overlap, so that chance gains less than it would among independent ones.
_OVERLAP = 0.7


@dataclass(frozen=True)
class Limits:
    penalty: float
    features: int
    conditions: int


@dataclass(frozen=True)
class Found:
    features: list[Feature]
    weights: Floats
    finished: bool
    reason: str


def search_features(problem: Problem, limits: Limits, by_likelihood: bool) -> Found:
    """Start from the independent model. Likelihood gains need all the table's states to be listed."""
    features, weights = _independent(problem)
    atomic, atoms = len(features), common_atoms(problem.rows)
    kind = likelihood_of if by_likelihood else PseudoLikelihood
    objective, tried, widened = None, set[Feature](), False
    try:
        for number in range(1, _MOST_ROUNDS + 1):
            if problem.deadline.passed:
                return Found(features, weights, False, "The time limit ended the search.")
            if (room := limits.features - len(features)) <= 0:
                return Found(
                    features, weights, True, f"The search reached its limit of {limits.features:,} features."
                )
            rows = problem.filled(features, weights)
            if objective is None or rows is not problem.rows:
                objective = kind(rows, features, problem.modelled)
            parents = list_parents(features, atoms, problem.modelled, limits.conditions, widened)
            gains = _gains(objective, rows, weights, parents, atoms) if parents else np.zeros(0)
            length = max(_SHORTLIST, len(features))
            pool = features + shortlist(gains, parents, atoms, tried | set(features), length)
            tried = set(pool)

            found = len(features) - atomic
            rivals = len(atoms) * (len(atoms) + found) / (found + 1)
            costs = limits.penalty * _costs(problem.rows, pool, rivals, by_likelihood)
            most_added = min(room, max(20, len(features) // 2))
            objective, kept, fit = _revise(
                replace(problem, rows=rows), kind, pool, weights, costs, most_added
            )
            added = int(np.sum(kept >= len(features)))
            features, weights = [pool[k] for k in kept], fit.weights
            if fit.reason == INTERRUPTED:
                raise KeyboardInterrupt
            problem.report(f"round {number}, {len(features):,} features, objective {fit.objective:,.1f}")
            if added <= _LITTLE * (len(features) - atomic):
                if widened:
                    return Found(
                        features,
                        weights,
                        True,
                        "The search ended when it found little more worth its penalty.",
                    )
                widened = True
    except KeyboardInterrupt:
        return Found(features, weights, False, "The search was interrupted.")
    return Found(features, weights, True, f"The search stopped after {_MOST_ROUNDS} rounds.")


def _revise(
    problem: Problem,
    kind: Callable[[Rows, Sequence[Feature], Sequence[int]], Fitness],
    pool: list[Feature],
    weights: Floats,
    costs: Floats,
    most_added: int,
) -> tuple[Fitness, Integers, Optimum]:
    """Add to and drop from the first features of the pool, which have the `weights`, and refit."""
    current = len(weights)
    start = np.concatenate([weights, np.zeros(len(pool) - current)])
    here = Posterior(kind(problem.rows, pool, problem.modelled), problem.prior(pool)).evaluate(start, "full")
    added, kept = select(here, start, costs, current, most_added)

    def refit(numbers: Integers) -> tuple[Fitness, Integers, Optimum]:
        features = [pool[k] for k in numbers]
        objective = kind(problem.rows, features, problem.modelled)
        prior = problem.prior(features)
        fit = maximise(
            objective, prior, start[numbers], method="newton", iterations=_REFIT_STEPS, standard_errors=False
        )
        return objective, numbers, fit

    revised = refit(kept)
    fit, grown = revised[2], np.concatenate([np.arange(current), added])
    improved = fit.objective - costs[kept].sum() >= here.value - costs[:current].sum()
    # Far from the optimum the quadratic model can be wrong about what may go.
    return revised if improved or len(kept) == len(grown) or fit.reason == INTERRUPTED else refit(grown)


def _independent(problem: Problem) -> tuple[list[Feature], Floats]:
    """A feature for each value but its column's commonest, with about its best weight."""
    features: list[Feature] = []
    weights = []
    for column in problem.modelled:
        counts = np.maximum(problem.rows.value_counts(column), 0.5)
        for value in np.delete(np.arange(len(counts)), counts.argmax()).tolist():
            features.append(((column, value),))
            weights.append(math.log(counts[value] / counts.max()))
    return features, np.array(weights)


def _gains(
    objective: Fitness, rows: Rows, weights: Floats, parents: list[Feature], atoms: list[Condition]
) -> Floats:
    if isinstance(objective, PseudoLikelihood):
        return pseudo_gains(rows, lambda column: objective.conditional(weights, column), parents, atoms)
    assert isinstance(objective.free, Listed)
    model = replace(objective.free.states, counts=objective.free.probabilities(weights))
    return likelihood_gains(rows, model, parents, atoms)


def _costs(rows: Rows, features: Sequence[Feature], rivals: float, by_likelihood: bool) -> Floats:
    """What a feature must gain: by chance alone, the k-th best of C candidates gains about log(C / k).

    Pseudo-likelihood counts the same evidence once for each of a feature's conditions, and values that were
    drawn for missing ones pass for evidence too. Atomic features stay.
    """
    lengths = np.array([len(feature) for feature in features])
    known = rows.counts @ (rows.codes != MISSING) / rows.counts.sum()
    whole = np.array([math.prod(known[column] for column, _ in feature) for feature in features])
    repeats = (1 if by_likelihood else lengths) * (1 / np.maximum(whole, 1e-9) + 1 - whole)
    return np.where(lengths == 1, 0, _OVERLAP * math.log(max(math.e, rivals)) * repeats)
