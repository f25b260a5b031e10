"""Fitting one new weight for each of many candidates at once, with the model's weights fixed.

A candidate that shifts the base rate needs the intercept free too, so each predicate's is.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sqlmln.learn.structure.cases import Predictions
from sqlmln.optimise import Floats
from sqlmln.statistics.arrays import Array

_MOST_EFFECTS = 200
_ITERATIONS = 12


@dataclass(frozen=True)
class Histogram:
    """One candidate's cells in one predicate, merged by effect, truth and log-odds."""

    effect: Array
    truth: Array
    log_odds: Array
    multiplicity: Array

    @classmethod
    def of(cls, effect: Array, predictions: Predictions, value: int | None = None) -> "Histogram":
        """From the effect on each cell or, with `value`, on each case's cell for that value."""
        cells = slice(None) if value is None else value
        level, multiplicity = predictions.level[cells], predictions.multiplicity[cells]
        effect = np.broadcast_to(effect, level.shape).ravel()
        low, high = float(effect.min()), float(effect.max())
        is_narrow = high - low < _MOST_EFFECTS
        if is_narrow:
            steps = effect - np.float32(low)
        else:
            steps = np.arcsinh(effect) * 8
            steps -= steps.min()
        levels = len(predictions.level_truth)
        codes = steps.astype(np.intp) * levels + level.ravel()
        totals = np.bincount(codes, multiplicity.ravel())
        used = np.flatnonzero(totals)
        mean = (
            used // levels + low
            if is_narrow
            else np.bincount(codes, multiplicity.ravel() * effect)[used] / totals[used]
        )
        return cls(
            mean,
            predictions.level_truth[used % levels],
            predictions.level_log_odds[used % levels],
            totals[used],
        )


def slopes(effects: Array, predictions: Predictions, by_value: bool) -> tuple[Array, Array]:
    """Each candidate's gradient and curvature at weight 0: variants × constants × (values or 1)."""
    residual, variance = predictions.residual, predictions.variance
    if not by_value:
        effects = np.broadcast_to(effects, (*effects.shape[:2], *residual.shape))
        residual, variance = residual.reshape(1, -1), variance.reshape(1, -1)
    flat = effects.reshape(-1, residual.shape[1])
    total = variance.sum(axis=1) + 1e-9
    mean = flat @ variance.T / total
    gradient = flat @ residual.T - mean * residual.sum(axis=1)
    curvature = np.maximum(0, np.square(flat) @ variance.T - mean**2 * total)
    return gradient.reshape(*effects.shape[:2], -1), curvature.reshape(*effects.shape[:2], -1)


def fit(candidates: Sequence[Sequence[Histogram]], precision: float) -> tuple[Floats, Floats]:
    """Each candidate's gain over free intercepts alone, and its weight."""
    parts = [part for candidate in candidates for part in candidate]
    owner = np.repeat(np.arange(len(candidates)), [len(candidate) for candidate in candidates])
    part = np.repeat(np.arange(len(parts)), [len(one.effect) for one in parts])
    effect, truth, offset, multiplicity = (
        np.concatenate([getattr(one, name) for one in parts])
        for name in ("effect", "truth", "log_odds", "multiplicity")
    )

    def by_part(values: Array) -> Array:
        return np.bincount(part, values, len(parts))

    def by_candidate(values: Array) -> Array:
        return np.bincount(owner, values, len(candidates))

    def evaluate(weight: Array, intercept: Array) -> tuple[Array, Array, Array]:
        """The objective, and Newton's steps for the weights and the intercepts."""
        score = offset + intercept[part] + weight[owner][part] * effect
        small = np.exp(-np.abs(score))
        loss = np.log1p(small) + np.maximum(score, 0) - truth * score
        value = -by_candidate(by_part(multiplicity * loss) + precision * intercept**2 / 2)
        residual = multiplicity * (truth - np.where(score > 0, 1, small) / (1 + small))
        variance = multiplicity * small / (1 + small) ** 2
        slope, total = by_part(residual) - precision * intercept, by_part(variance) + precision + 1e-9
        cross = by_part(variance * effect)
        gradient = by_candidate(by_part(residual * effect) - cross * slope / total) - precision * weight
        curvature = by_candidate(by_part(variance * effect**2) - cross**2 / total) + precision
        step = gradient / np.maximum(curvature, 1e-9)
        return value - precision * weight**2 / 2, step, (slope - cross * step[owner]) / total

    weight, intercept, reach = np.zeros(len(candidates)), np.zeros(len(parts)), np.full(len(candidates), 2.0)
    best, step, shift = evaluate(weight, intercept)
    alone = by_part(multiplicity * (truth - 1 / (1 + np.exp(-offset))))
    start = (
        best
        + by_candidate(alone**2 / (by_part(multiplicity / (2 + 2 * np.cosh(offset))) + precision + 1e-9)) / 2
    )
    for _ in range(_ITERATIONS):
        # Where an outcome is rare, a full step overshoots by far, so its length is held within a reach.
        length = np.abs(step) + 1e-12
        scale = np.minimum(1, reach / length)
        trial = weight + scale * step, intercept + scale[owner] * shift
        value, new_step, new_shift = evaluate(*trial)
        better = value > best
        reach = np.where(better, reach * 1.5, scale * length / 4)
        weight, best = np.where(better, trial[0], weight), np.where(better, value, best)
        intercept, step = np.where(better[owner], trial[1], intercept), np.where(better, new_step, step)
        shift = np.where(better[owner], new_shift, shift)
    return np.maximum(0, best - start), weight
