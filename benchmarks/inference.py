"""Inference and evaluation on public data: python -m benchmarks.inference DATA [JOB...]"""

from pathlib import Path

import numpy as np

import sqlmln
from benchmarks.harness import report, run_jobs, time_command
from examples import social
from sqlmln.api.evaluation import cross_validate, evaluate
from sqlmln.tabular.bayesnet import BayesNet

SMOKERS = """
Friends(person, person)
Smokes(person)
Cancer(person)
1.5 Smokes(x) => Cancer(x)
0.1 Friends(x, y) => (Smokes(x) <=> Smokes(y))
"""


def marginals(data: Path, _: Path) -> None:
    model, area = data / "uwcse/weighted.mln", data / "uwcse/ai.db"
    timing = time_command("evaluate", "-m", model, area, "--query", "advisedBy", "--json", runs=3)
    default, long = (
        evaluate(model, sqlmln.connect(area), query="advisedBy", **options).probabilities
        for options in ({}, {"samples": 40_000, "seed": 1})
    )
    precision = f"average precision {timing.result['average_precision']:.3f}"
    report(
        "evaluate, UW-CSE ai", timing, precision, f"at most {abs(default - long).max():.3f} from a long run"
    )


def most_probable(data: Path, scratch: Path) -> None:
    lines = (data / "uwcse/ai.db").read_text().splitlines()
    (scratch / "ai.db").write_text("\n".join(line for line in lines if not line.startswith("advisedBy")))
    for name, model, facts, query in (
        ("UW-CSE ai", data / "uwcse/weighted.mln", scratch / "ai.db", "advisedBy"),
        ("citations", data / "citations/prog.mln", data / "citations/evidence.db", "category"),
    ):
        timing = time_command("infer", "-m", model, facts, "--query", query, "--map", "--json", runs=3)
        report(f"MAP, {name}", timing, f"{timing.result['gain']:,.2f} above all-false")


def million(_: Path, scratch: Path) -> None:
    import pyarrow.parquet

    social.generate(scratch / "social.duckdb", 1_000_000, 10_000_000, unknown=0.5)
    (scratch / "smokers.mln").write_text(SMOKERS)
    common = "infer", "-m", scratch / "smokers.mln", scratch / "social.duckdb", "--query", "Smokes"
    timing = time_command(*common, "-o", scratch / "default.parquet")
    time_command(*common, "--samples", 800, "--seed", 1, "-o", scratch / "long.parquet")
    default, long = (
        pyarrow.parquet.read_table(scratch / f"{name}.parquet")["probability"].to_numpy()
        for name in ("default", "long")
    )
    report("Marginals, 1M people", timing, f"{abs(default - long).mean():.4f} from a long run on average")


def folds(data: Path, _: Path) -> None:
    areas = sorted((data / "uwcse").glob("*.db"))
    timing = time_command(
        "cross-validate", "-m", data / "uwcse/uw.mln", *areas, "--query", "advisedBy", "--json"
    )
    report("cross-validate, UW-CSE", timing, f"average precision {timing.result['average_precision']:.3f}")


def alarm(data: Path, _: Path) -> None:
    """A Bayes net is an MLN with a formula for each entry of its tables, weighted by the entry's log."""
    net = BayesNet.read(data / "bayesnets/alarm.bif")
    lines = [
        f"node{n} = {{0,...,{table.shape[-1] - 1}}}\nX{n}(node{n}!)"
        for n, table in enumerate(net.probabilities)
    ]
    operands: list[object] = []
    for node, (parents, table) in enumerate(zip(net.parents, net.probabilities, strict=True)):
        operands += [table, [*parents, node]]
        for values, chance in np.ndenumerate(table):
            entry = " ^ ".join(f"X{n}({value})" for n, value in zip([*parents, node], values, strict=True))
            lines.append(f"{np.log(chance):.17f} {entry}" if chance else f"!({entry}).")
    names = [f"X{node}" for node in range(len(net.parents))]
    answer = sqlmln.MLN("\n".join(lines)).infer(sqlmln.connect(), names)
    joint = [np.einsum(*operands, [node], optimize=("greedy", 10**7)) for node in range(len(names))]
    error = max(abs(p - joint[int(x[1:])][int(value)] / joint[0].sum()) for x, (value,), p in answer)
    report("ALARM as an MLN", ", ".join(answer.methods), f"largest error {error:.1e}")


def tutorial(data: Path, _: Path) -> None:
    folder = data / "tutorial"
    for name, query in ("voting", "Democrat"), ("smoking", "Smokes,Cancer"), ("traffic", "State"):
        fit = sqlmln.learn_weights(
            folder / f"{name}.mln", sqlmln.connect(folder / f"{name}-train.db"), query=query
        )
        answer = fit.model.infer(sqlmln.connect(folder / f"{name}-test.db"), query)
        report(name, f"{len(answer)} atoms inferred")
    # The test file of voting has no labels to score against.
    pooled = cross_validate(
        folder / "voting.mln", sqlmln.connect(folder / "voting-train.db"), query="Democrat"
    ).pooled
    report(
        "voting, 5 folds",
        f"average precision {pooled.average_precision:.3f}",
        f"baseline {pooled.baseline['average_precision']:.3f}",
    )
    model = sqlmln.MLN.read(folder / "alarm.mln")
    report(
        "alarm.mln", f"{len(model.infer(sqlmln.connect(), list(model.resolve().predicates)))} atoms inferred"
    )


if __name__ == "__main__":
    run_jobs(marginals, most_probable, million, folds, alarm, tutorial)
