"""Bayes net structure, beside PyBNesian: `python -m benchmarks.bayesnet DATA`. Needs `pip install pybnesian`.

Both start from one pandas frame in memory, and both results are scored here, by BDeu with an equivalent
sample size of 1. A cell is the time / the score less the true network's / the pairs joined wrongly.
"""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pybnesian

from benchmarks.harness import Timing, report, run_jobs, time_call
from sqlmln.tabular.bayesnet import BayesNet, learn_bayesnet


def _sample(truth: BayesNet, rows: int) -> Any:
    frame = truth.sample(rows, seed=1).to_pandas()
    # The files list parents first, which would favour a search that breaks ties by the columns' order.
    frame = frame[np.random.default_rng(1).permutation(frame.columns)]
    return frame.apply(lambda column: column.cat.remove_unused_categories())


def _peer(frame: Any) -> list[tuple[str, str]]:
    start = pybnesian.DiscreteBN(list(frame.columns))
    found = pybnesian.GreedyHillClimbing().estimate(
        pybnesian.ArcOperatorSet(), pybnesian.BDe(frame, 1), start
    )
    return found.arcs()


def _cell(timing: Timing, frame: Any, truth: BayesNet) -> str:
    found, true = (learn_bayesnet(frame, start=arcs, search="none") for arcs in (timing.result, truth.arcs))
    return f"{timing} / {found.score - true.score:+,.0f} / {found.distance(truth)}"


def _compare(data: Path, name: str, rows: int) -> None:
    truth = BayesNet.read(data / "bayesnets" / f"{name}.bif")
    frame = _sample(truth, rows)
    learn_bayesnet(frame.head(1000).iloc[:, :12])  # Loads the compiled loops.

    def ours(search: Any) -> list[tuple[str, str]]:
        return learn_bayesnet(frame, search=search).arcs

    peer = time_call(partial(_peer, frame))
    cells = [_cell(peer, frame, truth)]
    for search in ("hill-climb", "auto"):
        timing = time_call(partial(ours, search), runs=3)
        cells += [_cell(timing, frame, truth), f"{peer.seconds / timing.seconds:.1f}×"]
    report(f"{name}, {rows:,} rows", *cells)


def alarm(data: Path, scratch: Path) -> None:
    for rows in (10_000, 100_000, 1_000_000):
        _compare(data, "alarm", rows)


def hepar2(data: Path, scratch: Path) -> None:
    _compare(data, "hepar2", 100_000)


def wide(data: Path, scratch: Path) -> None:
    for name in ("andes", "pigs"):
        _compare(data, name, 10_000)


if __name__ == "__main__":
    report("Job", "PyBNesian", "hill-climb", "Speed-up", "auto", "Speed-up")
    report(*["---"] * 6)
    run_jobs(alarm, hepar2, wide)
