"""The schedule of bucket elimination, which does not depend on the weights."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sqlmln.infer.exact.flatten import flatten
from sqlmln.infer.exact.order import order_components
from sqlmln.infer.graph import Booleans, Integers, offsets
from sqlmln.infer.part import Part

_ENTRIES_PER_LITERAL = 256
_ENTRIES_IN_MEMORY = 2**27
_LARGEST_TABLES_IN_ALL = 64


class Buckets(NamedTuple):
    """One bucket for each variable, in order of elimination. A component's buckets are contiguous.

    A bucket's table ranges over its scope. The first variable is the one eliminated, and varies fastest.
    """

    component_starts: Integers
    scope_starts: Integers
    scopes: Integers
    table_starts: Integers
    parent: Integers
    """The bucket that receives this one's message, or -1."""
    factor_starts: Integers
    factors: Integers
    literal_starts: Integers
    literal_variables: Integers
    literal_values: Integers
    """The value that a literal demands or, if negative, the complement (~) of the one that it excludes."""
    cardinality: Integers
    value_starts: Integers


@dataclass(frozen=True, eq=False)
class Plan:
    is_narrow: Booleans
    """Which components of the given part it covers."""
    part: Part
    """Those components, flattened."""
    buckets: Buckets


def plan_elimination(part: Part, table_limit: int) -> Plan:
    """Plan for the components that need no table above the limit, and a bearable number of entries in all."""
    flat = flatten(part)
    sizes = np.diff(flat.starts[flat.component_factors])
    # Every component may cost in proportion to its size, and they share an allowance beyond that.
    allowance = table_limit * np.minimum(4, _LARGEST_TABLES_IN_ALL * sizes / sizes.sum())
    budgets = np.minimum(_ENTRIES_PER_LITERAL * sizes + allowance, max(_ENTRIES_IN_MEMORY, 4 * table_limit))
    is_narrow, widths, scopes = order_components(
        flat.component_variables,
        flat.component_factors,
        flat.starts,
        flat.variable_of[flat.literals >> 1],
        flat.cardinality,
        float(table_limit),
        budgets,
    )
    renumbered = np.cumsum(np.repeat(is_narrow, np.diff(flat.component_variables))) - 1
    narrow = flat.select(is_narrow)
    return Plan(is_narrow, narrow, _buckets(narrow, offsets(widths), renumbered[scopes]))


def _buckets(part: Part, scope_starts: Integers, scopes: Integers) -> Buckets:
    firsts, count = scope_starts[:-1], len(part.cardinality)
    bucket_of = np.empty(count, np.int64)
    bucket_of[scopes[firsts]] = np.arange(count)
    later = bucket_of[scopes]
    later[firsts] = count
    parent = np.minimum.reduceat(later, firsts)
    variables, values = part.variable_of[part.literals >> 1], part.value_of[part.literals >> 1]
    home = np.minimum.reduceat(bucket_of[variables], part.starts[:-1])
    return Buckets(
        component_starts=part.component_variables,
        scope_starts=scope_starts,
        scopes=scopes,
        table_starts=offsets(np.multiply.reduceat(part.cardinality[scopes].astype(np.int64), firsts)),
        parent=np.where(parent < count, parent, -1),
        factor_starts=offsets(np.bincount(home, minlength=count)),
        factors=np.argsort(home, kind="stable"),
        literal_starts=part.starts,
        literal_variables=variables,
        literal_values=np.where(part.literals & 1, ~values, values),
        cardinality=part.cardinality,
        value_starts=part.value_starts,
    )
