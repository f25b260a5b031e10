import numpy as np
import pytest

import sqlmln
from sqlmln.api.evaluation import evaluate
from sqlmln.api.structure import learn_structure
from sqlmln.learn.structure.selection import Selection
from sqlmln.progress import Deadline
from tests.learn.structure import planted
from tests.learn.structure.planted import CHAIN, CONSTANT, NOT_HORN, RECURSIVE, RULES, clauses, learned

SHORT = {"query": "Leaves", "max_literals": 3}


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    with planted.connect(tmp_path_factory.mktemp("planted"), 7) as opened:
        yield opened


@pytest.fixture(scope="module")
def fit(database):
    return learn_structure(database, **SHORT)


@pytest.mark.parametrize("seed", range(5))
def test_each_search_recovers_the_planted_rules(tmp_path, seed):
    with planted.connect(tmp_path, seed) as database:
        for search in "beam", "shortest-first":
            fit = learn_structure(database, query="Leaves", search=search, max_literals=4 if seed else 5)
            assert learned(fit, database) == clauses(RULES, database.predicates), fit
            assert all(one.weight > 0 for one in fit.formulas[1:])


@pytest.mark.parametrize("seed", range(3))
def test_pure_noise_gives_the_unit_model_and_a_note(tmp_path, seed):
    with planted.connect(tmp_path, seed, people=1000, strength=0, recursion=0) as database:
        fit = learn_structure(database, query="Leaves")
    assert [one.formula for one in fit.formulas] == ["Leaves(p)"]
    assert any("no clause worth adding" in note for note in fit.notes)


def test_pure_noise_adds_nothing_when_all_predicates_are_scored(tmp_path):
    rng = np.random.default_rng(0)
    facts = [f"{name}(P{one})" for name in "ABCDEF" for one in np.flatnonzero(rng.random(150) < 0.4)]
    facts += [f"Link(P{one}, P{other})" for one, other in np.argwhere(rng.random((150, 150)) < 0.02)]
    (tmp_path / "noise.db").write_text("\n".join(facts))
    model = sqlmln.MLN("\n".join([*(f"{name}(person)" for name in "ABCDEF"), "Link(person, person)"]))
    with sqlmln.connect(tmp_path / "noise.db", model=model) as database:
        assert len(learn_structure(database, max_literals=3).formulas) == 7


def test_the_recursive_rule_improves_inference_on_new_data(tmp_path, database, fit):
    assert clauses([RECURSIVE], database.predicates) <= learned(fit, database)
    plain = sqlmln.MLN("\n".join([CONSTANT, NOT_HORN, CHAIN]))
    without = sqlmln.learn_weights(plain, database, query="Leaves")
    with planted.connect(tmp_path, 8) as new:
        with_it, without_it = (evaluate(one.model, new, query="Leaves") for one in (fit, without))
    assert with_it.conditional_log_likelihood > without_it.conditional_log_likelihood + 0.005


def test_a_recursive_rule_that_is_useless_with_the_query_hidden_is_set_aside(tmp_path):
    for world in range(3):
        rng = np.random.default_rng(world)
        group = rng.integers(8, size=24)
        tag = np.where(rng.random(24) < 0.8, group, rng.integers(8, size=24))
        facts = [f"Same(R{one}, R{other})" for one, other in np.argwhere(group[:, None] == group)]
        facts += [f"Tag(R{one}, T{world}_{value})" for one, value in enumerate(tag)]
        (tmp_path / f"{world}.db").write_text("\n".join(facts))
    model = sqlmln.MLN("Same(record, record)\nTag(record, tag)")
    with sqlmln.connect(sorted(tmp_path.iterdir()), model=model) as database:
        fit = learn_structure(database, query="Same", max_literals=3)
        rules, predicates = learned(fit, database), database.predicates
    assert clauses(["Tag(a, t) ^ Tag(b, t) => Same(a, b)"], predicates) <= rules, fit
    assert not clauses(["Same(a, b) => Same(b, a)"], predicates) & rules
    assert any("query is hidden" in one.reason for one in fit.skipped)


def test_a_model_is_repaired(database):
    wrong_sign, missing = "Happy(p) v !Loyal(p) v Leaves(p)", "Owns(p, d) => Leaves(p)"
    needless = "Plan(p, Basic) ^ Tall(p) => Leaves(p)"
    fit = learn_structure(
        database, model=sqlmln.MLN("\n".join([wrong_sign, missing, needless, RECURSIVE])), **SHORT
    )
    for one, right in zip(fit.formulas, [NOT_HORN, CHAIN, CONSTANT, RECURSIVE, "Leaves(p)"], strict=True):
        assert clauses([one.formula], database.predicates) == clauses([right], database.predicates), fit
    assert [one.revises for one in fit.formulas] == [wrong_sign, missing, needless, None, None]


def test_a_wrong_sign_on_the_head_is_repaired(database):
    fit = learn_structure(
        database, model=sqlmln.MLN("Plan(p, Basic) => !Leaves(p)"), query="Leaves", max_literals=1
    )
    assert fit.formulas[0].formula == CONSTANT
    assert fit.formulas[0].weight > 0


