"""A Bayes net and rows of evidence as one factor graph, with a block of atoms for each unknown value."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sqlmln.errors import InputError
from sqlmln.infer.build import GraphBuilder
from sqlmln.infer.graph import UnsatisfiableError, literal
from sqlmln.infer.network import Method, Network
from sqlmln.tabular.bayesnet.dag import Dag, topological_order

Array = NDArray[Any]
_FACTORS_A_BATCH = 500_000
# What prediction takes a probability of 0 to be, so that one impossible row does not stop the rest.
_NEARLY_IMPOSSIBLE = 1e-30


class Inference:
    """Evidence is `codes[row, column]`, where a negative code is unknown. `notes` gathers the caveats."""

    def __init__(self, dag: Dag, tables: Sequence[Array], method: Method, seed: int) -> None:
        self._dag, self._tables, self._method = dag, tables, method
        self._families = [[*parents, child] for child, parents in enumerate(dag)]
        self._sizes = np.array([table.shape[-1] for table in tables])
        self._rng = np.random.default_rng(seed)
        self.notes: dict[str, None] = {}

    def query(self, evidence: Array, targets: Sequence[int]) -> list[Array]:
        """Each target's probabilities, given one row."""
        codes = evidence[None]
        try:
            found = self._solve(codes, self._above(codes, targets), targets, floor=0.0)
        except UnsatisfiableError:
            raise InputError("The network gives that evidence a probability of 0. Change it.") from None
        return [probabilities[0] for probabilities in found]

    def predict(self, codes: Array, target: int) -> Array:
        """The target's probabilities in each row, given the other columns."""
        codes = codes.copy(order="F")
        codes[:, target] = -1
        relevant = self._connected(codes, self._above(codes, [target]), target)
        read, factors = np.zeros_like(relevant), np.zeros(len(codes))
        for child in np.flatnonzero(relevant.any(0)):
            family = self._families[child]
            read[:, family] |= relevant[:, [child]]
            factors += relevant[:, child] * np.where(codes[:, family] < 0, self._sizes[family], 1).prod(1)
        # Rows that agree in all that matters are solved once.
        columns = read.any(0)
        keys = np.column_stack((np.where(read[:, columns], codes[:, columns], -1), relevant[:, columns]))
        firsts, inverse = _distinct(keys)
        batches = np.split(
            firsts, np.flatnonzero(np.diff(np.cumsum(factors[firsts]) // _FACTORS_A_BATCH)) + 1
        )
        found = [
            self._solve(codes[rows], relevant[rows], [target], _NEARLY_IMPOSSIBLE)[0] for rows in batches
        ]
        return np.asarray(np.concatenate(found)[inverse])

    def _above(self, codes: Array, targets: Sequence[int]) -> Array:
        """Mark the targets, the known columns and their ancestors. Any other table sums to 1."""
        marked = codes >= 0
        marked[:, list(targets)] = True
        for child in reversed(topological_order(self._dag)):
            marked[:, list(self._dag[child])] |= marked[:, [child]]
        return marked

    def _connected(self, codes: Array, marked: Array, target: int) -> Array:
        """Of the marked families, those that unknown values join to the target."""
        unknown, reached, relevant = codes < 0, np.zeros_like(marked), np.zeros_like(marked)
        reached[:, target] = True
        grown = {target}
        while grown:
            touched, grown = grown, set()
            for child, family in enumerate(self._families):
                if not touched.isdisjoint(family):
                    new = reached[:, family].any(1) & marked[:, child] & ~relevant[:, child]
                    relevant[:, child] |= new
                    joined = unknown[:, family] & new[:, None] & ~reached[:, family]
                    reached[:, family] |= joined
                    grown.update(np.compress(joined.any(0), family).tolist())
        return relevant

    def _solve(self, codes: Array, relevant: Array, targets: Sequence[int], floor: float) -> list[Array]:
        widths = np.where(relevant & (codes < 0), self._sizes, 0)
        first_atoms = np.cumsum(widths).reshape(widths.shape) - widths
        blocks = np.repeat(np.arange(np.count_nonzero(widths)), widths[widths > 0])
        builder = GraphBuilder(len(blocks), 1, blocks)
        for child in np.flatnonzero(relevant.any(0)).tolist():
            family, rows = np.array(self._families[child]), np.flatnonzero(relevant[:, child])
            known = codes[np.ix_(rows, family)]
            firsts, patterns = _distinct(known < 0)
            for pattern, free in enumerate(known[firsts] < 0):
                # One conjunction for each cell of the table that fits a row, weighing its log-probability.
                own = patterns == pattern
                shape = self._sizes[family[free]]
                values = np.indices(shape).reshape(len(shape), shape.prod()).T
                cells = np.repeat(known[own, None], len(values), axis=1)
                cells[:, :, free] = values
                chances = np.maximum(self._tables[child][tuple(cells.reshape(-1, len(family)).T)], floor)
                atoms = first_atoms[np.ix_(rows[own], family[free])][:, None] + values
                builder.add(
                    literal(atoms.reshape(len(chances), len(shape))),
                    feature=0,
                    count=np.log(np.where(chances > 0, chances, 1)),
                    forbidden_by=np.where(chances > 0, -1, child),
                )
        marginals = Network(builder.build()).marginals([1.0], self._method, self._rng)
        if error := marginals.standard_errors.max(initial=0):
            self.notes[f"Sampled, with standard errors up to {error:.1g}."] = None
        self.notes.update(dict.fromkeys(marginals.notes))
        return [marginals.probabilities[first_atoms[:, [t]] + np.arange(self._sizes[t])] for t in targets]


def _distinct(rows: Array) -> tuple[Array, Array]:
    """The first of each distinct row, and for each row the number of the distinct one."""
    rows = np.ascontiguousarray(rows)
    whole = rows.view(f"V{rows.shape[1] * rows.itemsize}").ravel()
    _, firsts, inverse = np.unique(whole, return_index=True, return_inverse=True)
    return firsts, inverse
