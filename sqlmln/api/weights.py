"""Scoring a model, and learning its weights."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from sqlmln.api.binding import Binding, Names, find_predicates
from sqlmln.api.database import Database
from sqlmln.api.fit import Fit, FittedFormula
from sqlmln.api.mln import MLN, ModelLike, as_mln
from sqlmln.defaults import PRIOR_SD
from sqlmln.display import Display, Displayable
from sqlmln.errors import InputError, suggest
from sqlmln.learn.pseudo_likelihood import PseudoLikelihood
from sqlmln.logic import transform
from sqlmln.logic.formula import atoms
from sqlmln.logic.model import Model, Predicate, Rule
from sqlmln.logic.write import format_formula
from sqlmln.optimise import Floats, GaussianPrior, Optimum
from sqlmln.progress import Deadline
from sqlmln.statistics.counts import Count, count_rules
from sqlmln.statistics.sampling import check_rate, estimate_rules

METHODS = ("pseudo-likelihood",)


@dataclass(frozen=True, repr=False)
class Score(Displayable):
    pseudo_log_likelihood: float
    atoms: int
    """How many were scored. A block is one."""
    unknown_atoms: int
    notes: Sequence[str] = ()

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def display(self) -> Display:
        return Display(
            ["pseudo-log-likelihood", "atoms"], [[self.pseudo_log_likelihood, self.atoms]], self.notes
        )


def score(
    model: ModelLike,
    database: Database,
    *,
    query: Names = None,
    for_view: str | None = None,
    balance_predicates: bool = False,
    split_clauses: bool = False,
    sample: float | None = None,
    seed: int = 0,
) -> Score:
    """The pseudo-log-likelihood of the `query` predicates' atoms, or of all. No weight counts as 0."""
    check_rate(sample)
    binding, scored = _prepare(model, database, query, split_clauses, unit_clauses=False)
    weights = _weights(binding.rules)
    likelihood = _count(binding, scored, for_view, balance_predicates, sample, seed)
    notes = _notes(binding, likelihood)
    if unweighted := sum(rule.weight is None and not rule.hard for rule in binding.rules):
        notes.append(f"Formulas with no weight count as 0: {unweighted:,} of them.")
    return Score(likelihood.value(weights), sum(likelihood.atoms), likelihood.unknown_atoms, notes)


def learn_weights(
    model: ModelLike,
    database: Database,
    *,
    query: Names = None,
    for_view: str | None = None,
    method: str = "pseudo-likelihood",
    prior_sd: float = PRIOR_SD,
    balance_predicates: bool = False,
    unit_clauses: bool = True,
    split_clauses: bool = False,
    sample: float | None = None,
    seed: int = 0,
    iterations: int | None = None,
    time_limit: float | None = None,
) -> Fit:
    """The weights that best predict the `query` predicates, or all, from the other atoms.

    Each weight has a Gaussian prior around its value in the model, or 0. `for_view` narrows the query to a
    view's rows, and `sample` to a share of its atoms.
    """
    if method not in METHODS:
        raise InputError(f"There is no method {method}. {suggest(method, METHODS)}")
    check_rate(sample)
    mln, prior, deadline = as_mln(model), GaussianPrior(sd=prior_sd), Deadline(time_limit)
    binding, scored = _prepare(mln, database, query, split_clauses, unit_clauses)
    prior = replace(prior, mean=_weights(binding.rules))
    likelihood = _count(binding, scored, for_view, balance_predicates, sample, seed)
    optimum = likelihood.maximise(prior, iterations, deadline)

    counter, rules, constants = binding.counter, binding.model.rules, binding.constants
    if sample is None:
        counts = count_rules(counter, rules, constants)
    else:
        counts = estimate_rules(counter, rules, constants, sample, np.random.default_rng(seed))
    formulas = _fitted(binding.rules, counts, optimum, likelihood.matters, scored)
    learned = (replace(rule, weight=one.weight) for rule, one in zip(binding.rules, formulas, strict=True))
    return Fit(
        MLN(replace(binding.model, rules=tuple(learned)), (*database.inputs, *mln.inputs)),
        formulas,
        optimum.objective,
        optimum.converged,
        optimum.iterations,
        sum(likelihood.atoms),
        [optimum.reason, *_notes(binding, likelihood)],
    )


def _prepare(
    model: ModelLike, database: Database, query: Names, split_clauses: bool, unit_clauses: bool
) -> tuple[Binding, list[Predicate]]:
    resolved: Model = database.resolve(model)
    scored = find_predicates(query, resolved.predicates) or list(resolved.predicates.values())
    if split_clauses:
        resolved = transform.split_clauses(resolved)
    if unit_clauses:
        resolved = transform.add_unit_rules(resolved, [predicate.name for predicate in scored])
    binding = database.bind(resolved)
    binding.check_hard_rules()
    return binding, scored


def _count(
    binding: Binding,
    scored: list[Predicate],
    view: str | None,
    balanced: bool,
    sample: float | None,
    seed: int,
) -> PseudoLikelihood:
    return PseudoLikelihood.count(
        binding.counter,
        binding.model.rules,
        binding.constants,
        scored,
        scope=binding.scope(view),
        balanced=balanced,
        sample=sample,
        seed=seed,
    )


def _weights(rules: Sequence[Rule]) -> Floats:
    return np.array([rule.weight or 0.0 for rule in rules if not rule.hard])


def _notes(binding: Binding, likelihood: PseudoLikelihood) -> list[str]:
    notes = list(binding.store.notes)
    if likelihood.unknown_atoms:
        notes.append(
            f"Unknown atoms left out, with the groundings that touch them: {likelihood.unknown_atoms:,}."
        )
    return notes


def _fitted(
    rules: Sequence[Rule],
    counts: Sequence[Count],
    optimum: Optimum,
    matters: Floats,
    scored: Sequence[Predicate],
) -> list[FittedFormula]:
    names = {predicate.name for predicate in scored}
    errors = np.full(len(matters), math.nan) if optimum.standard_errors is None else optimum.standard_errors
    features = zip(optimum.weights.tolist(), errors.tolist(), matters.tolist(), strict=True)
    formulas = []
    for rule, count in zip(rules, counts, strict=True):
        weight, error, learnable = (None, math.nan, True) if rule.hard else next(features)
        if learnable:
            reason = None
        elif names.isdisjoint(atom.predicate for atom in atoms(rule.formula)):
            reason = "it has no query predicate"
        elif count.groundings == 0:
            reason = "it has no grounding whose atoms are all known"
        else:
            reason = "no other value of any scored atom changes its count"
        error = error if learnable and math.isfinite(error) else None
        sizes = count.true_groundings, count.groundings, count.left_out
        formulas.append(FittedFormula(format_formula(rule.formula), weight, error, *sizes, reason))
    return formulas
