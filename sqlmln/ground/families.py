"""Formulas that differ only in their constants are grounded by one query."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

from sqlglot import exp

from sqlmln.ground.steps import key_names, step
from sqlmln.logic.formula import And, Atom, Comparison, Constant, Formula, Iff, Implies, Or, Variable
from sqlmln.logic.model import Rule
from sqlmln.sources import trees
from sqlmln.sources.dictionary import unnested
from sqlmln.sql.algebra import Lookup
from sqlmln.sql.catalogue import Catalogue
from sqlmln.sql.evidence import WORLD
from sqlmln.sql.join import literal
from sqlmln.sql.plan import VALUE, Plan
from sqlmln.statistics.counts import Constants

_FEWEST_MEMBERS = 3
_MOST_WRITTEN_OUT = 200


@dataclass(frozen=True, eq=False)
class Family:
    """A rule whose `templates` take each row of `members`. A lone rule has one member, which is empty."""

    rule: Rule
    members: Sequence[tuple[str, ...]]
    numbers: Sequence[int]
    """Each member's feature or, for a hard rule, its place among the rules."""

    def table(self, catalogue: Catalogue, values: Sequence[float]) -> Lookup:
        """A value for each member, in every world."""
        evidence, variables = catalogue.evidence, self.rule.templates
        names = [*key_names(len(variables)), VALUE]

        def plan() -> Plan:
            columns: list[list[int | str | float]] = [
                [evidence.key(Constant(member[place], variable.type)) for member in self.members]
                for place, variable in enumerate(variables)
            ]
            rows = _rows([*columns, list(values)], names, as_lists=evidence.dictionaries is not None)
            if not evidence.has_worlds:
                return Plan(rows)
            worlds = catalogue.worlds().table
            query = trees.select([trees.column(WORLD, "w"), *names], rows)
            trees.join(query, worlds.reference(), "w", [])
            return Plan(query, (worlds,))

        return step("formulas", variables, plan, len(values) * len(evidence.worlds), len(values))


def families(rules: Sequence[Rule], constants: Constants) -> Iterator[Family]:
    """The rules, with features numbered as the soft ones are once their `+` templates are written out."""
    alike: dict[tuple[Formula, tuple[Variable, ...], int], list[tuple[Rule, tuple[str, ...], int]]] = {}
    repeats: dict[Formula, int] = {}
    feature = 0
    for place, rule in enumerate(rules):
        if rule.hard:
            yield Family(replace(rule, templates=()), [()], [place])
        elif rule.templates:
            members = list(product(*(constants[variable.type] for variable in rule.templates)))
            if members:
                yield Family(rule, members, range(feature, feature + len(members)))
            feature += len(members)
        else:
            found: dict[Constant, Variable] = {}
            shape = _without_constants(rule.formula, found)
            repeats[rule.formula] = repeats.get(rule.formula, 0) + 1
            member = rule, tuple(constant.text for constant in found), feature
            alike.setdefault((shape, tuple(found.values()), repeats[rule.formula]), []).append(member)
            feature += 1
    for (shape, variables, _), group in alike.items():
        if len(group) < _FEWEST_MEMBERS:
            yield from (Family(rule, [()], [number]) for rule, _, number in group)
        else:
            own, texts, numbers = zip(*group, strict=True)
            yield Family(replace(own[0], formula=shape, templates=variables), texts, numbers)


def feature_count(rules: Sequence[Rule], constants: Constants) -> int:
    return sum(
        math.prod(len(constants[one.type]) for one in rule.templates) for rule in rules if not rule.hard
    )


def _without_constants(formula: Formula, found: dict[Constant, Variable]) -> Formula:
    """The formula with a variable for each constant of its atoms, outside quantifiers."""
    match formula:
        case Atom(predicate, arguments):
            for term in arguments:
                if isinstance(term, Constant) and term not in found:
                    found[term] = Variable(f"#constant{len(found)}", term.type)
            return Atom(predicate, tuple(found[t] if isinstance(t, Constant) else t for t in arguments))
        case And(parts) | Or(parts):
            return type(formula)(tuple(_without_constants(part, found) for part in parts))
        case Implies(left, right) | Iff(left, right):
            return type(formula)(_without_constants(left, found), _without_constants(right, found))
    if isinstance(formula, Comparison) or hasattr(formula, "variables"):
        return formula
    return replace(formula, body=_without_constants(formula.body, found))


def _rows(columns: Sequence[Sequence[int | str | float]], names: Sequence[str], as_lists: bool) -> exp.Query:
    if as_lists and len(columns[0]) > _MOST_WRITTEN_OUT:
        kinds = ["DOUBLE" if isinstance(column[0], float) else "INT" for column in columns]
        lists = map(unnested, columns, kinds)  # type: ignore[arg-type]
        return exp.Select(expressions=list(map(trees.named, lists, names)))
    tuples = [exp.Tuple(expressions=[*map(literal, row)]) for row in zip(*columns, strict=True)]
    positions = [f"column{place + 1}" for place in range(len(names))]
    values = exp.Values(
        expressions=tuples,
        alias=exp.TableAlias(this=trees.name("listed"), columns=[*map(trees.name, positions)]),
    )
    return exp.Select(expressions=[*map(trees.named, map(trees.column, positions), names)]).from_(
        values, copy=False
    )
