"""Counting and weight learning: exactness on the reference figures, and the time of whole commands."""

import json
import math
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow

import sqlmln
from benchmarks.harness import report, run_jobs, time_call, time_command
from examples import social

SMOKERS = Path(__file__).parents[1] / "examples" / "smokers.mln"
AREAS = ["graphics", "language", "systems", "theory"]


def reference(data: Path, scratch: Path) -> None:
    """The counts and optima in `reference/`, beside the data folder, which dense arrays gave."""
    for name in "uwcse", "cora":
        figures = json.loads((data.parent / "reference" / f"{name}.json").read_text())
        model, formulas = data.parent / figures["model"], figures["formulas"]
        wrong = checked = 0
        for part in formulas[0]["groundings"]:
            database = sqlmln.connect(data / name / f"{part}.db", model=model)
            counts = database.counts([formula["formula"] for formula in formulas]).counts
            for formula, count in zip(formulas, counts, strict=True):
                expected = formula["true_groundings"][part], formula["groundings"][part]
                wrong, checked = wrong + ((count.true_groundings, count.groundings) != expected), checked + 1
        gaps = []
        for optimum in figures["optima"]:
            database = sqlmln.connect([data / name / f"{part}.db" for part in optimum["data"]])
            settings = {key: optimum[key] for key in ("query", "balance_predicates", "prior_sd")}
            fit = sqlmln.learn_weights(model, database, **settings)
            gaps.append(
                abs(fit.objective / optimum["objective"] - 1) if fit.atoms == optimum["atoms"] else math.inf
            )
        report(f"Reference, {name}", f"{wrong} of {checked} counts differ", f"optima within {max(gaps):.1e}")
    language = sqlmln.connect(data / "uwcse" / "language.db")
    score = sqlmln.score(data / "uwcse" / "alchemy-language.mln", language, balance_predicates=True)
    report("Alchemy's weights on `language.db`, balanced", f"{score.pseudo_log_likelihood:.5f}")


def tutorial(data: Path, scratch: Path) -> None:
    from sklearn.linear_model import LogisticRegression

    models = [sqlmln.MLN.read(path).resolve() for path in sorted(data.glob("*/*.mln"))]
    report("Model files that load", len(models))
    database = sqlmln.connect(data / "tutorial" / "voting-train.db", model=data / "tutorial" / "voting.mln")
    fit = sqlmln.learn_weights(database.model, database, query="Democrat", prior_sd=2)
    lines = set((data / "tutorial" / "voting-train.db").read_text().split())
    table = np.array([[f"{name}({rep})" in lines for name in database.predicates] for rep in range(1, 191)])
    peer = LogisticRegression(C=4, fit_intercept=False, tol=1e-12, max_iter=10_000)
    peer.fit(np.column_stack([np.ones(len(table)), table[:, 1:]]), table[:, 0])
    report("Voting against logistic regression", f"within {np.abs(peer.coef_[0] - fit.weights).max():.0e}")


def start_up(data: Path, scratch: Path) -> None:
    report("`sqlmln --help`", time_command("--help", runs=7))
    report(
        "Smokers example", time_command("learn-weights", "-m", SMOKERS, SMOKERS.with_suffix(".db"), runs=5)
    )


def uwcse(data: Path, scratch: Path) -> None:
    parts = [data / "uwcse" / f"{area}.db" for area in AREAS]
    report(
        "UW-CSE, four areas", time_command("learn-weights", "-m", data / "uwcse" / "uw.mln", *parts, runs=5)
    )


def cora(data: Path, scratch: Path) -> None:
    model, part = data / "cora" / "kb.mln", data / "cora" / "cora.1.db"
    report("Cora, part 1", time_command("learn-weights", "-m", model, part, runs=5))


def cora_per_word(data: Path, scratch: Path) -> None:
    parts = [data / "cora" / f"cora.{part}.db" for part in range(1, 5)]
    timing = time_command("learn-weights", "-m", data / "cora" / "kb-per-word.mln", *parts, "--json")
    fit = timing.result
    report(
        "Cora per word, parts 1–4",
        timing,
        f"{len(fit['formulas']):,} weights",
        f"converged: {fit['converged']}",
    )


def smokers(data: Path, scratch: Path) -> None:
    for people in 100_000, 1_000_000:
        path = scratch / f"{people}.duckdb"
        social.generate(path, people, 10 * people, 0)
        timing = time_command("learn-weights", "-m", SMOKERS, path, "--json", runs=3)
        report(f"Smokers, {people:,} people", timing, f"{timing.result['atoms']:,} atoms")


def triangles(data: Path, scratch: Path) -> None:
    ends = np.random.default_rng(0).integers(1_000_000, size=(2, 10_000_000))
    edges = {"Edge": pyarrow.table({"a": ends[0], "b": ends[1]})}
    database = sqlmln.connect(edges, model=sqlmln.MLN("Edge(node, node)"))
    database.count("Edge(x, y)")
    formula = "Edge(x, y) ^ Edge(y, z) ^ Edge(z, x)"
    samples = [time_call(partial(database.count, formula, sample=0.01, seed=seed)) for seed in range(5)]
    exact = time_call(lambda: database.count(formula))
    report("Triangles in 10M edges, exact", exact, f"{exact.result:,}")
    for seed, one in enumerate(samples):
        ratio = f"{exact.seconds / one.seconds:.1f} times faster"
        report(f"At rate 0.01, seed {seed}", one, repr(one.result), ratio)


def priors(data: Path, scratch: Path) -> None:
    """The held-out pseudo-log-likelihood of the query for each prior, leaving out one world at a time."""
    votes = (data / "tutorial" / "voting-train.db").read_text().split()
    fifths = [scratch / f"votes{fold}.db" for fold in range(5)]
    for fold, path in enumerate(fifths):
        path.write_text("\n".join(fact for fact in votes if int(fact.partition("(")[2][:-1]) % 5 == fold))
    tasks = {
        "UW-CSE, `advisedBy`": ("uwcse/uw.mln", sorted(data.glob("uwcse/*.db")), "advisedBy"),
        "UW-CSE, all predicates": ("uwcse/uw.mln", sorted(data.glob("uwcse/*.db")), None),
        "Cora, `SameBib`": ("cora/kb.mln", sorted(data.glob("cora/*.db")), "SameBib"),
        "Voting, `Democrat`": ("tutorial/voting.mln", fifths, "Democrat"),
    }
    sds = 0.25, 0.5, 1, 2, 4, 10, 100
    report("Prior's standard deviation", *sds)
    for task, (model, parts, query) in tasks.items():
        sums = np.zeros(len(sds))
        for held_out in parts:
            training, test = (
                sqlmln.connect([one for one in parts if one != held_out]),
                sqlmln.connect(held_out),
            )
            for place, sd in enumerate(sds):
                fit = sqlmln.learn_weights(data / model, training, query=query, prior_sd=sd)
                sums[place] += sqlmln.score(fit.model, test, query=query).pseudo_log_likelihood
        report(task, *(f"{value:,.0f}" for value in sums))


if __name__ == "__main__":
    run_jobs(reference, tutorial, start_up, uwcse, cora, cora_per_word, smokers, triangles, priors)
