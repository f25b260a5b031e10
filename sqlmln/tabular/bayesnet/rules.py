"""A user's prior network and constraints, checked and turned into matrices."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from sqlmln.errors import InputError, LimitError
from sqlmln.tabular.bayesnet.counting import Array
from sqlmln.tabular.bayesnet.dag import MOST_CELLS, Parents, find_cycle
from sqlmln.tabular.bayesnet.scores import Rules
from sqlmln.tabular.coding import Coding

Arcs = Iterable[Sequence[str] | str]
"""Each is (parent, child), or the text "parent -> child"."""


def make_rules(
    coding: Coding, start: Arcs, required: Arcs, forbidden: Arcs, penalty: float, max_parents: int | None
) -> tuple[Rules, list[Parents]]:
    """The rules, and the network to start from: `start` with the required arcs, less the forbidden."""
    names = coding.names
    if not 0 <= penalty < math.inf:
        raise InputError(f"The penalty is {penalty}. Give a number from 0 up.")
    if max_parents is not None and max_parents < 0:
        raise InputError(f"The limit on parents is {max_parents}. Give a number from 0 up.")
    prior, needed, banned = _matrix(coding, start), _matrix(coding, required), _matrix(coding, forbidden, "*")
    if (needed & banned).any():
        child, parent = np.argwhere(needed & banned)[0]
        raise InputError(f"{names[parent]} -> {names[child]} is both required and forbidden. Drop one rule.")
    first = (prior & ~banned & ~needed.T) | needed
    dag = [tuple(np.flatnonzero(row).tolist()) for row in first]
    if cycle := find_cycle(dag):
        path = " -> ".join(names[node] for node in cycle)
        raise InputError(f"The starting and required arcs make a cycle: {path}. Drop one of them.")
    most = len(names) if max_parents is None else max_parents
    for child, parents in enumerate(dag):
        if len(parents) > most:
            raise InputError(
                f"{names[child]} is given {len(parents)} parents, over the limit of {most}. Raise the limit."
            )
        if parents and math.prod(coding.sizes[node] for node in (child, *parents)) > MOST_CELLS:
            raise LimitError(
                f"The table of {names[child]} would have over {MOST_CELLS:,} cells. Give it fewer parents."
            )
    varies = np.array(coding.sizes) > 1
    allowed = first | (np.outer(varies, varies) & ~banned & ~np.eye(len(names), dtype=bool))
    return Rules(allowed, needed, prior, float(penalty), most), dag


def _matrix(coding: Coding, arcs: Arcs, wildcard: str | None = None) -> Array:
    matrix = np.zeros((len(coding.names), len(coding.names)), bool)
    for arc in [arcs] if isinstance(arcs, str) else arcs:
        ends = [end.strip() for end in arc.split("->")] if isinstance(arc, str) else arc
        if len(ends) != 2:
            raise InputError(f"{arc!r} is not an arc. Write 'parent -> child', or a list of such arcs.")
        parent, child = (slice(None) if end == wildcard else coding.index(end) for end in ends)
        matrix[child, parent] = True
    return matrix
