"""What a column holds, from one aggregate statement that returns about a hundred rows."""

import math
import re
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

from sqlmln.sources.draft.writer import Writer
from sqlmln.sources.drivers.source import Column, Kind

_SLICES = 100
_FEWEST_NUMBERS = 20
_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d.*)?", re.ASCII)
_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d+)?", re.ASCII)

# The distinct values in order, one a slice if they are few, and otherwise in slices of equal weight.
_SKETCH = f"""
SELECT MIN(v), MAX(v), SUM(n), COUNT(*) FROM (
    SELECT v, n, COUNT(*) OVER () AS kinds, SUM(n) OVER () AS total,
           (SUM(n) OVER (ORDER BY v ROWS UNBOUNDED PRECEDING) - n) * {_SLICES} AS below
    FROM (SELECT v, COUNT(*) AS n FROM (SELECT {{value}} AS v FROM {{table}}) AS a
          WHERE v IS NOT NULL GROUP BY v) AS b
) AS c
GROUP BY CASE WHEN kinds <= {_SLICES} THEN below ELSE below - below % total END ORDER BY MIN(below)"""


@dataclass(frozen=True)
class Slice:
    low: Any
    high: Any
    rows: int
    distinct: int


@dataclass(frozen=True)
class Sketch:
    kind: Kind
    """What the values are, whatever type is declared. Whole numbers are integers, and times are dates."""
    value: str
    """SQL for the values: the column, with NULL for what stands for none."""
    slices: tuple[Slice, ...]

    @property
    def filled(self) -> int:
        return sum(part.rows for part in self.slices)

    @property
    def distinct(self) -> int:
        return sum(part.distinct for part in self.slices)

    @property
    def samples(self) -> list[Any]:
        """All the values if they are few, and otherwise an even spread."""
        return [part.low for part in self.slices]

    @property
    def span(self) -> tuple[Any, Any]:
        return self.slices[0].low, self.slices[-1].high

    @property
    def is_prose(self) -> bool:
        texts = self.samples if self.kind == "text" else []
        return sum(len(text) > 80 or len(text.split()) > 5 for text in texts) > len(texts) / 2

    @property
    def stray_text(self) -> str | None:
        """Where a few words spoil a column of numbers, one of them."""
        texts = _ends(self) if self.kind == "text" and self.distinct > _FEWEST_NUMBERS else []
        words = [text for text in texts if not text.lstrip("-").replace(".", "", 1).isdigit()]
        return str(words[0]) if 0 < len(words) <= len(texts) / 10 else None


def take_sketch(writer: Writer, table: str, column: Column) -> Sketch:
    name, kind = writer.name(column.name), column.kind

    def read(value: str, probe: str = "{}") -> Sketch:
        return Sketch(kind, value, _slices(writer, table, probe.replace("{}", value)))

    if writer.dialect == "sqlite":
        sketch = read(name)
        types = {type(value) for value in _ends(sketch)}
        if bytes in types:
            return replace(sketch, kind="other")
        if str in types and len(types) > 1:
            words = sum(part.distinct for part in sketch.slices if isinstance(part.high, str))
            if words <= 3 and kind != "text":  # such as '' and 'n/a' among numbers
                sketch = read(f"CASE WHEN TYPEOF({name}) <> 'text' THEN {name} END")
            else:
                sketch = read(f"CAST({name} AS TEXT)")
    elif kind == "boolean":
        return read(name, "CAST({} AS INTEGER)")
    elif kind in ("date", "timestamp"):
        sketch = read(name, "CAST(CAST({} AS DATE) AS TEXT)")
        return replace(sketch, kind="date")
    else:
        sketch = read(name, "CAST({} AS TEXT)" if kind == "text" else "{}")
        if any(isinstance(value, float) and math.isnan(value) for value in _ends(sketch)):
            sketch = read(f"NULLIF({name}, 'NaN')")

    if "" in sketch.samples:
        sketch = read(f"NULLIF({sketch.value}, '')")
    values = _ends(sketch)
    if not any(isinstance(value, str) for value in values):
        return replace(sketch, kind="integer" if all(isinstance(value, int) for value in values) else "real")
    return replace(sketch, kind="date" if all(_DATE.fullmatch(value) for value in values) else "text")


def as_numbers(writer: Writer, table: str, sketch: Sketch) -> Sketch | None:
    """The sketch of text that holds only numbers, as a file imported without types does."""
    if sketch.kind != "text" or not all(_NUMBER.fullmatch(value) for value in _ends(sketch)):
        return None
    value = {
        "sqlite": f"CAST({sketch.value} AS REAL)",
        "postgres": f"CAST(SUBSTRING({sketch.value} FROM '^-?[0-9]+[.]?[0-9]*$') AS DOUBLE PRECISION)",
    }.get(writer.dialect, f"TRY_CAST({sketch.value} AS DOUBLE)")
    return sketch_numbers(writer, table, value)


def sketch_numbers(writer: Writer, table: str, value: str) -> Sketch:
    slices = _slices(writer, table, value)
    return Sketch("integer" if all(isinstance(part.low, int) for part in slices) else "real", value, slices)


def _slices(writer: Writer, table: str, value: str) -> tuple[Slice, ...]:
    rows = writer.fetch(_SKETCH.format(value=value, table=table))
    return tuple(Slice(_plain(low), _plain(high), int(n), int(kinds)) for low, high, n, kinds in rows)


def _ends(sketch: Sketch) -> list[Any]:
    return [value for part in sketch.slices for value in (part.low, part.high)]


def _plain(value: Any) -> Any:
    if isinstance(value, float | Decimal):
        return int(value) if math.isfinite(value) and value == int(value) else float(value)
    return value
