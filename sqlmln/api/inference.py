"""Answering a query, here or as SQL that the user runs."""

from collections.abc import Sequence
from dataclasses import replace
from weakref import WeakKeyDictionary

from sqlglot import ErrorLevel, exp

from sqlmln.api.answer import Answer
from sqlmln.api.binding import Binding, Names
from sqlmln.api.database import Database
from sqlmln.api.keys import Keys
from sqlmln.api.mln import ModelLike
from sqlmln.api.prediction import Settings, model_notes, place_of, predict, query_predicates, soft_weights
from sqlmln.errors import InputError
from sqlmln.ground.atom_table import AtomList, Booleans
from sqlmln.ground.closed_form import PROBABILITY, closed_form, probabilities
from sqlmln.ground.hiding import Hidden, hidden_evidence, hide
from sqlmln.ground.likeliest import likeliest
from sqlmln.ground.steps import key_names
from sqlmln.logic import transform
from sqlmln.logic.model import Model, Predicate, Rule
from sqlmln.logic.write import format_formula
from sqlmln.sources import trees
from sqlmln.sources.remote.dialects import DIALECTS
from sqlmln.sql.algebra import ONE, ZERO, Expression
from sqlmln.sql.evidence import WORLD
from sqlmln.sql.plan import Plan
from sqlmln.sql.planner import Planner
from sqlmln.statistics.counter import Counter
from sqlmln.statistics.counts import Constants
from sqlmln.statistics.scored import Scope, in_scope

# The same view gives the same counter, so that its grounding is found again.
_narrowed: WeakKeyDictionary[Counter, dict[object, Counter]] = WeakKeyDictionary()


def infer(
    model: ModelLike,
    database: Database,
    *,
    query: Names = None,
    for_view: str | None = None,
    map: bool = False,
    method: str = "auto",
    samples: int | None = None,
    top: int | None = None,
    per: str | None = None,
    split_clauses: bool = False,
    seed: int = 0,
    time_limit: float | None = None,
) -> Answer:
    """The probability of each atom of `query` that is not stated or, with `map`, their most probable state.

    With `for_view`, the atoms are that view's rows, and their stored values are hidden. `top` keeps the
    likeliest: overall, or `per` constant of a type.
    """
    settings = Settings(map, method, samples, seed, time_limit, top, per)
    resolved, predicates = prepare(model, database, query, split_clauses)
    for predicate in predicates:
        place_of(per, predicate)
    names = [predicate.name for predicate in predicates]
    binding = database.bind(resolved, names if for_view is None else ())
    counter = binding.counter if for_view is None else narrow(binding, predicates, for_view)
    asked = None if for_view is None else in_view(binding, predicates, for_view)
    if asked and any(predicate.exclusive for predicate in predicates):
        # The view may hold only some of a block's values, so the ranking waits until those are picked.
        settings = replace(settings, top=None, per=None)
    prediction = predict(binding, counter, predicates, settings, asked)
    chosen = prediction.atoms.mask(
        lambda atoms: atoms.predicate in predicates and _is_asked(binding, atoms, for_view)
    )
    if not chosen.any():
        raise nothing_unknown(predicates, for_view)
    keys = Keys(
        binding.store, {name for predicate in predicates for name in predicate.types}, counter.evidence
    )
    answer = Answer(
        binding, counter, prediction, chosen.nonzero()[0], model_notes(binding), database.inputs, keys
    )
    return answer if top is None else answer.top(top, per)


