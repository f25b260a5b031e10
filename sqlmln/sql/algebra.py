"""Integer arithmetic over sparse tables. Formulas, their counts and their changes are all such expressions.

Build them with `+`, `-`, `*` and the functions here, which simplify, so that equal terms cancel.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import cached_property

from sqlmln.errors import LimitError
from sqlmln.logic.formula import Variable
from sqlmln.sql.plan import Table

Key = int | str
Argument = Variable | Key

_MOST_NODES = 100_000
TOO_LARGE = "The formula is too large to plan. Split it into shorter formulas, or repeat a predicate less."


class Expression:
    """A function of `variables`, with values from `low` to `high`."""

    def __init__(
        self,
        identity: Hashable,
        low: int,
        high: int,
        children: Iterable[Expression] = (),
        arguments: Iterable[Argument] = (),
    ) -> None:
        self._identity, self._hash = identity, hash(identity)
        self.low, self.high = low, high
        self.children = tuple(children)
        # A dict, for a set whose order is the same in every run.
        self.variables = {argument: None for argument in arguments if isinstance(argument, Variable)}
        self.nodes = 1
        for child in self.children:
            self.variables.update(child.variables)
            self.nodes += child.nodes
        if self.nodes > _MOST_NODES:
            raise LimitError(TOO_LARGE)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return self is other or (
            type(other) is type(self) and self._hash == other._hash and self._identity == other._identity
        )

    def __add__(self, other: Expression) -> Expression:
        return add([(self, 1), (other, 1)])

    def __sub__(self, other: Expression) -> Expression:
        return add([(self, 1), (other, -1)])

    def __mul__(self, other: Expression) -> Expression:
        return multiply([self, other])

    @property
    def indicator(self) -> bool:
        return self.low >= 0 and self.high <= 1

    @property
    def magnitude(self) -> int:
        return max(-self.low, self.high)

    @property
    def factors(self) -> tuple[Expression, ...]:
        return self.children if isinstance(self, Product) else (self,)

    @cached_property
    def leaves(self) -> dict[Leaf, None]:
        if isinstance(self, Lookup | Equal):
            return {self: None}
        return {leaf: None for child in self.children for leaf in child.leaves}


class Lookup(Expression):
    """A table's value at `arguments` or, for `presence`, whether it has a row there."""

    def __init__(self, table: Table, arguments: Iterable[Argument], presence: bool = False) -> None:
        self.table, self.arguments = table, tuple(arguments)
        self.valued = table.values is not None and not presence
        low, high = table.values if table.values and self.valued else (0, 1)
        super().__init__((table, self.arguments, self.valued), min(low, 0), max(high, 0), (), self.arguments)

    @property
    def present(self) -> Lookup:
        return Lookup(self.table, self.arguments, presence=True) if self.valued else self


class Equal(Expression):
    """Whether each variable equals its partner."""

    def __init__(self, pairs: tuple[tuple[Variable, Argument], ...]) -> None:
        self.pairs = pairs
        super().__init__(
            frozenset(map(frozenset, pairs)), 0, 1, (), (side for pair in pairs for side in pair)
        )


class Positive(Expression):
    """Whether `body` is above 0."""

    def __init__(self, body: Expression) -> None:
        self.body = body
        super().__init__(body, 0, 1, [body])


class Remainder(Expression):
    """What is left of `body` after division by `modulus`."""

    def __init__(self, body: Expression, modulus: int) -> None:
        self.body, self.modulus = body, modulus
        super().__init__((body, modulus), 1 - modulus, modulus - 1, [body])


class Sum(Expression):
    """`constant` plus each term times its coefficient. With no terms, it is a number."""

    def __init__(self, constant: int, terms: Mapping[Expression, int]) -> None:
        self.constant, self.terms = constant, terms
        low = high = constant
        for term, coefficient in terms.items():
            ends = term.low * coefficient, term.high * coefficient
            low, high = low + min(ends), high + max(ends)
        super().__init__((constant, frozenset(terms.items())), low, high, terms)


class Product(Expression):
    def __init__(self, powers: Mapping[Expression, int]) -> None:
        factors = [factor for factor, power in powers.items() for _ in range(power)]
        low = high = 1
        for factor in factors:
            ends = low * factor.low, low * factor.high, high * factor.low, high * factor.high
            low, high = min(ends), max(ends)
        super().__init__(frozenset(powers.items()), low, high, factors)


Leaf = Lookup | Equal


def number(value: int) -> Expression:
    return Sum(value, {})


