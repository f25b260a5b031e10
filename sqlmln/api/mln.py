"""A Markov logic network, as users hold it."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from sqlmln.files import PathLike, write_text
from sqlmln.logic.model import Model, Predicate
from sqlmln.logic.parse import ModelText
from sqlmln.logic.write import format_model

if TYPE_CHECKING:
    from sqlmln.api.answer import Answer
    from sqlmln.api.binding import Names
    from sqlmln.api.database import Database
    from sqlmln.api.scoring_table import Written


class MLN:
    """Weighted formulas. `MLN(text)` parses them, and `MLN.read(path)` reads a file.

    Syntax is checked at once. Names and types are checked when the model meets a database, whose schema may
    declare its predicates.
    """

    def __init__(self, source: str | ModelText | Model, inputs: Sequence[object] = ()) -> None:
        self._source = ModelText([("<model>", source)]) if isinstance(source, str) else source
        self.inputs = tuple(inputs)
        """The files that it came from, which `write` won't replace."""

    @classmethod
    def read(cls, *paths: PathLike) -> MLN:
        """The model in a file, or in several that are read as one."""
        return cls(ModelText.read(paths), paths)

    @property
    def schema(self) -> str | None:
        """The text of the schema file that it was learned with."""
        return self._source.schema

    def resolve(self, known: Mapping[str, Predicate] | None = None) -> Model:
        """The checked model, given the predicates that a schema declares."""
        return self._source if isinstance(self._source, Model) else self._source.resolve(known or {})

    def infer(self, database: Database, query: Names = None, **options: Any) -> Answer:
        """The probabilities of the `query` predicates' unknown atoms. docs/inference.md has the options."""
        from sqlmln.api.inference import infer

        return infer(self, database, query=query, **options)

    def infer_to_table(self, database: Database, name: str, query: Names = None, **options: Any) -> Written:
        """Write the probabilities to a table of the database. On a server, no row passes through Python."""
        from sqlmln.api.scoring_table import infer_to_table

        return infer_to_table(self, database, name, query=query, **options)

    def to_sql(self, database: Database, query: Names = None, **options: Any) -> str:
        """One SELECT over the database's own tables that gives the same probabilities as `infer`."""
        from sqlmln.api.inference import infer_sql

        return infer_sql(self, database, query=query, **options)

    def write(self, path: PathLike) -> None:
        """Write a `.mln` file that loads again with nothing lost."""
        write_text(path, str(self), self.inputs)

    def __str__(self) -> str:
        return format_model(self.resolve())


ModelLike = MLN | PathLike | Iterable[PathLike]
"""A model, or the path of its file, or the paths of several."""


def as_mln(model: ModelLike) -> MLN:
    if isinstance(model, MLN):
        return model
    return MLN.read(model) if isinstance(model, str | os.PathLike) else MLN.read(*model)
