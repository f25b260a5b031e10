"""A frame in memory, shown to DuckDB where it lies, with its text as integers beside it."""

import uuid
from dataclasses import dataclass
from typing import Any

from duckdb import DuckDBPyConnection

from sqlmln.sources.drivers.frames import readable


@dataclass(frozen=True)
class Dictionary:
    """The hidden column `indices` holds, for each row, the position of its value in `labels`."""

    indices: str
    labels: list[str | None]


def view_frame(frame: Any, connection: DuckDBPyConnection, name: str) -> list[Dictionary | None] | None:
    """Make the view `name` of a frame, and give each column's dictionary. None if Arrow can't hold the frame.

    DuckDB would turn categoricals into strings, which takes longer than all the rest of learning.
    """
    import pyarrow as pa

    frame = readable(frame)
    for position, dtype in enumerate(() if isinstance(frame, pa.Table) else frame.dtypes):
        # DuckDB has no type for the intervals that pandas.cut makes, or for periods.
        if str(dtype.categories.dtype if dtype.name == "category" else dtype).startswith(
            ("interval", "period")
        ):
            frame.isetitem(position, frame.iloc[:, position].astype("category").cat.rename_categories(str))
    try:
        rows = (
            frame
            if isinstance(frame, pa.Table)
            else pa.Table.from_pandas(frame, preserve_index=False, nthreads=1)
        )
    except (ValueError, TypeError, OverflowError, NotImplementedError):
        return None
    names, columns = rows.column_names, rows.columns
    kinds = [
        column.type.value_type if pa.types.is_dictionary(column.type) else column.type for column in columns
    ]
    if (
        not columns
        or pa.float16() in kinds
        or not all(pa.types.is_primitive(kind) or _is_text(kind) for kind in kinds)
    ):
        return None
    dictionaries: list[Dictionary | None] = []
    for column, kind in zip(rows.columns, kinds, strict=True):
        if _is_text(kind) or (pa.types.is_integer(kind) and kind != column.type):
            coded = column.dictionary_encode().combine_chunks()
            labels = [label if label is None else str(label) for label in coded.dictionary.to_pylist()]
            names.append(f"indices_{uuid.uuid4().hex}")
            columns.append(coded.indices)
            dictionaries.append(Dictionary(names[-1], labels))
        else:
            dictionaries.append(None)
    connection.register(name, pa.table(columns, names))
    return dictionaries


def _is_text(kind: Any) -> bool:
    return str(kind) in ("string", "large_string", "string_view")
