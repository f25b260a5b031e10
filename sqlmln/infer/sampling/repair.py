"""A move of many variables: change one, then mend each strong factor that this breaks, and so on outward.

It swaps the true atom of an "at most one" group, and turns over atoms that an equivalence ties together.
"""

import math

from sqlmln.infer.compiled import as_int, hashed, step, uniform
from sqlmln.infer.graph import Booleans, Integers
from sqlmln.infer.sampling.layout import (
    CARDINALITY,
    FIRST_ATOM,
    IS_BLOCK,
    VARIABLES,
    Heat,
    Layout,
    Scratch,
    State,
)
from sqlmln.infer.sampling.update import assign, priced

# A factor is strong if it costs more than a threshold, drawn for each move between e^0 and e^3.
_LOG_THRESHOLD_RANGE = 3.0
# A move may change over n variables with probability 4/n: any number, at a logarithmic mean cost.
_USUAL_SIZE = 4.0
# In the cold, every factor is strong and cascades run long. A search may stop early; a sampler may not.
_SEARCH_WORK_PER_MOVE = 200


@step
def repair_moves(
    layout: Layout, state: State, scratch: Scratch, component: int, heat: Heat, rate: float, reversible: bool
) -> complex:
    """Try `rate` moves for each variable, and return the change in score.

    Given its random key, threshold and size, a cascade is a function of the state and the first change. So if
    undoing one of its changes, picked at random, cascades exactly back, the two moves are each other's
    reverse, and Metropolis-Hastings keeps the distribution. A search need not check that.
    """
    first = layout.components[component, VARIABLES]
    count = layout.components[component + 1, VARIABLES] - first
    seed, trail, total = scratch.seed, scratch.trail, 0j
    most_work = scratch.work[0] + _SEARCH_WORK_PER_MOVE * rate * count
    for _ in range(math.ceil(rate * count)):
        if not reversible and scratch.work[0] > most_work:
            break
        variable = first + int(uniform(seed) * count)
        choices = layout.variables[variable, CARDINALITY] - 1
        if choices == 0:
            continue
        value = (state.values[variable] + 1 + int(uniform(seed) * choices)) % (choices + 1)
        threshold = math.exp(_LOG_THRESHOLD_RANGE * uniform(seed))
        rule = (int(uniform(seed) * 2.0**52), threshold, _USUAL_SIZE / uniform(seed))
        size, change = _cascade(layout, state, scratch, heat, rule, variable, value, as_int(0))
        back = int(uniform(seed) * size)
        odds = choices / (layout.variables[trail[back, 0], CARDINALITY] - 1) if reversible else 1.0
        is_accepted = math.log(uniform(seed) / odds) < priced(change, heat)
        if is_accepted and reversible:
            end, _ = _cascade(layout, state, scratch, heat, rule, trail[back, 0], trail[back, 1], size)
            is_accepted = end == 2 * size
            for row in range(size):
                is_accepted &= state.values[trail[row, 0]] == trail[row, 1]
            for row in range(size, end):
                assign(layout, state, scratch, trail[row, 0], trail[row, 1])
        if is_accepted:
            total += change
        else:
            for row in range(size):
                assign(layout, state, scratch, trail[row, 0], trail[row, 1])
    return total


@step
def _cascade(
    layout: Layout,
    state: State,
    scratch: Scratch,
    heat: Heat,
    rule: tuple[int, float, float],
    variable: int,
    value: int,
    begin: int,
) -> tuple[int, complex]:
    """Change each variable at most once. List the changes in the trail from `begin`, and return the end."""
    key, threshold, most = rule
    trail = scratch.trail
    trail[begin, 0], trail[begin, 1], trail[begin, 2] = variable, state.values[variable], value
    scratch.is_moved[variable] = True
    change = assign(layout, state, scratch, variable, value)
    row, end = begin, begin + 1
    while row < end and end - begin < most:
        first, lowest = (
            layout.variables[trail[row, 0], FIRST_ATOM],
            1 - layout.variables[trail[row, 0], IS_BLOCK],
        )
        for flipped in (trail[row, 2], trail[row, 1]):
            if flipped < lowest:
                continue
            atom = first + flipped - lowest
            scratch.work[0] += layout.occurrence_starts[atom + 1] - layout.occurrence_starts[atom]
            for index in range(layout.occurrence_starts[atom], layout.occurrence_starts[atom + 1]):
                factor, partner = layout.occurrences[index, 0] >> 1, layout.occurrences[index, 1]
                if end - begin < most and is_costly(
                    state.truth,
                    state.counters,
                    atom,
                    layout.occurrences[index, 0] & 1,
                    partner,
                    priced(state.occurrence_weights[index], heat),
                    threshold,
                ):
                    variable, value = pick_change(layout, state, scratch, factor, key, Heat(0.0, 0.0))
                    if variable >= 0:
                        trail[end, 0], trail[end, 1], trail[end, 2] = variable, state.values[variable], value
                        scratch.is_moved[variable] = True
                        change += assign(layout, state, scratch, variable, value)
                        end += 1
        row += 1
    for row in range(begin, end):
        scratch.is_moved[trail[row, 0]] = False
    return end, change


@step
def is_costly(
    truth: Booleans, counters: Integers, atom: int, sign: int, partner: int, weight: float, threshold: float
) -> bool:
    """Whether an occurrence's factor loses over `threshold`, in a way that other atoms can mend."""
    if abs(weight) <= threshold or truth[atom] == sign:
        return False
    is_true = truth[partner >> 1] != partner & 1 if partner >= 0 else counters[~partner, 0] == 0
    return bool(is_true == (weight < 0))


@step
def pick_change(
    layout: Layout, state: State, scratch: Scratch, factor: int, key: int, greed: Heat
) -> tuple[int, int]:
    """A variable not yet moved (or -1) and a value, which bring a factor nearer to its other truth value.

    It is the change that gains most at the prices `greed`. The key breaks ties.
    """
    while True:
        is_true = True
        for position in range(layout.starts[factor], layout.starts[factor + 1]):
            is_true &= state.truth[layout.literals[position] >> 1] != layout.literals[position] & 1
        best, chosen, chosen_value = -math.inf, -1, 0
        for position in range(layout.starts[factor], layout.starts[factor + 1]):
            node = layout.literals[position] >> 1
            variable, value = layout.owner[node], 0
            if (state.truth[node] != layout.literals[position] & 1) != is_true:
                continue
            gain = -state.fields[node] if state.truth[node] else state.fields[node]
            if variable >= 0:
                first, count = layout.variables[variable, FIRST_ATOM], layout.variables[variable, CARDINALITY]
                if scratch.is_moved[variable] or count == 1:
                    continue
                old = state.values[variable]
                value = (old + 1 + int(hashed(key - variable - 1) * (count - 1))) % count
                if layout.variables[variable, IS_BLOCK]:
                    value = value if state.truth[node] else node - first
                    gain = state.fields[first + value] - state.fields[first + old]
            priority = priced(gain, greed) + hashed(key + node)
            if priority > best:
                best, chosen, chosen_value = priority, node, value
        scratch.work[0] += 16 + layout.starts[factor + 1] - layout.starts[factor]
        if chosen < 0:
            return -1, 0
        if layout.owner[chosen] >= 0:
            return layout.owner[chosen], chosen_value
        factor = ~layout.owner[chosen]
