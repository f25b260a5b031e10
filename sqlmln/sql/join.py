"""Writing expressions as SQL: one SELECT's FROM clause, and values and conditions over it."""

from collections.abc import Iterable, Sequence
from functools import reduce

from sqlglot import exp

from sqlmln.logic.formula import Variable
from sqlmln.sql.algebra import (
    Argument,
    Equal,
    Expression,
    Lookup,
    Positive,
    Product,
    Remainder,
    Sum,
    drivers,
    negated,
)
from sqlmln.sql.evidence import WORLD
from sqlmln.sql.plan import LARGEST_BIGINT, VALUE, Plan, Table, identifier

Node = exp.Expr
_Column = tuple[str, str]


def literal(value: int | str | float) -> Node:
    return exp.Literal(this=str(value), is_string=isinstance(value, str))


def named(node: Node, name: str) -> Node:
    return (
        node
        if isinstance(node, exp.Column) and node.name == name
        else exp.Alias(this=node, alias=identifier(name))
    )


def integer(node: Node, magnitude: int) -> Node:
    """Cast to an integer type that holds `magnitude`."""
    kind = exp.DataType.Type.BIGINT if magnitude < LARGEST_BIGINT else exp.DataType.Type.INT128
    return exp.Cast(this=node, to=exp.DataType(this=kind))


def all_of(conditions: Iterable[Node]) -> Node:
    return reduce(lambda left, right: exp.And(this=left, expression=right), conditions)


