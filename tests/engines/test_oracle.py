"""On each server, counts equal brute force and pseudo-likelihood equals flipping every atom."""

from contextlib import ExitStack

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from sqlmln.sql.eliminate import SMALL_JOIN
from tests.statistics.test_oracle import check_counts, check_pseudo_likelihood
from tests.strategies import problems

EXAMPLES = {"postgres": 40, "spark": 4}
CHECKS = {
    "counts": (check_counts, problems(most_literals=6)),
    "pseudo-likelihood": (check_pseudo_likelihood, problems(most_rules=2, hard=True)),
}


@pytest.mark.parametrize("what", CHECKS)
def test_against_the_oracle(server, what):
    check, strategy = CHECKS[what]

    @settings(max_examples=EXAMPLES[server.dialect], phases=[Phase.generate])
    @given(strategy, st.sampled_from([SMALL_JOIN, -1]))
    def run(problem, small_join):
        with ExitStack() as stack:
            check(lambda *problem: stack.enter_context(server.counter(*problem, small_join)), *problem)

    run()
