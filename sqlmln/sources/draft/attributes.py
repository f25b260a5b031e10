"""What to make of a column that is no key: a flag, a category, bins, or nothing."""

from dataclasses import dataclass
from typing import Literal

from sqlmln.sources.draft.bins import binned, find_edges
from sqlmln.sources.draft.flags import flag_values, truth
from sqlmln.sources.draft.names import KEY_WORDS, is_unnamed, looks_like_key, vocabulary
from sqlmln.sources.draft.outline import Field
from sqlmln.sources.draft.sketch import Sketch, as_numbers
from sqlmln.sources.drivers.words import singular, words

_FEW_VALUES = 50
_MOST_VALUES = 1000
_FEW_CODES = 12
_CODES = KEY_WORDS - vocabulary("no nr num number") | vocabulary(
    "type kind status state class category group segment region district zone zip postcode zipcode "
    "label cluster"
)
_AMOUNTS = vocabulary(
    "n num count total amount quantity qty price cost fee charge salary income balance revenue age size "
    "length weight height duration tenure day hour minute second"
)
_PERSONAL = vocabulary(
    "email phone fax mobile address street password ssn surname firstname lastname forename"
)


@dataclass(frozen=True)
class Attribute:
    kind: Literal["flag", "category", "bins"]
    sql: str
    note: str = ""


def read_attribute(field: Field) -> Attribute | str:
    """The attribute that a column gives, or the reason why it gives none."""
    sheet, writer = field.sheet, field.sheet.writer
    name = [singular(word) for word in words(field.name)]
    if field.column.problem:
        return field.column.problem
    if field.kind == "other":
        return f"its type, {field.column.type}, has no categories or bins"
    if not sheet.rows:
        return Attribute("flag", field.sql) if field.kind == "boolean" else "the table is empty"
    sketch = field.sketch
    if sketch.kind == "other":
        return "binary data"
    is_amount = bool(_AMOUNTS.intersection(name)) and name[-1] not in _CODES
    is_flag = flag_values(sketch) and not (
        sketch.kind == "integer" and name[-1:] in (["count"], ["quantity"])
    )
    if field.kind == "boolean" and (is_flag or not sketch.filled):
        return Attribute("flag", truth(writer, sketch), _unknown(sketch, sheet.rows))
    if not sketch.filled:
        return "it has no values"
    if is_flag and (sketch.distinct > 1 or sketch.filled < sheet.rows):
        return Attribute("flag", truth(writer, sketch), _unknown(sketch, sheet.rows))
    if sketch.distinct == 1:
        return "it has one value throughout"
    is_name = name[-1:] == ["name"] and name[0] in ("first", "last", "given", "family", "middle", "full")
    if sketch.kind == "text" and name and (name[-1] in _PERSONAL or is_name) and sketch.distinct > _FEW_CODES:
        return "personal details"

    is_code = bool(name) and name[-1] in _CODES
    if not is_code and sketch.stray_text:
        return f"numbers mixed with text, such as {sketch.stray_text[:24]!r}: make that NULL to get bins"
    if not is_code and (is_amount or sketch.distinct > _FEW_CODES):
        sketch = as_numbers(writer, sheet.sql, sketch) or sketch
    if sketch.kind == "integer":
        low, high = sketch.span
        is_serial = sketch.distinct == sheet.rows == high - low + 1 and (
            low in (0, 1) or is_unnamed(field.name)
        )
        if is_serial and not is_amount:
            return "it numbers the rows"
        is_code |= not is_amount and sketch.distinct <= min(_FEW_CODES, sketch.filled / 2)
        is_code |= looks_like_key(field.name) and sketch.distinct > sketch.filled / 2
    if sketch.kind == "text" or (sketch.kind == "integer" and is_code):
        return _category(sketch)
    edges = find_edges(sketch)
    if not edges:
        return "its values are too alike for bins"
    return Attribute("bins", binned(writer, sketch, edges))


def _category(sketch: Sketch) -> Attribute | str:
    distinct, filled = sketch.distinct, sketch.filled
    if sketch.is_prose and distinct > _FEW_CODES:
        return "free text"
    # The more values there are, the more rows each needs before a rule can be learned for it.
    share = 0.8 if distinct <= 5 else 0.5 if distinct <= _FEW_VALUES else 0.2
    if distinct > share * filled:
        verdict = "nearly unique" if distinct > filled / 2 else "too few rows for each value"
        return f"{verdict}: {distinct:,} values in {filled:,} rows"
    if distinct > _MOST_VALUES:
        return f"too many values for a category: {distinct:,}"
    commonest = sorted(sketch.slices, key=lambda part: -part.rows)[:5]
    shown = ", ".join(str(part.low)[:24] for part in commonest) + (", …" if distinct > 5 else "")
    return Attribute("category", sketch.value, f"{distinct:,} values: {shown}")


def _unknown(sketch: Sketch, rows: int) -> str:
    return f"Unknown in {rows - sketch.filled:,} of {rows:,} rows" if sketch.filled < rows else ""
