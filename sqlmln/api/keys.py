"""The constants behind an answer's codes, which outlive the database."""

from collections.abc import Iterable
from contextlib import closing
from typing import Any

import numpy as np
from sqlglot import exp

from sqlmln.sources import trees
from sqlmln.sources.remote.store import ServerStore
from sqlmln.sources.store import Store
from sqlmln.sources.workspace import Workspace
from sqlmln.sql.evidence import Evidence
from sqlmln.statistics.arrays import Array


class Keys:
    def __init__(self, store: Store | ServerStore, types: Iterable[str], evidence: Evidence) -> None:
        self._texts: dict[str, Array] = {}
        self._column_types: dict[str, str] = {}
        for name in types:
            if isinstance(store, ServerStore):  # Its keys are the constants themselves.
                kind = store.key_type(name, evidence)
                self._column_types[name] = "VARCHAR" if kind == "DECIMAL" else kind  # Its scale is not known.
                continue
            relation = store.original(name)
            self._texts[name] = store.decode(name, np.arange(relation.rows))
            no_rows = trees.select(["key"], relation.source).limit(0).sql("duckdb")
            self._column_types[name] = str(store.connection.execute(no_rows).description[0][1])

    def texts(self, type_name: str, codes: Array) -> Array:
        return self._texts[type_name][codes] if self._texts else codes.astype(str).astype(object)

    def original(self, type_name: str, codes: Array) -> Any:
        """An Arrow column of the source's own type or, if a constant of the model doesn't fit that, text."""
        import pyarrow

        if self._texts:
            texts = pyarrow.array(self._texts[type_name], pyarrow.string())
        else:
            texts, codes = (
                pyarrow.array(self.texts(type_name, codes), pyarrow.string()),
                np.arange(len(codes)),
            )
        kind = exp.DataType.build(self._column_types[type_name], dialect="duckdb")
        with closing(Workspace()) as space:
            space.connection.register("keys", pyarrow.table({"text": texts}))
            cast = trees.select([exp.TryCast(this=trees.column("text"), to=kind)], trees.table("keys"))
            table: Any = space.connection.sql(cast.sql("duckdb")).to_arrow_table()
        keys = table.column(0).take(codes)
        return texts.take(codes) if keys.null_count else keys
