"""The compiled passes of bucket elimination: up in log space, then down in probabilities."""

import math
from typing import NamedTuple

from sqlmln.infer.compiled import Seed, kernel, step, uniform
from sqlmln.infer.exact.plan import Buckets
from sqlmln.infer.graph import Floats, Integers


class Workspace(NamedTuple):
    tables: Floats
    """The tables of one component."""
    message: Floats
    entries: Integers
    seed: Seed


class Outputs(NamedTuple):
    """What to compute. An empty array is not wanted."""

    log_partitions: Floats
    value_probabilities: Floats
    factor_probabilities: Floats
    states: Integers
    """Rows of the variables' values: samples or, when maximising, the best state."""


@kernel
def solve(
    buckets: Buckets, weights: Floats, begin: int, end: int, maximise: bool, work: Workspace, out: Outputs
) -> None:
    """Solve the components from `begin` to `end`, given each factor's weight."""
    for component in range(begin, end):
        first, last = buckets.component_starts[component], buckets.component_starts[component + 1]
        out.log_partitions[component] = _up(buckets, weights, first, last, maximise, work)
        if out.log_partitions[component] == -math.inf:
            continue
        for row in range(len(out.states)):
            _decode(buckets, first, last, maximise, work, out.states[row])
        if len(out.value_probabilities):
            _down(buckets, first, last, work, out)


@step
def _span(buckets: Buckets, bucket: int, first: int) -> slice:
    """Where a bucket's table lies in the workspace."""
    base = buckets.table_starts[first]
    return slice(buckets.table_starts[bucket] - base, buckets.table_starts[bucket + 1] - base)


