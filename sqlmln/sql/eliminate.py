"""Summing an expression over some of its variables, by variable elimination in SQL.

No step lists a domain or the rows that a table lacks: `Σ a·(1 − b)` is an anti-join where `a` binds all the
variables of `b`, and `Σ a − Σ a·b` where it doesn't.
"""

from collections.abc import Collection, Iterable, Sequence
from functools import reduce

from sqlmln.errors import LimitError
from sqlmln.logic.formula import Variable
from sqlmln.sql import estimate
from sqlmln.sql.algebra import (
    TOO_LARGE,
    ZERO,
    Equal,
    Expression,
    Lookup,
    Positive,
    Sum,
    add,
    assign,
    equal,
    multiply,
    number,
    rename,
    variables_of,
    where_present,
)
from sqlmln.sql.catalogue import Catalogue

SMALL_JOIN = 300_000
"""A join of at most this many rows costs less than planning it in several steps."""
_MOST_EXPANDED = 3
"""Each factor that is multiplied out doubles the queries, so any more than this are anti-joins."""
_MOST_SUMS = 5_000

Variables = Collection[Variable]


class Eliminator:
    """Makes the steps of sums. With `within`, results are cheaper, and right only on that table's rows."""

    def __init__(
        self, catalogue: Catalogue, within: Lookup | None = None, small_join: int = SMALL_JOIN
    ) -> None:
        self.catalogue, self.within, self.small_join = catalogue, within, small_join
        self._known: dict[tuple[Expression, frozenset[Variable]], Expression] = {}
        self._sums_left = _MOST_SUMS

    def sum_out(self, expression: Expression, variables: Variables) -> Expression:
        """The sum over the domains of `variables`, as an expression in the others."""
        self._sums_left = _MOST_SUMS
        return self._sum(expression, variables)

    def restrict(self, lookups: Sequence[Expression], keys: Variables) -> Expression:
        """A product, kept to the rows that matter to `within`."""
        shared = [variable for variable in self.within.variables if variable in keys] if self.within else []
        if self.within is None or not shared:
            return multiply(lookups)
        whole = len(shared) == len(self.within.variables)
        return multiply(
            [self.within if whole else self.catalogue.aggregate(self.within, shared).present, *lookups]
        )

    def _sum(self, expression: Expression, variables: Variables) -> Expression:
        sizes = [self.catalogue.domain_size(one) for one in variables if one not in expression.variables]
        summed = [variable for variable in expression.variables if variable in variables]
        if summed:
            key = expression, frozenset(summed)
            if key not in self._known:
                self._sums_left -= 1
                if self._sums_left < 0:
                    raise LimitError(TOO_LARGE)
                self._known[key] = self._sum_anew(expression, summed)
            expression = self._known[key]
        return multiply([expression, *sizes]) if sizes else expression

    def _sum_anew(self, expression: Expression, summed: list[Variable]) -> Expression:
        if isinstance(expression, Sum):
            terms = [(self._sum(term, summed), coefficient) for term, coefficient in expression.terms.items()]
            if expression.constant:
                terms.append((multiply(map(self.catalogue.domain_size, summed)), expression.constant))
            return add(terms)
        for factor in expression.factors:
            if isinstance(factor, Equal):
                return self._unify(expression, factor, summed)

        outside = [factor for factor in expression.factors if factor.variables.keys().isdisjoint(summed)]
        guards = [factor.present for factor in outside if isinstance(factor, Lookup) and factor.variables]
        parts = []
        for component in _components(expression.factors, summed):
            own = [variable for variable in variables_of(component) if variable in summed]
            parts.append(self._sum_connected(_with_guards(component, guards), own))
        return multiply([*outside, *parts])

    def _unify(self, product: Expression, equality: Equal, summed: list[Variable]) -> Expression:
        (variable, partner), *others = equality.pairs
        if variable not in summed and isinstance(partner, Variable) and partner in summed:
            variable, partner = partner, variable
        rest = multiply([equal(others), *(factor for factor in product.factors if factor is not equality)])
        result = self._sum(rename(rest, {variable: partner}), [one for one in summed if one != variable])
        return result if variable in summed else equal([(variable, partner)]) * result

    def _sum_connected(self, factors: list[Expression], summed: list[Variable]) -> Expression:
        lookups = [factor for factor in factors if isinstance(factor, Lookup)]
        bound = variables_of(lookups).keys()
        loose = [factor for factor in factors if not _within_one(factor.variables, lookups)]
        unbound = [factor for factor in loose if not factor.variables.keys() <= bound]
        if not unbound and estimate.most_rows(lookups, self.catalogue.evidence) <= self.small_join:
            return self._step(factors, summed)

        # A variable whose neighbours all share a factor can go first at no cost.
        for variable in summed:
            near = variables_of(factor for factor in factors if variable in factor.variables)
            bucket = [factor for factor in factors if factor.variables.keys() <= near.keys()]
            if len(bucket) < len(factors) and _within_one(near, bucket):
                rest, private = _split(factors, bucket, summed)
                result = self._sum(multiply(bucket), private)
                return self._sum(multiply([*rest, result]), [one for one in summed if one not in private])

        for factor in unbound or (loose if len(loose) <= _MOST_EXPANDED else []):
            cases = self._cases(factor, lookups)
            if cases is not None:
                rest = list(factors)
                rest.remove(factor)
                return add((self._sum(multiply([*rest, case]), summed), sign) for case, sign in cases)

        bucket = min((_bucket(factors, variable) for variable in summed), key=self._cost)
        rest, private = _split(factors, bucket, summed)
        result = self._step(bucket, private)
        return self._sum(multiply([*rest, result]), [one for one in summed if one not in private])

    def _cases(self, factor: Expression, joined: list[Lookup]) -> list[tuple[Expression, int]] | None:
        """A factor as a signed sum of simpler ones, or None if the joined tables bind each of its own."""
        if isinstance(factor, Sum):
            return [(number(factor.constant), 1), *factor.terms.items()]
        loose = [leaf for leaf in factor.leaves if leaf.variables and not _within_one(leaf.variables, joined)]
        if not loose:
            return None
        widest = max(loose, key=lambda leaf: (isinstance(leaf, Equal), len(leaf.variables)))
        alike = [leaf for leaf in loose if leaf.variables.keys() == widest.variables.keys()]
        tables = [leaf for leaf in alike if isinstance(leaf, Lookup)]
        for table in tables:
            if table.table.total:
                return [(table.present * factor, 1)]
        if isinstance(widest, Equal) or len(tables) == 1:
            present, with_rows = where_present(factor, widest)
            without = assign(factor, widest, ZERO)
        else:
            present = self.catalogue.union([table.present for table in tables], list(widest.variables))
            with_rows, without = factor, reduce(lambda rest, table: assign(rest, table, ZERO), tables, factor)
        return [(without, 1), (present * with_rows, 1), (present * without, -1)]

    def _cost(self, bucket: list[Expression]) -> float:
        return estimate.expected_rows(
            [one for one in bucket if isinstance(one, Lookup)], self.catalogue.evidence
        )

    def _step(self, factors: list[Expression], summed: Variables) -> Expression:
        keys = [variable for variable in variables_of(factors) if variable not in summed]
        product = self.restrict(factors, keys)
        return product if product == ZERO else self.catalogue.aggregate(product, keys)


