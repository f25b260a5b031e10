"""docs/walkthrough.md runs as it is written, and what it states is so."""

import re
from pathlib import Path

import duckdb
import pytest

from tests.pages import ROOT, blocks, run_shell

PAGE = (ROOT / "docs" / "walkthrough.md").read_text(encoding="utf-8")


def stated(pattern):
    return float(re.search(pattern, " ".join(PAGE.split()))[1])


def select(query):
    with duckdb.connect("shop.duckdb", read_only=True) as shop:
        return shop.sql(query).fetchall()


def test_the_walkthrough_runs_and_its_figures_hold(command, tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    for language, code in blocks(PAGE, "sh", "text"):
        if language == "sh":
            printed = run_shell(code, command)
        else:
            assert code in printed
    assert "raises the odds" in printed

    views, count_query, scores_query = (code for _, code in blocks(PAGE, "sql"))
    assert set(views.splitlines()) <= set(Path("draft.sql").read_text(encoding="utf-8").splitlines())
    scores = {customer: probability for customer, _, probability in select(scores_query)}
    assert set(scores) == {
        one for (one,) in select("SELECT customer_id FROM customers WHERE churned IS NULL")
    }
    assert len(scores) == stated(r"(\d+) have NULL")
    assert scores[stated(r"Customer (\d+) is very likely")] > 0.8

    ((_, code),) = blocks(PAGE, "python")
    exec(code, names := {})
    assert select(count_query) == [(names["count"],)] == [(stated(r"left out formula (\d+)"),)]
    assert all(f"{weight:.4f}" in PAGE for weight in names["weighed"].weights)
    assert names["validation"].mean["average_precision"] > stated(r"precision is above (0\.\d+)")
    assert names["validation"].pooled.base_rate == pytest.approx(stated(r"base rate of (0\.\d+)"), abs=0.005)
    assert {customer: probability for customer, _, probability in select(scores_query)} == pytest.approx(
        scores
    )
