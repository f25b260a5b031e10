"""Simplifying a graph's conjunctions, and merging equal ones."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csc_array, csr_array

from sqlmln.infer.graph import Booleans, FactorGraph, Integers, literal, offsets, take_rows

# Literals that are constants. As with any literal, `^ 1` negates them.
TRUE, FALSE = -2, -1

_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def normalise(graph: FactorGraph) -> FactorGraph:
    """An equivalent graph whose factors have sorted, distinct literals, can be true, and matter."""
    renamed = np.full(graph.factor_count, FALSE, np.int32)  # The literal that stands for each old factor.
    merged_into = np.full(graph.factor_count, -1, np.int32)
    tables: list[Integers] = []
    factor_count = 0
    for factors, starts, literals in _levels(graph, renamed):
        for rows, table in _simplified(starts, literals):
            distinct, inverse = _distinct_rows(table)
            old = factors[rows]
            merged_into[old] = new = inverse + factor_count
            if graph.is_nested:
                width = table.shape[1]
                renamed[old] = (
                    literal(new + graph.atom_count) if width > 1 else table[:, 0] if width else TRUE
                )
            tables.append(distinct)
            factor_count += len(distinct)

    kept = merged_into >= 0
    merge = csc_array(
        (np.ones(np.count_nonzero(kept)), merged_into[kept], offsets(kept)),
        shape=(factor_count, graph.factor_count),
    )
    counts = merge.tocsr() @ graph.counts
    forbidden_by = np.full(factor_count, -1, np.int32)
    hard = kept & (graph.forbidden_by >= 0)
    forbidden_by[merged_into[hard]] = graph.forbidden_by[hard]
    starts = offsets(np.repeat([table.shape[1] for table in tables], [len(table) for table in tables]))
    literals = np.concatenate([np.zeros(0, np.int32), *(table.ravel() for table in tables)])
    merged = FactorGraph(graph.block_of, starts, literals, counts, forbidden_by)
    return _without_idle_factors(_unwrapped(merged) if merged.is_nested else merged)


def _unwrapped(graph: FactorGraph) -> FactorGraph:
    """Where a factor only names another, give the other its counts: `c·¬f` is `c − c·f`.

    A factor that nothing names any more is far cheaper to sample.
    """
    size, forbidden_by = graph.factor_count, np.append(graph.forbidden_by, np.int32(-1))
    wrappers = np.flatnonzero(np.diff(graph.starts) == 1)
    wrappers = wrappers[graph.literals[graph.starts[wrappers]] >= 2 * graph.atom_count]
    named, negated = np.divmod(graph.literals[graph.starts[wrappers]] - 2 * graph.atom_count, 2)
    target, sign, constant = np.arange(size), np.ones(size), wrappers[negated == 1]
    target[wrappers], sign[constant] = named, -1
    places = np.append(target, np.full(len(constant), size)), np.append(np.arange(size), constant)
    move = csr_array((np.append(sign, np.ones(len(constant))), places), shape=(size + 1, size))
    hard = (negated == 0) & (forbidden_by[wrappers] >= 0)
    forbidden_by[named[hard]], forbidden_by[wrappers[hard]] = forbidden_by[wrappers[hard]], -1
    starts = np.append(graph.starts, graph.starts[-1])
    return FactorGraph(graph.block_of, starts, graph.literals, move @ graph.counts, forbidden_by)


def select_factors(graph: FactorGraph, keep: Booleans) -> FactorGraph:
    """The graph with only some factors, which must include all that they name."""
    if keep.all():
        return graph
    rows = np.flatnonzero(keep)
    starts, positions = take_rows(graph.starts, rows)
    literals = graph.literals[positions]
    nested = literals >= 2 * graph.atom_count
    dropped_before = np.cumsum(~keep, dtype=np.int32)
    literals[nested] -= 2 * dropped_before[(literals[nested] >> 1) - graph.atom_count]
    return FactorGraph(graph.block_of, starts, literals, graph.counts[rows], graph.forbidden_by[rows])


def _levels(graph: FactorGraph, renamed: Integers) -> Iterator[tuple[Integers, Integers, Integers]]:
    """Yield factors with their renamed literals, each after all the factors that it names."""
    if not graph.is_nested:
        yield np.arange(graph.factor_count, dtype=np.int32), graph.starts, graph.literals
        return
    waiting = np.ones(graph.factor_count, bool)
    named = np.maximum((graph.literals >> 1) - graph.atom_count, -1)
    while waiting.any():
        factors = np.flatnonzero(waiting & ~graph.any_literal((named >= 0) & waiting[named]))
        starts, positions = take_rows(graph.starts, factors)
        literals, inner = graph.literals[positions], named[positions]
        yield factors, starts, np.where(inner >= 0, renamed[inner] ^ (literals & 1), literals)
        waiting[factors] = False


def _simplified(starts: Integers, literals: Integers) -> Iterator[tuple[Integers, Integers]]:
    """Yield, for each length, the satisfiable rows that simplify to it, and their literals as a table."""
    lengths = np.diff(starts)
    by_width: dict[int, list[tuple[Integers, Integers]]] = {}
    for length in np.flatnonzero(np.bincount(lengths)):
        rows = np.flatnonzero(lengths == length)
        table = literals[starts[rows, None] + np.arange(length)]
        table.sort(axis=1)
        steps = table[:, 1:] ^ table[:, :-1]
        possible = ~((steps == 1).any(axis=1) | (table == FALSE).any(axis=1))
        needed = table != TRUE
        needed[:, 1:] &= steps != 0
        widths = needed.sum(axis=1)
        for width in np.flatnonzero(np.bincount(widths[possible])):
            chosen = possible & (widths == width)
            shortened = table[needed & chosen[:, None]].reshape(np.count_nonzero(chosen), width)
            by_width.setdefault(int(width), []).append((rows[chosen], shortened))
    for shortest in sorted(by_width):
        all_rows, tables = zip(*by_width.pop(shortest), strict=True)
        yield np.concatenate(all_rows), np.concatenate(tables)


def _distinct_rows(table: Integers) -> tuple[Integers, Integers]:
    """The distinct rows, near the order of their first literal, and which of them each row is."""
    # Rows are compared in full after sorting, so a collision of keys can only leave equal rows apart.
    keys = np.zeros(len(table), np.uint64)
    for column in table.T[1:]:
        keys = (keys ^ (keys >> np.uint64(29)) ^ column.astype(np.uint64)) * _HASH_MULTIPLIER
    if table.shape[1]:
        first = table[:, 0].astype(np.uint64)
        bits = max(1, int(first.max()).bit_length())
        keys = first << np.uint64(64 - bits) | keys >> np.uint64(bits)
    order = np.argsort(keys)
    table = table[order]
    is_new = np.concatenate(([True], (table[1:] != table[:-1]).any(axis=1)))
    inverse = np.empty(len(table), np.int32)
    inverse[order] = np.cumsum(is_new, dtype=np.int32) - 1
    return table[is_new], inverse


def _without_idle_factors(graph: FactorGraph) -> FactorGraph:
    """Drop the factors that count for nothing, are not hard, and are not named by one that stays."""
    keep = (np.diff(graph.counts.indptr) > 0) | (graph.forbidden_by >= 0)
    while graph.is_nested:
        named = (graph.literals[np.repeat(keep, np.diff(graph.starts))] >> 1) - graph.atom_count
        named = named[named >= 0]
        if keep[named].all():
            break
        keep[named] = True
    return select_factors(graph, keep)
