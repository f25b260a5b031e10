import itertools

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from sqlmln.errors import InputError
from sqlmln.tabular.bayesnet import learn_bayesnet
from sqlmln.tabular.bayesnet.dag import equivalence_class, find_cycle
from sqlmln.tabular.bayesnet.orders import Menu
from tests.tabular.bayesnet.oracle import best_score, family_score, random_network

SEARCHES = ["auto", "hill-climb", "anneal"]


def parents_of(network, child):
    return {parent for parent, own in network.arcs if own == child}


def coins(count, rows=3000):
    return pd.DataFrame(np.random.default_rng(0).integers(0, 2, (rows, count))).add_prefix("c")


@pytest.mark.parametrize(("seed", "kind"), [(0, "bdeu"), (1, "bdeu"), (2, "k2"), (3, "bic")])
def test_auto_finds_the_best_of_all_networks(seed, kind):
    rows = random_network(7, seed, most_parents=3).sample(600)
    assert learn_bayesnet(rows, score=kind).score == pytest.approx(best_score(rows.to_pydict(), kind))


def test_no_change_of_one_arc_improves_on_hill_climbing():
    rows = random_network(6, 5, most_parents=3).sample(800)
    network, columns = learn_bayesnet(rows, search="hill-climb"), rows.to_pydict()

    def total(arcs):
        dag = [tuple(int(parent[1:]) for parent, own in arcs if own == child) for child in columns]
        scores = (family_score(columns, f"c{i}", [f"c{p}" for p in own]) for i, own in enumerate(dag))
        return -np.inf if find_cycle(dag) else sum(scores)

    arcs = set(network.arcs)
    assert total(arcs) == pytest.approx(network.score)
    for arc in itertools.permutations(columns, 2):
        assert max(total(arcs ^ {arc}), total(arcs - {arc} | {arc[::-1]})) < network.score + 1e-5


def test_the_stronger_searches_escape_where_hill_climbing_stops():
    truth = random_network(25, 1, most_parents=3)
    rows = truth.sample(20_000)
    auto, climbed, annealed = (learn_bayesnet(rows, search=search) for search in SEARCHES)
    assert auto.score >= learn_bayesnet(rows, start=truth, search="none").score - 1e-6
    assert min(auto.score, annealed.score) > climbed.score + 50
    assert auto.distance(truth) < climbed.distance(truth) / 2
    assert learn_bayesnet(rows).arcs == auto.arcs


def test_annealing_visits_orders_in_proportion_to_their_posterior():
    sets = [{(): 0.0, (1,): 1.0, (1, 2): 1.5}, {(): 0.0, (2,): 0.5, (0,): 0.8}, {(0,): 0.7, (): 0.0}]
    expected = {}
    for order in itertools.permutations(range(3)):
        fits = [[own for own in sets[i] if set(own) <= set(order[: order.index(i)])] for i in range(3)]
        dag = tuple(max(fits[i], key=sets[i].get) for i in range(3))
        expected[dag] = expected.get(dag, 0) + np.exp(sum(sets[i][own] for i, own in enumerate(dag)))
    menu, rng = Menu.of(sets), np.random.default_rng(0)
    drawn = [tuple(menu.anneal([0, 1, 2], np.ones(10), rng)) for _ in range(5000)]
    for dag, weight in expected.items():
        assert drawn.count(dag) / 5000 == pytest.approx(weight / sum(expected.values()), abs=0.025)


@pytest.mark.parametrize("order", list(itertools.permutations(["c0", "c1", "product"])))
def test_a_product_has_both_factors_as_parents(order):
    frame = coins(2).assign(product=lambda rows: rows.c0 * rows.c1)
    assert set(learn_bayesnet(frame[list(order)]).arcs) == {("c0", "product"), ("c1", "product")}


@pytest.mark.parametrize("group", [["c3", "c40"], ["c3", "c17", "c40"]])
def test_a_noisy_parity_is_found_among_many_columns(group):
    frame = coins(60)
    frame["odd"] = (frame[group].sum(axis=1) + (np.random.default_rng(1).random(3000) < 0.1)) % 2
    network = learn_bayesnet(frame)
    assert any(parents_of(network, child) | {child} == {*group, "odd"} for child in (*group, "odd"))


def test_a_sum_of_many_valued_columns_is_found():
    frame = pd.DataFrame(np.random.default_rng(0).integers(0, 12, (5000, 12))).add_prefix("c")
    network = learn_bayesnet(frame.assign(c0=(frame.c4 + frame.c9) % 12))
    assert len(network.arcs) == 2 and set().union(*network.arcs) == {"c0", "c4", "c9"}


def test_rows_with_missing_values_are_all_used():
    truth = random_network(20, 2)
    whole = truth.sample(10_000).to_pandas()
    frame = whole.mask(np.random.default_rng(1).random(whole.shape) < 0.3)
    assert len(frame.dropna()) < 20
    network = learn_bayesnet(frame)
    assert network.distance(truth) <= learn_bayesnet(whole).distance(truth) + 2
    assert "filled by EM" in repr(network)


