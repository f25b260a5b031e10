"""The oracle's worlds as evidence: in the coded working copy, and as plain views of text keys."""

import tempfile
from dataclasses import replace
from functools import cache
from pathlib import Path

import duckdb
from sqlglot import exp

from sqlmln.logic.model import Predicate
from sqlmln.sources.engine import DuckDBEngine, fetch_columns
from sqlmln.sql.evidence import Evidence, Facts, Relation
from sqlmln.sql.planner import Planner
from sqlmln.statistics.counter import Counter


class PrintedEngine(DuckDBEngine):
    """Runs each plan as the one SELECT that it prints, and keeps nothing."""

    def run(self, plans):
        return [fetch_columns(self.connection, plan.sql(), plan.wide) for plan in plans]


def evidence_text(world):
    """A world as `.db` text. A predicate for each type names the constants that no fact has."""
    marks = {True: "", False: "!", None: "?"}
    stated = world.stated | {
        (f"Is_{name}", (one,)): True for name, all_ in world.domains.items() for one in all_
    }
    quoted = {atom: ", ".join(f'"{one}"' for one in atom[1]) for atom in stated}
    return "".join(f"{marks[value]}{atom[0]}({quoted[atom]})\n" for atom, value in stated.items())


def with_type_predicates(model, worlds):
    markers = {f"Is_{name}": Predicate(f"Is_{name}", (name,)) for name in worlds[0].domains}
    return replace(model, predicates={**model.predicates, **markers})


def coded(model, worlds):
    from sqlmln.sources.data import Data

    model = with_type_predicates(model, worlds)
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{number}.db") for number in range(len(worlds))]
        for path, world in zip(paths, worlds, strict=True):
            path.write_text(evidence_text(world))
        store = Data(paths).store(model.predicates)
    counter = Counter(Planner(store.evidence(model, worlds[0].open_world)), DuckDBEngine(store.connection))
    counter.decode = store.decode
    return counter


def view_evidence(model, worlds, create):
    """Evidence over views, which `create(name, select)` makes."""

    def relation(name, width, rows_of):
        columns = [f"c{place}" for place in range(width)]
        rows = [(number, *row) for number, world in enumerate(worlds) for row in rows_of(world)]
        values = exp.values(rows or [(0, *[""] * width)], alias="rows", columns=["world", *columns])
        select = (
            exp.select(*["world"] * (len(worlds) > 1), *columns).from_(values).where(exp.convert(bool(rows)))
        )
        return Relation(name, create(name, select), tuple(columns), len(rows))

    def atoms(name, kind, *values):
        def rows_of(world):
            return [atom[1] for atom, value in world.stated.items() if atom[0] == name and value in values]

        return relation(f"{name}_{kind}", len(model.predicates[name].types), rows_of)

    facts = {}
    for name, predicate in model.predicates.items():
        true = atoms(name, "true", True)
        if predicate.exclusive or name in worlds[0].open_world:
            stated = atoms(name, "stated", True, False)
            facts[name] = Facts(true, stated=stated if stated.rows > true.rows else true)
        else:
            unknown = atoms(name, "unknown", None)
            facts[name] = Facts(true, unknown if unknown.rows else None)
    domains = {
        name: relation(name, 1, lambda world, name=name: [(one,) for one in world.domains[name]])
        for name in worlds[0].domains
    }
    names = tuple(map(str, range(len(worlds))))
    return Evidence(model.predicates, facts, domains, names, lambda constant: constant.text)


@cache
def _connection():
    return duckdb.connect(config={"threads": 1})


def views(model, worlds):
    """Also takes the paths that large data takes: every variable is eliminated, and no atom is listed."""

    def create(name, select):
        _connection().execute(f"CREATE OR REPLACE VIEW {name} AS {select.sql('duckdb')}")
        return exp.to_table(name)

    engine = PrintedEngine(_connection())
    engine.most_listed = 0
    counter = Counter(Planner(view_evidence(model, worlds, create), small_join=-1), engine)
    counter.decode = lambda name, keys: keys
    return counter
