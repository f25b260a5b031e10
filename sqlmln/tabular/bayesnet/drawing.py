"""Drawing a graph: as SVG, in layers with parents above their children, or as text for Graphviz."""

import html
import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from pathlib import Path
from statistics import fmean

from sqlmln.errors import InputError, Place
from sqlmln.files import PathLike
from sqlmln.plots import Diagram
from sqlmln.tabular.bayesnet.dag import Dag, children_of, topological_order

_LETTER, _HEIGHT, _GAP, _ROW = 7.3, 26, 14, 78  # pixels
_PASSES = 12


def drawer(path: PathLike) -> Callable[[Sequence[str], Dag], str]:
    """What writes the kind of file that `path` names."""
    kinds = {".svg": svg, ".dot": dot, ".gv": dot}
    if Path(path).suffix.lower() not in kinds:
        raise InputError("is no kind of drawing. End the name in .svg or .dot.", Place(str(path)))
    return kinds[Path(path).suffix.lower()]


def dot(names: Sequence[str], dag: Dag) -> str:
    labels = [_label(name).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") for name in names]
    lines = [f'  {node} [label="{label}"];' for node, label in enumerate(labels)]
    lines += [f"  {parent} -> {child};" for child, parents in enumerate(dag) for parent in parents]
    return "\n".join(["digraph {", *lines, "}", ""])


def lay_out(names: Sequence[str], dag: Dag) -> Diagram:
    labels = [_label(name) for name in names]
    levels, paths = _layer(dag)
    widths = [_LETTER * len(label) + 16 for label in labels] + [0.0] * (len(levels) - len(dag))
    xs, ys = _place(levels, paths, widths), [_HEIGHT + _ROW * level for level in levels]
    arrows = []
    for path in paths:
        (first, top), *bends, (last, bottom) = ((xs[node], float(ys[node])) for node in path)
        # An arc lands on the side from which it comes, so that arrowheads stay apart.
        last += 0.4 * widths[path[-1]] * math.tanh((xs[path[-2]] - last) / 200)
        arrows.append([(first, top + _HEIGHT / 2), *bends, (last, bottom - _HEIGHT / 2)])
    width = math.ceil(max(x + own / 2 for x, own in zip(xs, widths, strict=True))) + _GAP
    boxes = list(zip(labels, xs, ys, widths, strict=False))
    return Diagram(width, max(ys) + _HEIGHT, _HEIGHT, boxes, arrows)


def svg(names: Sequence[str], dag: Dag) -> str:
    width, height, _, boxes, arrows = lay_out(names, dag)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"'
        f' viewBox="0 0 {width} {height}" font-family="monospace" font-size="12"'
        ' text-anchor="middle" style="max-width:100%;height:auto">',
        '<rect width="100%" height="100%" fill="white"/>',
        '<marker id="arrow" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="8" markerHeight="8"'
        ' orient="auto"><path d="M0 0L8 4L0 8z" fill="#556"/></marker>',
    ]
    for points in arrows:
        line = " ".join(f"{x:.0f},{y:.0f}" for x, y in points)
        parts.append(f'<polyline points="{line}" fill="none" stroke="#556" marker-end="url(#arrow)"/>')
    for label, x, y, own in boxes:
        parts.append(
            f'<rect x="{x - own / 2:.0f}" y="{y - _HEIGHT // 2}" width="{own:.0f}" height="{_HEIGHT}" rx="7"'
            f' fill="#eef3fb" stroke="#46a"/><text x="{x:.0f}" y="{y + 4}">{html.escape(label)}</text>'
        )
    return "\n".join([*parts, "</svg>", ""])


def _label(name: str) -> str:
    return name if name.isprintable() else repr(name)[1:-1]


def _layer(dag: Dag) -> tuple[list[int], list[list[int]]]:
    """Each node's level, and each arc's path, which has a further node on each level that it crosses."""
    order, levels, children = topological_order(dag), [0] * len(dag), children_of(dag)
    for node in order:
        levels[node] = max((levels[parent] + 1 for parent in dag[node]), default=0)
    for node in reversed(order):
        if len(children[node]) > len(dag[node]):  # Moving it down shortens more arcs than it lengthens.
            levels[node] = min(levels[child] for child in children[node]) - 1
    paths = []
    for child, parents in enumerate(dag):
        for parent in parents:
            crossed = range(levels[parent] + 1, levels[child])
            paths.append([parent, *range(len(levels), len(levels) + len(crossed)), child])
            levels.extend(crossed)
    return levels, paths


def _place(levels: list[int], paths: list[list[int]], widths: list[float]) -> list[float]:
    """Each node's x: near the mean of its neighbours', and clear of the others on its level."""
    neighbours: list[list[int]] = [[] for _ in levels]
    for upper, lower in (pair for path in paths for pair in pairwise(path)):
        neighbours[upper].append(lower)
        neighbours[lower].append(upper)
    rows: list[list[int]] = [[] for _ in range(max(levels) + 1)]
    for node, level in enumerate(levels):
        rows[level].append(node)
    xs = [0.0] * len(levels)
    for row in filter(None, (rows + rows[::-1]) * _PASSES):
        wanted = {node: fmean(xs[other] for other in neighbours[node] or [node]) for node in row}
        row.sort(key=wanted.__getitem__)
        xs[row[0]] = wanted[row[0]]
        for left, node in pairwise(row):
            xs[node] = max(wanted[node], xs[left] + (widths[left] + widths[node]) / 2 + _GAP)
        drift = fmean(xs[node] - wanted[node] for node in row)
        for node in row:
            xs[node] -= drift
    margin = min(x - width / 2 for x, width in zip(xs, widths, strict=True)) - _GAP
    return [x - margin for x in xs]
