"""Models stored as JSON, with their kind and a format version."""

import json
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from sqlmln.errors import InputError, Place
from sqlmln.files import PathLike, read_text, write_text

Model = TypeVar("Model")

VERSION = 1
# No fit gives a weight near this, and sums of larger ones could overflow.
_LARGEST_WEIGHT = 1e15


def write_model(path: PathLike, kind: str, fields: dict[str, Any], inputs: Iterable[object] = ()) -> None:
    stored = {"format": f"sqlmln {kind}", "version": VERSION, **fields}
    write_text(path, json.dumps(stored, allow_nan=False, separators=(",", ":")) + "\n", inputs)


def read_model(path: PathLike, kind: str, build: Callable[[dict[str, Any]], Model]) -> Model:
    """What `build` makes of the file's fields. It may raise any of Python's errors for a wrong shape."""
    text, place = read_text(path), Place(str(path))
    try:
        stored = json.loads(text)
        if stored["format"] != f"sqlmln {kind}":
            raise ValueError
        if stored["version"] <= VERSION:
            return build(stored)
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError):
        remedy = f"Give a file that `sqlmln {kind} learn` wrote."
        raise InputError(f"is not a {kind} model, or is damaged. {remedy}", place) from None
    raise InputError(f"has format version {stored['version']}, from a later release. Upgrade sqlmln.", place)


def read_weights(stored: Iterable[Any]) -> NDArray[np.float64]:
    weights = np.fromiter(stored, np.float64)
    if not (abs(weights) < _LARGEST_WEIGHT).all():
        raise ValueError
    return weights
