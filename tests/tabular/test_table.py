import json
import sqlite3
from collections import Counter

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from sqlmln.errors import InputError, LimitError
from sqlmln.tabular.table import MISSING, UNSEEN, Coding, read_table

ROWS = {'a "b"': ["x", "y'; --", None, "x", "x"], "n": [10, 2, -3, None, 10], "wide": [5, 900, 5, 5, 5]}


def decoded(table):
    found = Counter()
    for row, count in zip(table.codes.tolist(), table.counts.tolist(), strict=True):
        pairs = zip(table.coding.columns, row, strict=True)
        found[tuple(None if code == MISSING else column.values[code] for column, code in pairs)] += count
    return found


def as_text(columns):
    return Counter(
        tuple(None if v is None else str(v) for v in row) for row in zip(*columns.values(), strict=True)
    )


@pytest.mark.parametrize(
    "kind", ["pandas", "category", "polars", "arrow", "csv", "parquet", "sqlite", "duckdb"]
)
def test_every_source_gives_the_same_table(kind, tmp_path):
    frame, path = pd.DataFrame(ROWS), tmp_path / f"rows.{kind}"
    data = {"pandas": frame, "category": frame.astype("category"), "polars": pl.DataFrame(ROWS)}
    data["arrow"] = pa.table(ROWS)
    if kind == "csv":
        frame.to_csv(path, index=False)
    elif kind == "parquet":
        frame.to_parquet(path)
    elif kind == "sqlite":
        with sqlite3.connect(path) as connection:
            frame.to_sql("t", connection, index=False)
        connection.close()
    elif kind == "duckdb":
        with duckdb.connect(path) as connection:
            connection.from_df(frame).to_table("t")
    table = read_table(data.get(kind, path))
    assert decoded(table) == as_text(ROWS)
    assert table.coding.columns[1].values == ("-3", "2", "10")
    assert len(table.codes) == 4


def test_pandas_own_kinds_of_column_are_read_and_the_frame_is_unchanged():
    months = pd.PeriodIndex(["2020-01", None, "2020-01"], freq="M")
    frame = pd.DataFrame({"cut": pd.cut([1, 3, 9], [0, 2, 4]), "month": months, "zero": [0.0, -0.0, -np.nan]})
    before = frame.copy()
    expected = {
        "cut": ["(0, 2]", "(2, 4]", None],
        "month": ["2020-01", None, "2020-01"],
        "zero": [0, 0, None],
    }
    assert decoded(read_table(frame)) == as_text(expected)
    pd.testing.assert_frame_equal(frame, before)


def test_a_wide_table_is_collapsed_exactly():
    rng = np.random.default_rng(0)
    distinct = rng.integers(0, 7, (50, 90))
    columns = {f"c{i}": column.tolist() for i, column in enumerate(distinct[rng.integers(0, 50, 400)].T)}
    table = read_table(pa.table(columns))
    assert decoded(table) == as_text(columns)
    assert len(table.codes) == 50


def test_rows_come_in_the_order_asked_for():
    data = pa.table({"s": ["b", "a", "a", "a"], "p": ["1", "10", "2", "2"], "w": ["z", "y", "w", "x"]})
    table = read_table(data, columns=["W"], order_by=["s", "p"])
    assert table.codes[:, 0].tolist() == [0, 1, 2, 3]
    assert table.source_rows.tolist() == [2, 3, 1, 0]
    assert read_table(data, order_by=()).source_rows.tolist() == [0, 1, 2, 3]


def test_a_stored_coding_is_applied_to_new_data():
    train = pa.table({"x": [*np.arange(100) + 0.5, float("nan")], "flag": [True, False] * 50 + [None]})
    table = read_table(train, bins=4, order_by=())
    assert np.bincount(table.codes[:-1, 0]).tolist() == [24, 25, 25, 26]
    assert table.codes[-1].tolist() == [MISSING, MISSING]
    coding = Coding.from_dict(json.loads(json.dumps(table.coding.to_dict())))
    new = pa.table({"FLAG": ["TRUE", "maybe", None, "0"], "x": ["-1e9", "24.5", "soon", None]})
    again = read_table(new, coding=coding, order_by=())
    assert again.coding == table.coding
    assert again.codes.tolist() == [[0, 1], [1, UNSEEN], [UNSEEN, MISSING], [MISSING, 0]]


def test_a_common_least_value_gets_its_own_bin():
    table = read_table(pa.table({"amount": [0.0] * 900 + list(np.arange(100) + 0.5)}))
    assert table.counts.tolist() == [900, 100]


def test_very_many_values_are_refused_unless_wanted():
    words = pa.table({"word": [f"w{i % 1500}" for i in range(3000)]})
    with pytest.raises(LimitError, match=r"word has more than 1,000 values.*--ignore"):
        read_table(words)
    assert read_table(words, max_values=None).coding.sizes == (1500,)
    assert read_table(words, categorical=["word"]).coding.sizes == (1500,)
    with pytest.raises(LimitError, match="another value in every row"):
        read_table(words.slice(0, 50))
    with pytest.raises(LimitError, match="'n/a' is no number"):
        read_table(pa.table({"price": [f"{i % 60}.5" for i in range(200)] + ["n/a"]}))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "has 2 tables"),
        ({"table": "tt"}, "Did you mean t"),
        ({"select": "DROP TABLE t"}, "not one SELECT"),
        ({"select": "SELECT (("}, "can't be read"),
        ({"select": "SELECT * FROM t WHERE false"}, "no rows"),
        ({"table": "t", "ignore": ["wid"]}, "Did you mean wide"),
    ],
)
def test_mistakes_are_explained(options, message):
    with pytest.raises(InputError, match=message):
        read_table({"t": pa.table(ROWS), "other": pa.table(ROWS)}, **options)
