"""How many rows a join has: at most, and most likely."""

import math
from collections.abc import Iterable, Sequence

from sqlmln.logic.formula import Variable
from sqlmln.sql.algebra import Lookup, variables_of
from sqlmln.sql.evidence import Evidence


def most_keys(variables: Iterable[Variable], evidence: Evidence) -> int:
    """An upper bound on the settings of some variables, in all worlds together."""
    sizes = [evidence.domains[variable.type].rows for variable in variables]
    return math.prod(sizes) if sizes else len(evidence.worlds)


def expected_keys(variables: Iterable[Variable], evidence: Evidence) -> float:
    """The settings of some variables, if the worlds are of one size."""
    worlds = len(evidence.worlds)
    return worlds * math.prod(_size(variable, evidence) for variable in variables)


def most_rows(lookups: Sequence[Lookup], evidence: Evidence) -> int:
    """An upper bound, however skewed the data."""
    rows = 1
    bound: set[Variable] = set()
    for lookup in sorted(lookups, key=lambda one: (-len(one.variables), one.table.rows)):
        new = [variable for variable in lookup.variables if variable not in bound]
        if new or not bound:
            rows *= min(lookup.table.rows, most_keys(new, evidence))
        bound.update(new)
    return rows


def expected_rows(lookups: Sequence[Lookup], evidence: Evidence) -> float:
    """An estimate, as if each table's rows were spread evenly and the tables were independent."""
    rows = expected_keys(variables_of(lookups), evidence)
    for lookup in lookups:
        rows *= min(1.0, lookup.table.expected_rows / expected_keys(lookup.variables, evidence))
    return rows


def _size(variable: Variable, evidence: Evidence) -> float:
    return max(1.0, evidence.domains[variable.type].rows / len(evidence.worlds))
