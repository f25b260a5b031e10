"""Sums too large for SQL's integers, computed modulo several numbers and put together again."""

import itertools
import math
from collections.abc import Sequence

from sqlmln.sql.algebra import Expression, Lookup, Product, Remainder, Sum, add, drivers, multiply, rename
from sqlmln.sql.catalogue import Catalogue
from sqlmln.sql.plan import LARGEST_BIGINT


def moduli(magnitude: int) -> list[int]:
    """Coprime numbers whose residues settle any integer up to `magnitude`. Two residues' product fits SQL."""
    chosen: list[int] = []
    for candidate in itertools.count(LARGEST_BIGINT // 2 - 1, -2):
        if math.prod(chosen) > 2 * magnitude:
            break
        if math.gcd(candidate, math.prod(chosen)) == 1:
            chosen.append(candidate)
    return chosen


def from_residues(residues: Sequence[int], moduli: Sequence[int]) -> int:
    """The integer nearest to 0 that has these residues, by the Chinese remainder theorem."""
    whole = math.prod(moduli)
    parts = (
        residue * (whole // modulus) * pow(whole // modulus, -1, modulus)
        for residue, modulus in zip(residues, moduli, strict=True)
    )
    return (sum(parts) + whole // 2) % whole - whole // 2


def congruent(catalogue: Catalogue, expression: Expression, modulus: int, in_sql: bool = False) -> Expression:
    """An expression that is equal modulo `modulus`, and whose steps stay small."""
    if expression.magnitude < modulus:
        return expression
    if isinstance(expression, Lookup) and expression.table in catalogue.sums:
        body, keys = catalogue.sums[expression.table]
        rows = [driver.present for driver in drivers(body)]
        step = catalogue.aggregate(multiply([*rows, congruent(catalogue, body, modulus, True)]), keys)
        expression = rename(step, dict(zip(keys, expression.arguments, strict=True)))
    elif isinstance(expression, Sum):
        terms = (congruent(catalogue, term, modulus, in_sql) for term in expression.terms)
        expression = add(zip(terms, expression.terms.values(), strict=True), expression.constant)
    elif isinstance(expression, Product):
        expression, *factors = (congruent(catalogue, one, modulus, in_sql) for one in expression.factors)
        for factor in factors:
            expression = Remainder(expression * factor, modulus) if in_sql else expression * factor
    return Remainder(expression, modulus) if in_sql and expression.magnitude >= modulus else expression
