import json
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from sqlmln.errors import InputError
from sqlmln.tabular.chain import Chain, learn_chain

ROLES = {"sequence": "s", "position": "i", "label": "tag"}
OPTIONS = ["--sequence", "s", "--position", "i", "--label", "tag"]


def corpus(seed, sequences=150):
    """Tags go round in a cycle, and a word gives its tag away 70% of the time: context must do the rest."""
    rng = np.random.default_rng(seed)
    tags = (rng.integers(3, size=(sequences, 1)) + np.cumsum(rng.random((sequences, 12)) < 0.97, axis=1)) % 3
    words = np.where(rng.random(tags.shape) < 0.55, tags, rng.integers(3, size=tags.shape))
    s, i = np.indices(tags.shape).reshape(2, -1)
    return pd.DataFrame(
        {"s": s, "i": i, "word": [f"w{w}" for w in words.flat], "tag": ["ABC"[t] for t in tags.flat]}
    )


@pytest.fixture(scope="module")
def chain():
    return learn_chain(corpus(0), **ROLES, method="crf")


@pytest.mark.parametrize("method", ["perceptron", "crf"])
@pytest.mark.parametrize("unlabelled", [0, 0.4])
def test_context_is_learned_and_probabilities_are_calibrated(method, unlabelled):
    train = corpus(0, 400)
    train.loc[np.random.default_rng(0).random(len(train)) < unlabelled, "tag"] = None
    tagging = learn_chain(train, **ROLES, method=method).tag(corpus(1))
    assert tagging.accuracy > 0.86
    assert tagging.to_pandas()["probability"].mean() == pytest.approx(tagging.accuracy, abs=0.06)


def test_rows_come_back_in_the_order_given(chain):
    test = corpus(1)
    shuffled = test.sample(frac=1, random_state=0)
    tagged = chain.tag(shuffled.drop(columns="tag"))
    assert tagged.accuracy is None and "accuracy" not in tagged.to_dict()
    assert tagged.values == np.array(chain.tag(test).values)[shuffled.index].tolist()
    assert tagged.to_pandas()["s"].tolist() == shuffled["s"].tolist()
    assert chain.marginals(shuffled) == pytest.approx(chain.marginals(test)[shuffled.index])


@pytest.mark.parametrize(
    "spell", [str, lambda i: str(i / 2), lambda i: f"2024-1-{i + 1} 9:00:00", lambda i: f"{i}:30:00"]
)
def test_text_positions_sort_as_what_they_spell(chain, spell):
    test = corpus(1, 20)
    assert chain.tag(test.assign(i=test["i"].map(spell))).values == chain.tag(test).values


def test_new_and_missing_values_get_a_prediction(chain):
    test = pd.DataFrame(
        {"s": "x", "i": range(4), "word": ["w0", "new", None, "w0"], "tag": ["A", "B", None, "Z"]}
    )
    tagging = chain.tag(test)
    assert tagging.values == ["A", "B", "C", "A"]
    assert tagging.accuracy == pytest.approx(2 / 3)


def test_a_table_with_no_features_learns_transitions():
    train = pd.DataFrame({"s": np.repeat(range(9), 3), "i": [0, 1, 2] * 9, "tag": list("XYZ") * 9})
    assert learn_chain(train, **ROLES).tag(train[["s", "i"]]).values == list("XYZ") * 9


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"i": 1}, "Two rows have s 0 and i 1"),
        ({"s": None}, "Column s is empty"),
        ({"i": "3/1/2024"}, "no clear order"),
        ({"tag": None}, "nothing to learn"),
    ],
)
def test_bad_tables_are_refused(change, message):
    with pytest.raises(InputError, match=message):
        learn_chain(corpus(0, 1).assign(**change), **ROLES)


def test_a_stored_chain_is_the_same_and_a_damaged_one_is_refused(chain, tmp_path):
    path = tmp_path / "chain.json"
    chain.write(path)
    assert np.array_equal(Chain.read(path).marginals(corpus(1)), chain.marginals(corpus(1)))
    assert repr(Chain.read(path)) == repr(chain)
    stored = json.loads(path.read_text())
    damages = [
        {"labels": [7] * len(stored["labels"])},
        {"weights": [1.0]},
        {"format": "other"},
        {"version": 2},
    ]
    for damage in damages:
        path.write_text(json.dumps(stored | damage))
        with pytest.raises(InputError, match=r"damaged|later release"):
            Chain.read(path)


def test_commands(command, tmp_path):
    data, model, tags = tmp_path / "tokens.csv", tmp_path / "chain.json", tmp_path / "tags.csv"
    corpus(0).to_csv(data, index=False)
    learned = command("chain", "learn", data, *OPTIONS, "--iterations", 5, "-o", model, "--json").json
    assert learned["features"] > 16 and learned["iterations"] == 5
    accuracy = command("chain", "tag", "-m", model, data, "-o", tags, "--json").json["accuracy"]
    assert accuracy == (pd.read_csv(tags)["tag"] == corpus(0)["tag"]).mean() > 0.8
    assert "also an input" in command("chain", "learn", data, *OPTIONS, "-o", data).err
    assert "Did you mean tag?" in command("chain", "learn", data, *OPTIONS, "--label", "tags").err


def test_the_example_runs(capsys):
    runpy.run_path(str(Path(__file__).parents[3] / "examples/tagger.py"))
    assert float(capsys.readouterr().out.split("Accuracy: ")[1].split("%")[0]) > 80
