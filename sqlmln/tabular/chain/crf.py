"""The conditional log-likelihood of a chain's labels."""

import numpy as np

from sqlmln.infer.chain import Floats, forward_backward
from sqlmln.infer.compiled import in_threads
from sqlmln.optimise import Curvature, Evaluation
from sqlmln.tabular.chain.features import Features, add_counts, hold_to
from sqlmln.tabular.chain.sequences import Sequences

# Not the number of cores, so that the sums are the same on every machine.
_PARTS = 4


class ChainLikelihood:
    """Σ log P(known labels | attributes) over the sequences. Missing labels are summed over."""

    def __init__(self, features: Features, sequences: Sequences) -> None:
        self.size, self._features = features.size, features
        known = np.add.reduceat(sequences.labels >= 0, sequences.starts[:-1], dtype=np.int64)
        complete, labels = known == np.diff(sequences.starts), features.label_count
        self._all = list(sequences.batches(labels))
        self._partial = list(sequences.take(np.flatnonzero(~complete)).batches(labels))
        self._observed = np.zeros(self.size)
        labelled = list(sequences.take(np.flatnonzero(complete)).batches(labels))
        self._expect(np.zeros(self.size), labelled, self._observed, held=True)

    def evaluate(self, weights: Floats, curvature: Curvature = None) -> Evaluation:
        """The curvature only scales the steps. It is the root of a diagonal that takes tokens as independent.

        Columns such as a word and its ending overlap so much that the whole diagonal scales too boldly.
        """
        observed = self._observed.copy()
        value = float(observed @ weights) + self._expect(weights, self._partial, observed, held=True)
        parts = min(_PARTS, len(self._all))
        expected, spread = np.zeros((2, parts, self.size))

        def expect(part: int) -> float:
            own = spread[part] if curvature else None
            return self._expect(weights, self._all[part::parts], expected[part], spread=own)

        value -= sum(in_threads(expect, range(parts)))
        return Evaluation(value, observed - expected.sum(0), np.sqrt(spread.sum(0)) if curvature else None)

    def _expect(
        self,
        weights: Floats,
        batches: list[Sequences],
        counts: Floats,
        held: bool = False,
        spread: Floats | None = None,
    ) -> float:
        """Add the expected counts and their variances, and return log Z: over the labels' paths if `held`."""
        features, log_partition = self._features, 0.0
        for batch in batches:
            scores = features.scores(weights, batch)
            if held:
                hold_to(batch.labels, scores)
            beliefs = forward_backward(scores, batch.starts, features.transitions(weights))
            log_partition += beliefs.log_partition
            add_counts(features, beliefs.marginals, batch.attributes, counts)
            features.transitions(counts)[:] += beliefs.transition_counts
            if spread is not None:
                variances = np.maximum(beliefs.marginals * (1 - beliefs.marginals), 0)
                add_counts(features, variances, batch.attributes, spread)
                doubt = np.append(variances.sum(axis=0) / (beliefs.marginals.sum(axis=0) + 1e-9), 0)
                features.transitions(spread)[:] += beliefs.transition_counts * np.add.outer(doubt, doubt)
        return log_partition
