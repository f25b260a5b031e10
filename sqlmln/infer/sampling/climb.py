"""The kernels of local search: annealing and MaxWalkSAT. Both keep each component's best state."""

from typing import NamedTuple

from sqlmln.infer.compiled import as_bool, as_int, kernel, step, uniform
from sqlmln.infer.graph import Booleans, Integers
from sqlmln.infer.sampling.gibbs import gibbs_sweep
from sqlmln.infer.sampling.layout import (
    FACTORS,
    FIRST_ATOM,
    IS_BLOCK,
    VARIABLES,
    Heat,
    Layout,
    Scores,
    Scratch,
    State,
)
from sqlmln.infer.sampling.repair import pick_change, repair_moves
from sqlmln.infer.sampling.update import assign, priced, refresh

_NOISE = 0.35
_ROUNDING = 1e-9


class Progress(NamedTuple):
    scores: Scores
    best_scores: Scores
    best_values: Integers


@step
def _is_better(score: complex, other: complex) -> bool:
    if score.imag != other.imag:
        return score.imag < other.imag
    return score.real > other.real + _ROUNDING * abs(other.real)


@step
def _keep_if_best(layout: Layout, state: State, progress: Progress, component: int) -> None:
    if _is_better(progress.scores[component], progress.best_scores[component]):
        progress.best_scores[component] = progress.scores[component]
        for variable in range(
            layout.components[component, VARIABLES], layout.components[component + 1, VARIABLES]
        ):
            progress.best_values[variable] = state.values[variable]


@step
def _literal_count(layout: Layout, component: int) -> int:
    first, last = layout.components[component, FACTORS], layout.components[component + 1, FACTORS]
    return int(layout.starts[last] - layout.starts[first])


@kernel
def restart(layout: Layout, state: State, progress: Progress) -> None:
    """Take up the values that were written into the state."""
    for component in range(len(progress.scores)):
        progress.scores[component] = refresh(layout, state, component)
        _keep_if_best(layout, state, progress, component)


@kernel
def anneal(
    layout: Layout, state: State, scratch: Scratch, progress: Progress, heat: Heat, rate: float, work: float
) -> None:
    """Sweep at one heat, at least once, until `work` for each literal is spent."""
    for component in range(len(progress.scores)):
        end = scratch.work[0] + work * _literal_count(layout, component)
        while scratch.work[0] <= end:
            progress.scores[component] += repair_moves(
                layout, state, scratch, component, heat, rate, as_bool(False)
            )
            progress.scores[component] += gibbs_sweep(
                layout, state, scratch, component, heat, scratch.shares[:0]
            )
            _keep_if_best(layout, state, progress, component)


@kernel
def maxwalksat(
    layout: Layout,
    state: State,
    scratch: Scratch,
    progress: Progress,
    heat: Heat,
    work: float,
    agenda: Integers,
    is_listed: Booleans,
) -> None:
    """Pick a factor that costs something, and change its best variable or, by chance, any one.

    The agenda holds the factors that may be costly. One that is not is dropped when it is picked.
    """
    for component in range(len(progress.scores)):
        first, last = layout.components[component, FACTORS], layout.components[component + 1, FACTORS]
        end, size, picks = scratch.work[0] + work * _literal_count(layout, component), 0, 0
        changes = len(scratch.trail)
        while scratch.work[0] <= end:
            # Only this scan sees the factors that a gate made costly.
            if size == 0 or picks > 64 + last - first:
                size = picks = 0
                scratch.work[0] += _literal_count(layout, component)
                for factor in range(first, last):
                    is_listed[factor] = _costs(
                        layout.starts, layout.literals, state.truth, state.weights, factor, heat
                    )
                    agenda[size] = factor
                    size += is_listed[factor]
                if size == 0:
                    break
            slot = int(uniform(scratch.seed) * size)
            factor = as_int(agenda[slot])
            scratch.work[0] += 4
            picks += 1
            if not _costs(layout.starts, layout.literals, state.truth, state.weights, factor, heat):
                size -= 1
                agenda[slot], is_listed[factor] = agenda[size], False
                continue
            greed = Heat(0.0, 0.0) if uniform(scratch.seed) < _NOISE else heat
            variable, value = pick_change(
                layout, state, scratch, factor, int(uniform(scratch.seed) * 2.0**52), greed
            )
            if variable < 0:
                continue
            old, lowest = as_int(state.values[variable]), 1 - layout.variables[variable, IS_BLOCK]
            progress.scores[component] += assign(layout, state, scratch, variable, value)
            for flipped in (value, old):
                atom = layout.variables[variable, FIRST_ATOM] + max(flipped - lowest, 0)
                for index in range(layout.occurrence_starts[atom], layout.occurrence_starts[atom + 1]):
                    other = layout.occurrences[index, 0] >> 1
                    if not is_listed[other] and priced(state.weights[other], heat) != 0:
                        is_listed[other], agenda[size] = True, other
                        size += 1
            # While the trail lists all changes since the best state, a new best need copy only those.
            if changes < len(scratch.trail):
                scratch.trail[changes, 0] = variable
            changes += 1
            if _is_better(progress.scores[component], progress.best_scores[component]):
                if changes <= len(scratch.trail):
                    progress.best_scores[component] = progress.scores[component]
                    for row in range(changes):
                        progress.best_values[scratch.trail[row, 0]] = state.values[scratch.trail[row, 0]]
                _keep_if_best(layout, state, progress, component)
                changes = 0


@step
def _costs(
    starts: Integers, literals: Integers, truth: Booleans, weights: Scores, factor: int, heat: Heat
) -> bool:
    for position in range(starts[factor], starts[factor + 1]):
        if truth[literals[position] >> 1] == literals[position] & 1:
            return priced(weights[factor], heat) > 0
    return priced(weights[factor], heat) < 0
