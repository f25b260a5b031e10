"""Roles, transactions, interrupts and lost connections."""

import os
import signal
import subprocess
import sys
import time

import pytest

import sqlmln
from tests.engines.test_api import GRAPH, SMOKERS, town_tables, weights

RUNNING = (
    "SELECT pid FROM pg_stat_activity WHERE application_name = 'sqlmln' AND datname = current_database()"
)
SLOW = """CREATE VIEW Quick AS SELECT 1 AS person;
          CREATE VIEW Slow AS SELECT 1 AS person FROM pg_sleep(600)"""


def wait_for(condition):
    deadline = time.monotonic() + 60
    while time.monotonic() < deadline:
        if found := condition():
            return found
        time.sleep(0.05)
    raise TimeoutError


def test_learning_takes_few_statements_and_fetches_only_classes_of_people(postgres):
    model = sqlmln.MLN("friends(person, person)\nsmokes(person)\nfriends(x, y) => (smokes(x) <=> smokes(y))")
    tables = town_tables(20_000)
    postgres.load(friends=tables["friends"], smokes=tables["smokes"])
    database = postgres.connect(model=model)
    sqlmln.learn_weights(model, database)
    assert database.traffic.statements <= 30
    assert database.traffic.rows < 20_000 / 4


def test_a_role_without_temporary_tables_counts_one_snapshot(postgres):
    postgres.load(**town_tables())
    expected = sqlmln.learn_weights(SMOKERS, sqlmln.connect(postgres.data))
    database = postgres.connect(postgres.reader(), model=SMOKERS)
    assert database.count("smokes(x)") == 14
    postgres.sql("DELETE FROM friends")
    assert weights(sqlmln.learn_weights(SMOKERS, database)) == pytest.approx(weights(expected))
    assert database.count("friends(x, y)", sample=0.6).standard_error > 0
    assert not postgres.leftovers()


def test_a_read_only_connection_is_told_what_it_needs(postgres):
    postgres.load(friends={"a": [1], "b": [2]})
    postgres.sql("SET default_transaction_read_only = on")
    with pytest.raises(sqlmln.InputError, match="URL instead of the connection"):
        postgres.connect(postgres.admin, model=GRAPH).count("friends(x, y)")


def test_a_view_cannot_write(postgres):
    postgres.sql("CREATE TABLE visits (id int)")
    postgres.sql(
        "CREATE FUNCTION visit() RETURNS int LANGUAGE sql AS 'INSERT INTO visits VALUES (1) RETURNING id'"
    )
    with pytest.raises(sqlmln.InputError, match="read-only"):
        postgres.connect(schema="CREATE VIEW Seen AS SELECT visit() AS person").count("Seen(x)")
    assert not postgres.sql("SELECT * FROM visits")
    assert not postgres.leftovers()


def test_a_users_transaction_and_settings_are_kept(postgres):
    postgres.load(friends={"a": [1], "b": [2]})
    database, settings = postgres.connect(postgres.admin, model=GRAPH), postgres.sql("SHOW ALL")
    with postgres.admin.transaction(force_rollback=True):
        postgres.sql("INSERT INTO friends VALUES (2, 3)")
        assert database.count("friends(x, y)") == 2
        assert postgres.sql("SHOW ALL") == settings
        postgres.sql("INSERT INTO friends VALUES (3, 4)")
    assert database.count("friends(x, y)") == 1
    assert postgres.sql("SHOW ALL") == settings
    database.close()
    assert not postgres.leftovers()


def test_a_lost_connection_is_reported_and_then_made_again(postgres):
    postgres.load(friends={"a": [1], "b": [2]})
    database = postgres.connect(model=GRAPH)
    assert database.count("friends(x, y)") == 1
    postgres.sql(f"SELECT pg_terminate_backend(pid, 5000) FROM ({RUNNING}) AS ours")
    with pytest.raises(sqlmln.InputError, match="try again"):
        database.count("friends(x, x)")
    assert not postgres.leftovers()
    assert database.count("friends(x, x)") == 0


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_command_leaves_no_statement_and_no_table(postgres, tmp_path, stop):
    (tmp_path / "slow.sql").write_text(SLOW)
    arguments = [
        "count",
        postgres.data,
        "--schema",
        tmp_path / "slow.sql",
        "-f",
        "Slow(x)",
        "--engine",
        "source",
    ]
    with subprocess.Popen(
        [sys.executable, "-m", "sqlmln", *arguments],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            wait_for(lambda: postgres.sql(f"{RUNNING} AND wait_event = 'PgSleep'"))
        finally:
            os.kill(process.pid, stop)
        assert "Traceback" not in process.communicate(timeout=60)[1]
    wait_for(lambda: not postgres.sql(RUNNING))
    assert not postgres.leftovers()


def test_several_servers_cannot_count_together(postgres):
    with pytest.raises(sqlmln.InputError, match="only its own data"):
        sqlmln.connect(postgres.data, postgres.data, engine="source")


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        ("uuid", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"),
        ("numeric", "7.50"),
        ("numeric(30, 0)", "123456789012345678901234567890"),
        ("char(6)", "ab"),
        ("real", "7"),
        ("boolean", "true"),
        ("timestamp", "2024-01-31 10:00:00"),
        ("smallint", "-3"),
    ],
)
def test_keys_of_any_type_are_read_alike_and_answers_join(postgres, kind, value):
    postgres.sql(
        f"CREATE TABLE seen AS SELECT CAST(v AS {kind}) AS id FROM (VALUES ('{value}'), (NULL)) AS t (v)"
    )
    model = sqlmln.MLN("seen(thing)\nliked(thing)\n1 seen(x) => liked(x)")
    there, here = postgres.connect(model=model), sqlmln.connect(postgres.data, model=model)
    assert list(there.violations("!seen(x)")) == list(here.violations("!seen(x)"))
    model.infer_to_table(there, "scores", "liked")
    assert postgres.sql("SELECT count(*) FROM scores JOIN seen ON thing = id") == [(1,)]


def test_steps_that_many_batches_need_are_stored(postgres):
    postgres.load(friends=town_tables(12_000)["friends"])
    databases = postgres.connect(model=GRAPH), sqlmln.connect(postgres.data, model=GRAPH)
    before = databases[0].count("friends(x, y)") and len(postgres.leftovers())
    for end in ["friends(z, z)", "!friends(z, z)", "friends(z, u)", "friends(u, z)", "friends(z, 5)"]:
        there, here = (one.count(f"friends(x, y) ^ friends(y, z) ^ {end}") for one in databases)
        assert there == here
    assert len(postgres.leftovers()) > before
    databases[0].close()
    assert not postgres.leftovers()