def _components(factors: Iterable[Expression], summed: list[Variable]) -> list[list[Expression]]:
    """The groups of factors that summed variables connect."""
    groups: list[tuple[set[Variable], list[Expression]]] = []
    for factor in factors:
        reach, members = factor.variables.keys() & summed, [factor]
        if reach:
            for group in [group for group in groups if group[0] & reach]:
                groups.remove(group)
                reach, members = reach | group[0], group[1] + members
            groups.append((reach, members))
    return [members for _, members in groups]


def _with_guards(factors: list[Expression], guards: list[Lookup]) -> list[Expression]:
    """Copy in the tables from outside a sum that bind its keys, or cut down the pairs that it would list."""
    variables = variables_of(factors).keys()
    lookups = [factor for factor in factors if isinstance(factor, Lookup)]
    return factors + [
        guard
        for guard in guards
        if guard.variables.keys() <= variables
        and not _within_one(guard.variables, lookups)
        and (not _within_one(guard.variables, factors) or _is_tested(guard.variables, factors))
    ]


def _is_tested(variables: dict[Variable, None], factors: list[Expression]) -> bool:
    """Whether a threshold reads a table over just these variables."""
    tests = (factor for factor in factors if isinstance(factor, Positive))
    return any(leaf.variables.keys() == variables.keys() for test in tests for leaf in test.leaves)


def _within_one(variables: dict[Variable, None], factors: Iterable[Expression]) -> bool:
    return any(variables.keys() <= factor.variables.keys() for factor in factors)


def _bucket(factors: list[Expression], variable: Variable) -> list[Expression]:
    """The factors to join in order to sum out one variable."""
    bucket = [factor for factor in factors if variable in factor.variables]
    lookups = [factor for factor in factors if isinstance(factor, Lookup)]
    for needed in variables_of(bucket):
        if not any(needed in factor.variables for factor in bucket if isinstance(factor, Lookup)):
            bucket.append(next(lookup for lookup in lookups if needed in lookup.variables))
    near = variables_of(bucket).keys()
    return [factor for factor in factors if factor.variables.keys() <= near]


def _split(
    factors: list[Expression], bucket: list[Expression], summed: list[Variable]
) -> tuple[list[Expression], list[Variable]]:
    """The factors outside a bucket, and the summed variables that only the bucket has."""
    rest = [factor for factor in factors if factor not in bucket]
    shared = variables_of(rest)
    return rest, [variable for variable in summed if variable not in shared]
