"""What a chain says about a table's rows."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sqlmln.infer.chain import Labels
from sqlmln.tabular.coding import MISSING
from sqlmln.tabular.results import Prediction


@dataclass(frozen=True, eq=False, repr=False)
class Tagging(Prediction):
    """A prediction whose values are those of each sequence's best `path`, not each row's likeliest alone."""

    path: Labels = field(kw_only=True)

    @property
    def values(self) -> list[str]:
        return [self.column.values[code] for code in self.path.tolist()]

    @property
    def accuracy(self) -> float | None:
        """The share of the labelled rows that are right. A label that training never saw counts as wrong."""
        labelled = self.truth != MISSING
        return float((self.path == self.truth)[labelled].mean()) if labelled.any() else None

    def to_arrow(self) -> Any:
        """The sequence and position, the label, and its marginal probability."""
        import pyarrow as pa

        rows, last = super().to_arrow(), len(self.keys) + 1
        rows = rows.set_column(last - 1, self.column.name, pa.array(self.column.values).take(self.path))
        chances = self.probabilities[np.arange(len(self.path)), self.path]
        return rows.set_column(last, rows.column_names[last], pa.array(np.minimum(chances, 1)))

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"probabilities": self.to_arrow().columns[-1].to_pylist()}
