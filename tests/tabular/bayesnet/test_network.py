import runpy
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from sqlmln.errors import InputError
from sqlmln.tabular.bayesnet import inference, learn_bayesnet
from sqlmln.tabular.coding import Coding
from tests.tabular.bayesnet.oracle import posterior, random_network


@pytest.mark.parametrize("seed", range(4))
def test_queries_equal_enumeration(seed):
    network = random_network(7, seed, most_parents=3)
    evidence = dict.fromkeys(range(seed), 1)
    answer = network.query(given={f"c{i}": "v1" for i in evidence})
    assert len(answer.probabilities) == 7 - seed
    for target in range(seed, 7):
        assert list(answer[f"c{target}"].values()) == pytest.approx(posterior(network, target, evidence))
    assert network.query("c6")["c6"]["v0"] == pytest.approx(posterior(network, 6, {})[0])


def test_certainties_are_exact_and_impossible_evidence_is_refused():
    network = learn_bayesnet(
        pd.DataFrame({"a": [0, 1], "b": [0, 1], "c": [0, 1]}), start=["a->b", "b->c"], search="none"
    )
    network = replace(network, probabilities=(np.array([0.3, 0.7]), np.eye(2), np.eye(2)))
    assert network.query("a", {"c": 1})["a"] == {"0": 0, "1": 1}
    for target, given in (("b", {"a": 0, "c": 1}), ("c", {"a": 0, "b": 1})):
        with pytest.raises(InputError, match="probability of 0"):
            network.query(target, given)
    with pytest.raises(InputError, match="c has no value 2"):
        network.query("a", {"c": 2})
    assert network.predict(pd.DataFrame({"a": [0, 1], "c": [1, 1]}), "b").probabilities[1] == pytest.approx(
        [0, 1]
    )


@pytest.mark.parametrize("target", [0, 3, 5])
def test_predictions_equal_enumeration_whatever_is_missing(target, monkeypatch):
    monkeypatch.setattr(inference, "_FACTORS_A_BATCH", 300)
    network = random_network(7, target, most_parents=3)
    frame = network.sample(60).to_pandas().drop(columns="c6")
    frame = frame.mask(np.random.default_rng(0).random(frame.shape) < 0.4)
    found = network.predict(frame, f"c{target}").probabilities
    for row, chances in zip(frame.to_numpy(), found, strict=True):
        evidence = {
            i: int(value[1:]) for i, value in enumerate(row) if i != target and isinstance(value, str)
        }
        assert chances == pytest.approx(posterior(network, target, evidence))


def test_a_value_that_training_never_saw_is_taken_as_unknown():
    network = learn_bayesnet(pd.DataFrame({"sky": ["grey"] * 30 + ["blue"] * 10, "wet": [1] * 30 + [0] * 10}))
    prediction = network.predict(pd.DataFrame({"id": [7, 8], "SKY": ["blue", "green"], "wet": [0, 0]}), "wet")
    assert prediction.to_pandas().drop(columns="probability").to_dict("list") == {
        "id": [7, 8],
        "wet": ["0", "1"],
    }
    assert prediction.probabilities[1, 1] == pytest.approx(network.query("wet")["wet"]["1"])
    assert prediction.accuracy == 0.5 and "taken as unknown: sky" in repr(prediction)


def test_samples_follow_the_network():
    network = random_network(5, 0)
    frame = network.sample(50_000, seed=3).to_pandas()
    shares = frame.c1[frame.c2 == "v0"].value_counts(normalize=True, sort=False)
    assert shares.to_numpy() == pytest.approx(posterior(network, 1, {2: 0}), abs=0.015)


def test_a_drawing_has_every_column_and_arc_and_names_stay_text(tmp_path):
    network = random_network(12, 0, most_parents=3)
    columns = [replace(column, name=f'<b>"{column.name}&') for column in network.coding.columns]
    network = replace(network, coding=Coding(tuple(columns)))
    network.draw(tmp_path / "net.svg")
    picture = ElementTree.parse(tmp_path / "net.svg")
    labels = {label.text: float(label.get("y")) for label in picture.findall("{*}text")}
    assert tuple(labels) == network.columns and len(picture.findall("{*}polyline")) == len(network.arcs)
    assert all(labels[parent] < labels[child] for parent, child in network.arcs)
    network.draw(tmp_path / "net.dot")
    assert r'0 [label="<b>\"c0&amp;"];' in (tmp_path / "net.dot").read_text()
    assert "<b>" not in network._repr_html_()


def test_the_example_recovers_its_network(capsys):
    found = runpy.run_path(str(Path(__file__).parents[3] / "examples" / "bayes_net.py"))
    assert set(found["network"].arcs) == {
        ("plan", "churned"),
        ("outage", "churned"),
        ("outage", "called_support"),
    }
    assert "probability" in capsys.readouterr().out
