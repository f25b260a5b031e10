"""What the names of tables and columns suggest, and the names that a draft gives."""

import re
from collections.abc import Iterable

from sqlmln.sources.drivers.words import singular, words

Noun = tuple[str, ...]


def vocabulary(text: str) -> frozenset[str]:
    return frozenset(text.split())


KEY_WORDS = vocabulary("id ids key pk fk uuid guid sk code no nr num number ref")
PLAIN_KEYS = vocabulary("name title label index row idx sku isbn asin vin serial email username login slug")
STAFF = vocabulary("employee staff agent worker rep")
PEOPLE = STAFF | vocabulary(
    "person user customer member client account student professor author player patient doctor teacher"
)
GROUPS = vocabulary("household family team club store shop branch school company album supplier vendor")
THINGS = PEOPLE | GROUPS | vocabulary("product item page paper movie order course node entity")
_TABLE_AFFIXES = vocabulary("tbl tb dim fact fct stg raw olist dataset data table info master")
# English words that end in "id" are not keys.
_NOT_IDS = vocabulary(
    "paid unpaid prepaid valid invalid acid grid void fluid liquid solid hybrid rapid humid covid lipid"
)
_FLAG_VERBS = vocabulary("is flag")


def is_unnamed(column: str) -> bool:
    return re.fullmatch(r"column\d+", column) is not None


def _key_words(column: str) -> list[str]:
    parts = [word for word in words(column) if not word.isdigit()]
    if len(parts) > 1 and parts[-1] in ("a", "b"):
        parts.pop()
    if (
        parts
        and parts[-1] not in KEY_WORDS | _NOT_IDS
        and (run := re.fullmatch("(.{3,})(id|key)", parts[-1]))
    ):
        parts[-1:] = run.groups()
    return parts


def looks_like_key(column: str) -> bool:
    parts = _key_words(column)
    counts = parts[:1] in (["num"], ["number"], ["no"], ["nr"]) and len(parts) > 1  # num_orders
    return bool(parts) and not counts and (parts[-1] in KEY_WORDS or parts[0] in ("id", "fk"))


def column_noun(column: str) -> Noun:
    """What a column names, less any mark of a key: customer, for `CustomerID` and for `customer_2`."""
    parts = [] if is_unnamed(column) else _key_words(column)
    return tuple(singular(word) for word in parts if word not in KEY_WORDS or not looks_like_key(column))


def table_noun(table: str) -> Noun:
    """What one row of a table is."""
    parts = words(table)
    return tuple(singular(word) for word in [word for word in parts if word not in _TABLE_AFFIXES] or parts)


def ends_with(name: Noun, noun: Noun) -> bool:
    """Whether `name` ends in `noun`, however the words are run together."""
    return bool(noun) and any("".join(name[start:]) == "".join(noun) for start in range(len(name)))


def role_words(column: str) -> Noun:
    """The words of a foreign key's name, as they go into a predicate's."""
    parts = words(column) if not looks_like_key(column) else _key_words(column)
    kept = [word for word in parts if word not in KEY_WORDS]
    return (*kept, *(word for word in words(column) if word.isdigit() and word not in kept))


def flag_words(column: str) -> Noun:
    return tuple(word for word in words(column) if word not in _FLAG_VERBS) or tuple(words(column))


def qualified(owner: Noun, own: Iterable[str]) -> Noun:
    """`owner` and then `own`, without saying customer twice in customer_type."""
    rest = tuple(own)
    for shared in range(min(len(owner), len(rest) - 1), 0, -1):
        if owner[-shared:] == tuple(map(singular, rest[:shared])):
            return (*owner, *rest[shared:])
    return (*owner, *rest)


class Names:
    """Hands out names that differ from each other in more than case."""

    def __init__(self, tables: Iterable[str]) -> None:
        self._tables = {name.lower() for name in tables}
        self._predicates = {"v", "exist", "exists", "forall"}
        self._types = {"truth", "world"}

    def predicate(self, *choices: Noun, table: str = "") -> str:
        """The first choice that is free. A view would hide a table of its name, so only `table`'s is free."""
        names = ["".join(word[0].upper() + word[1:] for word in choice) for choice in choices]
        taken = self._predicates | (self._tables - {table.lower()})
        name = _first_free([name if name[:1].isalpha() else f"Table{name}" for name in names], taken)
        self._predicates.add(name.lower())
        return name

    def type(self, noun: Noun) -> str:
        # An ending such as _1 would be read as the number of an argument.
        name = re.sub(r"_(?=\d)", "", "_".join(noun))
        name = _first_free([name if name[:1].isalpha() else f"thing{name}"], self._types)
        self._types.add(name)
        return name


def _first_free(names: list[str], taken: set[str]) -> str:
    numbered = (f"{names[-1]}{number}" for number in range(2, len(taken) + 3))
    return next(name for choices in (names, numbered) for name in choices if name.lower() not in taken)
