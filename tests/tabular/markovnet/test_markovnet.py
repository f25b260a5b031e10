import json
from functools import partial

import numpy as np
import pytest

from sqlmln.errors import InputError
from sqlmln.infer.network import Network
from sqlmln.tabular.markovnet import MarkovNet, fit, grounded, hidden, learn, learn_markovnet, search
from tests.tabular.markovnet.oracle import SMALL, WEIGHTS, Oracle, frame, with_holes

ALL = (0, 1, 2, 3)
METHODS = ["likelihood", "pseudo-likelihood"]
DATA = SMALL.sample(WEIGHTS, 20_000, 0)


@pytest.fixture(scope="module")
def network():
    return learn_markovnet(frame(DATA), features=SMALL.given())


@pytest.fixture(params=["listed", "graph"])
def inference(request, monkeypatch):
    if request.param == "graph":
        monkeypatch.setattr(hidden, "MOST_COMPLETIONS", 1)


def conjunctions(network):
    return {tuple(column for column, _ in feature) for feature in network.features if len(feature) > 1}


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("missing", [0, 0.3])
def test_planted_weights_are_recovered(method, missing, inference):
    learned = learn_markovnet(frame(with_holes(DATA, missing)), features=SMALL.given(), method=method)
    assert learned.training.converged and learned.training.rows == len(DATA)
    assert learned.weights == pytest.approx(WEIGHTS, abs=0.15)


def test_sampled_likelihood_comes_near_the_exact_optimum(monkeypatch):
    exact = learn_markovnet(frame(DATA[:2000]), features=SMALL.given())
    monkeypatch.setattr(hidden, "MOST_COMPLETIONS", 1)
    monkeypatch.setattr(grounded, "Network", partial(Network, table_limit=2))
    sampled = learn_markovnet(frame(DATA[:2000]), features=SMALL.given(), method="likelihood")
    assert sampled.training.method == "sampled likelihood" and sampled.training.converged
    assert sampled.weights == pytest.approx(exact.weights, abs=0.08)
    assert sampled.score(frame(DATA[:100])).log_likelihood is None
    assert learn_markovnet(frame(DATA[:2000]), features=SMALL.given()).training.method == "pseudo-likelihood"


def test_conditional_likelihood_ignores_how_the_inputs_are_distributed():
    biased = DATA[(DATA[:, 0] == 1) | (np.arange(len(DATA)) % 3 == 0)]
    learned = learn_markovnet(frame(biased), features=SMALL.given(), targets=["x1", "x3"])
    assert learned.weights == pytest.approx([0, *WEIGHTS[1:]], abs=0.15)
    expected = SMALL.log_likelihood(learned.weights, DATA[:50], (1, 3)) / 50
    assert learned.score(frame(DATA[:50])).log_likelihood == pytest.approx(expected)
    with pytest.raises(InputError, match="doesn't model column x0"):
        learned.query("x0")


def test_scores_equal_enumeration(network, inference):
    rows = with_holes(DATA[:60], 0.2)
    score = network.score(frame(rows))
    assert score.log_likelihood == pytest.approx(SMALL.log_likelihood(network.weights, rows, ALL) / 60)
    assert score.pseudo_log_likelihood == pytest.approx(
        SMALL.pseudo_log_likelihood(network.weights, rows, ALL) / 60
    )


@pytest.mark.parametrize("column", [0, 3])
def test_predictions_equal_enumeration_and_a_new_value_counts_as_missing(network, inference, column):
    rows = with_holes(DATA[:40], 0.3)
    test = frame(rows).fillna({"x1": 9}).assign(id=range(40))
    prediction = network.predict(test.drop(columns=f"x{column}"), f"x{column}")
    rows[:, column] = 1
    expected = [np.exp(SMALL.log_likelihood(network.weights, [row], [column])) for row in rows]
    assert prediction.probabilities[:, 1] == pytest.approx(expected)
    assert prediction.to_pandas()["id"].tolist() == list(range(40))
    assert "never saw" in repr(network.score(test))


def test_a_query_equals_enumeration(network, inference):
    expected = np.exp(SMALL.log_likelihood(network.weights, [np.array([-1, 2, -1, 3])], [3]))
    assert network.query("x3", {"x1": 2})["x3"]["3"] == pytest.approx(expected)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("missing", [0, 0.15])
def test_search_finds_a_model_as_good_as_the_planted_one(method, missing, network):
    found, test = (
        learn_markovnet(frame(with_holes(DATA, missing)), method=method),
        frame(SMALL.sample(WEIGHTS, 20_000, 1)),
    )
    assert len(found.features) <= 16
    assert found.score(test).log_likelihood > network.score(test).log_likelihood - 0.002


@pytest.mark.parametrize("method", METHODS)
def test_search_finds_a_parity_and_little_in_noise(method):
    rows = np.random.default_rng(0).integers(2, size=(3000, 8))
    assert len(conjunctions(learn_markovnet(frame(rows), method=method))) <= 2
    rows[:, 2] = rows[:, 0] ^ rows[:, 1]
    parity = learn_markovnet(frame(rows), method=method)
    assert parity.query("x2", {"x0": 1, "x1": 0})["x2"]["1"] > 0.97


