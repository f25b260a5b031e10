"""Small databases whose query follows known rules, among ten predicates that have nothing to do with it."""

import numpy as np
from scipy.special import expit

import sqlmln
from examples.shop import draw_churn
from sqlmln.learn.structure.conjunction import normal
from sqlmln.learn.structure.spelling import as_conjunction
from sqlmln.logic.parse import parse_rule

DECLARATIONS = """
Leaves(person)
Plan(person, plan!)
Happy(person)
Loyal(person)
Owns(person, device)
Faulty(device)
Invited(person, person)
Region(person, region!)
Colour(device, colour!)
Tall(person)
Young(person)
Urban(person)
Cheap(device)
Heavy(device)
Knows(person, person)
Visited(person, shop)
Large(shop)
"""
CONSTANT = "Plan(person, Basic) => Leaves(person)"
NOT_HORN = "Happy(p) v Loyal(p) v Leaves(p)"
CHAIN = "Owns(person, device) ^ Faulty(device) => Leaves(person)"
RECURSIVE = "Invited(a, b) ^ Leaves(a) => Leaves(b)"
RULES = CONSTANT, NOT_HORN, CHAIN, RECURSIVE


def write_facts(path, seed, people=3000, strength=1.0, recursion=2.0):
    """With a strength and a recursion of 0, the query is pure noise."""
    rng = np.random.default_rng(seed)
    everyone, devices, shops = np.arange(people), people // 2, people // 10
    lines = []

    def flags(name, prefix, size, share):
        drawn = rng.random(size) < share
        lines.extend(f"{name}({prefix}{one})" for one in np.flatnonzero(drawn))
        return drawn

    def values(name, prefix, size, choices):
        drawn = rng.choice(choices, size)
        lines.extend(f"{name}({prefix}{one}, {value})" for one, value in enumerate(drawn))
        return drawn

    def links(name, prefix, size):
        pairs = np.unique(rng.integers([people, size], size=(3 * people // 2, 2)), axis=0)
        lines.extend(f"{name}(P{one}, {prefix}{other})" for one, other in pairs)
        return pairs.T

    plan = values("Plan", "P", people, ["Basic", "Plus", "Family"])
    happy, loyal = flags("Happy", "P", people, 0.5), flags("Loyal", "P", people, 0.5)
    (owner, device), faulty = links("Owns", "D", devices), flags("Faulty", "D", devices, 0.25)
    inviter = np.where(rng.random(people) < 0.8, everyone - rng.integers(1, 40, people), -1).clip(-1)
    lines.extend(f"Invited(P{inviter[one]}, P{one})" for one in np.flatnonzero(inviter >= 0))
    values("Region", "P", people, ["North", "South", "East", "West"])
    values("Colour", "D", devices, ["Red", "Blue", "Black"])
    for name in "Tall", "Young", "Urban":
        flags(name, "P", people, 0.4)
    for name in "Cheap", "Heavy":
        flags(name, "D", devices, 0.3)
    links("Knows", "P", people)
    links("Visited", "S", shops)
    flags("Large", "S", shops, 0.3)

    faults = np.bincount(owner[faulty[device]], minlength=people)
    log_odds = strength * (1.6 * (plan == "Basic") + 2.0 * (~happy & ~loyal) + 1.3 * faults - 1.5) - 0.5
    leaves = (
        draw_churn(log_odds, inviter, recursion, rng) if recursion else rng.random(people) < expit(log_odds)
    )
    lines.extend(f"Leaves(P{one})" for one in np.flatnonzero(leaves))
    path.write_text("\n".join(lines))
    return path


def connect(path, seed, **options):
    return sqlmln.connect(write_facts(path / f"{seed}.db", seed, **options), model=sqlmln.MLN(DECLARATIONS))


def clauses(texts, predicates):
    """Formulas as clauses, whatever their order, variable names and connectives."""
    return {normal(as_conjunction(parse_rule(text, predicates).formula), ()) for text in texts}


def learned(fit, database):
    return clauses([one.formula for one in fit.formulas if one.gain is not None], database.predicates)
