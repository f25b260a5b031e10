"""Local search: for a state that satisfies the hard factors, and for the most probable state."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from sqlmln.infer.compiled import in_threads
from sqlmln.infer.graph import Integers, UnsatisfiableError
from sqlmln.infer.sampling.climb import Progress, anneal, maxwalksat, restart
from sqlmln.infer.sampling.layout import FORBIDDING, Heat, new_scratch
from sqlmln.infer.sampling.model import Model
from sqlmln.progress import Deadline

# Work is counted in visits to a literal, which take a few nanoseconds each.
_SEARCH_WORK = 1e8
_MOST_WORK_PER_LITERAL = 20_000
_WARM_SHARE = 0.01
_WALKSAT_SHARE = 0.05
_STAGES, _WARM_STAGES = 40, 6
_RUNS, _SMALL_RUNS = 2, 8
_POLISH_ROUNDS = 30
_SATISFY_WORK, _SATISFY_ROUNDS = 2e7, 30
_THREADED_SIZE = 500


class Run:
    """One walk through the states, which remembers each component's best."""

    def __init__(self, model: Model, values: Integers, rng: np.random.Generator) -> None:
        self._model, self._layout = model, model.layout
        self._state = model.new_state(values)
        self._scratch = new_scratch(model.layout, rng)
        count = model.part.component_count
        self.progress = Progress(
            np.zeros(count, complex), np.full(count, FORBIDDING * 1j), self._state.values.copy()
        )
        self.return_to_best()

    @property
    def is_feasible(self) -> bool:
        return not self.progress.best_scores.imag.any()

    def return_to_best(self) -> None:
        self._state.values[:] = self.progress.best_values
        restart(self._layout, self._state, self.progress)

    def anneal(self, heat: Heat, work: float, rate: float) -> None:
        anneal(self._layout, self._state, self._scratch, self.progress, heat, rate, work / self._model.size)

    def walk(self, heat: Heat, work: float) -> None:
        count = len(self._model.weights)
        lists = np.empty(count + 1, np.int32), np.empty(count, bool)
        maxwalksat(
            self._layout, self._state, self._scratch, self.progress, heat, work / self._model.size, *lists
        )

    def satisfy(self, deadline: Deadline) -> None:
        """WalkSAT on the hard factors alone."""
        work = max(min(_SATISFY_WORK, _MOST_WORK_PER_LITERAL * self._model.size), 20 * self._model.size)
        for attempt in range(_SATISFY_ROUNDS):
            if self.is_feasible or (attempt and deadline.passed):
                return
            self.walk(Heat(0.0, 2.0), work)

    def polish(self, deadline: Deadline, rate: float) -> None:
        """Climb from the best state until a sweep finds nothing better."""
        self.return_to_best()
        for done in range(_POLISH_ROUNDS):
            before = self.progress.best_scores.copy()
            self.anneal(Heat(1e6 / self._model.small_weight, FORBIDDING), 0, rate / (1 + done))
            if deadline.passed or np.array_equal(before, self.progress.best_scores):
                return


def feasible_values(model: Model, start: Integers, rng: np.random.Generator, deadline: Deadline) -> Integers:
    """Values near `start` that satisfy the hard factors."""
    if not model.has_hard_factors:
        return start
    run = Run(replace(model, weights=model.weights - model.weights.real), start, rng)
    run.satisfy(deadline)
    if not run.is_feasible:
        component = int(run.progress.best_scores.imag.argmax())
        formulas = model.part.forbidden_by[model.part.factor_component == component]
        raise UnsatisfiableError(np.unique(formulas[formulas >= 0]), proven=False)
    return run.progress.best_values


def best_values(
    model: Model, start: Integers | None, effort: float, rng: np.random.Generator, deadline: Deadline
) -> Integers:
    """Climb, anneal, walk and climb again in several runs, and take the best of them for each component."""
    work = effort * min(_SEARCH_WORK, _MOST_WORK_PER_LITERAL * model.size)
    temperatures = np.geomspace(model.largest_weight, model.small_weight / 20, _STAGES)
    if start is None:
        start = np.zeros(len(model.part.cardinality), np.int32)
    else:
        work, temperatures = (
            work * _WARM_SHARE,
            np.geomspace(temperatures[_STAGES // 3], temperatures[-1], _WARM_STAGES),
        )
    # A broken hard factor is cheap at first, so that the walk can cross between solutions.
    last_penalty = 30 + (model.largest_pull / temperatures[-1] if model.has_hard_factors else 0)
    penalties = np.geomspace(1, last_penalty, len(temperatures))
    # Where one sweep a stage already spends the work, little is left for repair moves.
    rate = 2 * model.repair_rate * min(1, work / len(temperatures) / model.size / 2)
    start = feasible_values(model, start, rng, deadline)
    runs = [Run(model, start, rng) for _ in range(_SMALL_RUNS if model.is_small else _RUNS)]

    def together(action: Callable[[Run], None]) -> None:
        in_threads(action, runs, model.size > _THREADED_SIZE)

    together(lambda run: run.polish(deadline, 0.0))
    for temperature, penalty in zip(temperatures, penalties, strict=True):
        if not deadline.passed:
            together(
                partial(
                    Run.anneal,
                    heat=Heat(1 / float(temperature), float(penalty)),
                    work=work / len(temperatures),
                    rate=rate,
                )
            )
    if not deadline.passed:
        greed = Heat(100 / model.small_weight, 1e4 * model.largest_weight / model.small_weight)
        together(partial(Run.walk, heat=greed, work=work * _WALKSAT_SHARE))
    together(lambda run: run.polish(deadline, rate))

    winners = np.argmax([run.progress.best_scores.real for run in runs], axis=0)
    winners = np.repeat(winners, np.diff(model.part.component_variables))
    return np.asarray(np.choose(winners, [run.progress.best_values for run in runs]))