ZERO, ONE = number(0), number(1)


def add(parts: Iterable[tuple[Expression, int]], constant: int = 0) -> Expression:
    """`constant` plus each part times its coefficient."""
    terms: dict[Expression, int] = {}
    for part, coefficient in parts:
        if isinstance(part, Sum):
            constant += part.constant * coefficient
            for term, inner in part.terms.items():
                terms[term] = terms.get(term, 0) + inner * coefficient
        else:
            terms[part] = terms.get(part, 0) + coefficient
    terms = {term: coefficient for term, coefficient in terms.items() if coefficient}
    if constant == 0 and list(terms.values()) == [1]:
        return next(iter(terms))
    return Sum(constant, terms)


def multiply(parts: Iterable[Expression]) -> Expression:
    scale = 1
    powers: dict[Expression, int] = {}
    for part in parts:
        if isinstance(part, Sum) and not part.terms:
            scale *= part.constant
            continue
        if isinstance(part, Sum) and part.constant == 0 and len(part.terms) == 1:
            ((part, coefficient),) = part.terms.items()
            scale *= coefficient
        for factor in part.factors:
            powers[factor] = 1 if factor.indicator else powers.get(factor, 0) + 1
    if not scale or any(negated(factor) in powers for factor in powers):
        return ZERO
    if not powers:
        return number(scale)
    product = next(iter(powers)) if list(powers.values()) == [1] else Product(powers)
    return product if scale == 1 else add([(product, scale)])


def negated(expression: Expression) -> Expression | None:
    """The indicator `a`, if the expression is `1 − a`."""
    if isinstance(expression, Sum) and expression.constant == 1 and len(expression.terms) == 1:
        ((term, coefficient),) = expression.terms.items()
        if coefficient == -1 and term.indicator:
            return term
    return None


def positive(body: Expression) -> Expression:
    if body.low > 0 or body.high <= 0:
        return ONE if body.low > 0 else ZERO
    return body if body.indicator else Positive(body)


def equal(pairs: Iterable[tuple[Argument, Argument]]) -> Expression:
    open_pairs: list[tuple[Variable, Argument]] = []
    for left, right in pairs:
        if left == right:
            continue
        if isinstance(left, Variable):
            open_pairs.append((left, right))
        elif isinstance(right, Variable):
            open_pairs.append((right, left))
        else:
            return ZERO
    return Equal(tuple(open_pairs)) if open_pairs else ONE


def rewrite(
    expression: Expression, change: Callable[[Leaf], Expression], affects: Callable[[Expression], bool]
) -> Expression:
    """Change the leaves in those parts of an expression that are affected, and simplify."""
    if not affects(expression):
        return expression
    if isinstance(expression, Lookup | Equal):
        return change(expression)
    children = [rewrite(child, change, affects) for child in expression.children]
    if isinstance(expression, Sum):
        return add(zip(children, expression.terms.values(), strict=True), expression.constant)
    if isinstance(expression, Remainder):
        return Remainder(children[0], expression.modulus)
    return positive(children[0]) if isinstance(expression, Positive) else multiply(children)


def assign(expression: Expression, leaf: Leaf, value: Expression) -> Expression:
    return rewrite(expression, lambda _: value, lambda part: leaf in part.leaves)


def rename(expression: Expression, values: Mapping[Variable, Argument]) -> Expression:
    """Put other variables, or keys, in the place of some variables."""

    def replace(argument: Argument) -> Argument:
        return values.get(argument, argument) if isinstance(argument, Variable) else argument

    def change(leaf: Leaf) -> Expression:
        if isinstance(leaf, Equal):
            return equal((replace(left), replace(right)) for left, right in leaf.pairs)
        return Lookup(leaf.table, map(replace, leaf.arguments), presence=not leaf.valued)

    return rewrite(expression, change, lambda part: not values.keys().isdisjoint(part.variables))


def where_present(expression: Expression, leaf: Leaf) -> tuple[Expression, Expression]:
    """The indicator that a leaf is there, and what the expression is where it is."""
    if isinstance(leaf, Lookup) and leaf.valued:
        return leaf.present, expression
    return leaf, assign(expression, leaf, ONE)


def drivers(product: Expression) -> list[Lookup]:
    """The tables that must all have a row for a product to be other than 0."""
    return [factor for factor in product.factors if isinstance(factor, Lookup)]


def variables_of(expressions: Iterable[Expression]) -> dict[Variable, None]:
    return {variable: None for expression in expressions for variable in expression.variables}
