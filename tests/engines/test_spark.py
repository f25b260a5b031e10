"""Spark Connect, Spark's own settings, and interrupts."""

import os
import signal
import socket
import threading

import pytest

import sqlmln
from tests.engines.test_api import GRAPH
from tests.engines.test_postgres import wait_for


def wait_until_freed(spark):
    """A Spark Connect server frees a checkpoint at its first garbage collection after we let go."""
    wait_for(lambda: spark.data._jvm.System.gc() or not spark.leftovers())


def test_a_connect_url_implies_its_engine(spark, command, tmp_path):
    spark.load(friends={"a": [1, 2, 2], "b": [2, 3, 3]})
    (model := tmp_path / "kb.mln").write_text("Friends(person, person)\nFriends(x, y) => Friends(y, x)")
    (count,) = command("count", spark.url, "-m", model, "--json").json["formulas"]
    assert (count["true_groundings"], count["groundings"]) == (7, 9)
    wait_until_freed(spark)


def test_a_server_that_is_down_is_reported_without_its_token(spark):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"sc://127.0.0.1:{closed.getsockname()[1]}/;token=open-sesame"
        with pytest.raises(sqlmln.InputError, match="Check the server") as caught:
            spark.connect(url, model=GRAPH).count("friends(x, y)")
    assert "sesame" not in str(caught.value)


def test_overflow_is_noticed_outside_ansi_mode(spark):
    spark.load(friends={"a": [0] * 499, "b": list(range(1, 500))})
    session = spark.data.newSession()
    session.conf.set("spark.sql.ansi.enabled", "false")
    star = " ^ ".join(f"friends(x, y{arm})" for arm in range(15))
    assert spark.connect(session, model=GRAPH).count(star) == 499**15
    assert session.conf.get("spark.sql.ansi.enabled") == "false"


@pytest.mark.parametrize("through", ["data", "url"])
def test_ctrl_c_cancels_the_job(spark, through):
    schema = "CREATE VIEW Slow AS SELECT id % 2 AS person FROM range(1000000000000000)"
    tracker = spark.data.sparkContext.statusTracker()

    def interrupt():
        wait_for(tracker.getActiveJobsIds)
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        spark.connect(getattr(spark, through), schema=schema).count("Slow(x)")
    wait_for(lambda: not tracker.getActiveJobsIds())
    wait_until_freed(spark)


def test_a_batch_that_runs_out_of_memory_is_run_again_without_broadcasts(spark, monkeypatch):
    from sqlmln.sources.remote.spark import SparkSession

    spark.load(friends={"a": [1, 2], "b": [2, 3]})
    database, rows, setting = (
        spark.connect(model=GRAPH),
        SparkSession._rows,
        "spark.sql.autoBroadcastJoinThreshold",
    )
    database.bind(database.resolve())

    def short_of_memory(session, sql):
        if spark.data.conf.get(setting) != "-1":
            raise sqlmln.InputError("Job aborted") from RuntimeError("SparkOutOfMemoryError")
        return rows(session, sql)

    monkeypatch.setattr(SparkSession, "_rows", short_of_memory)
    assert database.count("friends(x, y) ^ friends(y, z)") == 1
    assert spark.data.conf.get(setting) != "-1"


def test_a_schema_is_drafted(spark):
    columns = {"customer_id": list(range(40)), "churned": [True, False, False, False] * 10}
    spark.load(customer=columns)
    database = spark.connect()
    (name,) = database.predicates
    assert database.count(f"{name}(x)") == 10
