import numpy as np
import pytest

from sqlmln.errors import InputError
from sqlmln.metrics.folds import assign_folds


def test_folds_are_balanced_and_follow_the_seed():
    first, again, other = (assign_folds(103, 5, np.random.default_rng(seed)) for seed in (0, 0, 1))
    assert list(np.bincount(first)) == [21, 21, 21, 20, 20]
    assert list(first) == list(again) != list(other)


@pytest.mark.parametrize(("items", "folds", "message"), [(9, 1, "at least 2"), (3, 4, "3 folds or fewer")])
def test_impossible_folds_are_refused(items, folds, message):
    with pytest.raises(InputError, match=message):
        assign_folds(items, folds, np.random.default_rng(0))
