"""Writing a table to PostgreSQL, by COPY."""

import io
import re
from contextlib import nullcontext

import pyarrow
import pyarrow.csv

from sqlmln.sources.drivers.postgres_connection import Connection, connect, psycopg
from sqlmln.sources.drivers.results import uuids_as_text
from sqlmln.sources.drivers.source import quote

_BATCH_ROWS = 100_000
# By the name of the Arrow type.
_TYPES = {
    "bool": "boolean",
    "u?int8|int16": "smallint",
    "uint16|int32": "integer",
    "uint32|int64": "bigint",
    "uint64|decimal.*": "numeric",
    "float": "real",
    "double": "double precision",
    "date.*": "date",
    "timestamp.*tz=.*": "timestamptz",
    "timestamp.*": "timestamp",
    "time.*": "time",
    ".*uuid.*": "uuid",
    ".*binary.*": "bytea",
    ".*": "text",
}


def write_postgres(rows: pyarrow.Table, target: str | Connection, table: str, drop: list[str]) -> None:
    """Make the quoted `table` in one transaction. The server's refusal is a PermissionError."""
    types = [next(v for k, v in _TYPES.items() if re.fullmatch(k, str(c.type))) for c in rows.columns]
    columns = ", ".join(
        f"{quote(name)} {type_}" for name, type_ in zip(rows.column_names, types, strict=True)
    )
    try:
        with (
            connect(target) if isinstance(target, str) else nullcontext(target) as connection,
            connection.transaction(),
            connection.cursor() as cursor,
        ):
            for statement in (*drop, f"CREATE TABLE {table} ({columns})"):
                cursor.execute(statement)
            with cursor.copy(f"COPY {table} FROM STDIN (FORMAT csv, ENCODING 'UTF8')") as copy:
                for batch in rows.to_batches(_BATCH_ROWS):
                    copy.write(_csv(batch, types))
    except psycopg.Error as error:
        raise PermissionError(str(error)) from None


def _csv(batch: pyarrow.RecordBatch, types: list[str]) -> bytes:
    columns = [
        pyarrow.array(
            [None if value is None else f"\\x{value.hex()}" for value in column.to_pylist()], "string"
        )
        if type_ == "bytea"
        else uuids_as_text(column).cast("string")
        for column, type_ in zip(batch.columns, types, strict=True)
    ]
    buffer = io.BytesIO()
    options = pyarrow.csv.WriteOptions(include_header=False)
    pyarrow.csv.write_csv(pyarrow.table(columns, batch.schema.names), buffer, options)
    return buffer.getvalue()
