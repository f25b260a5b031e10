import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import calibration, metrics

from sqlmln.metrics import scores

probabilities = st.sampled_from([0.0, 0.1, 0.5, 0.7, 1.0]) | st.floats(0, 1)
rows = st.lists(st.tuples(st.booleans(), probabilities, st.integers(0, 4)), min_size=1, max_size=30)


@given(rows)
def test_scores_equal_scikit_learns_on_the_repeated_rows(rows):
    compact = tuple(map(np.array, zip(*rows, strict=True)))
    truth, predicted = (np.repeat(column, compact[2]) for column in compact[:2])
    for arguments in (compact, (truth, predicted)):
        if len(set(truth)) < 2:
            assert scores.average_precision(*arguments) is None
            assert scores.roc_auc(*arguments) is None
            assert scores.precision_recall_curve(*arguments) is None
            continue
        expected = metrics.average_precision_score(truth, predicted)
        assert scores.average_precision(*arguments) == pytest.approx(expected)
        assert scores.roc_auc(*arguments) == pytest.approx(metrics.roc_auc_score(truth, predicted))
        loss = metrics.log_loss(truth, np.clip(predicted, 1e-6, 1 - 1e-6))
        assert scores.conditional_log_likelihood(*arguments) == pytest.approx(-loss)

        precision, recall, thresholds = metrics.precision_recall_curve(truth, predicted)
        curve = scores.precision_recall_curve(*arguments)
        assert curve.precision == pytest.approx(precision[-2::-1])
        assert curve.recall == pytest.approx(recall[-2::-1])
        assert list(curve.thresholds) == list(thresholds[::-1])

        observed, mean = calibration.calibration_curve(truth, predicted, n_bins=10)
        bins = scores.calibration_curve(*arguments)
        assert bins.observed == pytest.approx(observed)
        assert bins.predicted == pytest.approx(mean)
        assert bins.atoms.sum() == truth.size


def test_multiplicities_past_64_bits():
    arguments = [True, False, False], [0.5, 0.9, 0.1], [10**20, 10**20, 3 * 10**20]
    assert scores.average_precision(*arguments) == pytest.approx(0.5)
    assert scores.roc_auc(*arguments) == pytest.approx(0.75)


def test_likelihood_needs_only_one_class():
    assert scores.conditional_log_likelihood([True], [0.0]) == pytest.approx(np.log(1e-6))


def test_no_atoms_have_no_score():
    for score in (scores.average_precision, scores.roc_auc, scores.conditional_log_likelihood):
        assert score([], []) is None
    assert scores.calibration_curve([], []).atoms.size == 0


@pytest.mark.parametrize("arguments", [([1, 0], [0.5]), ([1, 0], [0.5, np.nan]), ([1, 0], [1, 0], [1, -1])])
def test_malformed_rows_are_refused(arguments):
    with pytest.raises(ValueError, match="multiplicit"):
        scores.roc_auc(*arguments)
