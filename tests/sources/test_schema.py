"""Schema files on DuckDB, SQLite and PostgreSQL: in the copy, and read where the data lies."""

import hashlib
import sqlite3
from contextlib import closing

import pytest

from sqlmln.errors import InputError
from sqlmln.logic.parse import parse_model
from sqlmln.sources.data import Data
from sqlmln.sources.drivers import open_source
from tests.sources.reading import (
    DATABASES,
    both_ways,
    copied,
    fetcher,
    in_place,
    make_source,
    run_script,
    singles,
    text_data,
)

PEOPLE = """
CREATE TABLE people (id INTEGER, site TEXT, smokes BOOLEAN, plan TEXT);
INSERT INTO people VALUES
    (1, 'a', TRUE, 'x'), (2, 'a', NULL, 'y'), (3, 'b', FALSE, 'x'), (4, NULL, TRUE, 'z');
CREATE TABLE knows (a INTEGER, b INTEGER);
INSERT INTO knows VALUES (1, 2), (1, 2), (2, 3), (3, 3), (9, 1);
"""
IN_WORLDS = """
CREATE VIEW Smokes AS SELECT id AS person, smokes AS truth, site AS world FROM people;
CREATE VIEW Knows AS SELECT a AS person_1, b AS person_2 FROM knows;
CREATE VIEW Plan AS SELECT id AS person, plan FROM people;
CREATE VIEW Cheap AS SELECT 'w' AS plan;
"""


@pytest.fixture(params=DATABASES)
def database(request, tmp_path):
    return lambda script: run_script(request.param, script, tmp_path, request)


@pytest.fixture
def people(request, tmp_path):
    return run_script("duckdb", PEOPLE, tmp_path, request)


def test_only_the_label_has_a_world_and_no_phantom_atoms_appear(database):
    data = Data([database(PEOPLE)], IN_WORLDS)
    assert both_ways(data) == {
        "domain.person": {("a", "1"), ("a", "2"), ("b", "3")},
        "domain.plan": {("a", "x"), ("a", "y"), ("b", "x"), ("a", "w"), ("b", "w")},
        "Smokes": {("a", "1")},
        "Smokes stated": {("a", "1"), ("b", "3")},
        "Knows": {("a", "1", "2"), ("b", "3", "3")},
        "Plan": {("a", "1", "x"), ("a", "2", "y"), ("b", "3", "x")},
        "Cheap": {("a", "w"), ("b", "w")},
    }
    assert [note.split(" belong")[0] for note in data.store({}).notes] == [
        "1 row(s) of Smokes",
        "2 row(s) of Knows",
        "1 row(s) of Plan",
    ]
    assert {("a", "q"), ("b", "q")} < both_ways(data, 'Plan(x, "q")')["domain.plan"]


def test_a_domain_view_makes_a_type_shared_unless_it_has_a_world(database):
    source = database(PEOPLE)
    sets = both_ways(Data([source], IN_WORLDS + "CREATE VIEW domain.person AS SELECT 7"))
    assert sets["domain.person"] == {(world, person) for world in "ab" for person in "123479"}
    assert len(sets["Knows"]) == 8
    sets = both_ways(Data([source], IN_WORLDS + "CREATE VIEW domain.person AS SELECT 9, 'a' AS world"))
    assert sets["Knows"] == {("a", "1", "2"), ("a", "9", "1"), ("b", "3", "3")}


@pytest.mark.parametrize(("site", "knows"), [("a", {("1", "2")}), ("nowhere", set())])
def test_a_world_column_with_one_value_or_none(database, site, knows):
    schema = IN_WORLDS.replace("world FROM people", "world FROM people WHERE site = :site")
    assert both_ways(Data([database(PEOPLE)], schema, {"site": site}))["Knows"] == knows


