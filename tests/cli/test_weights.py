import shutil
import subprocess
import sys

import duckdb
import pytest

from tests.api.conftest import EXAMPLES

SMOKERS = ["-m", EXAMPLES / "smokers.mln", EXAMPLES / "smokers.db"]


def test_learning_scoring_and_counting_agree(command, tmp_path):
    fit = command("learn-weights", *SMOKERS, "--prior-sd", 2, "-o", tmp_path / "out.mln", "--json").json
    learned = ["-m", tmp_path / "out.mln", EXAMPLES / "smokers.db", "--json"]
    penalty = sum(formula["weight"] ** 2 for formula in fit["formulas"]) / 8
    assert fit["converged"]
    assert command("score", *learned).json["pseudo_log_likelihood"] == pytest.approx(
        fit["objective"] + penalty
    )
    for counted, fitted in zip(command("count", *learned).json["formulas"], fit["formulas"], strict=True):
        assert counted.items() <= fitted.items()


def test_a_loaded_file_is_data_and_runs_the_printed_sql(command, tmp_path):
    path = tmp_path / "smokers.duckdb"
    assert command("load", *SMOKERS, "-o", path).status == 0
    formula = ["-f", "Smokes(x) => Cancer(x)"]
    (count,) = command("count", path, *formula, "--json").json["formulas"]
    with duckdb.connect(path, read_only=True) as console:
        rows = console.sql("SELECT * FROM Smokes EXCEPT SELECT * FROM Cancer").fetchall()
        printed = console.sql(command("count", *SMOKERS, *formula, "--sql").out).fetchall()
    assert printed == [(count["true_groundings"], count["groundings"])]
    assert count["groundings"] - count["true_groundings"] == len(rows) > 0
    assert sorted(map(tuple, command("violations", path, *formula, "--json").json["rows"])) == sorted(rows)


def test_with_no_data_there_is_one_world_with_no_facts(command, tmp_path):
    (tmp_path / "coin.mln").write_text("flip = {1,...,20}\nHeads(flip)\n!Heads(f)")
    assert (
        command("count", "-m", tmp_path / "coin.mln", "--json").json["formulas"][0]["true_groundings"] == 20
    )


@pytest.mark.parametrize(
    ("model", "facts", "options", "message"),
    [
        ("P(a)\nP(x) ^ ^ P(y)", "", [], "model.mln:2:8"),
        ("P(a)\nQ(b)\nP(x) v Q(x)", "never read", [], "model.mln:3"),
        ("P(a)", "P(A)\n!P(A)", [], "P(A)"),
        ("P(a, b!)", "P(A, B)\nP(A, C)", [], "P(A, C)"),
        ("P(a)\nP(x).", "!P(A)", [], "P(A) is false"),
        (
            "Smokes(a)\nCancer(a)",
            "",
            ["--query", "smokes"],
            "Did you mean Smokes? Choose from: Cancer, Smokes",
        ),
        ("P(a)", "P(A)", ["missing.db"], "missing.db"),
        ("P(a)", "P(A)", ["--prior-sd", "0"], "above 0"),
        ("P(a)", "?P(A)", [], "nothing to learn from"),
    ],
)
def test_a_mistake_gets_one_message_and_spoils_no_output(command, tmp_path, model, facts, options, message):
    for name, text in {"model.mln": model, "facts.db": facts, "out.mln": "earlier"}.items():
        (tmp_path / name).write_text(text)
    files = ["-m", tmp_path / "model.mln", tmp_path / "facts.db", "-o", tmp_path / "out.mln"]
    run = command("learn-weights", *files, *options)
    assert (run.status, run.out, run.err.count("\n")) == (2, "", 1)
    assert message in run.err
    assert (tmp_path / "out.mln").read_text() == "earlier"
    assert len(list(tmp_path.iterdir())) == 3


@pytest.mark.parametrize("name", ["smokers.mln", "smokers.db"])
@pytest.mark.parametrize("job", ["learn-weights", "load", "count"])
def test_an_input_is_never_the_output(command, tmp_path, job, name):
    model, facts = (shutil.copy(EXAMPLES / one, tmp_path) for one in ("smokers.mln", "smokers.db"))
    run = command(job, "-m", model, facts, "-o", tmp_path / name)
    assert run.status == 2
    assert "is also an input" in run.err
    assert (tmp_path / name).read_bytes() == (EXAMPLES / name).read_bytes()


@pytest.mark.parametrize(
    ("arguments", "unused"),
    [
        (["--help"], {"duckdb", "numpy", "sqlglot"}),
        (["learn-weights", *SMOKERS], {"numba", "pandas", "scipy"}),
    ],
)
def test_a_short_run_imports_only_what_it_uses(arguments, unused):
    words = [sys.executable, "-X", "importtime", "-m", "sqlmln", *arguments]
    lines = subprocess.run(words, capture_output=True, text=True, check=True).stderr.splitlines()
    imported = {line.rpartition("|")[2].strip() for line in lines}
    assert "typer" in imported
    assert not imported & unused
