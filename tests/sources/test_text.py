import os
import subprocess
import sys
import threading

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sqlmln.errors import InputError
from sqlmln.logic.parse import parse_model
from sqlmln.logic.spelling import escape
from sqlmln.sources.data import Data
from tests.sources.reading import copied, singles, text_data

MODEL = "Friends(person, person)\nSmokes(person)"
CLEAN = "Friends(Anna, Bob)\n!Smokes(Bob)\nSmokes(Anna)\n?Smokes(Cy)\n"


def test_true_false_and_unknown_facts(tmp_path):
    assert copied(text_data(tmp_path, CLEAN + "Smokes(Anna)\n"), MODEL) == {
        "domain.person": singles("Anna", "Bob", "Cy"),
        "Friends": {("Anna", "Bob")},
        "Smokes": singles("Anna"),
        "Smokes unknown": singles("Cy"),
    }


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r", 1).rstrip(),
        "\n\n  "
        + CLEAN.replace("\n", " \t\n\n\t").replace(",", " ,\xa0").replace("!", "! ").replace("(", " ( "),
        '// a "title", (of sorts) /*\n' + CLEAN.replace("\n", ' // Smokes("Dee"), (x)\n'),
        "/* Smokes(Dee)\n Smokes(Eve) */" + CLEAN.replace("Bob)", "Bob) /* and, (so) */"),
        CLEAN.replace("Anna", '"Anna"').replace(")", ")."),
    ],
)
def test_text_as_people_save_it(tmp_path, text):
    assert copied(text_data(tmp_path, text), MODEL) == copied(text_data(tmp_path, CLEAN), MODEL)


@pytest.mark.parametrize(
    ("written", "constant"),
    [
        ("D_-B_Weissman", "D_-B_Weissman"),
        ("New York", "New York"),
        ("O'Brien", "O'Brien"),
        ('5" disk', '5" disk'),
        ("http://a.org/*", "http://a.org/*"),
        ('"a, (b) // c /* d"', "a, (b) // c /* d"),
        ('" 007\t"', " 007\t"),
        ('""', ""),
        (r'"C:\data \"x\" \\ \u00e9"', 'C:\\data "x" \\ é'),
        ("李", "李"),
    ],
)
def test_constants(tmp_path, written, constant):
    sets = copied(text_data(tmp_path, f"Friends({written}, B)\nFriends(A,{written})"), MODEL)
    assert sets["Friends"] == {(constant, "B"), ("A", constant)}


@settings(max_examples=15)
@given(st.sets(st.tuples(st.text(max_size=6), st.text(',()"\\/* \n', max_size=6)), max_size=20))
def test_any_text_can_be_quoted(tmp_path_factory, pairs):
    lines = ["Friends({}, {})".format(*('"' + escape(text, '"') + '"' for text in pair)) for pair in pairs]
    assert copied(text_data(tmp_path_factory.mktemp("text"), "\n".join(lines)), MODEL)["Friends"] == pairs


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("Smokes(Anna", "not a fact"),
        ("Friends(Anna,)", "not a fact"),
        ("Smokes(A) Smokes(B)", "not a fact"),
        ("0.7 Smokes(Anna)", "not a fact"),
        ('Smokes("Anna)', "not a fact"),
        ("Smokes(Anna, Bob)", r"2 argument.*Smokes\(person\)"),
        ("Smoke(Anna)", "Did you mean Smokes"),
        ("smokes(Anna)", "Did you mean Smokes"),
        ("Freinds(A, B)", "Did you mean Friends"),
        ("/* Smokes(Anna)", "never ends"),
        pytest.param("x" * 2_100_000, "million characters", id="long"),
    ],
)
def test_a_bad_line_is_named(tmp_path, line, message):
    with pytest.raises(InputError, match=rf"w1\.db:4: .*{message}"):
        copied(text_data(tmp_path, CLEAN, f"/* one\ntwo */\n\n{line}\nSmokes(Bob)\n"), MODEL)


def test_a_contradiction_names_the_atom_and_both_lines(tmp_path):
    data = text_data(tmp_path, "!Smokes(Anna)", CLEAN + '\n!Smokes("Anna")')
    with pytest.raises(InputError, match=r"w1\.db:3: Smokes\(Anna\) is stated both true and false.*w1\.db:6"):
        copied(data, MODEL)


def test_an_undeclared_predicate_is_reported_and_adds_no_constants(tmp_path):
    data = text_data(tmp_path, "Smokes(Anna)\nDrinks(Bob)\n!Drinks(Cy)")
    assert copied(data, MODEL)["domain.person"] == singles("Anna")
    (note,) = data.store(parse_model(MODEL).predicates).notes
    assert "Drinks is not declared" in note and "(2)" in note


def test_each_file_is_a_world_even_if_empty_or_repeated(tmp_path):
    first, second = text_data(tmp_path, "Smokes(Anna)", "").sources
    assert copied(Data([first, second, first]), MODEL)["Smokes"] == {
        (str(first), "Anna"),
        (f"{first}_2", "Anna"),
    }


def test_no_data_is_one_world_with_no_facts():
    assert copied(Data([]), "Smokes(person)\nSmokes(Anna)") == {
        "domain.person": singles("Anna"),
        "Smokes": set(),
    }


def test_files_that_cannot_be_read(tmp_path):
    with pytest.raises(InputError, match=r"gone\.db"):
        Data([tmp_path / "gone.db"])
    (path := tmp_path / "wide.db").write_text(CLEAN, encoding="utf-16")
    with pytest.raises(InputError, match="UTF-8"):
        copied(Data([path]), MODEL)
    with pytest.raises(InputError, match="model file"):
        Data([path]).predicates(draft=True)


def test_a_path_is_no_pattern_and_may_be_a_pipe(tmp_path):
    (tmp_path / "it's [a]*.db").write_text("Smokes(Anna)")
    (tmp_path / "it's a.db").write_text("Smokes(Bob)")
    assert copied(Data([tmp_path / "it's [a]*.db"]), MODEL)["Smokes"] == singles("Anna")
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_text, args=["Smokes(A)\n!Smokes(A)"], daemon=True).start()
    with pytest.raises(InputError, match="pipe:1"):
        copied(Data([pipe]), MODEL)


def test_reading_text_is_light_and_leaves_nothing_behind(tmp_path):
    (path,) = text_data(tmp_path, CLEAN).sources
    script = f"""
import sys
from sqlmln.logic.parse import parse_model
from sqlmln.sources.data import Data
model = parse_model({MODEL!r} + "\\nSmokes(Dee)")
Data([{str(path)!r}]).store(model.predicates).evidence(model)
assert not {{"pandas", "pyarrow"}} & set(sys.modules)
"""
    subprocess.run(
        [sys.executable, "-c", script], check=True, cwd=tmp_path, env=os.environ | {"TMPDIR": str(tmp_path)}
    )
    assert list(tmp_path.iterdir()) == [path]
