"""What a model of a table answers."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sqlmln.display import Display, Displayable
from sqlmln.files import PathLike
from sqlmln.tabular.coding import MISSING, Column

_ROWS_SHOWN = 20


@dataclass(frozen=True, repr=False)
class Posterior(Displayable):
    """`posterior[column][value]` is that value's probability, given the evidence."""

    probabilities: Mapping[str, Mapping[str, float]]
    notes: tuple[str, ...] = ()

    def __getitem__(self, column: str) -> Mapping[str, float]:
        return self.probabilities[column]

    def to_dict(self) -> dict[str, Any]:
        return {"probabilities": dict(self.probabilities), "notes": list(self.notes)}

    def display(self) -> Display:
        rows = [(name, *pair) for name, chances in self.probabilities.items() for pair in chances.items()]
        return Display(("column", "value", "probability"), rows, self.notes)


@dataclass(frozen=True, eq=False, repr=False)
class Prediction(Displayable):
    """One column's `probabilities[row, code]`, for each row of the source, in the source's order."""

    column: Column
    probabilities: NDArray[np.float64]
    keys: Mapping[str, Any]
    """The source's columns that the network lacks, such as an identifier, as Arrow arrays."""
    truth: NDArray[np.int32]
    notes: tuple[str, ...] = ()

    @property
    def values(self) -> list[str]:
        """The most probable value in each row."""
        return [self.column.values[code] for code in self.probabilities.argmax(1).tolist()]

    @property
    def accuracy(self) -> float | None:
        """The share predicted rightly, of the rows in which the source has a value."""
        stated = self.truth != MISSING
        return float((self.probabilities.argmax(1) == self.truth)[stated].mean()) if stated.any() else None

    def to_arrow(self) -> Any:
        """The keys, the most probable value, and its probability."""
        import pyarrow as pa

        columns = {
            **self.keys,
            self.column.name: pa.array(self.column.values).take(self.probabilities.argmax(1)),
        }
        name = "probability"
        while name in map(str.lower, columns):
            name += "_"
        return pa.table({**columns, name: self.probabilities.max(1)})

    def to_pandas(self) -> Any:
        return self.to_arrow().to_pandas()

    def to_table(self, database: object, name: str, *, replace: bool = False) -> None:
        from sqlmln.sources.drivers.results import write_table

        write_table(self.to_arrow(), database, name, replace=replace)

    def write(self, path: PathLike) -> None:
        """Write a CSV or Parquet file."""
        from sqlmln.sources.drivers.results import write_file

        write_file(self.to_arrow(), path)

    def to_dict(self) -> dict[str, Any]:
        scored = {} if self.accuracy is None else {"accuracy": self.accuracy}
        best = self.probabilities.max(1).tolist()
        return scored | {"values": self.values, "probabilities": best, "notes": list(self.notes)}

    def display(self) -> Display:
        head, count = self.to_arrow().slice(0, _ROWS_SHOWN), len(self.truth)
        cells = zip(*(column.to_pylist() for column in head.columns), strict=True)
        rows = [(*(None if cell is None else str(cell) for cell in row[:-1]), row[-1]) for row in cells]
        notes = [f"The first {len(rows)} of {count:,} rows."] if len(rows) < count else []
        notes += [] if self.accuracy is None else [f"Accuracy: {self.accuracy:.2%}."]
        return Display(head.column_names, rows, [*notes, *self.notes])
