import subprocess
import sys

import numpy as np
import pytest
from scipy.sparse import eye_array, vstack
from sklearn.linear_model import LogisticRegression

from sqlmln.errors import InputError
from sqlmln.optimise import Choices, GaussianPrior, maximise
from sqlmln.progress import Deadline


def regression(seed=0, rows=400, columns=6):
    random = np.random.default_rng(seed)
    inputs = random.normal(size=(rows, columns)) + random.normal(size=(rows, 1))
    labels = random.random(rows) < 1 / (1 + np.exp(-inputs @ random.normal(size=columns)))
    return inputs, labels, Choices(np.where(labels[:, None], -inputs, inputs), None, np.ones(rows))


@pytest.mark.parametrize("method", ["auto", "newton", "lbfgs", "gradient"])
def test_each_method_finds_the_weights_of_logistic_regression(method):
    inputs, labels, choices = regression()
    peer = LogisticRegression(C=4, fit_intercept=False, solver="newton-cholesky", tol=1e-12)
    optimum = maximise(choices, GaussianPrior(0, 2), method=method)
    assert optimum.converged
    assert optimum.weights == pytest.approx(peer.fit(inputs, labels).coef_[0], abs=1e-4)


@pytest.mark.parametrize("method", ["newton", "lbfgs"])
@pytest.mark.parametrize("start", [0, 50, -700])
def test_a_rare_weight_is_fitted_beside_huge_counts(method, start):
    changes = np.array([[1, 0, 0], [-1, 0, 0], [0, 1e6, 0], [0, -1e6, 0], [0, 0, 1], [0, 0, -1]])
    choices = Choices(changes, None, np.array([1e12, 1e7, 30, 10, 2, 6]))
    optimum = maximise(choices, GaussianPrior(), np.full(3, start), method=method)
    assert optimum.converged
    assert optimum.weights == pytest.approx([np.log(1e-5), np.log(1 / 3) / 1e6, np.log(3)], rel=1e-3)
    assert optimum.standard_errors[2] == pytest.approx(np.sqrt(1 / 2 + 1 / 6), rel=1e-3)


@pytest.mark.parametrize("seed", range(12))
def test_newton_and_lbfgs_agree_on_badly_scaled_redundant_counts(seed):
    random = np.random.default_rng(seed)
    changes = (
        random.integers(-3, 4, (300, 12)) * (random.random((300, 12)) < 0.3) * 10.0 ** (np.arange(12) % 7)
    )
    changes[:, 11] = changes[:, 4]
    choices = Choices(changes, None, 10 ** random.uniform(0, 12, 300))
    newton, lbfgs = (maximise(choices, GaussianPrior(0, 100), method=name) for name in ("newton", "lbfgs"))
    assert newton.converged and newton.iterations < 100
    assert newton.objective >= lbfgs.objective - 1e-9 * abs(lbfgs.objective)
    assert newton.objective == pytest.approx(lbfgs.objective, rel=1e-6)


def test_redundant_and_idle_weights_converge_without_a_prior():
    choices = Choices(np.array([[1.0, 1, 0], [-1, -1, 0]]), None, np.array([10, 30]))
    optimum = maximise(choices, GaussianPrior())
    assert optimum.converged
    assert optimum.weights == pytest.approx([np.log(3) / 2, np.log(3) / 2, 0], abs=1e-2)
    assert optimum.standard_errors[2] == np.inf


@pytest.mark.parametrize("method", ["newton", "lbfgs"])
def test_runaway_weights_are_reported(method):
    choices = Choices(np.array([[-1.0, 0], [0, 1], [0, -1]]), None, np.array([50, 3, 4]))
    optimum = maximise(choices, GaussianPrior(), method=method)
    assert (optimum.converged, optimum.runaway) == (False, (0,))
    assert "run away" in optimum.reason and np.isfinite(optimum.weights).all()
    assert maximise(choices, GaussianPrior(0, 100), method=method).converged


def test_many_weights_use_the_lean_history():
    size = 120_000
    yes, no = np.random.default_rng(0).integers(1, 1000, (2, size))
    choices = Choices(vstack([-eye_array(size), eye_array(size)]).tocsr(), None, np.concatenate([yes, no]))
    optimum = maximise(choices, GaussianPrior())
    assert optimum.converged and optimum.standard_errors is None
    assert np.abs(optimum.weights - np.log(yes / no)).max() < 1e-3


def test_limits_and_ctrl_c_leave_the_best_so_far():
    choices, prior = regression()[2], GaussianPrior(0, 2)

    def interrupt(news):
        raise KeyboardInterrupt

    one, interrupted = maximise(choices, prior, iterations=1), maximise(choices, prior, report=interrupt)
    late = maximise(choices, prior, deadline=Deadline(1e-9))
    assert not (one.converged or interrupted.converged or late.converged)
    assert interrupted.objective == one.objective > late.objective
    assert "interrupted" in interrupted.reason and "time limit" in late.reason


def test_bad_settings_are_refused():
    for sd in (0, -1, np.nan):
        with pytest.raises(InputError, match="standard deviation"):
            GaussianPrior(0, sd)
    with pytest.raises(InputError, match="Did you mean newton"):
        maximise(regression()[2], GaussianPrior(), method="newtn")
    with pytest.raises(InputError, match="1 or more"):
        maximise(regression()[2], GaussianPrior(), iterations=0)


def test_slow_imports_stay_out():
    code = "import sys, sqlmln.optimise; print({'numba', 'scipy.optimize'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
