import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import duckdb
import pyarrow
import pytest

import sqlmln
from sqlmln.experiments import log_file
from sqlmln.experiments.provenance import describe
from sqlmln.statistics import flips
from tests.api.conftest import EXAMPLES
from tests.cli.test_weights import SMOKERS


@pytest.fixture
def database():
    with sqlmln.connect(EXAMPLES / "smokers.db", model=EXAMPLES / "smokers.mln") as opened:
        yield opened


@pytest.fixture
def log(tmp_path):
    return sqlmln.RunLog(tmp_path / "runs.duckdb", predictions=True)


def test_a_run_is_rows_in_plain_tables(database, log, tmp_path):
    fit = log.run(sqlmln.learn_weights, database.model, database, prior_sd=3, seed=7, name="first")
    database.save(tmp_path / "facts.duckdb")
    with duckdb.connect(log.path, read_only=True) as console:
        run = console.sql(
            "SELECT command, name, version, seed, objective, converged, model FROM runs"
        ).fetchall()
        settings = dict(console.sql("SELECT setting, value FROM settings").fetchall())
        formulas = console.sql(
            "SELECT weight, true_groundings, sql FROM formulas ORDER BY position"
        ).fetchall()
        stages = console.sql("SELECT stage FROM timings").fetchall()
    assert run == [("learn-weights", "first", sqlmln.__version__, 7, fit.objective, True, str(fit.model))]
    assert (settings["prior_sd"], settings["method"]) == ("3", "pseudo-likelihood")
    assert [weight for weight, *_ in formulas] == fit.weights
    assert {("Counting",), ("Fitting",)} <= set(stages)
    with duckdb.connect(tmp_path / "facts.duckdb", read_only=True) as facts:
        assert [facts.sql(sql).fetchall()[0][0] for *_, sql in formulas] == [true for _, true, _ in formulas]


def test_folds_steps_and_predictions_are_recorded(database, log):
    validation = log.run(sqlmln.cross_validate, None, database, query="Cancer", folds=2, prior_sd=1)
    search = log.run(sqlmln.learn_structure, database, query="Cancer", penalty=0.1)
    folds = log.sql("SELECT conditional_log_likelihood FROM folds ORDER BY position").rows
    assert folds == [(fold.conditional_log_likelihood,) for fold in validation.folds]
    assert log.sql("SELECT formula FROM steps ORDER BY position").rows == [
        (one.formula,) for one in search.steps
    ]
    sick = {name for (name,) in log.sql("SELECT arguments[1] FROM predictions WHERE truth")}
    assert sick == {name for (name,) in database.violations("!Cancer(x)")}
    assert log.sql("SELECT count(*) FROM predictions").rows == [(validation.pooled.atoms,)]


def test_the_fingerprint_follows_the_facts_not_the_source(log, tmp_path):
    model = sqlmln.MLN("Friends(person, person)")
    (tmp_path / "facts.db").write_text("Friends(B, C)\nFriends(A, B)\n")
    tables = [(["A", "B"], ["B", "C"]), (["A", "C"], ["B", "B"]), (["A", "B"], ["B", "D"])]
    for source in [tmp_path / "facts.db", *({"Friends": pyarrow.table({"a": a, "b": b})} for a, b in tables)]:
        log.run(sqlmln.score, model, sqlmln.connect(source))
    text, same, reversed_link, renamed = log.sql("SELECT fingerprint FROM runs ORDER BY started_at")
    assert text == same
    assert len({text, reversed_link, renamed}) == 3


def test_every_command_can_be_logged(command, log, tmp_path):
    (tmp_path / "table.csv").write_text("a,b\n" + "x,p\ny,q\nx,q\n" * 5)
    (tmp_path / "tokens.csv").write_text("line,place,word,tag\n1,1,x,p\n1,2,y,q\n2,1,y,q\n")
    roles = "--sequence", "line", "--position", "place", "--label", "tag"
    jobs = [
        ["count", *SMOKERS],
        ["score", *SMOKERS],
        ["learn-weights", *SMOKERS],
        ["learn-structure", *SMOKERS, "--query", "Cancer"],
        ["infer", *SMOKERS, "--query", "Cancer", "--log-predictions"],
        ["evaluate", *SMOKERS, "--query", "Cancer"],
        ["cross-validate", *SMOKERS, "--query", "Cancer", "--folds", 2],
        ["bayesnet", "learn", tmp_path / "table.csv"],
        ["markovnet", "learn", tmp_path / "table.csv", "-o", tmp_path / "net.json"],
        ["chain", "learn", tmp_path / "tokens.csv", *roles, "-o", tmp_path / "chain.json"],
    ]
    for job in jobs:
        assert command(*job, "--log", log.path, "--json").json
    recorded = log.sql("SELECT command, fingerprint, result FROM runs ORDER BY started_at").rows
    assert [name.split()[0] for name, *_ in recorded] == [job[0] for job in jobs]
    assert all(fingerprint and json.loads(result) for _, fingerprint, result in recorded)


