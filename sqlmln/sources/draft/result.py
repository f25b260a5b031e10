"""A drafted schema file, with what it holds and what it leaves out."""

from dataclasses import asdict, dataclass
from typing import Any

from sqlmln.display import Display, Displayable
from sqlmln.errors import InputError
from sqlmln.files import PathLike, write_text


@dataclass(frozen=True)
class DraftPredicate:
    name: str
    types: tuple[str, ...]
    facts: int
    """How many of its atoms are true."""
    columns: tuple[str, ...] = ()
    """Each `table.column` whose values it tells. The keys that only say which row is meant are not here."""
    kind: str | None = None
    """flag, category, bins, count, link or relation."""
    exclusive: bool = False
    """Whether the last argument has one value, if any, for the others: as a query, it is a block."""


@dataclass(frozen=True)
class DraftTable:
    name: str
    rows: int
    columns: tuple[str, ...]
    role: str
    """What a row is, in words."""


@dataclass(frozen=True)
class LeftOut:
    table: str
    column: str | None
    reason: str


@dataclass(frozen=True, repr=False)
class Draft(Displayable):
    text: str | None
    """The schema file. Evidence that is already facts has none."""
    predicates: tuple[DraftPredicate, ...]
    tables: tuple[DraftTable, ...] = ()
    left_out: tuple[LeftOut, ...] = ()
    inputs: tuple[object, ...] = ()

    def write(self, path: PathLike) -> None:
        if self.text is None:
            raise InputError("This data holds facts already, and needs no schema file. Leave out -o.")
        write_text(path, self.text, self.inputs)

    def sharing_columns(self, name: str) -> tuple[str, ...]:
        """The other predicates that are read from a column of `name`, and so may give it away."""
        own = {
            column for predicate in self.predicates if predicate.name == name for column in predicate.columns
        }
        return tuple(
            other.name for other in self.predicates if other.name != name and own & set(other.columns)
        )

    def to_dict(self) -> dict[str, Any]:
        def listed(items: tuple[Any, ...]) -> list[dict[str, Any]]:
            return [{k: list(v) if isinstance(v, tuple) else v for k, v in asdict(i).items()} for i in items]

        parts = {"predicates": self.predicates, "tables": self.tables, "left_out": self.left_out}
        return {name: listed(items) for name, items in parts.items()} | {"schema": self.text}

    def display(self) -> Display:
        rows = [
            (f"{p.name}({', '.join(p.types)})", p.facts, p.kind or "", ", ".join(p.columns))
            for p in self.predicates
        ]
        width = 4 if self.tables else 2
        notes = [] if rows else ["There are no predicates."]
        return Display(("predicate", "facts", "kind", "from")[:width], [row[:width] for row in rows], notes)

    def _displays(self) -> list[Display]:
        tables = Display(("table", "rows", "a row is"), [(t.name, t.rows, t.role) for t in self.tables])
        omitted = [(".".join(filter(None, (item.table, item.column))), item.reason) for item in self.left_out]
        parts = (tables, self.display(), Display(("left out", "why"), omitted))
        return [part for part in parts if part.rows or part.notes]

    def __repr__(self) -> str:
        return "\n\n".join(part.text() for part in self._displays())

    def _repr_html_(self) -> str:
        return "".join(part.html() for part in self._displays())
