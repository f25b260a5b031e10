"""The ways in which people spell numbers, dates and missing values."""

import re
from dataclasses import dataclass
from functools import cached_property

_SPREADSHEET_ERRORS = ("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!")
MISSING = ("", "NULL", "null", "\\N", "N/A", "n/a", "<NA>", "NaN", "nan", *_SPREADSHEET_ERRORS)
# Among words these may be meant: Namibia, a plan with no extras.
MISSING_AMONG_NUMBERS = (*MISSING, "NA", "Null", "None", "none", "NaT", "-", "?", ".")


@dataclass(frozen=True)
class Spelling:
    """A column is read so if `pattern` matches, and `conversion` takes, every value that it has."""

    type: str
    pattern: str
    conversion: str = "{}"
    """SQL that makes the text, which stands at the braces, fit to be cast."""
    rival: str | None = None
    """Two spellings with the same `rival` give the same text different meanings."""

    @cached_property
    def regex(self) -> re.Pattern[str]:
        return re.compile(self.pattern, re.ASCII)

    def sql(self, column: str) -> str:
        return f"TRY_CAST({self.conversion.replace('{}', column)} AS {self.type})"


# No leading zeros, and no more digits than the type holds: such text is a code.
_WHOLE = r"(0|[1-9]\d{0,14})"
_TIME = r"[ T]\d\d?:\d\d(:\d\d(\.\d+)?)?"
_AMOUNT = rf"([$€£¥] ?)?({_WHOLE}(\.\d+)?|[1-9]\d{{0,2}}(,\d{{3}})+\.\d+)( ?[$€£¥%])?"
_CLOCKS = (" %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
_MONTH = "(?i:(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*)"


def _grouped(mark: str) -> str:
    return rf"-?({_WHOLE}|[1-9]\d{{0,2}}({mark}\d{{3}}){{1,4}})"


def _dates(pattern: str, *formats: str, rival: str | None = None) -> list[Spelling]:
    def parse(clocks: tuple[str, ...]) -> str:
        listed = ", ".join(f"'{format_}{clock}'" for format_ in formats for clock in clocks)
        return f"try_strptime(regexp_replace({{}}, '[-/., ]+', ' ', 'g'), [{listed}])"

    with_time = rf"{pattern}( \d\d?:\d\d(:\d\d)?( [AP]M)?)?"
    return [
        Spelling("DATE", pattern, parse(("",)), rival),
        Spelling("TIMESTAMP", with_time, parse(("", *_CLOCKS)), rival and f"{rival} and time"),
    ]


_SHORT_DATE = r"\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d|\d\d[-.]\d\d[-.]\d\d"
DECIMAL_POINT = Spelling("DOUBLE", rf"-?({_WHOLE}|{_WHOLE}?\.\d+([eE][-+]?\d+)?|\d[eE][-+]\d+|(?i:inf))")
DECIMAL_COMMA = Spelling(
    "DOUBLE", _grouped(r"\.") + r"(,\d+)?", "replace(replace({}, '.', ''), ',', '.')", "number"
)
SPELLINGS = (
    Spelling("BIGINT", r"0|-?[1-9]\d{0,17}"),
    DECIMAL_POINT,
    Spelling("DOUBLE", _grouped(",") + r"(\.\d+)?", "replace({}, ',', '')", "number"),
    DECIMAL_COMMA,
    Spelling(
        "DOUBLE",
        _grouped("[ '\u00a0\u202f]") + r"([.,]\d+)?",
        "replace(regexp_replace({}, '[^-0-9.,]', '', 'g'), ',', '.')",
    ),
    # Money, shares, and the minus signs of typographers and accountants.
    Spelling(
        "DOUBLE",
        rf"[-−]?{_AMOUNT}|\({_AMOUNT}\)|{_AMOUNT}-",
        "if(regexp_matches({}, '[-−(]'), '-', '') || regexp_replace({}, '[^0-9.]', '', 'g')",
    ),
    # Other spellings stay text, because a constant is its text.
    Spelling("BOOLEAN", "true|false"),
    Spelling("DATE", r"\d{4}[-/.]\d\d?[-/.]\d\d?", "replace({}, '.', '-')"),
    Spelling("TIMESTAMP", rf"\d{{4}}[-/]\d\d?[-/]\d\d?({_TIME}(Z| UTC|[-+]\d\d(:?\d\d)?)?)?"),
    *_dates(f"({_SHORT_DATE})", "%d %m %y", "%d %m %Y", rival="date"),
    *_dates(f"({_SHORT_DATE})", "%m %d %y", "%m %d %Y", rival="date"),
    *_dates(rf"\d\d?[- ]{_MONTH}[- ]\d\d(\d\d)?", "%d %b %y", "%d %b %Y", "%d %B %Y"),
    *_dates(rf"{_MONTH} \d\d?,? \d{{4}}", "%b %d %Y", "%B %d %Y"),
)
_NUMBER_OR_DATE = re.compile("|".join(f"(?:{s.pattern})" for s in SPELLINGS) + r"|\d+", re.ASCII)


def is_missing(text: str) -> bool:
    return text in MISSING_AMONG_NUMBERS


def is_number_or_date(text: str) -> bool:
    return _NUMBER_OR_DATE.fullmatch(text) is not None
