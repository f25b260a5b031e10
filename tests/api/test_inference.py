"""Answers equal enumeration, by every route."""

import itertools
import math
import sqlite3

import duckdb
import numpy as np
import pyarrow
import pytest
from hypothesis import Phase, assume, given, settings

import sqlmln
from sqlmln import MLN, InputError, LimitError
from sqlmln.ground import network
from tests import oracle
from tests.statistics.backends import evidence_text, with_type_predicates
from tests.statistics.test_oracle import expanded
from tests.strategies import problems


@pytest.fixture
def text_database(tmp_path):
    def connect(text=""):
        (tmp_path / "facts.db").write_text(text)
        return sqlmln.connect(tmp_path / "facts.db")

    return connect


def by_atom(answer):
    return {(name, arguments): value for name, arguments, value in answer}


def score(rules, world):
    if any(oracle.count(rule.formula, [world], False) for rule in rules if rule.hard):
        return -math.inf
    return sum(rule.weight * oracle.count(rule.formula, [world]) for rule in rules if not rule.hard)


def states(world):
    unknown = [atom for name in world.predicates for atom in world.atoms(name) if world.value(atom) is None]
    assume(len(unknown) <= 7)
    for values in itertools.product([False, True], repeat=len(unknown)):
        state = dict(zip(unknown, values, strict=True))
        blocks = (world.block(atom) for atom in unknown if world.predicates[atom[0]].exclusive)
        if all(sum(state.get(atom, False) for atom in block) == 1 for block in blocks):
            yield state


@settings(max_examples=40, phases=[Phase.generate])
@given(problems(most_rules=2, most_literals=3, hard=True))
def test_random_models_equal_enumeration(tmp_path_factory, problem):
    model, (world, *_) = problem
    name, rules = next(iter(model.predicates)), expanded(model)
    world = oracle.World(
        world.domains, dict(list(world.stated.items())[1:]), world.predicates, world.open_world | {name}
    )
    all_states = list(states(world))
    assume(all_states and any(atom[0] == name for atom in all_states[0]))
    scores = np.array([score(rules, world.setting(state)) for state in all_states])
    path = tmp_path_factory.mktemp("world") / "world.db"
    path.write_text(evidence_text(world))
    mln, database = (
        MLN(with_type_predicates(model, [world])),
        sqlmln.connect(path, open_world=world.open_world),
    )
    if np.isinf(scores).all():
        with pytest.raises(InputError, match="hard formulas"):
            mln.infer(database, name)
        return
    chances = np.exp(scores - scores.max()) / np.exp(scores - scores.max()).sum()
    expected = {
        atom: chances @ [state[atom] for state in all_states] for atom in all_states[0] if atom[0] == name
    }
    assert by_atom(mln.infer(database, name)) == pytest.approx(expected, abs=1e-9)
    assert mln.infer(database, name, top=2).values == pytest.approx(sorted(expected.values())[::-1][:2])

    best = mln.infer(
        database, [one for one in model.predicates if one == name or one in world.open_world], map=True
    )
    fitting = [all(state[atom] == truth for atom, truth in by_atom(best).items()) for state in all_states]
    assert scores[fitting].max() == pytest.approx(scores.max())

    atom, state = next(iter(expected)), by_atom(best)
    if len(state) == len(all_states[0]) and not model.predicates[name].exclusive:
        soft = [rule for rule in rules if not rule.hard]
        on, off = (score(soft, world.setting(state | {atom: truth})) for truth in (True, False))
        assert best.why(f"{name}({', '.join(atom[1])})").log_odds == pytest.approx(on - off)


@pytest.mark.parametrize(
    ("text", "query", "expected"),
    [
        ("flip = {A}\nHeads(flip)\n1 Heads(x)", "Heads", [0.7311]),
        ("flip = {A}\nHeads(flip)\n-1 Heads(x)", "Heads", [0.2689]),
        ("i = {A}\no = {B}\nH(i)\nS(o)\nH(i) v S(o).", "H,S", [2 / 3, 2 / 3]),
        ("t = {A}\nH(t)\nS(t)\n1 H(x) <=> S(x)\n9999 H(x)", "H,S", [1, 0.7311]),
        ("t = {A, B, C}\nH(t!)\nH(B).\n5 H(A)", "H", [0, 1, 0]),
        ("t = {A}\nH(t)\nH(x)\n-9999 !H(x)", "H", [1]),
    ],
)
@pytest.mark.parametrize(("method", "tolerance"), [("auto", 1e-4), ("mc-sat", 0.02)])
def test_small_known_answers(text, query, expected, method, tolerance):
    assert MLN(text).infer(sqlmln.connect(), query, method=method).values == pytest.approx(
        expected, abs=tolerance
    )