def test_a_wide_table_is_searched_by_pseudo_likelihood_on_a_sample(monkeypatch):
    monkeypatch.setattr(learn, "_MOST_CELLS", 100_000)
    rng = np.random.default_rng(0)
    rows = np.cumsum(rng.random((4000, 24)) < 0.2, axis=1) % 2
    found = learn_markovnet(frame(rows))
    assert conjunctions(found) >= {(i, i + 1) for i in range(23)}
    assert found.training.rows == 4000 and "a random" in repr(found)
    assert found.score(frame(rows)).log_likelihood == pytest.approx(
        24 * (0.2 * np.log(0.2) + 0.8 * np.log(0.8)), abs=0.1
    )


def test_a_conditional_search_joins_only_the_target():
    found = learn_markovnet(frame(DATA), targets="x0")
    assert conjunctions(found) == {(0, 1), (0, 3)}


def test_a_thinned_curvature_still_reaches_the_exact_optimum():
    oracle = Oracle((2,) * 13, [((i, 1),) for i in range(13)] + [((i, 1), (i + 1, 1)) for i in range(12)])
    rows = oracle.sample(np.random.default_rng(0).normal(size=25), 500, 0)
    learned = learn_markovnet(frame(rows), features=oracle.given(), prior_sd=3)
    odds = np.exp(oracle.truth @ learned.weights)
    observed = oracle.truth[rows @ 2 ** np.arange(12, -1, -1)].sum(axis=0)
    assert observed - 500 * odds @ oracle.truth / odds.sum() == pytest.approx(learned.weights / 9, abs=1e-2)


@pytest.mark.parametrize("method", METHODS)
def test_constant_and_empty_columns_do_no_harm(method):
    table = frame(DATA[:500]).assign(same="a", nothing=None)
    plain = learn_markovnet(frame(DATA[:500]), method=method).score(table).log_likelihood
    assert learn_markovnet(table, method=method).score(table).log_likelihood == pytest.approx(plain)
    assert learn_markovnet(table[["same"]], method=method).score(table).log_likelihood == 0


def test_ctrl_c_and_the_time_limit_leave_a_model(monkeypatch):
    late = learn_markovnet(frame(DATA), time_limit=1e-9)
    assert not late.training.converged and "time limit" in repr(late)

    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(search, "select", interrupt)
    assert "interrupted" in repr(learn_markovnet(frame(DATA)))


def test_a_stored_network_is_the_same(network, tmp_path):
    network.write(tmp_path / "net.json")
    assert MarkovNet.read(tmp_path / "net.json").to_dict() == network.to_dict()
    (tmp_path / "net.json").write_text('{"format": "sqlmln markovnet", "version": 1}')
    with pytest.raises(InputError, match="damaged"):
        MarkovNet.read(tmp_path / "net.json")


def test_commands_and_feature_files(command, tmp_path):
    data, model, features = tmp_path / "rows.csv", tmp_path / "net.json", tmp_path / "features"
    frame(DATA[:2000]).to_csv(data, index=False)
    found = command("markovnet", "learn", data, "-o", model, "--json").json["features"]
    assert command("markovnet", "score", "-m", model, data, "--json").json["log_likelihood"] > -3.8
    assert (
        command("markovnet", "predict", "-m", model, data, "--column", "x0", "--json").json["accuracy"] > 0.55
    )

    conditions = [feature["conditions"] for feature in found]
    lines = "\n".join(" ^ ".join(map(" = ".join, each.items())) for each in conditions)
    for text in (model.read_text(), json.dumps(conditions), f"# found\n\n{lines}", lines.replace(" ^", ",")):
        features.write_text(text)
        again = command("markovnet", "learn", data, "--features", features, "--json").json["features"]
        assert [feature["conditions"] for feature in again] == conditions
    for text, message in [
        ("x0=1\nx1=7", ":2: Column x1 has no value 7"),
        ("x0", "not a feature"),
        ("[1", "not JSON"),
    ]:
        features.write_text(text)
        run = command("markovnet", "learn", data, "--features", features)
        assert run.status == 2 and message in run.err


@pytest.mark.parametrize("targets", [0, 2])
@pytest.mark.parametrize("missing", [0, 0.3])
def test_an_estimated_curvature_reaches_the_same_optimum(targets, missing, monkeypatch):
    rows = frame(with_holes(DATA[:2000], missing))
    fitted = partial(learn_markovnet, rows, features=SMALL.given(), targets=list(rows.columns)[:targets])
    exact = fitted()
    monkeypatch.setattr(hidden, "MOST_COMPLETIONS", 1)
    monkeypatch.setattr(fit, "_MOST_GRAPH_CURVATURES", 0)
    estimated = fitted()
    assert estimated.training.converged
    assert estimated.weights == pytest.approx(exact.weights, abs=1e-3)
