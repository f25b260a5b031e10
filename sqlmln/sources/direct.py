"""Evidence as SELECTs over the user's own tables, with no copy made."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from sqlglot import exp

from sqlmln.logic.model import Model, Predicate
from sqlmln.sources import knowledge, trees
from sqlmln.sources.database import Raw, interpret
from sqlmln.sources.knowledge import Stated
from sqlmln.sources.rows import Rows, atoms, members, with_truth
from sqlmln.sources.trees import column, named, select
from sqlmln.sources.views import Mapped, Views
from sqlmln.sql.evidence import WORLD, Evidence, Facts, Relation

_MOST_UNITED = 400  # SQLite allows 500.


def direct_evidence(
    views: Views, predicates: Mapping[str, Predicate], model: Model, open_world: Collection[str]
) -> Evidence:
    knowledge.check_open_world(open_world, predicates)
    with views.source.snapshot():
        return _InPlace(views, predicates, model).evidence(open_world)


def rows_in_place(views: Views, mapped: Mapped) -> Rows:
    """A view's rows with text keys, as a SELECT in the source's dialect."""
    source, described = views.source, views.describe(mapped.view)
    names = trees.distinct_names(name for name, _ in described)
    bound: Any = mapped.view.query.transform(
        lambda node: (
            source._literal(views.parameters[node.name]) if isinstance(node, exp.Placeholder) else node
        )
    )
    query = trees.renamed(bound, names, source.dialect)
    columns = [(name, sql_type) for name, (_, sql_type) in zip(names, described, strict=True)]
    return Raw(mapped, query, columns).rows(source.dialect)


class _InPlace:
    def __init__(self, views: Views, predicates: Mapping[str, Predicate], model: Model) -> None:
        self._source, self._predicates, self._model = views.source, predicates, model
        selection = views.select(predicates)
        self._reading, self._world_table = interpret(
            {name: rows_in_place(views, mapped) for name, mapped in selection.predicates.items()},
            [rows_in_place(views, mapped) for mapped in selection.domains],
            lambda query: query,
            self._source.fetch,
            self._source.name,
        )
        self._worlds = self._reading.worlds
        self._has_worlds = len(self._worlds) > 1
        self._world = trees.world_column(self._has_worlds)

    def evidence(self, open_world: Collection[str]) -> Evidence:
        constants = self._model.constants()
        types = [name for predicate in self._predicates.values() for name in predicate.types]
        domains = {
            name: self._domain(name, constants.get(name, ())) for name in dict.fromkeys([*types, *constants])
        }
        stated = {name: self._stated(predicate) for name, predicate in self._predicates.items()}
        faults = {name: self._faults(self._predicates[name], own, domains) for name, own in stated.items()}
        relations = [part for own in stated.values() for part in (own.true, own.known) if part]
        sizes = self._sizes([*domains.values(), *dict.fromkeys(relations)], [*faults.values()])

        def counted(relation: Relation) -> Relation:
            return replace(relation, rows=sum(sizes[relation]))

        knowledge.check_ordered_types(self._model, lambda name: self._non_integer(domains[name]))
        domain_sizes = {name: sizes[domain] for name, domain in domains.items()}
        facts: dict[str, Facts] = {}
        for name, predicate in self._predicates.items():
            knowledge.check_values_exist(predicate, domain_sizes, self._worlds)
            for kind, fault in faults[name].items():
                if any(sizes[fault]):
                    self._refuse(predicate, kind, fault)
            true, known = counted(stated[name].true), counted(stated[name].known)
            own = Stated(true, known if known.rows > true.rows else true, open=name in self._reading.open)
            facts[name] = knowledge.facts_of(predicate, own, domain_sizes, open_world)
        domains = {name: counted(domain) for name, domain in domains.items()}
        return Evidence(self._predicates, facts, domains, self._worlds, lambda constant: constant.text)

    def _domain(self, type_name: str, constants: Sequence[str]) -> Relation:
        columns = trees.column_names([type_name])
        mentions = [*self._reading.domains.get(type_name, ()), *self._reading.statements.values()]
        if type_name in self._reading.local:
            mentions = [self._reading.local[type_name]]
        parts = [query] if (query := members(type_name, mentions)) else []
        if constants:
            parts.append(trees.constants(constants, columns[0], self._world_table, self._source.dialect))
        return Relation(type_name, trees.union(parts or [self._empty(columns)], distinct=True), columns, 0)

    def _stated(self, predicate: Predicate) -> Stated:
        """Views with unknown atoms are open, so those atoms need no relation of their own."""
        name, columns = predicate.name, trees.column_names(predicate.types)
        rows = self._reading.statements.get(name)
        if rows is None or not rows.has_truth:
            true = Relation(name, atoms(rows) if rows else self._empty(columns), columns, 0)
            return Stated(true, true)
        true_rows, known = (with_truth(atoms(rows), rows.atom_columns, which) for which in ("true", "known"))
        return Stated(Relation(name, true_rows, columns, 0), Relation(f"{name}_stated", known, columns, 0))

    def _faults(
        self, predicate: Predicate, stated: Stated, domains: Mapping[str, Relation]
    ) -> dict[str, Relation]:
        queries: dict[str, exp.Query] = {}
        if (rows := self._reading.statements.get(predicate.name)) and rows.has_truth:
            queries["faulty"] = with_truth(atoms(rows), rows.atom_columns, "faulty")
        if predicate.exclusive:
            queries["crowded"] = knowledge.crowded_blocks(predicate, stated.true, self._has_worlds)
            if stated.known is not stated.true:
                queries["excluded"] = knowledge.excluded_blocks(predicate, stated, domains, self._has_worlds)
        return {kind: Relation(kind, query, stated.true.columns, 0) for kind, query in queries.items()}

    def _sizes(
        self, relations: Sequence[Relation], faults: Sequence[Mapping[str, Relation]]
    ) -> dict[Relation, list[int]]:
        """How many rows each relation has in each world, from one statement."""
        relations = [*relations, *(fault for own in faults for fault in own.values())]
        world = column(WORLD) if self._has_worlds else trees.number(0)
        counts: list[exp.Query] = []
        for index, relation in enumerate(relations):
            values = [
                named(trees.number(index), "relation"),
                named(world.copy(), WORLD),
                named(trees.count(), "size"),
            ]
            counts.append(select(values, relation.source, group=self._world))
        groups = [
            trees.union(counts[start : start + _MOST_UNITED]) for start in range(0, len(counts), _MOST_UNITED)
        ]
        sizes: dict[Relation, list[int]] = defaultdict(lambda: [0] * len(self._worlds))
        if groups:
            for index, number, size in self._source.fetch(
                trees.union([select([exp.Star()], g) for g in groups])
            ):
                sizes[relations[index]][number] = size
        return sizes

    def _refuse(self, predicate: Predicate, kind: str, fault: Relation) -> None:
        assert isinstance(fault.source, exp.Query)
        found = [row if self._has_worlds else (0, *row) for row in self._source.fetch(fault.source.limit(2))]
        texts = [
            knowledge.atom_text(predicate.name, list(map(str, row[1 : 1 + len(predicate.types)])))
            for row in found
        ]
        where = knowledge.in_world(self._worlds, found[0][0])
        if kind == "faulty":
            raise knowledge.faulty_truth(texts[0], found[0][-1], where)
        raise knowledge.two_values(texts, where) if kind == "crowded" else knowledge.no_value(texts[0], where)

    def _non_integer(self, domain: Relation) -> str | None:
        text = column(domain.columns[0])
        rest = exp.Trim(this=text.copy(), expression=trees.string("0123456789"), position="TRAILING")
        odd = [rest.isin("", "-").not_(), text.isin("", "-"), text.like("0_%"), text.like("-0%")]
        found: str | None = self._source.fetch(select([exp.Min(this=text)], domain.source, [exp.or_(*odd)]))[
            0
        ][0]
        return found

    def _empty(self, columns: Sequence[str]) -> exp.Query:
        return trees.no_rows(
            [*((name, "INT") for name in self._world), *((name, "TEXT") for name in columns)]
        )