def infer_sql(
    model: ModelLike,
    database: Database,
    *,
    query: Names = None,
    for_view: str | None = None,
    top: int | None = None,
    per: str | None = None,
    split_clauses: bool = False,
) -> str:
    """One SELECT in the source's dialect. For files, it runs on the DuckDB file that `save` writes."""
    settings = Settings(top=top, per=per)
    resolved, predicates = prepare(model, database, query, split_clauses)
    if len(predicates) > 1:
        raise InputError("A SELECT scores one predicate. Name one with --query.")
    constants: Constants = {}
    weights = [rule.weight or 0.0 for rule in resolved.rules if not rule.hard]
    if any(rule.templates for rule in resolved.rules):
        binding = database.bind(resolved)
        resolved, constants, weights = binding.in_evidence, binding.constants, soft_weights(binding)
    data = database.data_for(resolved.schema)
    opened = [*database.open_world, *([predicates[0].name] if for_view is None else [])]
    planner = Planner(data.direct_evidence(resolved, opened))
    asked = ONE
    if for_view is not None:
        if for_view not in planner.evidence.predicates:
            raise InputError(f"With --sql, --for takes a predicate. Make {for_view} a view outside helper.")
        evidence = planner.evidence
        scope = Scope(for_view, evidence.facts[for_view].true, evidence.predicates[for_view].types)
        asked = in_scope(planner, predicates[0], scope)
        planner = Planner(hidden_evidence(planner, {predicates[0].name: asked}))
    plan = answer_plan(planner, resolved.rules, constants, weights, predicates[0], settings, asked)
    dialect = data.dialect(resolved)
    if dialect in DIALECTS:
        return DIALECTS[dialect].sql(plan.tree(), pretty=True)
    return plan.tree().sql(dialect, pretty=True, unsupported_level=ErrorLevel.IGNORE)


def answer_plan(
    planner: Planner,
    rules: Sequence[Rule],
    constants: Constants,
    weights: Sequence[float],
    predicate: Predicate,
    settings: Settings,
    asked: Expression = ONE,
) -> Plan:
    """The table of answers in closed form: a column for each argument, and `probability`."""
    found = closed_form(planner, rules, constants, weights, [predicate])
    if isinstance(found, Rule):
        raise InputError(
            f"{format_formula(found.formula)} links unknown atoms, so no one SELECT gives their "
            "probabilities. Leave that formula out, or write the answers with --to-table.",
            found.place,
        )
    found[0].unknown *= asked
    if found[0].unknown == ZERO:
        raise nothing_unknown([predicate], None)
    if settings.top is None:
        rows = probabilities(planner.catalogue, found[0])
    else:
        rows = likeliest(planner.catalogue, found[0], settings.top, place_of(settings.per, predicate))
    keys = [trees.column(name) for name in key_names(len(predicate.types))]
    columns = [
        *map(trees.named, keys, trees.distinct_names(trees.column_names(predicate.types), [PROBABILITY]))
    ]
    if planner.evidence.has_worlds:
        names = [
            exp.If(this=trees.number(n), true=trees.string(name))
            for n, name in enumerate(planner.evidence.worlds)
        ]
        columns.insert(0, trees.named(exp.Case(this=trees.column(WORLD), ifs=names), WORLD))
    return Plan(trees.select([*columns, PROBABILITY], rows.select), rows.inputs)


def prepare(
    model: ModelLike, database: Database, query: Names, split_clauses: bool
) -> tuple[Model, list[Predicate]]:
    resolved = database.resolve(model)
    return transform.split_clauses(resolved) if split_clauses else resolved, query_predicates(query, resolved)


def in_view(binding: Binding, query: Sequence[Predicate], view: str | None) -> Hidden:
    return {one.name: in_scope(binding.counter.planner, one, binding.scope(view)) for one in query}


def nothing_unknown(predicates: Sequence[Predicate], view: str | None) -> InputError:
    names = ", ".join(predicate.name for predicate in predicates)
    if view is not None:
        return InputError(
            f"The view {view} has no row for {names}, so there is nothing to infer. Check the view."
        )
    return InputError(
        f"No atom of {names} is unknown, so there is nothing to infer. To predict atoms that have stored "
        "values, name a view of them with --for."
    )


def narrow(binding: Binding, predicates: Sequence[Predicate], view: str) -> Counter:
    known, key = _narrowed.setdefault(binding.counter, {}), (view, *predicates)
    if key not in known:
        known[key] = hide(binding.counter, in_view(binding, predicates, view))
    return known[key]


def _is_asked(binding: Binding, atoms: AtomList, view: str | None) -> Booleans | bool:
    scope = binding.scope(view)
    return scope is None or atoms.holds(binding.counter, scope.on(binding.counter.planner, atoms.predicate))
