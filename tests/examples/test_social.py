import duckdb
import pytest

from examples import social
from sqlmln.errors import InputError


def row(path, query):
    with duckdb.connect(path) as connection:
        return connection.execute(query).fetchone()


@pytest.mark.parametrize(("people", "friendships"), [(1, 0), (2, 1), (30, 435), (500, 5003)])
def test_friendships_are_distinct_and_as_many_as_asked(tmp_path, monkeypatch, people, friendships):
    monkeypatch.setattr(social, "_BATCH_ROWS", 1000)
    social.generate(tmp_path / "a.duckdb", people, friendships)
    query = "SELECT count(*), count(DISTINCT (person_1, person_2)) FROM Friends WHERE person_1 != person_2"
    assert row(tmp_path / "a.duckdb", query) == (friendships, friendships)


def test_the_planted_effects_are_there(tmp_path):
    path = tmp_path / "a.duckdb"
    social.generate(path, 20_000, 100_000, seed=1)
    (risk,) = row(path, "SELECT avg((person IN (FROM Cancer))::INT) FROM Smokes")
    (alike,) = row(
        path, "SELECT avg((person_2 IN (FROM Smokes))::INT) FROM Friends WHERE person_1 IN (FROM Smokes)"
    )
    assert risk == pytest.approx(social.CANCER_RISK_OF_SMOKERS, abs=0.02)
    assert alike == pytest.approx(social.HOMOPHILY + (1 - social.HOMOPHILY) * social.SMOKER_SHARE, abs=0.02)


def test_hiding_labels_changes_nothing_else(tmp_path):
    full, half = tmp_path / "full.duckdb", tmp_path / "half.duckdb"
    social.generate(full, 2000, 5000, 3)
    social.generate(half, 2000, 5000, 3, unknown=0.5)
    assert row(half, "SELECT count(*), count(truth) FROM Smokes") == (2000, pytest.approx(1000, abs=80))
    (known,) = row(half, "SELECT list(person) FROM Smokes WHERE truth")
    assert set(known) < set(*row(full, "SELECT list(person) FROM Smokes"))
    friends = "SELECT list((person_1, person_2) ORDER BY person_1, person_2) FROM Friends"
    assert row(full, friends) == row(half, friends)


def test_an_existing_file_and_an_impossible_size_are_refused(tmp_path):
    (tmp_path / "a.duckdb").write_text("precious")
    with pytest.raises(InputError, match="exists already"):
        social.generate(tmp_path / "a.duckdb")
    with pytest.raises(InputError, match="pairs"):
        social.generate(tmp_path / "b.duckdb", 3, 10)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["precious"]
