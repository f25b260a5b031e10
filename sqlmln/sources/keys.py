"""How a value in a source becomes a constant, or a truth value, in the source's own SQL."""

from collections.abc import Iterable

from sqlglot import exp

from sqlmln.sources.trees import cast, equal, name, not_null, number, string

INTEGER_TYPES = frozenset(("TINYINT", "SMALLINT", "INTEGER", "BIGINT", "UTINYINT", "USMALLINT", "UINTEGER"))
"""DuckDB's types whose values all fit a BIGINT."""
FLOAT_TYPES = ("FLOAT", "DOUBLE")
NOT_A_TRUTH = 2
_SPELLINGS = {1: ("true", "t", "yes", "y", "1", "1.0"), 0: ("false", "f", "no", "n", "0", "0.0")}
_NOT_A_NUMBER = ("nan", "-nan")
_LARGEST_WHOLE = 10**18


def key_text(value: exp.Expr, sql_type: str, dialect: str) -> exp.Expr:
    """The text of a key whose DuckDB type is `sql_type`. 7, 7.0 and '7' are all '7'; '007' stays '007'."""
    text: exp.Expr = cast(value.copy(), "TEXT")
    if dialect == "postgres":  # Another collation could take two spellings for one.
        text = exp.Collate(this=text, expression=name("C"))
    if dialect == "sqlite":  # A column there may hold values of any type.
        whole = cast(value.copy(), "BIGINT")
        is_real = equal(exp.Typeof(this=value.copy()), string("real"))
        is_whole = exp.and_(is_real, equal(value.copy(), whole.copy()))
        return exp.case().when(is_whole, cast(whole, "TEXT")).else_(text)
    if sql_type in FLOAT_TYPES:
        is_small = exp.LT(this=exp.Abs(this=value.copy()), expression=number(_LARGEST_WHOLE))
        is_whole = exp.and_(equal(value.copy(), exp.Floor(this=value.copy())), is_small)
        return exp.case().when(is_whole, cast(cast(value.copy(), "BIGINT"), "TEXT")).else_(text)
    if sql_type.startswith("DECIMAL"):
        has_point = exp.Like(this=text.copy(), expression=string("%.%"))
        return exp.case().when(has_point, _less_trailing(_less_trailing(text.copy(), "0"), ".")).else_(text)
    # Elsewhere, what arrives as text may be an enum or a padded string at its source.
    return value.copy() if sql_type == "VARCHAR" and dialect == "duckdb" else text


def truth_number(value: exp.Expr, sql_type: str, dialect: str) -> exp.Expr:
    """1 for true, 0 for false, NULL for unknown, and `NOT_A_TRUTH` for anything else."""
    if sql_type == "BOOLEAN" and dialect != "sqlite":
        return cast(value.copy(), "INT")
    word = exp.Lower(this=exp.Trim(this=key_text(value, sql_type, dialect)))
    choice = exp.case()
    for truth, spellings in _SPELLINGS.items():
        choice = choice.when(word.isin(*spellings), number(truth))
    return choice.when(word.isin("", *_NOT_A_NUMBER).not_(), number(NOT_A_TRUTH))


def is_present(value: exp.Expr, sql_type: str) -> exp.Expr:
    """Whether a key has a value. Frames often write a missing number as NaN."""
    if sql_type in FLOAT_TYPES:
        return exp.Lower(this=cast(value.copy(), "TEXT")).isin(*_NOT_A_NUMBER).not_()
    return not_null(value.copy())


def is_integer(text: str) -> bool:
    """Whether a constant is an integer of 64 bits, written the one usual way."""
    try:
        return str(int(text)) == text and -(2**63) <= int(text) < 2**63
    except ValueError:
        return False


def in_order(texts: Iterable[str]) -> list[str]:
    """Constants sorted, with integers first and by value."""
    return sorted(texts, key=lambda text: (0, int(text)) if is_integer(text) else (1, text))


def _less_trailing(text: exp.Expr, character: str) -> exp.Expr:
    return exp.Trim(this=text, expression=string(character), position="TRAILING")