def test_helpers_earlier_views_stars_and_column_lists(database):
    schema = """
    -- A comment; with a semicolon.
    create or replace view helper.pairs as select a as person_1, b as person_2 from knows where a < 9;
    CREATE VIEW knows AS SELECT * FROM helper.pairs;
    CREATE VIEW Order(person, "the kind") AS
        SELECT id, plan FROM people WHERE id IN (SELECT person_2 FROM knows);
    CREATE VIEW "Is; known" AS WITH "Order" AS (SELECT person_2 + 10 AS n FROM knows)
        SELECT n AS person FROM "Order";
    CREATE VIEW Loop AS SELECT helper.pairs.person_1 AS person, p.id AS person
        FROM helper.pairs JOIN people p ON p.id = person_2 AND p.id = 3;;
    """
    data = Data([database(PEOPLE)], schema)
    assert {name: own.types for name, own in data.predicates().items()} == {
        "knows": ("person", "person"),
        "Order": ("person", "the kind"),
        "Is; known": ("person",),
        "Loop": ("person", "person"),
    }
    sets = both_ways(data)
    assert sets["Order"] == {("2", "y"), ("3", "x")}
    assert sets["Is; known"] == singles("12", "13")
    assert sets["Loop"] == {("2", "3"), ("3", "3")}


def test_keys_of_different_types_and_awkward_names(database):
    source = database("""
        CREATE TABLE "select" ("from" INTEGER, "a 'b' c" DOUBLE PRECISION, "имя" TEXT, d DECIMAL(9, 2));
        INSERT INTO "select" VALUES
            (7, 7.0, '7', 7), (70, 2.5, '007', 2.5), (NULL, NULL, '''); DROP TABLE x; --', 70);
        CREATE TABLE empty (id INTEGER);
        CREATE VIEW own AS SELECT "from" AS id FROM "select";""")
    schema = """
        CREATE VIEW P AS SELECT id AS key FROM own;
        CREATE VIEW p AS SELECT "a 'b' c" AS key FROM "select";
        CREATE VIEW "Имя" AS SELECT "имя" AS KEY FROM "select" WHERE "имя" <> :odd;
        CREATE VIEW D AS SELECT d AS key FROM "select";
        CREATE VIEW None AS SELECT id AS key FROM empty;"""
    sets = both_ways(Data([source], schema, {"odd": "x' OR 1 = 1 --"}))
    assert (sets["P"], sets["p"], sets["None"]) == (singles("7", "70"), singles("7", "2.5"), set())
    assert sets["D"] == singles("7", "2.5", "70")
    assert sets["domain.key"] == singles("7", "70", "2.5", "007", "'); DROP TABLE x; --")


def test_a_double_quote_in_a_name(database):
    source = database('CREATE TABLE "t""" ("a ""b"" c" INTEGER); INSERT INTO "t""" VALUES (1);')
    assert both_ways(Data([source], 'CREATE VIEW P AS SELECT * FROM "t"""'))["P"] == singles("1")


def test_parameters_stand_wherever_a_value_may(database):
    schema = (
        "CREATE VIEW P AS SELECT :tag AS tag, id FROM people WHERE id BETWEEN :from AND :end AND plan<>':tag'"
    )
    data = Data([database(PEOPLE)], schema, {"tag": "it's", "from": "2", "end": 3})
    assert both_ways(data)["P"] == {("it's", "2"), ("it's", "3")}


def test_truth_in_any_spelling(database):
    source = database("""CREATE TABLE t (id INTEGER, word TEXT, flag INTEGER);
        INSERT INTO t VALUES (1, 'Yes', 1), (2, ' false', 0), (3, '', NULL), (1, NULL, 1);""")
    for column in ("word", "flag"):
        sets = both_ways(Data([source], f"CREATE VIEW P AS SELECT id, {column} AS Truth FROM t"))
        assert sets == {"domain.id": singles("1", "2", "3"), "P": singles("1"), "P stated": singles("1", "2")}


def test_what_evidence_may_not_say(database):
    source = database(PEOPLE)
    for select, model, message in [
        ("SELECT plan, smokes AS truth FROM people", "", r"P\(x\) is stated both true and false"),
        ("SELECT id, id AS truth FROM people", "", r"truth of P\([234]\) is not true, false or NULL"),
        ("SELECT plan, id FROM people", "P(plan, id!)", r"P\(x, 1\) and P\(x, 3\) are both true"),
        (
            "SELECT id, plan, smokes AS truth, site AS world FROM people",
            "P(id, plan!)",
            r"P\(3, x\).* world b",
        ),
        ("SELECT plan FROM people", "P(i) => P(i+1)", "plan has 'x'"),
    ]:
        for read in (copied, in_place):
            with pytest.raises(InputError, match=message):
                read(Data([source], f"CREATE VIEW P AS {select}"), model)
    assert both_ways(Data([source], "CREATE VIEW P AS SELECT id - 2 AS n FROM people"), "P(i) => P(i+1)")


