import re
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sqlmln.errors import InputError, LimitError, Place
from sqlmln.logic.formula import (
    And,
    Atom,
    Comparison,
    Constant,
    Exists,
    Iff,
    Implies,
    Not,
    Or,
    Shifted,
    Variable,
)
from sqlmln.logic.model import Predicate, Rule
from sqlmln.logic.parse import parse_atom, parse_model, parse_rule, read_model
from sqlmln.logic.write import format_model, format_rule

DECLARATIONS = "A(t)\nB(t)\nv(t)\nLikes(t, film)\n"
PREDICATES = parse_model(DECLARATIONS).predicates
x = Variable("x", "t")
A, B = Atom("A", (x,)), Atom("B", (x,))


def printed(text, **options):
    return [format_rule(rule) for rule in parse_model(text, **options).rules]


@pytest.mark.parametrize(
    ("text", "rule"),
    [
        ("!A(x) ^ B(x) v A(x) => B(x) <=> A(x)", Rule(Iff(Implies(Or((And((Not(A), B)), A)), B), A))),
        ("A(x) ^ EXIST x A(x) <=> B(x)", Rule(And((A, Exists((x,), Iff(A, B)))))),
        ("!exist x A(x) => B(x).", Rule(Not(Exists((x,), Implies(A, B))), hard=True)),
        ("-1.5e-3 A(+x)", Rule(A, -0.0015, templates=(x,))),
        ("+.5 !A(x)", Rule(Not(A), 0.5)),
        ("2. A(x)", Rule(A, 2.0)),
        ("A(x-1)", Rule(Atom("A", (Shifted(x, -1),)))),
        ("A(x + 1)", Rule(Atom("A", (Shifted(x, 1),)))),
        ("-1 < x ^ A(x)", Rule(And((Comparison("<", Constant("-1", "t"), x), A)))),
        ("A(x) v x = 1.", Rule(Or((A, Comparison("=", x, Constant("1", "t")))), hard=True)),
    ],
)
def test_formulas(text, rule):
    assert parse_rule(text, PREDICATES) == rule


@pytest.mark.parametrize("text", ["007", "2.50", "2nd", "2024-01-31", "D_-B_Weissman", "_a", "Ünal", "北京"])
def test_a_bare_constant_is_its_text(text):
    assert parse_rule(f"A({text})", PREDICATES).formula.arguments == (Constant(text, "t"),)


def test_quotes_hide_comments_and_keep_lone_backslashes():
    formula = parse_rule(r'Likes("http://a /* \"b\"", "C:\new") // c', PREDICATES).formula
    assert [term.text for term in formula.arguments] == ['http://a /* "b"', r"C:\new"]


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("text", "rules"),
    [
        ("A(x) v\nB(x)", ["A(x) v B(x)"]),
        ("A(x) // why\n\n  v B(x)\n=> A(x)", ["A(x) v B(x) => A(x)"]),
        ("A(x)\nv (A(x) ^ B(x))\nv(x = y)", ["A(x) v A(x) ^ B(x) v x = y"]),
        ("(A(x\n)\n)\n1\nB(x)", ["A(x)", "1.0 B(x)"]),
        ("EXIST x,\n y\n Likes(x, y)", ["EXIST x, y Likes(x, y)"]),
        ("A(x)\nv(x)\nv = v1 v v(v)", ["A(x)", "v(x)", "v = v1 v v(v)"]),
        ("EXIST v v(v) v v(v')", ["EXIST v v(v) v v(v')"]),
        ("A(x) ^ x = y\n-2 B(x)", ["A(x) ^ x = y", "-2.0 B(x)"]),
        ("A(x). B(x). /* a\n b */ A(y)", ["A(x).", "B(x).", "A(y)"]),
        ("A(t)\nA( t ) // again\nA(u)", ["A(u)"]),
    ],
)
def test_where_statements_end(text, rules, line_end):
    assert printed((DECLARATIONS + text).replace("\n", line_end)) == rules


