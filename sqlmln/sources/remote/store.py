"""What a working copy offers, for facts that stay in their server."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sqlmln.logic.model import Model
from sqlmln.sources import trees
from sqlmln.sources.census import Census
from sqlmln.sources.direct import InPlace, raw_in_place
from sqlmln.sources.keys import in_order, is_integer
from sqlmln.sources.origin import Origin
from sqlmln.sources.remote.session import Session
from sqlmln.sources.schema import View
from sqlmln.sources.trees import TRUTH, column, equal, named, select
from sqlmln.sources.views import Views, reading
from sqlmln.sql.evidence import WORLD, Evidence, Relation


class ServerViews(Views):
    source: Session

    def describe(self, view: View) -> list[tuple[str, str]]:
        with reading(view):
            return self.source.describe(view.query, self.parameters)


class ServerStore:
    """Keys are the constants themselves: integers where the source and the model have only those."""

    def __init__(self, views: ServerViews, origin: Origin, model: Model) -> None:
        self.engine, self.predicates, self.schema_text = views.source, origin.predicates, origin.schema_text
        types = {name for predicate in self.predicates.values() for name in predicate.types}
        with self.engine.snapshot():
            self._facts = InPlace(views, self.predicates, self.engine.keep, types - _text_types(model))
        self.worlds, self.notes = self._facts.worlds, self._facts.notes
        origin.add(views, self.worlds)
        self._views, self._origin = views, origin
        self._constants: dict[str, list[str]] = {}
        self._scopes: dict[object, tuple[Relation, tuple[str, ...]]] = {}

    def serves(self, model: Model) -> bool:
        """Whether its keys can stand for the model's constants."""
        return self._facts.integers.isdisjoint(_text_types(model))

    def evidence(self, model: Model, open_world: Collection[str] = ()) -> Evidence:
        return self._facts.evidence(model, open_world)

    named_evidence = evidence

    def constants(self, type_name: str, model: Model | None = None) -> list[str]:
        """A type's constants in all worlds together, and the model's if one is given. Integers come first."""
        if type_name not in self._constants:
            domain = self._facts.domain(type_name)
            keys = self.engine.fetch(select(domain.columns, domain.source, distinct=True))
            self._constants[type_name] = [str(key) for (key,) in keys]
        return in_order(
            {*self._constants[type_name], *(model.constants().get(type_name, ()) if model else ())}
        )

    def decode(self, type_name: str, codes: ArrayLike) -> NDArray[np.object_]:
        return np.array([str(key) for key in np.asarray(codes, dtype=object).tolist()], dtype=object)

    def key_type(self, type_name: str, evidence: Evidence) -> str:
        """The DuckDB type in which a type's keys join with the source's tables, if that holds them all."""
        own = self._facts.key_types.get(type_name, set())
        if len(own) == 1 and evidence.domains[type_name].rows == self._facts.domain(type_name).rows:
            return next(iter(own))
        return "BIGINT" if type_name in self._facts.integers else "VARCHAR"

    def columns(self, predicate: str) -> tuple[str, ...]:
        """Each `table.column` of the source that a predicate is read from."""
        return self._origin.columns(predicate)

    def scope(
        self, view: str, model: Model | None = None, types: Sequence[str] = ()
    ) -> tuple[Relation, tuple[str, ...]]:
        """The rows of a view that are within the domains, or a predicate's true atoms, and their types."""
        if view in self.predicates:
            return self._facts.stated[view].true, self.predicates[view].types
        domains = self.evidence(model or Model()).domains
        signature = (view, tuple(types), *domains.values())
        if signature not in self._scopes:
            self._scopes[signature] = self._within(view, types, domains)
        return self._scopes[signature]

    def close(self) -> None:
        self.engine.close()

    def _within(
        self, view: str, types: Sequence[str], domains: Mapping[str, Relation]
    ) -> tuple[Relation, tuple[str, ...]]:
        rows = raw_in_place(self._views, self._origin.typed(self._views, view, types)).rows(
            self.engine.dialect
        )
        worlds = self._facts.world_table
        where = [column(TRUTH, "t").eq(1)] if rows.has_truth else []
        query = select([column(WORLD, "d0")] if worlds else [], rows.source, where, distinct=True)
        for index, (name, type_name) in enumerate(zip(rows.columns, rows.types, strict=True)):
            domain, alias = domains[type_name], f"d{index}"
            key = column(domain.columns[0], alias)
            on = [equal(trees.cast(key.copy(), "TEXT"), column(name, "t"))]
            on += [equal(column(WORLD, alias), column(WORLD, "d0"))] if worlds and index else []
            trees.join(query, domain.source, alias, on)
            query.append("expressions", named(key, name))
        if rows.has_world and worlds:
            same = [
                equal(column("name", "w"), column(WORLD, "t")),
                equal(column(WORLD, "w"), column(WORLD, "d0")),
            ]
            trees.join(query, worlds, "w", same)
        elif rows.has_world:
            query = query.where(equal(column(WORLD, "t"), trees.string(self.worlds[0])))
        relation = Relation(view, self.engine.keep(query), rows.columns, 0)
        return Census(self.engine.fetch, self.worlds).counted([relation])[0], rows.types


def _text_types(model: Model) -> set[str]:
    return {name for name, constants in model.constants().items() if not all(map(is_integer, constants))}
