"""Scoring predictions of hidden facts: once, or fold by fold."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from sqlmln.api.assessment import CrossValidation, Evaluation, NamedAtoms
from sqlmln.api.binding import Binding, Names
from sqlmln.api.database import Database
from sqlmln.api.fit import Fit
from sqlmln.api.folds import TrainingDatabase, make_folds, only_worlds
from sqlmln.api.inference import in_view, prepare
from sqlmln.api.mln import ModelLike, as_mln
from sqlmln.api.prediction import Settings, model_notes, predict, query_predicates
from sqlmln.api.weights import learn_weights
from sqlmln.errors import InputError, suggest
from sqlmln.ground.atom_table import AtomList
from sqlmln.ground.hiding import Hidden, hide
from sqlmln.logic.model import Predicate
from sqlmln.sql.planner import atom_variables
from sqlmln.statistics.arrays import Array
from sqlmln.statistics.counter import Counter
from sqlmln.statistics.sharing import shared

Learner = Callable[..., Fit]
"""Called as `learner(model=, database=, query=, **options)`."""

LEARNERS = ("weights", "structure")


def evaluate(
    model: ModelLike,
    database: Database,
    *,
    query: Names = None,
    for_view: str | None = None,
    method: str = "auto",
    samples: int | None = None,
    split_clauses: bool = False,
    seed: int = 0,
    time_limit: float | None = None,
) -> Evaluation:
    """Hide the facts of `query`, or those in `for_view`, infer them, and score every known atom."""
    settings = Settings(method=method, samples=samples, seed=seed, time_limit=time_limit)
    resolved, predicates = prepare(model, database, query, split_clauses)
    binding = database.bind(resolved, copied=True)
    hidden = in_view(binding, predicates, for_view)
    return _with_atoms(_evaluate(binding, predicates, hidden, hidden, settings))


def cross_validate(
    model: ModelLike | None,
    database: Database,
    *,
    query: Names = None,
    learn: str | Learner | None = None,
    folds: int | None = None,
    fold_by: str | None = None,
    for_view: str | None = None,
    samples: int | None = None,
    seed: int = 0,
    **options: Any,
) -> CrossValidation:
    """Learn without each fold, and evaluate on it. `options` go to the learner.

    A fold is a world, or one of `folds` groups of worlds. In one world it is a share of the query's atoms or,
    with `fold_by`, of a type's constants. `learn` is "weights" by default, and "structure" with no model.
    """
    mln = database.model if model is None else as_mln(model)
    learner = _learner(learn or ("weights" if mln else "structure"), mln is not None)
    settings, resolved = Settings(samples=samples, seed=seed), database.resolve(mln)
    predicates = query_predicates(query, resolved)
    options |= {"seed": seed} | ({} if for_view is None else {"for_view": for_view})
    _check_options(learner, options)
    whole, division = (
        database.bind(resolved, copied=True),
        (tuple(predicates), folds, fold_by, for_view, seed),
    )
    all_folds = shared((make_folds, whole.counter, division), lambda: make_folds(whole, *division))
    results, fits = [], []
    for fold in all_folds:
        training = TrainingDatabase(database, resolved, fold)
        fits.append(learner(model=mln, database=training, query=[one.name for one in predicates], **options))
        learned = database.resolve(fits[-1].model)
        learned = replace(learned, predicates={**resolved.predicates, **learned.predicates})
        binding, seen = database.bind(learned, copied=True), []
        if fold.hidden is None:
            binding, seen = only_worlds(binding, fold.worlds), [training.bind(resolved).counter]
        hidden = fold.hidden or in_view(binding, predicates, for_view)
        results.append(_evaluate(binding, predicates, hidden, fold.scored or hidden, settings, seen))
    validation = CrossValidation([fold.name for fold in all_folds], results, fits)
    _with_atoms(validation.pooled)
    return validation


def _learner(learn: str | Learner, has_model: bool) -> Learner:
    if callable(learn):
        return learn
    if learn not in LEARNERS:
        raise InputError(f"There is no learner {learn}. {suggest(learn, LEARNERS)}")
    if learn == "structure":
        from sqlmln.api.structure import learn_structure

        return learn_structure
    if not has_model:
        raise InputError("Learning weights needs a model. Name its file with -m, or use --learn structure.")
    return learn_weights


def _check_options(learner: Learner, options: dict[str, Any]) -> None:
    accepted = inspect.signature(learner).parameters
    if all(one.kind != one.VAR_KEYWORD for one in accepted.values()):
        for name in sorted(options.keys() - accepted.keys()):
            raise InputError(f"This learner has no option {name}. {suggest(name, accepted)}")


def _with_atoms(evaluation: Evaluation) -> Evaluation:
    if not evaluation.atoms:
        raise InputError("No atom of the query is known, so there is nothing to score. Give labelled data.")
    return evaluation


def _evaluate(
    binding: Binding,
    query: Sequence[Predicate],
    hidden: Hidden,
    scored: Hidden,
    settings: Settings,
    training: Sequence[Counter] = (),
) -> Evaluation:
    whole, shown = binding.counter, hide(binding.counter, hidden)
    prediction = predict(binding, shown, query, settings, scored)
    asked = prediction.atoms.mask(
        lambda own: own.predicate in query and own.holds(whole, scored[own.predicate.name])
    )
    atoms = prediction.atoms.take(asked)
    truth, known = atoms.stored(whole)
    popularity = np.concatenate([np.zeros(0), *(_popularity(own, [shown, *training]) for own in atoms.lists)])
    notes = [*prediction.notes, *model_notes(binding)]
    if error := prediction.standard_errors[asked].max(initial=0):
        notes.append(f"Sampled, with a Monte Carlo error of at most {np.ceil(error * 100) / 100}.")
    named = NamedAtoms(atoms.take(known), whole.evidence.worlds, binding.store.decode)
    return Evaluation(truth[known], prediction.values[asked][known], popularity[known], notes, [named])


def _popularity(atoms: AtomList, counters: Sequence[Counter]) -> Array:
    """The product over the arguments of 1 + how often the constant occurs in the facts that aren't hidden.

    Those are the predicate's own at that argument or, if none of the constants is there, all facts.
    """
    score, predicates = np.ones(len(atoms)), counters[0].evidence.predicates.values()
    for place, (type_name, keys) in enumerate(zip(atoms.predicate.types, atoms.keys, strict=True)):
        counts = _occurrences(keys, counters, [(atoms.predicate, place)])
        if not counts.any():
            places = [
                (one, at) for one in predicates for at, name in enumerate(one.types) if name == type_name
            ]
            counts = _occurrences(keys, counters, places)
        score *= 1 + counts
    return score


def _occurrences(keys: Array, counters: Sequence[Counter], places: Sequence[tuple[Predicate, int]]) -> Array:
    counts = np.zeros(len(keys))
    for counter in counters if len(keys) else ():
        for predicate, place in places:
            atom = atom_variables(predicate)
            rows = counter.contents(
                counter.catalogue.aggregate(counter.planner.true(predicate.name, atom), [atom[place]]).table
            )
            counts += np.bincount(rows.keys[0], rows.values, keys.max() + 1)[keys]
    return counts
