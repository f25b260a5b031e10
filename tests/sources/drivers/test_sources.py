import datetime
import sqlite3
import subprocess
import sys
import uuid
from contextlib import closing
from decimal import Decimal

import duckdb
import pyarrow
import pytest
from sqlglot import parse_one

from sqlmln.errors import InputError
from sqlmln.sources.drivers import ForeignKey, find_table, is_evidence_text, open_source
from tests.postgres import PASSWORD
from tests.sources.drivers.shapes import DATABASES, KINDS, build, run

PEOPLE = """
CREATE TABLE "my people" (id INTEGER PRIMARY KEY, "select" TEXT, "a""b`" DOUBLE PRECISION, "名前" TEXT);
INSERT INTO "my people" VALUES (1, '007', 1.5, 'O''Hara; --'), (2, NULL, NULL, 'a,"b"
c'), (3, '7', -2.25, '50% \\N');
CREATE TABLE pair (a INTEGER REFERENCES "my people" (id), b INTEGER, PRIMARY KEY (b, a));
INSERT INTO pair VALUES (1, 2), (2, 3);
"""
ROWS = [(1, "007", 1.5, "O'Hara; --"), (2, None, None, 'a,"b"\nc'), (3, "7", -2.25, "50% \\N")]


def copied(source, sql, **parameters):
    with duckdb.connect() as target:
        source.copy(parse_one(sql, source.dialect), parameters, target, 'the "rows"')
        assert target.execute("SHOW TABLES").fetchall() == [('the "rows"',)]
        rows = target.sql('FROM "the ""rows"""')
        return rows.fetchall(), dict(zip(rows.columns, map(str, rows.types), strict=True))


def fetched(source, sql, **parameters):
    return source.fetch(parse_one(sql, source.dialect), parameters)


@pytest.mark.parametrize("kind", KINDS)
def test_every_source_gives_the_same_rows(kind, request):
    data = build(kind, PEOPLE, request)
    assert not is_evidence_text(data)
    with open_source(data) as source:
        table = find_table(source, "MY PEOPLE")
        assert [(c.name, c.kind) for c in table.columns] == [
            ("id", "integer"), ("select", "text"), ('a"b`', "real"), ("名前", "text")
        ]  # fmt: skip
        rows, types = copied(source, 'SELECT * FROM "my people" ORDER BY id')
        assert rows == ROWS
        assert list(types) == [column.name for column in table.columns]
        assert copied(source, 'SELECT "select" FROM "my people" ORDER BY id')[0] == [
            ("007",),
            (None,),
            ("7",),
        ]
        assert copied(source, 'SELECT id FROM "my people" WHERE id > 9')[0] == []
        for _, _, _, name in ROWS:
            assert fetched(source, 'SELECT "名前" FROM "my people" WHERE "名前" = :n', n=name) == [(name,)]
        assert fetched(source, "SELECT count(*) FROM pair HAVING count(*) > :n", n="1") == [(2,)]
        assert fetched(source, "SELECT 1 -:n", n=-2) == [(3,)]
        with pytest.raises(InputError, match="--set n="):
            fetched(source, "SELECT 1 + :n")
        with pytest.raises(InputError, match="nope"):
            copied(source, 'SELECT "nope" FROM pair')
        with pytest.raises(InputError, match="Did you mean pair"):
            find_table(source, "pairs")


@pytest.mark.parametrize("kind", DATABASES)
def test_keys_and_views_are_listed(kind, request):
    tables = open_source(build(kind, PEOPLE + "CREATE VIEW v AS SELECT a FROM pair", request)).tables()
    assert [(t.full_name, t.is_view, t.primary_key) for t in tables] == [
        ("my people", False, ("id",)), ("pair", False, ("b", "a")), ("v", True, ())
    ]  # fmt: skip
    assert tables[1].foreign_keys == (ForeignKey(("a",), "my people", ("id",)),)


@pytest.mark.parametrize("kind", ["duckdb", "postgres"])
def test_other_schemas_and_rich_types(kind, request):
    key = uuid.UUID(int=5)
    script = f"""CREATE SCHEMA s;
        CREATE TABLE s.t (u UUID, d DATE, m NUMERIC(6, 2), n NUMERIC(20), f BOOLEAN, b BYTEA);
        INSERT INTO s.t VALUES ('{key}', '2024-02-01', 1.10, 9007199254740993, true, 'ab')"""
    source = open_source(build(kind, script, request))
    assert [table.full_name for table in source.tables()] == ["s.t"]
    assert copied(source, "SELECT * FROM s.t")[0] == [
        (key, datetime.date(2024, 2, 1), Decimal("1.10"), 9007199254740993, True, b"ab")
    ]


@pytest.mark.parametrize(
    ("kind", "setting"), [("duckdb", ""), ("sqlite", ""), ("sqlite", "PRAGMA journal_mode=WAL;")]
)
def test_a_file_is_left_as_it_was(kind, setting, request):
    path = build(kind, setting + PEOPLE, request)
    before, source = path.read_bytes(), open_source(path)
    with source.snapshot():
        assert source.tables()
        assert len(copied(source, "SELECT * FROM pair")[0]) == 2
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("kind", ["duckdb", "sqlite", "postgres"])
def test_a_snapshot_does_not_see_later_writes(kind, request):
    data = build(kind, ("PRAGMA journal_mode=WAL;" if kind == "sqlite" else "") + PEOPLE, request)
    source = open_source(data)
    with duckdb.connect(data if kind == "duckdb" else ":memory:"):
        with source.snapshot():
            assert fetched(source, "SELECT count(*) FROM pair") == [(2,)]
            run(kind, data, "INSERT INTO pair VALUES (3, 1)")
            assert len(copied(source, "SELECT * FROM pair")[0]) == 2
        assert fetched(source, "SELECT count(*) FROM pair") == [(3,)]


