"""Folds: what is held out, and the database that a learner sees without it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from sqlglot import exp

from sqlmln.api.binding import Binding, Names
from sqlmln.api.database import Database
from sqlmln.errors import InputError, suggest
from sqlmln.ground.atom_table import check_atoms
from sqlmln.ground.hiding import Hidden, hide, in_worlds, keep_worlds
from sqlmln.ground.steps import key_names, numbered, products, step
from sqlmln.logic.formula import Variable
from sqlmln.logic.model import Model, Predicate
from sqlmln.metrics.folds import assign_folds, check_folds
from sqlmln.sources import trees
from sqlmln.sql.algebra import ONE, Expression, Lookup, multiply
from sqlmln.sql.plan import VALUE, Plan
from sqlmln.statistics.counter import Counter
from sqlmln.statistics.counts import total
from sqlmln.statistics.scored import Scope, in_scope, scored_variables, variable_keys

_FOLDS_IN_ONE_WORLD = 5


@dataclass(frozen=True, eq=False)
class Fold:
    """Whole `worlds`, or else the `hidden` atoms, of which those `scored` belong to no other fold."""

    name: str
    worlds: Sequence[int] = ()
    hidden: Hidden | None = None
    scored: Hidden | None = None


def make_folds(
    binding: Binding,
    query: Sequence[Predicate],
    count: int | None,
    fold_by: str | None,
    view: str | None,
    seed: int,
) -> list[Fold]:
    counter, worlds = binding.counter, binding.counter.evidence.worlds
    if len(worlds) > 1 and fold_by is None:
        if count is None:
            return [Fold(name, [number]) for number, name in enumerate(worlds)]
        of_world = assign_folds(len(worlds), count, np.random.default_rng(seed))
        return [Fold(str(fold + 1), np.flatnonzero(of_world == fold).tolist()) for fold in range(count)]
    count = _FOLDS_IN_ONE_WORLD if count is None else count
    scopes = {one.name: in_scope(counter.planner, one, binding.scope(view)) for one in query}
    if fold_by is None:
        shares = {
            one.name: _shares(
                counter,
                one.name,
                scored_variables(counter.planner, one, binding.scope(view)).condition,
                variable_keys(one),
                count,
                seed,
            )
            for one in query
        }
        parts = [{name: own[fold] for name, own in shares.items()} for fold in range(count)]
        return [Fold(str(number), (), part, part) for number, part in enumerate(parts, 1)]

    keys = {one.name: [key for key in variable_keys(one) if key.type == fold_by] for one in query}
    for predicate in (one for one in query if not keys[one.name]):
        choices = suggest(fold_by, {key.type for key in variable_keys(predicate)})
        raise InputError(f"{predicate.name} can't be divided by the type {fold_by}. {choices}")
    folds = []
    for number, entities in enumerate(
        _shares(counter, fold_by, ONE, [Variable("#", fold_by)], count, seed), 1
    ):
        held = {name: [Lookup(entities.table, [key]) for key in own] for name, own in keys.items()}
        hidden = {
            name: scopes[name] * (ONE - multiply(ONE - one for one in own)) for name, own in held.items()
        }
        folds.append(
            Fold(str(number), (), hidden, {name: scopes[name] * own[0] for name, own in held.items()})
        )
    return folds


def _shares(
    counter: Counter, name: str, rows: Expression, keys: Sequence[Variable], count: int, seed: int
) -> list[Lookup]:
    """The settings of `keys` at which an indicator is 1, dealt at random into `count` equal sets."""
    size = total(counter, counter.planner.sum_out(rows, keys))
    check_folds(size, count)
    check_atoms(name, size // count)
    table = numbered(
        counter.catalogue, products(counter.catalogue, rows, keys), keys, size, shuffle=seed
    ).table
    columns = [*trees.world_column(counter.evidence.has_worlds), *key_names(len(keys))]

    def share(fold: int) -> Lookup:
        dealt = exp.Mod(this=trees.column(VALUE), expression=trees.number(count)).eq(fold)
        plan = Plan(trees.select([*columns, VALUE], table.reference(), [dealt]), (table,))
        return step("fold", keys, lambda: plan, size // count + 1)

    return [share(fold) for fold in range(count)]


@dataclass(frozen=True, eq=False)
class _SomeWorlds(Binding):
    worlds: Sequence[int] = ()

    def scope(self, view: str | None) -> Scope | None:
        whole = super().scope(view)
        return whole and replace(whole, relation=in_worlds(whole.relation, self.worlds))


def only_worlds(binding: Binding, worlds: Sequence[int]) -> Binding:
    counter = keep_worlds(binding.counter, worlds)
    return _SomeWorlds(binding.model, binding.constants, binding.in_evidence, binding.store, counter, worlds)


class TrainingDatabase(Database):
    """A database less one fold. Learners reach facts only through `bind`, so the fold never reaches them."""

    def __init__(self, whole: Database, model: Model, fold: Fold) -> None:
        vars(self).update(vars(whole))
        self._declared, self._fold = model.predicates, fold
        self._without_fold: dict[Counter, Binding] = {}

    def bind(self, model: Model, open_world: Names = None, *, copied: bool = True) -> Binding:
        # The fold is in the codes of one working copy, which the declarations select.
        declared = replace(model, predicates={**self._declared, **model.predicates})
        plain = replace(declared, rules=tuple(replace(rule, templates=()) for rule in model.rules))
        binding = self._training(super().bind(plain, open_world, copied=True))
        types = sorted({variable.type for rule in model.rules for variable in rule.templates})
        constants = {name: _constants(binding, name) for name in types}
        in_evidence = replace(plain, listed={**model.listed, **constants})
        if types:
            binding = self._training(super().bind(in_evidence, open_world, copied=True))
        return replace(
            binding, model=model, constants=constants, in_evidence=replace(in_evidence, rules=model.rules)
        )

    def _training(self, whole: Binding) -> Binding:
        if whole.counter not in self._without_fold:
            if self._fold.hidden is None:
                others = sorted(set(range(len(whole.counter.evidence.worlds))) - set(self._fold.worlds))
                self._without_fold[whole.counter] = only_worlds(whole, others)
            else:
                self._without_fold[whole.counter] = replace(
                    whole, counter=hide(whole.counter, self._fold.hidden)
                )
        return self._without_fold[whole.counter]


def _constants(binding: Binding, type_name: str) -> tuple[str, ...]:
    """A type's constants in the binding's own worlds."""
    domain = binding.counter.contents(binding.counter.catalogue.domain(Variable("#", type_name)).table)
    present = set(binding.store.decode(type_name, domain.keys[0]))
    return tuple(text for text in binding.store.constants(type_name, binding.in_evidence) if text in present)
