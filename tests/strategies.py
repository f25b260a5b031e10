"""Random formulas and worlds."""

from hypothesis import strategies as st

from sqlmln.logic.formula import (
    And,
    Atom,
    Comparison,
    Constant,
    Exists,
    ForAll,
    Iff,
    Implies,
    Not,
    Or,
    Shifted,
    Variable,
    free_variables,
)
from sqlmln.logic.model import Model, Predicate, Rule
from tests.oracle import World

PREDICATES = {
    predicate.name: predicate
    for predicate in [
        Predicate("Smokes", ("person",)),
        Predicate("Friends", ("person", "person")),
        Predicate("Seen", ("person", "day")),
        Predicate("Met", ("person", "person", "day")),
        Predicate("Rain", ("day",)),
        Predicate("Best", ("person", "day"), exclusive=(1,)),
        Predicate("Boss", ("person", "person"), exclusive=(1,)),
        Predicate("Today", ("day",), exclusive=(0,)),
    ]
}
CONSTANTS = {"person": ["A", "B", "it's"], "day": ["1", "2", "10"]}
VARIABLES = {
    "person": [Variable(name, "person") for name in "xyz"],
    "day": [Variable(name, "day") for name in "ij"],
}


def terms(type_name):
    kinds = [st.sampled_from(VARIABLES[type_name])] * 5
    kinds.append(st.builds(Constant, st.sampled_from(CONSTANTS[type_name][:2]), st.just(type_name)))
    if type_name == "day":
        kinds.append(st.builds(Shifted, st.sampled_from(VARIABLES["day"]), st.sampled_from([1, -1, 8])))
    return st.integers(0, len(kinds) - 1).flatmap(kinds.__getitem__)


@st.composite
def literals(draw, names):
    if draw(st.integers(0, 6)) < 6:
        predicate = PREDICATES[draw(st.sampled_from(names))]
        body = Atom(predicate.name, tuple(draw(terms(name)) for name in predicate.types))
    elif draw(st.booleans()):
        body = Comparison(draw(st.sampled_from(["=", "!="])), draw(terms("person")), draw(terms("person")))
    else:
        operator = draw(st.sampled_from(["=", "!=", "<", "<=", ">", ">="]))
        body = Comparison(operator, draw(terms("day")), draw(terms("day")))
    return Not(body) if draw(st.booleans()) else body


@st.composite
def formulas(draw, names, size):
    """A formula with `size` literals."""
    if size == 1:
        body = draw(literals(names))
    else:
        left_size = draw(st.integers(1, size - 1))
        left, right = draw(formulas(names, left_size)), draw(formulas(names, size - left_size))
        shapes = [Or((left, right)), And((left, right)), Implies(left, right), Iff(left, right)]
        body = draw(st.sampled_from([*shapes, Not(And((left, right)))]))
    if draw(st.integers(0, 6)) == 6:
        variable = draw(st.sampled_from(free_variables(body) or VARIABLES["person"]))
        return draw(st.sampled_from([Exists, ForAll]))((variable,), body)
    return body


@st.composite
def worlds(draw, model, open_world, unknown):
    rng = draw(st.randoms(use_true_random=True))
    needed = model.constants()
    for predicate in model.predicates.values():
        for place in predicate.exclusive:
            needed.setdefault(predicate.types[place], CONSTANTS[predicate.types[place]][:1])
    domains = {}
    for name, constants in CONSTANTS.items():
        chosen = rng.sample(constants, rng.choice([0, 1, 2, 2, 3, 3, 3]))
        domains[name] = [one for one in constants if one in chosen or one in needed.get(name, ())]
    world = World(domains, {}, model.predicates, open_world)
    for name, predicate in model.predicates.items():
        density, doubt = rng.choice([0, 0.3, 0.5, 0.5, 0.9]), rng.choice([0, 0.2]) * unknown
        for atom in world.atoms(name):
            if not predicate.exclusive:
                value = None if rng.random() < doubt else rng.random() < density
                if value is not False or (name in open_world and rng.random() < 0.8):
                    world.stated[atom] = value
            elif (block := world.block(atom))[0] == atom:
                chosen, other = rng.choice(block), rng.choice(block)
                if rng.random() >= doubt:
                    world.stated[chosen] = True
                if other != chosen and rng.random() < 0.5:
                    world.stated[other] = False
    return world


@st.composite
def problems(draw, most_rules=1, most_literals=4, hard=False, unknown=True):
    """A weighted model, and some worlds for it."""
    names = draw(st.lists(st.sampled_from(list(PREDICATES)), min_size=1, max_size=3, unique=True))
    rules = []
    for _ in range(draw(st.integers(1, most_rules))):
        formula = draw(formulas(names, draw(st.integers(1, most_literals))))
        marked = [variable for variable in free_variables(formula) if draw(st.integers(0, 7)) == 7]
        if hard and draw(st.integers(0, 4)) == 4:
            rules.append(Rule(formula, hard=True))
        else:
            rules.append(Rule(formula, draw(st.sampled_from([0.7, -0.3, 0.11])), templates=tuple(marked[:2])))
    listed = {variable.type: tuple(CONSTANTS[variable.type]) for rule in rules for variable in rule.templates}
    model = Model({name: PREDICATES[name] for name in names}, tuple(rules), listed)
    unknown = unknown and draw(st.booleans())
    open_world = frozenset(name for name in names if unknown and draw(st.integers(0, 3)) == 3)
    return model, [
        draw(worlds(model, open_world, unknown)) for _ in range(draw(st.sampled_from([1, 1, 2, 3])))
    ]
