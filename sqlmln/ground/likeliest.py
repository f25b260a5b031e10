"""The likeliest atoms of a closed form, without listing the rest."""

from sqlglot import exp

from sqlmln.ground.closed_form import PROBABILITY, Odds, probabilities
from sqlmln.ground.steps import key_names, step, window
from sqlmln.logic.formula import Variable
from sqlmln.sources import trees
from sqlmln.sources.trees import column, named, select
from sqlmln.sql.algebra import ZERO, Expression, Lookup, drivers, multiply
from sqlmln.sql.catalogue import Catalogue
from sqlmln.sql.evidence import WORLD
from sqlmln.sql.plan import Plan
from sqlmln.sql.planner import atom_variables


def is_pruned(odds: Odds) -> bool:
    """Whether `likeliest` looks at only some of the unknown atoms."""
    is_listed = any(len(table.variables) == 2 for table in drivers(odds.unknown))
    return len(odds.predicate.types) == 2 and not odds.predicate.exclusive and not is_listed


def likeliest(catalogue: Catalogue, odds: Odds, count: int, per: int | None) -> Plan:
    """The first rows of `probabilities`: overall, or for each constant of the argument at place `per`."""
    rows = probabilities(
        catalogue, odds, [_candidates(catalogue, odds, count, per)] if is_pruned(odds) else []
    )
    world, names = trees.world_column(catalogue.evidence.has_worlds), key_names(len(odds.predicate.types))
    columns = [*world, *names, PROBABILITY]
    order = [exp.Ordered(this=column(PROBABILITY), desc=True, nulls_first=True), *map(column, columns[:-1])]
    if per is None:
        return Plan(select(columns, rows.select).order_by(*order).limit(count), rows.inputs)
    rank = named(window(exp.RowNumber(), [*world, names[per]], order), "rank")
    return Plan(
        select(columns, select([*columns, rank], rows.select), [column("rank") <= count]), rows.inputs
    )


def _candidates(catalogue: Catalogue, odds: Odds, count: int, per: int | None) -> Lookup:
    """Pairs among which the likeliest must be.

    A pair (x, y) is *touched* if a table has a row for it. The odds of the others depend only on the classes
    of x and y, by their own tables. So an x that touches d pairs needs only the first `count` + d of each
    class of y. Overall, a class of x needs only its `count` least touched, and those that may touch a whole
    class of y.
    """
    atom, has_worlds = atom_variables(odds.predicate), catalogue.evidence.has_worlds
    first, second = atom[::-1] if per == 1 else atom
    expressions = [odds.unknown, *odds.forbidden.values(), *(term for _, term in odds.terms)]
    leaves = list({leaf: None for expression in expressions for leaf in expression.leaves})
    pairs = [leaf for leaf in leaves if len(leaf.variables) == 2]
    tables: list[Expression] = [
        leaf.present if isinstance(leaf, Lookup) else multiply([*map(catalogue.domain, atom), leaf])
        for leaf in pairs
    ]
    touched = catalogue.union(tables, [first, second]) if tables else None
    world, names = trees.world_column(has_worlds), key_names(2)

    def ranked(variable: Variable, degree: Expression) -> Plan:
        asked = [table for table in drivers(odds.unknown) if variable in table.variables]
        join = catalogue.join(multiply([catalogue.domain(variable), *asked]))
        own = [leaf for leaf in leaves if list(leaf.variables) == [variable]]
        marks = {f"mark_{place}": join.value(leaf) for place, leaf in enumerate(own)}
        values = [*map(named, marks.values(), marks), named(join.value(degree), "degree")]
        rows = join.plan([*join.named_keys([variable], ["key"]), *values])
        rank = window(exp.RowNumber(), [*world, *marks], [column("degree"), column("key")])
        size = window(trees.count(), [*world, *marks])
        return Plan(
            select([*world, "key", "degree", named(rank, "rank"), named(size, "size")], rows.select),
            rows.inputs,
        )

    def plan() -> Plan:
        def joined(where: list[exp.Expr], on: exp.Expr) -> Plan:
            left, right = (
                ranked(first, catalogue.aggregate(touched, [first]) if touched else ZERO),
                ranked(second, ZERO),
            )
            keys = [named(column("key", "t"), names[0]), named(column("key", "y"), names[1])]
            query = select([*(column(WORLD, "t") for _ in world), *keys], left.select, where)
            trees.join(
                query, right.select, "y", [on, *(column(WORLD, "t").eq(column(WORLD, "y")) for _ in world)]
            )
            return Plan(query, left.inputs + right.inputs)

        enough = column("rank", "y") <= column("degree", "t") + count
        parts = [joined([column("rank", "t") <= count] if per is None else [], enough)]
        if touched:
            join = catalogue.join(touched)
            parts.append(join.plan(join.named_keys([first, second], names)))
            if per is None:
                parts.append(joined([], column("size", "y") <= column("degree", "t")))
        union = trees.union([part.select for part in parts], distinct=True)
        return Plan(union, tuple(table for part in parts for table in part.inputs))

    return step("candidates", [first, second], plan, count * catalogue.evidence.domains[first.type].rows)
