"""Progress on a terminal, and time limits."""

import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from sqlmln.errors import InputError


class Deadline:
    """The moment at which long work stops and returns the best that it has."""

    def __init__(self, seconds: float | None = None) -> None:
        if seconds is not None and not seconds > 0:
            raise InputError(f"The time limit is {seconds}. Give a number of seconds above 0.")
        self._end = math.inf if seconds is None else time.monotonic() + seconds

    @property
    def remaining(self) -> float:
        return max(0.0, self._end - time.monotonic())

    @property
    def passed(self) -> bool:
        return self.remaining == 0


@contextmanager
def progress(task: str) -> Iterator[Callable[[str], None]]:
    """Yield a function that shows the latest news of `task` on standard error, if that is a terminal."""
    if not sys.stderr.isatty():
        yield lambda news: None
        return

    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status(Text(task)) as status:
        yield lambda news: status.update(Text(f"{task}: {news}"))
