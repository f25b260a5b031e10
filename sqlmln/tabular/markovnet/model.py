"""A Markov network: scoring, predicting, showing and storing."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from sqlmln import plots
from sqlmln.display import Display, Displayable
from sqlmln.errors import InputError, suggest
from sqlmln.files import PathLike
from sqlmln.optimise import Floats
from sqlmln.tabular.coding import MISSING, UNSEEN, Coding, match_column
from sqlmln.tabular.markovnet.features import Feature, describe, encode
from sqlmln.tabular.markovnet.fit import Training
from sqlmln.tabular.markovnet.rows import Rows
from sqlmln.tabular.markovnet.scoring import Score, Scorer
from sqlmln.tabular.model_file import read_model, read_weights, write_model
from sqlmln.tabular.results import Posterior, Prediction
from sqlmln.tabular.table import open_table, read_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FEATURES_SHOWN = 40


@dataclass(frozen=True, eq=False, repr=False)
class MarkovNet(Displayable):
    """P(modelled columns | any others) ∝ exp(the sum of the weights of the features that are true)."""

    coding: Coding
    modelled: tuple[int, ...]
    features: tuple[Feature, ...]
    weights: Floats
    training: Training

    def score(
        self, data: object, *, table: str | None = None, select: str | None = None, seed: int = 0
    ) -> Score:
        """The mean pseudo-log-likelihood and log-likelihood of a table's rows."""
        coded = read_table(data, table=table, select=select, coding=self.coding)
        rows, scorer = self._rows(coded.codes, coded.counts), self._scorer(seed)
        unseen = int(coded.counts @ (coded.codes == UNSEEN).sum(axis=1))
        notes = (
            [f"{unseen:,} cells hold values that training never saw, and count as missing."] if unseen else []
        )
        exact = scorer.log_likelihood(rows)
        mean = None if exact is None else exact / coded.total
        return Score(scorer.pseudo_log_likelihood(rows) / coded.total, mean, coded.total, notes)

    def predict(
        self, data: object, column: str, *, table: str | None = None, select: str | None = None, seed: int = 0
    ) -> Prediction:
        """The distribution of `column` in each row, given the row's other values."""
        target = self._modelled_column(column)
        with open_table(data, table=table, select=select) as opened:
            labelled = match_column(column, opened.names) is not None
            wanted = [place for place in range(len(self.coding.names)) if labelled or place != target]
            coded = opened.code(
                [self.coding.names[place] for place in wanted], coding=self.coding, order_by=()
            )
            keys = opened.arrow_columns(
                [n for n in opened.names if match_column(n, self.coding.names) is None]
            )
        codes = np.full((len(coded.codes), len(self.coding.names)), MISSING, np.int32)
        codes[:, wanted] = coded.codes
        chances, notes = self._scorer(seed).distribution(self._rows(codes, coded.counts), target)
        return Prediction(self.coding.columns[target], chances, keys, codes[:, target].copy(), tuple(notes))

    def query(self, column: str, given: Mapping[str, object] | None = None, *, seed: int = 0) -> Posterior:
        """P(column | given), as `result[column][value]`."""
        target, codes = self._modelled_column(column), np.full((1, len(self.coding.names)), MISSING, np.int32)
        for place, value in encode(given or {}, self.coding):
            codes[0, place] = value
        if codes[0, target] != MISSING:
            raise InputError(f"Column {column} is both asked for and given. Leave it out of what is given.")
        chances, notes = self._scorer(seed).distribution(self._rows(codes, np.ones(1)), target)
        by_value = dict(zip(self.coding.columns[target].values, chances[0].tolist(), strict=True))
        return Posterior({self.coding.names[target]: by_value}, tuple(notes))

    def write(self, path: PathLike, inputs: Iterable[object] = ()) -> None:
        modelled = [self.coding.names[column] for column in self.modelled]
        write_model(
            path, "markovnet", {**self.coding.to_dict(), "modelled": modelled, **self.to_dict()}, inputs
        )

    @classmethod
    def read(cls, path: PathLike) -> "MarkovNet":
        return read_model(path, "markovnet", cls._from_fields)

    @classmethod
    def _from_fields(cls, stored: dict[str, Any]) -> "MarkovNet":
        coding = Coding.from_dict(stored)
        features = tuple(encode(feature["conditions"], coding) for feature in stored["features"])
        weights = read_weights(feature["weight"] for feature in stored["features"])
        modelled = tuple(sorted(set(map(coding.index, stored["modelled"]))))
        if not (all(features) and modelled and all(coding.sizes[column] for column in modelled)):
            raise ValueError
        method, rows, notes = str(stored["method"]), int(stored["rows"]), list(map(str, stored["notes"]))
        training = Training(method, rows, stored["objective"], bool(stored["converged"]), notes)
        return cls(coding, modelled, features, weights, training)

    def to_dict(self) -> dict[str, Any]:
        features = [
            {"conditions": describe(feature, self.coding), "weight": weight}
            for feature, weight in zip(self.features, self.weights.tolist(), strict=True)
        ]
        return {"features": features, **asdict(self.training)}

    def display(self) -> Display:
        shown, count = np.arange(len(self.features)), len(self.features)
        if count > _FEATURES_SHOWN:
            atomic = np.array([len(feature) == 1 for feature in self.features])
            shown = np.lexsort((-np.abs(self.weights), atomic))[:_FEATURES_SHOWN]
        rows = [(float(self.weights[k]), self._text(self.features[k])) for k in shown]
        which = f"The {len(rows)} strongest of {count:,}" if len(rows) < count else f"{count:,}"
        summary = f"{which} features, fitted by {self.training.method} on {self.training.rows:,} rows."
        return Display(("weight", "feature"), rows, [summary, *self.training.notes, *self.coding.notes()])

    def plot(self) -> "Figure":
        """The largest weights."""
        labels = [self._text(feature) for feature in self.features]
        return plots.bars(labels, self.weights.tolist(), [None] * len(labels), "weight")

    def _text(self, feature: Feature) -> str:
        return " ^ ".join(map("=".join, describe(feature, self.coding).items()))

    def _rows(self, codes: np.ndarray, counts: np.ndarray) -> Rows:
        return Rows.for_model(codes, counts, self.coding.sizes, self.modelled)

    def _scorer(self, seed: int) -> Scorer:
        return Scorer(self.features, self.weights, self.modelled, np.random.default_rng(seed))

    def _modelled_column(self, name: str) -> int:
        if (column := self.coding.index(name)) not in self.modelled:
            choices = suggest(name, (self.coding.names[column] for column in self.modelled))
            raise InputError(f"The network doesn't model column {name}. {choices}")
        return column