def test_a_held_log_costs_no_result_and_no_record(database, log, monkeypatch):
    monkeypatch.setattr(log_file, "_PATIENCE_SECONDS", 0)
    log.run(sqlmln.score, database.model, database)
    hold = "import duckdb, sys; held = duckdb.connect(sys.argv[1]); print(flush=True); sys.stdin.read()"
    with subprocess.Popen(
        [sys.executable, "-c", hold, log.path], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as other:
        other.stdout.readline()
        with pytest.warns(UserWarning, match="is in use"):
            assert log.run(sqlmln.learn_weights, database.model, database).converged
    assert log.sql("SELECT count(*) FROM runs").rows == [(2,)]
    log.run(sqlmln.score, database.model, database)
    with duckdb.connect(log.path) as console:
        assert console.sql("SELECT count(*) FROM runs").fetchall() == [(3,)]
    assert list(log.path.parent.iterdir()) == [log.path]


def test_killed_and_rival_writers_leave_whole_runs(log):
    loop = f"""
import sqlmln, warnings
warnings.simplefilter("ignore")
database = sqlmln.connect({str(EXAMPLES / "smokers.db")!r}, model={str(EXAMPLES / "smokers.mln")!r})
while True:
    sqlmln.RunLog({str(log.path)!r}).run(sqlmln.learn_weights, database.model, database)
    print(flush=True)
"""
    finished = 0
    for delay in 0.0, 0.07:
        writers = [subprocess.Popen([sys.executable, "-c", loop], stdout=subprocess.PIPE) for _ in range(2)]
        finished += sum(len(writer.stdout.readline()) for writer in writers for _ in range(2))
        time.sleep(delay)
        for writer in writers:
            writer.send_signal(signal.SIGKILL)
            finished += len(writer.communicate()[0])
    sizes = log.sql("SELECT count(formula) FROM runs LEFT JOIN formulas USING (run_id) GROUP BY run_id").rows
    assert 8 <= finished <= len(sizes)
    assert set(sizes) == {(5,)}


@pytest.mark.parametrize("kind", ["text", "database", "newer"])
def test_a_file_that_is_no_log_of_ours_is_left_alone(database, log, kind):
    if kind == "text":
        log.path.write_text("notes")
    else:
        with duckdb.connect(log.path) as console:
            console.sql(
                f"CREATE TABLE {'sqlmln_run_log' if kind == 'newer' else 'runs'} AS SELECT 2 AS format"
            )
    before = log.path.read_bytes()
    with pytest.raises(sqlmln.InputError, match="later release" if kind == "newer" else "not a run log"):
        log.run(sqlmln.score, database.model, database)
    assert log.path.read_bytes() == before


@pytest.mark.parametrize(
    "address",
    [
        "postgresql://me:secret@host/shop",
        "postgresql://host/shop?password=secret@x",
        "sc://host/;token=secret",
    ],
)
def test_no_password_is_recorded(address):
    assert "secret" not in describe([address, {"source": address}])
    assert "host" in describe(address)


def test_the_published_ddl_makes_the_tables(tmp_path):
    with duckdb.connect() as console:
        console.execute((Path(__file__).parents[2] / "schemas" / "run_log.sql").read_text())
        assert {name for (name,) in console.sql("SHOW TABLES").fetchall()} >= set(log_file.TABLES)
        assert console.sql("FROM sqlmln_run_log").fetchall() == [(log_file.FORMAT,)]


@pytest.mark.parametrize("worlds", [1, 2])
def test_a_grid_equals_its_cross_validations_and_counts_each_fold_once(log, monkeypatch, worlds):
    database = sqlmln.connect([EXAMPLES / "smokers.db"] * worlds, model=EXAMPLES / "smokers.mln")
    tables, make = [], flips._table
    monkeypatch.setattr(flips, "_table", lambda *given: tables.append(1) or make(*given))
    vary = {"prior_sd": [0.1, 1, 10], "method": ["pseudo-likelihood", "conditional"]}
    found = sqlmln.grid(None, database, vary, query="Cancer", folds=2, log=log)
    assert len(tables) == 2
    for settings, result in zip(found.settings, found.results, strict=True):
        assert (
            result.to_dict()
            == sqlmln.cross_validate(None, database, query="Cancer", folds=2, **settings).to_dict()
        )
    best = "SELECT name FROM runs ORDER BY (result -> 'pooled' ->> 'conditional_log_likelihood')::DOUBLE DESC"
    assert log.sql(best).rows[0][0].startswith(f"prior_sd={found.best['prior_sd']},")


def test_the_grid_command_leaves_out_settings_that_conflict(command):
    vary = ["--vary", "method=pseudo-likelihood,perceptron", "--vary", "sample=null,0.5"]
    found = command("grid", *SMOKERS, "--query", "Cancer", "--folds", 2, *vary, "--json").json
    assert len(found["runs"]) == 3
    assert "method=perceptron, sample=0.5" in found["notes"][0]
