"""Slips in a table's cells are named, and change nothing else."""

import pandas
import pytest

import sqlmln


def members(**cells):
    frame = pandas.DataFrame(
        {
            "member_id": range(1, 101),
            "age": [str(18 + one * 7 % 60) for one in range(100)],
            "channel": ["Web", "Café"] * 50,
        }
    )
    for column, value in cells.items():
        frame.loc[0, column] = value
    return frame


def test_a_word_among_numbers_is_named_and_makes_no_link():
    draft = sqlmln.inspect({"members": members(age="about 40")})
    assert [one.name for one in draft.predicates] == ["MemberChannel"]
    assert [one.column for one in draft.left_out if "'about 40'" in one.reason] == ["age"]


@pytest.mark.parametrize("slip", ["WEB", "Web.", "Cafe\u0301", "Phone"])
def test_a_value_typed_in_two_ways_is_named(slip):
    frame = members(channel=slip)
    with sqlmln.connect({"members": frame}) as database:
        counted = database.counts(["MemberChannel(m, Web)"])
    network = sqlmln.learn_bayesnet(frame, ignore="member_id,age")
    assert counted.counts[0].true_groundings == 49
    for result in counted, network:
        assert (repr(slip) in str(result)) == (slip != "Phone")
