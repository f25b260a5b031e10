"""How far the values of some columns are found in another."""

from collections.abc import Sequence

from sqlmln.sources.draft.outline import Field


def shares_found(fields: Sequence[Field], target: Field) -> dict[Field, float]:
    """For each of `fields`, the share of its sampled values that `target` holds. It takes one statement."""
    wanted = {field: {str(value) for value in field.sketch.samples} for field in fields}
    if not fields or not target.sheet.rows:
        return dict.fromkeys(fields, 0.0)
    writer, texts = target.sheet.writer, set().union(*wanted.values())
    if target.kind in ("integer", "real"):
        numbers = sorted(text for text in texts if _is_integer(text))
        value, listed = target.sql, ", ".join(numbers)
    else:
        value, listed = writer.text(target.sql, "text"), ", ".join(map(writer.literal, sorted(texts)))
    sql = f"SELECT DISTINCT {value} FROM {target.sheet.sql} WHERE {value} IN ({listed})"
    found = {v if isinstance(v, str) else str(int(v)) for (v,) in (writer.fetch(sql) if listed else ())}
    return {field: len(values & found) / max(1, len(values)) for field, values in wanted.items()}


def _is_integer(text: str) -> bool:
    digits = text.removeprefix("-")
    return digits.isascii() and digits.isdigit() and len(digits) < 20 and str(int(text)) == text
