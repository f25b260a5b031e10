import pytest
from hypothesis import given, settings

from sqlmln.errors import InputError, LimitError
from sqlmln.logic.formula import And, Iff, Implies, Not, Or, free_variables
from sqlmln.logic.model import Model, Rule
from sqlmln.logic.parse import parse_model
from sqlmln.logic.transform import add_unit_rules, expand_templates, split_clauses, variable_names
from sqlmln.logic.write import format_model, format_rule
from tests.logic.strategies import DOMAINS, PREDICATES, groundings, holds, small_formulas, worlds


def model_of(text):
    return parse_model("A(t)\nB(t)\nR(t, t)\nTopic(t, class!)\n" + text)


def printed(rules):
    return [format_rule(rule) for rule in rules]


def test_templates_expand_with_the_last_variable_fastest():
    (rule,) = model_of("2 Topic(+x, +c) ^ EXIST x A(x)").rules
    assert printed(expand_templates(rule, {"t": ["P", "Q"], "class": ["1", "a"]})) == [
        f"2.0 Topic({x}, {c}) ^ EXIST x A(x)" for x in "PQ" for c in ("1", '"a"')
    ]
    assert expand_templates(rule, {"t": ["P"]}) == []
    with pytest.raises(LimitError, match=r"2,000 for \+x"):
        expand_templates(rule, {"t": ["P"] * 2000, "class": ["Q"] * 2000})


def test_a_template_sum_needs_integers():
    with pytest.raises(InputError, match="constant P"):
        expand_templates(model_of("A(+i+1)").rules[0], {"t": ["1", "P"]})


@settings(max_examples=200)
@given(small_formulas, worlds)
def test_expansions_mean_the_same_and_keep_the_domains(formula, world):
    templates, rest = free_variables(formula)[:2], free_variables(formula)[2:]
    rules = expand_templates(Rule(formula, templates=templates), DOMAINS)
    for rule, chosen in zip(rules, groundings(templates), strict=True):
        for values in groundings(rest):
            assert holds(rule.formula, world, values) == holds(formula, world, values | chosen)
    model = Model(PREDICATES, tuple(rules))
    assert all(set(texts) <= set(DOMAINS[type_]) for type_, texts in model.constants().items())
    assert parse_model(format_model(model)) == model


@settings(max_examples=200)
@given(small_formulas, worlds)
def test_clauses_mean_the_same_as_their_formula(formula, world):
    model = split_clauses(Model(PREDICATES, (Rule(formula, 1.0),)))
    clauses = [rule.formula for rule in model.rules]
    for values in groundings(free_variables(formula)):
        assert all(holds(clause, world, values) for clause in clauses) == holds(formula, world, values)
    for clause in clauses:
        for literal in clause.parts if isinstance(clause, Or) else [clause]:
            assert not isinstance(
                literal.body if isinstance(literal, Not) else literal, And | Or | Not | Implies | Iff
            )
    assert parse_model(format_model(model)) == model


@pytest.mark.parametrize(
    ("text", "clauses"),
    [
        ("3 R(x, y) => (A(x) <=> A(y))", ["1.5 !R(x, y) v !A(x) v A(y)", "1.5 !R(x, y) v A(x) v !A(y)"]),
        ("A(+x) ^ B(+y).", ["A(+x).", "B(+y)."]),
        ("2 A(x) => A(x) ^ (B(x) v B(x))", ["2.0 !A(x) v B(x)"]),
        ("A(x) ^ x = y => EXIST z R(x, z) ^ B(z)", ["!A(x) v x != y v EXIST z R(x, z) ^ B(z)"]),
        ("A(x) v x = y v x != y", []),
    ],
)
def test_split_clauses(text, clauses):
    assert printed(split_clauses(model_of(text)).rules) == clauses


def test_a_dropped_tautology_leaves_its_constants_in_the_domain():
    assert split_clauses(model_of("A(P) v !A(P)")).constants() == {"t": ["P"]}


@pytest.mark.parametrize(("part", "connective"), [("A(x#) ^ B(x#)", " v "), ("A(x#)", " <=> ")])
def test_too_many_clauses_are_refused(part, connective):
    with pytest.raises(LimitError, match="clauses"):
        split_clauses(model_of(connective.join(part.replace("#", str(index)) for index in range(40))))


def test_unit_rules_are_added_only_where_missing():
    model = model_of("1 !A(+x)\nB(x).\nR(x, x)\nR(x, P)")
    added = add_unit_rules(model, [*model.predicates, "B"], per_value=True)
    assert printed(added.rules[4:]) == ["(B(t))", "R(t1, t2)", "Topic(t, +c)"]
    assert add_unit_rules(added, model.predicates) == added
    with pytest.raises(InputError, match="Did you mean Topic"):
        add_unit_rules(model, ["topics"])


def test_variable_names_are_distinct_and_readable():
    types = ["person", "Course", "paper", "venue", "顧客", "2x"]
    assert [each.name for each in variable_names(types)] == ["p1", "c", "p2", "v1", "x1", "x2"]