def test_a_long_hidden_markov_model_is_exact(text_database):
    steps, stay, fit = 10_000, 1.2, 0.8
    seen = np.random.default_rng(0).integers(2, size=steps)
    model = MLN(
        f"State(time, state!)\nSeen(time, state)\n{stay} State(t, s) ^ State(t+1, s)\n"
        f"{fit} Seen(t, s) ^ State(t, s)"
    )
    answer = model.infer(text_database("".join(f"Seen({t}, {s})\n" for t, s in enumerate(seen))), "State")
    move, emit = np.exp(stay * np.eye(2)), np.exp(fit * np.eye(2))[seen]
    forward, backward = np.ones((2, steps, 2))
    for t in range(1, steps):
        forward[t] = (forward[t - 1] * emit[t - 1]) @ move / forward[t - 1].sum()
        backward[-t - 1] = move @ (backward[-t] * emit[-t]) / backward[-t].sum()
    expected = forward * emit * backward
    assert answer.methods == {"exact": 2 * steps}
    assert answer.values == pytest.approx((expected / expected.sum(axis=1, keepdims=True)).ravel(), abs=1e-9)


SMOKERS = "Friends(person, person)\nSmokes(person)\n{} Friends(x, y) ^ Smokes(x) => Smokes(y)"


def test_new_weights_reuse_the_grounding(text_database, monkeypatch):
    calls, ground = [], network.ground
    monkeypatch.setattr(network, "ground", lambda *arguments: calls.append(1) or ground(*arguments))
    database = text_database("Friends(A, B)\n")
    for weight in 1.0, 2.0:
        odds = math.exp(weight)
        assert MLN(SMOKERS.format(weight)).infer(database, "Smokes")["Smokes(B)"] == pytest.approx(
            2 * odds / (3 * odds + 1)
        )
    assert len(calls) == 1


def test_why_names_the_facts_and_a_rival(text_database):
    model = MLN(
        "Word(page, word)\nTopic(page, topic!)\n2 Word(p, Goal) ^ Topic(p, Sport)\n0.5 Topic(p, News)"
    )
    answer = model.infer(text_database("Word(P, Goal)\n"), "Topic")
    why = answer.why("Topic(P, Sport)")
    assert (why.rival, why.log_odds, why.shares[0].facts) == ("Topic(P, News)", 1.5, ["Word(P, Goal)"])
    assert answer["Topic(P, Sport)"] == pytest.approx(1 / (1 + math.exp(-1.5)))
    assert "raises the odds 7.39 times" in str(why)
    with pytest.raises(InputError, match="no page Q"):
        answer.why("Topic(Q, Sport)")


def test_mistakes_are_named(text_database):
    database, model = text_database("Friends(A, B)\nSmokes(A)\n!Smokes(B)\n"), MLN(SMOKERS.format(1))
    for query, message in (None, "Friends, Smokes"), ("Smoke", "Did you mean Smokes"), ("Smokes", "--for"):
        with pytest.raises(InputError, match=message):
            model.infer(database, query)
    with pytest.raises(InputError, match=r"(?s)hard formulas.*H\(x\)\..*!H\(x\)\."):
        MLN("t = {A}\nH(t)\nH(x).\n!H(x).").infer(sqlmln.connect(), "H")
    with pytest.raises(LimitError, match=r"Same\(x, z\) has 8,000,000,000 ground factors"):
        MLN("t = {1,...,2000}\nSame(t, t)\n1 Same(x, y) ^ Same(y, z) => Same(x, z)").infer(
            sqlmln.connect(), "Same"
        )


LINKS = """Knows(person, person)\nRich(person)\nLikes(person, person)
0.7 Knows(x, y) ^ Knows(y, z) => Likes(x, z)\n-2.1 Knows(y, x) ^ Likes(x, y)\n0.4 Rich(y) ^ Likes(x, y)
-0.3 Rich(x) ^ !Rich(y) ^ Likes(x, y)\n!Likes(x, x)."""


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("per", [None, "person"])
def test_top_equals_sorting_everything(text_database, seed, per):
    rng = np.random.default_rng(seed)
    facts = [
        f"{name}({x}, {y})"
        for name in ("Knows", "Likes")
        for x, y in rng.integers(25, size=(8 + 20 * seed, 2))
        if x != y
    ]
    database = text_database("\n".join([*facts, *(f"Rich({x})" for x in range(0, 25, 9))]))
    everything = MLN(LINKS).infer(database, "Likes")
    for count in 1, 4, 60:
        top = MLN(LINKS).infer(database, "Likes", top=count, per=per)
        assert top.values == pytest.approx(everything.top(count, per).values)
        assert by_atom(top).items() <= by_atom(everything).items()


def test_top_keeps_to_the_view(text_database):
    database = text_database(
        "Knows(1, 2)\nKnows(2, 3)\nKnows(3, 4)\nRich(2)\nRich(4)\nLikes(2, 4)\n?Likes(1, 3)"
    )
    everything = MLN(LINKS).infer(database, "Likes", for_view="Rich")
    assert {arguments[0] for _, arguments, _ in everything} == {"2", "4"}
    for per in None, "person":
        top = MLN(LINKS).infer(database, "Likes", for_view="Rich", top=2, per=per)
        assert top.values == pytest.approx(everything.top(2, per).values)


