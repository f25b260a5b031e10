"""One self-contained HTML page for a run, or for a comparison of runs."""

import io
import re
from collections.abc import Sequence
from html import escape
from importlib.resources import files
from typing import TYPE_CHECKING, Any

import duckdb

from sqlmln import plots
from sqlmln.display import Display, format_cell
from sqlmln.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_RUNS = 50
_MOST_FORMULAS = 200
_METRICS = {
    "average_precision": "average precision",
    "roc_auc": "ROC AUC",
    "conditional_log_likelihood": "log-likelihood an atom",
}
_HEAD = """<!doctype html><html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
"""

Row = dict[str, Any]


def render(log: duckdb.DuckDBPyConnection, chosen: Sequence[str] = ()) -> str:
    """The page for the runs whose names or ids are `chosen`, or else for the latest."""
    runs = _select(log, chosen)
    for number, run in enumerate(runs, 1):
        run["title"] = f"{number}. {run['name'] or run['command']}"
        for table in "formulas", "steps", "folds", "curves":
            run[table] = _rows(log, f"FROM {table} WHERE run_id = ? ORDER BY position", run["run_id"])
        pairs = log.execute("SELECT setting, value FROM settings WHERE run_id = ?", [run["run_id"]])
        run["settings"] = dict(sorted(pairs.fetchall()))
    title = f"Comparison of {len(runs)} runs" if len(runs) > 1 else runs[0]["title"].partition(" ")[2]
    style = files(__package__).joinpath("report.css").read_text(encoding="utf-8")
    sections = [_section(number, run, len(runs) == 1) for number, run in enumerate(runs, 1)]
    return (
        f"{_HEAD}<title>{escape(title)}</title><style>{style}</style><main><h1>{escape(title)}</h1>"
        f'<div class="wide">{_overview(runs).html()}</div>{_charts(runs)}{"".join(sections)}</main></html>\n'
    )


def _select(log: duckdb.DuckDBPyConnection, chosen: Sequence[str]) -> list[Row]:
    runs = _rows(log, "FROM runs ORDER BY started_at")
    for wanted in chosen:
        if not any(wanted in (run["name"], run["run_id"]) for run in runs):
            raise InputError(
                f"The log has no run {wanted}. See which it has with: SELECT run_id, name FROM runs"
            )
    runs = [run for run in runs if not chosen or run["name"] in chosen or run["run_id"] in chosen]
    if not runs:
        raise InputError("The log has no runs. Record one with --log.")
    return runs[-MOST_RUNS:]


def _rows(log: duckdb.DuckDBPyConnection, query: str, *parameters: object) -> list[Row]:
    result = log.execute(query, parameters)
    names = [column[0] for column in result.description]
    return [dict(zip(names, row, strict=True)) for row in result.fetchall()]


def _overview(runs: list[Row]) -> Display:
    """A row a run, with the settings in which the runs differ."""
    columns = {"run": [run["title"] for run in runs]}
    for name in sorted({name for run in runs for name in run["settings"]}):
        if len({run["settings"][name] for run in runs if name in run["settings"]}) > 1:
            columns[name] = [(run["settings"].get(name) or "")[:40] for run in runs]
    for key, label in {**_METRICS, "objective": "objective", "seconds": "seconds"}.items():
        if any(run[key] is not None for run in runs):
            columns[label] = [run[key] for run in runs]
    different = len({run["fingerprint"] for run in runs} - {None}) > 1
    return Display.of_columns(columns, ["These runs did not all read the same facts."] * different)


def _charts(runs: list[Row]) -> str:
    def line(rows: list[Row], x: str, y: str) -> tuple[list[float], list[float]]:
        return [row[x] for row in rows], [row[y] for row in rows]

    def curves(rows: list[Row]) -> plots.Curves:
        return {
            kind: line([row for row in rows if row["curve"] == kind], "x", "y")
            for kind in {row["curve"] for row in rows}
        }

    figures = []
    if scored := {run["title"]: curves(run["curves"]) for run in runs if run["curves"]}:
        figures.append(plots.prediction_curves(scored))
    if searches := {run["title"]: line(run["steps"], "position", "score") for run in runs if run["steps"]}:
        figures.append(plots.search_progress(searches))
    return "".join(f"<figure>{_svg(figure)}</figure>" for figure in figures)


