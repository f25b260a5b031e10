"""Compiled loops that count a family's cells and turn the counts into its score.

A small family is counted on bitsets, by AND and popcount, and a large one by a pass over the rows.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numba.extending import intrinsic
from numpy.typing import NDArray

Array = NDArray[Any]
BDEU, K2, BIC = range(3)
_MOST_BITSET_VALUES = 32
_MOST_BITSET_CELLS = 512


class Rows(NamedTuple):
    """A complete table, as `codes[column, row]` with `counts`, and as one bitset for each value.

    A row has one bit for each 1 in the binary form of its count, and a bit of word w stands for
    2^shifts[w] rows. A column's bitsets start at `first[column]`, which is -1 if it has too many values.
    """

    codes: Array
    counts: Array
    sizes: Array
    bits: Array
    shifts: Array
    first: Array

    @classmethod
    def of(cls, codes: Array, counts: Array, sizes: Array) -> "Rows":
        planes = [np.flatnonzero(counts >> shift & 1) for shift in range(int(counts.max()).bit_length())]
        planes = [np.append(rows, np.full(-len(rows) % 64, -1)) for rows in planes]
        shifts = np.repeat(np.arange(len(planes), dtype=np.uint8), [len(rows) // 64 for rows in planes])
        widths = np.where(sizes <= _MOST_BITSET_VALUES, sizes, 0)
        first = np.where(widths > 0, np.cumsum(widths) - widths, -1)
        bits = np.zeros((widths.sum(), len(shifts)), np.uint64)
        _set_bits(codes, np.concatenate(planes), first, bits)
        return cls(codes, counts, sizes, bits, shifts, first)


@intrinsic
def popcount(context: Any, word: Any) -> Any:
    return word(word), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


@njit(cache=True, nogil=True)
def _set_bits(codes: Array, rows: Array, first: Array, bits: Array) -> None:
    for column in range(len(codes)):
        if first[column] >= 0:
            for i in range(len(rows)):
                if rows[i] >= 0:
                    bits[first[column] + codes[column, rows[i]], i >> 6] |= np.uint64(1) << np.uint64(i & 63)


@njit(cache=True, nogil=True)
def _term(count: int, prior: float, log_gamma_prior: float) -> float:
    """log Γ(prior + count) − log Γ(prior), or count · log(count) where there is no prior."""
    if prior == 0:
        return count * math.log(count)
    if count < 12:
        product = prior
        for i in range(1, count):
            product *= prior + i
        return math.log(product)
    # Stirling's series is exact to rounding from 12 up, and several times faster than lgamma.
    x = prior + count
    y = 1 / (x * x)
    series = (1 / 12 - y * (1 / 360 - y * (1 / 1260 - y * (1 / 1680 - y / 1188)))) / x
    return (x - 0.5) * math.log(x) - x + 0.9189385332046728 + series - log_gamma_prior


@njit(cache=True, nogil=True)
def _split(rows: Rows, members: Array, masks: Array, cells: Array, totals: Array) -> int:
    """Fill in the mask, number and count of each cell of `members` that has rows, and say how many do."""
    words = len(rows.shifts)
    for w in range(words):
        masks[0, w] = ~np.uint64(0)
    cells[0], used, stride = 0, 1, 1
    for column in members:
        for old in range(used):
            # Value 0 comes last, as it takes the place of the mask that is being split.
            for value in range(rows.sizes[column] - 1, -1, -1):
                new = used if value else old
                source, target, bits = masks[old], masks[new], rows.bits[rows.first[column] + value]
                total = np.uint64(0)
                if value:
                    for w in range(words):
                        target[w] = source[w] & bits[w]
                        total += popcount(source[w] & bits[w]) << rows.shifts[w]
                else:
                    for w in range(words):
                        source[w] &= bits[w]
                        total += popcount(source[w]) << rows.shifts[w]
                cells[new], totals[new] = cells[old] + stride * value, total
                if value and total:
                    used += 1
        stride *= rows.sizes[column]
    return used


@njit(cache=True, nogil=True)
def score_families(rows: Rows, families: Array, kind: int, ess: float, table: Array, scores: Array) -> None:
    """Score each row of `families`: a child, then its parents, then -1s. `table` is zeros, to work in.

    Neighbouring families that differ only in their last parent share most of the work.
    """
    sizes, words, length = rows.sizes, len(rows.shifts), len(rows.counts)
    masks = np.empty((_MOST_BITSET_CELLS // 2 + 1, words), np.uint64)
    cells, totals = np.empty(len(masks), np.int64), np.empty(len(masks), np.int64)
    index = np.empty(length, np.uint32)
    used, indexed, stem, log_rows = 0, False, 0, math.log(rows.counts.sum())
    for f in range(len(families)):
        family, width = families[f], 1
        while width < len(family) and family[width] >= 0:
            width += 1
        same = f > 0 and stem == max(width - 1, 1)
        stem, stem_cells, small = max(width - 1, 1), 1, True
        for i in range(stem):
            same = same and family[i] == families[f - 1, i]
            small = small and rows.first[family[i]] >= 0
            stem_cells *= sizes[family[i]]
        if not same:
            used, indexed = 0, False
        last, values = family[width - 1], sizes[family[0]]
        last_size = sizes[last] if width > 1 else 1
        size = stem_cells * last_size
        configurations = size // values

        if small and rows.first[last] >= 0 and stem_cells * max(last_size, 2) <= _MOST_BITSET_CELLS:
            if not used:
                used = _split(rows, family[:stem], masks, cells, totals)
            for m in range(used):
                mask, rest = masks[m], totals[m]
                for value in range(1, last_size):
                    if rest:
                        bits, total = rows.bits[rows.first[last] + value], np.uint64(0)
                        for w in range(words):
                            total += popcount(mask[w] & bits[w]) << rows.shifts[w]
                        table[cells[m] + stem_cells * value] = total
                        rest -= np.int64(total)
                table[cells[m]] = rest
        else:
            if not indexed:
                index.fill(0)
                for i in range(stem - 1, -1, -1):
                    codes, radix = rows.codes[family[i]], sizes[family[i]]
                    for row in range(length):
                        index[row] = index[row] * radix + codes[row]
                indexed = True
            codes, step = rows.codes[last], stem_cells if width > 1 else 0
            for row in range(length):
                table[np.uint32(index[row] + step * codes[row])] += rows.counts[row]

        prior = ess / size if kind == BDEU else 1.0 if kind == K2 else 0.0
        cell_base, margin_base = (math.lgamma(prior), math.lgamma(prior * values)) if prior else (0.0, 0.0)
        score = -0.5 * log_rows * configurations * (values - 1) if kind == BIC else 0.0
        for configuration in range(configurations):
            margin = 0
            for cell in range(configuration * values, (configuration + 1) * values):
                if table[cell]:
                    score += _term(table[cell], prior, cell_base)
                    margin += table[cell]
                    table[cell] = 0
            if margin:
                score -= _term(margin, prior * values, margin_base)
        scores[f] = score
