import numpy as np
import pytest
from scipy.optimize import minimize_scalar

from sqlmln.optimise import Evaluation
from sqlmln.tabular.markovnet import hidden
from sqlmln.tabular.markovnet.gains import likelihood_gains, pseudo_gains
from sqlmln.tabular.markovnet.hidden import likelihood_of
from sqlmln.tabular.markovnet.pseudo import PseudoLikelihood
from sqlmln.tabular.markovnet.rows import Rows
from sqlmln.tabular.markovnet.selection import select
from tests.tabular.markovnet.oracle import SMALL, WEIGHTS, with_holes

ALL = (0, 1, 2, 3)
DATA = SMALL.sample(WEIGHTS / 2, 120, 0)


def rows_of(codes):
    return Rows(codes, np.ones(len(codes)), SMALL.sizes).merged()[0]


def assert_follows(objective, definition):
    here = objective.evaluate(WEIGHTS, "full")
    assert here.value == pytest.approx(definition(WEIGHTS))
    for i, nudge in enumerate(np.eye(len(WEIGHTS)) * 1e-4):
        above, below = objective.evaluate(WEIGHTS + nudge), objective.evaluate(WEIGHTS - nudge)
        assert above.value == pytest.approx(definition(WEIGHTS + nudge), abs=1e-8)
        assert here.gradient[i] == pytest.approx((above.value - below.value) / 2e-4, abs=1e-5)
        assert here.curvature[i] == pytest.approx((below.gradient - above.gradient) / 2e-4, abs=1e-4)


@pytest.mark.parametrize("modelled", [ALL, (1, 3)])
def test_pseudo_likelihood_equals_enumeration(modelled):
    objective = PseudoLikelihood(rows_of(DATA[:30]), SMALL.features, modelled)
    assert_follows(objective, lambda weights: SMALL.pseudo_log_likelihood(weights, DATA[:30], modelled))


@pytest.mark.parametrize("listed", [True, False])
@pytest.mark.parametrize(("modelled", "missing"), [(ALL, 0), (ALL, 0.3), ((1, 2), 0)])
def test_likelihood_equals_enumeration(listed, modelled, missing, monkeypatch):
    monkeypatch.setattr(hidden, "MOST_COMPLETIONS", 100 if listed else 1)
    data = with_holes(DATA, missing)
    objective = likelihood_of(rows_of(data), SMALL.features, modelled)
    assert objective.is_exact and isinstance(objective.free, hidden.Listed) == listed
    assert_follows(objective, lambda weights: SMALL.log_likelihood(weights, data, modelled))


def test_the_likelihood_gain_is_the_best_that_the_new_weight_can_do():
    parent, atom = ((0, 1), (1, 0)), (3, 1)
    chances = np.exp(SMALL.truth @ WEIGHTS)
    gain = likelihood_gains(rows_of(DATA), Rows(SMALL.states, chances, SMALL.sizes), [parent], [atom])
    larger = likelihood_of(rows_of(DATA), [*SMALL.features, (*parent, atom)], ALL)
    best = minimize_scalar(lambda weight: -larger.evaluate(np.append(WEIGHTS, weight)).value)
    assert gain[0, 0] == pytest.approx(-best.fun - larger.evaluate(np.append(WEIGHTS, 0)).value, rel=1e-4)


def test_the_pseudo_gain_uses_the_true_slope_and_curvature():
    rows, atoms = rows_of(DATA), [(0, 1), (1, 0), (3, 1)]
    current = PseudoLikelihood(rows, SMALL.features, ALL)
    gains = pseudo_gains(rows, lambda column: current.conditional(WEIGHTS, column), [tuple(atoms[:2])], atoms)
    here = PseudoLikelihood(rows, [*SMALL.features, tuple(atoms)], ALL).evaluate(
        np.append(WEIGHTS, 0), "diagonal"
    )
    slope, curvature = here.gradient[-1], here.curvature[-1]
    assert gains[0, 2] == pytest.approx(slope**2 / (2 * (curvature + abs(slope) / 3 + 0.1)), rel=1e-4)


def test_selection_takes_one_of_two_twins_and_drops_what_it_explains():
    rng = np.random.default_rng(0)
    cause, noise, other = rng.normal(size=(3, 500))
    inputs = np.column_stack([cause + noise, cause, cause + 0.01 * other, other])
    weights = np.array([0.5, 0, 0, 0])
    here = Evaluation(0, inputs.T @ (cause - inputs @ weights), inputs.T @ inputs)
    added, kept = select(here, weights, np.full(4, 3.0), 1, 10)
    assert (added.tolist(), kept.tolist()) == ([1], [1])