def _svg(figure: "Figure") -> str:
    import matplotlib

    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "sqlmln"}):
        figure.savefig(text := io.StringIO(), format="svg")
    return re.sub(r"^.*?(?=<svg)|<metadata>.*?</metadata>", "", text.getvalue(), flags=re.DOTALL)


def _section(number: int, run: Row, alone: bool) -> str:
    facts = [
        f"{run['started_at']:%Y-%m-%d %H:%M} UTC",
        run["data"],
        "not converged" * (run["converged"] is False),
    ]
    parts = [f'<p class="quiet">{escape(" · ".join(filter(None, facts)))}</p>']
    if run["formulas"]:
        parts.append(_formulas(run["formulas"]))
    if run["folds"]:
        rows = [[fold["name"], *(fold[key] for key in _METRICS), int(fold["atoms"])] for fold in run["folds"]]
        parts.append(Display(["fold", *_METRICS.values(), "atoms"], rows).html())
    settings = [*run["settings"].items(), *((key, run[key]) for key in ("run_id", "version", "fingerprint"))]
    parts.append(
        f"<details><summary>Settings</summary>{Display(['setting', 'value'], settings).html()}</details>"
    )
    heading = "" if alone else f"<h2>{escape(run['title'])}</h2>"
    return f'<section id="run{number}">{heading}{"".join(parts)}</section>'


def _formulas(formulas: list[Row]) -> str:
    """The rules, each with its weight's interval drawn on a common scale, and its SQL folded beneath it."""
    largest = sorted(formulas, key=lambda row: -abs(row["weight"] or 0))[:_MOST_FORMULAS]
    shown = sorted(largest, key=lambda row: row["position"])
    reach = max(abs(row["weight"] or 0) + 2 * (row["standard_error"] or 0) for row in shown) or 1
    extras = [key for key in ("gain", "support", "confidence") if any(row[key] is not None for row in shown)]
    lines = []
    for row in shown:
        weight, error, rule = row["weight"], row["standard_error"], f"<code>{escape(row['formula'])}</code>"
        if row["sql"]:
            rule = f"<details><summary>{rule}</summary><pre>{escape(row['sql'])}</pre></details>"
        numbers = [
            weight,
            error,
            *(int(row[k]) if k == "support" and row[k] is not None else row[k] for k in extras),
        ]
        cells = "".join(f'<td class="number">{format_cell(value)}</td>' for value in numbers)
        drawn = "" if weight is None else _interval(weight / reach, 2 * (error or 0) / reach)
        lines.append(f"<tr><td>{rule}</td><td>{drawn}</td>{cells}</tr>")
    header = "".join(f'<th class="number">{name}</th>' for name in ["weight", "error", *extras])
    cut = f" These are the {len(shown)} largest of {len(formulas):,}." * (len(shown) < len(formulas))
    return (
        f'<table class="rules"><thead><tr><th>rule</th><th></th>{header}</tr></thead><tbody>{"".join(lines)}'
        '</tbody></table><p class="quiet">A bar spans two standard errors each way. '
        f"Open a rule for its SQL.{cut}</p>"
    )


def _interval(middle: float, half: float) -> str:
    left, centre, right = (75 + 70 * value for value in (middle - half, middle, middle + half))
    return (
        f'<svg class="interval" viewBox="0 0 150 16"><path class="zero" d="M75 0V16"/>'
        f'<path d="M{left:.1f} 8H{right:.1f}"/><circle cx="{centre:.1f}" cy="8" r="3"/></svg>'
    )
