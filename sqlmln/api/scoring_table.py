"""Answers that are written by the server that holds the data, and never leave it."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from sqlmln.api.binding import Names
from sqlmln.api.database import Database
from sqlmln.api.inference import answer_plan, in_view, infer, narrow, nothing_unknown, prepare
from sqlmln.api.mln import ModelLike
from sqlmln.api.prediction import Settings, check_hard_evidence, model_notes, needs_network, soft_weights
from sqlmln.display import Display, Displayable
from sqlmln.errors import InputError
from sqlmln.ground.closed_form import PROBABILITY, closed_form
from sqlmln.logic.model import Rule
from sqlmln.sources import trees
from sqlmln.sources.drivers.results import check_table, write_table
from sqlmln.sources.remote.store import ServerStore
from sqlmln.sql.plan import Plan
from sqlmln.sql.planner import atom_variables
from sqlmln.statistics.counts import total


@dataclass(frozen=True, repr=False)
class Written(Displayable):
    table: str
    rows: int
    notes: Sequence[str] = ()

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def display(self) -> Display:
        return Display(["rows written", "table"], [[self.rows, self.table]], self.notes)


def infer_to_table(
    model: ModelLike,
    database: Database,
    name: str,
    *,
    query: Names = None,
    for_view: str | None = None,
    top: int | None = None,
    per: str | None = None,
    split_clauses: bool = False,
    replace: bool = False,
) -> Written:
    """Write what `infer` gives to a table of the one source. On a server, no row passes through Python."""
    if len(database.sources) != 1:
        raise InputError("The table is written into the one database that is read. Give exactly one.")
    check_table(database.sources[0], name, replace=replace)
    settings = Settings(top=top, per=per)
    resolved, predicates = prepare(model, database, query, split_clauses)
    predicate = predicates[0]
    # A view may hold only some of a block's values, which are picked after the whole block is scored.
    if not database.on_server or len(predicates) > 1 or (predicate.exclusive and for_view is not None):
        options: dict[str, Any] = {"for_view": for_view, "top": top, "per": per}
        answer = infer(model, database, query=query, split_clauses=split_clauses, **options)
        write_table(answer.to_arrow(), database.sources[0], name, replace=replace)
        return Written(name, len(answer), answer.notes)

    binding = database.bind(resolved, [predicate.name] if for_view is None else ())
    counter = binding.counter if for_view is None else narrow(binding, predicates, for_view)
    planner, store = counter.planner, binding.store
    assert isinstance(store, ServerStore)
    formulas = resolved.rules, binding.constants, soft_weights(binding)
    asked = in_view(binding, predicates, for_view)[predicate.name]
    odds = closed_form(planner, *formulas, predicates)
    if isinstance(odds, Rule):
        raise needs_network(odds)
    check_hard_evidence(binding, counter)
    if not total(counter, planner.sum_out(odds[0].unknown * asked, atom_variables(predicate))):
        raise nothing_unknown(predicates, for_view)
    plan = answer_plan(planner, *formulas, predicate, settings, asked)
    if any(rule.hard for rule in resolved.rules):
        conflicts = trees.select(
            [trees.count()], plan.select.copy(), [trees.is_null(trees.column(PROBABILITY))]
        )
        if counter.engine.run([Plan(conflicts, plan.inputs)])[0][0][0]:
            raise needs_network()
    names = plan.select.named_selects
    keys = names[-1 - len(predicate.types) : -1]
    typed = {
        key: trees.named(trees.cast(trees.column(key, "t"), store.key_type(own, counter.evidence)), key)
        for key, own in zip(keys, predicate.types, strict=True)
    }
    rows = Plan(trees.select([typed.get(one, one) for one in names], plan.select), plan.inputs)
    return Written(name, store.engine.create_table(rows, name, replace), model_notes(binding))
