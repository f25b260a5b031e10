"""Input past a limit is refused before memory is spent on it. docs/limits.md states the limits."""

import os
import subprocess
import sys

import pytest

CAPPED = """
import resource
resource.setrlimit(resource.RLIMIT_DATA, (2 * 10**9, 2 * 10**9))
from sqlmln.cli import main
main()
"""
DECLARATIONS = "t = {1,...,2000}\nP(t)\nR(t, t)\nT(t, t, t)\n"
TANGLE = " v ".join(f"R(x{a}, x{b})" for a in range(7) for b in range(7) if a != b)
CASES = {
    "literals": ("count", " v ".join(["P(x)"] * 1_001), "over 1,000 literals"),
    "length": ("count", " v ".join(["P(x)"] * 500_000), "over 50,000 names and symbols"),
    "nesting": ("count", "!(P(x) ^ " * 5_000 + "P(x)" + ")" * 5_000, "nests over 50 deep"),
    "constants": ("count", "u = {1,...,1000000000000}", "2,000,000"),
    "template": ("learn-weights", "T(+x, +y, +z)", "over 1,000,000 formulas"),
    "clauses": (
        "count --split-clauses",
        " v ".join(f"(P({i}) ^ R({i}, x))" for i in range(1, 41)),
        "over 10,000 clauses",
    ),
    "plan": ("count", TANGLE, "too large to plan"),
    "factors": ("infer --query R", "1 R(x, y) ^ R(y, z) => R(x, z)", "limit for a network is 50,000,000"),
    "atoms": ("infer --query T", "1 T(x, y, z)", "the limit is 50,000,000"),
}


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces the cap on memory.")
@pytest.mark.parametrize("case", CASES)
def test_a_limit_is_one_message_within_two_gigabytes(tmp_path, case):
    job, formula, message = CASES[case]
    (model := tmp_path / "model.mln").write_text(DECLARATIONS + formula)
    # Each thread's stack and buffers count against the cap, so it would depend on the number of cores.
    run = subprocess.run(
        [sys.executable, "-c", CAPPED, *job.split(), "-m", model, "--threads", "1"],
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert (run.returncode, run.stdout, run.stderr.count("\n")) == (2, "", 1), run.stderr
    assert message in run.stderr
