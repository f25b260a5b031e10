"""Counts equal brute force, and pseudo-likelihood equals flipping every atom."""

import numpy as np
import pytest
from hypothesis import given, settings

from sqlmln.logic.formula import free_variables
from sqlmln.logic.parse import parse_model
from sqlmln.logic.templates import expand_templates
from sqlmln.optimise import Choices
from sqlmln.statistics.counts import count_rules, violations
from sqlmln.statistics.flips import count_flips
from sqlmln.statistics.scored import scored_variables
from tests import oracle
from tests.statistics import backends
from tests.strategies import problems


@pytest.fixture(params=["coded", "views"])
def backend(request):
    return getattr(backends, request.param)


def expanded(model):
    return [one for rule in model.rules for one in expand_templates(rule, model.listed)]


def check_counts(backend, model, worlds):
    counts = count_rules(backend(model, worlds), model.rules, model.listed)
    for rule, count in zip(expanded(model), counts, strict=True):
        true, false, unknown = (
            oracle.count(rule.formula, worlds, outcome) for outcome in (True, False, None)
        )
        assert (count.true_groundings, count.groundings, count.left_out) == (true, true + false, unknown)


def check_pseudo_likelihood(backend, model, worlds):
    counter, rules = backend(model, worlds), expanded(model)
    strata = [[scored_variables(counter.planner, predicate)] for predicate in model.predicates.values()]
    table = count_flips(counter, model.rules, model.listed, strata)
    weights = np.array([rule.weight for rule in rules if not rule.hard])
    expected = oracle.pseudo_log_likelihood(rules, worlds, model.predicates)
    for place, (value, atoms) in enumerate(expected.values()):
        multiplicity = table.multiplicity * (table.predicate == place)
        assert multiplicity.sum() == atoms
        assert Choices(table.matrix(), table.starts, multiplicity).evaluate(weights).value == pytest.approx(
            value
        )
    assert np.all(table.multiplicity > 0)


@given(problems(most_literals=6))
def test_counts_equal_brute_force(backend, problem):
    check_counts(backend, *problem)


@given(problems(most_rules=2, hard=True))
def test_pseudo_likelihood_equals_flipping_every_atom(backend, problem):
    check_pseudo_likelihood(backend, *problem)


def test_tables_over_separate_and_overlapping_arguments(backend):
    model = parse_model("""Sale(person, person, day, day)\nFriends(person, person)\nSeen(person, day)
        0.7 Sale(x, y, i, j) => Friends(x, y)
        -0.3 Sale(x, y, i, j) ^ Seen(y, i) => i = j
        0.2 Sale(x, y, i, j) ^ Seen(x, j)""")
    world = oracle.World({"person": ["A", "B"], "day": ["1", "2"]}, {}, model.predicates)
    rng = np.random.default_rng(0)
    stated = {atom: True for name in model.predicates for atom in world.atoms(name) if rng.random() < 0.5}
    check_pseudo_likelihood(backend, model, [world.setting(stated)])


@settings(max_examples=settings().max_examples // 2)
@given(problems())
def test_violations_are_the_false_groundings(backend, problem):
    model, worlds = problem
    formula, counter = model.rules[0].formula, backend(model, worlds)
    count, numbers, keys = violations(counter, formula)
    names = [
        counter.decode(one.type, column) for one, column in zip(free_variables(formula), keys, strict=True)
    ]
    expected = [
        (n, *row) for n, world in enumerate(worlds) for row in oracle.groundings(formula, world, False)
    ]
    assert sorted(zip(numbers, *names, strict=True)) == sorted(expected)
    assert count == len(expected)
