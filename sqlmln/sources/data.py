"""The data that a user names, before and after its facts are read."""

import os
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property, partial
from itertools import groupby
from pathlib import Path
from typing import Any

from sqlmln.errors import InputError, Place
from sqlmln.files import PathLike
from sqlmln.logic.model import Model, Predicate
from sqlmln.sources.database import copy_database
from sqlmln.sources.direct import InPlace
from sqlmln.sources.drivers import Source, format_of, open_source
from sqlmln.sources.drivers.duck import DuckDBSource
from sqlmln.sources.encode import encode
from sqlmln.sources.origin import Origin, Part
from sqlmln.sources.remote.connect import counts_on_server, open_session
from sqlmln.sources.remote.session import Traffic
from sqlmln.sources.remote.store import ServerStore, ServerViews
from sqlmln.sources.rows import Reading
from sqlmln.sources.saved import SavedFile, is_saved
from sqlmln.sources.schema import View, parse_schema
from sqlmln.sources.schema_text import SchemaText
from sqlmln.sources.store import Store
from sqlmln.sources.text import EvidenceFile, read_files
from sqlmln.sources.views import Views
from sqlmln.sources.workspace import Workspace
from sqlmln.sql.evidence import Evidence


class Data:
    """Sources, each of one or more worlds, and how to read them. No fact is read before `store`."""

    def __init__(
        self,
        sources: Sequence[object],
        schema: PathLike | None = None,
        parameters: Mapping[str, object] | None = None,
        memory_limit: str | None = None,
        threads: int | None = None,
        engine: str | None = None,
    ) -> None:
        """`schema` is the path of a schema file, or its text."""
        self.sources, self.parameters = tuple(sources), dict(parameters or {})
        limits = {"memory_limit": memory_limit, "threads": threads}
        self._limits: dict[str, Any] = {name: value for name, value in limits.items() if value is not None}
        if self._limits:
            Workspace(**self._limits).close()  # Refuses a bad limit before any source is read.
        self._formats = [format_of(source) for source in self.sources]
        self.on_server = counts_on_server(engine, self._formats)
        """Whether counting is done inside the one source."""
        self.traffic = Traffic()
        self._engine = engine
        self._schema = None if schema is None else SchemaText.of(schema)
        self._inputs = (*self.sources, schema)
        self._draft: SchemaText | None = None
        self._opened: dict[int, Source] = {}
        self._parts: dict[SchemaText | None, list[Part]] = {}
        self._stores: dict[object, Store] = {}
        self._server_stores: list[tuple[object, ServerStore]] = []
        self._variants: dict[str, Data] = {}

    def with_schema(self, text: str) -> "Data":
        """The same sources, read through the schema that a model remembers."""
        if self._schema and self._schema.text == text:
            return self
        if text not in self._variants:
            other = self._variants[text] = Data(
                self.sources, None, self.parameters, engine=self._engine, **self._limits
            )
            other.traffic = self.traffic
            other._schema, other._opened, other._files = (
                SchemaText(text, "the model's schema", remembered=True),
                self._opened,
                self._files,
            )
        return self._variants[text]

    @property
    def schema_text(self) -> str | None:
        """The schema file that was given, or else the draft, once one was needed."""
        schema = self._schema or self._draft
        return schema.text if schema else None

    @property
    def source(self) -> Source:
        """The one database, for work that is done inside it."""
        if len(self.sources) != 1 or self._formats == ["text"]:
            raise InputError("This works inside one database. Give exactly one, and no evidence text.")
        return self._open(0)

    def predicates(self, draft: bool = False) -> Mapping[str, Predicate]:
        """What the schema or a loaded file declares. With `draft`, failing those, what `inspect` would."""
        declared = self._declared(self._schema)
        if declared or not draft:
            return declared
        if self._schema:
            raise InputError(
                "defines no predicate. Add a view for one, or give a model (-m).", Place(self._schema.file)
            )
        databases = [part for part in self._parts_for(None) if isinstance(part, Views)]
        if not databases:
            raise InputError(
                "No predicate is declared, and evidence text doesn't give the types. Add a model file (-m) "
                "with a line such as Friends(person, person) for each."
            )
        if self._draft is None:
            from sqlmln.sources.draft import draft_schema

            self._draft = SchemaText(draft_schema(databases[0].source).text or "", "the drafted schema")
        return self._declared(self._draft)

    def store(self, predicates: Mapping[str, Predicate]) -> Store:
        """Read the facts of these predicates, and of those that the data itself declares."""
        schema, declared = self._complete(predicates)
        signature = (schema, frozenset(declared.values()))
        if signature not in self._stores:
            self._stores[signature] = self._read(schema, declared)
        return self._stores[signature]

    def server_store(self, model: Model) -> ServerStore:
        """The same facts, left in their server. They are read anew if the server has lost them."""
        schema, declared = self._complete(model.predicates)
        signature = (schema, frozenset(declared.values()))
        for own, store in self._server_stores:
            if own == signature and store.serves(model) and store.engine.is_usable():
                return store
        session = open_session(self._open(0), self.traffic)
        try:
            views = ServerViews(session, self._parse(session, schema), self.parameters, self._space)
            origin = Origin(self._inputs, schema.text if schema else None, declared, lambda _: views)
            self._server_stores.append((signature, ServerStore(views, origin, model)))
        except BaseException:
            session.close()
            raise
        return self._server_stores[-1][1]

    def direct_evidence(self, model: Model, open_world: Collection[str] = ()) -> Evidence:
        """SELECTs over the database's own tables, in its dialect. Other data gives `named_evidence`."""
        schema, declared = self._complete(model.predicates)
        match self._parts_for(schema):
            case [Views() as views]:
                with views.source.snapshot():
                    return InPlace(views, declared).evidence(model, open_world)
            case _:
                return self.store(model.predicates).named_evidence(model, open_world)

    def dialect(self, model: Model) -> str:
        """The dialect of `direct_evidence`."""
        parts = self._parts_for(self._complete(model.predicates)[0])
        return parts[0].source.dialect if len(parts) == 1 and isinstance(parts[0], Views) else "duckdb"

    def close(self) -> None:
        """Drop the working copies, and let go of the sources. A connection that the user gave stays open."""
        for variant in self._variants.values():
            variant.close()
        for store in self._stores.values():
            store.close()
        while self._server_stores:
            self._server_stores.pop()[1].close()
        for index, source in self._opened.items():
            if source is not self.sources[index]:
                source.close()
        if space := self.__dict__.pop("_space", None):
            space.close()
        for cache in (self._variants, self._stores, self._opened, self._parts):
            cache.clear()

    def _complete(self, given: Mapping[str, Predicate]) -> tuple[SchemaText | None, dict[str, Predicate]]:
        """The schema to read through, and all the declarations. Those given win."""
        schema = self._schema
        if schema is None and self._draft:
            drafted = self._declared(self._draft)
            is_of_draft = drafted.keys() <= given.keys() or given.items() <= drafted.items()
            schema = self._draft if is_of_draft else None
        declared = {
            **given,
            **{name: own for name, own in self._declared(schema).items() if name not in given},
        }
        for predicate in declared.values():
            if "" in predicate.types:
                raise InputError(
                    f"column {predicate.types.index('') + 1} of {predicate.name} has no name, and so "
                    "no type. Name it after its type, as in `AS customer`.",
                    Place(schema.file if schema else predicate.name),
                )
        return schema, declared

    def _declared(self, schema: SchemaText | None) -> dict[str, Predicate]:
        declared: dict[str, Predicate] = {}
        parts = self._parts_for(schema)
        for part in parts:
            if not isinstance(part, EvidenceFile):
                declared = {
                    **(part.declarations() if isinstance(part, Views) else part.predicates),
                    **declared,
                }
        if schema and all(isinstance(part, EvidenceFile) for part in parts):
            return schema.declarations()
        return declared

    @cached_property
    def _space(self) -> Workspace:
        """For looking at sources, apart from any working copy."""
        return Workspace()

    @cached_property
    def _files(self) -> dict[int, EvidenceFile | SavedFile]:
        files: dict[int, EvidenceFile | SavedFile] = {}
        for index, (source, kind) in enumerate(zip(self.sources, self._formats, strict=True)):
            if kind == "text":
                files[index] = EvidenceFile(str(source))
            elif kind == "duckdb" and is_saved(self._open(index)):
                path = Path(source).resolve() if isinstance(source, str | os.PathLike) else None
                files[index] = SavedFile(self._open(index), path)
        return files

    def _open(self, index: int) -> Source:
        if index not in self._opened:
            source = self._opened[index] = open_source(self.sources[index])
            if isinstance(source, DuckDBSource):
                source.limit(self._limits)
        return self._opened[index]

    def _views(self, index: int, schema: SchemaText | None) -> Views:
        source = self._open(index)
        return Views(source, self._parse(source, schema), self.parameters, self._space)

    @staticmethod
    def _parse(source: Source, schema: SchemaText | None) -> list[View]:
        if schema is None:
            return []
        return parse_schema(schema.text, schema.file, source.dialect, partial(_has_table, source))

    def _parts_for(self, schema: SchemaText | None) -> list[Part]:
        def part(index: int) -> Part:
            file = self._files.get(index)
            if isinstance(file, SavedFile) and schema and schema.is_over(file):
                file = None
            return file or self._views(index, schema)

        if schema not in self._parts:
            self._parts[schema] = [part(index) for index in range(len(self.sources))]
        return self._parts[schema]

    def _read(self, schema: SchemaText | None, predicates: dict[str, Predicate]) -> Store:
        parts, space = self._parts_for(schema), Workspace(**self._limits)
        origin = Origin(
            self._inputs,
            schema.text if schema else None,
            predicates,
            lambda index: self._views(index, schema),
        )
        loaded = [part.name for part in parts if isinstance(part, SavedFile) and self.parameters]
        notes = [f"{name} holds facts as they were loaded, so --set doesn't change them." for name in loaded]
        if len(parts) == 1 and isinstance(parts[0], SavedFile) and parts[0].holds(predicates):
            origin.add(parts[0], parts[0].worlds)
            return Store(space, predicates, parts[0].contents(space), origin, notes)
        readings: list[Reading] = []
        with space.scratch():
            for _, group in groupby(
                enumerate(parts), lambda pair: isinstance(pair[1], EvidenceFile) or (pair[0],)
            ):
                own = [part for _, part in group]
                readings.append(_reading(own, predicates, space))
                for part in own:
                    origin.add(part, (part.name,) if isinstance(part, EvidenceFile) else readings[-1].worlds)
            contents = encode(
                readings, origin.world_names(), predicates, space, partial(origin.locate, space)
            )
        return Store(
            space, predicates, contents, origin, notes + [note for own in readings for note in own.notes]
        )


def _reading(parts: Sequence[Part], predicates: Mapping[str, Predicate], space: Workspace) -> Reading:
    """What one database or loaded file says, or a run of evidence files, which are parsed together."""
    first = parts[0]
    if isinstance(first, Views):
        return copy_database(first, first.select(predicates), space, first.source.name)
    if isinstance(first, SavedFile):
        return first.reading(predicates, space)
    return read_files([part for part in parts if isinstance(part, EvidenceFile)], predicates, space)


def _has_table(source: Source, name: str) -> bool:
    return any(table.full_name.lower() == name.lower() for table in source.tables())
