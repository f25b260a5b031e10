"""What counting returns."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, Self

from sqlmln.display import Cell, Display, Displayable
from sqlmln.errors import located
from sqlmln.logic.model import Predicate, Rule
from sqlmln.logic.write import format_formula, format_predicate
from sqlmln.sql.plan import Plan
from sqlmln.sql.planner import Planner
from sqlmln.sql.select import totals
from sqlmln.statistics.counts import Count

_MOST_ROWS_SHOWN = 20


class Estimate(float):
    """A sampled count. Its `standard_error` is 0 where the tables were small enough to count exactly."""

    standard_error: float

    def __new__(cls, value: float, standard_error: float = 0.0) -> Self:
        estimate = super().__new__(cls, value)
        estimate.standard_error = standard_error
        return estimate

    def __repr__(self) -> str:
        return f"{self:,.0f} ± {self.standard_error:,.0f}"


@dataclass(frozen=True, repr=False)
class Counts(Displayable):
    formulas: Sequence[str]
    counts: Sequence[Count]
    notes: Sequence[str] = ()

    def to_dict(self) -> dict[str, Any]:
        rows = [
            {"formula": formula, **{key: value for key, value in vars(count).items() if value is not None}}
            for formula, count in zip(self.formulas, self.counts, strict=True)
        ]
        return {"formulas": rows, "notes": list(self.notes)}

    def display(self) -> Display:
        columns: dict[str, Sequence[Cell]] = {"true": [round(count.true_groundings) for count in self.counts]}
        errors = [count.standard_error for count in self.counts if count.standard_error is not None]
        notes = list(self.notes)
        if errors:
            columns["±"] = [round(error) for error in errors]
            notes += ["± is the standard error. It is 0 where a count was cheap enough to make exactly."]
        columns["groundings"] = [count.groundings for count in self.counts]
        if any(count.left_out for count in self.counts):
            columns["left out"] = [count.left_out for count in self.counts]
            notes += ["Groundings that touch an unknown atom are left out."]
        return Display.of_columns({**columns, "formula": self.formulas}, notes)


@dataclass(frozen=True, repr=False)
class Violations(Displayable):
    """False groundings. Each is a tuple of constants, after the world's name where there are several."""

    columns: Mapping[str, list[str]]
    """The constants of each free variable."""
    worlds: list[str] | None
    listed: int
    total: int
    """How many there are, listed or not."""

    @property
    def header(self) -> list[str]:
        return ["world"] * (self.worlds is not None) + list(self.columns)

    def __len__(self) -> int:
        return self.listed

    def __iter__(self) -> Iterator[tuple[str, ...]]:
        columns = [*([] if self.worlds is None else [self.worlds]), *self.columns.values()]
        return zip(*columns, strict=True) if columns else iter([()] * self.listed)

    def to_pandas(self) -> Any:
        import pandas

        return pandas.DataFrame(list(self), columns=self.header)

    def to_dict(self) -> dict[str, Any]:
        return {"columns": self.header, "rows": [list(row) for row in self], "violations": self.total}

    def display(self, most: int | None = _MOST_ROWS_SHOWN) -> Display:
        rows = list(islice(self, most))
        shown = f", {len(rows):,} of them shown" if len(rows) < self.total else ""
        return Display(self.header, rows, [f"False groundings: {self.total:,}{shown}."])


@dataclass(frozen=True, repr=False)
class Loaded(Displayable):
    facts: Mapping[Predicate, int]
    """How many true facts were stored."""
    worlds: int
    notes: Sequence[str] = ()

    def to_dict(self) -> dict[str, Any]:
        rows = [{"name": one.name, "types": one.types, "facts": count} for one, count in self.facts.items()]
        return {"predicates": rows, "worlds": self.worlds, "notes": list(self.notes)}

    def display(self) -> Display:
        rows: list[list[Cell]] = [[count, format_predicate(one)] for one, count in self.facts.items()]
        return Display(["true facts", "predicate"], rows, [f"Worlds: {self.worlds:,}.", *self.notes])


def explain_rule(planner: Planner, rule: Rule, sql: Callable[[Plan], str]) -> str:
    """One SELECT that counts a rule, under a comment that names it."""
    with located(rule.place):
        values = {
            "true_groundings": planner.count(rule.formula, rule.templates),
            "groundings": planner.groundings(rule.formula, rule.templates),
        }
    title = " ".join(format_formula(rule.formula, rule.templates).splitlines())
    return f"-- {title}\n{sql(totals(planner.catalogue, values, rule.templates))};"
