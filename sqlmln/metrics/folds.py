"""Random folds for cross-validation."""

import numpy as np
from numpy.typing import NDArray

from sqlmln.errors import InputError


def assign_folds(items: int, folds: int, generator: np.random.Generator) -> NDArray[np.int64]:
    """Each item's fold, from 0 to `folds` − 1. The folds' sizes differ by one at most."""
    check_folds(items, folds)
    return generator.permutation(np.arange(items, dtype=np.int64) % folds)


def check_folds(items: int, folds: int) -> None:
    if folds < 2:
        raise InputError(f"Cross-validation needs at least 2 folds, not {folds}. Ask for more.")
    if folds > items:
        remedy = f"Ask for {items} folds or fewer." if items >= 2 else "Give it more data."
        raise InputError(f"{folds} folds need {folds} things to hold out, but the data has {items}. {remedy}")
