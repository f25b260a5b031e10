import math

import numpy as np
import pyarrow
import pytest
from sklearn.linear_model import LogisticRegression

import sqlmln
from examples import social
from tests.api.conftest import EXAMPLES

PEOPLE = "Smokes(person)\nCancer(person)\n"


def test_one_query_atom_a_formula_is_logistic_regression(text_database):
    rng = np.random.default_rng(0)
    votes = rng.random((300, 4)) < 0.5
    party = rng.random(300) < 1 / (1 + np.exp(-(votes @ [2, -1, 0.5, 0] - 0.4)))
    model = "Party(rep)\n" + "".join(f"Vote{j}(rep)\nVote{j}(x) ^ Party(x)\n" for j in range(4))
    facts = [f"{'' if party[i] else '!'}Party({i})" for i in range(300)]
    facts += [f"Vote{j}({i})" for i, j in np.argwhere(votes)]
    database = text_database(model, "\n".join(facts))
    fit = sqlmln.learn_weights(database.model, database, query="Party", prior_sd=1.5)

    features = np.column_stack([votes, np.ones(300)])
    peer = LogisticRegression(C=1.5**2, fit_intercept=False, tol=1e-12, max_iter=1000).fit(features, party)
    assert fit.converged
    assert fit.weights == pytest.approx(peer.coef_[0], abs=1e-5)
    chance = peer.predict_proba(features)[:, 1]
    information = features.T * (chance * (1 - chance)) @ features + np.eye(5) / 1.5**2
    errors = [formula.standard_error for formula in fit.formulas]
    assert errors == pytest.approx(np.sqrt(np.diag(np.linalg.inv(information))), rel=1e-4)


def test_unknown_labels_are_left_out_not_read_as_false(text_database):
    facts = "Smokes(A)\nSmokes(B)\nSmokes(C)\n!Smokes(D)\n" + "".join(f"?Smokes(U{i})\n" for i in range(9))
    database = text_database("Smokes(person)", facts)
    fit = sqlmln.learn_weights(database.model, database, prior_sd=math.inf)
    assert fit.weights == pytest.approx([math.log(3)], abs=1e-5)
    assert (fit.atoms, fit.formulas[0].left_out) == (4, 9)


def test_a_template_on_a_block_learns_its_frequencies(text_database):
    faces = [1, 1, 1, 1, 2, 2, 3]
    facts = "\n".join(f"Outcome({throw}, {face})" for throw, face in enumerate(faces))
    database = text_database("Outcome(throw, face!)\nOutcome(t, +f)", facts)
    odds = np.exp(sqlmln.learn_weights(database.model, database, prior_sd=1e3).weights)
    assert odds / odds.sum() == pytest.approx([4 / 7, 2 / 7, 1 / 7], abs=1e-4)


def test_the_prior_is_centred_on_the_models_weight(text_database):
    database = text_database("Smokes(person)\n1.5 Smokes(x)", "!Smokes(A)")
    fit = sqlmln.learn_weights(database.model, database, prior_sd=0.5)
    (weight,) = fit.weights
    assert (1.5 - weight) / 0.5**2 == pytest.approx(1 / (1 + math.exp(-weight)))
    assert fit.objective == pytest.approx(-math.log1p(math.exp(weight)) - (weight - 1.5) ** 2 / 0.5)


def test_a_saved_model_scores_as_it_did(text_database, tmp_path):
    model = 'Has(page, word)\nTopic(page, class!)\nHas(p, +w) => Topic(p, +c)\n!Has(p, "a, b") v Has(p, Z).'
    worlds = 'Has(P, "a, b")\nHas(P, Z)\nTopic(P, X)\nHas(Q, it\'s)\nTopic(Q, Y)', "Has(R, 007)\nTopic(R, Y)"
    database = text_database(model, *worlds)
    fit = sqlmln.learn_weights(database.model, database, prior_sd=3)
    fit.model.write(tmp_path / "learned.mln")
    again = sqlmln.MLN.read(tmp_path / "learned.mln")
    assert again.resolve() == fit.model.resolve()
    penalty = sum(weight**2 for weight in fit.weights if weight is not None) / 18
    fresh = sqlmln.connect(sorted(tmp_path.glob("*.db")))
    assert sqlmln.score(again, fresh).pseudo_log_likelihood == pytest.approx(fit.objective + penalty)


