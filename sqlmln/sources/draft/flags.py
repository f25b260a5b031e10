"""Columns that say yes or no."""

from sqlmln.sources.draft.sketch import Sketch
from sqlmln.sources.draft.writer import Writer

_PAIRS = (("yes", "no"), ("true", "false"), ("y", "n"), ("t", "f"), ("1", "0"), ("on", "off"))
_UNKNOWN = ("", "unknown", "n/a", "na", "null", "?", "-")


def flag_values(sketch: Sketch) -> list[tuple[str, str]]:
    """The spellings of yes and no that a column uses. There are none if it is not a flag."""
    if sketch.kind not in ("boolean", "integer", "text") or sketch.distinct > 12:
        return []
    seen = {str(value).strip(" ").lower() for value in sketch.samples}.difference(_UNKNOWN)
    pairs = [pair for pair in _PAIRS if seen.intersection(pair)]
    # A lone F or N is more likely a sex or a direction.
    is_doubtful = len(seen) == 1 and seen <= {"y", "n", "t", "f"}
    return pairs if seen <= {word for pair in pairs for word in pair} and not is_doubtful else []


def truth(writer: Writer, sketch: Sketch) -> str:
    """SQL that is true, false, or NULL where the column says neither."""
    if sketch.kind == "boolean":
        return sketch.value
    if sketch.kind == "integer":
        return f"{sketch.value} <> 0"
    arms = " ".join(f"WHEN '{yes}' THEN TRUE WHEN '{no}' THEN FALSE" for yes, no in flag_values(sketch))
    text = writer.text(sketch.value, "text") if writer.dialect == "postgres" else sketch.value
    return f"CASE LOWER(TRIM({text})) {arms} END"
