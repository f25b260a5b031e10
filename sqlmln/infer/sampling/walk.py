"""The kernel that advances one chain: MC-SAT steps, repair moves, Gibbs sweeps and swaps of temperature."""

import math
from typing import NamedTuple

from sqlmln.infer.compiled import as_bool, kernel, step, uniform
from sqlmln.infer.graph import Booleans, Floats, Integers
from sqlmln.infer.sampling.gibbs import gibbs_sweep
from sqlmln.infer.sampling.layout import (
    ATOMS,
    FACTORS,
    FORBIDDING,
    GATES,
    Heat,
    Layout,
    Scores,
    Scratch,
    State,
)
from sqlmln.infer.sampling.repair import repair_moves
from sqlmln.infer.sampling.update import priced, refresh


class Ladder(NamedTuple):
    """Replicas at rising temperatures. Rung 0 has the true distribution, and may be the only one."""

    heats: Floats
    replica_at: Integers
    """Components × rungs."""
    scores: Scores
    """Components × replicas."""


class Moves(NamedTuple):
    repair_rate: float
    gibbs: bool
    slice_weights: Scores
    """Room for MC-SAT's constraints, by factor and then by occurrence. Empty for no MC-SAT steps."""


@kernel
def advance(
    layout: Layout,
    replicas: State,
    scratch: Scratch,
    ladder: Ladder,
    moves: Moves,
    is_stale: bool,
    betas: Floats,
    sums: Floats,
    record: Booleans,
) -> None:
    """Take a step for each of `betas`, which scale the soft weights.

    `sums` gathers the atoms' probabilities, and the rows of `record` the nodes' truth at even intervals.
    """
    rungs = len(ladder.heats)
    for component in range(len(layout.components) - 1):
        replica_at, scores = ladder.replica_at[component], ladder.scores[component]
        for replica in range(rungs * is_stale):
            scores[replica] = refresh(layout, _replica(replicas, replica), component)
        for time in range(len(betas)):
            for rung in range(rungs):
                replica = replica_at[rung]
                state = _replica(replicas, replica)
                heat = Heat(betas[time] * ladder.heats[rung, 0], ladder.heats[rung, 1])
                if rung == 0 and len(moves.slice_weights):
                    scores[replica] = _mc_sat_step(
                        layout, state, scratch, component, heat.beta, moves.slice_weights
                    )
                rate = moves.repair_rate * (rung < 2)  # Warmer replicas get along by single changes.
                scores[replica] += repair_moves(layout, state, scratch, component, heat, rate, as_bool(True))
                if moves.gibbs:
                    own_sums = sums[: len(sums) * (rung == 0)]
                    scores[replica] += gibbs_sweep(layout, state, scratch, component, heat, own_sums)
            # Even and odd pairs swap in turn, which carries a replica along the ladder without doubling back.
            for cold in range(time % 2, rungs - 1, 2):
                difference = scores[replica_at[cold + 1]] - scores[replica_at[cold]]
                beta = betas[time] * (ladder.heats[cold, 0] - ladder.heats[cold + 1, 0])
                heat = Heat(beta, ladder.heats[cold, 1] - ladder.heats[cold + 1, 1])
                if math.log(uniform(scratch.seed)) < priced(difference, heat):
                    replica_at[cold], replica_at[cold + 1] = replica_at[cold + 1], replica_at[cold]
            if len(record):
                _copy_nodes(
                    layout, component, replicas.truth[replica_at[0]], record[time * len(record) // len(betas)]
                )


@step
def _replica(replicas: State, row: int) -> State:
    values, truth, fields, counters, weights, occurrence_weights = replicas
    return State(values[row], truth[row], fields[row], counters[row], weights, occurrence_weights)


@step
def _copy_nodes(layout: Layout, component: int, source: Booleans, target: Booleans) -> None:
    for kind in (ATOMS, GATES):
        for node in range(layout.components[component, kind], layout.components[component + 1, kind]):
            target[node] = source[node]


@step
def _mc_sat_step(
    layout: Layout, state: State, scratch: Scratch, component: int, beta: float, room: Scores
) -> complex:
    """Make each satisfied factor a constraint with probability 1 − e^−|w|, and move among the solutions.

    SampleSAT would favour some solutions. Repair moves and Gibbs sweeps leave their distribution as it is, so
    the step has no bias. Factors of one literal stay soft, which is as exact and mixes faster.
    """
    weights, by_occurrence = room[: len(state.weights)], room[len(state.weights) :]
    for factor in range(layout.components[component, FACTORS], layout.components[component + 1, FACTORS]):
        begin, end = layout.starts[factor], layout.starts[factor + 1]
        weight, is_true = beta * state.weights[factor].real, True
        for position in range(begin, end):
            is_true &= state.truth[layout.literals[position] >> 1] != layout.literals[position] & 1
        weights[factor] = complex(weight if end - begin == 1 else 0.0, state.weights[factor].imag)
        if end - begin > 1 and is_true == (weight > 0) and uniform(scratch.seed) > math.exp(-abs(weight)):
            weights[factor] += -1j if is_true else 1j
        scratch.work[0] += 6 * (end - begin)
    for kind in (ATOMS, GATES):
        first, last = layout.components[component, kind], layout.components[component + 1, kind]
        for index in range(layout.occurrence_starts[first], layout.occurrence_starts[last]):
            by_occurrence[index] = weights[layout.occurrences[index, 0] >> 1]
    sliced = State(state.values, state.truth, state.fields, state.counters, weights, by_occurrence)
    heat = Heat(1.0, FORBIDDING)
    refresh(layout, sliced, component)
    repair_moves(layout, sliced, scratch, component, heat, 0.5, as_bool(True))
    gibbs_sweep(layout, sliced, scratch, component, heat, scratch.shares[:0])
    return refresh(layout, state, component)
