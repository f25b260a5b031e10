"""The default engine: its limits, its interrupts, and `--engine source` where it is the source's own."""

import os
import signal
import sqlite3
import tempfile
import threading

import duckdb
import pytest
from sqlglot import parse_one

import sqlmln
from examples.social import generate
from sqlmln.sources.engine import DuckDBEngine
from sqlmln.sql.plan import Plan

MODEL = "examples/smokers.mln"


@pytest.fixture(scope="module")
def social(tmp_path_factory):
    generate(path := tmp_path_factory.mktemp("social") / "social.duckdb", 100, 1000)
    return path


def test_a_duckdb_source_is_its_own_engine(command, social):
    options = ["--engine", "source", "--memory-limit", "200MB", "--threads", 1]
    usual, own = (command("count", social, "-m", MODEL, "--json", *more).json for more in ([], options))
    assert usual == own


@pytest.mark.parametrize(
    ("options", "message"),
    [(["--engine", "sorce"], "Did you mean source"), (["--memory-limit", "lots"], "such as 4GB")],
)
def test_a_bad_setting_is_refused(command, social, options, message):
    run = command("count", social, "-m", MODEL, *options)
    assert run.status == 2
    assert message in run.err


def test_sqlite_is_told_to_use_the_working_copy():
    with pytest.raises(sqlmln.InputError, match="--engine duckdb"):
        sqlmln.connect(sqlite3.connect(":memory:"), engine="source")


def test_data_beyond_the_limit_spills_to_a_folder_that_is_removed(tmp_path, monkeypatch):
    generate(path := tmp_path / "social.duckdb", 200_000, 4_000_000)
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    with sqlmln.connect(path, model=MODEL, memory_limit="95MB", threads=1) as database:
        assert database.count("Friends(x, y)") == 4_000_000
        assert list(scratch.glob("*/spill"))
    assert not list(scratch.iterdir())


def test_ctrl_c_stops_a_query():
    endless = Plan(parse_one("SELECT sum(hash(range)) FROM range(1000000000000000)", "duckdb"))
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
    try:
        with pytest.raises(KeyboardInterrupt):
            DuckDBEngine(duckdb.connect(config={"threads": 1})).run([endless])
    finally:
        signal.signal(signal.SIGINT, before)