@pytest.mark.parametrize("kind", [kind for kind in DATABASES if "connection" in kind])
def test_the_users_transaction_survives(kind, request):
    connection = build(kind, PEOPLE, request)
    connection.execute("BEGIN")
    connection.execute("INSERT INTO pair VALUES (3, 1)")
    with open_source(connection) as source:
        assert len(copied(source, "SELECT * FROM pair")[0]) == 3
        with pytest.raises(InputError):
            copied(source, "SELECT nope FROM pair")
    connection.execute("INSERT INTO pair VALUES (3, 2)")
    assert connection.execute("SELECT count(*) FROM pair").fetchall() == [(4,)]
    connection.execute("ROLLBACK")
    assert connection.execute("SELECT count(*) FROM pair").fetchall() == [(2,)]


@pytest.mark.parametrize("kind", ["duckdb", "duckdb connection", "postgres", "postgres connection"])
def test_a_select_cannot_write(kind, request):
    source = open_source(build(kind, "CREATE SEQUENCE s", request))
    with pytest.raises(InputError, match=r"read.only"):
        fetched(source, "SELECT nextval('s')")


def test_the_lock_on_an_open_file_is_kept(request):
    path = build("duckdb", PEOPLE, request)
    with duckdb.connect(path):
        assert open_source(path).tables()
        other = subprocess.run(
            [sys.executable, "-c", f"import duckdb; duckdb.connect({str(path)!r})"], capture_output=True
        )
    assert b"lock" in other.stderr


@pytest.mark.parametrize("batch", [1, 1000])
@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([None, 1, 2.5], [None, 1.0, 2.5]),
        ([1, 2.0, "007", None, 3.5], ["1", "2", "007", None, "3.5"]),
        ([2**53 + 1, 0.5], ["9007199254740993", "0.5"]),
        ([b"\1", "a"], ["01", "a"]),
    ],
)
def test_sqlite_columns_of_mixed_types(values, expected, batch, monkeypatch):
    for setting in ("_BATCH_CELLS", "_FETCHED_ROWS"):
        monkeypatch.setattr(f"sqlmln.sources.drivers.sqlite_rows.{setting}", batch)
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.row_factory = sqlite3.Row
        connection.execute("CREATE TABLE t (x)")
        connection.executemany("INSERT INTO t VALUES (?)", [(value,) for value in values])
        assert copied(open_source(connection), "SELECT x FROM t")[0] == [(value,) for value in expected]


def test_a_role_that_may_only_read_some_columns(request):
    url = build(
        "postgres",
        PEOPLE + "CREATE ROLE reader LOGIN PASSWORD 'pw-1'; GRANT SELECT (a) ON pair TO reader",
        request,
    )
    source = open_source(url.replace(f"analyst:{PASSWORD}", "reader:pw-1"))
    assert [[column.name for column in table.columns] for table in source.tables()] == [["a"]]
    assert copied(source, "SELECT a FROM pair")[0] == [(1,), (2,)]
    with pytest.raises(InputError, match="Ask for SELECT"):
        copied(source, "SELECT b FROM pair")


def test_an_error_late_in_a_copy_is_reported(postgres_url):
    with pytest.raises(InputError, match="division by zero"):
        copied(open_source(postgres_url), "SELECT 1 / (50000 - i) FROM generate_series(1, 50000) AS g(i)")


@pytest.mark.parametrize(
    "password", ["hunter2", "hunter2@hunter2", "hunter2/hunter2", "hunter2%zz", "5/hunter2?a"]
)
def test_a_password_is_never_shown(password, postgres_url):
    assert PASSWORD not in repr(open_source(postgres_url))
    with pytest.raises(InputError) as caught:
        open_source(postgres_url.replace(PASSWORD, password)).tables()
    assert "hunter2" not in str(caught.value)


def test_what_is_not_a_source(tmp_path):
    (tmp_path / "facts.db").write_text("Smokes(Anna)\n")
    assert is_evidence_text(tmp_path / "facts.db")
    for data, message in [
        (tmp_path / "facts.db", "holds no tables"),
        (tmp_path / "none.db", "No such file"),
        (tmp_path, "no CSV or Parquet"),
        ("mysql://me:hunter2@localhost/x", "^That kind of address"),
        ({"t": [1]}, "is a list"),
        (7, "can't be read as data"),
    ]:
        with pytest.raises(InputError, match=message):
            open_source(data)


def test_lone_frames():
    frame = pyarrow.table({"id": [1, 2], "x": [0.5, None]})
    for data in (frame, frame.to_reader(), frame.to_pandas().set_index("id")):
        source = open_source(data)
        assert (
            copied(source, "SELECT * FROM data")[0] == fetched(source, "FROM data") == [(1, 0.5), (2, None)]
        )


def test_reading_duckdb_and_files_imports_no_frame_library(request):
    program = """
import sys, duckdb, sqlglot
from sqlmln.sources.drivers import open_source
for path in sys.argv[1:]:
    select = sqlglot.parse_one("SELECT * FROM pair WHERE a > :n")
    open_source(path).copy(select, {"n": 0}, duckdb.connect(), "t")
print({"pandas", "pyarrow"} & set(sys.modules))"""
    paths = [build(kind, PEOPLE, request) for kind in ("duckdb", "csv", "parquet")]
    assert subprocess.check_output([sys.executable, "-c", program, *paths], text=True) == "set()\n"
