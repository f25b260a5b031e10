"""Keeping a state's fields and counters in step with its values."""

from sqlmln.infer.compiled import as_int, step
from sqlmln.infer.sampling.layout import (
    CARDINALITY,
    FACTORS,
    FIRST_ATOM,
    IS_BLOCK,
    VARIABLES,
    Heat,
    Layout,
    Scratch,
    State,
)

NO_VALUE = as_int(-1)
"""A block's value while none of its atoms is true, which it is only within a move."""

_WORK_OF_A_CALL = 16


@step
def priced(score: complex, heat: Heat) -> float:
    return heat.beta * score.real - heat.penalty * score.imag


@step
def signed(literal: int) -> float:
    return 1.0 - 2.0 * (literal & 1)


@step
def refresh(layout: Layout, state: State, component: int) -> complex:
    """Work out all else in a component from its values and the weights, and return its score."""
    for variable in range(
        layout.components[component, VARIABLES], layout.components[component + 1, VARIABLES]
    ):
        first, lowest = layout.variables[variable, FIRST_ATOM], 1 - layout.variables[variable, IS_BLOCK]
        for value in range(lowest, layout.variables[variable, CARDINALITY]):
            state.truth[first + value - lowest] = state.values[variable] == value
            state.fields[first + value - lowest] = 0
    score = 0j
    for factor in range(layout.components[component, FACTORS], layout.components[component + 1, FACTORS]):
        false_count = false_xor = 0
        for position in range(layout.starts[factor], layout.starts[factor + 1]):
            literal = layout.literals[position]
            is_false = state.truth[literal >> 1] == literal & 1
            false_count += is_false
            false_xor ^= literal * is_false
        weight, counter = state.weights[factor], layout.counter_of[factor]
        if false_count == 0:
            score += weight
            for position in range(layout.starts[factor], layout.starts[factor + 1]):
                state.fields[layout.literals[position] >> 1] += signed(layout.literals[position]) * weight
        elif false_count == 1:
            state.fields[false_xor >> 1] += signed(false_xor) * weight
        if counter >= 0:
            state.counters[counter, 0], state.counters[counter, 1] = false_count, false_xor
            if layout.gate_of[counter] >= 0:
                state.truth[layout.gate_of[counter]] = false_count == 0
                state.fields[layout.gate_of[counter]] = 0
    return score


@step
def assign(layout: Layout, state: State, scratch: Scratch, variable: int, value: int) -> complex:
    """Give a variable a value, flip its atoms and the gates above them, and return the change in score."""
    old, lowest = as_int(state.values[variable]), 1 - layout.variables[variable, IS_BLOCK]
    state.values[variable] = value
    height, change = 0, 0j
    for flipped in (value, old):
        if flipped >= lowest and value != old:
            scratch.stack[height] = layout.variables[variable, FIRST_ATOM] + flipped - lowest
            height += 1
    while height:
        height -= 1
        node = scratch.stack[height]
        is_true = not state.truth[node]
        if layout.owner[node] < 0:
            scratch.is_stacked[node] = False
            if is_true != (state.counters[layout.counter_of[~layout.owner[node]], 0] == 0):
                continue
        state.truth[node] = is_true
        change += state.fields[node] if is_true else -state.fields[node]
        begin, end = layout.occurrence_starts[node], layout.occurrence_starts[node + 1]
        scratch.work[0] += _WORK_OF_A_CALL + end - begin
        for index in range(begin, end):
            factor, sign = layout.occurrences[index, 0] >> 1, layout.occurrences[index, 0] & 1
            partner, turns_false = layout.occurrences[index, 1], int(is_true == sign)
            weight = state.occurrence_weights[index]
            if partner >= 0:
                state.fields[partner >> 1] += signed(partner ^ turns_false) * weight
                continue
            counter, literal = ~partner, 2 * node + sign
            state.counters[counter, 0] += 2 * turns_false - 1
            state.counters[counter, 1] ^= literal
            others_false = state.counters[counter, 0] - turns_false
            if others_false == 1:
                last = state.counters[counter, 1] ^ (literal * turns_false)
                state.fields[last >> 1] += signed(last ^ turns_false) * weight
            elif others_false == 0:
                scratch.work[0] += layout.starts[factor + 1] - layout.starts[factor]
                for position in range(layout.starts[factor], layout.starts[factor + 1]):
                    other = layout.literals[position]
                    if other != literal:
                        state.fields[other >> 1] += signed(other ^ turns_false) * weight
                gate = layout.gate_of[counter]
                if gate >= 0 and not scratch.is_stacked[gate]:
                    scratch.is_stacked[gate], scratch.stack[height] = True, gate
                    height += 1
    return change
