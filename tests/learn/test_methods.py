"""The learners that use inference, against enumeration and on planted models."""

import itertools
import json
import math

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit, logsumexp

import sqlmln
from examples import threads
from sqlmln.infer import network
from tests import oracle

MODEL = """Friends(person, person)
Smokes(person)
Mood(person, mood!)
Friends(x, y) => (Smokes(x) <=> Smokes(y))
Smokes(x) => Mood(x, Low)
EXIST y Friends(x, y) ^ Smokes(y)
Smokes(x)
Mood(x, High)
!Friends(x, x).
"""
STATED = {
    ("Friends", ("A", "B")): True,
    ("Friends", ("B", "C")): True,
    ("Smokes", ("A",)): True,
    ("Smokes", ("B",)): True,
    ("Mood", ("A", "Low")): True,
    ("Mood", ("B", "High")): True,
    ("Mood", ("C", "High")): True,
}
UNKNOWN = {("Smokes", ("B",)): None, ("Friends", ("C", "A")): None}


def text_of(stated):
    marks = {True: "", False: "!", None: "?"}
    return "\n".join(f"{marks[value]}{name}({', '.join(args)})" for (name, args), value in stated.items())


def enumerated_optimum(model, stated, query, sd=2.0):
    world = oracle.World({"person": list("ABC"), "mood": ["Low", "High"]}, stated, model.predicates)
    free = [
        a for name in model.predicates for a in world.atoms(name) if name in query or world.value(a) is None
    ]
    free = [atom for atom in free if atom[0] != "Friends" or atom[1][0] != atom[1][1]]  # The hard formula.
    choices = {}
    for atom in free:
        block = world.block(atom) if model.predicates[atom[0]].exclusive else None
        options = (
            [{one: one == true for one in block} for true in block]
            if block
            else [{atom: v} for v in (False, True)]
        )
        choices[block[0] if block else atom] = options
    counts, agrees = [], []
    for parts in itertools.product(*choices.values()):
        state = {atom: value for part in parts for atom, value in part.items()}
        counts.append(
            [oracle.count(rule.formula, [world.setting(state)]) for rule in model.rules if not rule.hard]
        )
        agrees.append(all(world.value(atom) in (value, None) for atom, value in state.items()))
    counts = np.array(counts, dtype=float)

    def loss(weights):
        return (
            logsumexp(counts @ weights)
            - logsumexp(counts[agrees] @ weights)
            + weights @ weights / (2 * sd**2)
        )

    best = minimize(loss, np.zeros(counts.shape[1]), jac="3-point", tol=1e-10)
    return best.x, -best.fun


def soft(values):
    return np.array([value for value in values if value is not None])


def learn(database, **options):
    return sqlmln.learn_weights(database.model, database, **options)


CASES = {
    "conditional": ("conditional", STATED, ["Smokes", "Mood"]),
    "conditional with EM": ("conditional", STATED | UNKNOWN, ["Smokes", "Mood"]),
    "generative": ("likelihood", STATED, ["Friends", "Smokes", "Mood"]),
    "generative with EM": ("likelihood", STATED | UNKNOWN, ["Friends", "Smokes", "Mood"]),
}


@pytest.mark.parametrize("case", CASES)
def test_the_optimum_is_that_of_enumeration(text_database, monkeypatch, case):
    method, stated, query = CASES[case]
    database = text_database(MODEL, text_of(stated))
    weights, objective = enumerated_optimum(database.resolve(), stated, query)
    for optimiser in "auto", "lbfgs", "gradient":
        fit = learn(database, method=method, query=query, unit_clauses=False, optimiser=optimiser)
        assert fit.converged
        assert soft(fit.weights) == pytest.approx(weights, abs=1e-4)
        assert fit.objective == pytest.approx(objective, abs=1e-6)

    monkeypatch.setattr(network, "TABLE_LIMIT", 0)
    sampled = learn(database, method=method, query=query, unit_clauses=False)
    errors = soft(one.monte_carlo_error for one in sampled.formulas)
    assert sampled.converged
    assert np.all(np.abs(soft(sampled.weights) - weights) <= 4 * errors)
    assert errors.max() < 0.3


