"""The same facts give the same evidence from every kind of source."""

import math

import pytest

import sqlmln
from sqlmln.logic.parse import parse_model
from sqlmln.sources.data import Data
from tests.sources.reading import KINDS, both_ways, copied, make_source, singles, text_data

MODEL = """
Friends(person, person)
Smokes(person)
Lives(person, town)
Friends(x, y) ^ Smokes(x) => Smokes(y)
Lives(x, t) ^ Lives(y, t) => Friends(x, y)
"""
TABLES = {
    "friends": {"person_1": [10, 2, 2, 3, 4, None, 5], "person_2": [2, 10, 10, 4, None, 9, 10]},
    "Smokes": {"person_id": [2, 10, 3]},
    "LIVES": {"person_id": [2, 3, 6, 10], "town_name": ["007", "O'Hare, IL", "7", "007"]},
}
TEXT = """
Lives(10, 007)
Lives(6, 7)
Lives(3, "O'Hare, IL")
Lives(2, 007)
Smokes(3)
Smokes(10)
Smokes(2)
Friends(5, 10)
Friends(3, 4)
Friends(2, 10)
Friends(10, 2)
"""


def physical_rows(data):
    model = parse_model(MODEL)
    store = data.store(model.predicates)
    evidence = store.evidence(model)
    relations = [*(facts.true for facts in evidence.facts.values()), *evidence.domains.values()]
    return [store.connection.sql(f"FROM {relation.source.sql()}").fetchall() for relation in relations]


@pytest.mark.parametrize("kind", KINDS)
def test_facts_domains_codes_and_row_order(kind, tmp_path, request):
    data, text = Data([make_source(kind, TABLES, tmp_path, request)]), text_data(tmp_path, TEXT)
    sets = both_ways(data, MODEL)
    assert sets == copied(text, MODEL)
    assert sets["domain.person"] == singles("2", "3", "4", "5", "6", "10")
    assert physical_rows(data) == physical_rows(text)


@pytest.mark.parametrize("kind", KINDS)
def test_counts_and_weights(kind, tmp_path, request):
    (path := tmp_path / "kb.mln").write_text(MODEL)
    sources = make_source(kind, TABLES, tmp_path, request), *text_data(tmp_path, TEXT).sources
    database, text = (sqlmln.connect(source, model=path) for source in sources)
    # Of the 6 × 6 pairs, only (3, 4) has a smoker whose friend doesn't smoke.
    assert database.count("Friends(x, y) ^ Smokes(x) => Smokes(y)") == 35
    weights = [[one.weight for one in sqlmln.learn_weights(path, own).formulas] for own in (database, text)]
    assert weights[0] == pytest.approx(weights[1], rel=1e-9)


def test_the_base_rate_is_that_of_the_labelled_half(tmp_path, request):
    table = {"id": list(range(80)), "churned": [True] * 10 + [False] * 30 + [None] * 40}
    schema = "CREATE VIEW Churned AS SELECT id AS customer, churned AS truth FROM customers"
    database = sqlmln.connect(make_source("sqlite", {"customers": table}, tmp_path, request), schema=schema)
    (path := tmp_path / "kb.mln").write_text("Churned(x)")
    (formula,) = sqlmln.learn_weights(path, database, prior_sd=1000).formulas
    assert formula.weight == pytest.approx(math.log(10 / 30), abs=1e-4)


@pytest.mark.parametrize("kind", KINDS)
def test_truth_worlds_and_parameters(kind, tmp_path, request):
    tables = {
        "people": {"id": [1, 2, 3, 4, 5], "smokes": [True, False, None, True, True], "site": list("aaabb")}
    }
    schema = """CREATE VIEW Smokes AS
        SELECT id AS person, smokes AS truth, site AS world FROM people WHERE id < :below"""
    data = Data([make_source(kind, tables, tmp_path, request)], schema, {"below": "5"})
    assert both_ways(data) == {
        "domain.person": {("a", "1"), ("a", "2"), ("a", "3"), ("b", "4")},
        "Smokes": {("a", "1"), ("b", "4")},
        "Smokes stated": {("a", "1"), ("a", "2"), ("b", "4")},
    }


def test_sources_of_different_kinds_are_worlds_side_by_side(tmp_path, request):
    text = text_data(tmp_path, TEXT)
    sources = [
        make_source("sqlite", TABLES, tmp_path, request),
        *text.sources,
        make_source("parquet", TABLES, tmp_path, request),
    ]
    expected = {
        name: {(str(source), *row) for source in sources for row in rows}
        for name, rows in copied(text, MODEL).items()
    }
    assert copied(Data(sources), MODEL) == expected
