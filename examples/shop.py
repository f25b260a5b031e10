"""Make a subscription shop's database, of any size, in which churn follows the rules of shop.mln.

    python examples/shop.py shop.duckdb --customers 2000 --seed 0

A path that ends in .sqlite or .sqlite3 gives a SQLite file. Under shop.sql a customer is about 20 facts.
"""

import argparse
import re
import sqlite3
from contextlib import closing
from itertools import product
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
from scipy.special import expit

from sqlmln.errors import InputError, Place
from sqlmln.files import PathLike, replacing

# The true weights, in the order of shop.mln.
WEIGHTS = {"unit": -2.5, "basic_plan": 1.5, "recalled_product": 1.2, "open_ticket": 1.4, "referral": 1.8}
UNLABELLED_SHARE = 0.05

# DuckDB builds an index for each key, which would take most of the time on larger shops.
_MOST_CUSTOMERS_WITH_KEYS = 50_000
_FIRST_DAY, _DAYS = np.datetime64("2021-01-01"), 5 * 365

_TABLES = """
CREATE TABLE customers (
    customer_id INTEGER PRIMARY KEY, joined_on DATE, plan TEXT, region TEXT, channel TEXT, age INTEGER,
    newsletter BOOLEAN, churned BOOLEAN);
CREATE TABLE referrals (
    customer_id INTEGER PRIMARY KEY REFERENCES customers (customer_id),
    referrer_id INTEGER REFERENCES customers (customer_id));
CREATE TABLE products (
    product_id INTEGER PRIMARY KEY, name TEXT, category TEXT, price DOUBLE, recalled BOOLEAN);
CREATE TABLE orders (
    order_id INTEGER PRIMARY KEY, customer_id INTEGER REFERENCES customers (customer_id), placed_on DATE,
    payment TEXT, gift BOOLEAN);
CREATE TABLE order_lines (
    order_id INTEGER REFERENCES orders (order_id), product_id INTEGER REFERENCES products (product_id),
    quantity INTEGER, PRIMARY KEY (order_id, product_id));
CREATE TABLE tickets (
    ticket_id INTEGER PRIMARY KEY, customer_id INTEGER REFERENCES customers (customer_id), opened_on DATE,
    topic TEXT, priority INTEGER, message TEXT, resolved BOOLEAN);
"""
_KEYS = re.compile(r", PRIMARY KEY \(.*?\)| PRIMARY KEY| REFERENCES \w+ \(\w+\)")
_MESSAGES = [
    " ".join(sentences)
    for sentences in product(
        ["Hello.", "Good morning,", "Quick question:", "Sorry to write again.", "Hi there!"],
        ["My box", "The last delivery", "This month's invoice", "The gift card", "My account page"],
        ["is late.", "looks wrong.", "has gone missing.", 'says "pending".', "isn't what I chose."],
        ["Can you check?", "Please call me.", "Thanks in advance.", "What should I do?", "No hurry."],
    )
]


def generate(path: PathLike, customers: int = 2000, seed: int = 0, *, overwrite: bool = False) -> None:
    """Write the shop to `path`. The same size and seed give the same rows."""
    if customers < 1 or seed < 0:
        raise InputError("Give at least 1 customer, and a seed of 0 or more.")
    if Path(path).exists() and not overwrite:
        raise InputError("exists already. Choose another path, or pass --overwrite.", Place(str(path)))
    with replacing(path) as draft:
        tables = draw_tables(customers, np.random.default_rng(seed))
        if draft.suffix.lower() in (".sqlite", ".sqlite3"):
            _write_sqlite(draft, tables)
        else:
            _write_duckdb(draft, tables, with_keys=customers <= _MOST_CUSTOMERS_WITH_KEYS)


