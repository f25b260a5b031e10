"""What the three kinds of model have in common."""

import json
import re
from contextlib import suppress
from io import BytesIO

import numpy as np
import pandas as pd
import pytest

from sqlmln.errors import InputError
from sqlmln.tabular.bayesnet import BayesNet, learn_bayesnet
from sqlmln.tabular.chain import Chain, learn_chain
from sqlmln.tabular.markovnet import MarkovNet, learn_markovnet
from tests.tabular.bayesnet.test_bif import FOREIGN

SIZES = np.random.default_rng(0).random(120)
ROWS = pd.DataFrame({"size": SIZES, "$x^$": np.where(SIZES > 0.6, "big", "small")})
TOKENS = ROWS.assign(s=np.arange(120) // 4, i=np.arange(120) % 4)
ROLES = {"sequence": "s", "position": "i", "label": "$x^$"}
ODD_VALUES = [None, -1, 0, 1.5, 1e308, 10**30, float("nan"), "", "size", [], [[]], [1], {}, {"a": 1}]
ODD_WORDS = ["", "0", "-1", "1e999", "nan", "9" * 5000, "é", *'{}()[];,|"=', "/*", "table", "default"]


def test_a_bayes_net_is_plotted_with_parents_above_children():
    network = learn_bayesnet(ROWS, required=["size -> $x^$"])
    figure = network.plot()
    figure.savefig(BytesIO())
    (axes,) = figure.axes
    heights = {text.get_text(): axes.transData.transform(text.get_position())[1] for text in axes.texts}
    assert heights["size"] > heights["$x^$"]


def test_weights_are_plotted_with_their_features():
    network = learn_markovnet(ROWS, features=[{"$x^$": "big"}])
    for model, label in (network, r"\$x\^\$=big"), (learn_chain(TOKENS, **ROLES), "size=.* → (big|small)"):
        figure = model.plot()
        figure.savefig(BytesIO())
        assert re.fullmatch(label, figure.axes[0].get_yticklabels()[0].get_text())
        assert figure.axes[0].lines[0].get_xdata()[0] in model.weights


@pytest.mark.parametrize("ours", [True, False])
def test_a_damaged_bif_file_is_refused_or_is_a_network(ours, tmp_path):
    rng, path, read = np.random.default_rng(0), tmp_path / "net.bif", 0
    learn_bayesnet(ROWS).write(path)
    words = re.findall(r"[\w.]+|\s+|.", path.read_text() if ours else FOREIGN)
    for _ in range(1500):
        damaged, choices = list(words), (ODD_WORDS, words)[rng.integers(2)]
        for place in rng.integers(len(words), size=rng.integers(1, 3)):
            damaged[place] = choices[rng.integers(len(choices))]
        path.write_text("".join(damaged), encoding="utf-8")
        with suppress(InputError):
            network = BayesNet.read(path)
            assert all(np.allclose(table.sum(-1), 1) for table in network.probabilities)
            assert json.dumps(network.to_dict(), allow_nan=False) and network.sample(2).num_rows == 2
            read += 1
    assert 50 < read < 1000


def damages(stored):
    """Copies of a JSON value, each with one part replaced."""
    yield from ODD_VALUES
    if isinstance(stored, dict):
        for key, part in stored.items():
            yield from (stored | {key: other} for other in damages(part))
    elif isinstance(stored, list) and stored:
        yield from (stored[1:], stored[::-1], [stored[-1], *stored[1:]])
        yield from ([other, *stored[1:]] for other in damages(stored[0]))


@pytest.mark.parametrize("kind", [MarkovNet, Chain])
def test_a_damaged_model_file_is_refused_or_is_a_model(kind, tmp_path):
    path, refused = tmp_path / "model.json", 0
    (learn_chain(TOKENS, **ROLES) if kind is Chain else learn_markovnet(ROWS)).write(path)
    for damaged in damages(json.loads(path.read_text())):
        path.write_text(json.dumps(damaged))
        try:
            model = kind.read(path)
            result = model.tag(TOKENS) if kind is Chain else model.score(ROWS)
        except InputError:
            refused += 1
        else:
            assert str(model) and str(result) and json.dumps(result.to_dict(), allow_nan=False)
    assert refused > 100


def test_an_accent_written_apart_is_the_same_value():
    network = learn_bayesnet(ROWS.replace({"big": "caf\u00e9"}))
    assert network.query("size", {"$x^$": "cafe\u0301"}) == network.query("size", {"$x^$": "caf\u00e9"})
