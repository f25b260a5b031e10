"""How a column's values become integers. A model keeps its coding, and applies it again to new data."""

import math
import unicodedata
from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

from sqlmln.errors import InputError, suggest
from sqlmln.sources.spelling import lookalike_notes

MISSING = -1
UNSEEN = -2


@dataclass(frozen=True)
class Column:
    """A categorical column, in which `values[i]` has the code i.

    A binned column has `edges`: a number's code is how many of them are at or below it.
    """

    name: str
    values: tuple[str, ...]
    edges: tuple[float, ...] | None = None

    @classmethod
    def of_values(cls, name: str, values: Iterable[str]) -> "Column":
        """A column whose codes follow the order of its values: by size if all are numbers."""
        ordered = sorted(set(values))
        if all(number(value) is not None for value in ordered):
            ordered.sort(key=float)
        return cls(name, tuple(ordered))

    @classmethod
    def of_edges(cls, name: str, edges: Sequence[float]) -> "Column":
        bounds = [repr(float(edge)).removesuffix(".0") for edge in edges]
        inner = [f"{low}..{high}" for low, high in pairwise(bounds)]
        values = (f"<{bounds[0]}", *inner, f">={bounds[-1]}") if bounds else ("any",)
        return cls(name, values, tuple(edges))

    def code(self, value: object) -> int:
        """The code of a value, MISSING for None or NaN, and UNSEEN for a value that the column lacks.

        Sources spell one value in several ways (True and true, 1 and 1.0), so another spelling is taken
        where it fits one value only.
        """
        if value is None or (isinstance(value, float) and math.isnan(value)):
            return MISSING
        text = str(value)
        if text in self._codes:
            return self._codes[text]
        if self.edges is None:
            return self._loose_codes.get(_loose(text), UNSEEN)
        size = number(text)
        return UNSEEN if size is None else bisect_right(self.edges, size)

    @cached_property
    def _codes(self) -> dict[str, int]:
        return {value: code for code, value in enumerate(self.values)}

    @cached_property
    def _loose_codes(self) -> dict[str, int]:
        codes: dict[str, int] = {}
        for code, key in enumerate(map(_loose, self.values)):
            codes[key] = UNSEEN if key in codes else code
        return codes


@dataclass(frozen=True)
class Coding:
    """The columns of a table, in order."""

    columns: tuple[Column, ...]

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)

    @cached_property
    def sizes(self) -> tuple[int, ...]:
        """How many values each column has."""
        return tuple(len(column.values) for column in self.columns)

    def index(self, name: str) -> int:
        return find_column(name, self.names)

    def notes(self) -> list[str]:
        """What a reader of a result should know about the coding."""
        binned = [column.name for column in self.columns if column.edges is not None]
        notes = [note for column in self.columns for note in lookalike_notes(column.name, column.values)]
        return [f"Binned at quantiles: {', '.join(binned)}.", *notes] if binned else notes

    def to_dict(self) -> dict[str, Any]:
        """The coding as JSON values. The file that holds it carries the format version."""
        return {
            "columns": [
                {"name": column.name, "values": list(column.values)}
                | ({} if column.edges is None else {"edges": list(column.edges)})
                for column in self.columns
            ]
        }

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Coding":
        """Raises ValueError or TypeError for anything that `to_dict` could not have given."""
        columns = []
        for column in stored["columns"]:
            name, values = column["name"], tuple(column["values"])
            edges = tuple(map(float, column["edges"])) if "edges" in column else None
            texts = all(isinstance(text, str) for text in (name, *values))
            if not texts or len(set(values)) < len(values) or not edges_fit(edges, values):
                raise ValueError
            columns.append(Column(name, values, edges))
        if len({column.name for column in columns}) < len(columns):
            raise ValueError
        return cls(tuple(columns))


def edges_fit(edges: Sequence[float] | None, values: Sequence[str]) -> bool:
    """Whether there are no edges, or rising ones that part these bins."""
    rising = all(low < high for low, high in pairwise([-math.inf, *(edges or ()), math.inf]))
    return edges is None or (rising and len(edges) == len(values) - 1)


def match_column(name: str, names: Sequence[str]) -> int | None:
    """The position of a name, in any letter case if only one fits."""
    if name in names:
        return names.index(name)
    fits = [position for position, other in enumerate(names) if other.lower() == str(name).lower()]
    return fits[0] if len(fits) == 1 else None


def find_column(name: str, names: Sequence[str]) -> int:
    position = match_column(name, names)
    if position is None:
        raise InputError(f"There is no column {name}. {suggest(str(name), names)}")
    return position


def number(text: str) -> float | None:
    """The number that a text spells, if any."""
    try:
        value = float(text)
    except ValueError:
        return None
    # Python reads 1_2 as twelve.
    return None if math.isnan(value) or "_" in text else value


def _loose(text: str) -> str:
    lower = text.strip().lower()
    if lower in ("false", "true"):
        return "1" if lower == "true" else "0"
    if "." in text and "e" not in lower and number(text) is not None:
        return text.strip().rstrip("0").removesuffix(".")
    # pandas holds a date as a timestamp, and macOS may write an accent apart from its letter.
    return unicodedata.normalize("NFC", text.removesuffix(" 00:00:00"))
