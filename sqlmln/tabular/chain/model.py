"""A learned chain: tagging with it, showing it, and storing it."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, get_type_hints

import numpy as np

from sqlmln import plots
from sqlmln.display import Display, Displayable
from sqlmln.files import PathLike
from sqlmln.infer.chain import Floats, forward_backward, viterbi
from sqlmln.infer.graph import offsets
from sqlmln.tabular.chain.features import Features
from sqlmln.tabular.chain.sequences import Sequences, order_rows
from sqlmln.tabular.chain.tagging import Tagging
from sqlmln.tabular.coding import MISSING, Coding, find_column, match_column
from sqlmln.tabular.model_file import read_model, read_weights, write_model
from sqlmln.tabular.table import Table, open_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FEATURES_SHOWN = 15


@dataclass(frozen=True)
class Training:
    method: str
    sequences: int
    tokens: int
    iterations: int
    converged: bool
    reason: str


@dataclass(frozen=True, eq=False, repr=False)
class Chain(Displayable):
    """The first column of `coding` is the label, and the others are the features."""

    sequence: str
    position: str
    coding: Coding
    features: Features
    weights: Floats
    training: Training

    @property
    def labels(self) -> tuple[str, ...]:
        return self.coding.columns[0].values

    def tag(self, data: object, *, table: str | None = None, select: str | None = None) -> Tagging:
        """The best labels for each sequence, and every label's probability, in the order of the rows."""
        with open_table(data, table=table, select=select) as opened:
            names = opened.names
            keys = [names[find_column(name, names)] for name in (self.sequence, self.position)]
            order, starts = order_rows(opened, *keys)
            labelled = match_column(self.coding.names[0], names) is not None
            codes = np.full((len(order), len(self.coding.columns)), MISSING, np.int32)
            if wanted := self.coding.names[0 if labelled else 1 :]:
                codes[:, -len(wanted) :] = opened.code(wanted, coding=self.coding, order_by=()).codes
            places = opened.arrow_columns(keys)

        sequences = Sequences.of(Table(self.coding, codes, np.ones(len(codes), np.int64)), order, starts)
        best, marginals = np.empty(len(order), np.int32), np.empty((len(order), len(self.labels)))
        transitions, done = self.features.transitions(self.weights), 0
        for batch in sequences.batches(len(self.labels)):
            scores, rows = self.features.scores(self.weights, batch), order[done : done + len(batch.labels)]
            best[rows] = viterbi(scores, batch.starts, transitions)
            marginals[rows] = forward_backward(scores, batch.starts, transitions).marginals
            done += len(rows)
        return Tagging(self.coding.columns[0], marginals, places, codes[:, 0].copy(), path=best)

    def marginals(self, data: object, *, table: str | None = None, select: str | None = None) -> Floats:
        """Rows × `labels`: the probability of each label, given the whole sequence."""
        return self.tag(data, table=table, select=select).probabilities

    def write(self, path: PathLike, inputs: Iterable[object] = ()) -> None:
        fields = {
            "sequence": self.sequence,
            "position": self.position,
            "training": asdict(self.training),
            **self.coding.to_dict(),
            "lengths": np.diff(self.features.starts).tolist(),
            "labels": self.features.labels.tolist(),
            "weights": self.weights.tolist(),
        }
        write_model(path, "chain", fields, inputs)

    @classmethod
    def read(cls, path: PathLike) -> "Chain":
        return read_model(path, "chain", cls._from_fields)

    @classmethod
    def _from_fields(cls, stored: dict[str, Any]) -> "Chain":
        coding, weights = Coding.from_dict(stored), read_weights(stored["weights"])
        lengths, labels = np.array(stored["lengths"], np.int64), np.array(stored["labels"], np.int32)
        features = Features(offsets(lengths).astype(np.int64), labels, coding.sizes[0])
        # The compiled loops trust these arrays.
        shapes = (lengths.shape, labels.shape, weights.shape)
        if not (
            shapes == ((sum(coding.sizes[1:]),), (lengths.sum(),), (features.size,))
            and features.label_count > 0
            and np.all((lengths >= 0) & (lengths <= features.label_count))
            and np.all((labels >= 0) & (labels < features.label_count))
        ):
            raise ValueError
        training = Training(
            **{key: kind(stored["training"][key]) for key, kind in get_type_hints(Training).items()}
        )
        return cls(str(stored["sequence"]), str(stored["position"]), coding, features, weights, training)

    def to_dict(self) -> dict[str, Any]:
        return {"features": self.features.size, "labels": list(self.labels), **asdict(self.training)}

    def display(self) -> Display:
        training = self.training
        summary = (
            f"The strongest of {self.features.size:,} features for {len(self.labels):,} labels, learned by "
            f"{training.method} from {training.tokens:,} tokens in {training.sequences:,} sequences."
        )
        header = ("column", "value", self.coding.names[0], "weight")
        return Display(header, self._strongest(), [summary, training.reason, *self.coding.notes()])

    def plot(self) -> "Figure":
        """The largest weights of the columns' values."""
        rows = self._strongest()
        labels = [f"{column}={value} → {label}" for column, value, label, _ in rows]
        return plots.bars(labels, [row[-1] for row in rows], [None] * len(rows), "the largest weights")

    def _strongest(self) -> list[tuple[str, str, str, float]]:
        """The column, value, label and weight of the features that speak most for a label."""
        strongest = np.argsort(-self.weights[: len(self.features.labels)], kind="stable")[:_FEATURES_SHOWN]
        firsts, rows = offsets(self.coding.sizes[1:]), []
        for k in strongest:
            attribute = np.searchsorted(self.features.starts, k, side="right") - 1
            place = int(np.searchsorted(firsts, attribute, side="right"))
            column, label = self.coding.columns[place], self.labels[self.features.labels[k]]
            rows.append(
                (column.name, column.values[attribute - firsts[place - 1]], label, float(self.weights[k]))
            )
        return rows