def test_em_corrects_for_values_that_are_missing_at_random():
    frame = coins(1, 20_000)
    frame["copy"] = (frame.c0 == 1) ^ (np.random.default_rng(1).random(20_000) < 0.1)
    frame["copy"] = frame["copy"].mask((frame.c0 == 1) & (np.random.default_rng(2).random(20_000) < 0.6))
    assert frame["copy"].mean() < 0.35
    assert learn_bayesnet(frame).query("copy")["copy"]["true"] == pytest.approx(0.5, abs=0.015)


@pytest.mark.parametrize("search", SEARCHES)
def test_constraints_hold(search):
    rows = random_network(10, 3, most_parents=3).sample(3000)
    free = learn_bayesnet(rows).arcs
    required, forbidden = [("c1", "c2"), ("c2", "c3")], [free[-1], ("c0", "*")]
    network = learn_bayesnet(rows, search=search, required=required, forbidden=forbidden, max_parents=2)
    assert set(required) <= set(network.arcs) and free[-1] not in network.arcs
    assert all(parent != "c0" for parent, _ in network.arcs)
    assert max(map(len, network.parents)) == 2 and not find_cycle(network.parents)


@pytest.mark.parametrize("search", SEARCHES)
def test_the_penalty_holds_the_search_near_the_prior_network(search):
    rows, prior = random_network(6, 4).sample(1000), [("c0", "c1"), ("c4", "c1")]
    assert learn_bayesnet(rows, search=search, start=prior, penalty=1e4).arcs == prior
    network = learn_bayesnet(rows, search=search, start=prior, penalty=3)
    fit = learn_bayesnet(rows, search="none", start=network).score
    assert network.score == pytest.approx(fit - 3 * len(set(prior) ^ set(network.arcs)))
    assert network.arcs != prior


def test_odd_columns_do_no_harm():
    frame = coins(1).assign(same="x", empty=None, size=lambda rows: rows.c0 + np.arange(3000) / 3000)
    network = learn_bayesnet(frame)
    assert {frozenset(arc) for arc in network.arcs} == {frozenset(("c0", "size"))}
    assert "only NULL: empty" in repr(network) and "Binned at quantiles: size" in repr(network)
    assert learn_bayesnet(frame[["c0"]].head(1)).score == pytest.approx(0)


def test_a_time_limit_gives_the_best_so_far():
    network = learn_bayesnet(coins(5), start=["c0 -> c1"], time_limit=1e-9)
    assert network.arcs == [("c0", "c1")] and "time limit" in repr(network)


def test_equivalence_classes_join_the_networks_with_one_skeleton_and_the_same_colliders():
    classes, pairs = {}, list(itertools.combinations(range(4), 2))
    for kinds in itertools.product((0, 1, -1), repeat=len(pairs)):
        arcs = {pair[::kind] for pair, kind in zip(pairs, kinds, strict=True) if kind}
        dag = [tuple(parent for parent, own in arcs if own == child) for child in range(4)]
        if not find_cycle(dag):
            skeleton = frozenset(map(frozenset, arcs))
            couples = [(frozenset(two), i) for i in range(4) for two in itertools.combinations(dag[i], 2)]
            colliders = frozenset(couple for couple in couples if couple[0] not in skeleton)
            classes.setdefault((skeleton, colliders), []).append((dag, arcs))
    for members in classes.values():
        union = set().union(*(arcs for _, arcs in members))
        assert all(equivalence_class(dag) == union for dag, _ in members)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"search": "hillclimb"}, "Did you mean hill-climb"),
        ({"ess": 0}, "equivalent sample size"),
        ({"penalty": -1}, "penalty"),
        ({"required": ["c0->c1", "c1->c0"]}, "cycle: c0 -> c1 -> c0"),
        ({"required": ["c0->c1"], "forbidden": ["*->c1"]}, "both required and forbidden"),
        ({"required": ["c0->c1"], "max_parents": 0}, "over the limit"),
        ({"required": ["c0"]}, "not an arc"),
        ({"start": [("c0", "c9")]}, "no column c9"),
    ],
)
def test_mistakes_are_explained(options, message):
    with pytest.raises(InputError, match=message):
        learn_bayesnet(coins(3, 10), **options)


def test_a_wide_table_gets_few_chance_arcs_and_its_plain_score():
    rng = np.random.default_rng(0)
    columns = {f"c{i}": rng.integers(2, size=1000) for i in range(150)}
    rows = pa.table(columns | {"echo": columns["c0"] ^ (rng.random(1000) < 0.3)})
    network = learn_bayesnet(rows)
    assert {"c0", "echo"} in map(set, network.arcs)
    assert len(network.arcs) <= 4 < 20 < len(learn_bayesnet(rows, penalty=0).arcs)
    assert network.score == pytest.approx(learn_bayesnet(rows, start=network, search="none", penalty=0).score)


def test_parents_do_not_merely_tell_the_rows_apart():
    rng = np.random.default_rng(0)
    sizes = {"day": 70, "a": 5, "b": 5, "c": 4, "d": 4, "e": 3}
    network = learn_bayesnet(
        pd.DataFrame({name: rng.integers(size, size=120) for name, size in sizes.items()})
    )
    assert max(table.size // table.shape[-1] for table in network.probabilities) <= 120
