import os
import shutil
import subprocess
from html.parser import HTMLParser

import pyarrow
import pytest

import sqlmln

HOSTILE = "<img src=x onerror=alert(1)></svg></pre>$x^$ & _'"


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """A log of runs on data whose values look like markup."""
    ids = list(range(200))
    plans = pyarrow.table({"id": ids, "plan": [HOSTILE if i % 2 else "basic" for i in ids]})
    left = pyarrow.table({"id": [i for i in ids if (i % 2 and i % 10 != 1) or i % 14 == 0]})
    database = sqlmln.connect(
        {"Plan": plans, "Left": left}, model=sqlmln.MLN("Plan(customer, plan)\nLeft(customer)")
    )
    log = sqlmln.RunLog(tmp_path_factory.mktemp("log") / "runs.duckdb")
    model = sqlmln.MLN("Plan(c, +p) => Left(c)")
    fit = log.run(sqlmln.learn_weights, model, database, query="Left", name=HOSTILE)
    search = log.run(sqlmln.learn_structure, database, query="Left")
    validation = log.run(sqlmln.cross_validate, model, database, query="Left", name=HOSTILE)
    evaluation = log.run(sqlmln.evaluate, fit.model, database, query="Left")
    answer = fit.model.infer(database, query="Left")
    grid = sqlmln.grid(model, database, {"prior_sd": [1, 2]}, query="Left")
    return log, [fit, search, validation, evaluation, answer, answer.why("Left(2)"), grid]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name.endswith(("src", "href"))]

    def handle_data(self, text):
        self.text += text


def check_page(page):
    assert not {"img", "script", "link"} & set(page.tags)
    assert all(link.startswith("#") for link in page.links)
    assert f'Plan(c, "{HOSTILE}") => Left(c)' in page.text
    for words in "Precision and recall", "Calibration", "The search's progress", "SELECT", f"3. {HOSTILE}":
        assert words in page.text


def test_the_page_is_self_contained_and_data_stays_text(results, command, tmp_path):
    assert command("report", results[0].path, "-o", tmp_path / "report.html").status == 0
    check_page(Page((tmp_path / "report.html").read_text()))


def test_a_browser_reads_the_page_the_same_way(results, tmp_path):
    if not (browser := shutil.which("chromium")):
        assert not os.environ.get("CI"), "CI must install Chromium"
        pytest.skip("Chromium is not installed")
    results[0].report(tmp_path / "report.html")
    quiet = [
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
    ]
    flags = [
        "--headless",
        "--disable-gpu",
        "--disable-sync",
        *quiet,
        f"--user-data-dir={tmp_path / 'profile'}",
    ]
    flags += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    words = [browser, *flags, "--dump-dom", (tmp_path / "report.html").as_uri()]
    check_page(Page(subprocess.run(words, capture_output=True, text=True, check=True, timeout=120).stdout))


def test_runs_are_chosen_by_name(results, tmp_path):
    results[0].report(tmp_path / "two.html", HOSTILE)
    assert "Comparison of 2 runs" in Page((tmp_path / "two.html").read_text()).text
    with pytest.raises(sqlmln.InputError, match="no run third"):
        results[0].report(tmp_path / "none.html", ["third"])
    with pytest.raises(sqlmln.InputError, match="also an input"):
        results[0].report(results[0].path)


def test_results_show_as_tables_and_charts_in_a_notebook(results):
    for result in results[1]:
        page = Page(result._repr_html_())
        assert "table" in page.tags
        assert "img" not in page.tags
        assert result.plot()._repr_png_().startswith(b"\x89PNG")
