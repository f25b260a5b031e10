"""Reading ten million facts from each kind of source: python -m benchmarks.reading DATA [JOB…]

Each read runs in a process of its own, from imports to evidence, so that its peak memory is its own.
"""

import sqlite3
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from multiprocessing import get_context
from pathlib import Path

import duckdb

from benchmarks.harness import Timing, report, run_jobs

FACTS = 10_000_000
MODEL = "Friends(person, person)"


def _friendships(facts: int) -> str:
    people = facts // 10
    return f"""SELECT (hash(i) % {people})::INTEGER AS person_1,
        (hash(i + {facts}) % {people})::INTEGER AS person_2 FROM range({facts}) t(i)"""


def _read(sources: list[str], text: str, save_to: str | None) -> Timing:
    start = time.perf_counter()
    from sqlmln.logic.parse import parse_model
    from sqlmln.sources.data import Data

    model = parse_model(text)
    store = Data(sources, memory_limit="3GB").store(model.predicates)
    facts = sum(own.true.rows for own in store.evidence(model).facts.values())
    if save_to:
        store.save(save_to, model)
    seconds = time.perf_counter() - start
    status = Path("/proc/self/status").read_text()  # Unlike getrusage, this leaves out the parent's peak.
    return Timing(seconds, facts, int(status.split("VmHWM:")[1].split()[0]) / 1024)


def _time(job: str, *sources: object, model: str = MODEL, save_to: str | None = None) -> None:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        timing = pool.submit(_read, list(map(str, sources)), model, save_to).result()
    report(job, f"{timing.result:,} facts", timing)


def small(data: Path, scratch: Path) -> None:
    files = [data / "uwcse" / f"{area}.db" for area in ("graphics", "language", "systems", "theory")]
    _time("Four UW-CSE files, with imports", *files, model=(data / "uwcse" / "uw.mln").read_text())


def parquet(data: Path, scratch: Path) -> None:
    duckdb.sql(_friendships(FACTS)).write_parquet(str(scratch / "Friends.parquet"))
    _time("Parquet", scratch)


def duck(data: Path, scratch: Path) -> None:
    with duckdb.connect(scratch / "friends.duckdb") as connection:
        connection.execute(f"CREATE TABLE Friends AS {_friendships(FACTS)}")
    _time("DuckDB", scratch / "friends.duckdb")
    _time("DuckDB, and `load`", scratch / "friends.duckdb", save_to=str(scratch / "loaded.duckdb"))
    _time("A loaded file", scratch / "loaded.duckdb")


def sqlite(data: Path, scratch: Path) -> None:
    rows = duckdb.connect().execute(_friendships(FACTS))
    with closing(sqlite3.connect(scratch / "friends.sqlite")) as connection, connection:
        connection.execute("CREATE TABLE Friends (person_1 INTEGER, person_2 INTEGER)")
        while batch := rows.fetchmany(100_000):
            connection.executemany("INSERT INTO Friends VALUES (?, ?)", batch)
    _time("SQLite", scratch / "friends.sqlite")


def postgres(data: Path, scratch: Path) -> None:
    import psycopg

    from tests.postgres import cluster, create_database

    duckdb.sql(_friendships(FACTS)).write_csv(str(scratch / "friends.csv"), header=False)
    with cluster() as server:
        with psycopg.connect(url := create_database(server)) as connection:
            connection.execute("CREATE UNLOGGED TABLE friends (person_1 integer, person_2 integer)")
            with connection.cursor().copy("COPY friends FROM STDIN (FORMAT csv)") as copy:
                copy.write((scratch / "friends.csv").read_bytes())
        _time("PostgreSQL", url)


def text(data: Path, scratch: Path) -> None:
    lines = (
        f"SELECT 'Friends(Person' || person_1 || ', Person' || person_2 || ')' FROM ({_friendships(FACTS)})"
    )
    duckdb.sql(lines).write_csv(str(scratch / "friends.db"), header=False, sep="\t")
    _time("Evidence text", scratch / "friends.db")


if __name__ == "__main__":
    run_jobs(small, parquet, duck, sqlite, postgres, text)
