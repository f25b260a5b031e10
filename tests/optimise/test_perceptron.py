import numpy as np
import pytest

from sqlmln.optimise import voted_perceptron


def test_updates_match_a_hand_calculation():
    states, seen = np.array([[0.0, 0], [2, 0], [1, 1]]), []

    def decode(weights):
        seen.append(weights.tolist())
        return states[np.argmax(states @ weights)]

    vote = voted_perceptron(states[2], decode, 3, np.array([1, 0.5]))
    assert seen == [[0, 0], [1, 0.5], [0, 1]]
    assert vote.weights == pytest.approx(np.mean([[1, 0.5], [0, 1], [0, 1]], axis=0))
    assert vote.converged


def test_ctrl_c_leaves_the_mean_so_far():
    def decode(weights):
        if weights[0] == 2:
            raise KeyboardInterrupt
        return np.zeros(1)

    vote = voted_perceptron(np.ones(1), decode, 10)
    assert (vote.weights[0], vote.iterations, vote.converged) == (1.5, 2, False)
