"""The errors that users can mend."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import get_close_matches

_MOST_NAMES_LISTED = 40


@dataclass(frozen=True)
class Place:
    """Where something stands in a file. Lines and columns count from 1."""

    file: str
    line: int | None = None
    column: int | None = None

    def __str__(self) -> str:
        return ":".join(str(part) for part in (self.file, self.line, self.column) if part is not None)


class InputError(ValueError):
    """A model, a source or a setting is wrong. The message gives the cause and the remedy."""

    def __init__(self, message: str, place: Place | None = None) -> None:
        super().__init__(f"{place}: {message}" if place else message)
        self.message = message
        self.place = place


class LimitError(InputError):
    """The input is valid, but past a stated limit."""


class SettingsConflictError(InputError):
    """Each setting is valid, but they don't go together."""


class IntegerOverflowError(LimitError):
    """A number inside a query passed the engine's widest integer."""


@contextmanager
def located(place: Place | None) -> Iterator[None]:
    """Give a place to the errors that have none."""
    try:
        yield
    except InputError as error:
        if error.place is None and place is not None:
            raise type(error)(error.message, place) from None
        raise


def suggest(name: str, choices: Iterable[str]) -> str:
    """The sentences that follow "no such name": the nearest valid one, and all that there are."""
    names = sorted(choices)
    if not names:
        return "There are none."
    by_lower_case = {choice.lower(): choice for choice in names}
    nearest = get_close_matches(name.lower(), by_lower_case, n=1)
    guess = f"Did you mean {by_lower_case[nearest[0]]}? " if nearest else ""
    more = ", …" if len(names) > _MOST_NAMES_LISTED else "."
    return f"{guess}Choose from: {', '.join(names[:_MOST_NAMES_LISTED])}{more}"
