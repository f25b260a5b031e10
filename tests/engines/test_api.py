"""Counting and learning on a server give what DuckDB gives, and leave nothing behind."""

import numpy as np
import pytest

import sqlmln
from sqlmln.logic.formula import Variable
from sqlmln.statistics.counts import totals
from tests.statistics.test_sampling import check_coverage

SMOKERS = sqlmln.MLN("""
friends(person, person)
smokes(person)
lives(person, town!)
0.4 friends(x, y) => (smokes(x) <=> smokes(y))
0.1 lives(x, +t) => smokes(x)
""")
GRAPH = sqlmln.MLN("friends(person, person)")
ODD = "${java:user.home} \\ 'x' %s"


def town_tables(people=40):
    rng = np.random.default_rng(people)
    return {
        "friends": {name: [*rng.integers(people, size=5 * people).tolist(), None] for name in "ab"},
        "smokes": {"id": list(range(0, people, 3))},
        "lives": {"id": list(range(people)), "town": rng.choice(["007", "7", ODD], people).tolist()},
    }


def weights(fit):
    return {one.formula: one.weight for one in fit.formulas}


def test_counts_scores_and_weights_equal_those_of_a_working_copy(server):
    server.load(**town_tables())
    there, here = server.connect(model=SMOKERS), sqlmln.connect(server.data, model=SMOKERS, engine="duckdb")
    assert there.counts().to_dict() == here.counts().to_dict()
    scores = [sqlmln.score(SMOKERS, database).pseudo_log_likelihood for database in (there, here)]
    assert scores[0] == pytest.approx(scores[1])
    fits = [sqlmln.learn_weights(SMOKERS, database) for database in (there, here)]
    assert weights(fits[0]) == pytest.approx(weights(fits[1]), rel=1e-8)
    rule = "friends(x, 3) => smokes(x)"
    assert list(there.violations(rule)) == list(here.violations(rule))
    assert server.sql(there.explain(rule).rstrip(";")) == [(here.count(rule), 40)]
    # A constant that is no integer joins a type whose keys were integers.
    assert there.count("!smokes(x) v x = Anna") == here.count("!smokes(x) v x = Anna")
    there.close()
    assert not server.leftovers()


def test_worlds_unknown_atoms_parameters_and_a_scope(server):
    people = {"id": list(range(30)), "site": list("abc") * 10, "smokes": [True, False, None, True, False] * 6}
    server.load(people=people, friends=town_tables(32)["friends"])
    schema = """
        CREATE VIEW Smokes AS SELECT id AS person, smokes AS truth, site AS world FROM people;
        CREATE VIEW Friends AS SELECT a AS person_1, b AS person_2 FROM friends;
        CREATE VIEW helper.early AS SELECT id AS person FROM people WHERE id < :below"""
    options = {"schema": schema, "parameters": {"below": 20}}
    model = sqlmln.MLN("0.3 Friends(x, y) ^ Smokes(x) => Smokes(y)")
    there, here = (
        sqlmln.score(model, database, query="Smokes", for_view="early")
        for database in (server.connect(**options), sqlmln.connect(server.data, engine="duckdb", **options))
    )
    assert (there.atoms, there.notes) == (16, here.notes)
    assert there.pseudo_log_likelihood == pytest.approx(here.pseudo_log_likelihood)


@pytest.mark.parametrize("arms", [8, 16])
def test_counts_beyond_64_and_128_bits_are_exact(server, arms):
    server.load(friends={"a": [0] * 499, "b": list(range(1, 500))})
    star = " ^ ".join(f"friends(x, y{arm})" for arm in range(arms))
    assert server.connect(model=GRAPH).count(star) == 499**arms > 2 ** (8 * arms)


def test_sampling_is_unbiased_and_a_seed_repeats(server):
    tables = town_tables(600)
    server.load(friends=tables["friends"])
    database, formula = server.connect(model=GRAPH), "friends(x, y) ^ friends(y, z)"
    first = database.count(formula, sample=0.1, seed=1)
    assert first == server.connect(model=GRAPH).count(formula, sample=0.1, seed=1)
    if server.dialect == "postgres":
        check_coverage(database, formula, 0.1)
        return
    # Spark is slow to start a statement, so one batch draws all the samples.
    counter = database.bind(database.resolve()).counter
    x, y = (Variable(name, "person") for name in "xy")
    rows = counter.planner.true("friends", [x, y])
    samples = [counter.catalogue.sample(rows, 0.1, seed) for seed in range(40)]
    sizes = np.array(totals(counter, [(counter.planner.sum_out(one, [x, y]), ()) for one in samples], {}))
    spread = np.sqrt(rows.table.rows * 0.1 * 0.9)
    assert abs(sizes.mean() - 0.1 * rows.table.rows) < 3 * spread / np.sqrt(40)
    assert 0.7 < sizes.std() / spread < 1.3
    assert abs(first - database.count(formula)) < 4 * first.standard_error


@pytest.mark.parametrize(
    ("view", "message"),
    [
        ("id AS person, town FROM lives", r"Lives\(1, A\) and Lives\(1, B\) are both true"),
        ("id AS person, 'A' AS town, town = 'A' AS truth FROM lives", "both true and false"),
        ("id AS person, town, FALSE AS truth FROM lives", "no possible value"),
        ("id AS person, village AS town FROM lives", "Lives can't be read.*village"),
    ],
)
def test_faulty_data_is_refused(server, view, message):
    server.load(lives={"id": [1, 1], "town": ["A", "B"]})
    model = sqlmln.MLN("Lives(person, town!)")
    with (
        pytest.raises(sqlmln.InputError, match=message),
        server.connect(model=model, schema=f"CREATE VIEW Lives AS SELECT {view}") as database,
    ):
        database.count("Lives(x, t)")
    assert not server.leftovers()


def test_two_runs_at_once_do_not_collide(server):
    server.load(friends={"a": [1, 2, 3], "b": [2, 3, 4]})
    schema = "CREATE VIEW Friends AS SELECT a AS person_1, b AS person_2 FROM friends WHERE a < :below"
    shared = getattr(server, "admin", server.data)
    first, second = (server.connect(shared, schema=schema, parameters={"below": n}) for n in (3, 9))
    assert (first.count("Friends(x, y)"), second.count("Friends(x, y)")) == (2, 3)
    first.close()
    assert second.count("Friends(x, y) ^ Friends(y, z)") == 2
    second.close()
    assert not server.leftovers()
