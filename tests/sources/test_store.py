import pytest

from sqlmln.errors import InputError
from sqlmln.logic.formula import Constant
from sqlmln.logic.model import Model
from sqlmln.logic.parse import parse_model
from sqlmln.sources.data import Data
from tests.sources.reading import copied, singles, text_data

SMOKES, TOPIC = "Smokes(person)\n", "Topic(page, class!)\nSeen(page)\n"


def test_a_value_wins_over_unknown(tmp_path):
    sets = copied(text_data(tmp_path, "?Smokes(A)\nSmokes(A)\n?Smokes(B)\n!Smokes(B)"), SMOKES)
    assert sets == {"domain.person": singles("A", "B"), "Smokes": singles("A")}


def test_an_open_predicate_is_marked_only_while_some_atom_is_unknown(tmp_path):
    data = text_data(tmp_path, "Smokes(A)\n!Smokes(B)")
    assert "Smokes stated" not in copied(data, SMOKES, ["Smokes"])
    assert copied(data, SMOKES + "Smokes(C)", ["Smokes"])["Smokes stated"] == singles("A", "B")
    assert "Smokes stated" not in copied(data, SMOKES + "Smokes(C)")
    with pytest.raises(InputError, match="Did you mean Smokes"):
        copied(data, SMOKES, ["smoke"])


def test_a_block_with_no_value_is_unknown(tmp_path):
    assert "Topic stated" not in copied(text_data(tmp_path, "Topic(P, X)\n?Topic(P, Y)\nTopic(Q, Y)"), TOPIC)
    assert copied(text_data(tmp_path, "Topic(P, X)\nSeen(Q)"), TOPIC)["Topic stated"] == {("P", "X")}


@pytest.mark.parametrize("others", [(), ("Topic(P, Z)",)])
@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "Topic(P, X)\nTopic(O, X)\nTopic(P, Y)",
            r"db:1: Topic\(P, X\) and Topic\(P, Y\) are both true.*db:3",
        ),
        ("Topic(O, X)\n!Topic(P, X)\n!Topic(P, Y)", r"db:2: Topic\(P, X\) .* no possible value"),
        ("Seen(P)", "no possible value.*class"),
    ],
)
def test_impossible_blocks(tmp_path, others, text, message):
    with pytest.raises(InputError, match=message):
        copied(text_data(tmp_path, *others, text), TOPIC)


def test_a_listed_constant_gives_a_block_a_possible_value(tmp_path):
    sets = copied(text_data(tmp_path, "!Topic(P, X)"), "class = {Y}\n" + TOPIC)
    assert sets["Topic stated"] == {("P", "X")}


@pytest.mark.parametrize("formula", ["At(i) => At(i+1)", "At(i) ^ At(j) => i < j"])
@pytest.mark.parametrize("constant", ["Noon", "007", "1.5"])
def test_order_needs_integers(tmp_path, formula, constant):
    assert copied(text_data(tmp_path, "At(-3)\nAt(10)"), f"At(time)\n{formula}")["At"] == singles("-3", "10")
    with pytest.raises(InputError, match=f":2.*time has '{constant}'"):
        copied(text_data(tmp_path, f"At(1)\nAt({constant})"), f"At(time)\n{formula}")


@pytest.mark.parametrize("texts", [["Smokes(A)"], ["Smokes(A)", "Smokes(A)\nSmokes(B)"]])
def test_a_models_constants_are_in_every_world_and_in_no_other_models(tmp_path, texts):
    data = text_data(tmp_path, *texts)
    plain, known, grown = (parse_model(SMOKES + rule) for rule in ("", "Smokes(A)", "Smokes(B) v Smokes(C)"))
    store = data.store(plain.predicates)
    before = store.evidence(plain)
    assert store.evidence(known) is before
    assert store.evidence(grown).domains["person"].rows == 3 * len(texts)
    assert store.evidence(grown) is store.evidence(grown)
    assert store.evidence(plain).domains["person"] is before.domains["person"]
    assert store.evidence(grown).facts["Smokes"] is before.facts["Smokes"]
    assert "C" not in store.constants("person") and store.constants("person", grown) == ["A", "B", "C"]
    assert data.store(dict(grown.predicates)) is store


def test_codes_are_dense_and_in_order(tmp_path):
    model = parse_model(SMOKES)
    store = text_data(
        tmp_path, "Smokes(b)\nSmokes(10)\nSmokes(B)", "Smokes(9)\nSmokes(-1)\nSmokes(09)"
    ).store(model.predicates)
    texts = ["-1", "9", "10", "09", "B", "b"]
    assert store.constants("person") == list(store.decode("person", range(6))) == texts
    key = store.evidence(model).key
    assert [key(Constant(text, "person")) for text in [*texts, "New", "9"]] == [*range(7), 1]
    assert store.decode("person", [6, 0]).tolist() == ["New", "-1"]


def test_many_listed_constants(tmp_path):
    data = text_data(tmp_path, "".join(f"Smokes({number})\n" for number in range(0, 60_000, 2)))
    model = Model(parse_model(SMOKES).predicates, listed={"person": tuple(map(str, range(50_000)))})
    store = data.store(model.predicates)
    evidence = store.evidence(model)
    assert evidence.domains["person"].rows == 55_000
    assert store.decode(
        "person", [evidence.key(Constant(text, "person")) for text in ("7", "8")]
    ).tolist() == ["7", "8"]


def test_limits_are_passed_on_and_checked():
    store = Data([], memory_limit="256MiB", threads=1).store({})
    settings = "SELECT current_setting('memory_limit'), current_setting('threads')"
    # DuckDB gets 85% of the 256 MiB, and rounds down when it prints that.
    assert store.connection.execute(settings).fetchall() == [("217.5 MiB", 1)]
    with pytest.raises(InputError, match="such as 4GB"):
        Data([], memory_limit="lots").store({})
