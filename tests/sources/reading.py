"""What the tests of reading share: the same tables in every kind of source, and evidence as Python sets."""

import csv
import sqlite3
from contextlib import closing

import duckdb
import pyarrow
import pyarrow.parquet
from sqlglot import exp

from sqlmln.logic.parse import parse_model
from sqlmln.sources.data import Data

DATABASES = ["duckdb", "sqlite", "postgres"]
KINDS = [*DATABASES, "csv", "parquet", "pandas", "polars", "arrow"]
_SQL_TYPES = {"int64": "BIGINT", "double": "DOUBLE PRECISION", "bool": "BOOLEAN"}


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def make_source(kind, tables, folder, request):
    """`tables` maps each name to its columns' values."""
    frames = {name: pyarrow.table(columns) for name, columns in tables.items()}
    if kind in DATABASES:
        return run_script(kind, "".join(_script(*item) for item in frames.items()), folder, request)
    if kind == "pandas":
        return {name: frame.to_pandas() for name, frame in frames.items()}
    if kind == "polars":
        import polars

        return {name: polars.from_arrow(frame) for name, frame in frames.items()}
    if kind == "arrow":
        return frames
    (folder := folder / kind).mkdir()
    for name, frame in frames.items():
        if kind == "parquet":
            pyarrow.parquet.write_table(frame, folder / f"{name}.parquet")
            continue
        with (folder / f"{name}.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([frame.column_names, *(row.values() for row in frame.to_pylist())])
    return folder


def run_script(kind, script, folder, request):
    if kind == "postgres":
        url = request.getfixturevalue("postgres_url")
        import psycopg

        with psycopg.connect(url) as connection:
            connection.execute(script)
        return url
    path = folder / f"data.{kind}"
    with closing(sqlite3.connect(path) if kind == "sqlite" else duckdb.connect(path)) as connection:
        (connection.executescript if kind == "sqlite" else connection.execute)(script)
    return path


def _script(name, frame):
    columns = ", ".join(f"{quoted(c.name)} {_SQL_TYPES.get(str(c.type), 'TEXT')}" for c in frame.schema)
    rows = [exp.convert(tuple(row.values())).sql() for row in frame.to_pylist()]
    insert = f"INSERT INTO {quoted(name)} VALUES {', '.join(rows)};" if rows else ""
    return f"CREATE TABLE {quoted(name)} ({columns}); {insert}"


def as_sets(evidence, fetch, decode=lambda type_name, key: key):
    """Each relation's rows by name: `P`, `P stated`, `P unknown`, and `domain.t`. Sizes are checked."""

    def rows(relation, types):
        world = ["world"] if evidence.has_worlds else []
        columns = [exp.column(name, quoted=True) for name in (*world, *relation.columns)]
        source = relation.source.copy()
        found = fetch(
            exp.select(*columns).from_(source if isinstance(source, exp.Table) else source.subquery("r"))
        )
        assert len(found) == len(set(found)) == relation.rows
        return {
            (
                *(evidence.worlds[number] for number in row[: len(world)]),
                *map(decode, types, row[len(world) :]),
            )
            for row in found
        }

    sets = {f"domain.{name}": rows(domain, [name]) for name, domain in evidence.domains.items()}
    for name, facts in evidence.facts.items():
        for ending, relation in (("", facts.true), (" stated", facts.stated), (" unknown", facts.unknown)):
            if relation:
                sets[name + ending] = rows(relation, evidence.predicates[name].types)
    return sets


def fetcher(connection):
    return lambda query: connection.execute(query.sql("duckdb")).fetchall()


def copied(data, model="", open_world=()):
    model = parse_model(model, known=data.predicates())
    store = data.store(model.predicates)
    evidence = store.evidence(model, open_world)
    return as_sets(evidence, fetcher(store.connection), lambda name, code: store.decode(name, [code])[0])


def in_place(data, model="", open_world=()):
    evidence = data.direct_evidence(parse_model(model, known=data.predicates()), open_world)
    return as_sets(evidence, data.source.fetch)


def both_ways(data, model="", open_world=()):
    """The evidence of one database, which must be the same in the copy and where it lies."""
    sets = copied(data, model, open_world)
    assert in_place(data, model, open_world) == sets
    return sets


def text_data(folder, *texts):
    paths = [folder / f"w{index}.db" for index in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_bytes(text.encode())
    return Data(paths)


def singles(*constants):
    return {(constant,) for constant in constants}
