"""Features, and the ways in which users write them."""

import json
import os
import re
from collections.abc import Iterable, Mapping
from typing import Any

from sqlmln.errors import InputError, Place, suggest
from sqlmln.files import PathLike, read_text
from sqlmln.tabular.coding import Coding

Condition = tuple[int, int]
"""The position of a column, and the code of a value."""
Feature = tuple[Condition, ...]
"""A conjunction of conditions on different columns, in the order of the columns."""


def describe(feature: Feature, coding: Coding) -> dict[str, str]:
    return {coding.names[column]: coding.columns[column].values[value] for column, value in feature}


def encode(conditions: Mapping[str, object], coding: Coding) -> Feature:
    """The feature that {column: value} states."""
    codes: dict[int, int] = {}
    for name, value in conditions.items():
        column = coding.columns[position := coding.index(name)]
        if position in codes:
            raise InputError(f"Column {column.name} has two conditions. Give it one.")
        codes[position] = column.code(value)
        if codes[position] < 0:
            raise InputError(
                f"Column {column.name} has no value {value}. {suggest(str(value), column.values)}"
            )
    return tuple(sorted(codes.items()))


def given_features(given: PathLike | Iterable[Mapping[str, Any]], coding: Coding) -> list[Feature]:
    """The features in a file, or in a list of {column: value} or of {"conditions": {column: value}}."""
    entries = _read(given) if isinstance(given, str | os.PathLike) else [(entry, None) for entry in given]
    features = []
    for entry, place in entries:
        if isinstance(entry, Mapping) and isinstance(entry.get("conditions"), Mapping):
            entry = entry["conditions"]
        if not isinstance(entry, Mapping) or not entry:
            raise InputError(f'{entry!r} is not a feature. Write {{"column": "value", …}}.', place)
        try:
            features.append(encode(entry, coding))
        except InputError as error:
            raise InputError(error.message, place) from None
    if not features:
        raise InputError("No feature is given. List some, or give none to have them searched for.")
    return features


def _read(path: PathLike) -> list[tuple[Any, Place | None]]:
    text, name = read_text(path), str(path)
    if not text.lstrip().startswith(("[", "{")):
        lines = ((line.strip(), Place(name, number)) for number, line in enumerate(text.splitlines(), 1))
        return [(_parse(line, at), at) for line, at in lines if line and not line.startswith(("#", "//"))]
    try:
        stored = json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(
            f"is not JSON: {error.msg}. Mend it.", Place(name, error.lineno, error.colno)
        ) from None
    entries = stored.get("features") if isinstance(stored, dict) else stored
    if not isinstance(entries, list):
        raise InputError('has no list of features. Write [{"column": "value", …}, …].', Place(name))
    return [(entry, Place(name)) for entry in entries]


def _parse(line: str, place: Place) -> dict[str, str]:
    # A comma divides conditions only where another condition follows it.
    parts = [part.partition("=") for part in re.split(r"\^|,(?=[^,^=]+=)", line)]
    conditions = {name.strip(): value.strip() for name, equals, value in parts if equals}
    if len(conditions) < len(parts):
        raise InputError("is not a feature. Write column=value ^ column=value, each column once.", place)
    return conditions
