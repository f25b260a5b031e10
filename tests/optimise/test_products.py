"""With many weights, Newton's step comes from products with the curvature."""

import numpy as np
import pytest
from scipy.sparse import random_array

from sqlmln.optimise import Choices, GaussianPrior, maximise


@pytest.fixture
def choices():
    rng = np.random.default_rng(0)
    starts = np.cumsum([0, *rng.integers(0, 4, 3_000)])
    changes = random_array(
        (starts[-1], 1_600), density=0.004, rng=rng, data_sampler=rng.standard_normal
    ).tocsr()
    return Choices(changes * 3, starts, rng.integers(1, 50, 3_000))


def test_a_product_equals_that_with_the_full_curvature(choices):
    weights, vector = np.random.default_rng(1).normal(size=(2, choices.size))
    expected = choices.evaluate(weights, "full").curvature @ vector
    assert choices.evaluate(weights, "product").times(vector) == pytest.approx(expected)


def test_the_optimum_and_its_errors_are_those_of_the_full_curvature(choices):
    found = maximise(choices, GaussianPrior(sd=2.0))
    there = choices.evaluate(found.weights, "full")
    assert found.converged
    assert there.gradient == pytest.approx(found.weights / 4, abs=1e-3)
    variances = np.diag(np.linalg.inv(there.curvature + np.eye(choices.size) / 4))
    assert found.standard_errors == pytest.approx(np.sqrt(variances))
