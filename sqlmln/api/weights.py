"""Scoring a model, and learning its weights."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from sqlmln.api.binding import Binding, Names, find_predicates
from sqlmln.api.database import Database
from sqlmln.api.fit import Fit, fit_of
from sqlmln.api.mln import ModelLike, as_mln
from sqlmln.defaults import PRIOR_SD
from sqlmln.display import Display, Displayable
from sqlmln.errors import InputError
from sqlmln.learn.methods import Method
from sqlmln.learn.pseudo_likelihood import PseudoLikelihood
from sqlmln.learn.training import Training
from sqlmln.logic import transform
from sqlmln.logic.model import Predicate, Rule
from sqlmln.optimise import Floats, GaussianPrior
from sqlmln.optimise import Method as Optimiser
from sqlmln.progress import Deadline
from sqlmln.sources.engine import DuckDBEngine
from sqlmln.statistics.sampling import check_rate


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
    likelihood = PseudoLikelihood.count(
        binding.counter,
        binding.model.rules,
        binding.constants,
        scored,
        scope=binding.scope(for_view),
        balanced=balance_predicates,
        sample=sample,
        seed=seed,
    )
    notes = [*binding.store.notes, *likelihood.notes]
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
    em: bool = False,
    prior_sd: float = PRIOR_SD,
    balance_predicates: bool = False,
    unit_clauses: bool = True,
    split_clauses: bool = False,
    sample: float | None = None,
    optimiser: Optimiser = "auto",
    learning_rate: float | None = None,
    plain_rate: bool = False,
    seed: int = 0,
    iterations: int | None = None,
    time_limit: float | None = None,
) -> Fit:
    """The weights that best predict the `query` predicates, or all, from the other atoms.

    `method` is "pseudo-likelihood", "conditional", "perceptron" or "likelihood", which is generative and so
    scores every predicate. Each weight has a Gaussian prior around its value in the model, or 0. `for_view`
    narrows the query to a view's rows, and `sample` to a share of its atoms. `em` fills in unknown atoms for
    the two methods that would leave them out.
    """
    how = Method(method, em, optimiser, learning_rate, plain_rate)
    how.check(bool(query), for_view is not None, balance_predicates, sample is not None)
    check_rate(sample)
    mln, prior, deadline = as_mln(model), GaussianPrior(sd=prior_sd), Deadline(time_limit)
    binding, scored = _prepare(mln, database, query, split_clauses, unit_clauses, method == "likelihood")
    if how.grounds and not isinstance(binding.counter.engine, DuckDBEngine):
        raise InputError(
            "This method works on single atoms, and only aggregates leave the server. Use plain "
            "pseudo-likelihood, or let DuckDB count a copy with --engine duckdb."
        )
    training = Training(
        binding.counter,
        binding.model.rules,
        binding.constants,
        scored,
        binding.scope(for_view),
        replace(prior, mean=_weights(binding.rules)),
        np.random.default_rng(seed),
        iterations,
        deadline,
        balance_predicates,
        sample,
    )
    return fit_of(binding, training, how.learn(training), (*database.inputs, *mln.inputs))


def _prepare(
    model: ModelLike,
    database: Database,
    query: Names,
    split_clauses: bool,
    unit_clauses: bool,
    generative: bool = False,
) -> tuple[Binding, list[Predicate]]:
    resolved = database.resolve(model)
    scored = find_predicates(query, resolved.predicates)
    if generative or not scored:
        scored = list(resolved.predicates.values())
    if split_clauses:
        resolved = transform.split_clauses(resolved)
    if unit_clauses:
        resolved = transform.add_unit_rules(resolved, [predicate.name for predicate in scored])
    binding = database.bind(resolved)
    binding.check_hard_rules()
    return binding, scored


def _weights(rules: Sequence[Rule]) -> Floats:
    return np.array([rule.weight or 0.0 for rule in rules if not rule.hard])
