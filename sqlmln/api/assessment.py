"""What evaluation and cross-validation return."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from sqlmln import plots
from sqlmln.api.fit import Fit
from sqlmln.display import Cell, Display, Displayable
from sqlmln.ground.atom_table import AtomTable
from sqlmln.metrics import scores
from sqlmln.statistics.arrays import Array

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_POINTS = 300
_METRICS = ("average_precision", "roc_auc", "conditional_log_likelihood")
_HEADER = ("", "average precision", "ROC AUC", "log-likelihood", "atoms")


@dataclass(frozen=True)
class NamedAtoms:
    """Atoms whose constants are spelt out only when they are asked for."""

    atoms: AtomTable
    worlds: Sequence[str]
    decode: Callable[[str, Array], Array]

    def __iter__(self) -> Iterator[dict[str, Any]]:
        for own in self.atoms.lists:
            for world, *arguments in zip(
                own.world, *map(self.decode, own.predicate.types, own.keys), strict=True
            ):
                yield {"predicate": own.predicate.name, "arguments": arguments, "world": self.worlds[world]}


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation(Displayable):
    """The hidden atoms' truth, the model's probabilities, and the baseline's scores."""

    truth: Array
    probabilities: Array
    popularity: Array
    notes: Sequence[str] = ()
    _atoms: Sequence[NamedAtoms] = ()

    @classmethod
    def pool(cls, parts: Sequence["Evaluation"]) -> "Evaluation":
        columns = zip(*((part.truth, part.probabilities, part.popularity) for part in parts), strict=True)
        truth, probabilities, popularity = map(np.concatenate, columns)
        notes = list(dict.fromkeys(note for part in parts for note in part.notes))
        return cls(
            truth, probabilities, popularity, notes, [atoms for part in parts for atoms in part._atoms]
        )

    @cached_property
    def average_precision(self) -> float | None:
        return scores.average_precision(self.truth, self.probabilities)

    @cached_property
    def roc_auc(self) -> float | None:
        return scores.roc_auc(self.truth, self.probabilities)

    @cached_property
    def conditional_log_likelihood(self) -> float | None:
        return scores.conditional_log_likelihood(self.truth, self.probabilities)

    @property
    def atoms(self) -> int:
        return len(self.truth)

    @property
    def base_rate(self) -> float | None:
        return float(self.truth.mean()) if self.atoms else None

    @cached_property
    def baseline(self) -> dict[str, float | None]:
        """The ranking metrics of a score that knows only how often each constant occurs."""
        return {name: getattr(scores, name)(self.truth, self.popularity) for name in _METRICS[:2]}

    def to_dict(self) -> dict[str, Any]:
        names = (*_METRICS, "atoms", "base_rate", "baseline")
        return {**{name: getattr(self, name) for name in names}, "notes": list(self.notes)}

    def display(self) -> Display:
        return Display(_HEADER, [self.row("model"), *self.baseline_rows()], self.notes)

    def predictions(self) -> list[dict[str, Any]]:
        """Each scored atom, with its probability and its truth. Ask before the database is closed."""
        atoms = (atom for part in self._atoms for atom in part)
        rows = zip(atoms, self.probabilities.tolist(), self.truth.tolist(), strict=True)
        return [{**atom, "probability": probability, "truth": truth} for atom, probability, truth in rows]

    def curves(self) -> plots.Curves:
        """The points of the calibration curve and, if both classes occur, of the precision-recall curve."""
        bins = scores.calibration_curve(self.truth, self.probabilities)
        curves = {"calibration": (bins.predicted.tolist(), bins.observed.tolist())}
        if ranked := scores.precision_recall_curve(self.truth, self.probabilities):
            kept = np.unique(np.searchsorted(ranked.recall, np.linspace(0, 1, _MOST_POINTS)))
            curves["precision-recall"] = ranked.recall[kept].tolist(), ranked.precision[kept].tolist()
        return curves

    def plot(self) -> "Figure":
        return plots.prediction_curves({"model": self.curves()})

    def row(self, name: str) -> list[Cell]:
        return [name, *(getattr(self, metric) for metric in _METRICS), self.atoms]

    def baseline_rows(self) -> list[list[Cell]]:
        constant = np.full(self.atoms, self.base_rate or 0.0)
        return [
            ["popularity", *self.baseline.values(), None, None],
            [*Evaluation(self.truth, constant, constant).row("base rate")[:-1], None],
        ]


@dataclass(frozen=True, repr=False, eq=False)
class CrossValidation(Displayable):
    names: Sequence[str]
    folds: Sequence[Evaluation]
    fits: Sequence[Fit]
    """What was learned without each fold."""

    @cached_property
    def pooled(self) -> Evaluation:
        return Evaluation.pool(self.folds)

    @property
    def mean(self) -> dict[str, float | None]:
        """Each metric, over the folds that have it."""
        return {name: float(np.mean(own)) if own else None for name, own in self._values().items()}

    @property
    def spread(self) -> dict[str, float | None]:
        """Each metric's standard deviation over the folds."""
        return {name: float(np.std(own, ddof=1)) if own[1:] else None for name, own in self._values().items()}

    def to_dict(self) -> dict[str, Any]:
        pooled = self.pooled.to_dict()
        folds = [{"fold": name, **fold.to_dict()} for name, fold in zip(self.names, self.folds, strict=True)]
        return {**pooled, **self.mean, "spread": self.spread, "folds": folds, "pooled": pooled}

    def display(self) -> Display:
        rows = [fold.row(name) for name, fold in zip(self.names, self.folds, strict=True)]
        rows += [["mean", *self.mean.values(), None], ["spread", *self.spread.values(), None]]
        notes = list(self.pooled.notes)
        if any(fold.roc_auc is None for fold in self.folds):
            notes.append("Some folds have only one class, and so no ranking metrics. Go by the pooled ones.")
        return Display(_HEADER, [*rows, self.pooled.row("pooled"), *self.pooled.baseline_rows()], notes)

    def predictions(self) -> list[dict[str, Any]]:
        return self.pooled.predictions()

    def plot(self) -> "Figure":
        """The precision-recall and calibration curves of each fold, and of all together."""
        folds = {name: fold.curves() for name, fold in zip(self.names[:10], self.folds, strict=False)}
        return plots.prediction_curves({"pooled": self.pooled.curves(), **folds})

    def _values(self) -> dict[str, list[float]]:
        return {
            name: [value for fold in self.folds if (value := getattr(fold, name)) is not None]
            for name in _METRICS
        }
