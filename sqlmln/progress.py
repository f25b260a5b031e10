"""Progress on a terminal, and time limits."""

import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar

from sqlmln.errors import InputError

_stage_seconds: ContextVar[dict[str, float] | None] = ContextVar("stage_seconds", default=None)
_under_way: ContextVar[Callable[[str], None] | None] = ContextVar("under_way", default=None)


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
def timed_stages() -> Iterator[dict[str, float]]:
    """Yield the seconds spent in each task that shows progress, its inner tasks included."""
    seconds: dict[str, float] = {}
    token = _stage_seconds.set(seconds)
    try:
        yield seconds
    finally:
        _stage_seconds.reset(token)


@contextmanager
def progress(task: str) -> Iterator[Callable[[str], None]]:
    """Yield a function that shows the latest news of `task` on standard error, if that is a terminal."""
    start, outer = time.perf_counter(), _under_way.get()
    # An inner task is news of the outer one, so that there is one line.
    with nullcontext(outer) if outer else _status_line() as write:

        def tell(news: str) -> None:
            write(f"{task}: {news}")

        write(task)
        token = _under_way.set(tell)
        try:
            yield tell
        finally:
            _under_way.reset(token)
            if (seconds := _stage_seconds.get()) is not None:
                seconds[task] = seconds.get(task, 0.0) + time.perf_counter() - start


@contextmanager
def _status_line() -> Iterator[Callable[[str], None]]:
    if not sys.stderr.isatty():
        yield lambda text: None
        return

    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status("") as status:
        yield lambda text: status.update(Text(text))