def test_a_sampled_objective_is_near_the_exact_one(text_database, monkeypatch):
    rng = np.random.default_rng(0)
    facts = [f"Friends({i}, {i + 1})" for i in range(400)] + [
        f"Smokes({i})" for i in range(400) if rng.random() < 0.2
    ]
    database = text_database(
        "Friends(p, p)\nSmokes(p)\nFriends(x, y) ^ Smokes(x) => Smokes(y)", "\n".join(facts)
    )
    exact = learn(database, method="conditional", query="Smokes")
    monkeypatch.setattr(network, "TABLE_LIMIT", 0)
    assert learn(database, method="conditional", query="Smokes").objective == pytest.approx(
        exact.objective, rel=0.02
    )


def test_no_em_step_lowers_the_objective(text_database):
    database = text_database(MODEL, text_of(STATED | UNKNOWN))
    fits = [learn(database, method="likelihood", iterations=steps) for steps in range(1, 9)]
    heights = [fit.objective for fit in fits]
    assert heights == sorted(heights)
    assert heights[0] < heights[-1]
    assert not fits[0].converged


CHAIN = """Next(site, site)
Cue(site)
On(site)
Next(x, y) => (On(x) <=> On(y))
Cue(x) ^ On(x)
On(x)
"""
PLANTED = np.array([1.2, 1.5, -0.7])


def planted_chain(length, seed):
    """Draw On given Cue exactly: pass messages backwards, and sample forwards."""
    rng = np.random.default_rng(seed)
    cue = rng.random(length) < 0.5
    own = np.exp(np.outer(PLANTED[1] * cue + PLANTED[2], [0, 1]))
    link, ahead = np.exp(PLANTED[0] * np.eye(2)), np.ones((length, 2))
    for site in range(length - 2, -1, -1):
        message = link @ (own[site + 1] * ahead[site + 1])
        ahead[site] = message / message.sum()
    on = []
    for site in range(length):
        odds = own[site] * ahead[site] * (link[on[-1]] if on else 1)
        on.append(int(rng.random() < odds[1] / odds.sum()))
    facts = [f"Next({i}, {i + 1})" for i in range(length - 1)] + [f"Cue({i})" for i in np.flatnonzero(cue)]
    return facts, on, rng.random(length) < 0.3


@pytest.mark.parametrize("options", [{"method": "conditional"}, {"em": True}], ids=str)
def test_planted_weights_are_recovered_with_atoms_missing(text_database, options):
    facts, on, missing = planted_chain(12_000, 0)

    def weights(mark):
        labels = [f"{mark if missing[i] and mark else '' if on[i] else '!'}On({i})" for i in range(len(on))]
        return np.array(learn(text_database(CHAIN, "\n".join(facts + labels)), query="On", **options).weights)

    assert weights(None) == pytest.approx(PLANTED, abs=0.1)
    assert weights("?") == pytest.approx(PLANTED, abs=0.1)
    assert np.abs(weights("!") - PLANTED).max() > 0.5


@pytest.mark.parametrize("options", [{"method": "likelihood"}, {"em": True}], ids=str)
def test_a_hidden_mixture_is_separated(text_database, options):
    rng = np.random.default_rng(0)
    kind = rng.random(500) < 0.4
    has = rng.random((500, 5)) < np.where(
        kind[:, None], [0.9, 0.9, 0.85, 0.1, 0.15], [0.1, 0.15, 0.1, 0.9, 0.85]
    )
    facts = "\n".join(f"{'' if has[i, j] else '!'}Has({i}, {j})" for i, j in np.ndindex(has.shape))
    model = "Kind(item)\nHas(item, trait)\nKind(x) ^ Has(x, +t)\nHas(x, +t)\nKind(x)"
    fit = learn(text_database(model, facts, open_world="Kind"), **options)
    guess = expit(has @ fit.weights[:5] + fit.weights[-1]) > 0.5
    assert max(np.mean(guess == kind), np.mean(guess != kind)) > 0.95


