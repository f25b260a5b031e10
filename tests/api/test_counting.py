import duckdb
import pyarrow
import pytest

import sqlmln

MODEL = "Friends(person, person)\nSmokes(person)\n"
FACTS = "Friends(A, B)\nFriends(B, C)\nFriends(C, A)\nSmokes(A)\nSmokes(B)\n"
RULE = "Friends(x, y) ^ Smokes(x) => Smokes(y)"


def star(links):
    """One hub that is linked to everyone."""
    friends = pyarrow.table({"a": [0] * links, "b": range(links)})
    return sqlmln.connect({"Friends": friends}, model=sqlmln.MLN("Friends(person, person)"))


def test_a_count_is_an_integer_and_violations_are_named(text_database):
    database = text_database(MODEL, FACTS)
    assert database.count(RULE) == 8
    assert list(database.violations(RULE)) == [("B", "C")]


def test_no_grounding_mixes_worlds(text_database):
    database = text_database(MODEL, FACTS, "Friends(A, D)\nSmokes(A)")
    assert database.count(RULE) == 8 + 3
    assert [row[1:] for row in database.violations(RULE)] == [("B", "C"), ("A", "D")]
    assert len(database.violations(RULE, limit=1)) == 1


def test_a_formulas_own_constant_joins_the_domain_for_that_count_alone(text_database):
    database = text_database(MODEL, FACTS)
    assert database.count("Smokes(x) v !Smokes(Z)") == 4
    assert database.count("Smokes(x) v !Smokes(x)") == 3


def test_groundings_that_touch_an_unknown_atom_are_left_out_and_reported(text_database):
    (count,) = text_database(MODEL, FACTS + "?Smokes(C)").counts(RULE).counts
    assert (count.true_groundings, count.groundings, count.left_out) == (4, 4, 5)


def test_a_clause_of_positive_literals_is_counted_like_any_other(text_database):
    assert text_database(MODEL, FACTS).count("Smokes(x) v Smokes(y) v Friends(x, y)") == 8


@pytest.mark.parametrize("arms", [2, 4, 7, 8, 12])
def test_counts_of_any_size_are_exact(arms):
    links = 70_001
    formula = " ^ ".join(f"Friends(x, y{arm})" for arm in range(arms))
    database = star(links)
    assert database.count(formula) == links**arms
    assert database.count(f"!({formula})") == links ** (arms + 1) - links**arms


def test_a_chain_of_steps_beyond_128_bits_is_exact():
    pairs = pyarrow.table({"a": [a for a in range(60) for _ in range(60)], "b": [*range(60)] * 60})
    database = sqlmln.connect({"Friends": pairs}, model=sqlmln.MLN("Friends(person, person)"))
    assert database.count(" ^ ".join(f"Friends(x{place}, x{place + 1})" for place in range(25))) == 60**26


def test_a_long_clause_does_not_cost_a_query_for_each_subset():
    clause = " v ".join(f"Friends(x{place}, x{place + 1})" for place in range(12))
    # A grounding is false where none of the first twelve variables is the hub.
    assert star(500).count(clause) == 500**13 - 499**12 * 500


@pytest.mark.parametrize("worlds", [[FACTS], [FACTS, "Friends(A, D)\n?Smokes(A)"]])
@pytest.mark.parametrize(
    "formula", [RULE, "EXIST y Friends(x, y) ^ Smokes(y)", "Smokes(Z) v x = A v Smokes(x)"]
)
def test_the_printed_sql_runs_on_the_saved_file(text_database, tmp_path, worlds, formula):
    database = text_database(MODEL, *worlds)
    database.save(tmp_path / "saved.duckdb")
    (count,) = database.counts(formula).counts
    with duckdb.connect(tmp_path / "saved.duckdb", read_only=True) as console:
        assert console.sql(database.explain(formula)).fetchall() == [
            (count.true_groundings, count.groundings)
        ]
    assert sqlmln.connect(tmp_path / "saved.duckdb").count(formula) == count.true_groundings


def test_a_template_is_one_query_with_a_row_for_each_constant(text_database, tmp_path):
    database = text_database(MODEL, FACTS)
    database.save(tmp_path / "saved.duckdb")
    counts = database.counts("Friends(+x, y) ^ Smokes(y)")
    assert counts.formulas == [f"Friends({name}, y) ^ Smokes(y)" for name in "ABC"]
    assert [count.true_groundings for count in counts.counts] == [1, 0, 1]
    with duckdb.connect(tmp_path / "saved.duckdb", read_only=True) as console:
        rows = console.sql(database.explain("Friends(+x, y) ^ Smokes(y)")).fetchall()
    assert sorted(rows) == [("A", 1, 3), ("B", 0, 3), ("C", 1, 3)]


def test_a_formula_too_large_to_plan_is_refused_with_its_place(text_database):
    tangle = " v ".join(f"Friends(x{a}, x{b})" for a in range(7) for b in range(7) if a != b)
    database = text_database(f"{MODEL}{tangle}\n", FACTS)
    with pytest.raises(sqlmln.LimitError, match=r"model.mln:3.*too large to plan"):
        sqlmln.learn_weights(database.model, database)
