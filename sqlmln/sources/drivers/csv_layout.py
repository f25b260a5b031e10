"""Where the table stands in a CSV file: its separator, and the title lines above it."""

import csv
import gzip
import io
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO

from sqlmln.errors import InputError, Place

_SAMPLE_CHARACTERS = 1 << 18
_MOST_TITLE_ROWS = 20
# On a tie the first wins: "1,5;2,5" has decimal commas.
_SEPARATORS = "\t;|,"


@dataclass(frozen=True, eq=False)
class Layout:
    path: Path
    separator: str
    rows: list[list[str]]
    """The table's first rows, trimmed, its header among them. None is empty, and all are `width` long."""
    line: int
    """How many lines stand above the table."""
    second_line: int
    """How many lines stand above the table's second row."""

    @property
    def width(self) -> int:
        return len(self.rows[0])

    @cached_property
    def values(self) -> frozenset[str]:
        """The cells below the first row."""
        return frozenset(cell for row in self.rows[1:] for cell in row if cell)


@dataclass(frozen=True)
class _Record:
    cells: list[str]
    start: int
    end: int

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


def open_csv(path: Path) -> IO[str]:
    if path.suffix.lower() == ".gz":
        return gzip.open(path, "rt", encoding="utf-8-sig", newline="")
    return path.open(encoding="utf-8-sig", newline="")


def find_layout(path: Path) -> Layout | None:
    """Read the start of a file. None means that it is empty."""
    place = Place(str(path))
    try:
        with open_csv(path) as file:
            text = file.read(_SAMPLE_CHARACTERS) + file.readline(_SAMPLE_CHARACTERS * 64)
    except UnicodeDecodeError:
        raise InputError("is not UTF-8 text. Save it as CSV UTF-8.", place) from None
    except (OSError, EOFError) as error:
        raise InputError(f"can't be read: {error}. Check the file.", place) from None
    if "\0" in text:
        raise InputError("is not UTF-8 text. Save it as CSV UTF-8.", place)

    stated = text[4] if text[:4].lower() == "sep=" and text[4:5].strip("\r\n") else None  # Excel's hint
    readings = {separator: _records(text, separator) for separator in stated or _SEPARATORS}
    separator = max(readings, key=lambda separator: _regularity(readings[separator]))
    if not stated and _regularity(readings[separator]) < 0.5:
        separator = ","
    records = readings[separator][bool(stated) :]
    if not records:
        return None
    records = records[_title_rows(records) :]
    width = max(len(records[0].cells), _usual([len(record.cells) for record in records]))
    rows = [(record.cells + [""] * width)[:width] for record in records]
    return Layout(path, separator, rows, records[0].start, records[0].end)


def _records(text: str, separator: str) -> list[_Record]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    records, start = [], 0
    try:
        for cells in reader:
            if any(trimmed := [cell.strip() for cell in cells]):
                records.append(_Record(trimmed, start, reader.line_num))
            start = reader.line_num
    except csv.Error:  # A very long cell ends the sample.
        pass
    return records


def _usual(counts: list[int]) -> int:
    return max(Counter(counts).items(), key=lambda item: item[::-1])[0]


def _regularity(records: list[_Record]) -> float:
    """The share of rows that have the usual number of cells, of those that a table of them would hold."""
    widths = [len(record.cells) for record in records]
    split = [width for width in widths if width > 1]
    if not split:
        return 0.0
    usual = _usual(split)
    first = widths.index(usual)
    below = widths[first:]
    if first > _MOST_TITLE_ROWS or (first and len(below) == 1):
        return 0.0
    # Passing rows over costs a little, or decimal commas would win by making a title of the header.
    return below.count(usual) / len(below) - 0.01 * first


def _title_rows(records: list[_Record]) -> int:
    """How many rows come before the first that is as wide and as full as a table's."""
    head = records[: _MOST_TITLE_ROWS * 10]
    width = _usual([len(record.cells) for record in head[len(head) // 2 :]])
    filled = max(record.filled for record in head)
    for index, record in enumerate(head[:_MOST_TITLE_ROWS]):
        if width == 1:
            # Only an empty line below it, or a comment's mark, tells a title from a lone column's name.
            apart = [i for i in range(min(3, len(head) - 2)) if head[i + 1].start > head[i].end]
            titled = (
                any(index <= i for i in apart) and " " in record.cells[0] and " " not in head[-1].cells[0]
            )
            if len(record.cells) == 1 and not titled and not record.cells[0].startswith("# "):
                return index
        elif record.cells[0].startswith("# ") and len(record.cells) != width:
            continue
        elif len(record.cells) >= max(2, width - 1) and (
            record.filled > filled / 2 or _is_pandas_header(record)
        ):
            return index
    return 0


def _is_pandas_header(record: _Record) -> bool:
    """pandas leaves its index unnamed."""
    return not record.cells[0] and all(record.cells[1:])
