"""The candidates of a feature search: each is a parent conjoined with an atom."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from sqlmln.optimise import Floats
from sqlmln.tabular.markovnet.features import Condition, Feature
from sqlmln.tabular.markovnet.rows import Rows

_MOST_ATOMS = 1_000
_MOST_PAIRS = 3_000


def common_atoms(rows: Rows) -> list[Condition]:
    counts = {
        (column, value): count
        for column in range(len(rows.sizes))
        for value, count in enumerate(rows.value_counts(column))
        if 0 < count < rows.counts.sum()
    }
    return sorted(sorted(counts, key=lambda atom: -counts[atom])[:_MOST_ATOMS])


def list_parents(
    features: Sequence[Feature],
    atoms: Sequence[Condition],
    modelled: Sequence[int],
    longest: int,
    widened: bool,
) -> list[Feature]:
    """The atoms and the features. Widened, also all pairs: a parity of three has no pair that gains."""
    parents: list[Feature] = [(atom,) for atom in atoms] + [
        feature for feature in features if len(feature) > 1
    ]
    if widened and len(atoms) ** 2 <= 2 * _MOST_PAIRS:
        parents += [pair for pair in combinations(atoms, 2) if pair[0][0] != pair[1][0]]
    wanted = set(modelled)
    return [
        p for p in dict.fromkeys(parents) if len(p) < longest and any(column in wanted for column, _ in p)
    ]


def shortlist(
    gains: Floats, parents: Sequence[Feature], atoms: Sequence[Condition], skipped: set[Feature], length: int
) -> list[Feature]:
    found: dict[Feature, None] = {}
    for cell in np.argsort(-gains, axis=None, kind="stable"):
        parent, atom = parents[cell // len(atoms)], atoms[cell % len(atoms)]
        feature = tuple(sorted((*parent, atom)))
        if feature not in skipped and all(column != atom[0] for column, _ in parent):
            found[feature] = None
            if len(found) == length:
                break
    return list(found)