def test_top_of_ten_billion_atoms():
    connection = duckdb.connect()
    connection.execute("CREATE TABLE Knows AS SELECT i AS a, (i + 1) % 100000 AS b FROM range(100000) t(i)")
    connection.execute("CREATE TABLE Rich AS SELECT 7 AS a; CREATE TABLE Likes (a INT, b INT)")
    database = sqlmln.connect(connection)
    top = MLN(LINKS).infer(database, "Likes", top=3)
    assert next(iter(top))[1] == ("5", "7")
    assert top.values == pytest.approx(1 / (1 + np.exp([-1.1, -0.7, -0.7])))
    with pytest.raises(LimitError, match="10,000,000,000 unknown atoms"):
        MLN(LINKS).infer(database, "Likes")


SCHEMA = """CREATE VIEW Bought AS SELECT who AS customer, what AS product FROM orders;
CREATE VIEW Recent AS SELECT id AS customer FROM customers WHERE id > 2;
CREATE VIEW Tier AS SELECT id AS customer, tier FROM customers;
CREATE VIEW Churns AS SELECT id AS customer, gone AS truth FROM customers;"""
SHOP = """Tier(customer, tier!)\n-0.5 Churns(c)\n0.3 Bought(c, +p) => Churns(c)
Bought(c, "it's") => !Churns(c)."""
TIERS = """Tier(customer, tier!)\n1 Bought(c, Tea) ^ Tier(c, Gold)\n-2 Bought(c, Jam) ^ Tier(c, Gold)
0.5 Bought(c, Tea) ^ Tier(c, Basic)\nBought(c, "it's") => Tier(c, Basic)."""


@pytest.fixture(params=["shop.duckdb", "shop.sqlite"])
def shop(request, tmp_path):
    path, connect = tmp_path / request.param, duckdb.connect if "duck" in request.param else sqlite3.connect
    connection = connect(path)
    for statement in (
        "CREATE TABLE customers (id INTEGER, tier TEXT, gone BOOLEAN)",
        "INSERT INTO customers VALUES (1, 'Gold', true), (2, NULL, NULL), (3, NULL, NULL), "
        "(4, 'Basic', false), (5, NULL, NULL)",
        "CREATE TABLE orders (who INTEGER, what TEXT)",
        "INSERT INTO orders VALUES (2, 'Tea'), (2, 'Jam'), (3, 'it''s'), (4, 'Tea')",
    ):
        connection.execute(statement)
    connection.commit()
    connection.close()
    (tmp_path / "shop.sql").write_text(SCHEMA)
    return path, connect


@pytest.mark.parametrize(("text", "query"), [(SHOP, "Churns"), (TIERS, "Tier")])
@pytest.mark.parametrize("options", [{}, {"for_view": "Recent"}, {"top": 1, "for_view": "Recent"}])
def test_the_printed_sql_gives_the_same_probabilities(shop, text, query, options):
    path, connect = shop
    with sqlmln.connect(path, schema=SCHEMA) as database:
        answer, sql = (
            MLN(text).infer(database, query, **options),
            MLN(text).to_sql(database, query, **options),
        )
    rows = connect(path).execute(sql).fetchall()
    assert {(query, tuple(row[:-1])): row[-1] for row in rows} == pytest.approx(by_atom(answer))


def test_the_command_writes_tables_and_files(shop, command, tmp_path):
    path, connect = shop
    (tmp_path / "shop.mln").write_text(SHOP)
    common = (
        "infer",
        path,
        "-m",
        tmp_path / "shop.mln",
        "--schema",
        tmp_path / "shop.sql",
        "--query",
        "Churns",
    )
    assert command(*common, "--json").json["atoms"][1] == {
        "predicate": "Churns",
        "arguments": ["3"],
        "probability": 0,
    }
    assert [atom["truth"] for atom in command(*common, "--map", "--json").json["atoms"]] == [
        True,
        False,
        False,
    ]
    assert command(*common, "--to-table", "scores", "-o", tmp_path / "scores.csv").status == 0
    assert command(*common, "--to-table", "scores").status == 2
    assert (tmp_path / "scores.csv").read_text().splitlines()[2] == "3,0"
    assert connect(path).execute("SELECT customer FROM scores").fetchall() == [(2,), (3,), (5,)]


def test_a_closed_form_over_many_tables_is_logistic_regression():
    rng = np.random.default_rng(0)
    flags, weights = rng.random((60, 30)) < 0.4, rng.normal(size=60).round(3)
    model = MLN(
        "\n".join(
            [
                "thing = {0,...,29}\nQ(thing)",
                *(f"P{n}(thing)\n{w} P{n}(x) => Q(x)" for n, w in enumerate(weights)),
            ]
        )
    )
    tables = {f"P{n}": pyarrow.table({"thing": np.flatnonzero(row)}) for n, row in enumerate(flags)}
    tables["Q"] = pyarrow.table({"thing": [0]})
    with sqlmln.connect(tables, model=model) as database:
        found = {int(thing): chance for _, (thing,), chance in model.infer(database, "Q")}
        best = model.infer(database, "Q", top=1)
    expected = 1 / (1 + np.exp(-weights @ flags))
    assert found == pytest.approx(dict(enumerate(expected[1:], 1)))
    assert best.values == pytest.approx([expected[1:].max()])
