"""How names and constants are spelt: which stand bare, and how the others are quoted."""

import re

QUANTIFIERS = {"exist": "EXIST", "exists": "EXIST", "forall": "FORALL"}

# As in evidence text, `\n` is no escape, so that "C:\new" is the same constant in both.
_ESCAPE = re.compile(r'\\([\\"`]|u[0-9a-fA-F]{4}|U00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4})')
_INTEGER = re.compile(r"0|-?[1-9][0-9]*")


def escape(text: str, mark: str = "") -> str:
    """The text on one printable line, with a backslash before each backslash and `mark`."""

    def spell(character: str) -> str:
        if character in ("\\", mark):
            return "\\" + character
        if character.isprintable() or character == "\t":
            return character
        code = ord(character)
        return f"\\u{code:04x}" if code <= 0xFFFF else f"\\U{code:08x}"

    return "".join(map(spell, text))


def unescape(text: str) -> str:
    """The inverse of `escape`. A backslash that starts no escape stands for itself."""
    return _ESCAPE.sub(lambda match: chr(int(match[1][1:], 16)) if match[1][1:] else match[1], text)


def is_integer(text: str) -> bool:
    """Whether the text is an integer as a database prints it, which `007` is not."""
    return _INTEGER.fullmatch(text) is not None


def _is_bare(text: str) -> bool:
    return text.rstrip("'").isidentifier() and text.isprintable() and text.lower() not in QUANTIFIERS


def format_name(name: str) -> str:
    """A predicate or type name, in backquotes if it needs them."""
    return name if _is_bare(name) else f"`{escape(name, '`')}`"


def format_variable(name: str) -> str:
    return name if _is_bare(name) and name[0].islower() else f"`{escape(name, '`')}`"


def format_constant(text: str) -> str:
    """A constant, in quotes if it needs them."""
    if is_integer(text) or (_is_bare(text) and not text[0].islower()):
        return text
    return '"' + escape(text, '"') + '"'
