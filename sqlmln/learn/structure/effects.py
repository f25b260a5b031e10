"""What a pattern's count gains when a case takes a value, for all its signs and constants at once.

A negated atom is `known − true`, so each sign variant is a signed sum of positive conjunctions. Given the
case, each is a product of connected parts. The planner counts each part once, up to renaming.
"""

import math
from collections import OrderedDict
from collections.abc import Iterable, Iterator, Sequence
from itertools import product

import numpy as np

from sqlmln.learn.structure.cases import Cases
from sqlmln.learn.structure.conjunction import (
    EACH,
    EQUALS,
    Conjunction,
    Literal,
    Term,
    canonical,
    components,
    variables_in,
)
from sqlmln.learn.structure.join_size import whole_join
from sqlmln.learn.structure.profile import KNOWN, MEMBER, Profile
from sqlmln.logic.formula import Constant, Variable
from sqlmln.sql.algebra import Argument, Expression, equal, multiply
from sqlmln.sql.eliminate import Eliminator
from sqlmln.sql.planner import atom_variables
from sqlmln.statistics.arrays import Array
from sqlmln.statistics.field import Evaluator
from sqlmln.statistics.flips import narrowed

_MOST_PLAIN_JOIN = 1_000_000
_FIRST_KEY = -10
"""The case's own arguments are the terms −10, −11, and so on."""

Products = list[tuple[int, list[Conjunction]]]
"""A signed sum of products of parts."""


