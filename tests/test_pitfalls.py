"""Mistakes that tools of this kind are known to make, each tried as a user would meet it.

The rest are beside the code that they concern: known probabilities, hard clauses and reused groundings in
api/test_inference.py, huge and all-positive counts in api/test_counting.py, weights that can't be learned in
api/test_weights.py, outputs that are inputs in cli/test_weights.py, samples of small tables in
statistics/test_sampling.py, empty and recursive searches in learn/structure/test_search.py, and products,
missing values and new values in tabular/bayesnet/.
"""

import os
import signal
import sys
from contextlib import contextmanager
from io import StringIO

import pytest

import sqlmln
from sqlmln import MLN, progress
from tests.api.conftest import EXAMPLES

SMOKERS = ["-m", EXAMPLES / "smokers.mln", EXAMPLES / "smokers.db"]


@pytest.mark.parametrize(
    "declaration",
    ["// why\nH(t)", "H(t) // why", "H(t)// why.", "/* why\nnot */\nH(t)", "/* why */ H(t) /* not */"],
)
def test_a_declaration_beside_a_comment_counts(declaration):
    model = MLN(f"// first\nt = {{A}} // one\n{declaration}\n1 H(x)")
    assert model.infer(sqlmln.connect(), "H").values == pytest.approx([0.7311], abs=1e-4)


def test_a_learned_model_loads_again_and_predicts_the_same(tmp_path):
    model = MLN('Has(page, word)\nTopic(page, class!)\nHas(p, +w) => Topic(p, +c)\nHas(p, "a, b")')
    (facts := tmp_path / "pages.db").write_text(
        'Has(P, "a, b")\nTopic(P, "x y")\nHas(Q, it\'s)\nTopic(Q, 007)\nHas(R, "a, b")\n?Topic(R, 007)'
    )
    for prior_sd in 3, 1e-3:
        learned = sqlmln.learn_weights(model, sqlmln.connect(facts), prior_sd=prior_sd).model
        learned.write(tmp_path / "learned.mln")
        again = MLN.read(tmp_path / "learned.mln")
        assert again.resolve() == learned.resolve()
        before, after = (list(each.infer(sqlmln.connect(facts), "Topic")) for each in (learned, again))
        assert before == after != []
    assert 0 < max(abs(rule.weight) for rule in again.resolve().rules) < 1e-5


@pytest.mark.parametrize("query", [[], ["--query", "Smoke"]])
def test_a_missing_or_misspelt_query_lists_the_predicates(command, query):
    run = command("infer", *SMOKERS, *query)
    assert run.status == 2
    assert all(name in run.err for name in ("Cancer", "Friends", "Smokes"))


@pytest.mark.parametrize("job", ["count", "learn-weights", "infer"])
def test_a_variable_at_two_types_is_refused_whatever_the_domains(command, tmp_path, job):
    (model := tmp_path / "model.mln").write_text("a = {1,...,9999}\nP(a, a, a)\nQ(b)\n1 P(x, y, z) => Q(x)")
    run = command(job, "-m", model, *(["--query", "P"] if job == "infer" else []))
    assert run.status == 2
    assert "model.mln:4" in run.err and "two types" in run.err


@pytest.fixture
def news(monkeypatch):
    """Call a function with each line of progress, in place of showing it."""

    def listen(listener):
        monkeypatch.setattr(progress, "_status_line", contextmanager(lambda: (yield listener)))

    return listen


def press_ctrl_c(*_):
    signal.raise_signal(signal.SIGINT)


def test_a_terminal_is_shown_progress_and_the_output_stays_clean(command, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(
        sys, "stderr", terminal := type("Terminal", (StringIO,), {"isatty": lambda _: True})()
    )
    assert command("learn-weights", *SMOKERS, "--json").json["converged"]
    assert "iteration" in terminal.getvalue()


def test_ctrl_c_at_any_stage_leaves_the_earlier_output_or_the_best_model_so_far(command, news, tmp_path):
    output, lines, scores = tmp_path / "out.mln", [], []
    news(lines.append)
    best = command("learn-weights", *SMOKERS, "--json").json["objective"]
    for last in list(lines):
        output.write_text("earlier")
        news(lambda line, last=last: line == last and press_ctrl_c())
        run = command("learn-weights", *SMOKERS, "-o", output, "--json")
        assert list(tmp_path.iterdir()) == [output]
        if "iteration" not in last:
            assert (run.status, output.read_text()) == (130, "earlier")
            continue
        assert not run.json["converged"]
        saved = [rule.weight for rule in MLN.read(output).resolve().rules]
        assert saved == [formula["weight"] for formula in run.json["formulas"]]
        scores.append(run.json["objective"])
    assert scores == sorted(scores) and scores[0] < scores[-1] == pytest.approx(best)


def test_ctrl_c_while_the_model_is_written_leaves_the_earlier_one(command, monkeypatch, tmp_path):
    (output := tmp_path / "out.mln").write_text("earlier")
    monkeypatch.setattr(os, "replace", press_ctrl_c)
    assert command("learn-weights", *SMOKERS, "-o", output).status == 130
    assert output.read_text() == "earlier"
    assert list(tmp_path.iterdir()) == [output]
