import itertools
import math

import numpy as np
import pandas as pd
import pytest

from sqlmln.tabular.bayesnet import learn_bayesnet
from sqlmln.tabular.bayesnet.counting import Rows
from sqlmln.tabular.bayesnet.rules import make_rules
from sqlmln.tabular.bayesnet.scores import Scorer
from sqlmln.tabular.table import read_table
from tests.tabular.bayesnet.oracle import family_score


@pytest.fixture(scope="module")
def frame():
    """Skewed, so that rows repeat and cells are empty, with both small and large families."""
    rng = np.random.default_rng(0)
    columns = {f"c{size}": (rng.random(3000) ** 6 * size).astype(int) for size in (2, 3, 5, 24, 40)}
    return pd.DataFrame(columns | {"sum": (columns["c2"] + columns["c3"]) % 3}).astype(str)


def scorer_of(frame, kind, ess):
    table = read_table(frame)
    rules, _ = make_rules(table.coding, (), (), (), 0, None)
    return Scorer(Rows.of(table.codes.T, table.counts, np.array(table.coding.sizes)), kind, ess, rules)


def families():
    sets = [own for size in range(4) for own in itertools.combinations(range(6), size)]
    return [(child, own) for child in range(6) for own in sets if child not in own]


@pytest.mark.parametrize(("kind", "ess"), [("bdeu", 1), ("bdeu", 50), ("k2", 1), ("bic", 1)])
def test_family_scores_equal_their_definition(frame, kind, ess):
    columns, scorer = dict(enumerate(frame.to_dict("list").values())), scorer_of(frame, kind, ess)
    expected = [family_score(columns, *family, kind, ess) for family in families()]
    assert scorer.many(families()) == pytest.approx(expected, abs=1e-7)
    toggled = [family_score(columns, 5, {1, 2} ^ {other}, kind, ess) for other in range(5)]
    assert scorer.toggles([(5, (1, 2))])[0] == pytest.approx([*toggled, -np.inf], abs=1e-7)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("kind", ["bdeu", "k2", "bic"])
def test_family_scores_equal_pgmpys(frame, kind):
    scores = pytest.importorskip("pgmpy.structure_score", reason="pgmpy is not installed")
    peer = scores.BDeu(frame, 3) if kind == "bdeu" else {"k2": scores.K2, "bic": scores.BIC}[kind](frame)
    names, chosen = list(frame.columns), families()[::5]
    expected = [peer.local_score(names[child], tuple(names[i] for i in own)) for child, own in chosen]
    if kind == "k2":
        # pgmpy 1.1 adds log Γ(values) for each configuration of the parents without rows, where K2 has 0.
        for place, (child, own) in enumerate(chosen):
            parents = frame.iloc[:, list(own)]
            empty = parents.nunique().prod() - len(parents.drop_duplicates()) if own else 0
            expected[place] -= empty * math.lgamma(frame[names[child]].nunique())
    assert scorer_of(frame, kind, 3).many(chosen) == pytest.approx(expected, abs=1e-6)


def test_tables_are_posterior_means():
    frame = pd.DataFrame({"a": list("xxxy"), "b": list("ppqq")})
    network = learn_bayesnet(frame, start=[("a", "b")], search="none", ess=4)
    assert network.tables["b"].probabilities == pytest.approx(np.array([[3 / 5, 2 / 5], [1 / 3, 2 / 3]]))
    assert network.tables["a"].to_dict()["rows"] == [{"given": [], "probabilities": [5 / 8, 3 / 8]}]
