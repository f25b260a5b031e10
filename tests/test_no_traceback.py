"""Damaged text is read, or refused with an InputError. BIF and JSON models are in tabular/test_models.py."""

import re
from contextlib import suppress

import numpy as np
import pytest

import sqlmln
from sqlmln import MLN, InputError
from sqlmln.logic.parse import parse_atom
from sqlmln.sources.schema import parse_schema

DECLARATIONS = "Knows(person, person)\nKind(person, kind!)\nLate(time)\n"
MODEL = f"""{DECLARATIONS}time = {{1,...,5}} // a comment
-1.5e2 Late(t) ^ t < 3 => Late(t+1)
Kind(x, +k) <=> !Knows(x, "a, b")
EXIST y Knows(x, y) ^ x != y.
"""
FACTS = 'Knows(A, "b, c") // a comment\n!Knows(A, A)\n?Late(1)\nKind(A, X)\n'
SCHEMA = """-- a comment
CREATE VIEW Knows(person_1, person_2) AS WITH pairs AS (SELECT * FROM t) SELECT a, b FROM pairs;
CREATE VIEW "Late" AS SELECT a AS time, b > 1 AS truth FROM t UNION SELECT 1, c IN ('x', 'y') FROM u;
"""
ODD_WORDS = ["", *"\0\r\n\t\\\"'`()[]{},;.!?*+-$:²٣İ\ufeff\u2028", "/*", "//", "--", "1e999", "9" * 30]


def count_read(read, text, times):
    """How many of some copies of the text, each with a word or two replaced, are read."""
    read(text)
    rng, words, count = np.random.default_rng(0), re.findall(r"\w+|\s+|.", text), 0
    for _ in range(times):
        damaged, choices = list(words), (ODD_WORDS, words)[rng.integers(2)]
        for place in rng.integers(len(words), size=rng.integers(1, 3)):
            damaged[place] = choices[rng.integers(len(choices))]
        with suppress(InputError):
            read("".join(damaged))
            count += 1
    return count


def test_a_damaged_model():
    assert 0 < count_read(lambda text: MLN(text).resolve(), MODEL, 1_000) < 1_000


def test_a_damaged_atom():
    predicates = MLN(DECLARATIONS).resolve().predicates
    assert 0 < count_read(lambda text: parse_atom(text, predicates), r'`Knows`(a b, "c\", d")', 1_000) < 1_000


@pytest.mark.parametrize("dialect", ["duckdb", "sqlite", "postgres", "spark"])
def test_a_damaged_schema_file(dialect):
    assert 0 < count_read(lambda text: parse_schema(text, "schema.sql", dialect), SCHEMA, 400) < 400


def test_damaged_evidence(tmp_path):
    def read(text):
        (path := tmp_path / "facts.db").write_text(text, encoding="utf-8")
        with sqlmln.connect(path, model=MLN(DECLARATIONS), threads=1) as database:
            assert database.count("Knows(x, y) ^ Kind(x, k)") >= 0

    assert 0 < count_read(read, FACTS, 60) < 60
