"""Cut model text into statements of tokens.

The language has no reserved words and no statement separator, so this is where context decides whether
`v` is a name or "or", whether a number is a weight, and whether a line break ends the statement.
"""

import re
from collections.abc import Iterator

from lark import Token

from sqlmln.errors import InputError, LimitError, Place
from sqlmln.logic.limits import MOST_TOKENS
from sqlmln.logic.spelling import QUANTIFIERS

_LETTER = r"(?:\w|[^\x00-\x7f\s])"
_STRING = r'"(?:[^"\\\n]|\\[^\n])*+"'
_BACKQUOTED = r"`(?:[^`\\\n]|\\[^\n])*+`"
_TOKEN = re.compile(
    rf"""[^\S\n]*+(?:
      (?P<SYMBOL><=>|=>|\.\.\.|[(),^{{}}+*:-]|!(?!=)|=(?!=)|\.(?![0-9]))
    | (?P<NUMBER>(?>(?:[0-9]+(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)(?!{_LETTER}|-[0-9]))
    | (?P<NAME>(?:[A-Z0-9](?:{_LETTER}|['-])*+|{_LETTER}(?:{_LETTER}|'|-(?=[A-Za-z_]))*+))
    | (?P<SKIP>\n|//[^\n]*|/\*.*?\*/|\Z)
    | (?P<COMPARE>!=|<=|>=|<|>)
    | (?P<STRING>{_STRING})
    | (?P<BACKQUOTED>{_BACKQUOTED})
    | (?P<STRAY>/\*|==|.))""",
    re.VERBOSE | re.DOTALL,
)
_SYMBOLS = {
    "<=>": "IFF", "=>": "IMPLIES", "^": "AND", "!": "NOT", "=": "EQUALS", "+": "PLUS", "-": "MINUS",
    "(": "_OPEN", ")": "_CLOSE", "{": "_BEGIN", "}": "_END", ",": "_COMMA", ":": "_COLON",
    "*": "STAR", ".": "STOP", "...": "ELLIPSIS",
}  # fmt: skip
_NAMES = {"NAME", "BACKQUOTED"}
_COMPARISONS = {"COMPARE", "EQUALS"}
_OPERAND_ENDS = {*_NAMES, "NUMBER", "STRING", "_CLOSE", "_END"}
_CONTINUATIONS = {"AND", "IMPLIES", "IFF", "STOP", *_COMPARISONS}
_DEPTH_CHANGES = {"_OPEN": 1, "_BEGIN": 1, "_CLOSE": -1, "_END": -1}

_WEIGHT = re.compile(
    r"(?>[+-]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[+-]?[0-9]+)?|(?:inf(?:inity)?|nan)(?=[ \t]+[\w!`])))"
    rf"(?!{_LETTER}|['-]|\s*+(?:[=<>:]|!=))",
    re.IGNORECASE,
)
# At the start of a line: `v (A(x) ^ B(x))` and `v !A(x)` go on, but `v(x)` and `v = w` begin a statement.
_AFTER_NAME_V = re.compile(rf"""[+:-]|\s*+(?:[=<>]|!=|\((?:[^()=<>"`]|{_STRING}|{_BACKQUOTED})*+\))""")
_AFTER_QUANTIFIER = re.compile(rf"\s++(?:{_LETTER}|`)")

OUT_OF_SCOPE = (
    "Functions and real-valued terms are out of scope. Write a function as a predicate with a `!` "
    "argument, such as MotherOf(person, person!), and bin numbers in a schema view."
)
_CONNECTIVES = "The connectives are ! (not), ^ (and), v (or), => and <=>."
_STRAY_HINTS = {
    '"': 'Close the constant with " on the same line.',
    "`": "Close the name with ` on the same line.",
    "/*": "Close the comment with */.",
    "==": "Compare with a single =.",
    "#": "Comments begin with //. In place of #include, name several model files.",
    "/": OUT_OF_SCOPE,
    ".": "Leave a space after a weight, as in 1.5 Smokes(x).",
    **dict.fromkeys("−–—", "Write a minus sign as a plain -."),
    **dict.fromkeys("'“”‘’", 'Put constants in straight double quotes: "like this".'),
    **dict.fromkeys("&|~¬∧∨→⇒↔⇔", _CONNECTIVES),
}


def place_of(token: Token, file: str) -> Place:
    return Place(file, token.line, token.column)


def statements(text: str, file: str) -> Iterator[list[Token]]:
    """The tokens of each declaration, list of constants and formula."""
    tokens: list[Token] = []
    position = line_start = depth = 0
    line, previous = 1, ""
    after_operand = after_break = in_quantifier = False
    while position < len(text):
        match = _TOKEN.match(text, position)
        assert match and match.lastgroup
        kind = match.lastgroup
        value, start, position = match[kind], match.start(kind), match.end()
        if kind == "SKIP":
            if "\n" in value:
                line, line_start = line + value.count("\n"), start + value.rindex("\n") + 1
                after_break = True
            continue
        column = start - line_start + 1
        if kind == "SYMBOL":
            kind = _SYMBOLS[value]
        elif kind == "STRAY" or (kind == "NAME" and not value.isascii()):
            _check_characters(kind, value, Place(file, line, column))

        may_end = after_break and after_operand and depth <= 0
        if value == "v" and after_operand and not (may_end and _AFTER_NAME_V.match(text, position)):
            kind = "OR"
        elif previous == "STOP" or (may_end and kind not in _CONTINUATIONS):
            yield tokens
            tokens, previous, depth, in_quantifier = [], "", 0, False

        if not tokens and (weight := _WEIGHT.match(text, start)):
            kind, value, position = "WEIGHT", weight[0], weight.end()
        elif kind == "NAME" and value.lower() in QUANTIFIERS:
            is_term = previous in _COMPARISONS or previous in ("_COLON", "PLUS", "_COMMA", "QUANTIFIER")
            if not is_term and _AFTER_QUANTIFIER.match(text, position):
                kind = "QUANTIFIER"

        if in_quantifier:
            in_quantifier = kind in ("_COMMA", "_COLON") or (kind in _NAMES and previous not in _NAMES)
        in_quantifier = in_quantifier or kind == "QUANTIFIER"
        after_operand = kind in _OPERAND_ENDS and not in_quantifier
        after_break, previous = False, kind
        depth += _DEPTH_CHANGES.get(kind, 0)
        tokens.append(Token(kind, value, start, line, column))
        if len(tokens) == MOST_TOKENS and tokens[2].type != "_BEGIN":
            raise LimitError(
                f"This formula has over {MOST_TOKENS:,} names and symbols. Split it into shorter ones.",
                place_of(tokens[0], file),
            )
    if tokens:
        yield tokens


def _check_characters(kind: str, value: str, place: Place) -> None:
    strays = (
        [value] if kind == "STRAY" else [c for c in value if c not in "'-" and not f"_{c}".isidentifier()]
    )
    if strays:
        hint = _STRAY_HINTS.get(strays[0], 'Put odd constants in "quotes", and odd names in `backquotes`.')
        raise InputError(f"Unexpected {strays[0]!r}. {hint}", place)
