import numpy as np
import pytest
from scipy.sparse import csr_array, csr_matrix

from sqlmln.optimise import Choices


def by_definition(changes, starts, multiplicity, weights):
    return -sum(
        times * np.log(1 + np.exp(changes[first:last] @ weights).sum())
        for first, last, times in zip(starts, starts[1:], multiplicity, strict=False)
    )


@pytest.mark.parametrize("form", [np.asarray, csr_array, csr_matrix])
@pytest.mark.parametrize("lengths", [(1, 2), (0, 2), (0, 5)])
@pytest.mark.parametrize("density", [0.04, 0.7])
def test_value_and_derivatives_follow_the_definition(form, lengths, density):
    random = np.random.default_rng(0)
    starts = np.concatenate([[0], np.cumsum(random.integers(*lengths, 60))])
    changes = random.integers(-3, 4, (starts[-1], 5)) * (random.random((starts[-1], 5)) < density)
    multiplicity, weights = random.integers(1, 9, 60), random.normal(size=5)
    choices = Choices(form(changes), starts, multiplicity)

    here = choices.evaluate(weights, "full")
    assert here.value == pytest.approx(by_definition(changes, starts, multiplicity, weights))
    for i, nudge in enumerate(np.eye(5) * 1e-5):
        above, below = choices.evaluate(weights + nudge), choices.evaluate(weights - nudge)
        assert here.gradient[i] == pytest.approx((above.value - below.value) / 2e-5, abs=1e-5)
        assert here.curvature[i] == pytest.approx((below.gradient - above.gradient) / 2e-5, abs=1e-5)
    assert choices.evaluate(weights, "diagonal").curvature == pytest.approx(np.diagonal(here.curvature))


def test_extreme_scores_stay_exact():
    choices = Choices(np.array([[1.0], [-30.0]]), None, np.array([1e18, 1]))
    assert choices.evaluate(np.array([-40.0])).value == pytest.approx(-1e18 * np.exp(-40) - 1200, rel=1e-12)


def test_offsets_stand_for_fixed_weights():
    changes, weights = np.array([[1.0, 2.0], [-1.0, 0.5]]), np.array([0.3, -0.7])
    whole = Choices(changes, None, np.ones(2)).evaluate(weights)
    part = Choices(changes[:, :1], None, np.ones(2), changes[:, 1] * weights[1]).evaluate(weights[:1])
    assert (part.value, part.gradient[0]) == pytest.approx((whole.value, whole.gradient[0]))


def test_no_alternatives_at_all():
    here = Choices(np.zeros((0, 2)), np.zeros(4, int), np.ones(3)).evaluate(np.ones(2), "full")
    assert (here.value, here.gradient.tolist(), here.curvature.any()) == (0, [0, 0], False)