def test_kept_formulas_stay_and_excluded_predicates_are_not_used(database):
    kept = "Plan(p, Basic) ^ Tall(p) => Leaves(p)"
    fit = learn_structure(database, keep=kept, exclude="Faulty,Invited", **SHORT)
    assert fit.formulas[0].formula == kept
    assert not any("Faulty" in one.formula or "Invited" in one.formula for one in fit.formulas)


def test_support_confidence_and_gain_are_as_defined(database, fit):
    (rule,) = (one for one in fit.formulas if one.formula == CHAIN)
    assert rule.support == database.count("Owns(p, d) ^ Faulty(d)")
    assert rule.confidence == database.count("Owns(p, d) ^ Faulty(d) ^ Leaves(p)") / rule.support
    others = sqlmln.MLN("\n".join(one.formula for one in fit.formulas if one is not rule))
    without = sqlmln.learn_weights(others, database, query="Leaves")
    assert rule.gain == pytest.approx(fit.objective - without.objective, abs=1e-3)


def test_a_given_penalty_comes_off_the_objective_for_each_literal(database):
    fit = learn_structure(database, penalty=6, **SHORT)
    literals = sum(map(len, learned(fit, database)))
    assert literals >= 8
    assert fit.steps[-1].score == pytest.approx(fit.objective - 6 * literals, abs=1e-3)


def test_no_rule_counts_all_who_share_a_category(tmp_path):
    rng = np.random.default_rng(0)
    plans = rng.choice(["Basic", "Plus", "Family", "Trial"], 600, p=[0.5, 0.3, 0.15, 0.05])
    facts = [f"Plan(P{one}, {plan})" for one, plan in enumerate(plans)]
    # The size of a plan fits this data with one weight, and would mean nothing in a larger one.
    facts += [
        f"Leaves(P{one})" for one, plan in enumerate(plans) if rng.random() < 1.7 * np.mean(plans == plan)
    ]
    (tmp_path / "plans.db").write_text("\n".join(facts))
    with sqlmln.connect(
        tmp_path / "plans.db", model=sqlmln.MLN("Plan(person, plan)\nLeaves(person)")
    ) as database:
        rules = [one.formula for one in learn_structure(database, query="Leaves").formulas[1:]]
    assert rules
    assert not any("person2" in rule for rule in rules)


def test_a_sample_finds_the_same_rules_with_the_same_weights(database, fit):
    sampled = learn_structure(database, sample=0.4, **SHORT)
    assert any("sample" in note for note in sampled.notes)
    assert learned(sampled, database) == learned(fit, database)
    assert sampled.weights == pytest.approx(fit.weights)


def test_the_same_seed_gives_the_same_result(database, fit):
    assert learn_structure(database, **SHORT).to_dict() == fit.to_dict()


@pytest.mark.parametrize("reason", ["interrupted", "time limit"])
def test_a_search_that_is_stopped_returns_the_best_model_so_far(database, monkeypatch, reason):
    improve = Selection.improve

    def one_step(*arguments):
        yield next(improve(*arguments))
        if reason == "interrupted":
            raise KeyboardInterrupt
        monkeypatch.setattr(Deadline, "passed", True)

    monkeypatch.setattr(Selection, "improve", one_step)
    monkeypatch.setattr("sqlmln.api.weights.Deadline", lambda _: None)
    fit = learn_structure(database, time_limit=1000, **SHORT)
    assert len(fit.formulas) == 2
    assert not fit.converged
    assert any(reason in note for note in fit.notes)


def test_a_join_that_would_blow_up_is_skipped_and_reported(tmp_path):
    people = range(4000)
    facts = [f"Member(P{one}, {'Hub' if one < 3000 else f'C{one}'})" for one in people]
    facts += [f"Friends(P{one}, P{(one + 1) % 4000})" for one in people]
    (tmp_path / "hub.db").write_text("\n".join(facts))
    model = sqlmln.MLN("Member(person, club)\nFriends(person, person)")
    with sqlmln.connect(tmp_path / "hub.db", model=model) as database:
        fit = learn_structure(database, query="Friends", max_literals=3)
    assert any(one.formula.count("Member") == 2 and "9,001,000 rows" in one.reason for one in fit.skipped)


def test_a_constraint_that_is_never_broken_is_found_with_a_finite_weight(tmp_path):
    rng = np.random.default_rng(0)
    facts = [f"Boss(P{one})" for one in range(15)] + [f"Person(P{one})" for one in range(80)]
    facts += [f"Manages(P{rng.integers(15)}, P{one})" for one in range(80)]
    (tmp_path / "firm.db").write_text("\n".join(facts))
    model = sqlmln.MLN("Boss(person)\nPerson(person)\nManages(person, person)")
    with sqlmln.connect(tmp_path / "firm.db", model=model) as database:
        fit = learn_structure(database, max_literals=2)
    (rule,) = (one for one in fit.formulas if one.formula == "Manages(person1, person2) => Boss(person1)")
    assert rule.confidence == 1
    assert 1 < rule.weight < 10