def test_declarations_and_lists():
    model = parse_model(
        "// a\n*wrote(Person, paper) // b\nTopic(paper,class!)\nn = {1,...,3,\n7}\nn = {red, 2}"
    )
    assert list(model.predicates.values()) == [
        Predicate("wrote", ("Person", "paper"), closed=True),
        Predicate("Topic", ("paper", "class"), (1,)),
    ]
    assert (model.listed, model.rules) == ({"n": ("1", "2", "3", "7", "red")}, ())


def test_types_pass_through_comparisons_and_quantifiers_shadow():
    first, *_, last = parse_rule("z = y ^ y = x ^ A(x) ^ EXIST x Likes(z, x)", PREDICATES).formula.parts
    assert first.left == Variable("z", "t")
    assert last.variables == (Variable("x", "film"),)


def test_templates_come_in_order_of_first_appearance():
    assert [each.name for each in parse_rule("A(y) ^ Likes(+y, +f) ^ B(+a)", PREDICATES).templates] == list(
        "yfa"
    )


def test_a_schemas_predicates_count_as_declared():
    known = {"Knows": Predicate("Knows", ("source", "target")), "Pays": Predicate("Pays", ("source",))}
    assert printed("Pays(source)\nPays(x)\nKnows(source, y)", known=known) == ["Pays(x)", "Knows(source, y)"]
    assert parse_model("", known=known).predicates == known
    model = parse_model("Pays(person)\nKnows(x, y) => Pays(y)\nKnows(person, person)", known=known)
    assert [each.types for each in model.predicates.values()] == [("person",), ("person", "person")]
    assert parse_model("Knows(source, target!)", known=known).predicates["Knows"].exclusive == (1,)
    with pytest.raises(InputError, match="two types"):
        parse_model("Knows(x, x)", known=known)
    with pytest.raises(InputError, match="takes 1 argument,"):
        parse_model("Pays(source, target)", known=known)


def test_several_files_are_one_model_and_keep_their_places(tmp_path):
    (tmp_path / "a.mln").write_text("\ufeffA(t)", encoding="utf-8")
    (tmp_path / "b.mln").write_text("\n 1 A(x)")
    (rule,) = read_model([tmp_path / "a.mln", tmp_path / "b.mln"]).rules
    assert rule.place == Place(str(tmp_path / "b.mln"), 2, 2)
    with pytest.raises(InputError, match=r"c\.mln: can't be read"):
        read_model(tmp_path / "c.mln")


@pytest.mark.parametrize(
    ("text", "column", "message"),
    [
        ("A(x) => Like(x, y)", 9, "Did you mean Likes?"),
        ("A(x) => Likes(x)", 9, "Write it as Likes(t, film)"),
        ("Likes(x, y) => A(y)", 18, "two types, film and t"),
        ("Likes(x, y) ^ x = y", 10, "two types"),
        ("A(x) ^ y = z", 8, "type of y can't be inferred"),
        ("EXIST y A(x)", 7, "type of y can't be inferred"),
        ("EXIST y:flim A(x)", 9, "Did you mean film?"),
        ("EXIST X A(X)", 7, "lower case"),
        ("EXIST x A(+x)", 12, "can't be marked +"),
        ("A(x) => B(x) => A(x)", 14, "Add parentheses"),
        ("EXIST x A(x) => B(x) => A(x)", 22, "Add parentheses"),
        ("1 A(x).", 1, "not both"),
        ("1,5 A(x)", 2, "decimal point"),
        ("1.5A(x)", 2, "space after a weight"),
        ("A(x) ^ (B(x)\n1 A(x)", 8, "not closed"),
        ("A(x) =>", 6, "stops short"),
        ("A(x) & B(x)", 6, "^ (and)"),
        ("A(x) V B(x)", 6, "small v"),
        ("A(x) -> B(x)", 6, "=>"),
        ("A(“a”)", 3, "straight double quotes"),
        ('A("a)', 3, "Close the constant"),
        ("/* A(x)", 1, "Close the comment"),
        ("A()", 3, "at least one argument"),
        ("Likes(t, film!)", 1, "already declared"),
        ("1 Likes(x, y!)", 13, "belongs in a declaration"),
        ("A(x) => C(x)\nC(t)", 1, "not declared yet"),
        ("A(x) ^ x < Anna", 1, "need integers"),
        ("n = {3, ..., 1}", 1, "backwards"),
        ("n = {A, ..., Z}", 1, "two integers"),
        ("t motherOf(t)", 3, "out of scope"),
        ("A(MotherOf(x))", 11, "out of scope"),
        ("Age(x) > 3", 8, "out of scope"),
        ("A(x) * (B(x) = 2.5)", 6, "out of scope"),
        ("A(x + y)", 7, "out of scope"),
        ("A(x-y)", 3, "out of scope"),
        ("A(x + 0.5)", 7, "out of scope"),
        ("A(x) ^ x < 2.5", 1, "out of scope"),
    ],
)
def test_errors_give_place_and_remedy(text, column, message):
    with pytest.raises(InputError, match=re.escape(message)) as error:
        parse_model(DECLARATIONS + text, file="m.mln")
    assert error.value.place == Place("m.mln", 5, column)


