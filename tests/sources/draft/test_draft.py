import re
from collections import Counter

import numpy as np
import pandas
import pytest
from sqlglot import parse_one

from sqlmln.api.inspection import inspect
from sqlmln.sources.drivers import open_source
from tests.sources.drivers.shapes import build

KINDS = ["duckdb", "sqlite", "postgres", "csv", "parquet", "pandas"]
random = np.random.default_rng(0)
CUSTOMERS = [
    (i, f"Name {i}", ["Basic", "Gold", "O'Neil"][i % 3], i % 4 * 10, ["yes", "No", None][i % 7 % 3],
     round(random.uniform(5, 500), 2), f"20{10 + i % 12}-0{1 + i % 9}-15", i // 2 or None)
    for i in range(1, 61)
]  # fmt: skip
PRODUCTS = [(f"{i:03}", i % 5 == 0) for i in range(1, 21)]
ORDERS = [(i, int(random.integers(1, 51)), f"{random.integers(1, 21):03}", i % 2) for i in range(1, 201)]
LIKES = sorted({(int(random.integers(1, 61)), f"{random.integers(1, 21):03}") for _ in range(90)})


def insert(table, rows):
    def spell(value):
        return (
            "NULL"
            if value is None
            else "'" + value.replace("'", "''") + "'"
            if isinstance(value, str)
            else str(value)
        )

    return f"INSERT INTO {table} VALUES {', '.join('(' + ', '.join(map(spell, row)) + ')' for row in rows)};"


SHOP = f"""
CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT, plan TEXT, region INTEGER, churned TEXT,
    spend DOUBLE PRECISION, joined DATE, referred_by INTEGER REFERENCES customers (id));
CREATE TABLE products (sku TEXT PRIMARY KEY, is_recalled BOOLEAN);
CREATE TABLE orders (order_id INTEGER PRIMARY KEY, customer_id INTEGER REFERENCES customers (id),
    product TEXT REFERENCES products (sku), gift INTEGER);
CREATE TABLE likes (customer_id INTEGER REFERENCES customers (id), sku TEXT REFERENCES products (sku));
{"".join(insert("customers", [row]) for row in CUSTOMERS)}
{insert("products", PRODUCTS)}{insert("orders", ORDERS)}{insert("likes", LIKES + LIKES[:3])}"""


def listed(draft):
    return {p.name: (*p.types, p.facts) for p in draft.predicates}


def drafted(data):
    """The draft's predicates, after checking that its text gives the same ones when it is read."""
    draft = inspect(data)
    assert listed(inspect(data, draft.text)) == listed(draft)
    return listed(draft)


def view_rows(data, draft, name):
    source = open_source(data)
    select = re.search(rf"^CREATE VIEW {name} AS(.*?);$", draft.text, re.S | re.M)[1]
    return source.fetch(parse_one(select, source.dialect))


@pytest.mark.parametrize("kind", KINDS)
def test_declared_and_inferred_keys_give_the_same_draft(kind, request):
    data = build(kind, SHOP, request)
    assert drafted(data) == {
        "CustomerReferredBy": ("customer", "customer", 59),
        "CustomerPlan": ("customer", "customer_plan", 60),
        "CustomerRegion": ("customer", "customer_region", 60),
        "Churned": ("customer", sum(row[4] == "yes" for row in CUSTOMERS)),
        "CustomerSpend": ("customer", "customer_spend", 60),
        "CustomerJoined": ("customer", "customer_joined", 60),
        "CustomerAsReferredByCount": ("customer", "customer_as_referred_by_count", 60),
        "CustomerLikeCount": ("customer", "customer_like_count", 60),
        "CustomerOrderCount": ("customer", "customer_order_count", 60),
        "OrderCustomer": ("order", "customer", 200),
        "OrderProduct": ("order", "product", 200),
        "Gift": ("order", 100),
        "OrderCustomerProduct": ("customer", "product", len({row[1:3] for row in ORDERS})),
        "Recalled": ("product", 4),
        "ProductLikeCount": ("product", "product_like_count", 20),
        "ProductOrderCount": ("product", "product_order_count", 20),
        "Likes": ("customer", "product", len(LIKES)),
    }
    draft = inspect(data)
    assert [(item.column, item.reason[:13]) for item in draft.left_out] == [("name", "nearly unique")]
    assert [p.name for p in draft.predicates if not p.exclusive] == [
        "Churned", "Gift", "OrderCustomerProduct", "Recalled", "Likes"
    ]  # fmt: skip
    assert draft.sharing_columns("Likes") == ("CustomerLikeCount", "ProductLikeCount")
    assert dict(view_rows(data, draft, "Churned")) == {r[0]: r[4] and r[4] == "yes" for r in CUSTOMERS}
    assert all(10 <= n <= 20 for n in Counter(b for _, b in view_rows(data, draft, "CustomerSpend")).values())
    orders = Counter(row[1] for row in ORDERS)
    for customer, name in view_rows(data, draft, "CustomerOrderCount"):
        numbers = [int(number) for number in re.findall(r"\d+", name)]
        low, high = (
            (0, numbers[0] - 1) if "under" in name else (numbers[0], 999 if "more" in name else numbers[-1])
        )
        assert low <= orders[customer] <= high
    symmetric = re.sub(r"-- (CREATE VIEW|    )", r"\1", draft.text)
    assert listed(inspect(data, symmetric))["CustomerReferredByEitherWay"][-1] == 118


ODD = [(i, "xy"[i % 2], ["';\n--", ":a"][i % 2], "赤青"[i % 2], i < 3, "ab"[i % 2], None) for i in range(9)]
AWKWARD = f"""
CREATE TABLE "order" ("my id" INTEGER PRIMARY KEY, "select" TEXT, "a""b;
--" TEXT, "色" TEXT, truth BOOLEAN, "user" TEXT, blank TEXT);
{insert('"order"', ODD)}
CREATE TABLE lot (site TEXT, n INTEGER, ok BOOLEAN, PRIMARY KEY (site, n));
{insert("lot", [("a/1", 1, True), ("a", 1, False), ("a", 2, True)])}
CREATE TABLE test (id INTEGER PRIMARY KEY, n INTEGER, site TEXT, order_id TEXT,
    FOREIGN KEY (site, n) REFERENCES lot (site, n));
{insert("test", [(1, 1, "a", "1"), (2, 1, "a", "1"), (3, 2, "a", "77"), (4, None, None, "")])}
CREATE TABLE empty (id INTEGER PRIMARY KEY, sent BOOLEAN, note TEXT);
CREATE TABLE flat (colour TEXT, size TEXT, kind TEXT, sold BOOLEAN);
{insert("flat", [("rg"[i % 2], "sml"[i % 3], "ab"[i // 6], i < 5) for i in range(12)])}
CREATE VIEW again AS SELECT * FROM lot;
"""


@pytest.mark.parametrize("kind", ["duckdb", "sqlite", "postgres"])
def test_awkward_databases(kind, request):
    data = build(kind, AWKWARD, request)
    found = drafted(data)
    assert {name: found[name] for name in ("OrderSelect", "OrderAB", "Order色", "Truth", "OrderUser")} == {
        "OrderSelect": ("order", "order_select", 9),
        "OrderAB": ("order", "order_a_b", 9),
        "Order色": ("order", "order_色", 9),
        "Truth": ("order", 3),
        "OrderUser": ("order", "order_user", 9),
    }
    assert (found["Ok"], found["Test"], found["Sent"]) == (("lot", 2), ("lot", "order", 2), ("empty", 0))
    assert (found["Sold"], found["FlatSize"]) == (("flat", 5), ("flat", "flat_size", 12))
    assert {"again", "order", "empty"} <= {item.table for item in inspect(data).left_out}


def test_files_that_list_no_entities(tmp_path):
    (tmp_path / "friends.csv").write_text("person_1,person_2\nAnna,Bob\nBob,Anna\nBob,Chris\nDan,Eve\n")
    (tmp_path / "smokes.csv").write_text("person\nAnna\nZed\n")
    ratings = "".join(f"{u},{m},{1 + u * m % 5}\n" for u in range(1, 9) for m in range(1, 7))
    (tmp_path / "ratings.csv").write_text("userId,movieId,rating\n" + ratings)
    assert drafted(tmp_path) == {
        "Friends": ("person", "person", 4),
        "Smokes": ("person", 2),
        "RatingValue": ("user", "movie", "rating_value", 48),
        "Ratings": ("user", "movie", 48),
    }


def test_small_numbers_are_not_taken_for_keys_but_links_are_found():
    n = np.arange(1, 101)
    frames = {
        "users": pandas.DataFrame({"id": n, "age": 18 + n % 50, "posts": n % 7, "team": n % 4 + 1}),
        "teams": pandas.DataFrame({"id": [1, 2, 3, 4], "remote": ["y", "n", "y", "n"]}),
        "posts": pandas.DataFrame(
            {"id": n, "author_id": np.where(n % 10, n % 30 + 1, np.nan), "stars": n % 5 + 1}
        ),
        "follows": pandas.DataFrame({"follower": np.repeat(n, 2), "followee": np.r_[n, n][::-1]}),
        "labels": pandas.DataFrame({"user_id": [1, 2, 3, 3, 4, 5], "spam": [1, 0, 1, 1, 0, 0]}),
    }
    links = {
        name: found for name, found in drafted(frames).items() if set(found[:-1]) <= {"user", "team", "post"}
    }
    assert set(links.values()) == {
        ("user", "team", 100), ("post", "user", 90), ("user", "user", 200), ("team", 2), ("user", 2)
    }  # fmt: skip


def test_roles_and_short_key_names():
    n = np.arange(1, 201)
    frames = {
        "students": pandas.DataFrame({"sid": n, "advisor": n % 20 + 1, "household": n // 3}),
        "professors": pandas.DataFrame({"pid": n[:20]}),
        "courses": pandas.DataFrame({"cid": n[:30], "taught_by": n[:30] % 20 + 1}),
        "enrolled": pandas.DataFrame({"sid": n // 4 + 1, "cid": n % 7 + 1}),
    }
    assert {p.name: p.types for p in inspect(frames).predicates if p.kind != "count"} == {
        "StudentAdvisor": ("student", "professor"),
        "StudentHousehold": ("student", "household"),
        "CourseTaughtBy": ("course", "professor"),
        "Enrolled": ("student", "course"),
    }


def test_a_view_named_as_its_table_hides_it_from_no_other():
    n = np.arange(1, 41)
    frames = {
        "friends": pandas.DataFrame({"id": n, "user_id": n // 4 + 1, "friend_id": n % 20 + 1}),
        "users": pandas.DataFrame({"id": n[:20]}),
    }
    found = drafted(frames)
    assert (found["Friends"], found["UserFriendAsUserCount"][-1]) == (("user", "user", 40), 20)


def test_old_bins_apply_to_new_prices():
    old = pandas.DataFrame({"id": range(200), "price": np.linspace(10, 90, 200)})
    draft = inspect({"items": old})
    new = {"items": old.assign(price=old.price * 1.4)}
    assert listed(inspect(new, draft.text)) == listed(draft)
    bins = Counter(name for _, name in view_rows(new, draft, "ItemPrice"))
    assert bins["70 or more"] == (old.price * 1.4 >= 70).sum()


def test_sqlite_that_was_imported_as_text(request):
    rows = [(str(i), "" if i % 10 == 0 else str(i * 3.5), "" if i % 10 == 0 else i) for i in range(1, 41)]
    data = build(
        "sqlite", "CREATE TABLE items (id TEXT, price TEXT, age INTEGER);" + insert("items", rows), request
    )
    assert drafted(data) == {"ItemPrice": ("item", "item_price", 36), "ItemAge": ("item", "item_age", 36)}
    assert {p.kind for p in inspect(data).predicates} == {"bins"}


def test_the_command(command, request, tmp_path):
    data, schema = build("sqlite", SHOP, request), tmp_path / "shop.sql"
    before = data.read_bytes()
    assert "Churned(customer)" in command("inspect", data, "-o", schema).out
    first, again = (command("inspect", data, *more, "--json").json for more in ((), ("--schema", schema)))
    assert [[p[key] for key in ("name", "types", "facts")] for p in first["predicates"]] == [
        [p[key] for key in ("name", "types", "facts")] for p in again["predicates"]
    ]
    assert command("inspect", data, "-o", data).status == 2
    assert data.read_bytes() == before


def test_evidence_text(command, tmp_path):
    facts, model = tmp_path / "facts.db", tmp_path / "m.mln"
    facts.write_text('// Note(A)\nSmokes(Anna)\n!Smokes(Bob)\nSays(Anna, "a, b)")\n')
    assert listed(inspect(facts)) == {"Smokes": ("thing", 1), "Says": ("thing", "thing", 1)}
    model.write_text("Smokes(person)\nSays(person, words)\n")
    assert command("inspect", facts, "-m", model, "--json").json["predicates"][1]["types"] == [
        "person",
        "words",
    ]
    assert command("inspect", facts, "-o", tmp_path / "x.sql").status == 2
