"""The files in schemas/, on each kind of database."""

from pathlib import Path

import pytest

from sqlmln.sources.data import Data
from tests.sources.reading import DATABASES, both_ways, make_source, singles

SCHEMAS = Path(__file__).parents[2] / "schemas"
ACCOUNTS = {
    "id": [1, 2, 3],
    "plan": ["Basic", None, "Pro"],
    "price": [8.0, 19.0, None],
    "churned": [True, None, False],
}
CASES = {
    "star": (
        {
            "customers": {"id": [1, 2, 3], "segment": ["Home", "Trade", None]},
            "products": {"id": [5, 6], "category": ["Tools", "Paint"]},
            "stores": {"id": [1], "region": ["North"]},
            "sales": {
                "customer_id": [1, 1, 2],
                "product_id": [5, 5, 7],
                "store_id": [1, 1, 9],
                "amount": [60, 40, 99],
            },
        },
        {
            "domain.customer": singles("1", "2", "3"),
            "domain.product": singles("5", "6", "7"),
            "Bought": {("1", "5"), ("2", "7")},
            "ShopsIn": {("1", "North")},
            "BigSpender": singles("1"),
        },
    ),
    "link_table": (
        {
            "students": {"id": [1, 2]},
            "courses": {"department": ["CS", "CS1"], "number": [11, 1]},
            "enrolments": {
                "student_id": [1, 1, 2],
                "department": ["CS", "CS1", "CS"],
                "number": [11, 1, 11],
                "grade": [70, None, 20],
            },
        },
        {
            "Takes": {("1", "CS/11"), ("1", "CS1/1"), ("2", "CS/11")},
            "Passed": {("1", "CS/11")},
            "Passed stated": {("1", "CS/11"), ("2", "CS/11")},
        },
    ),
    "self_reference": (
        {"employees": {"id": [1, 2, 3], "manager_id": [None, 1, 2]}},
        {
            "WorksWith": {("2", "1"), ("1", "2"), ("3", "2"), ("2", "3")},
            "Under": {("2", "1"), ("3", "2"), ("3", "1")},
        },
    ),
    "attributes": (
        {"accounts": ACCOUNTS},
        {
            "Price": {("1", "Low"), ("2", "Middle")},
            "Churned": singles("1"),
            "Churned stated": singles("1", "3"),
        },
    ),
    "event_log": (
        {
            "events": {
                "user_id": [1, 1, 1, 2, 1, 2, 3],
                "kind": ["visit", "visit", "ask", "visit", "purchase", "purchase", "purchase"],
                "happened_on": [*["2024-12-31"] * 4, "2025-01-01", "2025-04-01", "2025-02-01"],
            }
        },
        {
            "domain.person": singles("1", "2"),
            "Did": {("1", "visit"), ("1", "ask"), ("2", "visit")},
            "Frequent": singles("1"),
            "Buys": singles("1"),
        },
    ),
}


@pytest.mark.parametrize("kind", DATABASES)
@pytest.mark.parametrize("name", CASES)
def test_worked_schema(name, kind, tmp_path, request):
    tables, expected = CASES[name]
    dates = {"as_of": "2025-01-01", "until": "2025-04-01"}
    sets = both_ways(Data([make_source(kind, tables, tmp_path, request)], SCHEMAS / f"{name}.sql", dates))
    assert {key: sets[key] for key in expected} == expected


def test_the_drafted_bins_still_apply_when_prices_rise(tmp_path, request):
    def shop(factor):
        columns = {"id": list(range(200)), "price": [factor * (10.25 + number % 50) for number in range(200)]}
        return Data([make_source("arrow", {"products": columns}, tmp_path, request)])

    before = shop(1.0)
    (name,) = [name for name in before.predicates(draft=True) if "price" in name.lower()]
    old, new = (dict(both_ways(data.with_schema(before.schema_text))[name]) for data in (before, shop(1.4)))
    assert len(new) == 200 and set(new.values()) <= set(old.values())
    dearest = old["49"]
    assert list(new.values()).count(dearest) > 1.5 * list(old.values()).count(dearest)
