"""Sampling marginals until they are accurate enough, and judging them across the chains."""

import math
from collections import deque
from dataclasses import dataclass, replace

import numpy as np

from sqlmln.infer.graph import Floats
from sqlmln.infer.results import Marginals
from sqlmln.infer.sampling.chains import Chains, Recipe
from sqlmln.infer.sampling.model import Model
from sqlmln.progress import Deadline

# Work is counted in visits to a literal. A deadline takes the place of the upper bound.
_LEAST_WORK, _MOST_WORK = 3e7, 5e9
_LEAST_STEPS, _FIRST_STEPS, _PLENTY_OF_STEPS = 15, 4, 1_500
# Rounds grow, and the oldest are dropped, so that the burn-in is always about a sixth of the run.
_GROWTH, _ROUNDS_KEPT = 1.4, 5
_STEPS_BEFORE_TEMPERING, _MOST_LITERALS_TEMPERED = 2_000, 300_000
# The largest variance between the chains' estimates of one atom, as a share of the atom's own: R̂ ≈ 1.05.
_MOST_DISAGREEMENT = 0.1
_ATOMS_PER_OUTLIER, _FEW_ATOMS = 10_000, 1_000


@dataclass(frozen=True, eq=False)
class Estimate:
    by_chain: Floats
    steps: int

    @property
    def probabilities(self) -> Floats:
        return np.asarray(self.by_chain.mean(axis=0).clip(0, 1))

    @property
    def standard_errors(self) -> Floats:
        return np.asarray(self.by_chain.std(axis=0, ddof=1) / math.sqrt(len(self.by_chain)))

    @property
    def error(self) -> float:
        return _largest(self.standard_errors)

    @property
    def is_mixed(self) -> bool:
        within = self.probabilities * (1 - self.probabilities) + 0.01
        return _largest(self.by_chain.var(axis=0, ddof=1) / within) < _MOST_DISAGREEMENT + 5 / self.steps


def choose_recipe(model: Model, method: str) -> Recipe:
    if method == "gibbs":
        return Recipe()
    return Recipe(model.is_stiff, model.is_stiff and model.is_small, mc_sat=method == "mc-sat")


def estimate_marginals(
    model: Model,
    method: str,
    rng: np.random.Generator,
    samples: int | None,
    accuracy: float,
    deadline: Deadline,
) -> Marginals:
    recipe = choose_recipe(model, method)
    chains = Chains(model, recipe, rng, deadline)
    if samples is not None:
        estimate = _run_for(model, chains, math.ceil(samples / len(chains)), deadline)
    else:
        may_temper = method != "gibbs" and not recipe.tempering and model.size <= _MOST_LITERALS_TEMPERED
        estimate = _run_until(
            model, chains, accuracy, deadline, stop_if_stuck=may_temper or method == "gibbs"
        )
        if may_temper and not estimate.is_mixed and not deadline.passed:
            tempered = Chains(model, replace(recipe, repairs=True, tempering=True), rng, deadline)
            second = _run_until(model, tempered, accuracy, deadline, stop_if_stuck=False)
            if second.error < estimate.error:
                chains, estimate = tempered, second

    notes = []
    if not estimate.is_mixed:
        cause = "Hard formulas" if model.has_hard_factors else "Strong weights"
        remedy = "Use the method auto." if method == "gibbs" else "Allow more time, or weaken those formulas."
        notes.append(f"{cause} stop the chains from mixing, so these probabilities are unreliable. {remedy}")
    elif samples is None and estimate.error > accuracy:
        notes.append(
            f"Sampling stopped at a standard error of up to {estimate.error:.3f}. More time lowers it."
        )
    name = "mc-sat" if recipe.mc_sat else "tempering" if chains.recipe.tempering else "gibbs"
    methods, count = {name: len(model.part.atoms)}, estimate.steps * len(chains)
    return Marginals(
        estimate.probabilities, estimate.standard_errors, methods, count, estimate.is_mixed, tuple(notes)
    )


def _run_for(model: Model, chains: Chains, steps: int, deadline: Deadline) -> Estimate:
    chains.cool(model, _FIRST_STEPS + steps // 10, deadline)
    chains.burn_in(np.ones(_FIRST_STEPS + steps // 10), deadline)
    steps, sums = chains.gather(steps, len(model.part.atoms), deadline)
    return Estimate(sums / steps, steps)


def _run_until(
    model: Model, chains: Chains, accuracy: float, deadline: Deadline, stop_if_stuck: bool
) -> Estimate:
    steps = int(np.clip(_LEAST_WORK / 30 / model.size, _FIRST_STEPS, 100))
    chains.cool(model, steps * (4 if model.is_stiff else 1), deadline)
    chains.burn_in(np.ones(steps), deadline)
    # The largest of many estimated errors overstates the true one. A few give no such margin, so aim lower.
    target = accuracy / 2 if len(model.part.atoms) < _FEW_ATOMS else accuracy
    earlier_spread = math.inf
    rounds: deque[tuple[int, Floats]] = deque(maxlen=_ROUNDS_KEPT)
    while True:
        rounds.append(chains.gather(steps, len(model.part.atoms), deadline))
        kept = sum(taken for taken, _ in rounds)
        estimate = Estimate(np.asarray(sum(sums for _, sums in rounds)) / kept, kept)
        is_long_enough = kept >= _PLENTY_OF_STEPS or (kept >= _LEAST_STEPS and chains.work >= _LEAST_WORK)
        # Two rounds must agree, or the run would stop at the first error that is small by luck.
        spread = estimate.error * math.sqrt(kept)
        error, earlier_spread = max(spread, earlier_spread) / math.sqrt(kept), spread
        if deadline.passed or (is_long_enough and error <= target):
            return estimate
        is_late = chains.steps >= _STEPS_BEFORE_TEMPERING or chains.work >= _MOST_WORK
        if stop_if_stuck and is_late and not estimate.is_mixed:
            return estimate
        if is_long_enough and chains.work >= _MOST_WORK and deadline.remaining == math.inf:
            return estimate
        steps = math.ceil(steps * _GROWTH)


def _largest(values: Floats) -> float:
    """The largest but for one in 10,000, since among very many estimates a few are large by chance."""
    rank = len(values) - 1 - len(values) // _ATOMS_PER_OUTLIER
    return float(np.partition(values, rank)[rank])