def draw_tables(customers: int, rng: np.random.Generator) -> dict[str, pa.Table]:
    """The shop's tables. Arrays count from 0, and the keys in the tables from 1."""

    def pick(size: int, values: list[str], shares: list[float] | None = None) -> pa.Array:
        return pa.array(values).take(rng.choice(len(values), size, p=shares))

    def day_after_joining(customer: np.ndarray) -> np.ndarray:
        return _FIRST_DAY + rng.integers(joined[customer], _DAYS)

    everyone = np.arange(customers)
    joined = np.sort(rng.integers(_DAYS, size=customers))
    plan = pick(customers, ["Basic", "Plus", "Premium", "Family"], [0.35, 0.3, 0.2, 0.15])
    referrer = np.where((rng.random(customers) < 0.7) & (everyone > 0), rng.random(customers) * everyone, -1)
    referrer = referrer.astype(np.int64)
    referred = np.flatnonzero(referrer >= 0)

    products = max(50, customers // 20)
    recalled = rng.permutation(products) < 0.08 * products
    popularity = rng.gamma(4.0, size=products)
    buyer = rng.permutation(np.repeat(everyone, rng.poisson(3.0, customers)))
    order = np.repeat(np.arange(buyer.size), 1 + rng.poisson(1.0, buyer.size))
    lines = np.sort(order * products + rng.choice(products, order.size, p=popularity / popularity.sum()))
    order, item = np.divmod(lines[np.diff(lines, prepend=-1) > 0], products)

    opener = rng.permutation(np.repeat(everyone, rng.poisson(1.0, customers)))
    resolved = rng.random(opener.size) < 0.7

    log_odds = (
        WEIGHTS["unit"]
        + WEIGHTS["basic_plan"] * (plan.to_numpy(zero_copy_only=False) == "Basic")
        + WEIGHTS["recalled_product"] * np.bincount(buyer[order[recalled[item]]], minlength=customers)
        + WEIGHTS["open_ticket"] * np.bincount(opener[~resolved], minlength=customers)
    )
    churned = draw_churn(log_odds, referrer, WEIGHTS["referral"], rng)

    tables = {
        "customers": {
            "customer_id": everyone + 1,
            "joined_on": _FIRST_DAY + joined,
            "plan": plan,
            "region": pick(customers, ["North", "South", "East", "West", "Overseas"]),
            "channel": pick(customers, ["Web", "App", "Phone"], [0.5, 0.4, 0.1]),
            "age": pa.array(rng.integers(18, 85, customers), mask=rng.random(customers) < 0.1),
            "newsletter": rng.random(customers) < 0.4,
            "churned": pa.array(churned, mask=rng.random(customers) < UNLABELLED_SHARE),
        },
        "referrals": {"customer_id": referred + 1, "referrer_id": referrer[referred] + 1},
        "products": {
            "product_id": np.arange(products) + 1,
            "name": [f"Box no. {number + 1}" for number in range(products)],
            "category": pick(products, ["Coffee", "Tea", "Snacks", "Spices", "Kitchenware", "Books"]),
            "price": rng.lognormal(3.0, 0.6, products).round(2),
            "recalled": recalled,
        },
        "orders": {
            "order_id": np.arange(buyer.size) + 1,
            "customer_id": buyer + 1,
            "placed_on": day_after_joining(buyer),
            "payment": pick(buyer.size, ["Card", "Transfer", "Voucher"], [0.7, 0.2, 0.1]),
            "gift": rng.random(buyer.size) < 0.1,
        },
        "order_lines": {
            "order_id": order + 1,
            "product_id": item + 1,
            "quantity": rng.geometric(0.6, item.size),
        },
        "tickets": {
            "ticket_id": np.arange(opener.size) + 1,
            "customer_id": opener + 1,
            "opened_on": day_after_joining(opener),
            "topic": pick(opener.size, ["Billing", "Delivery", "Account", "Other"]),
            "priority": rng.integers(1, 5, opener.size),
            "message": pick(opener.size, _MESSAGES),
            "resolved": resolved,
        },
    }
    return {name: pa.table(columns) for name, columns in tables.items()}


def draw_churn(
    log_odds: np.ndarray, referrer: np.ndarray, weight: float, rng: np.random.Generator
) -> np.ndarray:
    """An exact draw from P(churn) ∝ exp(Σ log_odds·churn − weight · #{referrer churns, customer stays}).

    Referrals form a forest (-1 is no referrer), so customers are summed out from the leaves up, and
    then drawn from the roots down.
    """
    generations, current = [], referrer < 0
    while current.any():
        generations.append(np.flatnonzero(current))
        current = current[referrer] & (referrer >= 0)
    belief = log_odds.astype(float)
    for members in reversed(generations[1:]):
        message = np.logaddexp(belief[members], -weight) - np.logaddexp(belief[members], 0)
        np.add.at(belief, referrer[members], message)
    churned = np.zeros(referrer.size, dtype=bool)
    for members in generations:
        follows = (referrer[members] >= 0) & churned[referrer[members]]
        churned[members] = rng.random(members.size) < expit(belief[members] + weight * follows)
    return churned


def _write_duckdb(path: Path, tables: dict[str, pa.Table], with_keys: bool) -> None:
    with duckdb.connect(path) as connection:
        connection.execute(_TABLES if with_keys else _KEYS.sub("", _TABLES))
        for name, table in tables.items():
            connection.from_arrow(table).insert_into(name)


def _write_sqlite(path: Path, tables: dict[str, pa.Table]) -> None:
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.executescript(_TABLES)
        for name, table in tables.items():
            insert = f"INSERT INTO {name} VALUES ({', '.join('?' * table.num_columns)})"
            for batch in table.to_batches(100_000):
                columns = [
                    each.cast(pa.string()) if each.type == pa.date32() else each for each in batch.columns
                ]
                connection.executemany(insert, zip(*(each.to_pylist() for each in columns), strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("path", help="the DuckDB or SQLite file to make")
    parser.add_argument("--customers", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--overwrite", action="store_true", help="replace the file if it exists")
    try:
        generate(**vars(parser.parse_args()))
    except InputError as error:
        parser.exit(2, f"{error}\n")


if __name__ == "__main__":
    main()