class Join:
    """The rows on which a product is not 0.

    The product's own tables are inner joins, and must bind all its variables. Any other table that a value or
    a condition needs is added as a left join. A grand total may `keep_zeros`, which add nothing to it.
    """

    def __init__(self, product: Expression, has_worlds: bool, keep_zeros: bool = False) -> None:
        self._has_worlds = has_worlds
        self._aliases: dict[Lookup, str] = {}
        self._from: exp.From | None = None
        self._joins: list[exp.Join] = []
        self._where: list[Node] = []
        self._bound: dict[Variable, _Column] = {}
        self._inputs: list[Table] = []
        self._wide = False

        waiting = drivers(product)
        while waiting:
            # A table that shares a variable comes next, so that no join reads as a cross product.
            lookup = max(waiting, key=lambda one: not self._bound.keys().isdisjoint(one.variables))
            waiting.remove(lookup)
            if lookup.present not in self._aliases:
                self._add(lookup, inner=True)
        self._inner = set(self._aliases)
        self._amounts = [factor for factor in product.factors if not factor.indicator]
        for factor in product.factors:
            if not isinstance(factor, Lookup) and factor.leaves and (factor.indicator or not keep_zeros):
                self._where.append(self.condition(factor))

    def column(self, argument: Argument) -> Node:
        return _column(*self._bound[argument]) if isinstance(argument, Variable) else literal(argument)

    def keys(self, variables: Iterable[Variable]) -> list[Node]:
        """The columns that identify a row: its world, where there are several, and `variables`."""
        world = [self._world()] if self._has_worlds else []
        return [*world, *map(self.column, variables)]

    def named_keys(self, variables: Iterable[Variable], names: Iterable[str]) -> list[Node]:
        world = [WORLD] if self._has_worlds else []
        return [named(key, name) for key, name in zip(self.keys(variables), [*world, *names], strict=True)]

    def total(self, magnitude: int) -> Node:
        """The product's sum over a group of rows, which is at most `magnitude`."""
        if not self._amounts:
            return exp.Count(this=exp.Star())
        self._wide |= magnitude >= LARGEST_BIGINT
        amount = self._product(self._amounts, wide=magnitude >= LARGEST_BIGINT)
        return integer(exp.Coalesce(this=exp.Sum(this=amount), expressions=[literal(0)]), magnitude)

    def value(self, expression: Expression) -> Node:
        wide = expression.magnitude >= LARGEST_BIGINT
        self._wide |= wide
        return self._value(expression, wide)

    def condition(self, expression: Expression) -> Node:
        """Whether an expression is other than 0."""
        if isinstance(expression, Equal):
            return all_of(exp.EQ(this=self.column(a), expression=self.column(b)) for a, b in expression.pairs)
        if isinstance(expression, Positive):
            return exp.GT(this=self.value(expression.body), expression=literal(0))
        if isinstance(expression, Product):
            return all_of(map(self.condition, expression.factors))
        if isinstance(expression, Lookup) and not expression.valued:
            return self._is_null(expression, negate=True)
        opposite = negated(expression)
        if isinstance(opposite, Lookup) and not opposite.valued:
            return self._is_null(opposite)
        if opposite is not None:
            return exp.Not(this=exp.Paren(this=self.condition(opposite)))
        return exp.NEQ(this=self.value(expression), expression=literal(0))

    def plan(self, columns: Sequence[Node], group: Sequence[Node] = ()) -> Plan:
        """The finished SELECT. Make its columns first, since they may add joins."""
        select = exp.Select(
            expressions=list(columns),
            from_=self._from,
            joins=self._joins,
            where=exp.Where(this=all_of(self._where)) if self._where else None,
            group=exp.Group(expressions=list(group)) if group else None,
        )
        return Plan(select, tuple(self._inputs), self._wide)

    def _value(self, expression: Expression, wide: bool) -> Node:
        if isinstance(expression, Lookup) and expression.valued:
            node: Node = _column(self._alias(expression), VALUE)
            if expression.present not in self._inner and not _is_scalar(expression):
                node = exp.Coalesce(this=node, expressions=[literal(0)])
            return integer(node, LARGEST_BIGINT) if wide else node
        if isinstance(expression, Sum):
            return self._sum(expression, wide)
        if isinstance(expression, Remainder):
            return exp.Mod(
                this=exp.Paren(this=self._value(expression.body, True)),
                expression=literal(expression.modulus),
            )
        if isinstance(expression, Product) and not expression.indicator:
            return self._product(expression.factors, wide)
        return exp.Case(ifs=[exp.If(this=self.condition(expression), true=literal(1))], default=literal(0))

    def _sum(self, expression: Sum, wide: bool) -> Node:
        terms = sorted(expression.terms.items(), key=lambda term: term[1] < 0)
        leads = not expression.constant and terms and terms[0][1] > 0
        result = None if leads else literal(expression.constant)
        for term, coefficient in terms:
            node = self._value(term, wide)
            if abs(coefficient) != 1:
                node = exp.Mul(this=literal(abs(coefficient)), expression=node)
            operator = exp.Add if coefficient > 0 else exp.Sub
            result = node if result is None else operator(this=result, expression=node)
        assert result is not None
        return result

    def _product(self, factors: Sequence[Expression], wide: bool) -> Node:
        nodes = [self._value(factor, wide) for factor in factors]
        if len(nodes) > 1:
            nodes = [exp.Paren(this=node) if isinstance(node, exp.Add | exp.Sub) else node for node in nodes]
        return reduce(lambda left, right: exp.Mul(this=left, expression=right), nodes)

    def _is_null(self, lookup: Lookup, negate: bool = False) -> Node:
        column = _column(self._alias(lookup), (*lookup.table.columns, VALUE)[0])
        return exp.Is(this=column, expression=exp.Null(), negate=negate)

    def _world(self) -> Node:
        return _column("t1", WORLD)

    def _alias(self, lookup: Lookup) -> str:
        if lookup.present not in self._aliases:
            self._add(lookup, inner=_is_scalar(lookup))
        return self._aliases[lookup.present]

    def _add(self, lookup: Lookup, inner: bool) -> None:
        if self._from is None and not inner:
            one_row = exp.Select(expressions=[named(literal(1), "one")])
            self._from = exp.From(this=exp.Subquery(this=one_row, alias=_table_alias("t0")))
        alias = self._aliases[lookup.present] = f"t{len(self._aliases) + 1}"
        self._inputs.append(lookup.table)
        table = lookup.table.reference()
        table.set("alias", _table_alias(alias))

        conditions: list[Node] = []
        if self._has_worlds and self._from is not None:
            conditions.append(exp.EQ(this=_column(alias, WORLD), expression=self._world()))
        for name, argument in zip(lookup.table.columns, lookup.arguments, strict=True):
            if inner and isinstance(argument, Variable) and argument not in self._bound:
                self._bound[argument] = alias, name
            else:
                conditions.append(exp.EQ(this=_column(alias, name), expression=self.column(argument)))

        if self._from is None:
            self._from = exp.From(this=table)
            self._where += conditions
        elif inner and not conditions:
            self._joins.append(exp.Join(this=table, kind="CROSS"))
        else:
            on = all_of(conditions or [exp.true()])
            self._joins.append(exp.Join(this=table, on=on, side=None if inner else "LEFT"))


def _is_scalar(lookup: Lookup) -> bool:
    return lookup.table.total and not lookup.arguments


def _column(table: str, name: str) -> Node:
    return exp.Column(this=identifier(name), table=exp.Identifier(this=table, quoted=False))


def _table_alias(name: str) -> exp.TableAlias:
    return exp.TableAlias(this=exp.Identifier(this=name, quoted=False))
