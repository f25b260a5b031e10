"""Scores of predicted probabilities against the truth.

Each function takes one truth value and one probability a row. A row with a multiplicity of m stands for
m atoms, so that the many atoms that share a probability need not be listed.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]

CLIP = 1e-6


@dataclass(frozen=True)
class PrecisionRecallCurve:
    """One point for each distinct probability, from the highest down, taken as the threshold."""

    thresholds: Floats
    precision: Floats
    recall: Floats


@dataclass(frozen=True)
class CalibrationCurve:
    """One point for each bin that holds atoms: their mean probability, share of true ones, and number."""

    predicted: Floats
    observed: Floats
    atoms: Floats


def average_precision(
    truth: ArrayLike, probabilities: ArrayLike, multiplicities: ArrayLike | None = None
) -> float | None:
    """Σ (Rₙ − Rₙ₋₁) Pₙ over the thresholds. None unless both classes occur."""
    curve = precision_recall_curve(truth, probabilities, multiplicities)
    return None if curve is None else min(1.0, float(np.diff(curve.recall, prepend=0.0) @ curve.precision))


def roc_auc(
    truth: ArrayLike, probabilities: ArrayLike, multiplicities: ArrayLike | None = None
) -> float | None:
    """The chance that a true atom outranks a false one, a tie counting half. None unless both occur."""
    _, true, false = _tally_thresholds(truth, probabilities, multiplicities)
    if not (true.any() and false.any()):
        return None
    return float(false @ (np.cumsum(true) - true / 2) / (true.sum() * false.sum()))


def conditional_log_likelihood(
    truth: ArrayLike, probabilities: ArrayLike, multiplicities: ArrayLike | None = None
) -> float | None:
    """The mean log-probability of the atoms' values, clipped to [1e-6, 1 − 1e-6]. None without atoms."""
    is_true, predicted, atoms = _rows(truth, probabilities, multiplicities)
    if not atoms.size:
        return None
    clipped = np.clip(predicted, CLIP, 1 - CLIP)
    return float(np.average(np.where(is_true, np.log(clipped), np.log1p(-clipped)), weights=atoms))


def precision_recall_curve(
    truth: ArrayLike, probabilities: ArrayLike, multiplicities: ArrayLike | None = None
) -> PrecisionRecallCurve | None:
    """Precision and recall at every threshold. None unless both classes occur."""
    thresholds, true, false = _tally_thresholds(truth, probabilities, multiplicities)
    if not (true.any() and false.any()):
        return None
    found = np.cumsum(true)
    return PrecisionRecallCurve(thresholds, found / (found + np.cumsum(false)), found / found[-1])


def calibration_curve(
    truth: ArrayLike, probabilities: ArrayLike, multiplicities: ArrayLike | None = None, *, bins: int = 10
) -> CalibrationCurve:
    """Observed against predicted frequency, in `bins` equal parts of [0, 1]. An edge belongs to the lower."""
    is_true, predicted, atoms = _rows(truth, probabilities, multiplicities)
    index = np.searchsorted(np.linspace(0, 1, bins + 1)[1:-1], predicted)
    total, expected, true = (
        np.bincount(index, amounts, bins).astype(np.float64)
        for amounts in (atoms, atoms * predicted, atoms * is_true)
    )
    held = total > 0
    return CalibrationCurve(expected[held] / total[held], true[held] / total[held], total[held])


def _tally_thresholds(
    truth: ArrayLike, probabilities: ArrayLike, multiplicities: ArrayLike | None
) -> tuple[Floats, Floats, Floats]:
    """The distinct probabilities from the highest down, and how many true and false atoms have each."""
    is_true, predicted, atoms = _rows(truth, probabilities, multiplicities)
    negated, index = np.unique(-predicted, return_inverse=True)
    true, false = (np.bincount(index, atoms * side).astype(np.float64) for side in (is_true, ~is_true))
    return -negated, true, false


def _rows(
    truth: ArrayLike, probabilities: ArrayLike, multiplicities: ArrayLike | None
) -> tuple[NDArray[np.bool_], Floats, Floats]:
    """The rows that stand for some atoms. Multiplicities are floats, since their products pass 2⁶³."""
    is_true, predicted = np.asarray(truth, dtype=bool), np.asarray(probabilities, dtype=np.float64)
    atoms = np.ones(is_true.shape) if multiplicities is None else np.asarray(multiplicities, dtype=np.float64)
    if not is_true.shape == predicted.shape == atoms.shape:
        raise ValueError("Give one truth value, one probability and one multiplicity for each row.")
    if np.isnan(predicted).any() or not (atoms >= 0).all():
        raise ValueError("Probabilities must be numbers, and multiplicities must not be negative.")
    held = atoms > 0
    return is_true[held], predicted[held], atoms[held]
