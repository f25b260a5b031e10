"""Which steps a server should store, rather than compute in each statement that names them."""

from collections import Counter
from collections.abc import Container, Sequence

from sqlmln.sources.engine import worth_keeping
from sqlmln.sql.plan import Plan, Table

_BATCHES = 3
"""Storing costs several statements, so a step is stored only when this many batches have needed it."""
_MOST_STORED = 200
_MOST_REPEATED = 12
"""How many further table scans a step may cause by being written out at each of its uses."""


class Reuse:
    def __init__(self, inlines: bool) -> None:
        """`inlines` is for a server that plans a step anew at each use, which can take exponential time."""
        self._inlines = inlines
        self._batches: Counter[Table] = Counter()
        self._left = _MOST_STORED

    def choose(self, plans: Sequence[Plan], stored: Container[Table]) -> list[Table]:
        """The steps to store before a batch is run, each after those that it reads."""
        steps = list(dict.fromkeys(step for plan in plans for step in plan.steps(stored)))
        uses = Counter(table for plan in (*plans, *(step.plan for step in steps)) for table in plan.inputs)
        self._batches.update(steps)
        # What only a stored step reads is not needed again.
        recurring = {step for step in steps if self._batches[step] >= _BATCHES and worth_keeping(step)}
        needed = {
            table
            for plan in (*plans, *(one.plan for one in steps if one not in recurring))
            for table in plan.inputs
        }
        chosen, scans = [], dict[Table, int]()
        for step in steps:
            scans[step] = sum(scans.get(table, 1) for table in step.plan.inputs)
            if step in recurring and step in needed and self._left > 0:
                self._left -= 1
            elif not (self._inlines and (scans[step] - 1) * (uses[step] - 1) > _MOST_REPEATED):
                continue
            chosen.append(step)
            scans[step] = 1
        return chosen
