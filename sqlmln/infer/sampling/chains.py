"""Independent Markov chains, advanced together on all cores."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from sqlmln.infer.compiled import in_threads
from sqlmln.infer.graph import Booleans, Floats, Integers, UnsatisfiableError
from sqlmln.infer.sampling.layout import FORBIDDING, new_scratch
from sqlmln.infer.sampling.model import Model
from sqlmln.infer.sampling.search import feasible_values
from sqlmln.infer.sampling.walk import Ladder, Moves, advance
from sqlmln.progress import Deadline

_CHAINS, _SMALL_CHAINS = 8, 16
_FEWEST_RUNGS, _MOST_RUNGS = 8, 24
_WORK_PER_CALL = 2e7
_THREADED_WORK = 2e5
_NO_SUMS, _NO_RECORD = np.zeros(0), np.zeros((0, 0), bool)


@dataclass(frozen=True)
class Recipe:
    """Which moves make a step, beside the Gibbs sweep."""

    repairs: bool = False
    tempering: bool = False
    mc_sat: bool = False


class Chain:
    def __init__(self, model: Model, recipe: Recipe, values: Integers, rng: np.random.Generator) -> None:
        part, self._layout = model.part, model.layout
        widest = np.diff(part.component_variables).max()
        rungs = min(_FEWEST_RUNGS + int(math.sqrt(widest) / 2), _MOST_RUNGS) if recipe.tempering else 1
        self._replicas = model.new_state(np.tile(values, (rungs, 1)))
        self._scratch = new_scratch(model.layout, rng)
        order = np.tile(np.arange(rungs), (part.component_count, 1))
        self._ladder = Ladder(np.array([[1, FORBIDDING]] * rungs), order, np.zeros(order.shape, complex))
        slice_weights = np.zeros((len(part.factors) + model.size) * recipe.mc_sat, complex)
        self.moves = Moves(model.repair_rate * recipe.repairs, True, slice_weights)
        self.reweigh(model)

    @property
    def work(self) -> int:
        return int(self._scratch.work[0])

    def reweigh(self, model: Model) -> None:
        self._replicas = self._replicas._replace(
            weights=model.weights, occurrence_weights=model.occurrence_weights
        )
        self._is_stale = True
        heats = self._ladder.heats
        if len(heats) > 1:
            heats[:, 0] = np.geomspace(1, min(0.3, 3 / model.largest_pull), len(heats))
            heats[1:, 1] = np.geomspace(8 + model.largest_pull * heats[1, 0], 0.7, len(heats) - 1)

    def advance(self, betas: Floats, sums: Floats = _NO_SUMS, record: Booleans = _NO_RECORD) -> None:
        arrays = self._layout, self._replicas, self._scratch, self._ladder, self.moves
        advance(*arrays, self._is_stale, betas, sums, record)
        self._is_stale = False


class Chains:
    """They start from random states that satisfy the hard factors, so that a failure to mix shows."""

    def __init__(self, model: Model, recipe: Recipe, rng: np.random.Generator, deadline: Deadline) -> None:
        self.recipe, self.steps = recipe, 0
        self._size = model.size
        values = feasible_values(model, np.zeros(len(model.part.cardinality), np.int32), rng, deadline)
        self.members = []
        for _ in range(_SMALL_CHAINS if model.is_small else _CHAINS):
            with suppress(UnsatisfiableError):  # One solution is known, so this is only bad luck.
                values = feasible_values(model, model.random_values(rng), rng, deadline)
            self.members.append(Chain(model, recipe, values, rng))

    def __len__(self) -> int:
        return len(self.members)

    @property
    def work(self) -> int:
        return sum(chain.work for chain in self.members)

    @property
    def work_per_step(self) -> float:
        """For one chain."""
        return self.work / len(self) / self.steps if self.steps else 10 * self._size

    def batches(self, steps: int, deadline: Deadline, multiple: int = 1) -> Iterator[int]:
        """Split steps into calls so short that Ctrl-C and the deadline are heeded. There is always one."""
        while steps > 0:
            batch = min(steps, multiple * math.ceil(_WORK_PER_CALL / self.work_per_step / multiple))
            yield batch
            steps = 0 if deadline.passed else steps - batch

    def each(self, steps: int, action: Callable[[int, Chain], None]) -> None:
        """Call an action that advances the numbered chain by that many steps."""
        worth_it = steps * self.work_per_step * len(self) > _THREADED_WORK
        in_threads(lambda number: action(number, self.members[number]), range(len(self)), worth_it)
        self.steps += steps

    def burn_in(self, betas: Floats, deadline: Deadline) -> None:
        for batch in self.batches(len(betas), deadline):
            now, betas = betas[:batch], betas[batch:]
            self.each(batch, lambda _, chain, now=now: chain.advance(now))  # type: ignore[misc]

    def cool(self, model: Model, steps: int, deadline: Deadline) -> None:
        """Bring the soft weights in gradually, so that the chains do not freeze where they began."""
        self.burn_in(np.geomspace(min(0.3, 1 / model.largest_weight), 1, steps), deadline)

    def gather(self, steps: int, atom_count: int, deadline: Deadline) -> tuple[int, Floats]:
        """The steps that were taken, and each chain's sum of each atom's conditional probability."""
        sums, before = np.zeros((len(self), atom_count)), self.steps
        for batch in self.batches(steps, deadline):
            self.each(batch, lambda number, chain, n=batch: chain.advance(np.ones(n), sums[number]))  # type: ignore[misc]
        return self.steps - before, sums
