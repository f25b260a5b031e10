"""Matching, adding up and hashing the rows of arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Indices = NDArray[np.intp]


def positions(keys: Array, ordered: Array) -> Indices:
    """Where each key stands in a sorted array of distinct keys, or −1."""
    if not len(ordered) or not len(keys):
        return np.full(len(keys), -1, dtype=np.intp)
    if keys.dtype.kind == ordered.dtype.kind == "i" and 0 <= ordered[0] <= ordered[-1] < 30 * len(keys):
        # Dense codes are looked up, not searched for. All that is out of range goes to the last slot.
        slots = np.full(int(ordered[-1]) + 2, -1, dtype=np.intp)
        slots[ordered] = np.arange(len(ordered))
        found: Indices = slots[np.clip(keys, -1, len(slots) - 1)]
        return found
    places = np.minimum(np.searchsorted(ordered, keys), len(ordered) - 1)
    return np.where(ordered[places] == keys, places, -1)


def ranges(starts: Array, lengths: Indices) -> Indices:
    """The ranges from each start, of each length, one after another."""
    places: Indices = np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
    return places + np.arange(len(places))


def matches(left: Array, right: Array) -> tuple[Indices, Indices]:
    """All the pairs of places at which two arrays are equal."""
    order = np.argsort(right, kind="stable")
    ordered = right[order]
    starts = np.searchsorted(ordered, left)
    lengths = np.searchsorted(ordered, left, side="right") - starts
    return np.repeat(np.arange(len(left)), lengths), order[ranges(starts, lengths)]


def add_up(keys: Array, values: Array) -> tuple[Indices, Array]:
    """For each distinct key in order: one place that holds it, and its values' sum, unless that is 0."""
    if not len(keys):
        return np.zeros(0, dtype=np.intp), values
    # Hashes come in no order. Other keys come in sorted runs, which a stable sort merges.
    order = np.argsort(keys, kind=None if keys.dtype == np.uint64 else "stable")
    ordered = keys[order]
    starts = np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1]]))
    sums = np.add.reduceat(values[order], starts)
    return order[starts[sums != 0]], sums[sums != 0]


def scramble(values: Array, salt: Array | int = 0) -> NDArray[np.uint64]:
    """A 64-bit hash of each number. Sums of hashes tell sets of rows apart, whatever their order."""
    bits = values if values.dtype == np.uint64 else (values.astype(np.float64) + 0.0).view(np.uint64)
    mixed = bits + _mix(np.atleast_1d(salt).astype(np.uint64) + np.uint64(1))
    return _mix(mixed)


def _mix(bits: NDArray[np.uint64]) -> NDArray[np.uint64]:
    # The constants are SplitMix64's.
    for shift, multiplier in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(multiplier)
    return bits ^ (bits >> np.uint64(31))
