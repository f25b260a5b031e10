"""What changes with one atom, in one world: the formulas' counts, and some of the groundings."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from sqlglot import exp

from sqlmln.ground.atom_table import AtomList
from sqlmln.ground.families import families, feature_count
from sqlmln.ground.steps import key_names, products
from sqlmln.logic.formula import Atom, Constant, Formula, Shifted, Variable, atoms, free_variables
from sqlmln.logic.model import Predicate, Rule
from sqlmln.sources import trees
from sqlmln.sources.dictionary import unnested
from sqlmln.sql.algebra import ONE, ZERO, Argument, Expression, Key, equal, rename
from sqlmln.sql.evidence import Facts, Relation
from sqlmln.sql.plan import Plan
from sqlmln.sql.planner import Planner, atom_variables
from sqlmln.statistics.counter import Counter
from sqlmln.statistics.counts import Constants, total

Fact = tuple[str, tuple[Key, ...], bool]


def with_true_atoms(counter: Counter, lists: Sequence[AtomList]) -> Counter:
    """A counter of one world, in which these unknown atoms are true and the others are false."""
    facts = {name: Facts(one.true) for name, one in counter.evidence.facts.items()}
    for own in filter(len, lists):
        true, names = facts[own.predicate.name].true, key_names(len(own.keys))
        columns = [keys.tolist() for keys in own.keys]
        if counter.engine.is_remote:
            added = exp.select("*").from_(exp.values([*zip(*columns, strict=True)], "added", names))
        else:
            arrays = (unnested(keys, "INT") for keys in columns)
            added = exp.Select(expressions=[*map(trees.named, arrays, names)])
        rows = trees.union([added, trees.select(true.columns, true.source)])
        facts[own.predicate.name] = Facts(Relation(true.name, rows, names, true.rows + len(own)))
    return Counter(Planner(replace(counter.evidence, facts=facts)), counter.engine)


@dataclass(frozen=True)
class Contrast:
    """The atom at `keys` being true, against its being false or, in a block, against `rival` being true."""

    counter: Counter
    predicate: Predicate
    keys: Sequence[Key]
    rival: Sequence[Key] | None

    def changes(self, rules: Sequence[Rule], constants: Constants) -> list[int]:
        """The change in each soft formula's count."""
        catalogue, found = self.counter.catalogue, [0] * feature_count(rules, constants)
        for family in (family for family in families(rules, constants) if not family.rule.hard):
            change = self._change(family.rule)
            if not family.rule.templates:
                found[family.numbers[0]] = total(self.counter, change)
                continue
            members = family.table(catalogue, range(1, len(family.members) + 1))
            for join in map(catalogue.join, products(catalogue, change, (), [members])):
                plan = join.plan(
                    [trees.named(join.value(members), "member"), trees.named(join.value(change), "change")]
                )
                for member, amount in zip(*self.counter.engine.run([plan])[0], strict=True):
                    found[family.numbers[member - 1]] = int(amount)
        return found

    def hard_changes(self, rules: Sequence[Rule]) -> list[tuple[Rule, int]]:
        changes = (
            (rule, total(self.counter, self._change(replace(rule, templates=()))))
            for rule in rules
            if rule.hard
        )
        return [(rule, change) for rule, change in changes if change]

    def examples(self, formula: Formula, most: int) -> list[list[Fact]]:
        """The other atoms of some groundings whose truth depends on this one."""
        planner, free = self.counter.planner, free_variables(formula)
        difference = self._truth(formula, self.keys) - self._truth(formula, self.rival)
        plain = [
            one for one in atoms(formula) if all(isinstance(t, Constant) or t in free for t in one.arguments)
        ]
        found: dict[frozenset[Fact], list[Fact]] = {}
        for keys in filter(None, (self.keys, self.rival)):
            for own in (one for one in plain if one.predicate == self.predicate.name and len(found) < most):
                fixed: dict[Variable, Argument] = {
                    t: key for t, key in zip(own.arguments, keys, strict=True) if isinstance(t, Variable)
                }
                rest = [variable for variable in free if variable not in fixed]
                for join in map(
                    planner.catalogue.join, products(planner.catalogue, rename(difference, fixed), rest)
                ):
                    values = [
                        join.column(fixed.get(a, a) if isinstance(a, Variable) else a)
                        for one in plain
                        for a in self._arguments(one)
                    ]
                    values += [join.value(rename(planner.truth(one), fixed)) for one in plain]
                    plan = join.plan([trees.named(value, f"v{place}") for place, value in enumerate(values)])
                    first = plan.select.order_by(
                        *(trees.number(place + 1) for place in range(len(values)))
                    ).limit(most)
                    for row in zip(
                        *(c.tolist() for c in self.counter.engine.run([Plan(first, plan.inputs)])[0]),
                        strict=True,
                    ):
                        facts = self._others(plain, row)
                        found.setdefault(frozenset(facts), facts)
        return [facts for facts in found.values() if facts][:most]

    def _others(self, plain: Sequence[Atom], row: Sequence[Key]) -> list[Fact]:
        values, truths = iter(row), row[-len(plain) :]
        facts = [
            (one.predicate, tuple(next(values) for _ in one.arguments), bool(truth))
            for one, truth in zip(plain, truths, strict=True)
        ]
        compared = [(self.predicate.name, tuple(keys)) for keys in (self.keys, self.rival or ())]
        return [fact for fact in dict.fromkeys(facts) if fact[:2] not in compared]

    def _arguments(self, atom: Atom) -> list[Argument]:
        key = self.counter.evidence.key
        return [
            key(t) if isinstance(t, Constant) else t for t in atom.arguments if not isinstance(t, Shifted)
        ]

    def _change(self, rule: Rule) -> Expression:
        if all(atom.predicate != self.predicate.name for atom in atoms(rule.formula)):
            return ZERO
        change = self.counter.planner.change(rule.formula, self.predicate, rule.templates, known=False)

        def at(keys: Sequence[Key]) -> Expression:
            return rename(change, dict(zip(atom_variables(self.predicate), keys, strict=True)))

        return at(self.keys) - (at(self.rival) if self.rival else ZERO)

    def _truth(self, formula: Formula, true: Sequence[Key] | None) -> Expression:
        """The formula's truth where, of the atom or its block, only the atom at `true` holds."""

        def valuation(name: str, arguments: Sequence[Argument]) -> Expression:
            stored = self.counter.planner.true(name, arguments)
            if name != self.predicate.name:
                return stored
            pairs = enumerate(zip(arguments, self.keys, strict=True))
            in_block = equal(pair for place, pair in pairs if place not in self.predicate.exclusive)
            return stored * (ONE - in_block) + (equal(zip(arguments, true, strict=True)) if true else ZERO)

        return self.counter.planner.truth(formula, valuation)
