"""Chinook, a music shop's database: inspect, count and learn-weights through the draft, checked against SQL.

python -m benchmarks.chinook DATA [sqlite] [postgres]
"""

import math
import re
import sqlite3
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from benchmarks.harness import report, run_jobs, time_command

# In PostgreSQL's copy the names are in snake case. Without underscores they serve for SQLite's.
FACTS = {
    "TrackGenre": "SELECT count(genre_id) FROM track",
    "TrackAlbum": "SELECT count(album_id) FROM track",
    "TrackMilliseconds": "SELECT count(milliseconds) FROM track",
    "CustomerCountry": "SELECT count(country) FROM customer",
    "InvoiceBillingState": "SELECT count(billing_state) FROM invoice",
    "EmployeeReportsTo": "SELECT count(reports_to) FROM employee",
    "ArtistAlbumCount": "SELECT count(*) FROM artist",
    "PlaylistTrack": "SELECT count(*) FROM playlist_track",
    "CustomerInvoiceTrack": """SELECT count(*) FROM (SELECT DISTINCT customer_id, track_id
        FROM invoice JOIN invoice_line USING (invoice_id)) AS bought""",
}
COUNTS = {
    "TrackAlbum(s, a) ^ TrackAlbum(t, a) ^ TrackGenre(s, g) ^ TrackGenre(t, g)": """SELECT count(*)
        FROM track s JOIN track t ON s.album_id = t.album_id AND s.genre_id = t.genre_id""",
    'InvoiceCustomer(i, c) ^ CustomerCountry(c, "USA")': """SELECT count(*)
        FROM invoice JOIN customer USING (customer_id) WHERE country = 'USA'""",
    'ArtistAlbumCount(a, "0")': """SELECT count(*)
        FROM artist WHERE artist_id NOT IN (SELECT artist_id FROM album)""",
    "PlaylistTrack(p, t) => TrackGenre(t, 1)": """
        SELECT (SELECT count(*) FROM playlist) * (SELECT count(*) FROM track) - count(*)
        FROM playlist_track JOIN track USING (track_id) WHERE genre_id <> 1""",
}
MODEL = "TrackGenre(t, 1) => PlaylistTrack(p, t)\n"
# The two weights fit the two groups of tracks exactly, so their log odds differ by the rule's weight.
LISTED = """
    SELECT count(*), (SELECT count(*) FROM playlist) * (SELECT count(*) FROM track WHERE genre_id {0} 1)
    FROM playlist_track JOIN track USING (track_id) WHERE genre_id {0} 1"""


def _check(job: str, data: object, ask: Callable[[str], tuple[int, ...]], scratch: Path) -> None:
    schema, model = scratch / "chinook.sql", scratch / "chinook.mln"
    drafted = time_command("inspect", data, "-o", schema, "--json")
    facts = {predicate["name"]: predicate["facts"] for predicate in drafted.result["predicates"]}
    assert {name: facts[name] for name in FACTS} == {name: ask(sql)[0] for name, sql in FACTS.items()}
    report(f"{job}: inspect", drafted, f"{len(facts)} predicates; {len(FACTS)} checked against SQL")

    formulas = [word for formula in COUNTS for word in ("-f", formula)]
    counted = time_command("count", data, "--schema", schema, *formulas, "--json")
    assert [row["true_groundings"] for row in counted.result["formulas"]] == [
        ask(q)[0] for q in COUNTS.values()
    ]
    report(f"{job}: count", counted, f"{len(COUNTS)} formulas, equal to SQL")

    model.write_text(MODEL, encoding="utf-8")
    options = ("--schema", schema, "--query", "PlaylistTrack", "--prior-sd", 1000, "--json")
    learned = time_command("learn-weights", "-m", model, data, *options)
    rock, other = (
        math.log(true / (atoms - true)) for true, atoms in (ask(LISTED.format(op)) for op in ("=", "<>"))
    )
    weight = learned.result["formulas"][0]["weight"]
    assert math.isclose(weight, rock - other, abs_tol=1e-4)
    report(f"{job}: learn-weights", learned, f"weight {weight:.4f}; by SQL {rock - other:.4f}")


def sqlite(data: Path, scratch: Path) -> None:
    path = (data / "chinook" / "chinook.sqlite").resolve()
    with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as connection:
        _check(
            "Chinook in SQLite",
            path,
            lambda sql: connection.execute(sql.replace("_", "")).fetchone(),
            scratch,
        )


def postgres(data: Path, scratch: Path) -> None:
    import psycopg

    from tests.postgres import cluster, create_database

    script = (data / "chinook" / "chinook-postgresql.sql").read_text(encoding="utf-8-sig")
    with cluster() as server, psycopg.connect(url := create_database(server), autocommit=True) as connection:
        connection.execute(re.split(r"(?m)^\\c .*$", script)[-1])
        _check("Chinook in PostgreSQL", url, lambda sql: connection.execute(sql).fetchall()[0], scratch)


if __name__ == "__main__":
    run_jobs(sqlite, postgres)