@step
def _up(buckets: Buckets, weights: Floats, first: int, last: int, maximise: bool, work: Workspace) -> float:
    """Return log Z, leaving P(variable | rest of scope) in each table; or the top score, leaving scores."""
    for entry in range(buckets.table_starts[last] - buckets.table_starts[first]):
        work.tables[entry] = 0.0
    log_partition = 0.0
    for bucket in range(first, last):
        table = work.tables[_span(buckets, bucket, first)]
        for index in range(buckets.factor_starts[bucket], buckets.factor_starts[bucket + 1]):
            factor = buckets.factors[index]
            for match in range(_list_matches(buckets, bucket, factor, work.entries)):
                table[work.entries[match]] += weights[factor]
        values = buckets.cardinality[buckets.scopes[buckets.scope_starts[bucket]]]
        highest = -math.inf
        for row in range(len(table) // values):
            peak, total = -math.inf, 0.0
            for entry in range(row * values, (row + 1) * values):
                peak = max(peak, table[entry])
            if not maximise:
                for entry in range(row * values, (row + 1) * values):
                    table[entry] = math.exp(table[entry] - peak) if table[entry] > -math.inf else 0.0
                    total += table[entry]
            if total > 0:
                for entry in range(row * values, (row + 1) * values):
                    table[entry] /= total
                peak += math.log(total)
            work.message[row] = peak
            highest = max(highest, peak)
        if highest == -math.inf:
            return highest
        log_partition += highest  # Taken out of the message, so that long chains lose no precision.
        if buckets.parent[bucket] >= 0:
            above = work.tables[_span(buckets, buckets.parent[bucket], first)]
            _list_rows(buckets, bucket, work.entries)
            for entry in range(len(above)):
                above[entry] += work.message[work.entries[entry]] - highest
    return log_partition


@step
def _down(buckets: Buckets, first: int, last: int, work: Workspace, out: Outputs) -> None:
    """Turn each conditional table into the joint probability of its scope, and read off the marginals."""
    for bucket in range(last - 1, first - 1, -1):
        table = work.tables[_span(buckets, bucket, first)]
        variable = buckets.scopes[buckets.scope_starts[bucket]]
        values = buckets.cardinality[variable]
        for row in range(len(table) // values):
            work.message[row] = 0.0 if buckets.parent[bucket] >= 0 else 1.0
        if buckets.parent[bucket] >= 0:
            above = work.tables[_span(buckets, buckets.parent[bucket], first)]
            _list_rows(buckets, bucket, work.entries)
            for entry in range(len(above)):
                work.message[work.entries[entry]] += above[entry]
        for row in range(len(table) // values):
            for value in range(values):
                table[row * values + value] *= work.message[row]
                out.value_probabilities[buckets.value_starts[variable] + value] += table[row * values + value]
        if len(out.factor_probabilities):
            for index in range(buckets.factor_starts[bucket], buckets.factor_starts[bucket + 1]):
                factor, total = buckets.factors[index], 0.0
                for match in range(_list_matches(buckets, bucket, factor, work.entries)):
                    total += table[work.entries[match]]
                out.factor_probabilities[factor] = total


@step
def _decode(
    buckets: Buckets, first: int, last: int, maximise: bool, work: Workspace, state: Integers
) -> None:
    """Choose or draw each variable's value given those eliminated after it."""
    for bucket in range(last - 1, first - 1, -1):
        table = work.tables[_span(buckets, bucket, first)]
        variable = buckets.scopes[buckets.scope_starts[bucket]]
        state[variable] = row = chosen = 0
        for index in range(buckets.scope_starts[bucket + 1] - 1, buckets.scope_starts[bucket] - 1, -1):
            row = row * buckets.cardinality[buckets.scopes[index]] + state[buckets.scopes[index]]
        remaining = uniform(work.seed)
        for value in range(buckets.cardinality[variable]):
            entry = table[row + value]
            if entry > table[row + chosen] if maximise else entry > 0 and remaining > 0:
                chosen = value
            remaining -= entry
        state[variable] = chosen


@step
def _list_rows(buckets: Buckets, bucket: int, entries: Integers) -> None:
    """For each entry of the parent's table, list the row of this bucket's table that agrees with it."""
    parent = buckets.parent[bucket]
    entries[0], count = 0, 1
    for index in range(buckets.scope_starts[parent], buckets.scope_starts[parent + 1]):
        variable, stride, running = buckets.scopes[index], 0, 1
        for own in range(buckets.scope_starts[bucket] + 1, buckets.scope_starts[bucket + 1]):
            if buckets.scopes[own] == variable:
                stride = running
            running *= buckets.cardinality[buckets.scopes[own]]
        for value in range(1, buckets.cardinality[variable]):
            for entry in range(count):
                entries[value * count + entry] = entries[entry] + value * stride
        count *= buckets.cardinality[variable]


@step
def _list_matches(buckets: Buckets, bucket: int, factor: int, entries: Integers) -> int:
    """List the entries in which a factor is true, visiting no others, and return how many there are."""
    begin, end = buckets.literal_starts[factor], buckets.literal_starts[factor + 1]
    entries[0], count, stride, shift = 0, 1, 1, 0
    for index in range(buckets.scope_starts[bucket], buckets.scope_starts[bucket + 1]):
        variable = buckets.scopes[index]
        low, high = 0, buckets.cardinality[variable] - 1
        for position in range(begin, end):
            demanded = buckets.literal_values[position]
            if buckets.literal_variables[position] == variable and demanded >= 0:
                low, high = max(low, demanded), min(high, demanded)
        copies = lowest = 0
        for value in range(low, high + 1):
            is_allowed = True
            for position in range(begin, end):
                if (
                    buckets.literal_variables[position] == variable
                    and buckets.literal_values[position] == ~value
                ):
                    is_allowed = False
            if is_allowed and copies:
                for entry in range(count):
                    entries[copies * count + entry] = entries[entry] + (value - lowest) * stride
            elif is_allowed:
                lowest = value
            copies += is_allowed
        count *= copies
        shift += lowest * stride
        stride *= buckets.cardinality[variable]
    for entry in range(count):
        entries[entry] += shift
    return count
