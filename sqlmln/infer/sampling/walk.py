"""The kernel that advances one chain: MC-SAT steps, repair moves, Gibbs sweeps and swaps of temperature."""

import math
from typing import NamedTuple

from sqlmln.infer.compiled import as_bool, kernel, step, uniform
from sqlmln.infer.graph import Booleans, Floats, Integers
from sqlmln.infer.sampling.gibbs import gibbs_sweep
from sqlmln.infer.sampling.layout import (
    FACTORS,
    FIRST_ATOM,
    FORBIDDING,
    NODES,
    VARIABLES,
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
    """Room for MC-SAT's constraints. Empty for no MC-SAT steps."""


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
    values, truth, fields, counters, weights = replicas
    return State(values[row], truth[row], fields[row], counters[row], weights)


@step
def _copy_nodes(layout: Layout, component: int, source: Booleans, target: Booleans) -> None:
    first, last = layout.components[component, VARIABLES], layout.components[component + 1, VARIABLES]
    end = layout.variables[last, FIRST_ATOM] if last < len(layout.variables) else layout.components[0, NODES]
    for node in range(layout.variables[first, FIRST_ATOM], end):
        target[node] = source[node]
    for node in range(layout.components[component, NODES], layout.components[component + 1, NODES]):
        target[node] = source[node]


@step
def _mc_sat_step(
    layout: Layout, state: State, scratch: Scratch, component: int, beta: float, weights: Scores
) -> complex:
    """Make each satisfied factor a constraint with probability 1 − e^−|w|, and move among the solutions.

    SampleSAT would favour some solutions. Repair moves and Gibbs sweeps leave their distribution as it is, so
    the step has no bias. Factors of one literal stay soft, which is as exact and mixes faster.
    """
    for factor in range(layout.components[component, FACTORS], layout.components[component + 1, FACTORS]):
        begin, end = layout.starts[factor], layout.starts[factor + 1]
        weight, is_true = beta * state.weights[factor].real, True
        for position in range(begin, end):
            is_true &= state.truth[layout.literals[position] >> 1] != layout.literals[position] & 1
        weights[factor] = complex(weight if end - begin == 1 else 0.0, state.weights[factor].imag)
        if end - begin > 1 and is_true == (weight > 0) and uniform(scratch.seed) > math.exp(-abs(weight)):
            weights[factor] += -1j if is_true else 1j
        scratch.work[0] += 6 * (end - begin)
    sliced, heat = (
        State(state.values, state.truth, state.fields, state.counters, weights),
        Heat(1.0, FORBIDDING),
    )
    refresh(layout, sliced, component)
    repair_moves(layout, sliced, scratch, component, heat, 0.5, as_bool(True))
    gibbs_sweep(layout, sliced, scratch, component, heat, scratch.shares[:0])
    return refresh(layout, state, component)


@kernel
def count_features(
    layout: Layout, record: Booleans, count_starts: Integers, features: Integers, amounts: Floats, out: Floats
) -> None:
    """Set each row of `out` to the counts in that row of `record`, by changing one node at a time."""
    truth = record[0]  # It walks through the other rows.
    for factor in range(len(layout.starts) - 1):
        is_true = True
        for position in range(layout.starts[factor], layout.starts[factor + 1]):
            is_true &= truth[layout.literals[position] >> 1] != layout.literals[position] & 1
        for entry in range(count_starts[factor], count_starts[factor + is_true]):
            out[0, features[entry]] += amounts[entry]
    for row in range(1, len(record)):
        for feature in range(out.shape[1]):
            out[row, feature] = out[row - 1, feature]
        for node in range(len(truth)):
            if truth[node] == record[row, node]:
                continue
            truth[node] = record[row, node]
            for index in range(layout.occurrence_starts[node], layout.occurrence_starts[node + 1]):
                factor, others_hold = layout.occurrences[index, 0] >> 1, True
                for position in range(layout.starts[factor], layout.starts[factor + 1]):
                    other = layout.literals[position]
                    if other >> 1 != node and truth[other >> 1] == other & 1:
                        others_hold = False
                        break
                direction = -1.0 if truth[node] == layout.occurrences[index, 0] & 1 else 1.0
                for entry in range(count_starts[factor], count_starts[factor + others_hold]):
                    out[row, features[entry]] += direction * amounts[entry]
