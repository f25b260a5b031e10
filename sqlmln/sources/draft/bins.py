"""Quantile bins with round edges, readable names and open ends."""

import datetime
import math
from decimal import Decimal
from itertools import accumulate, pairwise
from typing import Any

from sqlmln.sources.draft.sketch import Sketch
from sqlmln.sources.draft.writer import Writer

_BINS = 4
_SLACK = 0.03
"""The share of the rows by which an edge may move to become round."""


def find_edges(sketch: Sketch) -> list[Any]:
    """The value at which each bin but the first begins. No bin is empty."""
    slices, total = sketch.slices, sketch.filled
    below = [0, *accumulate(part.rows for part in slices)]
    cuts = range(1, len(slices))
    edges = set()
    for share in (k / _BINS for k in range(1, _BINS) if cuts):
        best = min(cuts, key=lambda cut: abs(below[cut] / total - share))
        slack = min(_SLACK * total, below[best] / 2, (total - below[best]) / 2)
        near = [cut for cut in cuts if abs(below[cut] - below[best]) <= slack]
        low, high = slices[near[0] - 1].high, slices[near[-1]].low
        edges.add(_round_date(low, high) if sketch.kind == "date" else _round_number(low, high))
    return sorted(edge for edge in edges if edge is not None)


def binned(writer: Writer, sketch: Sketch, edges: list[Any], *, null_is_least: bool = False) -> str:
    """The CASE expression that names each value's bin."""
    value, names = sketch.value, [writer.literal(name) for name in _names(sketch, edges)]
    literals = [writer.literal(edge) if isinstance(edge, str) else _number(edge) for edge in edges]
    if null_is_least:
        arms = [f"WHEN {value} >= {edge} THEN {name}" for edge, name in zip(literals, names[1:], strict=True)]
        arms = [*reversed(arms), f"ELSE {names[0]}"]
    else:
        arms = [f"WHEN {value} < {edge} THEN {name}" for edge, name in zip(literals, names, strict=False)]
        arms.append(f"WHEN {value} >= {literals[-1]} THEN {names[-1]}")
    return "CASE " + "\n             ".join(arms) + " END"


def _names(sketch: Sketch, edges: list[Any]) -> list[str]:
    if sketch.kind == "date":
        length = next(
            n for n, end in ((4, "-01-01"), (7, "-01"), (10, "")) if all(e.endswith(end) for e in edges)
        )
        eves = [str(datetime.date.fromisoformat(edge) - datetime.timedelta(days=1)) for edge in edges[1:]]
        spans = [dict.fromkeys((a[:length], b[:length])) for a, b in zip(edges, eves, strict=False)]
        return [f"before {edges[0][:length]}", *map(" to ".join, spans), f"{edges[-1][:length]} or later"]
    if sketch.kind == "integer":
        middle = [str(a) if b == a + 1 else f"{a} to {b - 1}" for a, b in pairwise(edges)]
        first = "0" if edges[0] == 1 and sketch.span[0] == 0 else f"under {edges[0]}"
    else:
        middle = [f"{_number(a)} to under {_number(b)}" for a, b in pairwise(edges)]
        first = f"under {_number(edges[0])}"
    return [first, *middle, f"{_number(edges[-1])} or more"]


def _number(value: int | Decimal) -> str:
    return f"{Decimal(value):f}" if abs(Decimal(value).adjusted()) < 20 else str(value)


def _round_number(low: float, high: float) -> int | Decimal | None:
    """The roundest number above `low` and at most `high`."""
    if not math.isfinite(low) or not math.isfinite(high):
        return None
    # Decimal edges must not fall where rounding to binary would decide a comparison.
    least, most = Decimal(repr(low)), Decimal(repr(high))
    top = max(abs(least), abs(most)).adjusted() + 1
    for power in range(top, top - 20, -1):
        for step in (Decimal(10) ** power, Decimal(10) ** power / 2):
            edge = round((least + most) / 2 / step) * step
            edge += step if edge <= least else 0
            if least < edge <= most:
                return int(edge) if edge == int(edge) else edge.normalize()
    return None


def _round_date(low: str, high: str) -> str | None:
    """The first day of a year, or else of a month, after `low` and not after `high`; or else a day midway."""
    try:
        first, last = (datetime.date.fromisoformat(text[:10]) for text in (low, high))
    except ValueError:  # infinity, or SQLite's 0000-00-00
        return None
    middle = last - (last - first) / 2
    days = (
        middle.replace(month=1, day=1),
        last.replace(month=1, day=1),
        middle.replace(day=1),
        last.replace(day=1),
    )
    return next((day.isoformat() for day in (*days, middle, last) if first < day <= last), None)
