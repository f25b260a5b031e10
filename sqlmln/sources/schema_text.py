"""A schema file, and what can be told from it without its database."""

import re
from contextlib import suppress
from dataclasses import dataclass

from sqlglot import exp

from sqlmln.errors import InputError
from sqlmln.files import PathLike, read_text
from sqlmln.logic.model import Predicate
from sqlmln.sources.saved import SavedFile
from sqlmln.sources.schema import View, parse_schema
from sqlmln.sources.views import map_columns


@dataclass(frozen=True)
class SchemaText:
    text: str
    file: str
    """What messages call it."""
    remembered: bool = False
    """Whether it comes from a learned model, and not from the user."""

    @staticmethod
    def of(schema: PathLike) -> "SchemaText":
        """`schema` is a path, or the text itself."""
        if isinstance(schema, str) and re.search(r"(?i)\bcreate\s+(\w+\s+){0,3}view\s", schema):
            return SchemaText(schema, "the schema")
        return SchemaText(read_text(schema), str(schema))

    def declarations(self) -> dict[str, Predicate]:
        """The predicates whose columns it names."""
        spellings: dict[str, str] = {}
        return {
            view.name: Predicate(view.name, map_columns(view, view.columns, spellings).types)
            for view in self._predicate_views()
            if view.columns
        }

    def is_over(self, file: SavedFile) -> bool:
        """Whether it reads a loaded file's own views, rather than the data that was loaded."""
        if self.text == file.schema_text:
            return False
        views = self._predicate_views()
        if any(view.name not in file.predicates for view in views):
            return True
        read = {table.name.lower() for view in views for table in view.query.find_all(exp.Table)}
        return bool(read) and not self.remembered and read <= {name.lower() for name in file.predicates}

    def _predicate_views(self) -> list[View]:
        """Only the database could say which dialect they are in, so the first that fits is taken."""
        for dialect in ("postgres", "sqlite"):
            with suppress(InputError):
                return self._parse(dialect)
        return self._parse("duckdb")

    def _parse(self, dialect: str) -> list[View]:
        return [view for view in parse_schema(self.text, self.file, dialect) if view.kind == "predicate"]
