"""A database as evidence: connecting to it, and counting groundings in it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Self, overload

import numpy as np

from sqlmln.api.binding import Binding, Names, find_predicates, split_names
from sqlmln.api.counts import Counts, Estimate, Loaded, Violations, explain_rule
from sqlmln.api.mln import ModelLike, as_mln
from sqlmln.errors import InputError
from sqlmln.files import PathLike, check_output
from sqlmln.logic import transform
from sqlmln.logic.formula import free_variables
from sqlmln.logic.model import Model, Predicate, Rule
from sqlmln.logic.parse import parse_rule
from sqlmln.logic.templates import expand_templates
from sqlmln.logic.write import format_formula
from sqlmln.progress import progress
from sqlmln.sources.data import Data
from sqlmln.sources.remote.session import Traffic
from sqlmln.sources.remote.store import ServerStore
from sqlmln.sql.evidence import Evidence
from sqlmln.sql.plan import Plan
from sqlmln.sql.planner import Planner
from sqlmln.statistics.counter import Counter
from sqlmln.statistics.counts import count_rules, violations
from sqlmln.statistics.sampling import check_rate, estimate_rules

Formulas = str | Sequence[str] | None


def connect(
    *sources: object,
    model: ModelLike | None = None,
    schema: PathLike | None = None,
    parameters: Mapping[str, object] | None = None,
    open_world: Names = None,
    engine: str | None = None,
    memory_limit: str | None = None,
    threads: int | None = None,
) -> "Database":
    """Open one or more sources, each a world of its own. No fact is read until it is needed.

    A source is evidence text, a DuckDB or SQLite file, a `postgresql://` URL, an open connection, a folder of
    CSV or Parquet files, or `{"name": frame}`. The predicates are the views of `schema`, a file or its text,
    with `parameters` for its `:names`; and those that `model` declares. In the `open_world` predicates, an
    atom that is not stated is unknown.

    With `engine="source"`, PostgreSQL does the counting itself and only aggregates come back. A SparkSession
    or an `sc://` URL implies that. Otherwise DuckDB counts a working copy, within `memory_limit` (such as
    "4GB") and with `threads` threads.
    """
    flat = [one for source in sources for one in (source if isinstance(source, list | tuple) else [source])]
    return Database(Data(flat, schema, parameters, memory_limit, threads, engine), model, open_world, schema)


class Database:
    """Evidence to count in and learn from. Make one with `connect`."""

    def __init__(
        self, data: Data, model: ModelLike | None, open_world: Names, schema: PathLike | None
    ) -> None:
        self.model = None if model is None else as_mln(model)
        self.open_world = split_names(open_world)
        self.sources = data.sources
        self.inputs = (*data.sources, schema, *(self.model.inputs if self.model else ()))
        self._data, self._has_schema = data, schema is not None
        self._counters: dict[Evidence, Counter] = {}
        self.settings: dict[str, object] = {
            "model": self.model,
            "schema": schema,
            "parameters": data.parameters or None,
        }
        self.settings |= {"open_world": self.open_world, "engine": "source" if data.on_server else "duckdb"}
        """How it was opened, for a run log."""

    @property
    def predicates(self) -> Mapping[str, Predicate]:
        return self.resolve().predicates

    @property
    def on_server(self) -> bool:
        """Whether the counting is done inside the source's own server."""
        return self._data.on_server

    @property
    def traffic(self) -> Traffic:
        """What counting inside a server has cost so far, in statements and in rows fetched."""
        return self._data.traffic

    @overload
    def count(self, formula: str) -> int: ...
    @overload
    def count(self, formula: str, *, sample: float, seed: int = 0) -> Estimate: ...

    def count(self, formula: str, *, sample: float | None = None, seed: int = 0) -> int | Estimate:
        """The true groundings of a formula: exactly, or estimated from a `sample` of one table's rows."""
        whole = replace(parse_rule(formula, self.predicates), templates=())
        (count,) = self._counts(self.resolve(), [whole], sample, seed).counts
        if count.standard_error is None:
            return int(count.true_groundings)
        return Estimate(count.true_groundings, count.standard_error)

    def counts(
        self,
        formulas: Formulas = None,
        *,
        sample: float | None = None,
        seed: int = 0,
        split_clauses: bool = False,
    ) -> Counts:
        """A table of the counts of some formulas, or of the model's. A `+` template has a row a constant."""
        model = self.resolve()
        return self._counts(model, _rules(model, formulas, split_clauses), sample, seed)

    def explain(self, formulas: Formulas = None, *, split_clauses: bool = False) -> str:
        """The SQL that counts each formula. It runs on the file that `save` writes, or on the server."""
        model = self.resolve()
        return "\n\n".join(self.explain_rules(model, _rules(model, formulas, split_clauses)))

    def explain_rules(self, model: Model, rules: Sequence[Rule]) -> list[str]:
        binding = self.bind(replace(model, rules=(*model.rules, *rules)))
        planner = Planner(binding.store.named_evidence(binding.in_evidence, self.open_world))
        sql = binding.store.engine.explain if isinstance(binding.store, ServerStore) else Plan.sql
        return [explain_rule(planner, rule, sql) for rule in rules]

    def violations(self, formula: str, *, limit: int | None = None) -> Violations:
        """The groundings at which a formula is false, or the first `limit` of them."""
        model = self.resolve()
        rule = parse_rule(formula, model.predicates)
        binding = self.bind(replace(model, rules=(*model.rules, rule)))
        count, worlds, keys = violations(binding.counter, rule.formula, limit)
        store, variables = binding.store, free_variables(rule.formula)
        columns = {
            one.name: store.decode(one.type, key).tolist() for one, key in zip(variables, keys, strict=True)
        }
        names = [store.worlds[world] for world in worlds] if len(store.worlds) > 1 else None
        return Violations(columns, names, len(worlds), count)

    def save(self, path: PathLike) -> Loaded:
        """Store the evidence as a DuckDB file that is a source itself, with a view for each predicate."""
        check_output(path, self.inputs)
        binding = self.bind(self.resolve(), copied=True)
        assert not isinstance(binding.store, ServerStore)
        binding.store.save(path, binding.in_evidence)
        evidence = binding.counter.evidence
        facts = {predicate: evidence.facts[name].true.rows for name, predicate in evidence.predicates.items()}
        return Loaded(facts, len(evidence.worlds), binding.store.notes)

    def resolve(self, model: ModelLike | None = None) -> Model:
        """A model, or else the database's own, checked against the schema. No fact is read."""
        mln = self.model if model is None else as_mln(model)
        data = self.data_for(mln.schema if mln else None)
        known = data.predicates(draft=mln is None)
        if model is not None and self.model is not None and mln is not self.model:
            known = {**known, **self.resolve().predicates}
        resolved = Model(known) if mln is None else mln.resolve(known)
        return replace(
            resolved, schema=data.schema_text if self._has_schema or mln is None else resolved.schema
        )

    def bind(self, model: Model, open_world: Names = None, *, copied: bool = False) -> Binding:
        """Read the facts for a resolved model. They are kept, and so are the counts made from them.

        `copied` is for work that needs a working copy. A server's facts are not copied unasked.
        """
        opened = [
            one.name
            for one in find_predicates([*self.open_world, *split_names(open_world)], model.predicates)
        ]
        if copied and self.on_server:
            raise InputError(
                "This works on a copy of the facts, and only aggregates leave the server. To let them be "
                'copied, use --engine duckdb (engine="duckdb").'
            )
        with progress("Reading the evidence"):
            data = self.data_for(model.schema)
            store = data.server_store(model) if data.on_server else data.store(model.predicates)
        types = {variable.type for rule in model.rules for variable in rule.templates}
        constants = {name: store.constants(name, model) for name in sorted(types)}
        in_evidence = replace(
            model, listed={**model.listed, **{t: tuple(all_) for t, all_ in constants.items()}}
        )
        evidence = store.evidence(in_evidence, opened)
        if evidence not in self._counters:
            self._counters[evidence] = Counter(Planner(evidence), store.engine)
        self._counters[evidence] = self._counters.pop(evidence)  # It is now the last.
        return Binding(model, constants, in_evidence, store, self._counters[evidence])

    @property
    def last_counter(self) -> Counter | None:
        """The counter of the evidence that was last bound."""
        return next(reversed(self._counters.values()), None)

    def close(self) -> None:
        """Drop the working copy. A connection that you gave stays open."""
        self._counters.clear()
        self._data.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def data_for(self, schema: str | None) -> Data:
        if schema is None or self._has_schema or schema == self._data.schema_text:
            return self._data
        return self._data.with_schema(schema)

    def _counts(self, model: Model, rules: Sequence[Rule], sample: float | None, seed: int) -> Counts:
        check_rate(sample)
        binding = self.bind(replace(model, rules=(*model.rules, *rules)))
        texts = [
            format_formula(one.formula) for rule in rules for one in expand_templates(rule, binding.constants)
        ]
        with progress("Counting"):
            if sample is None:
                counts = count_rules(binding.counter, rules, binding.constants)
            else:
                counts = estimate_rules(
                    binding.counter, rules, binding.constants, sample, np.random.default_rng(seed)
                )
        return Counts(texts, counts, binding.store.notes)


def _rules(model: Model, formulas: Formulas, split_clauses: bool) -> Sequence[Rule]:
    if formulas:
        texts = [formulas] if isinstance(formulas, str) else formulas
        model = replace(model, rules=tuple(parse_rule(text, model.predicates) for text in texts))
    return (transform.split_clauses(model) if split_clauses else model).rules
