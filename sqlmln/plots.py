"""The charts that results and reports show."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from sqlmln.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Series = Mapping[str, tuple[Sequence[float], Sequence[float]]]
"""The x and y values of each labelled line."""
Curves = Series
"""A model's "precision-recall" and "calibration" lines."""

_MOST_BARS = 30
_LONGEST_LABEL = 70


def bars(
    labels: Sequence[str], values: Sequence[float], errors: Sequence[float | None], title: str
) -> "Figure":
    """The largest values in size, each with an interval of two standard errors where it has one."""
    shown = sorted(sorted(range(len(values)), key=lambda place: -abs(values[place]))[:_MOST_BARS])
    figure, axes = _figure(9, 1.2 + 0.28 * len(shown))
    widths = [2 * (errors[place] or 0) for place in shown]
    axes.errorbar([values[place] for place in shown], range(len(shown)), xerr=widths, fmt="o", capsize=3)
    axes.axvline(0, color="grey", linewidth=0.8)
    axes.set_yticks(range(len(shown)), [_shortened(labels[place]) for place in shown], parse_math=False)
    axes.invert_yaxis()
    axes.set_xlabel(title if len(shown) == len(values) else f"{title}: the {len(shown)} largest")
    return figure


def prediction_curves(curves: Mapping[str, Curves]) -> "Figure":
    precision_recall, calibration = (
        {label: own.get(kind, ((), ())) for label, own in curves.items()}
        for kind in ("precision-recall", "calibration")
    )
    figure, (left, right) = _figure(9, 4, columns=2)
    _lines(left, precision_recall, "Precision and recall", "recall", "precision", drawstyle="steps-pre")
    right.plot([0, 1], [0, 1], color="grey", linewidth=0.8)
    _lines(right, calibration, "Calibration", "probability given", "share that is true", marker="o")
    for axes in left, right:
        axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    return figure


def search_progress(objectives: Series) -> "Figure":
    figure, axes = _figure(9, 3.2)
    _lines(axes, objectives, "The search's progress", "step", "score", marker="o")
    return figure


def _figure(width: float, height: float, columns: int = 1) -> tuple["Figure", Any]:
    try:
        from matplotlib.figure import Figure
    except ImportError:
        raise InputError("Charts need Matplotlib. Install it with: pip install matplotlib") from None

    class NotebookFigure(Figure):
        """Shows in a notebook without pyplot, which would keep every figure alive."""

        def _repr_png_(self) -> bytes:
            from io import BytesIO

            self.savefig(image := BytesIO(), format="png")
            return image.getvalue()

    figure = NotebookFigure((width, height), layout="constrained")
    axes = figure.subplots(1, columns)
    for one in figure.axes:
        one.spines[["top", "right"]].set_visible(False)
    return figure, axes


def _lines(axes: Any, series: Series, title: str, x: str, y: str, **style: Any) -> None:
    lines = [axes.plot(xs, ys, markersize=4, **style)[0] for xs, ys in series.values()]
    axes.set(title=title, xlabel=x, ylabel=y)
    if len(series) > 1:
        for text in axes.legend(lines, [_shortened(label) for label in series], fontsize=8).get_texts():
            text.set_parse_math(False)


def _shortened(label: str) -> str:
    label = "".join(letter if letter.isprintable() else " " for letter in label)
    return label if len(label) <= _LONGEST_LABEL else label[: _LONGEST_LABEL - 1] + "…"


class Diagram(NamedTuple):
    """A graph laid out in pixels, with y running down."""

    width: int
    height: int
    box_height: int
    boxes: Sequence[tuple[str, float, float, float]]
    """The label, the x and y of the centre, and the width."""
    arrows: Sequence[Sequence[tuple[float, float]]]


def graph(diagram: Diagram) -> "Figure":
    """Boxes and arrows. A large graph is shrunk whole, so that its labels still fit their boxes."""
    scale = min(1, 4000 / max(diagram.width, diagram.height))
    figure, axes = _figure(scale * diagram.width / 96, scale * diagram.height / 96)
    figure.set_layout_engine("none")
    axes.set(position=(0, 0, 1, 1), xlim=(0, diagram.width), ylim=(diagram.height, 0))
    axes.set_axis_off()
    line, tall = {"color": "#555566", "linewidth": 0.75 * scale}, diagram.box_height
    head = {"arrowstyle": "-|>", "shrinkA": 0, "shrinkB": 0, "mutation_scale": 10 * scale, **line}
    for points in diagram.arrows:
        axes.plot(*zip(*points[:-1], strict=True), **line)
        axes.annotate("", points[-1], points[-2], arrowprops=head)
    for label, x, y, width in diagram.boxes:
        axes.bar(x, tall, width, y - tall / 2, color="#eef3fb", edgecolor="#4466aa", linewidth=scale)
        axes.text(x, y, label, ha="center", va="center", family="monospace", size=9 * scale, parse_math=False)
    return figure
