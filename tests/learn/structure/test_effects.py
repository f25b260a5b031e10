"""The screen's shared counts must equal the planner's own change of each clause."""

from itertools import product

import numpy as np
import pytest

import sqlmln
from sqlmln.learn.structure.cases import Cases
from sqlmln.learn.structure.conjunction import EACH, Literal, canonical
from sqlmln.learn.structure.effects import Effects
from sqlmln.learn.structure.language import Language
from sqlmln.learn.structure.profile import Profile
from sqlmln.learn.structure.spelling import as_conjunction, as_feature
from sqlmln.logic.model import Rule
from sqlmln.logic.parse import parse_rule
from sqlmln.statistics.flips import Alternatives, plan_change
from sqlmln.statistics.scored import scored_variables

MODEL = "Smokes(person)\nFriends(person, person)\nJob(person, job!)"


@pytest.fixture(scope="module")
def binding(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("worlds"), np.random.default_rng(0)
    for people in 7, 9:
        facts = [f"{rng.choice(['', '', '!', '?'])}Smokes(P{one})" for one in range(people)]
        facts += [
            f"Friends(P{one}, P{other})" for one, other in np.argwhere(rng.random((people, people)) < 0.3)
        ]
        facts += [f"Job(P{one}, J{one % 3})" for one in range(1, people)]
        (folder / f"{people}.db").write_text("\n".join(facts))
    with sqlmln.connect(sorted(folder.iterdir()), model=sqlmln.MLN(MODEL)) as database:
        yield database.bind(database.resolve())


@pytest.mark.parametrize("name", ["Smokes", "Friends", "Job"])
def test_every_sign_and_constant_changes_as_the_planner_says(binding, name):
    counter, rng = binding.counter, np.random.default_rng(0)
    profile = Profile.measure(counter, binding.model.predicates, binding.store.constants)
    assert list(profile.categories) == ["job"]
    language = Language(profile, [name], 4, 4)
    cases = Cases(counter, scored_variables(counter.planner, profile.predicates[name]), 10_000, None, rng)
    effects, alternatives = (
        Effects(cases, profile, 10_000),
        Alternatives(cases.stratum, cases.atoms, cases.values),
    )
    for _ in range(12):
        (pattern,) = language.units()
        for _ in range(rng.integers(1, 4)):
            options = list(language.refinements(tuple(one.substitute({EACH: "J1"}) for one in pattern)))
            pattern = options[rng.integers(len(options))]
        variants = list(product([True, False], repeat=len(pattern)))
        found = effects.of(pattern, variants)
        for variant in rng.permutation(len(variants))[:3]:
            constant = rng.integers(found.shape[1])
            signed = map(Literal.signed, pattern, variants[variant])
            formula = as_feature(tuple(one.substitute({EACH: f"J{constant}"}) for one in signed), profile)
            alternative, _, change = alternatives.changes(plan_change(cases.stratum, Rule(formula)))
            expected = np.bincount(alternative, change, cases.truth.size).reshape(cases.size, -1).T
            effect = np.broadcast_to(found[variant, constant], cases.truth.shape)
            own = effect - (effect * cases.truth).sum(axis=0) * (1 if name == "Job" else 2)
            assert own.tolist() == expected.tolist(), formula


def test_clauses_that_differ_in_names_order_and_connectives_are_one(binding):
    def clause(text):
        return canonical(as_conjunction(parse_rule(text, binding.model.predicates).formula))

    one = clause("Friends(a, b) ^ Friends(b, c) ^ a != c => Friends(a, c)")
    assert one == clause("z = x v Friends(x, z) v !Friends(y, z) v !Friends(x, y)")
    assert one != clause("Friends(a, b) ^ Friends(b, c) ^ a != c => Friends(c, a)")
    assert as_conjunction(parse_rule("Smokes(a) <=> Smokes(b)", binding.model.predicates).formula) is None
