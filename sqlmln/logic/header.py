"""The comments of a saved model that carry meaning: its format version and its schema."""

import re

from sqlmln.errors import InputError, Place
from sqlmln.logic.spelling import escape, unescape

FORMAT_VERSION = 1

_VERSION = re.compile(r"^// sqlmln model format ([0-9]{1,9})[ \t\r]*$", re.MULTILINE)
_SCHEMA_TITLE = "// sqlmln schema:"
_SCHEMA = re.compile(rf"^{_SCHEMA_TITLE}[ \t\r]*((?:\n//\|[^\n]*)+)", re.MULTILINE)


def format_version() -> str:
    return f"// sqlmln model format {FORMAT_VERSION}"


def is_saved(text: str, file: str) -> bool:
    """Whether sqlmln wrote this text. A format that is newer than this release is an error."""
    match = _VERSION.search(text)
    if match and int(match[1]) > FORMAT_VERSION:
        raise InputError(
            f"This model is in format {match[1]}, and this sqlmln reads up to format {FORMAT_VERSION}. "
            "Upgrade sqlmln.",
            Place(file, text.count("\n", 0, match.start()) + 1, 1),
        )
    return match is not None


def format_schema(schema: str) -> str:
    """Line comments, since no text can end one early once its line breaks are escaped."""
    lines = [f"//| {escape(line)}" if line else "//|" for line in schema.split("\n")]
    return "\n".join([_SCHEMA_TITLE, *lines])


def stored_schema(text: str) -> str | None:
    """The text of the schema file that a model file remembers."""
    match = _SCHEMA.search(text)
    if match is None:
        return None
    lines = match[1].split("\n//|")[1:]
    return "\n".join(unescape(line.removeprefix(" ").removesuffix("\r")) for line in lines)
