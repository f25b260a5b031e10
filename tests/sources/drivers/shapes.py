"""The same tables as every kind of source."""

import sqlite3
from contextlib import closing

import duckdb

DATABASES = [f"{name}{way}" for name in ("duckdb", "sqlite", "postgres") for way in ("", " connection")]
KINDS = [*DATABASES, "csv", "parquet", "pandas", "polars", "arrow"]


def connect(kind, data):
    if kind == "postgres":
        import psycopg

        return psycopg.connect(data, autocommit=True)
    return duckdb.connect(data) if kind == "duckdb" else sqlite3.connect(data)


def run(kind, data, script):
    with closing(connect(kind, data)) as connection:
        (connection.executescript if kind == "sqlite" else connection.execute)(script)


def build(kind, script, request):
    """Run `script`, which every database must accept, and return its tables as data of that kind."""
    folder = request.getfixturevalue("tmp_path_factory").mktemp("source")
    if kind in DATABASES:
        engine = kind.split()[0]
        data = request.getfixturevalue("postgres_url") if engine == "postgres" else folder / "data.db"
        run(engine, data, script)
        if kind == engine:
            return data
        connection = connect(engine, data)
        request.addfinalizer(connection.close)
        return connection
    with duckdb.connect() as connection:
        connection.execute(script)
        names = [name for (name,) in connection.execute("SHOW TABLES").fetchall()]
        tables = {name: connection.sql(f'FROM "{name}"') for name in names}
        if kind not in ("csv", "parquet"):
            method = {"pandas": "df", "polars": "pl", "arrow": "to_arrow_table"}[kind]
            return {name: getattr(table, method)() for name, table in tables.items()}
        for name, table in tables.items():
            getattr(table, f"write_{kind}")(str(folder / f"{name}.{kind}"))
        return folder
