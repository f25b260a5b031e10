"""All that differs between the servers' SQL, where sqlglot's own translation is not enough."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlglot import exp

from sqlmln.sources.trees import name, number, select
from sqlmln.sql.plan import Plan, Table


@dataclass(frozen=True)
class Dialect:
    name: str
    wide_integer: str
    """The type for numbers beyond 64 bits."""
    row_as_json: str
    """The row of the subquery `q`."""
    row_hash: str
    """64 well-mixed bits of `{seed}` and the row of the table `t`, as a signed integer."""

    def sql(self, tree: exp.Expr, pretty: bool = False) -> str:
        tree = tree.copy()
        for kind in list(tree.find_all(exp.DataType)):
            if kind.this == exp.DataType.Type.INT128:
                kind.replace(exp.DataType.build(self.wide_integer))
        return tree.sql(self.name, copy=False, comments=False, pretty=pretty)

    def step(self, step: Table, pretty: bool = False) -> str:
        """A step as a CTE."""
        query = step.plan.select
        if sample := query.find(exp.TableSample) if step.sampled else None:
            query = self._sample(step, float(sample.args["percent"].name), int(sample.args["seed"].name))
        return f"{self.sql(name(step.name))} AS ({self.sql(query, pretty)})"

    def batch(self, plans: Sequence[Plan]) -> str:
        """One SELECT for results of many shapes: each row is its plan's number, and its values as JSON."""
        parts = []
        for tag, plan in enumerate(plans):
            columns = ", ".join(f"c{place}" for place in range(len(plan.select.selects)))
            rows = f"({self.sql(plan.select)}) AS q({columns})"
            parts.append(f"SELECT {tag} AS plan, {self.row_as_json} AS fields FROM {rows}")
        return " UNION ALL ".join(parts)

    def _sample(self, step: Table, percent: float, seed: int) -> exp.Query:
        """Draw each row by its hash.

        TABLESAMPLE reads no view or CTE on PostgreSQL, and its draw changes with the order of the rows.
        """
        (table,) = step.plan.inputs
        limit = min(int(percent / 100 * 2**64), 2**64 - 1) - 2**63
        drawn = exp.LT(this=exp.var(self.row_hash.format(seed=seed)), expression=number(limit))
        return select([exp.Star()], table.reference(), [drawn])


POSTGRES = Dialect(
    "postgres",
    wide_integer="DECIMAL",
    row_as_json="CAST(ROW_TO_JSON(q) AS TEXT)",
    row_hash="HASHTEXTEXTENDED(CAST(ROW(t.*) AS TEXT), {seed})",
)
SPARK = Dialect(
    "spark",
    wide_integer="DECIMAL(38, 0)",
    row_as_json="TO_JSON(STRUCT(*))",
    row_hash="XXHASH64({seed}, t.*)",
)