@pytest.mark.parametrize(
    "text",
    [
        "!" * 5000 + "A(x)",
        "(" * 100_000,
        "A(x) <=> " * 900 + "A(x)",
        "EXIST x " * 2000 + "A(x)",
        "A(x) v " * 1000 + "A(x)",
        "n = {1,...,999999999999}",
        "n = {1,...," + "9" * 5000 + "}",
        "A(x+" + "9" * 5000 + ")",
        "1e999 A(x)",
        "-inf A(x)",
        "NaN A(x)",
    ],
    ids=lambda text: text[:16],
)
def test_limits(text):
    with pytest.raises(LimitError):
        parse_model(DECLARATIONS + text)


def test_formulas_at_the_limits_load_and_save():
    model = parse_model(DECLARATIONS + "A(x) v " * 999 + "A(x)\n" + "!" * 50 + "A(x)")
    assert parse_model(format_model(model)) == model


def test_ground_atoms_are_read_as_evidence_is():
    assert parse_atom(' Likes( anna b ,"x, (y)") ', PREDICATES) == Atom(
        "Likes", (Constant("anna b", "t"), Constant("x, (y)", "film"))
    )
    for text, message in [("Like(1, 2)", "Did you mean"), ("A(1, 2)", "takes 1"), ("A()", "not an atom")]:
        with pytest.raises(InputError, match=message):
            parse_atom(text, PREDICATES)


@pytest.mark.parametrize("text", ["", "A(x)\nB(x)", "n = {1}"])
def test_a_rule_is_exactly_one_formula(text):
    with pytest.raises(InputError, match="exactly one"):
        parse_rule(text, PREDICATES)


PIECES = "A(x) B(+y) Likes(x,f) A C v x y t 1 2.5 ( ) , "
PIECES += r'^ => <=> ! = != < + - * . ... { } : " ` \ // /* */ EXIST n={'


@settings(max_examples=500)
@given(st.lists(st.sampled_from([*PIECES.split(), " ", "\n"]) | st.characters(), max_size=14).map("".join))
def test_any_text_gives_a_model_that_saves_or_a_placed_error(text):
    for parse in (parse_rule, parse_atom):
        with suppress(InputError):
            parse(text, PREDICATES)
    try:
        model = parse_model(text, known=PREDICATES)
    except InputError as error:
        assert error.place.line >= 1
    else:
        assert parse_model(format_model(model)) == model


def test_the_manuals_models_load():
    manual = Path(__file__).parents[2] / "docs" / "language.md"
    models = re.findall(r"```mln\n(.*?)```", manual.read_text(encoding="utf-8"), re.DOTALL)
    assert models
    assert all(parse_model(text).rules for text in models)
