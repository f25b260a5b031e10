"""Structure learning with its default settings: how long it takes, and how well the rules predict.

python -m benchmarks.structure DATA [JOB...]
"""

import json
from pathlib import Path

import sqlmln
from benchmarks.harness import report, run_jobs, time_command
from examples import shop
from sqlmln.api.drafted import as_query
from sqlmln.api.evaluation import cross_validate
from sqlmln.api.structure import learn_structure
from sqlmln.learn.structure.conjunction import canonical
from sqlmln.learn.structure.spelling import as_conjunction
from sqlmln.logic.parse import parse_rule

EXAMPLES = Path(shop.__file__).parent
AREAS = "ai", "graphics", "language", "systems", "theory"


def imdb(data: Path, scratch: Path) -> None:
    declarations, learned, units = (
        data / "imdb/predicates.mln",
        scratch / "learned.mln",
        scratch / "units.mln",
    )
    held_out, *training = sorted((data / "imdb").glob("imdb.*.db"))
    timing = time_command("learn-structure", "-m", declarations, *training, "-o", learned, "--json")
    time_command("learn-weights", "-m", declarations, *training, "-o", units)
    scores = [time_command("score", "-m", model, held_out, "--json").result for model in (learned, units)]
    candidates = timing.result["candidates"]
    report(
        "IMDB parts 2-5, all predicates",
        timing,
        f"{candidates:,} candidates, {candidates / timing.seconds:,.0f} a second",
        "PLL on part 1: {:,.1f}; the unit model: {:,.1f}".format(
            *(one["pseudo_log_likelihood"] for one in scores)
        ),
    )


def uwcse(data: Path, scratch: Path) -> None:
    areas = [data / f"uwcse/{area}.db" for area in AREAS[1:]]
    timing = time_command("learn-structure", "-m", data / "uwcse/predicates.mln", *areas, "--json")
    report("UW-CSE without ai, all predicates", timing, f"{timing.result['candidates']:,} candidates")


def advised_by(data: Path, scratch: Path) -> None:
    areas = [data / f"uwcse/{area}.db" for area in AREAS]
    _cross_validate("UW-CSE advisedBy", data / "uwcse/predicates.mln", *areas, "--query", "advisedBy")


def worked_under(data: Path, scratch: Path) -> None:
    parts = sorted((data / "imdb").glob("imdb.*.db"))
    _cross_validate("IMDB workedUnder", data / "imdb/predicates.mln", *parts, "--query", "workedUnder")


def same_bib(data: Path, scratch: Path) -> None:
    _cross_validate("Cora SameBib", *_cora(data, scratch))


def same_bib_alone(data: Path, scratch: Path) -> None:
    others = "--exclude", "SameAuthor,SameTitle,SameVenue"
    _cross_validate("Cora SameBib, without the other Same predicates", *_cora(data, scratch), *others)


def genre(data: Path, scratch: Path) -> None:
    path = data / "chinook/chinook.sqlite"
    timing = time_command("learn-structure", path, "--query", "TrackGenre", "--json")
    with sqlmln.connect(path) as database:
        model, _ = as_query(database, database.resolve(), ["TrackGenre"])
        folds = cross_validate(
            sqlmln.MLN(model), database, query="TrackGenre", learn=learn_structure, folds=3
        )
    report("Chinook TrackGenre, from the draft", timing, json.dumps(folds.to_dict()["pooled"]))


def large_shop(data: Path, scratch: Path, customers: int = 500_000) -> None:
    """About 10M facts."""
    shop.generate(path := scratch / "shop.duckdb", customers)
    options = path, "--schema", EXAMPLES / "shop.sql", "--query", "Churns", "--json"
    with sqlmln.connect(path, model=EXAMPLES / "shop.mln", schema=EXAMPLES / "shop.sql") as database:
        model = database.resolve()
    planted = {canonical(as_conjunction(rule.formula) or ()) for rule in model.rules}
    for name, extra in ("sampled", ()), ("exact", ("--sample", 1)):
        timing = time_command("learn-structure", *options, *extra)
        rules = [parse_rule(one["formula"], model.predicates) for one in timing.result["formulas"]]
        found = {canonical(as_conjunction(rule.formula) or ()) for rule in rules}
        figures = f"{len(found & planted)} of {len(planted)} planted rules, and {len(found - planted)} others"
        report(f"The shop with {customers:,} customers, {name}", timing, figures)


def _cora(data: Path, scratch: Path) -> list[object]:
    model = sqlmln.MLN.read(data / "cora/kb.mln").resolve()
    sqlmln.MLN(type(model)(model.predicates)).write(declarations := scratch / "cora.mln")
    return [declarations, *sorted((data / "cora").glob("cora.*.db")), "--query", "SameBib"]


def _cross_validate(job: str, *arguments: object) -> None:
    timing = time_command("cross-validate", "--learn", "structure", "--json", "-m", *arguments)
    report(f"{job}, five folds", timing, f"average precision {timing.result['average_precision']:.3f}")


if __name__ == "__main__":
    run_jobs(imdb, uwcse, advised_by, worked_under, same_bib, same_bib_alone, genre, large_shop)
