"""Make a social network of any size for smokers.mln, as a DuckDB file with tables Friends, Smokes and Cancer.

    python examples/social.py social.duckdb --people 1000000 --friendships 10000000

Smokers get cancer more often, and people befriend those with their own habit more often. A friendship is
one row, in one direction. With --unknown, Smokes has a row for everyone, and a `truth` column that is NULL
for that share of them.
"""

import argparse
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa

from sqlmln.errors import InputError, Place
from sqlmln.files import PathLike, replacing

SMOKER_SHARE = 0.3
CANCER_RISK_OF_SMOKERS, CANCER_RISK_OF_OTHERS = 0.4, 0.1
# This share of friends is chosen among those with the same habit, and the rest among everyone.
HOMOPHILY = 0.3

_BATCH_ROWS = 2_000_000


def generate(
    path: PathLike,
    people: int = 1000,
    friendships: int = 10_000,
    seed: int = 0,
    unknown: float = 0.0,
    *,
    overwrite: bool = False,
) -> None:
    """Write the network to `path`. Memory grows with the people, and not with the friendships."""
    if not (1 <= people < 2**31 and 0 <= friendships <= people * (people - 1) // 2):
        raise InputError("Give 1 to 2³¹ − 1 people, and no more friendships than there are pairs of them.")
    if not 0 <= unknown <= 1 or seed < 0:
        raise InputError("Give an unknown share between 0 and 1, and a seed of 0 or more.")
    if Path(path).exists() and not overwrite:
        raise InputError("exists already. Choose another path, or pass --overwrite.", Place(str(path)))
    rng = np.random.default_rng(seed)
    keys = np.arange(1, people + 1, dtype=np.int32)
    smokes = rng.random(people) < SMOKER_SHARE
    cancer = rng.random(people) < np.where(smokes, CANCER_RISK_OF_SMOKERS, CANCER_RISK_OF_OTHERS)
    truth = pa.array(smokes, mask=rng.random(people) < unknown)
    smokers = {"person": keys, "truth": truth} if unknown else {"person": keys[smokes]}

    with replacing(path) as draft, duckdb.connect(draft) as connection:
        connection.from_arrow(pa.table(smokers)).create("Smokes")
        connection.from_arrow(pa.table({"person": keys[cancer]})).create("Cancer")
        connection.execute("CREATE TABLE Friends (person_1 INTEGER, person_2 INTEGER)")
        for first, second in _draw_friendships(smokes, friendships, rng):
            batch = pa.table({"person_1": keys[first], "person_2": keys[second]})
            connection.from_arrow(batch).insert_into("Friends")


def _draw_friendships(
    smokes: np.ndarray, friendships: int, rng: np.random.Generator
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Batches of distinct pairs. Each has its own range of first persons, so no two batches share a pair."""
    people, others = smokes.size, np.count_nonzero(~smokes)
    by_habit = np.argsort(smokes, kind="stable")
    batches = min(people, friendships // _BATCH_ROWS + 1)
    for low, high in pairwise(people * index // batches for index in range(batches + 1)):
        wanted = friendships * high // people - friendships * low // people
        pairs = np.empty(0, dtype=np.int64)
        while missing := wanted - pairs.size:
            first = rng.integers(low, high, missing)
            alike = rng.random(missing) < HOMOPHILY
            start = np.where(alike & smokes[first], others, 0)
            stop = np.where(alike & ~smokes[first], others, people)
            second = by_habit[rng.integers(start, stop)]
            pairs = np.sort(np.concatenate([pairs, (first * people + second)[first != second]]))
            pairs = pairs[np.diff(pairs, prepend=-1) > 0]
        yield np.divmod(pairs, people)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("path", help="the DuckDB file to make")
    parser.add_argument("--people", type=int, default=1000)
    parser.add_argument("--friendships", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--unknown", type=float, default=0.0, help="the share of Smokes that is unknown")
    parser.add_argument("--overwrite", action="store_true", help="replace the file if it exists")
    try:
        generate(**vars(parser.parse_args()))
    except InputError as error:
        parser.exit(2, f"{error}\n")


if __name__ == "__main__":
    main()
