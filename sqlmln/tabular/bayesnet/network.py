"""A Bayes net: its arcs and tables, and what can be asked of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from sqlmln import plots
from sqlmln.display import Display, Displayable
from sqlmln.errors import InputError, suggest
from sqlmln.files import PathLike, read_text, write_text
from sqlmln.tabular.bayesnet import dag, drawing
from sqlmln.tabular.bayesnet.bif_reader import parse_bif
from sqlmln.tabular.bayesnet.bif_writer import format_bif
from sqlmln.tabular.bayesnet.tables import ProbabilityTable
from sqlmln.tabular.coding import MISSING, UNSEEN, Coding, match_column
from sqlmln.tabular.results import Posterior, Prediction

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from sqlmln.infer.network import Method
    from sqlmln.tabular.bayesnet.inference import Inference


@dataclass(frozen=True, eq=False, repr=False)
class BayesNet(Displayable):
    """P(row) = Π_i P(column i | its parents).

    `probabilities[i]` has an axis for each of `parents[i]`, and then one for column i.
    """

    coding: Coding
    parents: tuple[dag.Parents, ...]
    probabilities: tuple[NDArray[np.float64], ...]
    score: float | None = None
    notes: tuple[str, ...] = ()

    @property
    def columns(self) -> tuple[str, ...]:
        return self.coding.names

    @property
    def arcs(self) -> list[tuple[str, str]]:
        """(parent, child) pairs."""
        names = self.columns
        return [(names[parent], names[child]) for child, own in enumerate(self.parents) for parent in own]

    @property
    def tables(self) -> dict[str, ProbabilityTable]:
        columns = self.coding.columns
        return {
            column.name: ProbabilityTable(column, tuple(columns[parent] for parent in parents), table)
            for column, parents, table in zip(columns, self.parents, self.probabilities, strict=True)
        }

    def query(
        self,
        columns: str | Sequence[str] = (),
        given: Mapping[str, object] | None = None,
        *,
        method: "Method" = "auto",
        seed: int = 0,
    ) -> Posterior:
        """The probabilities of each of `columns` (by default, of all not given), given some values."""
        evidence = np.full(len(self.columns), MISSING)
        for name, value in (given or {}).items():
            column = self.coding.columns[position := self.coding.index(name)]
            evidence[position] = column.code(value)
            if evidence[position] == UNSEEN:
                raise InputError(f"{column.name} has no value {value}. {suggest(str(value), column.values)}")
        names = [columns] if isinstance(columns, str) else columns
        targets = [self.coding.index(name) for name in names] or np.flatnonzero(evidence < 0).tolist()
        if not targets or (evidence[targets] >= 0).any():
            raise InputError("A column is both asked about and given. Leave it out of the evidence.")
        inference = self._inference(method, seed)
        found = {
            self.columns[target]: dict(zip(self.coding.columns[target].values, chances.tolist(), strict=True))
            for target, chances in zip(targets, inference.query(evidence, targets), strict=True)
        }
        return Posterior(found, tuple(inference.notes))

    def predict(
        self, data: object, column: str, *, table: str | None = None, select: str | None = None, seed: int = 0
    ) -> Prediction:
        """Predict `column` in each row from the others. NULLs, new values and absent columns are unknown."""
        from sqlmln.tabular.table import open_table

        target = self.coding.index(column)
        with open_table(data, table=table, select=select) as opened:
            places = [match_column(name, opened.names) for name in self.columns]
            present = {ours: opened.names[theirs] for ours, theirs in enumerate(places) if theirs is not None}
            if not present:
                raise InputError(
                    f"The table has no column of the network, such as {self.columns[0]}. Check its header."
                )
            rows = opened.code(list(present.values()), coding=self.coding, order_by=())
            keys = opened.arrow_columns([name for name in opened.names if name not in present.values()])
        codes = np.full((len(rows.codes), len(places)), MISSING, np.int32, order="F")
        codes[:, list(present)] = rows.codes
        inference = self._inference("auto", seed)
        probabilities = inference.predict(codes, target)
        unknown = {
            "Absent columns, taken as unknown": [place is None for place in places],
            "Columns with values that the network lacks, taken as unknown": (codes == UNSEEN).any(0).tolist(),
        }
        notes = list(inference.notes)
        for kind, marks in unknown.items():
            names = [name for i, name in enumerate(self.columns) if marks[i] and i != target]
            notes += [f"{kind}: {', '.join(names)}."] if names else []
        return Prediction(
            self.coding.columns[target], probabilities, keys, codes[:, target].copy(), tuple(notes)
        )

    def sample(self, rows: int, seed: int = 0) -> Any:
        """Independent rows drawn from the network, as an Arrow table of dictionary columns."""
        import pyarrow as pa

        if rows < 1:
            raise InputError(f"The number of rows is {rows}. Give 1 or more.")
        rng, codes = np.random.default_rng(seed), np.zeros((len(self.columns), rows), np.int32)
        for child in dag.topological_order(self.parents):
            given, chance = tuple(codes[parent] for parent in self.parents[child]), rng.random(rows)
            for bound in np.moveaxis(self.probabilities[child].cumsum(-1), -1, 0)[:-1]:
                codes[child] += bound[given] <= chance
        pairs = zip(self.coding.columns, codes, strict=True)
        return pa.table(
            {column.name: pa.DictionaryArray.from_arrays(own, column.values) for column, own in pairs}
        )

    def distance(self, other: "BayesNet") -> int:
        """How many pairs of columns the two equivalence classes join differently."""
        if set(self.columns) != set(other.columns):
            raise InputError("The two networks have different columns. Compare networks of one table.")
        theirs = [other.parents[other.coding.index(name)] for name in self.columns]
        renumbered = [tuple(self.coding.index(other.columns[parent]) for parent in own) for own in theirs]
        return dag.distance(self.parents, renumbered)

    def draw(self, path: PathLike) -> None:
        """Draw the graph in an .svg file, or write it for Graphviz in a .dot file."""
        write_text(path, drawing.drawer(path)(self.columns, self.parents))

    def plot(self) -> "Figure":
        """The graph, with parents above their children."""
        return plots.graph(drawing.lay_out(self.columns, self.parents))

    def write(self, path: PathLike) -> None:
        """Write a BIF file."""
        write_text(path, format_bif(self.coding, self.parents, self.probabilities, self.score))

    @classmethod
    def read(cls, path: PathLike) -> "BayesNet":
        """Read a BIF file, ours or another program's."""
        return cls(*parse_bif(read_text(path), str(path)))

    def to_dict(self) -> dict[str, Any]:
        arcs, notes = [list(arc) for arc in self.arcs], [*self.coding.notes(), *self.notes]
        return {"arcs": arcs, "score": self.score, "columns": list(self.columns), "notes": notes}

    def display(self) -> Display:
        rows = [
            (name, size, ", ".join(self.columns[parent] for parent in parents))
            for name, size, parents in zip(self.columns, self.coding.sizes, self.parents, strict=True)
        ]
        summary = f"Arcs: {len(self.arcs):,}." + ("" if self.score is None else f" Score: {self.score:,.2f}.")
        return Display(("column", "values", "parents"), rows, (summary, *self.coding.notes(), *self.notes))

    def _repr_html_(self) -> str:
        return drawing.svg(self.columns, self.parents) + super()._repr_html_()

    def _inference(self, method: "Method", seed: int) -> "Inference":
        from sqlmln.tabular.bayesnet.inference import Inference

        return Inference(self.parents, self.probabilities, method, seed)
