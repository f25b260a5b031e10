"""Solving with a curvature that may be singular, and whose rows differ in scale by many powers of ten."""

import numpy as np

from sqlmln.optimise.objective import Floats

# Relative to a unit diagonal: just above the rounding error of a sum of squares.
_RIDGE = 1e-13
_FLAT = 1e-150


def solve(curvature: Floats, gradients: Floats) -> Floats:
    """curvature⁻¹ · gradient, for one gradient or for each row of several. It always points uphill."""
    if curvature.ndim == 1:
        return gradients / np.maximum(curvature, _FLAT)
    scale, balanced = _balance(curvature)
    steps: Floats = np.linalg.solve(balanced, (gradients / scale).T).T / scale
    return steps


def variances(curvature: Floats) -> Floats:
    """The diagonal of the inverse: infinite for a weight with no curvature."""
    if curvature.ndim == 1:
        return np.where(curvature > _FLAT, 1 / np.maximum(curvature, _FLAT), np.inf)
    scale, balanced = _balance(curvature)
    return np.where(np.diagonal(curvature) > _FLAT, np.diagonal(np.linalg.inv(balanced)) / scale**2, np.inf)


def with_diagonal(curvature: Floats, extra: Floats) -> Floats:
    return curvature + (extra if curvature.ndim == 1 else np.diag(extra))


def _balance(curvature: Floats) -> tuple[Floats, Floats]:
    """The matrix scaled to a unit diagonal, with the least ridge that makes it positive definite."""
    scale = np.sqrt(np.maximum(np.abs(np.diagonal(curvature)), _FLAT))
    balanced = np.clip(np.nan_to_num(curvature / scale / scale[:, None]), -1, 1)
    ridge = _RIDGE
    while True:
        np.fill_diagonal(balanced, 1 + ridge)
        try:
            np.linalg.cholesky(balanced)
        except np.linalg.LinAlgError:
            ridge *= 30
        else:
            return scale, balanced
