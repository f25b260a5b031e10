"""The steps that grounding adds to the planner's: numbered lists, and the rows of an expression."""

import itertools
from collections.abc import Callable, Iterable, Sequence

from sqlglot import exp

from sqlmln.logic.formula import Variable
from sqlmln.sources import trees
from sqlmln.sql import estimate
from sqlmln.sql.algebra import ONE, Expression, Lookup, Sum, drivers, multiply, variables_of
from sqlmln.sql.catalogue import Catalogue
from sqlmln.sql.plan import VALUE, Plan, Table
from sqlmln.sql.select import cover

_step_numbers = itertools.count(1)


def key_names(count: int) -> tuple[str, ...]:
    return tuple(f"key_{place + 1}" for place in range(count))


def step(
    subject: str,
    variables: Sequence[Variable],
    plan: Callable[[], Plan],
    rows: int,
    largest: int | None = None,
) -> Lookup:
    """A table with the columns `key_names`, and with values up to `largest` if that is given."""
    values = None if largest is None else (0, max(2, largest))
    name = f"{subject}#g{next(_step_numbers)}"
    return Lookup(Table(name, key_names(len(variables)), plan, rows, rows, values), variables)


def products(
    catalogue: Catalogue, expression: Expression, variables: Sequence[Variable], within: Iterable[Lookup] = ()
) -> list[Expression]:
    """Disjoint joins that bind `variables`, and hold the rows at which an expression is other than 0."""
    tables = [lookup.present for lookup in within]
    found = []
    # `within` binds variables, but the expression's own tables must drive, or the join is a cross product.
    for part in cover(catalogue, expression, ()):
        if isinstance(part, Sum) and not (part.terms and (part.constant or len(part.terms) > 1)):
            part = next(iter(part.terms), ONE)
        bound = variables_of([*drivers(part), *tables])
        product = multiply([part, *tables, *(catalogue.domain(one) for one in variables if one not in bound)])
        if product.magnitude:
            found.append(product)
    return found


def most_rows(catalogue: Catalogue, joins: Iterable[Expression]) -> int:
    return sum(estimate.most_rows(drivers(product), catalogue.evidence) for product in joins)


def united(plans: Sequence[Plan]) -> Plan:
    inputs = tuple(table for plan in plans for table in plan.inputs)
    return Plan(trees.union([plan.select for plan in plans]), inputs, any(plan.wide for plan in plans))


def listed(catalogue: Catalogue, joins: Sequence[Expression], variables: Sequence[Variable]) -> Plan:
    """The rows of some joins, under `key_names`."""
    names = key_names(len(variables))
    if not joins:
        joins = [multiply(map(catalogue.domain, variables))]
        nothing = listed(catalogue, joins, variables)
        return Plan(nothing.select.limit(0), nothing.inputs)
    return united(
        [
            join.plan(join.named_keys(variables, names) or [trees.named(trees.number(1), "one")])
            for join in map(catalogue.join, joins)
        ]
    )


def numbered(
    catalogue: Catalogue,
    joins: Sequence[Expression],
    variables: Sequence[Variable],
    rows: int,
    shuffle: int | None = None,
) -> Lookup:
    """The rows of some joins, numbered from 1: in order of world and keys, or shuffled by a seed."""

    def plan() -> Plan:
        inner = listed(catalogue, joins, variables)
        names = [*trees.world_column(catalogue.evidence.has_worlds), *key_names(len(variables))]
        order: list[exp.Expr] = [*map(trees.column, names)]
        if shuffle is not None:
            order.insert(
                0, exp.func("hash", exp.func("hash", *map(trees.column, names), trees.number(shuffle)))
            )
        place = window(exp.RowNumber(), (), order)
        return Plan(trees.select([*names, trees.named(place, VALUE)], inner.select), inner.inputs)

    return step("numbered", variables, plan, rows, rows)


def window(function: exp.Expr, partition: Iterable[str], order: Sequence[exp.Expr] = ()) -> exp.Expr:
    ordered = [one if isinstance(one, exp.Ordered) else exp.Ordered(this=one) for one in order]
    return exp.Window(
        this=function,
        partition_by=[*map(trees.column, partition)],
        order=exp.Order(expressions=ordered) if ordered else None,
    )
