"""Awkward shapes of data and model, each at two sizes: ten times the size should cost ten times at most."""

from collections.abc import Callable
from pathlib import Path

import duckdb

from benchmarks.harness import report, run_jobs, time_command

Shape = Callable[[int], tuple[dict[str, str], str]]
"""For a size: a SELECT for each predicate, and the model."""


def _numbers(rows: int, *sizes: int) -> str:
    """A column of scattered numbers below each size."""
    columns = ", ".join(f"(hash(i, {n}) % {size})::INT AS c{n}" for n, size in enumerate(sizes))
    return f"SELECT {columns} FROM range({rows}) t(i)"


def _time(name: str, shape: Shape, size: int, scratch: Path, query: str, *commands: str) -> None:
    timings: dict[str, list[object]] = {command: [] for command in ("learn-weights", *commands)}
    for scale in size // 10, size:
        tables, model = shape(scale)
        path, learned = scratch / f"{scale}.duckdb", scratch / "learned.mln"
        with duckdb.connect(path) as connection:
            for table, select in tables.items():
                connection.execute(f"CREATE TABLE {table} AS {select}")
        (scratch / "model.mln").write_text(model)
        timings["learn-weights"].append(
            time_command("learn-weights", "-m", scratch / "model.mln", path, "-o", learned)
        )
        for command in commands:
            asked = [] if command == "count" else ["--query", query]
            timings[command].append(time_command(command, "-m", learned, path, *asked))
    for command, pair in timings.items():
        report(f"{name}: `{command}`", *pair)


def hub(data: Path, scratch: Path) -> None:
    def shape(links: int) -> tuple[dict[str, str], str]:
        spokes = (
            f"SELECT 0 AS c0, i::INT AS c1 FROM range({links}) t(i) UNION ALL {_numbers(links, links, links)}"
        )
        model = (
            "Link(node, node)\nLit(node)\nLink(x, y) ^ Lit(x) => Lit(y)\nLink(x, y) ^ Link(y, z) => Lit(z)"
        )
        return {"Link": spokes, "Lit": _numbers(links // 3, links)}, model

    _time("A hub with 1M links", shape, 1_000_000, scratch, "Lit", "count")


def worlds(data: Path, scratch: Path) -> None:
    def shape(count: int) -> tuple[dict[str, str], str]:
        def local(rows: int, *sizes: int) -> str:
            return f"SELECT c0 AS world, * EXCLUDE (c0) FROM ({_numbers(rows * count, count, *sizes)})"

        model = "Bond(atom, atom)\nCarbon(atom)\nRing(atom)\nBond(x, y) ^ Carbon(x) => Ring(y)\n"
        return {
            "Bond": local(12, 10, 10),
            "Carbon": local(5, 10),
            "Ring": local(3, 10),
        }, model + "Bond(x, y) ^ Ring(x) => Ring(y)"

    _time("20,000 tiny worlds", shape, 20_000, scratch, "Ring", "evaluate")


def predicates(data: Path, scratch: Path) -> None:
    def shape(count: int) -> tuple[dict[str, str], str]:
        tables = {
            f"P{n}": f"SELECT (hash(i, {n}) % 20000)::INT AS c0 FROM range(5000) t(i)" for n in range(count)
        }
        rules = [f"P{n}(x) => P0(x)" for n in range(1, count)]
        return tables, "\n".join([*(f"{name}(thing)" for name in tables), *rules])

    _time("200 predicates", shape, 200, scratch, "P0", "evaluate")


def arity(data: Path, scratch: Path) -> None:
    def shape(rows: int) -> tuple[dict[str, str], str]:
        people = rows // 20
        tables = {"Sale": _numbers(rows, people, 500, 50, 365, 20), "Likes": _numbers(rows // 2, people, 500)}
        tables |= {"Busy": _numbers(3_000, 50, 365), "Loyal": _numbers(people // 3, people)}
        model = """Sale(person, item, shop, day, clerk)\nLikes(person, item)\nBusy(shop, day)\nLoyal(person)
            Sale(p, i, s, d, c) => Likes(p, i)\nSale(p, i, s, d, c) ^ Busy(s, d) => Loyal(p)"""
        return tables, model

    _time("1M facts of arity 5", shape, 1_000_000, scratch, "Loyal", "evaluate")


def long_formula(data: Path, scratch: Path) -> None:
    def shape(nodes: int) -> tuple[dict[str, str], str]:
        tables = {
            f"R{n}": f"SELECT (c0 + {n}) % {nodes} AS c0, c1 FROM ({_numbers(2 * nodes, nodes, nodes)})"
            for n in range(10)
        }
        chain = " ^ ".join(f"R{n}(x{n}, x{n + 1})" for n in range(10))
        model = [*(f"{name}(node, node)" for name in tables), "Hot(node)", f"{chain} => Hot(x0)"]
        return tables | {"Hot": _numbers(nodes // 3, nodes)}, "\n".join(model)

    _time("A chain of 11 literals, 2M facts", shape, 100_000, scratch, "Hot", "evaluate")


if __name__ == "__main__":
    run_jobs(hub, worlds, predicates, arity, long_formula)
