"""Finding columns that depend on each other only jointly, as in a XOR, where no single arc gains anything."""

from collections.abc import Iterator

import numpy as np
from numba import njit

from sqlmln.tabular.bayesnet.associations import associations
from sqlmln.tabular.bayesnet.counting import Array, Rows, popcount
from sqlmln.tabular.bayesnet.scores import Scorer

# How many words of bits, or rows, a scan may visit.
_WORK = 2e8
_FEWEST_WORDS, _MOST_WORDS = 4, 256
_MOST_COLUMNS_FOR_FOURS = 110
_MANY_VALUES = 5
_RELATED, _INTERACTING = 16.0, 20.0  # squared z-scores


def find_interactions(scorer: Scorer, rng: np.random.Generator) -> list[tuple[int, ...]]:
    """Groups of three or four columns that may interact."""
    return sorted({*_by_moments(scorer.rows, rng), *_among_many_values(scorer, rng)})


def _among_many_values(scorer: Scorer, rng: np.random.Generator) -> Iterator[tuple[int, ...]]:
    """Try each third column on the most associated of the pairs whose tables are too large to pay alone."""
    rows = scorer.rows
    columns = np.flatnonzero(rows.sizes >= _MANY_VALUES)
    if len(columns) < 2:
        return
    _, strengths = associations(rows.codes[columns], rows.counts, rows.sizes[columns], rng)
    alone = scorer.many([(column, ()) for column in range(scorer.count)])
    toggled = scorer.toggles([(column, ()) for column in columns.tolist()])
    gains = np.array(
        [scores[columns] - alone[column] for column, scores in zip(columns, toggled, strict=True)]
    )
    pairs = np.argwhere((gains < 0) & np.isfinite(gains))
    affordable = max(3 * len(columns), int(_WORK / scorer.count / len(rows.counts)))
    pairs = pairs[np.argsort(-strengths[tuple(pairs.T)], kind="stable")[:affordable]]
    families = [(child, (parent,)) for child, parent in columns[pairs].tolist()]
    for (child, (parent,)), scores in zip(families, scorer.toggles(families), strict=True):
        if scores.max() > alone[child] + 1:
            yield tuple(sorted((child, parent, int(scores.argmax()))))


def _by_moments(rows: Rows, rng: np.random.Generator) -> list[tuple[int, ...]]:
    """Scan all groups on a sample of rows, asking of each column only if it has its commonest value."""
    count, ends = len(rows.sizes), np.cumsum(rows.counts)
    words = int(np.clip(_WORK / (count**3 / 6), _FEWEST_WORDS, _MOST_WORDS))
    size = min(64 * words, int(ends[-1]))
    sample = rows.codes[:, np.searchsorted(ends, np.sort(rng.choice(ends[-1], size, replace=False)), "right")]
    commonest = np.array([np.bincount(column).argmax() for column in sample])
    marks = (sample == commonest[:, None])[:, rng.permutation(size)]
    packed = np.packbits(np.pad(marks, ((0, 0), (0, -size % 64))), axis=1, bitorder="little")
    bits = np.ascontiguousarray(np.ascontiguousarray(packed).view(np.uint64).T)
    groups = _strongest(bits, size)
    if count <= _MOST_COLUMNS_FOR_FOURS:
        # a ⊕ b ⊕ c ⊕ d = (a ⊕ d) ⊕ (b ⊕ d) ⊕ (c ⊕ d), so each d makes a parity of four into one of three.
        bits = bits[: 2 * _FEWEST_WORDS]
        fours = [
            (strength, (*group, last))
            for last in range(3, count)
            for strength, group in _strongest(bits[:, :last] ^ bits[:, last, None], min(size, 64 * len(bits)))
        ]
        groups += sorted(fours, reverse=True)[:count]
    return [group for _, group in groups]


def _strongest(bits: Array, size: int) -> list[tuple[float, tuple[int, ...]]]:
    strengths, groups = _scan(bits, size)
    found = strengths > _INTERACTING
    return list(set(zip(strengths[found].tolist(), map(tuple, groups[found].tolist()), strict=True)))


@njit(cache=True, nogil=True, error_model="numpy")
def _scan(bits: Array, size: int) -> tuple[Array, Array]:
    """For each column of `bits[word, column]`, its strongest triple that has one related pair at most.

    The strength is the squared z-score of the third central moment, E[(a − ā)(b − b̄)(c − c̄)].
    """
    words, count = bits.shape
    joint = np.zeros((count, count))
    for a in range(count):
        for w in range(words):
            for b in range(count):
                joint[a, b] += popcount(bits[w, a] & bits[w, b])
    mean, precision = np.empty(count), np.empty(count)
    for a in range(count):
        mean[a] = joint[a, a] / size
        # The floor keeps a few coincidences of rare values from looking strong.
        precision[a] = 1 / max(mean[a] * (1 - mean[a]), 0.1)
    related = np.empty((count, count), np.int8)
    for a in range(count):
        for b in range(count):
            joint[a, b] = joint[a, b] / size - mean[a] * mean[b]
            related[a, b] = size * joint[a, b] ** 2 * precision[a] * precision[b] > _RELATED

    strengths, groups = np.zeros(count), np.zeros((count, 3), np.int64)
    together = np.zeros(count, np.uint64)
    for a in range(count):
        for b in range(a):
            together.fill(0)
            for w in range(words):
                both, row = bits[w, a] & bits[w, b], bits[w]
                for c in range(b):
                    together[c] += popcount(both & row[c])
            scale, pair = size * precision[a] * precision[b], joint[a, b] + mean[a] * mean[b]
            for c in range(b):
                moment = together[c] / size - mean[c] * pair - mean[a] * joint[b, c] - mean[b] * joint[a, c]
                strength = scale * precision[c] * moment * moment
                if strength > _INTERACTING and related[a, b] + related[a, c] + related[b, c] <= 1:
                    for member in (a, b, c):
                        if strength > strengths[member]:
                            strengths[member] = strength
                            groups[member, 0], groups[member, 1], groups[member, 2] = c, b, a
    return strengths, groups
