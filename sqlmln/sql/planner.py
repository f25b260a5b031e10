"""The one planner: what a formula counts, and how that changes when an atom does, as expressions."""

from collections.abc import Callable, Collection, Sequence

from sqlmln.errors import LimitError
from sqlmln.logic.formula import (
    And,
    Atom,
    Comparison,
    Constant,
    Exists,
    ForAll,
    Formula,
    Iff,
    Implies,
    Not,
    Or,
    Shifted,
    Term,
    Variable,
    children,
    free_variables,
)
from sqlmln.logic.model import Predicate
from sqlmln.sql.algebra import (
    ONE,
    TOO_LARGE,
    ZERO,
    Argument,
    Equal,
    Expression,
    Lookup,
    add,
    assign,
    equal,
    multiply,
    number,
    positive,
    rename,
)
from sqlmln.sql.catalogue import Catalogue
from sqlmln.sql.eliminate import SMALL_JOIN, Eliminator
from sqlmln.sql.evidence import Evidence

Valuation = Callable[[str, Sequence[Argument]], Expression]
"""The value of a predicate at some arguments."""

_MOST_COINCIDENCES = 1_000


def atom_variables(predicate: Predicate) -> tuple[Variable, ...]:
    """The variables that stand for a flipped atom's arguments. No formula can name them."""
    return tuple(Variable(f"#{place}", name) for place, name in enumerate(predicate.types))


