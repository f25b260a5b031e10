"""Whether the first row of a CSV file names its columns. A wrong guess would lose a fact, or invent one."""

import re
from collections import Counter
from dataclasses import dataclass

from sqlmln.errors import InputError, Place
from sqlmln.sources.drivers.csv_layout import Layout
from sqlmln.sources.drivers.csv_values import is_missing, is_number_or_date
from sqlmln.sources.drivers.words import singular, words

_COLUMN_WORDS = frozenset(
    """id key code name type kind class label category value status title description text word tag date
    from to source target src dst parent child subject object person people friend user customer item product
    truth world arg argument col column""".split()  # noqa: SIM905
)


@dataclass(frozen=True)
class Neighbours:
    """What the rest of the folder can tell."""

    tables: list[str]
    layouts: list[Layout]


def has_header(layout: Layout, neighbours: Neighbours, *, expected: bool) -> bool:
    """Weigh the signs, strongest first. If a header is `expected`, only clear signs tell against it."""
    first = layout.rows[0]
    columns = [[row[i] for row in layout.rows[1:] if not is_missing(row[i])] for i in range(layout.width)]
    pairs = [(cell, values) for cell, values in zip(first, columns, strict=True) if not is_missing(cell)]
    texts = [(cell, values) for cell, values in pairs if not is_number_or_date(cell)]

    if len(first) > 2 and first == [str(i) for i in range(len(first))]:  # pandas numbers unnamed columns
        return not all(cell in values for cell, values in pairs)
    if not texts:
        return False
    recurs = [cell in layout.values for cell, _ in texts]
    has_numbers = len(texts) < len(pairs)
    if expected:
        return not all(cell in values for cell, values in texts) and not (has_numbers and _alike(texts))
    if not has_numbers and any(values and all(map(is_number_or_date, values)) for _, values in texts):
        return True
    if all(recurs):
        return False
    if any(_is_column_name(cell, values, neighbours) for cell, values in texts):
        return True
    known = any(cell in other.values for cell, _ in texts for other in neighbours.layouts)
    if has_numbers or (_alike(texts) and (known or any(recurs))):
        return False
    if any(_stands_out(cell, values) for cell, values in texts):
        return True
    if known or any(recurs) or all(re.search(r"\d", cell) and values for cell, values in texts):
        return False
    raise InputError(
        f"{layout.separator.join(first)!r} may be a header or the first row of data. Begin the file with a "
        "header that has a name such as id, name or person_id.",
        Place(str(layout.path), layout.line + 1),
    )


def refuse_units_and_totals(layout: Layout, last: list[str]) -> None:
    """Refuse a spreadsheet's row of units below the header, or of totals at the end: neither is a case."""
    middle = layout.rows[2:-1]
    numeric = [
        i
        for i in range(layout.width)
        if (values := [row[i] for row in middle if not is_missing(row[i])])
        and all(map(is_number_or_date, values))
    ]
    if not numeric:
        return
    second = layout.rows[1]
    has_units = any(not is_missing(second[i]) for i in numeric) and not any(map(is_number_or_date, second))
    if has_units and (not second[0] or second[0][0] in "(["):
        raise InputError(
            "the row below the header holds units, not data. Remove it.", Place(str(layout.path))
        )
    is_total = re.fullmatch(r"(grand |sub)?(totals?|sum):?", last[0], re.IGNORECASE)
    if is_total and all(row[0] != last[0] for row in middle) and ("" in last or 0 in numeric):
        raise InputError(
            f"the last row, {last[0]}, holds totals, not data. Remove it.", Place(str(layout.path))
        )


def _is_column_name(cell: str, values: list[str], neighbours: Neighbours) -> bool:
    """Whether it ends as column names do, and the values below it don't (user_1, user_2, …)."""

    def noun(text: str) -> str:
        return singular(next((word for word in reversed(words(text)) if not word.isdigit()), ""))

    nouns = _COLUMN_WORDS | {noun(table) for table in neighbours.tables}
    is_known = any(cell in other.values for other in neighbours.layouts)
    return noun(cell) in nouns and not is_known and all(noun(value) != noun(cell) for value in values)


def _shape(text: str) -> tuple[bool, bool]:
    return text[0].islower(), any(character.isdigit() for character in text)


def _alike(pairs: list[tuple[str, list[str]]]) -> bool:
    """Whether each cell looks like some value below it."""
    return all(
        _shape(cell) in map(_shape, values) and not all(map(is_number_or_date, values))
        for cell, values in pairs
    )


def _stands_out(cell: str, values: list[str]) -> bool:
    """Whether it is spelt unlike its column, or is the only thing there that is not repeated."""
    if not values or cell in values:
        return False
    return _shape(cell) not in map(_shape, values) or (len(values) > 5 and min(Counter(values).values()) > 1)
