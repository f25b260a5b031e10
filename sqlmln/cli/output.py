"""Printing a result."""

import json
from pathlib import Path
from typing import Any, Protocol

from sqlmln.files import write_text


class Result(Protocol):
    def to_dict(self) -> dict[str, Any]: ...


def show(result: Result | str, as_json: bool, output: Path | None = None) -> None:
    """Print a result as JSON or as the table that it shows in Python, on standard output or to a file."""
    if as_json:
        text = json.dumps({"sql": result} if isinstance(result, str) else result.to_dict(), allow_nan=False)
    else:
        text = str(result)
    if output is None:
        print(text)
    else:
        write_text(output, text + "\n")
