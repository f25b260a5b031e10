"""The constants of one type, and their integer codes."""

import json
from collections.abc import Iterable
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sqlglot import exp

from sqlmln.sources import trees
from sqlmln.sources.keys import key_text
from sqlmln.sources.trees import column, named, select
from sqlmln.sources.workspace import Workspace
from sqlmln.sql.evidence import Relation

KEY, TEXT, NUMBER = "key", "text", "number"
_MOST_FETCHED_WHOLE = 20_000


class Dictionary:
    """A table of (`key`, `text`, `number`), where `number` is the constant's value if it is an integer.

    The data's constants have the keys from 0 to `size` - 1, integers first. A model's own are added
    after them, and keep their keys.
    """

    def __init__(self, space: Workspace, type_name: str, entries: exp.Query, key_type: str) -> None:
        self._space, self.key_type = space, key_type
        self.relation = space.relation(f"{type_name} names", entries, (KEY, TEXT), has_worlds=False)
        self.size = self.relation.rows
        self._codes: dict[str, int] = {}
        self._added: list[str] = []

    def codes(self, texts: Iterable[str]) -> list[int]:
        """The code of each constant. One that is new gets the next code."""
        texts = list(texts)
        missing = [text for text in dict.fromkeys(texts) if text not in self._codes]
        if missing and len(self._codes) < self.relation.rows:
            few = self.size <= _MOST_FETCHED_WHOLE
            where = [] if few else [column(TEXT).isin(query=select([TEXT], _listed(missing)))]
            self._codes.update(self._space.fetch(select([TEXT, KEY], self.relation.source, where)))
        if new := [text for text in missing if text not in self._codes]:
            self._add(new)
        return [self._codes[text] for text in texts]

    def decode(self, codes: ArrayLike) -> NDArray[np.object_]:
        indices = np.asarray(codes, dtype=np.intp)
        if self._added and (indices >= self.size).any():
            return np.concatenate([self.texts, np.array(self._added, dtype=object)])[indices]
        return self.texts[indices]

    @cached_property
    def texts(self) -> NDArray[np.object_]:
        """The data's constants, by code."""
        query = trees.ordered(select([TEXT], self.relation.source, [column(KEY) < self.size]), [KEY])
        return np.array([text for (text,) in self._space.fetch(query)], dtype=object)

    def in_order(self) -> list[str]:
        """The data's constants, integers first and by value."""
        query = trees.ordered(select([TEXT], self.relation.source, [column(KEY) < self.size]), [NUMBER, TEXT])
        return [text for (text,) in self._space.fetch(query)]

    @cached_property
    def non_integer(self) -> str | None:
        """One of the data's constants that is no integer."""
        where = [column(KEY) < self.size, trees.is_null(column(NUMBER))]
        found: str | None = self._space.fetch(
            select([exp.Min(this=column(TEXT))], self.relation.source, where)
        )[0][0]
        return found

    def original(self) -> Relation:
        """(`code`, `key`), with keys of the source's own type if that can hold them all, or else text."""
        key: exp.Expr = exp.TryCast(this=column(TEXT), to=exp.DataType.build(self.key_type, dialect="duckdb"))
        changed = exp.NullSafeNEQ(this=key_text(key, self.key_type, "duckdb"), expression=column(TEXT))
        if self._space.count(select([KEY], self.relation.source, [column(KEY) < self.size, changed])):
            key = column(TEXT)
        query = select([named(column(KEY, "t"), "code"), named(key, KEY)], self.relation.source)
        return Relation(self.relation.name, query, ("code", KEY), self.relation.rows)

    def _add(self, texts: list[str]) -> None:
        old = self.relation
        values = [column("position") + (old.rows - 1), column(TEXT), _as_number(column(TEXT))]
        self._space.run(exp.Insert(this=old.source.copy(), expression=select(values, _listed(texts))))
        self._codes.update(zip(texts, range(old.rows, old.rows + len(texts)), strict=True))
        self._added += texts
        self.relation = Relation(old.name, old.source, old.columns, old.rows + len(texts))


def number_constants(keys: exp.Query, name: str, are_integers: bool) -> exp.Query:
    """A dictionary's entries for the distinct keys in the column `name`."""
    text = trees.cast(column(name, "t"), "TEXT")
    number = trees.cast(column(name, "t"), "BIGINT") if are_integers else _as_number(column(name, "t"))
    order = [exp.Ordered(this=column(by)) for by in ((NUMBER,) if are_integers else (NUMBER, TEXT))]
    code = trees.cast(exp.Window(this=exp.RowNumber(), order=exp.Order(expressions=order)) - 1, "INT")
    return select([named(code, KEY), TEXT, NUMBER], select([named(text, TEXT), named(number, NUMBER)], keys))


def no_constants() -> exp.Query:
    return trees.no_rows([(KEY, "INT"), (TEXT, "TEXT"), (NUMBER, "BIGINT")])


def unnested(values: Iterable[str] | Iterable[int], sql_type: str) -> exp.Expr:
    """A long list as one literal, which is far quicker to build and to parse than VALUES."""
    as_json = trees.cast(trees.string(json.dumps(list(values))), "JSON")
    return exp.Anonymous(this="unnest", expressions=[trees.cast(as_json, f"ARRAY<{sql_type}>")])


def _listed(texts: list[str]) -> exp.Select:
    positions = unnested(range(1, len(texts) + 1), "INT")
    return exp.Select(expressions=[named(unnested(texts, "TEXT"), TEXT), named(positions, "position")])


def _as_number(text: exp.Expr) -> exp.Expr:
    number = exp.TryCast(this=text.copy(), to=exp.DataType.build("BIGINT"))
    return exp.If(this=trees.equal(trees.cast(number.copy(), "TEXT"), text.copy()), true=number)
