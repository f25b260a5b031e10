"""Sampled counts are unbiased, and their standard errors are honest."""

import numpy as np
import pyarrow
import pytest

import sqlmln

MODEL = sqlmln.MLN("Friends(person, person)\nSmokes(person)")
SEEDS = 80


def graph(nodes, edges, tail=None):
    """Random edges. With `tail`, their ends follow a power law, so that some nodes are hubs."""
    rng = np.random.default_rng(1)
    chance = np.arange(1, nodes + 1) ** -(tail or 0.0)
    ends = [rng.permutation(nodes)[rng.choice(nodes, edges, p=chance / chance.sum())] for _ in "ab"]
    tables = {"Friends": {"a": ends[0], "b": ends[1]}, "Smokes": {"a": np.arange(0, nodes, 3)}}
    return sqlmln.connect({name: pyarrow.table(columns) for name, columns in tables.items()}, model=MODEL)


CASES = {
    "400 rows": ((60, 400), "Friends(x, y) ^ Smokes(x) => Smokes(y)", 0.01),
    "self-join": ((300, 6_000), "Friends(x, y) ^ Friends(y, z) ^ Friends(z, x)", 0.05),
    "hubs": ((3_000, 20_000, 1.0), "Friends(x, y) ^ Friends(y, z)", 0.01),
    "positive literals": ((100, 2_000), "Friends(x, y) v Friends(y, x)", 0.1),
}


def check_coverage(database, formula, rate, seeds=SEEDS):
    exact = database.count(formula)
    estimates = [database.count(formula, sample=rate, seed=seed) for seed in range(seeds)]
    misses, errors = np.array(estimates) - exact, np.array([one.standard_error for one in estimates])
    assert abs(misses.mean()) < 3 * misses.std() / np.sqrt(seeds)
    assert np.mean(np.abs(misses) <= 2 * errors) >= 0.89
    assert 0.75 < errors.mean() / misses.std() < 1.35


@pytest.mark.parametrize("case", CASES)
def test_the_mean_is_exact_and_the_intervals_hold_it(case):
    shape, formula, rate = CASES[case]
    check_coverage(graph(*shape), formula, rate)


def test_a_table_too_small_to_sample_is_counted_exactly():
    database = graph(30, 100)
    estimate = database.count("Friends(x, y) ^ Smokes(x)", sample=0.01)
    assert (estimate, estimate.standard_error) == (database.count("Friends(x, y) ^ Smokes(x)"), 0)


def test_a_seed_repeats_on_millions_of_rows():
    first, second = (graph(200_000, 2_000_000) for _ in range(2))
    estimates = [one.count("Friends(x, y) ^ Smokes(y)", sample=0.01, seed=5) for one in (first, second)]
    assert estimates[0] == estimates[1] != first.count("Friends(x, y) ^ Smokes(y)", sample=0.01, seed=6)


@pytest.mark.parametrize("rate", [0, -0.1, 10, float("nan")])
def test_a_rate_that_is_no_share_is_refused(rate):
    with pytest.raises(sqlmln.InputError, match="sample rate"):
        graph(5, 5).count("Smokes(x)", sample=rate)
