"""The smokers rules' weights on each engine, and on DuckDB beyond its memory.

python -m benchmarks.engines ANY_FOLDER [on_duckdb on_postgres on_spark beyond_memory]

SHARE=0.1 in the environment runs it at a tenth of the size. The data is generated, and loading it into a
server is not timed.
"""

import os
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import numpy as np

import sqlmln
from benchmarks.harness import report, run_jobs, time_call, time_command
from examples.social import generate
from sqlmln.sources.drivers.results import write_table
from tests.postgres import cluster, create_database
from tests.spark import local_spark

MODEL = Path(__file__).parent.parent / "examples" / "smokers.mln"
SHARE = float(os.environ.get("SHARE", 1))
PEOPLE, FRIENDSHIPS = int(1e6 * SHARE), int(1e7 * SHARE)
TABLES = ("Friends", "Smokes", "Cancer")
_folder = TemporaryDirectory()


@cache
def network() -> Path:
    generate(path := Path(_folder.name, "social.duckdb"), PEOPLE, FRIENDSHIPS)
    return path


def learn(data: object) -> tuple[np.ndarray, object]:
    with sqlmln.connect(data, engine="source") as database:
        fit = sqlmln.learn_weights(MODEL, database)
        return np.array([formula.weight for formula in fit.formulas]), database.traffic


def compare(engine: str, data: object) -> None:
    timing = time_call(lambda: learn(data))
    (weights, traffic), (expected, _) = timing.result, learn(network())
    report(
        f"{engine}, {FRIENDSHIPS:,} friendships",
        timing,
        f"{traffic.statements} statements, {traffic.rows:,} rows fetched",
        f"weights within {np.abs(weights - expected).max():.0e} of DuckDB's",
    )


def on_duckdb(_: Path, scratch: Path) -> None:
    path = network()
    timing = time_call(lambda: learn(path))
    report(f"DuckDB, {FRIENDSHIPS:,} friendships", timing, "", f"weights {timing.result[0].round(4)}")


def on_postgres(_: Path, scratch: Path) -> None:
    with cluster() as server:
        url = create_database(server)
        with duckdb.connect(network(), read_only=True) as connection:
            for name in TABLES:
                write_table(connection.table(name).to_arrow_table(), url, name)
        import psycopg

        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute("VACUUM ANALYZE")
        compare("PostgreSQL", url)


def on_spark(_: Path, scratch: Path) -> None:
    with local_spark(cores=2, memory="4g") as (spark, _url):
        with duckdb.connect(network(), read_only=True) as connection:
            for name in TABLES:
                connection.table(name).write_parquet(file := str(scratch / f"{name}.parquet"))
                spark.read.parquet(file).createTempView(name)
        compare("Spark", spark)


def beyond_memory(_: Path, scratch: Path) -> None:
    generate(path := scratch / "large.duckdb", 10 * PEOPLE, 10 * FRIENDSHIPS)
    limit = f"{4000 * SHARE:.0f}MB"
    timing = time_command("learn-weights", path, "-m", MODEL, "--memory-limit", limit, "--json")
    report(f"DuckDB, {10 * FRIENDSHIPS:,} friendships", timing, f"--memory-limit {limit}", "")


if __name__ == "__main__":
    run_jobs(on_duckdb, on_postgres, on_spark, beyond_memory)
