"""The working copy: the facts as sorted tables of integer codes, in a DuckDB database of its own."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sqlmln.errors import InputError, suggest
from sqlmln.files import PathLike
from sqlmln.logic.formula import Constant
from sqlmln.logic.model import Model, Predicate
from sqlmln.sources import knowledge, save, trees
from sqlmln.sources.dictionary import Dictionary
from sqlmln.sources.domains import Domains
from sqlmln.sources.encode import Contents, coded_rows
from sqlmln.sources.engine import DuckDBEngine
from sqlmln.sources.keys import in_order
from sqlmln.sources.origin import Origin
from sqlmln.sources.rows import Rows
from sqlmln.sources.spelling import MOST_COMPARED, lookalike_notes
from sqlmln.sources.trees import column, equal, select
from sqlmln.sources.workspace import Workspace
from sqlmln.sql.evidence import WORLD, Evidence, Facts, Relation


class Store:
    def __init__(
        self,
        space: Workspace,
        predicates: Mapping[str, Predicate],
        contents: Contents,
        origin: Origin,
        notes: Sequence[str] = (),
    ) -> None:
        self.connection, self.predicates, self.worlds = space.connection, predicates, contents.worlds
        self.engine = DuckDBEngine(space.connection)
        self.notes = list(notes)
        """What the user should know about how the data was read, as sentences."""
        for name, dictionary in contents.dictionaries.items():
            if 1 < dictionary.size <= MOST_COMPARED:
                self.notes += lookalike_notes(name, dictionary.texts)
        self.schema_text = origin.schema_text
        """The schema file or draft that the facts were read through."""
        self._space, self._contents, self._origin = space, contents, origin
        self._domains = Domains(space, contents)
        self._facts: dict[object, Facts] = {}
        self._evidence: dict[object, Evidence] = {}
        self._scopes: dict[object, tuple[Relation, tuple[str, ...]]] = {}
        self._checked: set[object] = set()

    def evidence(self, model: Model, open_world: Collection[str] = ()) -> Evidence:
        """The coded facts, with the model's constants in the domains of every world."""
        knowledge.check_open_world(open_world, self.predicates)
        constants = model.constants()
        types = [name for predicate in self.predicates.values() for name in predicate.types]
        domains = {
            name: self._domains.with_constants(name, constants.get(name, ()))
            for name in dict.fromkeys([*types, *constants])
        }
        knowledge.check_ordered_types(model, lambda name: self._domains.dictionary(name).non_integer)
        dictionaries = {name: self._contents.dictionaries[name].relation for name in domains}
        signature = (*domains.values(), *dictionaries.values(), frozenset(open_world))
        if signature not in self._evidence:
            facts = {
                name: self._facts_of(self.predicates[name], domains, open_world) for name in self.predicates
            }
            self._evidence[signature] = Evidence(
                self.predicates, facts, domains, self.worlds, self._key, dictionaries
            )
        return self._evidence[signature]

    def named_evidence(self, model: Model, open_world: Collection[str] = ()) -> Evidence:
        """The same evidence with text keys, over the views of the file that `save` writes."""
        added = {
            name: list(self.decode(name, self._domains.missing(name, constants)))
            for name, constants in model.constants().items()
        }
        return save.by_name(self.evidence(model, open_world), added)

    def save(self, path: PathLike, model: Model | None = None) -> None:
        """Write a DuckDB file that is valid DATA, with the model's constants in its domains."""
        evidence = self.evidence(model or Model())
        save.write(path, self._origin.inputs, self.schema_text, self._space, self._contents, evidence)

    def constants(self, type_name: str, model: Model | None = None) -> list[str]:
        """A type's constants in all worlds together, and the model's if one is given. Integers come first."""
        texts: list[str] = self._domains.dictionary(type_name).in_order()
        if model is None or not (own := set(model.constants().get(type_name, ())).difference(texts)):
            return texts
        return in_order([*texts, *own])

    def decode(self, type_name: str, codes: ArrayLike) -> NDArray[np.object_]:
        return self._dictionary(type_name).decode(codes)

    def original(self, type_name: str) -> Relation:
        """(`code`, `key`), with the keys in the source's own column type, so that results join."""
        return self._dictionary(type_name).original()

    def columns(self, predicate: str) -> tuple[str, ...]:
        """Each `table.column` of the source that a predicate is read from."""
        return self._origin.columns(predicate)

    def scope(
        self, view: str, model: Model | None = None, types: Sequence[str] = ()
    ) -> tuple[Relation, tuple[str, ...]]:
        """The coded rows of a view, or a predicate's true atoms, and the types of their columns.

        Only rows within the domains (the model's, if it is given) are kept. `types` names the columns by
        position, should their own names not be types.
        """
        if view in self.predicates:
            return self._contents.stated[view].true, self.predicates[view].types
        domains = self.evidence(model).domains if model else self._contents.domains
        signature = (view, tuple(types), *domains.values())
        if signature not in self._scopes:
            with self._space.scratch():
                rows = self._origin.view_rows(view, types, self._space)
                self._scopes[signature] = self._within(view, rows, domains), rows.types
        return self._scopes[signature]

    def close(self) -> None:
        self._space.close()

    def _within(self, name: str, rows: Rows, domains: Mapping[str, Relation]) -> Relation:
        has_worlds = self._contents.has_worlds
        world = [column(WORLD, "t" if rows.has_world else "d0")] if has_worlds else []
        coded = coded_rows(replace(rows, has_truth=False), self._contents.dictionaries, frozenset())
        query = select([*world, *(column(text, "t") for text in rows.columns)], coded.source, distinct=True)
        for index, (text, type_name) in enumerate(zip(rows.columns, rows.types, strict=True)):
            domain, alias = domains[type_name], f"d{index}"
            on = [equal(column(domain.columns[0], alias), column(text, "t"))]
            on += [equal(column(WORLD, alias), own.copy()) for own in world if own.table != alias]
            trees.join(query, domain.source, alias, on)
        everything = select((*trees.world_column(has_worlds), *rows.columns), query)
        return self._space.relation(name, everything, rows.columns, has_worlds)

    def _dictionary(self, type_name: str) -> Dictionary:
        if type_name not in self._contents.dictionaries:
            raise InputError(
                f"There is no type {type_name}. {suggest(type_name, self._contents.dictionaries)}"
            )
        return self._contents.dictionaries[type_name]

    def _key(self, constant: Constant) -> int:
        return self._domains.dictionary(constant.type).codes([constant.text])[0]

    def _facts_of(
        self, predicate: Predicate, domains: Mapping[str, Relation], open_world: Collection[str]
    ) -> Facts:
        stated = self._contents.stated[predicate.name]
        needs_sizes = predicate.exclusive or stated.open or predicate.name in open_world
        sizes = {name: self._domains.sizes(domains[name]) for name in predicate.types if needs_sizes}
        if predicate.exclusive:
            knowledge.check_values_exist(predicate, sizes, self.worlds)
            self._check_blocks(predicate, domains)
        facts = knowledge.facts_of(predicate, stated, sizes, open_world)
        return self._facts.setdefault((facts.true, facts.unknown, facts.stated), facts)

    def _check_blocks(self, predicate: Predicate, domains: Mapping[str, Relation]) -> None:
        signature = (predicate, *(domains[predicate.types[position]] for position in predicate.exclusive))
        if signature in self._checked:
            return
        contents, stated = self._contents, self._contents.stated[predicate.name]
        crowded = knowledge.crowded_blocks(predicate, stated.true, contents.has_worlds)
        if found := [contents.describe(predicate, row) for row in self._space.fetch(crowded.limit(2))]:
            (first, where, places), (second, _, more_places) = found
            raise knowledge.two_values([first, second], where, places + more_places)
        if stated.known is not stated.true:
            excluded = knowledge.excluded_blocks(predicate, stated, domains, contents.has_worlds)
            in_order = excluded.order_by(*(value.copy() for value in excluded.selects))
            for row in self._space.fetch(in_order.limit(1)):
                raise knowledge.no_value(*contents.describe(predicate, row))
        self._checked.add(signature)
