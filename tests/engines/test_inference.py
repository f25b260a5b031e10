"""Closed-form inference and structure search on a server give what DuckDB gives."""

import datetime

import numpy as np
import pytest

import sqlmln
from sqlmln.api.evaluation import evaluate
from sqlmln.api.structure import learn_structure
from tests.engines.test_api import town_tables

SCHEMA = """
CREATE VIEW Friends AS SELECT a AS person_1, b AS person_2 FROM friends;
CREATE VIEW Smokes AS SELECT id AS person FROM smokes;
CREATE VIEW Lives AS SELECT id AS person, town FROM lives;
CREATE VIEW Coughs AS SELECT id AS person, id < 4 AS truth FROM lives WHERE id < 12;
CREATE VIEW helper.early AS SELECT id AS person FROM lives WHERE id < 20"""
MODEL = sqlmln.MLN("""
0.7 Friends(x, y) ^ Smokes(y) => Coughs(x)
-0.4 Lives(x, "7") => Coughs(x)
-0.2 Lives(x, "007") => Coughs(x)
Friends(x, x) ^ Smokes(x) => Coughs(x) v Smokes(x).
""")


def table_of(answer):
    return sorted(tuple(row.values()) for row in answer.to_arrow().to_pylist())


def assert_alike(rows, expected):
    assert [row[:-1] for row in sorted(rows)] == [row[:-1] for row in expected]
    assert [row[-1] for row in sorted(rows)] == pytest.approx([row[-1] for row in expected])


@pytest.mark.parametrize(
    ("server", "options"),
    [
        *(("postgres", options) for options in ({}, {"for_view": "early"}, {"top": 5})),
        ("spark", {"for_view": "early", "top": 15}),
    ],
    indirect=["server"],
)
def test_answers_are_written_in_place(server, options):
    server.load(**town_tables())
    there = server.connect(schema=SCHEMA)
    here = sqlmln.connect(server.data, schema=SCHEMA, engine="duckdb")
    expected = table_of(MODEL.infer(here, "Coughs", **options))
    assert MODEL.infer_to_table(there, "scores", "Coughs", **options).rows == len(expected)
    assert there.traffic.rows < 20
    assert_alike(server.sql("SELECT person, probability FROM scores"), expected)
    assert_alike(table_of(MODEL.infer(there, "Coughs", **options)), expected)


def test_blocks_keep_their_key_types_and_a_table_is_replaced_only_on_request(server):
    days = [datetime.date(2024, 1, day) for day in (1, 2, 3)]
    server.load(rain={"day": days[:2]}, sky={"day": days[2:], "kind": ["blue"]}, scores={"old": [1]})
    model = sqlmln.MLN('rain(day)\nsky(day, kind!)\n1.5 rain(d) => sky(d, "grey")')
    there = server.connect()
    with pytest.raises(sqlmln.InputError, match="exists"):
        model.infer_to_table(there, "scores", "sky")
    model.infer_to_table(there, "scores", "sky", replace=True)
    grey = 1 / (1 + np.exp(-1.5))
    expected = [(day, *pair) for day in days[:2] for pair in (("blue", 1 - grey), ("grey", grey))]
    assert_alike(server.sql("SELECT * FROM scores"), expected)
    assert_alike(table_of(model.infer(there, "sky")), expected)
    printed = server.sql(model.to_sql(there, "sky"))
    assert_alike(
        [(str(day), *rest) for day, *rest in printed], [(str(day), *rest) for day, *rest in expected]
    )
    there.close()
    assert not server.leftovers()


def test_the_command_writes_in_place_for_a_role_without_temporary_tables(postgres, command, tmp_path):
    postgres.load(**town_tables())
    (tmp_path / "kb.mln").write_text("0.7 Friends(x, y) ^ Smokes(y) => Coughs(x)")
    (tmp_path / "shop.sql").write_text(SCHEMA)
    arguments = ["infer", postgres.reader(), "-m", tmp_path / "kb.mln", "--schema", tmp_path / "shop.sql"]
    arguments += ["--query", "Coughs", "--engine", "source", "--json"]
    assert "right to write" in command(*arguments, "--to-table", "scores").err
    postgres.sql("GRANT CREATE ON SCHEMA public TO PUBLIC")
    assert command(*arguments, "--to-table", "scores").json["rows"] == 28
    assert postgres.sql("SELECT count(*) FROM scores") == [(28,)]
    there, here = (
        command(*arguments, "--why", "Coughs(30)", "--engine", one) for one in ("source", "duckdb")
    )
    assert there.json == here.json


def test_what_needs_the_facts_themselves_copies_none_unasked(postgres):
    postgres.load(**town_tables())
    there, linked = postgres.connect(schema=SCHEMA), sqlmln.MLN("1 Friends(x, y) ^ Coughs(x) => Coughs(y)")
    conflict = sqlmln.MLN("Smokes(x) ^ x > 20 => Coughs(x).\nx = 21 => !Coughs(x).")
    for work in (
        lambda: linked.infer(there, "Coughs"),
        lambda: linked.infer_to_table(there, "scores", "Coughs"),
        lambda: conflict.infer(there, "Coughs"),
        lambda: conflict.infer_to_table(there, "scores", "Coughs"),
        lambda: evaluate(MODEL, there, query="Coughs"),
    ):
        with pytest.raises(sqlmln.InputError, match="--engine duckdb"):
            work()


def test_structure_search_finds_the_planted_rule(server):
    rng = np.random.default_rng(0)
    owner, is_cat = rng.integers(300, size=300), rng.random(300) < 0.4
    has_cat = np.isin(np.arange(300), owner[is_cat])
    sneezes = np.flatnonzero(rng.random(300) < np.where(has_cat, 0.8, 0.1))
    server.load(
        owns={"a": owner, "b": np.arange(300)}, cat={"a": np.flatnonzero(is_cat)}, sneezes={"a": sneezes}
    )
    model = sqlmln.MLN("owns(person, pet)\ncat(pet)\nsneezes(person)")
    there, here = (
        learn_structure(database, query="sneezes", max_literals=3, max_variables=2)
        for database in (
            server.connect(model=model),
            sqlmln.connect(server.data, model=model, engine="duckdb"),
        )
    )
    assert any("owns" in one.formula and "cat" in one.formula for one in there.formulas)
    assert there.objective == pytest.approx(here.objective)
