"""pandas, Polars and Arrow frames as tables."""

from collections.abc import Mapping
from typing import Any

import duckdb

from sqlmln.errors import InputError
from sqlmln.sources.drivers import is_frame
from sqlmln.sources.drivers.duck import ScratchSource


class FrameSource(ScratchSource):
    """Frames by name. They are read where they are, not copied."""

    def __init__(self, frames: Mapping[str, Any]) -> None:
        super().__init__("the frames")
        seen: dict[str, str] = {}
        for name, frame in frames.items():
            if not isinstance(name, str) or not is_frame(frame):
                raise InputError(
                    f"{name!r} is a {type(frame).__name__}. Give each table as a name with a pandas, "
                    "Polars or Arrow frame."
                )
            if seen.setdefault(name.lower(), name) != name:
                raise InputError(
                    f"The frames {seen[name.lower()]} and {name} differ only in case. Rename one."
                )
            try:
                self._connection.register(name, readable(frame))
            except duckdb.Error as error:
                raise InputError(f"The frame {name} can't be read: {error}. Change its columns.") from None


def readable(frame: Any) -> Any:
    """The frame in a form that DuckDB can scan more than once."""
    if hasattr(frame, "iloc"):
        frame = frame.to_frame() if frame.ndim == 1 else frame
        # A named index is a key, and DuckDB would leave it out.
        levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
        return (frame.reset_index(levels) if levels else frame).rename(columns=str)

    import pyarrow

    return pyarrow.table(frame.collect() if type(frame).__name__ == "LazyFrame" else frame)
