"""From a bound model to values for the unknown atoms: in closed form, or through a ground network."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, cast
from weakref import WeakKeyDictionary

import numpy as np

from sqlmln.api.binding import Binding, Names, find_predicates
from sqlmln.errors import InputError, located, suggest
from sqlmln.ground.atom_table import AtomList, AtomTable, check_atoms
from sqlmln.ground.closed_form import Odds, closed_form, probabilities
from sqlmln.ground.hiding import Hidden
from sqlmln.ground.likeliest import is_pruned, likeliest
from sqlmln.infer.graph import UnsatisfiableError
from sqlmln.logic.model import Model, Predicate, Rule
from sqlmln.logic.write import format_rule
from sqlmln.progress import Deadline, progress
from sqlmln.sql.algebra import ZERO
from sqlmln.sql.planner import atom_variables
from sqlmln.statistics.arrays import Array
from sqlmln.statistics.counter import Counter
from sqlmln.statistics.counts import total, violations

if TYPE_CHECKING:
    from sqlmln.ground.network import Grounding
    from sqlmln.infer.network import Method, SearchMethod

METHODS = ("auto", "exact", "mc-sat", "gibbs")
MAP_METHODS = ("auto", "exact", "maxwalksat")

_last_grounding: "WeakKeyDictionary[Counter, tuple[object, Grounding]]" = WeakKeyDictionary()


@dataclass(frozen=True)
class Settings:
    map: bool = False
    method: str = "auto"
    samples: int | None = None
    seed: int = 0
    time_limit: float | None = None
    top: int | None = None
    per: str | None = None

    def __post_init__(self) -> None:
        methods = MAP_METHODS if self.map else METHODS
        if self.method not in methods:
            goal = "the most probable state" if self.map else "probabilities"
            raise InputError(f"There is no method {self.method} for {goal}. {suggest(self.method, methods)}")
        for name, value in ("samples", self.samples), ("top", self.top):
            if value is not None and value < 1:
                raise InputError(f"--{name} is {value}. Give a number above 0.")
        if self.per is not None and self.top is None:
            raise InputError("--per needs --top, which says how many atoms to keep for each entity.")
        if self.map and self.top is not None:
            raise InputError("--top ranks by probability, and --map gives none. Leave one out.")
        Deadline(self.time_limit)


@dataclass(frozen=True, eq=False)
class Prediction:
    atoms: AtomTable
    """The query's unknown atoms, and any others that had to be inferred with them."""
    values: Array
    """Probabilities, or the truth values of the most probable state."""
    standard_errors: Array
    methods: Mapping[str, int]
    notes: Sequence[str] = ()
    gain: float | None = None
    """For a most probable state: its Σ w·n, less that with all unknown atoms false."""


def query_predicates(query: Names, model: Model) -> list[Predicate]:
    if predicates := find_predicates(query, model.predicates):
        return predicates
    raise InputError(f"Name the predicates to predict with --query. {suggest('', model.predicates)}")


def place_of(type_name: str | None, predicate: Predicate) -> int | None:
    """The first argument of a type."""
    if type_name is not None and type_name not in predicate.types:
        raise InputError(
            f"{predicate.name} has no {type_name} argument. {suggest(type_name, set(predicate.types))}"
        )
    return None if type_name is None else predicate.types.index(type_name)


def soft_weights(binding: Binding) -> list[float]:
    return [rule.weight or 0.0 for rule in binding.rules if not rule.hard]


def model_notes(binding: Binding) -> list[str]:
    count = sum(rule.weight is None and not rule.hard for rule in binding.rules)
    return [*binding.store.notes, *[f"Formulas with no weight count as 0: {count:,} of them."] * bool(count)]


def predict(
    binding: Binding,
    counter: Counter,
    query: Sequence[Predicate],
    settings: Settings,
    asked: Hidden | None = None,
) -> Prediction:
    """`counter` may hide some of the binding's facts. Only the `asked` atoms are sure to be there."""
    deadline = Deadline(settings.time_limit)
    if settings.method in ("auto", "exact") and not settings.map:
        odds = closed_form(
            counter.planner, binding.model.rules, binding.constants, soft_weights(binding), query, asked
        )
        # Where hard formulas can't hold, the network finds those that are to blame.
        if not isinstance(odds, Rule) and (found := _in_closed_form(binding, counter, odds, settings)):
            return found
        if isinstance(odds, Rule) and counter.engine.is_remote:
            raise needs_network(odds)
    if counter.engine.is_remote:
        raise needs_network()
    try:
        return _on_network(
            _grounding(binding, counter, query), np.array(soft_weights(binding)), settings, deadline
        )
    except UnsatisfiableError as error:
        raise _unsatisfiable(
            [binding.model.rules[number] for number in error.formulas], error.proven
        ) from None


