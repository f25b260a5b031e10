"""Cross-validating every combination of some settings."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from sqlmln import plots
from sqlmln.api.assessment import CrossValidation
from sqlmln.api.database import Database
from sqlmln.api.evaluation import cross_validate
from sqlmln.api.mln import ModelLike
from sqlmln.display import Cell, Display, Displayable
from sqlmln.errors import InputError, LimitError, SettingsConflictError
from sqlmln.experiments.run_log import RunLog
from sqlmln.progress import progress
from sqlmln.statistics.sharing import sharing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_COMBINATIONS = 1_000


@dataclass(frozen=True, repr=False)
class Grid(Displayable):
    settings: Sequence[Mapping[str, Any]]
    results: Sequence[CrossValidation]
    notes: Sequence[str] = ()

    @property
    def best(self) -> Mapping[str, Any]:
        """The settings with the highest held-out log-likelihood. Having been picked, theirs is optimistic."""
        heights = [result.pooled.conditional_log_likelihood or 0.0 for result in self.results]
        return self.settings[heights.index(max(heights))]

    def to_dict(self) -> dict[str, Any]:
        pairs = zip(self.settings, self.results, strict=True)
        runs = [{"settings": _plain(settings), **result.to_dict()} for settings, result in pairs]
        return {"runs": runs, "best": _plain(self.best), "notes": list(self.notes)}

    def display(self) -> Display:
        columns: dict[str, Sequence[Cell]] = {
            name: [str(one[name]) for one in self.settings] for name in self.best
        }
        columns["average precision"] = [result.mean["average_precision"] for result in self.results]
        columns["spread"] = [result.spread["average_precision"] for result in self.results]
        columns["pooled"] = [result.pooled.average_precision for result in self.results]
        columns["log-likelihood"] = [result.pooled.conditional_log_likelihood for result in self.results]
        return Display.of_columns(columns, [f"Best by log-likelihood: {_label(self.best)}.", *self.notes])

    def plot(self) -> "Figure":
        """The pooled precision-recall and calibration curves of each combination."""
        pairs = zip(self.settings, self.results, strict=True)
        return plots.prediction_curves(
            {_label(settings): result.pooled.curves() for settings, result in pairs}
        )


def grid(
    model: ModelLike | None,
    database: Database,
    vary: Mapping[str, Sequence[Any]],
    *,
    log: RunLog | None = None,
    **options: Any,
) -> Grid:
    """Call `cross_validate` with `options` and each combination of the values in `vary`, on the same folds.

    The folds' counts and ground networks are made once. A combination that a learner can't take, such as a
    sample rate with the perceptron, is left out with a note. With `log`, each is a run of its own.
    """
    for name, values in vary.items():
        if isinstance(values, str) or not isinstance(values, Sequence) or not values:
            raise InputError(f"The values of {name} are {values!r}. Give a list of one or more.")
    if (size := math.prod(map(len, vary.values()))) > MOST_COMBINATIONS:
        raise LimitError(
            f"The grid has {size:,} combinations. Vary less: the limit is {MOST_COMBINATIONS:,}."
        )
    done, results, notes = [], [], []
    with sharing(), progress("Grid") as news:
        for values in itertools.product(*vary.values()):
            settings = dict(zip(vary, values, strict=True))
            news(label := _label(settings))
            try:
                if log is None:
                    results.append(cross_validate(model, database, **options | settings))
                else:
                    results.append(log.run(cross_validate, model, database, name=label, **options | settings))
            except SettingsConflictError as error:
                notes.append(f"Left out {label}: {error}")
            else:
                done.append(settings)
    if not done:
        raise InputError(" ".join(notes))
    return Grid(done, results, notes)


def _label(settings: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={value}" for name, value in settings.items())


def _plain(settings: Mapping[str, Any]) -> dict[str, Any]:
    """JSON has no infinity."""
    return {name: "inf" if value == math.inf else value for name, value in settings.items()}