class Planner:
    def __init__(self, evidence: Evidence, small_join: int = SMALL_JOIN) -> None:
        self.evidence = evidence
        self.catalogue = Catalogue(evidence)
        self.eliminator = Eliminator(self.catalogue, small_join=small_join)

    def within(self, rows: Lookup) -> "Planner":
        """A planner whose results need be right only on some rows, such as a sample."""
        planner = Planner(self.evidence)
        planner.catalogue = self.catalogue
        planner.eliminator = Eliminator(self.catalogue, rows, self.eliminator.small_join)
        return planner

    def sum_out(self, expression: Expression, variables: Collection[Variable]) -> Expression:
        return self.eliminator.sum_out(expression, variables)

    def count(self, formula: Formula, keys: Collection[Variable] = ()) -> Expression:
        """The true groundings for each setting of `keys`, less those that touch an unknown atom."""
        return self.sum_out(self.known(formula) * self.truth(formula), _summed(formula, keys))

    def groundings(self, formula: Formula, keys: Collection[Variable] = ()) -> Expression:
        """The groundings that touch no unknown atom."""
        return self.sum_out(self.known(formula), _summed(formula, keys))

    def change(
        self, formula: Formula, predicate: Predicate, keys: Collection[Variable] = (), known: bool = True
    ) -> Expression:
        """The count with the atom at `atom_variables` true, less the count with it false.

        For an atom in a block it is the count with that atom as the block's value, less the count as it is.
        With `known`, groundings that touch an unknown atom are left out; without, such atoms count as false.
        """
        atom = atom_variables(predicate)

        def setting(value: Expression) -> Valuation:
            def valuation(name: str, arguments: Sequence[Argument]) -> Expression:
                stored = self.true(name, arguments)
                if name != predicate.name:
                    return stored
                pairs = list(enumerate(zip(arguments, atom, strict=True)))
                is_it = equal(pair for place, pair in pairs if place not in predicate.exclusive)
                chosen = equal(pair for place, pair in pairs if place in predicate.exclusive)
                return stored + is_it * (value * chosen - stored)

            return valuation

        before = self.truth(formula, None if predicate.exclusive else setting(ZERO))
        cases = _coincidences(self.truth(formula, setting(ONE)) - before, atom)
        counted, summed = self.known(formula) if known else ONE, _summed(formula, keys)
        return add((self.sum_out(counted * case, summed), 1) for case in cases)

    def true(self, name: str, arguments: Sequence[Argument]) -> Lookup:
        """Whether an atom is stated true."""
        return self.catalogue.relation(self.evidence.facts[name].true, arguments)

    def settled(self, name: str, arguments: Sequence[Argument]) -> Expression:
        """Whether an atom's block has a true value."""
        predicate = self.evidence.predicates[name]
        atom = atom_variables(predicate)
        block = {
            atom[place]: arguments[place] for place in range(len(atom)) if place not in predicate.exclusive
        }
        values = self.catalogue.aggregate(self.true(name, atom), block)
        return rename(values.present if block else positive(values), block)

    def is_known(self, name: str, arguments: Sequence[Argument]) -> Expression:
        """Whether an atom is true or false."""
        facts = self.evidence.facts[name]
        if facts.stated is None:
            return ONE - self.catalogue.relation(facts.unknown, arguments) if facts.unknown else ONE
        stated = self.catalogue.relation(facts.stated, arguments)
        if not self.evidence.predicates[name].exclusive:
            return stated
        settled = self.settled(name, arguments)
        return settled if facts.stated is facts.true else ONE - (ONE - settled) * (ONE - stated)

    def truth(self, formula: Formula, valuation: Valuation | None = None) -> Expression:
        """1 where the formula is true and 0 where it is false, in terms of its free variables."""
        if isinstance(formula, Atom):
            return self.atom(formula, valuation or self.true)
        if isinstance(formula, Comparison):
            return self._comparison(formula)
        parts = [self.truth(child, valuation) for child in children(formula)]
        match formula:
            case Not():
                return ONE - parts[0]
            case And():
                return multiply(parts)
            case Or():
                return ONE - multiply(ONE - part for part in parts)
            case Implies():
                return ONE - parts[0] * (ONE - parts[1])
            case Iff():
                return parts[0] * parts[1] + (ONE - parts[0]) * (ONE - parts[1])
            case Exists(variables):
                return self.exists(parts[0], variables)
            case ForAll(variables):
                return ONE - self.exists(ONE - parts[0], variables)

    def known(self, formula: Formula) -> Expression:
        """1 where a grounding touches no unknown atom, under a quantifier either."""
        if isinstance(formula, Atom):
            return ONE - self.atom(formula, lambda name, arguments: ONE - self.is_known(name, arguments))
        parts = multiply(map(self.known, children(formula)))
        if isinstance(formula, Exists | ForAll):
            return ONE - self.exists(ONE - parts, formula.variables)
        return parts

    def exists(self, body: Expression, variables: Collection[Variable]) -> Expression:
        return positive(self.sum_out(body, variables))

    def atom(self, atom: Atom, valuation: Valuation) -> Expression:
        """An atom's value. `P(i+1)` is the sum of `P(j)` over the one `j`, or none, that follows `i`."""
        arguments: list[Argument] = []
        shifts: dict[Variable, Expression] = {}
        for place, term in enumerate(atom.arguments):
            if isinstance(term, Shifted):
                target = Variable(f"#shifted{place}", term.type)
                shifts[target] = self.catalogue.shift(term.type, term.offset, term.variable, target)
                arguments.append(target)
            else:
                arguments.append(self._argument(term))
        value = valuation(atom.predicate, arguments)
        return self.sum_out(multiply([*shifts.values(), value]), shifts) if shifts else value

    def _argument(self, term: Variable | Constant) -> Argument:
        return self.evidence.key(term) if isinstance(term, Constant) else term

    def _comparison(self, comparison: Comparison) -> Expression:
        operator, left, right = comparison.operator, comparison.left, comparison.right
        if operator in ("=", "!="):
            (start, ahead), (end, behind) = self._unshifted(left), self._unshifted(right)
            offset = ahead - behind
            same = self.catalogue.shift(left.type, offset, start, end) if offset else equal([(start, end)])
            return same if operator == "=" else ONE - same
        smaller, larger = (left, right) if operator in ("<", "<=") else (right, left)
        return positive(self._number(larger) - self._number(smaller) + number(int(operator.endswith("="))))

    def _unshifted(self, term: Term) -> tuple[Argument, int]:
        return (term.variable, term.offset) if isinstance(term, Shifted) else (self._argument(term), 0)

    def _number(self, term: Term) -> Expression:
        if isinstance(term, Shifted):
            return self.catalogue.number(term.variable) + number(term.offset)
        return number(int(term.text)) if isinstance(term, Constant) else self.catalogue.number(term)


def _summed(formula: Formula, keys: Collection[Variable]) -> list[Variable]:
    return [variable for variable in free_variables(formula) if variable not in keys]


def _coincidences(difference: Expression, atom: Sequence[Variable]) -> list[Expression]:
    """Split a difference by which of a formula's atoms are the flipped one. Where none is, it cancels."""
    cases: list[Expression] = []
    waiting = [(ONE, difference)]
    for _ in range(_MOST_COINCIDENCES):
        if not waiting:
            return cases
        given, rest = waiting.pop()
        for leaf in rest.leaves:
            if isinstance(leaf, Equal) and not leaf.variables.keys().isdisjoint(atom):
                without = assign(rest, leaf, ZERO)
                waiting += [
                    (given * leaf, _unified(assign(rest, leaf, ONE) - without, leaf)),
                    (given, without),
                ]
                waiting = [case for case in waiting if case[1] != ZERO]
                break
        else:
            cases.append(given * rest)
    raise LimitError(TOO_LARGE)


def _unified(expression: Expression, equality: Expression) -> Expression:
    """An expression, simplified by an equality that holds."""
    while isinstance(equality, Equal):
        (variable, partner), *others = equality.pairs
        expression, equality = (rename(part, {variable: partner}) for part in (expression, equal(others)))
    return equality * expression