@pytest.mark.parametrize("kind", ["duckdb", "postgres"])
def test_other_schemas(kind, tmp_path, request):
    script = "CREATE SCHEMA crm; CREATE TABLE crm.t (id UUID, day DATE);"
    script += "INSERT INTO crm.t VALUES ('a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', '2024-02-29');"
    data = Data([run_script(kind, script, tmp_path, request)], "CREATE VIEW P AS SELECT * FROM crm.t")
    assert both_ways(data)["P"] == {("a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", "2024-02-29")}
    store = data.store({})
    assert str(fetcher(store.connection)(store.original("day").source)) == "[(0, datetime.date(2024, 2, 29))]"


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("DROP TABLE people", "only views"),
        ("CREATE TABLE t AS SELECT 1", "only views"),
        ("CREATE MATERIALIZED VIEW P AS SELECT 1", "only views"),
        ("SELECT * FROM people", "only views"),
        ("CREATE VIEW P AS DELETE FROM people RETURNING id", "only read"),
        ("CREATE VIEW P AS WITH d AS (DELETE FROM people RETURNING id) SELECT id FROM d", "only read"),
        ("CREATE VIEW P AS SELECT id INTO t FROM people", "only read"),
        ("CREATE VIEW P AS SELECT id FROM people CREATE VIEW Q AS SELECT 1", "semicolon"),
        ("CREATE VIEW P AS SELECT id FROM people WHERE (", "not valid duckdb SQL"),
        ("CREATE VIEW P SELECT id FROM people", "AS is missing"),
        ("CREATE VIEW", "only views|name is missing"),
        ("CREATE VIEW helpers.p AS SELECT 1", "may start with"),
        ("CREATE VIEW P AS WITH people AS (SELECT 1) SELECT person FROM First", "hides a table"),
        ("CREATE VIEW First AS SELECT 1", "defined twice"),
        ("CREATE VIEW P AS SELECT smokes AS truth FROM people", "no column for an argument"),
        ("CREATE VIEW P AS SELECT name FROM people", "P can't be read.*name"),
        ("CREATE VIEW P AS SELECT id FROM people WHERE id > :least", "--set least="),
        ("CREATE VIEW domain.person AS SELECT id, site FROM people", "one column"),
        ("CREATE VIEW domain.persons AS SELECT id FROM people", "Did you mean person"),
    ],
)
def test_a_bad_schema_is_refused_with_its_line(people, tmp_path, statement, message):
    before = hashlib.sha256(people.read_bytes()).digest()
    (path := tmp_path / "s.sql").write_text(
        f"CREATE VIEW First AS SELECT id AS person FROM people;\n\n{statement}"
    )
    with pytest.raises(InputError, match=rf"(?s)s\.sql:3.*({message})"):
        copied(Data([people], path))
    assert hashlib.sha256(people.read_bytes()).digest() == before


def test_all_views_are_read_from_one_snapshot(tmp_path, request):
    path = run_script("sqlite", "PRAGMA journal_mode = WAL;" + PEOPLE, tmp_path, request)
    source = open_source(path)
    copy = source.copy
    with closing(sqlite3.connect(path, isolation_level=None)) as writer:
        source.copy = lambda *arguments: (copy(*arguments), writer.execute("DELETE FROM people"))
        sets = copied(
            Data([source], "CREATE VIEW P AS SELECT id FROM people; CREATE VIEW Q AS SELECT id FROM people")
        )
    assert sets["P"] == sets["Q"] == singles(*"1234")


def test_the_models_declaration_wins_and_the_domain_follows(people):
    schema = "CREATE VIEW Knows AS SELECT a + 0, b FROM knows; CREATE VIEW domain.b AS SELECT 50"
    assert both_ways(Data([people], schema), "Knows(who, who)")["domain.who"] == singles(*"1239", "50")
    with pytest.raises(InputError, match="column 1 of Knows has no name"):
        Data([people], schema).store({})
    with pytest.raises(InputError, match="declared with 1 argument"):
        Data([people], schema).store(parse_model("Knows(who)").predicates)


