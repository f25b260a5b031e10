"""Greedy elimination orders, which give up early on a component that is too wide."""

import heapq
import math

import numpy as np

from sqlmln.infer.compiled import allocating_kernel
from sqlmln.infer.graph import Booleans, Floats, Integers

# The slower rule (least fill) is tried where the quick one (smallest table) was costly or nearly finished.
_CHEAP_ENTRIES_PER_VARIABLE = 256
_MOST_VARIABLES_FOR_FILL = 20_000
_NEARLY_FINISHED = 300


@allocating_kernel
def order_components(
    component_variables: Integers,
    component_factors: Integers,
    starts: Integers,
    variables: Integers,
    cardinality: Integers,
    table_limit: float,
    budgets: Floats,
) -> tuple[Booleans, Integers, Integers]:
    """Find which components fit their budget of table entries, and for those the buckets in order.

    Returns the marks, each bucket's number of variables, and those variables, the eliminated one first.
    """
    fits = np.zeros(len(budgets), np.bool_)
    all_widths, all_scopes = [0][:0], [0][:0]
    for component in range(len(budgets)):
        first, last = component_variables[component], component_variables[component + 1]
        own_starts = starts[component_factors[component] : component_factors[component + 1] + 1]
        budget = budgets[component]
        best_widths, best_scopes = all_widths[:0], all_scopes[:0]
        for attempt in range(2):
            cost, widths, scopes = _eliminate(
                own_starts, variables, first, cardinality[first:last], table_limit, budget, attempt == 1
            )
            remaining = last - first - len(widths)
            if remaining == 0:
                fits[component], budget, best_widths, best_scopes = True, cost, widths, scopes
            is_cheap = remaining == 0 and cost < _CHEAP_ENTRIES_PER_VARIABLE * (last - first)
            if is_cheap or remaining > _NEARLY_FINISHED or last - first > _MOST_VARIABLES_FOR_FILL:
                break
        for width in best_widths:
            all_widths.append(width)
        for variable in best_scopes:
            all_scopes.append(first + variable)
    return fits, np.array(all_widths), np.array(all_scopes)


@allocating_kernel
def _eliminate(
    starts: Integers,
    variables: Integers,
    first: int,
    cardinality: Integers,
    table_limit: float,
    budget: float,
    by_fill: bool,
) -> tuple[float, list[int], list[int]]:
    """Eliminate one component's variables, numbered from `first`, for as long as the tables fit."""
    size = len(cardinality)
    own_bits, bits = np.empty(size), np.empty(size)  # `bits` is log₂ of the table that a variable would make.
    # Neighbours are linked lists, and edges a set, so that a hub costs nothing until its own turn.
    heads, version = np.empty(size, np.int64), np.empty(size, np.int64)
    for variable in range(size):
        own_bits[variable] = bits[variable] = math.log2(max(2, cardinality[variable]))
        heads[variable], version[variable] = -1, 0
    edges, targets, following = {-1}, [0][:0], [0][:0]
    most_bits = math.log2(max(table_limit, 1.0)) + 1e-6

    def connect(one: int, other: int) -> None:
        known = len(edges)
        if one != other:
            edges.add(min(one, other) * size + max(one, other))
        for _ in range(2 * (len(edges) - known)):
            targets.append(other)
            following.append(heads[one])
            heads[one] = len(targets) - 1
            bits[one] += own_bits[other]
            one, other = other, one

    for factor in range(len(starts) - 1):
        for position in range(starts[factor], starts[factor + 1]):
            for earlier in range(starts[factor], position):
                connect(variables[position] - first, variables[earlier] - first)

    queue, changed = [(0.0, 0, 0)][:0], list(range(size))
    cost, widths, scopes = 0.0, [0][:0], [0][:0]
    while True:
        for variable in changed:
            version[variable] += 1
            if bits[variable] > most_bits:
                continue
            priority = round(bits[variable] * 1e6) / 1e6
            if by_fill:
                near = _neighbours(variable, heads, targets, following, version)
                for one in near:
                    for other in near:
                        if one < other and one * size + other not in edges:
                            priority += 8 * own_bits[one] * own_bits[other]
            heapq.heappush(queue, (priority, variable, version[variable]))
        chosen = -1
        while chosen < 0 and len(queue):
            _, variable, seen = heapq.heappop(queue)
            if seen == version[variable]:
                chosen = variable
        if chosen < 0:
            break
        entries = 2.0 ** bits[chosen]
        cost += entries
        # Tables seldom shrink before the last clique, so the smallest foretells the cost of the rest.
        if cost > budget or (not by_fill and entries * (size - len(widths) - 1000) > 2 * budget):
            break
        changed = _neighbours(chosen, heads, targets, following, version)
        version[chosen] = -1
        widths.append(1 + len(changed))
        scopes.append(chosen)
        for index, one in enumerate(changed):
            scopes.append(one)
            bits[one] -= own_bits[chosen]
            for earlier in range(index):
                connect(one, changed[earlier])
    return cost, widths, scopes


@allocating_kernel
def _neighbours(
    variable: int, heads: Integers, targets: list[int], following: list[int], version: Integers
) -> list[int]:
    """The neighbours that are left. Eliminated ones, whose version is -1, are unlinked on the way."""
    found = [0][:0]
    edge, previous = heads[variable], -1
    while edge >= 0:
        if version[targets[edge]] >= 0:
            found.append(targets[edge])
            previous = edge
        elif previous < 0:
            heads[variable] = following[edge]
        else:
            following[previous] = following[edge]
        edge = following[edge]
    return found
