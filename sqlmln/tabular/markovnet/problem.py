"""What the feature search and the fitting of weights share."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sqlmln.optimise import Floats, GaussianPrior
from sqlmln.optimise.objective import Report
from sqlmln.progress import Deadline
from sqlmln.tabular.markovnet.features import Feature
from sqlmln.tabular.markovnet.hidden import sum_hidden
from sqlmln.tabular.markovnet.rows import Rows, join

# A rare value needs a large weight, and is in no danger of being overfitted.
_ATOMIC_SD = 10.0
_GIVEN_SD = 2.0
_PAIR_SD = 1.5
# Equal incomplete rows are drawn apart, until there are about this many in all.
_MOST_DRAWN = 100_000


@dataclass(frozen=True)
class Problem:
    rows: Rows
    modelled: tuple[int, ...]
    """The columns whose distribution is learned, given any others."""
    searching: bool
    prior_sd: float | None
    rng: np.random.Generator
    deadline: Deadline
    report: Report

    def prior(self, features: Sequence[Feature]) -> GaussianPrior:
        if self.prior_sd is not None:
            return GaussianPrior(0.0, self.prior_sd)
        joins = np.array([len(feature) - 1 for feature in features])
        # The longer a found feature, the more rivals it was picked from, and the more of its weight is luck.
        sd = _PAIR_SD / np.maximum(joins, 1) if self.searching else _GIVEN_SD
        return GaussianPrior(0.0, np.where(joins == 0, _ATOMIC_SD, sd))

    def filled(self, features: Sequence[Feature], weights: Floats, draws: int = 1) -> Rows:
        """The rows, with each incomplete one shared among some completions that are drawn from the model."""
        rows = self.rows
        if not rows.incomplete.any():
            return rows
        incomplete = np.flatnonzero(rows.incomplete)
        counts = rows.counts[incomplete]
        copies = np.ceil(counts * min(1, _MOST_DRAWN / counts.sum())).astype(np.int64)
        repeated = rows.take(np.repeat(incomplete, copies))
        shares = repeated.counts / np.repeat(copies, copies) / draws
        hidden = sum_hidden(repeated, features)
        drawn = (replace(hidden.draw(weights, self.rng), counts=shares) for _ in range(draws))
        return join([rows.take(~rows.incomplete), *drawn]).merged()[0]
