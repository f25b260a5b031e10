"""Keeping counts for the length of a series of experiments."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

Value = TypeVar("Value")

_kept: ContextVar[dict[Hashable, Any] | None] = ContextVar("kept", default=None)


@contextmanager
def sharing() -> Iterator[None]:
    """Within this block, folds and flip tables are made once. Outside it they would only hold memory."""
    token = _kept.set({})
    try:
        yield
    finally:
        _kept.reset(token)


def shared(key: tuple[object, ...], make: Callable[[], Value]) -> Value:
    kept: dict[Hashable, Value] | None = _kept.get()
    if kept is None:
        return make()
    if key not in kept:
        kept[key] = make()
    return kept[key]
