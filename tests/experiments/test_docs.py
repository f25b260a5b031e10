"""docs/experiments.md runs as it is written."""

import pytest

from sqlmln.experiments.log_file import TABLES
from tests.pages import ROOT, blocks, run_shell

PAGE = (ROOT / "docs" / "experiments.md").read_text(encoding="utf-8")


def test_the_page_makes_a_log_that_answers_its_queries(command, tmp_path, monkeypatch):
    pytest.importorskip("matplotlib")
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, code in blocks(PAGE, "sh", "python"):
        if language == "sh":
            run_shell(code, command)
        else:
            exec(code, names)
    names["db"].close()

    best, differing, weights, worst, versions = (
        names["log"].sql(code).rows for _, code in blocks(PAGE, "sql")
    )
    assert len(best) == 1 + 2 + 4
    assert [(setting, float(a), float(b)) for setting, a, b in differing] == [("prior_sd", 2, 0.5)]
    assert [runs for _, runs, *_ in weights] == [2] * len(names["fit"].weights)
    assert {predicate for _, predicate, *_ in worst} == {"Cancer"}
    assert [runs for _, _, runs, _ in versions] == [2 + len(best)]
    assert "Comparison of 2 runs" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_the_page_describes_every_table():
    assert [table for table in TABLES if f"| `{table}` |" not in PAGE] == []
