"""Telling a slip of the keyboard from a different name."""

import unicodedata
from collections.abc import Collection, Iterable

_SHORTEST_WITH_SLIPS = 5
MOST_COMPARED = 200
"""More values than this are names or words, which may well differ by case alone."""


def misspelling_of(name: str, choices: Iterable[str]) -> str | None:
    """The choice that differs from `name` only in case, or by one letter added, lost, changed or moved."""
    return next((choice for choice in choices if _is_slip(name.lower(), choice.lower())), None)


def lookalike_notes(name: str, values: Collection[str]) -> list[str]:
    """A note, if two of a category's values are one word typed in two ways."""
    first: dict[str, str] = {}
    for value in values if len(values) <= MOST_COMPARED else ():
        word = unicodedata.normalize("NFKC", value).casefold().strip(" .")
        if len(word) > 1 and first.setdefault(word, value) != value:
            return [
                f"{name} has both {first[word]!r} and {value!r}, which count as different values. "
                "If they mean the same, spell them alike."
            ]
    return []


def _common_start(first: str, second: str) -> int:
    differences = (index for index, pair in enumerate(zip(first, second, strict=False)) if pair[0] != pair[1])
    return next(differences, min(len(first), len(second)))


def _is_slip(first: str, second: str) -> bool:
    if max(len(first), len(second)) < _SHORTEST_WITH_SLIPS:
        return first == second
    start = _common_start(first, second)
    first, second = first[start:], second[start:]
    end = _common_start(first[::-1], second[::-1])
    first, second = first[: len(first) - end], second[: len(second) - end]
    if any(character.isdigit() for character in first + second):  # Level1 and Level2 are meant to differ.
        return False
    return max(len(first), len(second)) <= 1 or (len(first) == 2 and first == second[::-1])
