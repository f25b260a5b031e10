"""Which (attribute, label) pairs have a weight, and the compiled loops over them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sqlmln.infer.chain import IMPOSSIBLE, Floats, Indices, Labels, Reals
from sqlmln.infer.compiled import allocating_kernel, kernel
from sqlmln.infer.graph import offsets
from sqlmln.infer.lanes import LANES, load, plus, repeat, store
from sqlmln.tabular.chain.sequences import Sequences


class Features(NamedTuple):
    """Attribute a has the weights starts[a]:starts[a + 1], for those `labels`, ascending.

    In a vector of all the weights, the transitions come after these.
    """

    starts: Indices
    labels: Labels
    label_count: int

    @property
    def size(self) -> int:
        return len(self.labels) + (self.label_count + 1) ** 2

    def transitions(self, weights: Floats) -> Floats:
        """A view of the transitions among the weights."""
        return weights[len(self.labels) :].reshape(self.label_count + 1, -1)

    def scores(self, weights: Floats, sequences: Sequences) -> Floats:
        scores = np.empty((len(sequences.labels), self.label_count))
        fill_scores(self, weights, sequences.attributes, scores)
        return scores

    def without_zeros(self, weights: Floats) -> tuple["Features", Floats]:
        kept = np.flatnonzero(weights[: len(self.labels)])
        fewer = Features(np.searchsorted(kept, self.starts), self.labels[kept], self.label_count)
        return fewer, np.concatenate([weights[kept], weights[len(self.labels) :]])


def choose_features(sequences: Sequences, attribute_count: int, label_count: int, budget: int) -> Features:
    """Every pair that occurs, and all the labels for the commonest attributes, up to `budget` weights.

    A pair that never occurs can only get a negative weight, which helps where its attribute is common.
    """
    attributes = sequences.attributes
    frequency = np.bincount(attributes.ravel() + 1, minlength=attribute_count + 1)[1:]
    is_common = np.zeros(attribute_count, bool)
    is_common[np.argsort(-frequency, kind="stable")[: budget // label_count]] = True
    if is_common.all():
        every = np.tile(np.arange(label_count, dtype=np.int32), attribute_count)
        return Features(np.arange(attribute_count + 1, dtype=np.int64) * label_count, every, label_count)
    seen = (attributes >= 0) & (sequences.labels >= 0)[:, None]
    pairs = (attributes * np.int64(label_count) + sequences.labels[:, None])[seen]
    rare = np.unique_counts(pairs[~is_common[attributes[seen]]]).values
    lengths = np.where(is_common, label_count, np.bincount(rare // label_count, minlength=attribute_count))
    in_common = np.repeat(is_common, lengths)
    labels = np.empty(len(in_common), np.int32)
    labels[in_common] = np.tile(np.arange(label_count, dtype=np.int32), is_common.sum())
    labels[~in_common] = np.sort(rare) % label_count
    return Features(offsets(lengths).astype(np.int64), labels, label_count)


@allocating_kernel
def fill_scores(features: Features, weights: Reals, attributes: NDArray[np.int32], scores: Reals) -> None:
    """scores[t, label] = the sum of the weights of token t's attributes for that label."""
    starts, labels, label_count = features
    rows = np.empty(attributes.shape[1], np.int64)
    for t in range(len(attributes)):
        whole = 0
        for column in range(attributes.shape[1]):
            attribute = attributes[t, column]
            if attribute >= 0 and starts[attribute + 1] - starts[attribute] == label_count:
                rows[whole] = starts[attribute]
                whole += 1
        for j in range(0, label_count, LANES):
            total = repeat(scores, 0)
            for k in range(whole):
                total = plus(total, load(weights, rows[k] + j, label_count - j, 0))
            store(scores, t * label_count + j, label_count - j, total)
        for column in range(attributes.shape[1] if whole < attributes.shape[1] else 0):
            attribute = attributes[t, column]
            if attribute >= 0 and starts[attribute + 1] - starts[attribute] < label_count:
                # Unsigned indices spare the test for a negative one.
                for j in range(starts[attribute], starts[attribute + 1]):
                    scores[t, np.uint32(labels[np.uint64(j)])] += weights[np.uint64(j)]


@kernel
def add_counts(features: Features, amounts: Floats, attributes: NDArray[np.int32], counts: Floats) -> None:
    """The transpose of `fill_scores`: add amounts[t, label] to the count of each of token t's features."""
    starts, labels, label_count = features
    for t in range(len(attributes)):
        for column in range(attributes.shape[1]):
            attribute = attributes[t, column]
            if attribute < 0:
                continue
            first = starts[attribute]
            if starts[attribute + 1] - starts[attribute] == label_count:
                for j in range(0, label_count, LANES):
                    left = label_count - j
                    amount = load(amounts, t * label_count + j, left, 0)
                    store(counts, first + j, left, plus(load(counts, first + j, left, 0), amount))
            else:
                for j in range(starts[attribute], starts[attribute + 1]):
                    counts[np.uint64(j)] += amounts[t, np.uint32(labels[np.uint64(j)])]


@kernel
def find(features: Features, attribute: int, label: int) -> int:
    """The number of a pair's weight, or -1 if it has none."""
    if attribute < 0:
        return -1
    first, last = features.starts[attribute], features.starts[attribute + 1]
    if last - first == features.label_count:
        return int(first + label)
    for k in range(first, last):
        if features.labels[k] == label:
            return k
    return -1


@kernel
def hold_to(labels: Labels, scores: Reals) -> None:
    """Rule out every label but the known one, at each token that has one."""
    for t in range(len(labels)):
        for j in range(scores.shape[1] if labels[t] >= 0 else 0):
            if j != labels[t]:
                scores[t, j] = IMPOSSIBLE
