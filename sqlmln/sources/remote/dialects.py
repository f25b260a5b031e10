"""All that differs between the servers' SQL, where sqlglot's own translation is not enough."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlglot import exp

from sqlmln.sources.trees import cast, name, number, select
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
    inlines_steps: bool
    """Whether a CTE is planned anew at each use. Otherwise one that is used twice is computed once."""

    def sql(self, tree: exp.Expr, pretty: bool = False) -> str:
        tree = tree.copy()
        for node in list(tree.find_all(exp.DataType, exp.Anonymous)):
            if node.this == exp.DataType.Type.INT128:
                node.replace(exp.DataType.build(self.wide_integer))
            elif self.name == "postgres" and node.name == "hash":
                row = cast(exp.Anonymous(this="ROW", expressions=node.expressions), "TEXT")
                node.replace(exp.Anonymous(this="HASHTEXTEXTENDED", expressions=[row, number(0)]))
        return tree.sql(self.name, copy=False, comments=False, pretty=pretty)

    def select(self, step: Table, pretty: bool = False) -> str:
        query = step.plan.select
        if sample := query.find(exp.TableSample) if step.sampled else None:
            query = self._sample(step, float(sample.args["percent"].name), int(sample.args["seed"].name))
        return self.sql(query, pretty)

    def cte(self, alias: str, select: str) -> str:
        return f"{self.sql(name(alias))} AS ({select})"

    def synonym(self, alias: str, table: str) -> str:
        """A CTE that only renames a table, and doesn't hide its statistics."""
        hint = "" if self.inlines_steps else "NOT MATERIALIZED "
        return f"{self.sql(name(alias))} AS {hint}(SELECT * FROM {table})"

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
    inlines_steps=False,
)
SPARK = Dialect(
    "spark",
    wide_integer="DECIMAL(38, 0)",
    row_as_json="TO_JSON(STRUCT(*))",
    row_hash="XXHASH64({seed}, t.*)",
    inlines_steps=True,
)
DIALECTS = {dialect.name: dialect for dialect in (POSTGRES, SPARK)}
