"""The tables that plans are made of: the evidence's own, and steps, each made once."""

import itertools
import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import reduce

from sqlglot import exp

from sqlmln.logic.formula import Variable
from sqlmln.sql import estimate
from sqlmln.sql.algebra import (
    ONE,
    Argument,
    Expression,
    Lookup,
    Sum,
    drivers,
    multiply,
    rename,
)
from sqlmln.sql.evidence import WORLD, Evidence, Relation
from sqlmln.sql.join import Join, integer, literal, named
from sqlmln.sql.plan import LARGEST_BIGINT, VALUE, Plan, Table, identifier

# Engines keep steps by name, and one engine serves many catalogues.
_step_numbers = itertools.count(1)


class Catalogue:
    def __init__(self, evidence: Evidence) -> None:
        self.evidence = evidence
        self._tables: dict[Hashable, Table] = {}
        self.sums: dict[Table, tuple[Expression, tuple[Variable, ...]]] = {}
        """For each step that `aggregate` made, its product and its keys."""

    def join(self, product: Expression, keep_zeros: bool = False) -> Join:
        """The rows of a product whose tables bind all its variables."""
        if self.evidence.has_worlds and not drivers(product):
            product = self.worlds() * product
        return Join(product, self.evidence.has_worlds, keep_zeros)

    def relation(self, relation: Relation, arguments: Iterable[Argument]) -> Lookup:
        def make() -> Table:
            source, rows = relation.source, relation.rows
            if isinstance(source, exp.Table):
                return Table(relation.name, relation.columns, source, rows, rows)
            return Table(_step_name(relation.name), relation.columns, lambda: Plan(source), rows, rows)

        return Lookup(self._table(relation, make), arguments)

    def domain(self, variable: Variable) -> Lookup:
        return self.relation(self.evidence.domains[variable.type], [variable])

    def domain_size(self, variable: Variable) -> Lookup:
        return self.aggregate(self.domain(variable), ())

    def worlds(self) -> Lookup:
        count = len(self.evidence.worlds)

        def plan() -> Plan:
            numbers = exp.values([(number,) for number in range(count)], alias="worlds", columns=[WORLD])
            return Plan(exp.select(exp.column(WORLD, quoted=True)).from_(numbers, copy=False))

        return Lookup(self._table(WORLD, lambda: Table(_step_name("worlds"), (), plan, count, count)), ())

    def aggregate(self, product: Expression, keys: Iterable[Variable]) -> Lookup:
        """The sum of a product over all its variables but `keys`. Its tables must bind them all."""
        kept = set(keys)
        factors = sorted(product.factors, key=lambda factor: _shape(factor, kept))
        order = {variable: None for factor in factors for variable in factor.variables}
        canonical = {variable: Variable(str(place), variable.type) for place, variable in enumerate(order)}
        arguments = [variable for variable in order if variable in kept]
        body = rename(multiply(factors), canonical)
        columns = tuple(canonical[variable] for variable in arguments)
        table = self._table((body, columns), lambda: self._aggregate(body, columns))
        self.sums[table] = body, columns
        return Lookup(table, arguments)

    def union(self, products: Sequence[Expression], variables: Sequence[Variable]) -> Lookup:
        """The settings of `variables` at which any of the products has a row."""
        names = _column_names(variables)

        def plan() -> Plan:
            parts = [join.plan(join.named_keys(variables, names)) for join in map(self.join, products)]
            selects = [part.select for part in parts]
            select = reduce(
                lambda left, right: exp.Union(this=left, expression=right, distinct=True), selects
            )
            return Plan(select, tuple(table for part in parts for table in part.inputs))

        def make() -> Table:
            rows = sum(estimate.most_rows(drivers(product), self.evidence) for product in products)
            expected = sum(estimate.expected_rows(drivers(product), self.evidence) for product in products)
            return Table(_step_name("touched"), names, plan, rows, expected)

        return Lookup(self._table((frozenset(products), tuple(variables)), make), variables)

    def sample(self, lookup: Lookup, rate: float, seed: int) -> Lookup:
        """Each row of a table, with probability `rate`."""
        table = lookup.table

        def plan() -> Plan:
            source: exp.Expr = table.reference()
            if not table.stored:
                # A seed repeats only on rows that come in the same order.
                columns = [WORLD] * self.evidence.has_worlds + list(table.columns)
                ordered = (
                    exp.select("*").from_(source).order_by(*(exp.column(c, quoted=True) for c in columns))
                )
                source = ordered.subquery("ordered", copy=False)
            # The default method takes whole blocks of rows.
            method = exp.var("BERNOULLI")
            source.set(
                "sample", exp.TableSample(method=method, percent=literal(100 * rate), seed=literal(seed))
            )
            return Plan(exp.select("*").from_(source, copy=False), (table,))

        def make() -> Table:
            name, expected = _step_name(f"sample_of_{table.name}"), table.expected_rows * rate
            return Table(name, table.columns, plan, table.rows, expected, table.values, sampled=True)

        return Lookup(self._table((table, rate, seed), make), lookup.arguments, presence=True)

    def number(self, variable: Variable) -> Lookup:
        """The integer that a variable's constant spells."""
        domain = self.domain(variable)

        def plan() -> Plan:
            join = self.join(domain)
            keys = join.named_keys([variable], ["key"])
            if self.evidence.dictionaries is None:
                return join.plan([*keys, named(integer(join.column(variable), 0), VALUE)])
            dictionary = self.evidence.dictionaries[variable.type]
            key, text = (exp.column(name, "names", quoted=True) for name in dictionary.columns)
            table = self.relation(dictionary, ()).table
            rows = join.plan([*keys, named(integer(text, 0), VALUE)])
            assert isinstance(rows.select, exp.Select)
            names = exp.alias_(table.reference(), identifier("names"), table=True)
            return Plan(rows.select.join(names, on=key.eq(join.column(variable))), (*rows.inputs, table))

        def make() -> Table:
            name, rows = _step_name(f"{variable.type}_numbers"), domain.table.rows
            return Table(name, ("key",), plan, rows, rows, (-LARGEST_BIGINT, LARGEST_BIGINT), total=True)

        return Lookup(self._table(("numbers", variable.type), make), [variable])

    def shift(self, type_name: str, offset: int, start: Argument, end: Argument) -> Lookup:
        """Whether `start + offset = end`."""

        def plan() -> Plan:
            ends = Variable("start", type_name), Variable("end", type_name)
            first, second = map(self.number, ends)
            join = self.join(first.present * second.present)
            moved = exp.Add(this=join.value(first), expression=literal(offset))
            condition = exp.EQ(this=moved, expression=join.value(second))
            rows = join.plan(join.named_keys(ends, ["start", "end"]))
            rows.select.set("where", exp.Where(this=condition))
            return Plan(rows.select, rows.inputs)

        def make() -> Table:
            rows = self.evidence.domains[type_name].rows
            return Table(_step_name(f"{type_name}_shifted"), ("start", "end"), plan, rows, rows)

        return Lookup(self._table(("shift", type_name, offset), make), [start, end])

    def _table(self, identity: Hashable, make: Callable[[], Table]) -> Table:
        if identity not in self._tables:
            self._tables[identity] = make()
        return self._tables[identity]

    def _aggregate(self, body: Expression, keys: tuple[Variable, ...]) -> Table:
        evidence, lookups, names = self.evidence, drivers(body), _column_names(keys)
        summed = [variable for variable in body.variables if variable not in keys]
        rows = estimate.most_rows(lookups, evidence)
        group_rows = min(rows, estimate.most_keys(summed, evidence)) if summed else 1
        low, high = min(0, body.low) * group_rows, max(0, body.high) * group_rows
        is_set = bool(keys) and not summed and body.indicator

        def plan() -> Plan:
            join = self.join(body, keep_zeros=not keys)
            if is_set:
                return join.plan(join.named_keys(keys, names))
            total = named(join.total(max(-low, high, body.magnitude)), VALUE)
            return join.plan([*join.named_keys(keys, names), total], group=join.keys(keys))

        subject = "_".join(dict.fromkeys(lookup.table.name.partition("#")[0] for lookup in lookups))
        subject = subject if len(subject) < 25 else "sum"
        return Table(
            _step_name(f"{subject}_by_{'_'.join(names)}" if keys else f"{subject}_count"),
            names,
            plan,
            rows=min(rows, estimate.most_keys(keys, evidence)) if keys else len(evidence.worlds),
            expected_rows=min(
                estimate.expected_rows(lookups, evidence), estimate.expected_keys(keys, evidence)
            ),
            values=None if is_set else (low, high),
            total=not keys and not evidence.has_worlds,
        )


def _shape(factor: Expression, keys: set[Variable]) -> tuple[object, ...]:
    """What a factor is, less its variables' names. Products sorted by this mostly meet in the cache."""
    if isinstance(factor, Lookup):
        places = [
            ("key" if a in keys else "sum") if isinstance(a, Variable) else repr(a) for a in factor.arguments
        ]
        return 0, -len(factor.variables), factor.table.name, places
    return 1, isinstance(factor, Sum), [_shape(child, keys) for child in factor.children if child != ONE]


def _step_name(subject: str) -> str:
    # The mark keeps a step from hiding a user's table. PostgreSQL cuts names at 63 bytes.
    return f"{_plain(subject.partition('#')[0], 45)}#{next(_step_numbers)}"


def _column_names(variables: Iterable[Variable]) -> tuple[str, ...]:
    return tuple(f"{_plain(variable.type, 30)}_{place}" for place, variable in enumerate(variables, 1))


def _plain(name: str, most_bytes: int) -> str:
    return re.sub(r"\W", "_", name.lower()).encode()[:most_bytes].decode(errors="ignore")
