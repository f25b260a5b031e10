"""What a run was given: its settings as text, and the names and a fingerprint of its data."""

import hashlib
import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sqlmln.api.database import Database
from sqlmln.api.mln import MLN
from sqlmln.sources.drivers import is_frame
from sqlmln.statistics.fingerprint import fingerprint_evidence


def describe(value: object) -> str | None:
    """A setting as text. Of an address it keeps the host and database, since the rest may hold a password."""
    if isinstance(value, MLN):
        return describe(value.inputs) if value.inputs else "<MLN>"
    if isinstance(value, Database):
        return describe(value.sources)
    if isinstance(value, str | os.PathLike):
        text = str(value)
        address = re.fullmatch(r"(\w+://)(?:[^?]*@)?([^?;@]*)(?:[?;].*)?", text, re.DOTALL)
        return address[1] + address[2] if address else text
    if isinstance(value, list | tuple):
        texts = [part for part in map(describe, value) if part is not None]
        return json.dumps(texts, ensure_ascii=False) if len(texts) > 1 else next(iter(texts), None)
    if isinstance(value, Mapping):
        return json.dumps({str(key): describe(one) for key, one in value.items()}, ensure_ascii=False)
    if value is None:
        return None
    return json.dumps(value) if isinstance(value, bool | int | float) else f"<{type(value).__name__}>"


def fingerprint(data: Any) -> str | None:
    """Of a database, the facts that were last read from it. Of a table, its file or its frame."""
    digest = hashlib.sha256()
    if isinstance(data, Database):
        if data.last_counter is None:
            return None
        digest.update(fingerprint_evidence(data.last_counter).encode())
    elif is_frame(data):
        import duckdb

        with duckdb.connect() as connection:
            connection.register("frame", data)
            digest.update(
                repr(connection.sql("SELECT count(*), sum(hash(frame)) FROM frame").fetchall()).encode()
            )
    elif isinstance(data, str | os.PathLike) and Path(data).is_file():
        with Path(data).open("rb") as file:
            digest = hashlib.file_digest(file, "sha256")
    else:
        return None
    return digest.hexdigest()[:16]
