"""The ground network counts what brute force counts, in any state of the unknown atoms."""

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from sqlmln.ground.hiding import hide, keep_worlds
from sqlmln.ground.network import ground
from sqlmln.sql.algebra import ONE
from tests import oracle
from tests.statistics import backends
from tests.statistics.test_oracle import expanded
from tests.strategies import problems


def named_atoms(table, decode):
    return [
        (world, (own.predicate.name, tuple(arguments)))
        for own in table.lists
        for world, *arguments in zip(own.world, *map(decode, own.predicate.types, own.keys), strict=True)
    ]


def check(counter, decode, model, worlds):
    grounding = ground(counter, model.rules, model.listed, model.predicates)
    atoms, graph = named_atoms(grounding.atoms, decode), grounding.graph
    assert sorted(atoms) == sorted(
        (number, atom)
        for number, world in enumerate(worlds)
        for name in model.predicates
        for atom in world.atoms(name)
        if world.value(atom) is None
    )
    rng, gaps = np.random.default_rng(0), []
    for density in 0.1, 0.5, 0.5, 0.9:
        state = (rng.random(len(atoms)) < density) & (graph.block_of < 0)
        for block in set(graph.block_of) - {-1}:
            state[rng.choice(np.flatnonzero(graph.block_of == block))] = True
        filled = [
            world.setting(
                {atom: bool(on) for (own, atom), on in zip(atoms, state, strict=True) if own == number}
            )
            for number, world in enumerate(worlds)
        ]
        counts = [oracle.count(rule.formula, filled) for rule in expanded(model) if not rule.hard]
        gaps.append((counts - graph.feature_counts(state)).tolist())
        broken = any(oracle.count(rule.formula, filled, False) for rule in model.rules if rule.hard)
        assert broken == bool(len(graph.violations(state)))
    assert all(gap == gaps[0] for gap in gaps)
    return grounding, atoms


@pytest.mark.parametrize("backend", [backends.coded, backends.views])
@settings(max_examples=40, phases=[Phase.generate])
@given(problems(most_rules=2, hard=True), st.booleans(), st.booleans())
def test_counts_equal_brute_force_but_for_a_constant(backend, problem, hides, drops):
    model, worlds = problem
    whole = backend(model, worlds)
    decode = whole.decode
    if drops and len(worlds) > 1:
        whole, worlds = keep_worlds(whole, range(1, len(worlds))), worlds[1:]
    name = next(iter(model.predicates))
    shown = [world.setting(dict.fromkeys(world.atoms(name))) if hides else world for world in worlds]
    grounding, atoms = check(hide(whole, {name: ONE}) if hides else whole, decode, model, shown)
    truth, known = grounding.atoms.stored(whole)
    values = [worlds[number].value(atom) for number, atom in atoms]
    assert truth.tolist() == [value is True for value in values]
    assert known.tolist() == [value is not None for value in values]
