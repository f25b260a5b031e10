"""Gibbs sampling, with each block as one variable."""

import math

from sqlmln.infer.compiled import as_int, step, uniform
from sqlmln.infer.graph import Floats
from sqlmln.infer.sampling.layout import (
    CARDINALITY,
    FEEDS_GATE,
    FIRST_ATOM,
    IS_BLOCK,
    VARIABLES,
    Heat,
    Layout,
    Scratch,
    State,
)
from sqlmln.infer.sampling.update import NO_VALUE, assign, priced

_WORK_OF_A_VALUE = 3


@step
def gibbs_sweep(
    layout: Layout, state: State, scratch: Scratch, component: int, heat: Heat, sums: Floats
) -> complex:
    """Redraw each variable given the others, and return the change in score.

    Unless `sums` is empty, each atom's conditional probability is added to it (Rao-Blackwellisation).
    """
    change, gains, shares = 0j, scratch.gains, scratch.shares
    for variable in range(
        layout.components[component, VARIABLES], layout.components[component + 1, VARIABLES]
    ):
        first, count = layout.variables[variable, FIRST_ATOM], layout.variables[variable, CARDINALITY]
        lowest, old = 1 - layout.variables[variable, IS_BLOCK], state.values[variable]
        scratch.work[0] += _WORK_OF_A_VALUE * count
        if layout.variables[variable, FEEDS_GATE]:
            for value in range(count):
                change += assign(layout, state, scratch, variable, value)
                gains[value] = change
        elif lowest:
            probability = 1 / (1 + math.exp(-priced(state.fields[first], heat)))
            if len(sums):
                sums[first] += probability
            if (uniform(scratch.seed) < probability) != old:
                change += assign(layout, state, scratch, variable, as_int(1 - old))
            continue
        else:
            change += assign(layout, state, scratch, variable, NO_VALUE)
            for value in range(count):
                gains[value] = state.fields[first + value]

        best, total = as_int(old), 0.0
        for value in range(count):
            if priced(gains[value] - gains[best], heat) > 0:
                best = value
        for value in range(count):
            shares[value] = math.exp(priced(gains[value] - gains[best], heat))
            total += shares[value]
        remaining = total * uniform(scratch.seed)
        for value in range(count):
            if remaining > 0 and shares[value] > 0:
                best = value
            remaining -= shares[value]
            if len(sums) and value >= lowest:
                sums[first + value - lowest] += shares[value] / total
        change += assign(layout, state, scratch, variable, best)
    return change