def needs_network(linking: Rule | None = None) -> InputError:
    cause = "This takes" if linking is None else f"{format_rule(linking)} links unknown atoms, which takes"
    return InputError(
        f"{cause} a ground network, and a server gives only probabilities in closed form, where no hard "
        "formulas conflict. Let DuckDB work on a copy of the facts, with --engine duckdb.",
        linking.place if linking else None,
    )


def check_hard_evidence(binding: Binding, counter: Counter) -> None:
    """Refuse known atoms that break a hard formula."""
    for rule in (rule for rule in binding.model.rules if rule.hard):
        with located(rule.place):
            if violations(counter, rule.formula, limit=0)[0]:
                raise _unsatisfiable([rule], proven=True)


def _in_closed_form(
    binding: Binding, counter: Counter, all_odds: Sequence[Odds], settings: Settings
) -> Prediction | None:
    check_hard_evidence(binding, counter)
    lists, values = [], [np.zeros(0)]
    for odds in (odds for odds in all_odds if odds.unknown != ZERO):
        if settings.top is None or not is_pruned(odds):
            size = total(counter, counter.planner.sum_out(odds.unknown, atom_variables(odds.predicate)))
            check_atoms(odds.predicate.name, size, is_kept=settings.top is None)
        if settings.top is None:
            plan = probabilities(counter.catalogue, odds)
        else:
            plan = likeliest(counter.catalogue, odds, settings.top, place_of(settings.per, odds.predicate))
        with progress("Scoring"):
            world, (*keys, probability) = counter.split_world(counter.engine.run([plan])[0])
        if np.ma.is_masked(probability):
            return None
        order = np.lexsort([*keys[::-1], world])
        lists.append(AtomList(odds.predicate, world, keys).take(order))
        values.append(np.asarray(probability, float)[order])
    atoms = AtomTable(lists)
    return Prediction(atoms, np.concatenate(values), np.zeros(len(atoms)), {"closed form": len(atoms)})


def _grounding(binding: Binding, counter: Counter, query: Sequence[Predicate]) -> "Grounding":
    from sqlmln.ground.network import ground

    formulas = [replace(rule, weight=None) for rule in binding.model.rules]
    signature = formulas, binding.constants, query
    if counter not in _last_grounding or _last_grounding[counter][0] != signature:
        with progress("Grounding"):
            found = ground(counter, formulas, binding.constants, [predicate.name for predicate in query])
        _last_grounding[counter] = signature, found
    return _last_grounding[counter][1]


def _on_network(grounding: "Grounding", weights: Array, settings: Settings, deadline: Deadline) -> Prediction:
    from sqlmln.infer.network import Network

    network, rng, atoms = Network(grounding.graph), np.random.default_rng(settings.seed), grounding.atoms
    with progress("Inferring"):
        if settings.map:
            best = network.most_probable(
                weights, rng, method=cast("SearchMethod", settings.method), deadline=deadline
            )
            gain = best.score - float(network.feature_counts(np.zeros(len(atoms), bool)) @ weights)
            return Prediction(atoms, best.state, np.zeros(len(atoms)), best.methods, gain=gain)
        found = network.marginals(
            weights, cast("Method", settings.method), rng, samples=settings.samples, deadline=deadline
        )
    return Prediction(atoms, found.probabilities, found.standard_errors, found.methods, found.notes)


def _unsatisfiable(rules: Sequence[Rule], proven: bool) -> InputError:
    finding = "No state satisfies" if proven else "The search found no state that satisfies"
    listed = "".join(
        f"\n  {format_rule(rule)}" + (f"  ({rule.place})" if rule.place else "") for rule in rules
    )
    return InputError(
        f"{finding} the evidence and these hard formulas. Give one a weight, or mend the data.{listed}"
    )
