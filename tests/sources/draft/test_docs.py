import re
import shlex
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

ROOT = Path(__file__).parents[3]


def test_the_walk_through_runs(command, tmp_path, monkeypatch):
    page = (ROOT / "docs" / "inspect.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    results = {}
    for program, first, *rest in map(shlex.split, re.search(r"```sh\n(.*?)```", page, re.S)[1].splitlines()):
        if program == "python":
            subprocess.run([sys.executable, ROOT / first, *rest], check=True)
        elif program == "echo":
            Path(rest[-1]).write_text(first)
        else:
            results[first] = command(first, *rest, "--json").json

    signatures = {f"{p['name']}({', '.join(p['types'])})" for p in results["inspect"]["predicates"]}
    assert set(re.findall(r"`(\w+\([\w, ]+\))` \|", page)) <= signatures
    with closing(sqlite3.connect("shop.sqlite")) as shop:
        [(expected,)] = shop.execute("SELECT count(*) FROM customers WHERE plan = 'Basic' AND churned")
    assert results["count"]["formulas"][0]["true_groundings"] == expected > 0
    assert results["learn-weights"]["formulas"][0]["weight"] > 0.5