class Effects:
    def __init__(self, cases: Cases, profile: Profile, most_bytes: int) -> None:
        self.cases, self.profile, self._bytes_left = cases, profile, most_bytes
        self._planner = planner = cases.stratum.planner
        self._plain = Eliminator(planner.catalogue, planner.eliminator.within, small_join=2**1000)
        self._keys: dict[Term, Variable] = {
            _FIRST_KEY - place: variable for place, variable in enumerate(atom_variables(cases.predicate))
        }
        self._expansions: dict[Conjunction, tuple[list[Products], Array]] = {}
        self._products: dict[Conjunction, Products] = {}
        self._expressions: dict[Conjunction, Expression] = {}
        self._columns: OrderedDict[Conjunction, Array] = OrderedDict()

    def plan(self, pattern: Conjunction, variants: Sequence[Sequence[bool]]) -> list[Expression]:
        """What must be fetched for `of`, less what has been."""
        terms, _ = self._expanded(pattern, variants)
        parts = {part: None for term in terms for _, parts in term for part in parts}
        return [self._planned(part) for part in parts if part not in self._expressions]

    def of(self, pattern: Conjunction, variants: Sequence[Sequence[bool]]) -> Array:
        """Variants × constants × values × cases. An axis that makes no difference has length 1."""
        terms, coefficients = self._expanded(pattern, variants)
        columns = [[(sign, list(map(self._column, parts))) for sign, parts in term] for term in terms]
        shapes = {column.shape for term in columns for _, factors in term for column in factors}
        stack = np.zeros((len(terms), *np.broadcast_shapes((1, 1, self.cases.size), *shapes)), np.float32)
        for total, term in zip(stack, columns, strict=True):
            for sign, factors in term:
                total += math.prod(factors, start=np.float32(sign))
        return (coefficients @ stack.reshape(len(terms), -1)).reshape(len(variants), *stack.shape[1:])

    def _expanded(
        self, pattern: Conjunction, variants: Sequence[Sequence[bool]]
    ) -> tuple[list[Products], Array]:
        """The effects of the positive conjunctions, and each variant's coefficients for them."""
        if pattern in self._expansions:
            return self._expansions[pattern]
        places: dict[tuple[bool, ...], int] = {}
        entries = []
        own = [literal.predicate == self.cases.predicate.name for literal in pattern]
        for row, signs in enumerate(variants):
            for kept in product(*([True] if sign else [True, False] for sign in signs)):
                if any(map(min, kept, own)):
                    entries.append(
                        (row, places.setdefault(kept, len(places)), (-1) ** (sum(kept) - sum(signs)))
                    )
        coefficients = np.zeros((len(variants), len(places)), np.float32)
        for row, place, sign in entries:
            coefficients[row, place] = sign
        terms = [self._effect(tuple(self._positive(pattern, kept))) for kept in places]
        return self._expansions.setdefault(pattern, (terms, coefficients))

    def _positive(self, pattern: Conjunction, kept: Sequence[bool]) -> Iterator[Literal]:
        """The literals that are kept. The others must still be known, and their variables still count."""
        held = []
        for literal, is_kept in zip(pattern, kept, strict=True):
            facts = self._planner.evidence.facts.get(literal.predicate)
            if is_kept or (facts and (facts.stated or facts.unknown)):
                held.append(literal if is_kept else Literal(KNOWN + literal.predicate, literal.terms))
        yield from held
        for free in sorted({*variables_in(pattern)}.difference(variables_in(held))):
            yield Literal(MEMBER + self.profile.term_types(pattern)[free], (free,))

    def _effect(self, literals: Conjunction) -> Products:
        """The count with the case at a value, less the count with none of its atoms true.

        Each atom of the predicate is `as stored − the case's as stored + the case's at the value`.
        """
        if literals not in self._products:
            predicate, products = self.cases.predicate, []
            roles = [
                ("stored", "removed", "set") if one.predicate == predicate.name else ("stored",)
                for one in literals
            ]
            for chosen in product(*roles):
                if "set" in chosen:
                    rest = self._unified(literals, chosen)
                    products.append(((-1) ** chosen.count("removed"), list(map(canonical, components(rest)))))
            self._products[literals] = products
        return self._products[literals]

    def _unified(self, literals: Conjunction, roles: Sequence[str]) -> Iterable[Literal]:
        predicate = self.cases.predicate
        values: dict[Term, Term] = {}
        rest = [literal for literal, role in zip(literals, roles, strict=True) if role != "set"]
        for literal, role in zip(literals, roles, strict=True):
            for place, (term, key) in enumerate(zip(literal.terms, self._keys, strict=False)):
                if role == "stored" or (role == "removed" and place in predicate.exclusive):
                    continue
                partner = values.setdefault(term, key) if term in literal.variables else term
                if partner != key:
                    rest.append(Literal(EQUALS + predicate.types[place], (partner, key)))
        return dict.fromkeys(literal.substitute(values) for literal in rest)

    def _planned(self, part: Conjunction) -> Expression:
        planner, types = self._planner, self.profile.term_types(part)
        variables = {term: self._keys.get(term) or Variable(str(term), name) for term, name in types.items()}
        factors: list[Expression] = []
        for literal in part:
            pairs = zip(literal.terms, self.profile.types(literal), strict=True)
            arguments: list[Argument] = [
                planner.evidence.key(Constant(term, name)) if isinstance(term, str) else variables[term]
                for term, name in pairs
            ]
            mark, name = literal.predicate[0], literal.predicate[1:]
            if mark == EQUALS:
                factors.append(equal([(arguments[0], arguments[1])]))
            elif mark == KNOWN:
                factors.append(planner.is_known(name, arguments))
            elif mark != MEMBER:
                factors.append(planner.true(literal.predicate, arguments))
        total = self._eliminator(part).sum_out(
            multiply(factors), [variables[one] for one in variables_in(part)]
        )
        self._expressions[part] = narrowed(self.cases.stratum, total)
        return self._expressions[part]

    def _eliminator(self, part: Conjunction) -> Eliminator:
        """One plain join is the quickest while it is small. On large data it can start from the cases."""
        keys = [term for term, variable in self._keys.items() if variable in self.cases.stratum.keys]
        starts, rows = (keys, self.cases.size) if self._plain.within else ([], 1)
        is_small = whole_join(self.profile, part, starts, rows) <= _MOST_PLAIN_JOIN
        return self._plain if is_small else self._planner.eliminator

    def _column(self, part: Conjunction) -> Array:
        if part not in self._columns:
            self._columns[part] = column = self._evaluated(part)
            self._bytes_left -= column.nbytes
            while self._bytes_left < 0 and len(self._columns) > 1:
                self._bytes_left += self._columns.popitem(last=False)[1].nbytes
        self._columns.move_to_end(part)
        return self._columns[part]

    def _evaluated(self, part: Conjunction) -> Array:
        cases, types = self.cases, self.profile.term_types(part)
        expression = self._expressions[part] if part in self._expressions else self._planned(part)
        ranges = {}
        if EACH in types:
            texts = self.profile.categories[types[EACH]]
            keys = [self._planner.evidence.key(Constant(text, types[EACH])) for text in texts]
            ranges[Variable(str(EACH), types[EACH])] = np.array(
                keys, object if isinstance(keys[0], str) else np.intp
            )
        constants = math.prod(map(len, ranges.values()))
        has_value = not expression.variables.keys().isdisjoint(cases.values)
        ranges |= cases.values if has_value else {}
        evaluator = Evaluator(cases.atoms, ranges, np.float32)
        if not ranges:
            return evaluator.dense(expression).reshape(1, 1, -1)
        entries = evaluator.entries(expression, list(ranges))
        column = np.zeros((math.prod(map(len, ranges.values())), cases.size), np.float32)
        column[entries.flat(list(ranges), ranges), entries.row] = entries.value
        return column.reshape(constants, -1, cases.size)
