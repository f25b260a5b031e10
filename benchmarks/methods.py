"""The ways to learn weights, side by side: their time, and how well the weights predict."""

from pathlib import Path

import numpy as np

import sqlmln
from benchmarks.harness import report, run_jobs, time_command
from benchmarks.weights import AREAS
from examples import threads

METHODS = "pseudo-likelihood", "conditional", "perceptron"


def uwcse(data: Path, scratch: Path) -> None:
    inputs = ["-m", data / "uwcse" / "uw.mln", *(data / "uwcse" / f"{area}.db" for area in AREAS)]
    for method in METHODS:
        timing = time_command("learn-weights", *inputs, "--query", "advisedBy", "--method", method, runs=3)
        report(f"UW-CSE `advisedBy`, {method}", timing)


def held_out(data: Path, scratch: Path) -> None:
    database = sqlmln.connect(sorted(data.glob("uwcse/*.db")), model=data / "uwcse" / "uw.mln")
    report("Method", "UW-CSE average precision", "UW-CSE log-likelihood", "Threads average precision")
    for method in METHODS:
        means = sqlmln.cross_validate(None, database, query="advisedBy", method=method).to_dict()
        chains = np.mean([threads.held_out_precision(method, seed) for seed in range(5)])
        figures = f"{means['average_precision']:.3f}", f"{means['conditional_log_likelihood']:.4f}"
        report(method, *figures, f"{chains:.3f}")


def traffic(data: Path, scratch: Path) -> None:
    folder = data / "tutorial"
    training, test = (sqlmln.connect(folder / f"traffic-{part}.db") for part in ("train", "test"))
    fit = sqlmln.learn_weights(folder / "traffic.mln", training, query="State", method="perceptron")
    states = [f"{at[0]} at {at[1]}" for _, at, true in fit.model.infer(test, query="State", map=True) if true]
    report("Traffic by the perceptron", fit.notes[0], ", ".join(sorted(states, key=lambda text: text[-1])))


if __name__ == "__main__":
    run_jobs(uwcse, held_out, traffic)