def test_the_perceptron_follows_a_hand_calculation(text_database):
    # Counts in the data are (2, 2). With no weights nothing is true: (0, 0), so w = (2, 2).
    # Then all five are true: (2, 5), so w = (2, -1). Then the state is the data, and w stays.
    facts = "Cue(A)\nOn(A)\nCue(B)\nOn(B)\n!On(C)\n!On(D)\n!On(E)"
    database = text_database("Cue(site)\nOn(site)\nCue(x) ^ On(x)\nOn(x)", facts)
    fit = learn(database, method="perceptron", query="On", plain_rate=True, iterations=4)
    assert fit.weights == pytest.approx([2, (2 - 1 - 1 - 1) / 4])
    assert fit.converged
    assert learn(
        database, method="perceptron", query="On", plain_rate=True, learning_rate=0.5, iterations=1
    ).weights == [1, 1]


@pytest.mark.parametrize("em", [False, True])
def test_the_perceptron_never_reads_an_unknown_atom_as_false(text_database, em):
    facts = "On(A)\nOn(B)\n" + "".join(f"?On(U{i})\n" for i in range(20))
    fit = learn(text_database("On(site)", facts), method="perceptron", query="On", em=em)
    assert fit.weights[0] > 0


@pytest.mark.parametrize("method", ["pseudo-likelihood", "conditional", "likelihood"])
def test_weights_that_run_away_are_reported_and_finite(text_database, tmp_path, method):
    fit = learn(text_database("On(site)", "On(A)\nOn(B)"), method=method, query="On", prior_sd=math.inf)
    assert not fit.converged
    assert "run away" in fit.notes[0]
    fit.model.write(tmp_path / "out.mln")
    assert math.isfinite(sqlmln.MLN.read(tmp_path / "out.mln").resolve().rules[0].weight)
    json.dumps(fit.to_dict(), allow_nan=False)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "crf"}, "Choose from: conditional"),
        ({"method": "conditional"}, "--query"),
        ({"method": "likelihood", "sample": 0.5}, "--sample doesn't apply"),
        ({"method": "perceptron", "query": "On", "learning_rate": 0}, "above 0"),
    ],
)
def test_settings_that_do_not_fit_are_refused(text_database, options, message):
    with pytest.raises(sqlmln.InputError, match=message):
        learn(text_database("On(site)", "On(A)"), **options)


def test_conditional_training_wins_where_inference_runs_down_long_chains():
    conditional, pseudo = (
        np.mean([threads.held_out_precision(method, seed) for seed in range(5)])
        for method in ("conditional", "pseudo-likelihood")
    )
    assert conditional > pseudo + 0.05


def test_the_perceptron_learns_a_hidden_markov_model(text_database):
    model = """Light(colour!, time)\nCar(action!, time)\nAfter(time, time)
               Car(+a, s) ^ After(t, s) => Car(+b, t)\nLight(+c, t) => Car(+a, t)"""
    cycle = [("Red", "Stop"), ("Red", "Stop"), ("Green", "Start"), ("Green", "Drive"), ("Amber", "Slow")] * 6
    facts = "".join(
        f"Light({c}, {t})\nCar({a}, {t})\nAfter({t + 1}, {t})\n" for t, (c, a) in enumerate(cycle)
    )
    database = text_database(model, facts.removesuffix("After(30, 29)\n"))
    fit = learn(database, method="perceptron", query="Car")
    assert fit.converged
    lights = text_database(
        model,
        "".join(f"Light({c}, {t})\nAfter({t}, {t - 1})\n" for t, (c, _) in enumerate(cycle[:15])).replace(
            "After(0, -1)", ""
        ),
    )
    best = {int(at[1]): at[0] for _, at, true in fit.model.infer(lights, query="Car", map=True) if true}
    assert best == dict(enumerate(action for _, action in cycle[:15]))
