"""Printing a result."""

import json
from typing import Any, Protocol


class Result(Protocol):
    def to_dict(self) -> dict[str, Any]: ...


def show(result: Result, as_json: bool) -> None:
    """Print a result on standard output, as JSON or as the table that it shows in Python."""
    print(json.dumps(result.to_dict(), allow_nan=False) if as_json else result)
