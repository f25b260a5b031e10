"""The SELECTs that end a plan."""

from collections.abc import Sequence
from functools import reduce

from sqlglot import exp

from sqlmln.logic.formula import Variable
from sqlmln.sql.algebra import (
    ONE,
    ZERO,
    Expression,
    Lookup,
    Sum,
    assign,
    drivers,
    multiply,
    variables_of,
    where_present,
)
from sqlmln.sql.catalogue import Catalogue
from sqlmln.sql.evidence import WORLD
from sqlmln.sql.join import integer, literal, named
from sqlmln.sql.plan import LARGEST_BIGINT, VALUE, Plan, Table


def contents(catalogue: Catalogue, table: Table) -> Plan:
    """All of a table: its world where there are several, its keys, and its value if it has one."""
    names = [WORLD] * catalogue.evidence.has_worlds + list(table.columns) + [VALUE] * bool(table.values)
    columns = [exp.column(name, quoted=True) for name in names]
    wide = table.values is not None and max(map(abs, table.values)) >= LARGEST_BIGINT
    return Plan(exp.Select(expressions=columns, from_=exp.From(this=table.reference())), (table,), wide)


def histogram(catalogue: Catalogue, rows: Expression, values: Sequence[Expression]) -> Plan:
    """Each combination of `values` on the rows of a product, by world, and how many rows have it."""
    join = catalogue.join(rows)
    columns = [*join.keys(()), *(named(join.value(value), f"v{place}") for place, value in enumerate(values))]
    group = [literal(place + 1) for place in range(len(columns))]
    return join.plan([*columns, named(exp.Count(this=exp.Star()), VALUE)], group)


def totals(catalogue: Catalogue, values: dict[str, Expression], keys: Sequence[Variable] = ()) -> Plan:
    """Named values, added up over the worlds, for every setting of `keys`."""
    join = catalogue.join(multiply(map(catalogue.domain, keys)))
    columns = [named(join.column(key), key.name) for key in keys]
    for name, value in values.items():
        node = join.value(value)
        if catalogue.evidence.has_worlds:
            node = integer(exp.Sum(this=node), value.magnitude * len(catalogue.evidence.worlds))
        columns.append(named(node, name))
    return join.plan(columns, [join.column(key) for key in keys] if catalogue.evidence.has_worlds else ())


def settings(
    catalogue: Catalogue, indicator: Expression, variables: Sequence[Variable], ordered: bool = False
) -> Plan:
    """The settings of `variables`, after their world where there are several, at which an indicator is 1."""
    names = [f"v{place}" for place in range(len(variables))]
    parts = []
    for product in cover(catalogue, indicator, variables):
        join = catalogue.join(product)
        parts.append(join.plan(join.named_keys(variables, names) or [named(literal(0), WORLD)]))
    selects = [part.select for part in parts]
    select = reduce(lambda left, right: exp.Union(this=left, expression=right, distinct=False), selects)
    if ordered:
        select = select.order_by(*(literal(place + 1) for place in range(len(select.selects))), copy=False)
    return Plan(select, tuple(table for part in parts for table in part.inputs))


def cover(catalogue: Catalogue, indicator: Expression, variables: Sequence[Variable]) -> list[Expression]:
    """Disjoint products that add up to an indicator, each with tables that bind all of `variables`.

    A domain is listed only where the indicator can be 1 with no row in any table.
    """
    if isinstance(indicator, Sum) and not indicator.constant and len(indicator.terms) == 1:
        (indicator,) = indicator.terms  # Only where it is other than 0 matters.
    bound = variables_of(drivers(indicator)).keys()
    loose = [leaf for leaf in indicator.leaves if isinstance(leaf, Lookup) and leaf.variables.keys() - bound]
    if indicator == ZERO:
        return []
    if not loose or reduce(lambda rest, leaf: assign(rest, leaf, ZERO), loose, indicator) != ZERO:
        domains = [catalogue.domain(variable) for variable in variables if variable not in bound]
        return [multiply([*domains, indicator])]
    leaf = max(loose, key=lambda one: len(one.variables))
    present, with_leaf = where_present(indicator, leaf)
    without = cover(catalogue, assign(indicator, leaf, ZERO), variables)
    return cover(catalogue, present * with_leaf, variables) + [(ONE - present) * part for part in without]
