"""Results as rows of the run log's tables."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from sqlmln.api.answer import Answer
from sqlmln.api.assessment import CrossValidation, Evaluation
from sqlmln.api.counts import Counts
from sqlmln.api.database import Database
from sqlmln.api.fit import Fit
from sqlmln.api.structure_fit import StructureFit
from sqlmln.display import Display, Displayable

Tables = dict[str, list[dict[str, Any]]]

_METRICS = ("average_precision", "roc_auc", "conditional_log_likelihood", "atoms")
_FORMULA_COLUMNS = (
    *("formula", "weight", "standard_error", "true_groundings", "groundings"),
    *("gain", "support", "confidence"),
)
_MOST_EXPLAINED = 200


@dataclass(frozen=True, repr=False)
class Rows(Displayable):
    """The result of a query on the log."""

    columns: Sequence[str]
    rows: Sequence[tuple[Any, ...]]

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        return iter(self.rows)

    def to_pandas(self) -> Any:
        import pandas

        return pandas.DataFrame(self.rows, columns=self.columns)

    def display(self) -> Display:
        cells = [
            [one if isinstance(one, int | float | None) else str(one) for one in row] for row in self.rows
        ]
        return Display(self.columns, cells)


def tables_of(result: Any, data: object, predictions: bool) -> Tables:
    """The rows that a result gives. `runs` has one, to which the caller adds what it knows."""
    summary: dict[str, Any]
    if isinstance(result, Answer):
        summary = {"atoms": len(result), "methods": result.methods, "notes": result.notes}
    else:
        summary = result.to_dict() if hasattr(result, "to_dict") else {"value": str(result)}
    run = {key: summary[key] for key in (*_METRICS, "objective", "converged") if key in summary}
    tables: Tables = {"runs": [run]}
    if isinstance(result, Fit | Counts):
        tables["formulas"] = [_chosen(one, _FORMULA_COLUMNS) for one in summary.pop("formulas")]
    if isinstance(result, Fit):
        run["model"] = str(result.model)
        if isinstance(data, Database):
            _add_sql(tables["formulas"], result, data)
    if isinstance(result, StructureFit):
        del summary["steps"]
        tables["steps"] = [asdict(step) for step in result.steps]
    if isinstance(result, CrossValidation):
        tables["folds"] = [{"name": fold["fold"], **_chosen(fold, _METRICS)} for fold in summary.pop("folds")]
    if isinstance(result, CrossValidation | Evaluation):
        scored = result.pooled if isinstance(result, CrossValidation) else result
        curves = scored.curves().items()
        tables["curves"] = [
            {"curve": name, "x": x, "y": y} for name, xy in curves for x, y in zip(*xy, strict=True)
        ]
    for table in "formulas", "steps", "folds", "curves":
        for position, row in enumerate(tables.get(table, ()), 1):
            row["position"] = position
    if predictions and isinstance(result, Answer | Evaluation | CrossValidation):
        atoms = result.to_dict()["atoms"] if isinstance(result, Answer) else result.predictions()
        tables["predictions"] = [
            _chosen(one, ("predicate", "arguments", "world", "probability", "truth")) for one in atoms
        ]
    run["result"] = json.dumps(summary, ensure_ascii=False)
    return tables


def _chosen(row: dict[str, Any], names: Sequence[str]) -> dict[str, Any]:
    """A count may pass 64 bits, so the log has it as a float."""
    values = (row.get(name) for name in names)
    return {
        name: float(value) if type(value) is int else value for name, value in zip(names, values, strict=True)
    }


def _add_sql(formulas: list[dict[str, Any]], fit: Fit, database: Database) -> None:
    """For the formulas with the largest weights, which are those that a report shows."""
    model = fit.model.resolve()
    places = sorted(range(len(formulas)), key=lambda place: -abs(formulas[place]["weight"] or 0))[
        :_MOST_EXPLAINED
    ]
    texts = dict(
        zip(places, database.explain_rules(model, [model.rules[place] for place in places]), strict=True)
    )
    for place, row in enumerate(formulas):
        row["sql"] = texts.get(place)
