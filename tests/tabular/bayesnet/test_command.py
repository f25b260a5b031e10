import pytest

from sqlmln.tabular.bayesnet import learn_bayesnet
from tests.tabular.bayesnet.oracle import posterior, random_network


def test_sample_learn_query_predict_and_draw(command, tmp_path):
    truth, model, rows = random_network(5, 0), tmp_path / "net.bif", tmp_path / "rows.csv"
    truth.write(model)
    answer = command("bayesnet", "query", "-m", model, "c0", "--given", "c1=v1", "--json").json
    assert list(answer["probabilities"]["c0"].values()) == pytest.approx(posterior(truth, 0, {1: 1}))
    assert command("bayesnet", "sample", "-m", model, "--rows", 2000, "-o", rows).status == 0

    learned = command("bayesnet", "learn", rows, "--score", "k2", "-o", model, "--json").json
    network = learn_bayesnet(truth.sample(2000), score="k2")
    assert learned["arcs"] == [list(arc) for arc in network.arcs]
    assert learned["score"] == pytest.approx(network.score)

    out = tmp_path / "predicted.csv"
    predicted = command("bayesnet", "predict", "-m", model, rows, "--column", "c2", "-o", out, "--json").json
    assert predicted["values"] == network.predict(rows, "c2").values
    assert len(out.read_text().splitlines()) == 2001
    assert command("bayesnet", "draw", "-m", model, "-o", tmp_path / "net.svg").status == 0
    assert (tmp_path / "net.svg").read_text().count("<polyline") == len(network.arcs)


def test_an_input_is_never_overwritten(command, tmp_path):
    rows = tmp_path / "rows.csv"
    rows.write_text("a,b\n0,1\n")
    run = command("bayesnet", "learn", rows, "-o", rows)
    assert run.status == 2 and "also an input" in run.err and rows.read_text() == "a,b\n0,1\n"
