import csv
import datetime

import pyarrow
import pyarrow.parquet
import pytest
from sqlglot import parse_one

from sqlmln.errors import InputError
from sqlmln.sources.drivers import open_source
from sqlmln.sources.drivers.results import write_file, write_table
from tests.sources.drivers.shapes import DATABASES, build

SCORES = pyarrow.table({"id": [-5, 2, 3], 'a "code"': ["007", "", None], "probability": [0.1, 1 / 3, 1e-20]})


def fetch(data, sql):
    return open_source(data).fetch(parse_one(sql))


@pytest.mark.parametrize("kind", DATABASES)
def test_a_table_is_replaced_only_on_request_and_only_whole(kind, request):
    target = build(
        kind,
        "CREATE TABLE t (id INTEGER); INSERT INTO t VALUES (-5); CREATE VIEW v AS SELECT 1 AS a",
        request,
    )
    expected = [tuple(row.values()) for row in SCORES.to_pylist()]
    write_table(SCORES.slice(0, 1), target, "my scores")
    with pytest.raises(InputError, match="exists"):
        write_table(SCORES, target, "my scores")
    with pytest.raises(InputError, match="is a view"):
        write_table(SCORES, target, "v", replace=True)
    if "duckdb" not in kind:  # DuckDB renames repeated columns instead of refusing them.
        with pytest.raises(InputError, match="can't be written"):
            write_table(SCORES.rename_columns(["a", "a", "b"]), target, "my scores", replace=True)
    assert fetch(target, 'SELECT * FROM "my scores"') == expected[:1]
    write_table(SCORES, target, "my scores", replace=True)
    assert fetch(target, 'SELECT * FROM "my scores" ORDER BY id') == expected
    assert fetch(target, 'SELECT probability FROM "my scores" JOIN t USING (id)') == [(0.1,)]
    assert [table.name for table in open_source(target).tables()] == ["my scores", "t", "v"]


def test_files_keep_keys_and_hold_no_formulas(tmp_path):
    rows = pyarrow.table({"key": ["-5", "=1+1", "@a", "007"], "day": [datetime.date(2024, 1, 2)] * 4})
    write_file(rows, tmp_path / "a.parquet")
    assert pyarrow.parquet.read_table(tmp_path / "a.parquet") == rows
    write_file(rows, tmp_path / "a.csv")
    lines = list(csv.reader((tmp_path / "a.csv").read_text().splitlines()))
    assert [line[0] for line in lines] == ["key", "-5", "'=1+1", "'@a", "007"]
    with pytest.raises(InputError, match="also an input"):
        write_file(rows, tmp_path / "a.csv", [tmp_path / "a.csv"])
    with pytest.raises(InputError, match=r"\.csv or \.parquet"):
        write_file(rows, tmp_path / "a.xlsx")
