"""What the benchmarks share: timing a call or a whole command, and printing a row of figures."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Timing:
    seconds: float
    result: Any
    megabytes: float | None = None

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s" + (f", {self.megabytes:,.0f} MB" if self.megabytes else "")


def time_call(call: Callable[[], Any], runs: int = 1) -> Timing:
    """The median wall time of a call, and what it returned."""
    seconds = []
    for _ in range(runs):
        start = time.perf_counter()
        result = call()
        seconds.append(time.perf_counter() - start)
    return Timing(statistics.median(seconds), result)


def time_command(*arguments: object, runs: int = 1) -> Timing:
    """The median wall time of `sqlmln ARGUMENTS`, its peak memory, and its output (parsed, with --json)."""
    words = [str(argument) for argument in arguments]
    # An installed package has its bytecode, so a checkout is allowed to keep it too.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}

    command = [sys.executable, Path(__file__).with_name("measure.py"), sys.executable, "-m", "sqlmln", *words]
    seconds = []
    for _ in range(runs):
        output = subprocess.check_output(command, env=environment, encoding="utf-8")
        text, _, last_line = output.rstrip().rpartition("\n")
        elapsed, megabytes = map(float, last_line.split())
        seconds.append(elapsed)
    return Timing(statistics.median(seconds), json.loads(text) if "--json" in words else text, megabytes)


def report(job: str, *figures: object) -> None:
    """Print one row of a Markdown table."""
    print("| " + " | ".join(map(str, (job, *figures))) + " |", flush=True)


def run_jobs(*jobs: Callable[[Path, Path], None]) -> None:
    """Run the jobs that the command line names, or all. Each gets the data folder and a scratch folder."""
    by_name = {job.__name__: job for job in jobs}
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path, help="the folder of public data sets")
    parser.add_argument("jobs", nargs="*", help=f"any of: {', '.join(by_name)}")
    options = parser.parse_args()
    for name in options.jobs or by_name:
        with tempfile.TemporaryDirectory() as scratch:
            by_name[name](options.data, Path(scratch))
