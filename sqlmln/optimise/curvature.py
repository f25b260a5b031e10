"""Solving with a curvature that may be singular, and whose rows differ in scale by many powers of ten."""

import numpy as np

from sqlmln.optimise.objective import Floats

# Relative to a unit diagonal: just above the rounding error of a sum of squares.
_RIDGE = 1e-13
_FLAT = 1e-150
_WORTH_IMPORTING_SCIPY = 1_500


def solve(curvature: Floats, gradients: Floats) -> Floats:
    """curvature⁻¹ · gradient, for one gradient or for each row of several. It always points uphill."""
    if curvature.ndim == 1:
        return gradients / np.maximum(curvature, _FLAT)
    scale, balanced, _ = _balance(curvature)
    steps: Floats = np.linalg.solve(balanced, (gradients / scale).T).T / scale
    return steps


def variances(curvature: Floats) -> Floats:
    """The diagonal of the inverse: infinite for a weight with no curvature."""
    if curvature.ndim == 1:
        return np.where(curvature > _FLAT, 1 / np.maximum(curvature, _FLAT), np.inf)
    scale, _, root = _balance(curvature)
    if len(root) < _WORTH_IMPORTING_SCIPY:
        inverse = np.linalg.inv(root)
    else:
        from scipy.linalg.lapack import dtrtri

        inverse = dtrtri(root.T, overwrite_c=True)[0].T
    return np.where(
        np.diagonal(curvature) > _FLAT, np.einsum("ij,ij->j", inverse, inverse) / scale**2, np.inf
    )


def with_diagonal(curvature: Floats, extra: Floats) -> Floats:
    return curvature + (extra if curvature.ndim == 1 else np.diag(extra))


def _balance(curvature: Floats) -> tuple[Floats, Floats, Floats]:
    """The scale to a unit diagonal; the matrix so scaled, and positive definite; its Cholesky factor."""
    scale = np.sqrt(np.maximum(np.abs(np.diagonal(curvature)), _FLAT))
    balanced = curvature / scale
    balanced /= scale[:, None]
    np.clip(np.nan_to_num(balanced, copy=False), -1, 1, out=balanced)
    ridge = _RIDGE
    while True:
        np.fill_diagonal(balanced, 1 + ridge)
        try:
            return scale, balanced, np.asarray(np.linalg.cholesky(balanced), np.float64)
        except np.linalg.LinAlgError:
            ridge *= 30