def test_split_clauses_share_the_weight(text_database):
    database = text_database(PEOPLE + "2 Smokes(x) <=> Cancer(x)", "Smokes(A)\nCancer(A)")
    whole, split = (sqlmln.score(database.model, database, split_clauses=flag) for flag in (False, True))
    assert whole.pseudo_log_likelihood == pytest.approx(-2 * math.log1p(math.exp(-2)))
    assert split.pseudo_log_likelihood == pytest.approx(-2 * math.log1p(math.exp(-1)))


def test_balancing_divides_each_predicate_by_its_atoms(text_database):
    database = text_database("Smokes(person)\nFriends(person, person)", "Friends(A, B)\nSmokes(C)")
    result = sqlmln.score(database.model, database, balance_predicates=True)
    assert (result.pseudo_log_likelihood, result.atoms) == (pytest.approx(-2 * math.log(2)), 12)


def test_a_weight_that_cannot_matter_is_reported_with_the_reason(text_database):
    database = text_database(PEOPLE + "0.3 Smokes(x)\nCancer(x) v !Cancer(x)", "Smokes(A)\nCancer(B)")
    fit = sqlmln.learn_weights(database.model, database, query="Cancer")
    assert [one.not_learnable for one in fit.formulas] == [
        "it has no query predicate",
        "no other value of any scored atom changes its count",
        None,
    ]
    assert fit.weights[:2] == [0.3, 0]
    assert "Not learnable: it has no query predicate" in repr(fit)


def test_a_broken_hard_formula_shows_a_grounding(text_database):
    database = text_database(PEOPLE + "Smokes(x) => Cancer(x).", "Smokes(A)\nCancer(A)\nSmokes(B)")
    with pytest.raises(sqlmln.InputError, match=r"model.mln:3.*Smokes\(B\) => Cancer\(B\) is false"):
        sqlmln.learn_weights(database.model, database)


def test_a_view_narrows_what_is_learned_from():
    people = pyarrow.table({"id": range(10), "smokes": [True] * 3 + [False] * 7})
    schema = """CREATE VIEW Smokes AS SELECT id AS person, smokes AS truth FROM people;
                CREATE VIEW helper.first AS SELECT id AS person FROM people WHERE id < 4;"""
    database = sqlmln.connect({"people": people}, schema=schema)
    fit = sqlmln.learn_weights(
        sqlmln.MLN(""), database, query="Smokes", for_view="helper.first", prior_sd=math.inf
    )
    assert (fit.weights, fit.atoms) == (pytest.approx([math.log(3)], abs=1e-5), 4)


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    path = tmp_path_factory.mktemp("social") / "social.duckdb"
    social.generate(path, 60_000, 240_000, 0)
    with sqlmln.connect(path, model=EXAMPLES / "smokers.mln") as database:
        yield database


def test_billions_of_atoms_are_scored_exactly(network):
    people, friendships = network.count("Smokes(x) v !Smokes(x)"), network.count("Friends(x, y)")
    result = sqlmln.score(sqlmln.MLN("-9 Friends(x, y)"), network, query="Friends")
    assert result.atoms == people**2 > 2**31
    expected = -9 * friendships - people**2 * math.log1p(math.exp(-9))
    assert result.pseudo_log_likelihood == pytest.approx(expected, rel=1e-12)


def test_sampled_weights_approach_the_exact_ones(network):
    exact = sqlmln.learn_weights(network.model, network)
    gaps = []
    for rate in 0.01, 0.1, 0.5:
        fits = [sqlmln.learn_weights(network.model, network, sample=rate, seed=seed) for seed in range(3)]
        gaps.append(np.mean([np.abs(np.subtract(fit.weights, exact.weights)) for fit in fits]))
        for sampled, whole in zip(fits[0].formulas, exact.formulas, strict=True):
            assert sampled.standard_error > whole.standard_error
    assert gaps[0] > gaps[1] > gaps[2] > 0
    assert gaps[2] < 0.02
    assert sqlmln.learn_weights(network.model, network, sample=0.5, seed=2).weights == fits[2].weights
