import numpy as np
import pytest

from sqlmln.optimise import Choices, Estimate, GaussianPrior, maximise, maximise_sampled


class Die:
    """A log-linear model over a few states, sampled exactly."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.counts = self.random.integers(0, 3, (200, 6)) * np.array([1, 1, 1, 5, 40, 1000.0])
        self.counts[:, 1] += self.counts[:, 0]
        self.size = 6
        self.rolls = self.roll(self.random.normal(size=6) / self.counts.std(axis=0) / 2, 100)

    def roll(self, weights, times):
        odds = np.exp(self.counts @ weights - np.max(self.counts @ weights))
        return self.counts[self.random.choice(200, times, p=odds / odds.sum())]

    def estimate(self, weights, samples):
        return Estimate.from_counts(self.rolls.sum(axis=0), self.roll(weights, samples), copies=100)

    def exactly(self):
        others = [
            np.delete(self.counts, (self.counts == roll).all(axis=1).argmax(), 0) - roll
            for roll in self.rolls
        ]
        return Choices(np.concatenate(others), np.arange(101) * 199, np.ones(100))


@pytest.mark.parametrize("seed", range(8))
def test_the_exact_optimum_is_within_the_stated_error(seed):
    die, prior = Die(seed), GaussianPrior(0, 3)
    exact, sampled = maximise(die.exactly(), prior), maximise_sampled(die, prior)
    assert sampled.converged
    assert np.all(np.abs(sampled.weights - exact.weights) < 4.5 * sampled.monte_carlo_errors)
    assert np.all(sampled.monte_carlo_errors < 0.4 * exact.standard_errors)
    assert sampled.standard_errors == pytest.approx(exact.standard_errors, rel=0.2)


def test_too_few_iterations_are_reported():
    sampled = maximise_sampled(Die(0), GaussianPrior(0, 3), iterations=2)
    assert not sampled.converged and "after 2 iterations" in sampled.reason
