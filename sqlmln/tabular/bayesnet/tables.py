"""A column's probabilities given its parents."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sqlmln.display import Display, Displayable
from sqlmln.tabular.coding import Column


@dataclass(frozen=True, eq=False, repr=False)
class ProbabilityTable(Displayable):
    """P(column | parents). `probabilities` has an axis for each parent, and then one for the column."""

    column: Column
    parents: tuple[Column, ...]
    probabilities: NDArray[np.float64]

    def rows(self) -> Iterator[tuple[tuple[str, ...], list[float]]]:
        """The parents' values, and the column's probabilities given them."""
        chances = self.probabilities.reshape(-1, len(self.column.values)).tolist()
        return zip(product(*(parent.values for parent in self.parents)), chances, strict=True)

    def to_dict(self) -> dict[str, Any]:
        return {
            "column": self.column.name,
            "values": list(self.column.values),
            "parents": [parent.name for parent in self.parents],
            "rows": [{"given": list(given), "probabilities": chances} for given, chances in self.rows()],
        }

    def display(self) -> Display:
        header = [parent.name for parent in self.parents]
        header += [f"P({self.column.name} = {value})" for value in self.column.values]
        return Display(header, [(*given, *chances) for given, chances in self.rows()])
