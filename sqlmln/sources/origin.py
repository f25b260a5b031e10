"""Where a working copy came from: its worlds' sources, and the views that were not copied."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from sqlglot import exp

from sqlmln.errors import InputError, Place, suggest
from sqlmln.logic.model import Predicate
from sqlmln.sources import trees
from sqlmln.sources.database import copy_view
from sqlmln.sources.dictionary import unnested
from sqlmln.sources.encode import gather
from sqlmln.sources.lineage import columns_read
from sqlmln.sources.rows import Rows, heirs
from sqlmln.sources.saved import SavedFile
from sqlmln.sources.text import EvidenceFile
from sqlmln.sources.trees import column, equal, named, select
from sqlmln.sources.views import Mapped, Views
from sqlmln.sources.workspace import Workspace
from sqlmln.sql.evidence import WORLD

Part = EvidenceFile | SavedFile | Views
"""One DATA argument."""


@dataclass(eq=False)
class Origin:
    inputs: Sequence[object]
    schema_text: str | None
    predicates: Mapping[str, Predicate]
    as_database: Callable[[int], Views]
    """Opens a loaded file, given by its position, as an ordinary database."""
    _parts: list[tuple[Part, int, Sequence[str]]] = field(default_factory=list)
    _world_count: int = 0

    def add(self, part: Part, worlds: Sequence[str]) -> None:
        self._parts.append((part, self._world_count, worlds))
        self._world_count += len(worlds)

    def world_names(self) -> tuple[str, ...]:
        """A name for each world. Beside other data, the value of a world column follows its source's name."""
        names = []
        for part, _, worlds in self._parts:
            own = part.source.name if isinstance(part, Views) else part.name
            names += [
                world if len(self._parts) == 1 or world == own else f"{own}:{world}" for world in worlds
            ]
        return tuple(trees.distinct_names(names)) if len(set(names)) < len(names) else tuple(names or [""])

    def locate(self, space: Workspace, world: int, predicate: str, arguments: Sequence[str]) -> list[Place]:
        files = [part for part, first, _ in self._parts if first == world and isinstance(part, EvidenceFile)]
        return files[0].places(space, predicate, arguments) if files else []

    def columns(self, predicate: str) -> tuple[str, ...]:
        for part, _, _ in self._parts:
            if isinstance(part, Views) and (mapped := part.select(self.predicates).predicates.get(predicate)):
                return columns_read(mapped.view.query, part.source)
        return ()

    def view_rows(self, name: str, types: Sequence[str], space: Workspace) -> Rows:
        """The rows of a view that is no predicate, with text keys, in each world where they may hold."""
        found = []
        for index, (part, first, worlds) in enumerate(self._parts):
            if isinstance(part, EvidenceFile):
                break
            views = part if isinstance(part, Views) else self.as_database(index)
            rows = copy_view(views, self.typed(views, name, types), space).rows("duckdb")
            where = [column(trees.TRUTH).eq(1)] if rows.has_truth else []
            query = select(
                [column(WORLD, "w"), *(column(text, "t") for text in rows.columns)], rows.source, where
            )
            listed = [
                named(unnested(range(len(worlds)), "INT"), WORLD),
                named(unnested(worlds, "TEXT"), "name"),
            ]
            on = [equal(column("name", "w"), column(WORLD, "t"))] if rows.has_world else []
            if on or len(self._parts) > 1:
                trees.join(query, exp.Select(expressions=listed), "w", on)
                found.append((first, Rows(query, rows.types, has_world=True)))
            else:
                return Rows(select(rows.columns, rows.source, where), rows.types)
        if not found or len(found) < len(self._parts):
            raise InputError(f"There is no view or predicate {name}. {suggest(name, self.predicates)}")
        return gather(found, self._world_count > 1)

    def typed(self, views: Views, name: str, fallback: Sequence[str]) -> Mapped:
        """A view, with the declared types that its columns are named after."""
        view = views.find(name)
        mapped = views.map(view)
        declared = {own.lower(): own for predicate in self.predicates.values() for own in predicate.types}
        renamed = {old.lower(): new for old, new in views.select(self.predicates).renamed.items()}
        types = []
        for own in [view.name] if view.kind == "domain" else mapped.types:
            types += (
                [declared[own.lower()]] if own.lower() in declared else heirs(own.lower(), renamed, ())[:1]
            )
        if len(types) == len(mapped.arguments):
            return replace(mapped, types=tuple(types))
        if len(fallback) == len(mapped.arguments):
            return replace(mapped, types=tuple(fallback))
        odd = next((own for own in mapped.types if own.lower() not in declared), "")
        raise InputError(
            f"the column {odd} of {view.full_name} is not named after a type. Select only key columns, "
            f"each AS its type. {suggest(odd, declared.values())}",
            view.place,
        )
