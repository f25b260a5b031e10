"""The tables as a draft sees them: what each row is, and what it refers to."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from sqlmln.sources.draft.names import Noun, column_noun, is_unnamed, table_noun
from sqlmln.sources.draft.sketch import Sketch, take_sketch
from sqlmln.sources.draft.writer import Writer
from sqlmln.sources.drivers.source import Column, Kind, Table


@dataclass(eq=False)
class Field:
    """A column. It is sketched only if something is asked of its values."""

    sheet: "Sheet" = field(repr=False)
    column: Column

    @property
    def name(self) -> str:
        return self.column.name

    @property
    def kind(self) -> Kind:
        return self.column.kind

    @property
    def full_name(self) -> str:
        return f"{self.sheet.table.full_name}.{self.name}"

    @cached_property
    def sql(self) -> str:
        return self.sheet.writer.name(self.name)

    @cached_property
    def noun(self) -> Noun:
        return column_noun(self.name)

    @cached_property
    def sketch(self) -> Sketch:
        return take_sketch(self.sheet.writer, self.sheet.sql, self.column)

    @property
    def may_be_key(self) -> bool:
        if self.kind not in ("integer", "real", "text") or self.column.problem:
            return False
        return self.sketch.kind in ("integer", "text") and self.sketch.filled > 0 and not self.sketch.is_prose

    @property
    def is_unique(self) -> bool:
        return self.sketch.distinct == self.sheet.rows


@dataclass(eq=False)
class Entity:
    """A kind of thing, which becomes a type. It has no `sheet` if no table lists its members."""

    noun: Noun
    sheet: "Sheet | None" = field(default=None, repr=False)
    type: str = ""


@dataclass(eq=False)
class Reference:
    """Columns that name an entity."""

    fields: tuple[Field, ...]
    entity: Entity
    through: tuple[Field, ...] = ()
    """The columns of the entity's table that these hold, if they are not its key."""
    inferred: bool = False


@dataclass(eq=False)
class Sheet:
    """A table. With a `key`, each row describes one entity; without, rows relate their `references`."""

    writer: Writer = field(repr=False)
    table: Table
    rows: int
    key: Reference | None = None
    references: list[Reference] = field(default_factory=list)

    @cached_property
    def fields(self) -> list[Field]:
        return [Field(self, column) for column in self.table.columns]

    @cached_property
    def sql(self) -> str:
        return self.writer.table(self.table)

    @cached_property
    def noun(self) -> Noun:
        return table_noun(self.table.name)

    @property
    def entity(self) -> Entity | None:
        """The entity whose members this table lists, if it is the one that does."""
        return self.key.entity if self.key and self.key.entity.sheet is self else None

    @property
    def is_bare_pair(self) -> bool:
        """Whether it is two columns with no header, so that only its own name says what they mean."""
        return len(self.fields) == 2 and all(is_unnamed(f.name) for f in self.fields)

    @property
    def free_fields(self) -> list[Field]:
        """The columns that are no key and no reference."""
        keys = [*self.references, *([self.key] if self.key else [])]
        return [f for f in self.fields if not any(f in key.fields for key in keys)]

    def find(self, names: tuple[str, ...]) -> tuple[Field, ...]:
        """The columns so named, or none if one is missing. SQLite keeps a key's case as it was typed."""
        by_name = {f.name.lower(): f for f in self.fields} | {f.name: f for f in self.fields}
        found = tuple(f for name in names if (f := by_name.get(name) or by_name.get(name.lower())))
        return found if len(found) == len(names) else ()


@dataclass(frozen=True)
class View:
    """A predicate as it is drafted."""

    name: str
    kind: str
    arguments: Sequence[tuple[str, str]]
    """The SQL and the type of each."""
    rest: str
    """The SELECT from the word after FROM."""
    fields: Sequence[Field]
    truth: str | None = None
    note: str = ""
    single: bool = False
    """Whether the last argument is meant to have one value for the others."""


def key_sql(reference: Reference, sheet: Sheet, prefix: str = "") -> str:
    """SQL for what `reference` names in a row of `sheet`. `prefix` is its alias and a dot."""
    writer, fields, parent = sheet.writer, reference.fields, reference.entity.sheet
    if not fields:
        return _row_number(sheet)
    if reference.through and parent and parent.key:
        own = prefix or f"{writer.name(sheet.table.name)}."
        pairs = zip(reference.through, fields, strict=True)
        sides = (writer.comparable(f"target.{a.sql}", a.kind, own + b.sql, b.kind) for a, b in pairs)
        on = " AND ".join(map(" = ".join, sides))
        return f"(SELECT {key_sql(parent.key, parent, 'target.')} FROM {parent.sql} AS target WHERE {on})"
    if len(fields) == 1:
        # Spreadsheets and imports leave '' where a row refers to nothing.
        is_blank = reference.inferred and fields[0].sketch.value.startswith("NULLIF")
        blank = "''" if fields[0].kind == "text" or writer.dialect == "sqlite" else "'NaN'"
        return f"NULLIF({prefix}{fields[0].sql}, {blank})" if is_blank else prefix + fields[0].sql
    # Escaping keeps ('a/b', 'c') apart from ('a', 'b/c').
    parts = [f"CAST({prefix}{f.sql} AS TEXT)" for f in fields]
    escaped = [
        f"REPLACE(REPLACE({part}, '%', '%25'), '/', '%2F')" if f.kind == "text" else part
        for f, part in zip(fields, parts, strict=True)
    ]
    return " || '/' || ".join(escaped)


def key_kind(reference: Reference) -> Kind:
    parent = reference.entity.sheet
    if reference.through and parent and parent.key:
        return key_kind(parent.key)
    return reference.fields[0].kind if len(reference.fields) == 1 else "text"


def _row_number(sheet: Sheet) -> str:
    if sheet.writer.dialect not in ("postgres", "spark") and not (
        sheet.table.is_view and sheet.writer.dialect == "sqlite"
    ):
        return "ROW_NUMBER() OVER ()" if sheet.writer.dialect == "duckdb" else "_rowid_"
    # Here rows have no order of their own, and every view must number them alike.
    return f"ROW_NUMBER() OVER (ORDER BY {', '.join(f.sql for f in sheet.fields if f.kind != 'other') or 1})"
