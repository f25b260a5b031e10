import sqlite3
import subprocess
import sys
from contextlib import closing
from itertools import product
from pathlib import Path

import duckdb
import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from examples import shop
from sqlmln.logic.parse import read_model

EXAMPLES = Path(shop.__file__).parent

# What each rule gains when one customer churns, given everyone else.
FEATURES = """
SELECT churned, plan = 'Basic',
    (SELECT count(*) FROM orders o JOIN order_lines USING (order_id) JOIN products USING (product_id)
     WHERE o.customer_id = c.customer_id AND recalled),
    (SELECT count(*) FROM tickets t WHERE t.customer_id = c.customer_id AND NOT resolved),
    (SELECT count(*) FROM referrals r JOIN customers a ON a.customer_id = r.referrer_id
     WHERE r.customer_id = c.customer_id AND a.churned)
    - (SELECT count(*) FROM referrals r JOIN customers b USING (customer_id)
       WHERE r.referrer_id = c.customer_id AND NOT b.churned),
    newsletter, region = 'North', channel = 'App'
FROM customers c
"""


def test_logistic_regression_finds_the_planted_weights_and_nothing_else(tmp_path, monkeypatch):
    monkeypatch.setattr(shop, "UNLABELLED_SHARE", 0)
    shop.generate(tmp_path / "shop.duckdb", 60_000, seed=1)
    with duckdb.connect(tmp_path / "shop.duckdb") as connection:
        rows = np.array(connection.execute(FEATURES).fetchall(), dtype=float)
    fit = LogisticRegression(C=1e6).fit(rows[:, 1:], rows[:, 0])
    assert [*fit.intercept_, *fit.coef_[0]] == pytest.approx([*shop.WEIGHTS.values(), 0, 0, 0], abs=0.1)


def test_churn_is_drawn_from_the_exact_distribution():
    log_odds, referrer, weight = np.array([0.5, -1.0, 0.3, -0.4, 0.2]), np.array([-1, 0, 0, 1, -1]), 1.5
    states = np.array(list(product([0, 1], repeat=5)))
    broken = sum(states[:, referrer[customer]] * (1 - states[:, customer]) for customer in (1, 2, 3))
    expected = np.exp(states @ log_odds - weight * broken)

    copies = 100_000
    forest = np.where(referrer < 0, -1, referrer + 5 * np.arange(copies)[:, None]).ravel()
    drawn = shop.draw_churn(np.tile(log_odds, copies), forest, weight, np.random.default_rng(0))
    observed = np.bincount(drawn.reshape(copies, 5) @ [16, 8, 4, 2, 1], minlength=32) / copies
    assert observed == pytest.approx(expected / expected.sum(), abs=0.004)


@pytest.mark.parametrize("customers", [1, 300])
def test_both_formats_hold_the_same_facts(tmp_path, customers):
    shop.generate(tmp_path / "shop.duckdb", customers)
    shop.generate(tmp_path / "shop.sqlite", customers)
    schema = (EXAMPLES / "shop.sql").read_text()
    with (
        duckdb.connect(tmp_path / "shop.duckdb") as duck,
        closing(sqlite3.connect(tmp_path / "shop.sqlite")) as lite,
    ):
        duck.execute(schema)
        lite.executescript(schema)
        views = [name for (name,) in lite.execute("SELECT name FROM sqlite_master WHERE type = 'view'")]
        assert set(read_model(EXAMPLES / "shop.mln").predicates) < set(views)
        for view in views:
            query = f'SELECT * FROM "{view}"'
            assert set(duck.execute(query).fetchall()) == set(lite.execute(query))
        assert lite.execute("PRAGMA foreign_key_check").fetchall() == []
        keys = "SELECT count(*) FROM duckdb_constraints() WHERE constraint_type = 'FOREIGN KEY'"
        assert duck.execute(keys).fetchone() == (6,)


def test_some_labels_are_missing():
    churned = shop.draw_tables(2000, np.random.default_rng(0))["customers"]["churned"]
    assert 50 < churned.null_count < 150


def test_the_model_has_one_rule_for_each_weight():
    assert len(read_model(EXAMPLES / "shop.mln").rules) == len(shop.WEIGHTS)


def test_the_script_does_not_overwrite_unasked(tmp_path):
    path = tmp_path / "shop.duckdb"
    path.write_text("precious")
    command = [sys.executable, shop.__file__, path, "--customers", "20"]
    refused = subprocess.run(command, capture_output=True, text=True)
    assert (refused.returncode, path.read_text()) == (2, "precious")
    assert "--overwrite" in refused.stderr
    subprocess.run([*command, "--overwrite"], check=True)
    with duckdb.connect(path) as connection:
        assert connection.execute("SELECT count(*) FROM customers").fetchone() == (20,)
