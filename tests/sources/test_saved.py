from pathlib import Path

import duckdb
import pytest

from sqlmln.errors import InputError
from sqlmln.logic.parse import parse_model
from sqlmln.sources.data import Data
from tests.sources.reading import as_sets, copied, fetcher, make_source, singles, text_data

MODEL = """
Friends(person, person)
friends(person, pERSON)
Topic(world, truth!)
Empty(thing)
person = {Listed}
"""
FACTS = """
Friends(Anna, "B'ob, Jr")
!Friends(Anna, 007)
?Friends(7, 7)
friends(Anna, X)
Topic(P, X)
?Topic(Q, X)
"""
DDL = Path(__file__).parents[2] / "schemas" / "evidence.sql"


def save(data, path, text):
    model = parse_model(text, known=data.predicates())
    data.store(model.predicates).save(path, model)
    return path


@pytest.fixture(params=[[FACTS], [FACTS, "", "Friends(Cy, Anna)"]], ids=["one world", "three"])
def data(request, tmp_path):
    return text_data(tmp_path, *request.param)


def test_everything_survives_with_or_without_the_model(data, tmp_path):
    path = save(data, tmp_path / "domain.duckdb", MODEL)
    before = path.read_bytes()
    assert Data([path]).predicates() == parse_model(MODEL).predicates
    assert copied(Data([path])) == copied(Data([path]), MODEL) == copied(data, MODEL)
    assert copied(Data([path]), "", ["Friends"]) == copied(data, MODEL, ["Friends"])
    wider = MODEL + "Smokes(person)\nSmokes(New)"
    assert copied(Data([path]), wider, ["Friends"]) == copied(data, wider, ["Friends"])
    assert copied(Data([save(Data([path]), tmp_path / "again.duckdb", "")])) == copied(data, MODEL)
    assert path.read_bytes() == before


def test_a_file_that_the_user_has_open(data, tmp_path):
    path = save(data, tmp_path / "all.duckdb", MODEL)
    with duckdb.connect(path) as connection:
        assert copied(Data([connection])) == copied(Data([path])) == copied(data, MODEL)


@pytest.mark.parametrize("open_world", [[], ["Friends", "friends"]])
def test_named_evidence_runs_on_the_file(data, tmp_path, open_world):
    path, text = save(data, tmp_path / "all.duckdb", MODEL), MODEL + 'Friends("O\'Neil", x)'
    model = parse_model(text)
    with duckdb.connect(path, read_only=True) as connection:
        for own in (data, Data([path])):
            evidence = own.store(model.predicates).named_evidence(model, open_world)
            assert as_sets(evidence, fetcher(connection)) == copied(data, text, open_world)


def test_another_models_constants_are_not_saved(tmp_path):
    data = text_data(tmp_path, "Smokes(A)")
    copied(data, "Smokes(person)\nSmokes(Other)")
    with duckdb.connect(save(data, tmp_path / "all.duckdb", "Smokes(person)\nSmokes(Own)")) as connection:
        assert connection.sql("SELECT key, text FROM _sqlmln.constants_0").fetchall() == [
            (0, "A"),
            (1, "Own"),
        ]
        assert connection.sql("SELECT * FROM Smokes").fetchall() == [("A",)]


def test_a_loaded_file_beside_text(tmp_path):
    first, second = text_data(tmp_path, FACTS, "Friends(Cy, Anna)").sources
    path = save(Data([first]), tmp_path / "first.duckdb", MODEL)
    sets = copied(Data([second, path]))
    assert sets["Friends"] == {(str(second), "Cy", "Anna"), (f"{path}:{first}", "Anna", "B'ob, Jr")}
    assert sets["Friends unknown"] == {(f"{path}:{first}", "7", "7")}


def test_truth_views_and_key_types_survive_and_the_schema_is_not_applied_twice(tmp_path, request):
    source = make_source("duckdb", {"t": {"id": [1, 2, 3], "y": [True, False, None]}}, tmp_path, request)
    schema = "CREATE VIEW Label AS SELECT id AS item, y AS truth FROM t"
    loaded = Data([save(Data([source], schema), tmp_path / "all.duckdb", "")]).with_schema(schema)
    assert copied(loaded)["Label stated"] == singles("1", "2")
    store = loaded.store({})
    assert fetcher(store.connection)(store.original("item").source) == [(0, 1), (1, 2), (2, 3)]
    other = loaded.with_schema("CREATE VIEW Yes AS SELECT item FROM Label")
    assert copied(other) == {"domain.item": singles("1"), "Yes": singles("1")}
    assert copied(Data(loaded.sources, schema + " -- edited")) == copied(loaded)
    narrower = "CREATE VIEW Label AS SELECT item FROM stated.Label WHERE NOT truth"
    assert copied(Data(loaded.sources, narrower))["Label"] == singles("2")


def test_the_ddl_describes_the_file_and_its_format_is_read(tmp_path):
    data = text_data(tmp_path, "Friends(A, B)\n!Friends(B, A)", "?Friends(A, A)")
    path, by_hand = save(data, tmp_path / "all.duckdb", "Friends(person, person)"), tmp_path / "hand.duckdb"
    columns = """SELECT table_schema, table_name, column_name, data_type FROM information_schema.columns
        ORDER BY 1, 2, ordinal_position"""
    with duckdb.connect(path) as written, duckdb.connect(by_hand) as described:
        described.execute(DDL.read_text())
        assert described.sql(columns).fetchall() == written.sql(columns).fetchall()
        described.execute("""
            INSERT INTO _sqlmln.worlds VALUES (0, 'u'), (1, 'v');
            INSERT INTO _sqlmln.types VALUES (0, 'person', 'VARCHAR');
            INSERT INTO _sqlmln.predicates
                VALUES (0, 'Friends', ['person', 'person'], [], false, false, true, true);
            INSERT INTO _sqlmln.constants_0 VALUES (0, 'A', NULL), (1, 'B', NULL);
            INSERT INTO _sqlmln.domain_0 VALUES (0, 0), (0, 1), (1, 0);
            INSERT INTO _sqlmln.true_0 VALUES (0, 0, 1);
            INSERT INTO _sqlmln.stated_0 VALUES (0, 0, 1), (0, 1, 0);
            INSERT INTO _sqlmln.unknown_0 VALUES (1, 0, 0)""")
        for view in ("Friends", "stated.Friends", "unknown.Friends", "domain.person"):
            query = f"FROM {view} ORDER BY ALL"
            assert described.sql(query).fetchall() == written.sql(query).fetchall() != []
        written.execute("UPDATE _sqlmln.format SET version = 2")
    assert copied(Data([by_hand]))["Friends unknown"] == {("v", "A", "A")}
    with pytest.raises(InputError, match=r"format 2.*Upgrade"):
        Data([path]).predicates()


def test_saving_harms_neither_an_input_nor_an_earlier_output(tmp_path):
    data = text_data(tmp_path, "Topic(P, X)\nTopic(P, Y)")
    with pytest.raises(InputError, match="also an input"):
        save(data, data.sources[0], "Topic(page, class)")
    path = save(data, tmp_path / "all.duckdb", "Topic(page, class)")
    before = path.read_bytes()
    with pytest.raises(InputError, match="both true"):
        save(data, path, "Topic(page, class!)")
    assert path.read_bytes() == before
    assert sorted(tmp_path.iterdir()) == [path, data.sources[0]]
