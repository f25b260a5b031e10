import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sqlmln.errors import InputError, LimitError
from sqlmln.logic.formula import Atom, Constant, free_variables
from sqlmln.logic.model import Model, Predicate, Rule
from sqlmln.logic.parse import parse_atom, parse_model, parse_rule, read_model, stored_schema
from sqlmln.logic.transform import variable_names
from sqlmln.logic.write import format_formula, format_model, format_rule
from tests.logic.strategies import PREDICATES, any_text, formulas

SMALL = parse_model("A(t)\nB(t)\nC(t)").predicates
FORMULAS = formulas()


@st.composite
def rules(draw):
    formula, hard = draw(FORMULAS), draw(st.booleans())
    weight = None if hard else draw(st.none() | st.floats(allow_nan=False, allow_infinity=False))
    return Rule(formula, weight, hard, tuple(each for each in free_variables(formula) if draw(st.booleans())))


@settings(max_examples=200)
@given(
    st.lists(rules(), max_size=4),
    st.lists(any_text, unique=True, max_size=4),
    st.none() | any_text,
    st.sampled_from(["\n", "\r\n"]),
)
def test_a_saved_model_loads_with_nothing_lost(rules, listed, schema, line_end):
    model = Model(PREDICATES, tuple(rules), {"v": tuple(listed)}, schema)
    text = format_model(model).encode().decode().replace("\n", line_end)
    assert parse_model(text) == model
    assert stored_schema(text) == schema
    assert [parse_rule(format_rule(rule), PREDICATES) for rule in rules] == rules


@given(any_text, st.lists(any_text, min_size=1, max_size=3), any_text)
def test_any_text_can_name_a_predicate_a_type_or_a_constant(name, types, text):
    ground = Atom(name, tuple(Constant(text, type_) for type_ in types))
    rules = Rule(Atom(name, variable_names(types))), Rule(ground)
    model = Model({name: Predicate(name, tuple(types))}, rules)
    assert parse_model(format_model(model)) == model
    assert parse_atom(format_formula(ground), model.predicates) == ground


@pytest.mark.parametrize(
    ("written", "printed"),
    [
        ("((A(x) ^ B(x)) v (!C(x))) => (A(x))", "A(x) ^ B(x) v !C(x) => A(x)"),
        ("A(x) => (B(x) <=> C(x))", None),
        ("A(x) => (B(x) => C(x))", None),
        ("A(x) v (EXIST y (B(y) ^ C(y)))", "A(x) v EXIST y B(y) ^ C(y)"),
        ("(EXIST y B(y)) v A(x)", None),
        ('A("Anna") v A("anna") v A("7") v A(007)', 'A(Anna) v A("anna") v A(7) v A("007")'),
        ("A(+x) ^ B(x)", "A(+x) ^ B(+x)"),
        ("A(P1) ^ P1 != P2", None),
        ("A(x) ^ P1:t != P2", None),
        ("EXIST y:t A(x)", None),
        ("1e-300 A(x)", None),
        ("A(t)", "(A(t))"),
    ],
)
def test_printing(written, printed):
    assert format_rule(parse_rule(written, SMALL)) == (printed or written)


def test_weights_from_numpy_print_as_numbers_and_must_be_finite():
    formula = parse_rule("A(x)", SMALL).formula
    assert format_rule(Rule(formula, np.float64(0.1))) == "0.1 A(x)"
    with pytest.raises(LimitError, match="finite"):
        format_rule(Rule(formula, np.nan))


def test_runs_of_integers_are_saved_as_ranges():
    listing = "n = {-3, ..., 500, 7000, 7001, A}"
    assert listing in format_model(parse_model(listing))


def test_saved_declarations_still_win_over_the_schema():
    model = parse_model("Likes(user, item)\nLikes(u, i)")
    known = {"Likes": Predicate("Likes", ("uid", "iid"))}
    assert parse_model(format_model(model), known=known) == model


def test_a_newer_format_is_refused():
    with pytest.raises(InputError, match=r"format 2.*Upgrade"):
        parse_model("// sqlmln model format 2\n@new syntax")


def test_files_read_as_one_must_agree_on_the_schema(tmp_path):
    for name in "ab":
        (tmp_path / name).write_text(format_model(Model(schema=f"/* {name} */")))
    assert read_model([tmp_path / "a", tmp_path / "a"]).schema == "/* a */"
    with pytest.raises(InputError, match="another schema"):
        read_model([tmp_path / "a", tmp_path / "b"])