def test_with_no_schema_a_predicate_is_the_table_of_its_name(people):
    data, model = Data([people]), parse_model("Knows(person, person)\nLikes(person)")
    assert (data.predicates(), data.schema_text) == ({}, None)
    assert data.store(model.predicates).notes == [f"{people} has no table for Likes, so it has no facts."]
    for text, message in [
        ("Know(a, b)", "Did you mean knows"),
        ("Likes(a)", "no table"),
        ("People(a)", "4 column"),
    ]:
        with pytest.raises(InputError, match=message):
            copied(data, text)


def test_a_schema_of_helpers_alone_leaves_predicates_to_their_tables(people):
    data = Data([people], "CREATE VIEW helper.few AS SELECT id AS person FROM people WHERE id < 3")
    store = data.store(parse_model("Knows(person, person)").predicates)
    assert (store.scope("Knows")[0].rows, store.scope("helper.few")[0].rows) == (4, 2)
    with pytest.raises(InputError, match="holds no views"):
        Data([people]).with_schema("-- nothing").predicates()


def test_not_a_number_is_missing(tmp_path, request):
    nan = float("nan")
    source = make_source("arrow", {"t": {"id": [1.0, nan, 3.0], "y": [1.0, 1.0, nan]}}, tmp_path, request)
    sets = both_ways(Data([source], "CREATE VIEW P AS SELECT id, y AS truth FROM t"))
    assert sets == {"domain.id": singles("1", "3"), "P": singles("1"), "P stated": singles("1")}


def test_with_no_model_either_the_draft_is_used(people):
    data = Data([people])
    drafted = data.predicates(draft=True)
    store = data.store(drafted)
    assert store.schema_text == data.schema_text
    assert Data([people]).with_schema(data.schema_text).predicates() == drafted != {}
    assert data.store(parse_model("Knows(one, other)").predicates).schema_text is None


def test_a_remembered_schema_serves_evidence_text_too(tmp_path):
    data = text_data(tmp_path, "Knows(A, B)").with_schema(IN_WORLDS.replace("FROM knows", "FROM `knows`"))
    assert copied(data)["Knows"] == {("A", "B")}


def test_scopes(people):
    schema = (
        IN_WORLDS
        + """
        CREATE VIEW helper.odd AS SELECT id AS person FROM people WHERE id % 2 = 1;
        CREATE VIEW helper.placed AS SELECT 'x' AS plan, 'b' AS world;
        CREATE VIEW helper.raw AS SELECT b FROM knows;"""
    )
    store = Data([people], schema).store({})

    def rows(view, **options):
        relation, (type_name,) = store.scope(view, **options)
        found = store.connection.sql(f"FROM {relation.source.sql()}").fetchall()
        return type_name, {(store.worlds[world], *store.decode(type_name, [code])) for world, code in found}

    assert rows("helper.odd") == rows("ODD") == ("person", {("a", "1"), ("b", "3")})
    assert rows("helper.placed") == ("plan", {("b", "x")})
    assert rows("Smokes") == ("person", {("a", "1")})
    assert len(rows("helper.raw", types=["person"])[1]) == 3
    for view, message in [("helper.raw", "not named after a type"), ("helper.od", "Did you mean helper.odd")]:
        with pytest.raises(InputError, match=message):
            store.scope(view)


def test_source_columns_and_original_keys(people):
    schema = """CREATE VIEW helper.all AS SELECT * FROM People WHERE site = 'a';
        CREATE VIEW Smokes AS SELECT ID AS person, smokes AS truth FROM helper.all;
        CREATE VIEW Mixed AS SELECT id AS key_1, '007' AS key_2 FROM people WHERE id = 1"""
    store = Data([people], schema).store({})
    assert store.columns("Smokes") == ("people.id", "people.site", "people.smokes")
    assert fetcher(store.connection)(store.original("person").source) == [(0, 1), (1, 2)]
    assert fetcher(store.connection)(store.original("key").source) == [(0, "1"), (1, "007")]
