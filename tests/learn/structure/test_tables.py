"""Structure learning as users meet it: on tables, through the command."""

import csv

import numpy as np
import pytest

import sqlmln
from examples import shop
from sqlmln.api.structure import learn_structure
from tests.learn.structure.planted import clauses

EXAMPLES = shop.Path(shop.__file__).parent


def write_csv(path, **columns):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([list(columns), *zip(*columns.values(), strict=True)])


@pytest.fixture
def members(tmp_path):
    rng = np.random.default_rng(0)
    plan = rng.choice(["basic", "plus", "gold"], 600)
    churned = rng.random(600) < np.where(plan == "basic", 0.6, 0.15)
    days = np.datetime64("2024-01-01") + rng.integers(700, size=600)
    (folder := tmp_path / "data").mkdir()
    cancelled = np.where(churned, days.astype(str), "")
    write_csv(
        folder / "members.csv", member_id=range(1, 601), plan=plan, cancelled_at=cancelled, churned=churned
    )
    return folder


def test_the_example_shop_gives_its_planted_rules(tmp_path, command):
    shop.generate(data := tmp_path / "shop.duckdb")
    schema, output = EXAMPLES / "shop.sql", tmp_path / "learned.mln"
    result = command(
        "learn-structure", data, "--schema", schema, "--query", "Churns", "-o", output, "--json"
    ).json
    with sqlmln.connect(data, model=EXAMPLES / "shop.mln", schema=schema) as database:
        planted, predicates = database.counts().to_dict()["formulas"], database.predicates
    found, expected = ([one["formula"] for one in side] for side in (result["formulas"], planted))
    assert clauses(found, predicates) == clauses(expected, predicates)
    assert result["candidates"] > 1000
    assert result["converged"]
    assert not result["leaks"]
    assert command("evaluate", "-m", output, data, "--query", "Churns", "--json").json["roc_auc"] > 0.7


def test_a_leak_is_flagged_with_its_columns_and_can_be_left_out(members, command):
    (leak,) = command("learn-structure", members, "--query", "Churned", "--json").json["leaks"]
    assert "members.cancelled_at" in leak["columns"]
    assert (
        f"--exclude {leak['predicates'][0]}" in command("learn-structure", members, "--query", "Churned").out
    )
    clean = command(
        "learn-structure", members, "--query", "Churned", "--exclude", leak["predicates"][0], "--json"
    ).json
    assert not clean["leaks"]
    assert [one["formula"] for one in clean["formulas"]] == [
        "Churned(m)",
        'MemberPlan(member, "basic") => Churned(member)',
    ]


def test_a_drafted_column_is_a_block_and_its_own_counts_are_never_used(tmp_path):
    rng = np.random.default_rng(0)
    album = rng.integers(60, size=500)
    genre = np.where(rng.random(500) < 0.85, rng.integers(8, size=60)[album], rng.integers(8, size=500))
    write_csv(tmp_path / "genres.csv", genre_id=range(1, 9), name=[f"Genre {one}" for one in range(8)])
    write_csv(tmp_path / "albums.csv", album_id=range(1, 61), title=[f"Album {one}" for one in range(60)])
    write_csv(
        tmp_path / "tracks.csv",
        track_id=range(1, 501),
        live=rng.random(500) < 0.2,
        album_id=album + 1,
        genre_id=genre + 1,
    )
    with sqlmln.connect(tmp_path) as database:
        fit = learn_structure(database, query="TrackGenre")
    assert "TrackGenre(track, genre!)" in str(fit.model)
    best = max(fit.formulas, key=lambda one: one.gain or 0)
    assert (
        best.formula == "TrackAlbum(track1, album) ^ TrackAlbum(track2, album) ^ TrackGenre(track2, genre)"
        " => TrackGenre(track1, genre)"
    )
    assert not any("GenreTrackCount" in one.formula for one in fit.formulas)
    assert any("GenreTrackCount" in note for note in fit.notes)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--query", "Churnd"], "Churned"),
        (["--exclude", "MemberPlam"], "MemberPlan"),
        (["--query", "Churned", "--exclude", "Churned"], "both the query and excluded"),
        (["--search", "bean"], "beam"),
        (["--max-literals", "0"], "1 or more"),
        (["--max-literals", "50"], "the limit is 7"),
        (["--penalty", "-1"], "0 or more"),
        (["--sample", "2"], "up to 1"),
    ],
)
def test_mistakes_are_explained(members, command, options, message):
    run = command("learn-structure", members, *options)
    assert run.status == 2
    assert message in run.err
