import datetime
import gzip

import pytest
from sqlglot import exp

from sqlmln.errors import InputError
from sqlmln.sources.drivers import find_table, open_source

CLEAN = "id,code,day,price\n1,007,2024-01-31,1234.5\n2,7,2024-02-01,\n3,12,2024-03-04,-0.25\n"
ROWS = [
    (1, "007", datetime.date(2024, 1, 31), 1234.5),
    (2, "7", datetime.date(2024, 2, 1), None),
    (3, "12", datetime.date(2024, 3, 4), -0.25),
]


@pytest.fixture
def read(tmp_path):
    def rows(text, columns="*", **others):
        for name, content in {"t": text, **others}.items():
            (tmp_path / f"{name}.csv").write_bytes(content.encode())
        return open_source(tmp_path).fetch(exp.select(columns).from_("t"))

    return rows


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r\n", 2),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",", ";").replace(".", ",").replace("1234", "1.234"),
        "sep=|\n" + CLEAN.replace(",", "|"),
        "Sales, by day\n\n" + CLEAN,
        "Sales,,,\n,,,\n" + CLEAN.replace("\n2", "\n,,,\n\n  \n2"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace(",\n", ",NA\n"),
        CLEAN.replace(",\n", "\n"),
        CLEAN.replace("1234.5", '"$1,234.50"').replace("-0.25", "($0.25)"),
        CLEAN.replace("2024-01-31", "31/01/2024")
        .replace("2024-02-01", "1/2/2024")
        .replace("2024-03-04", "4/3/24"),
        CLEAN.replace("2024-01-31", "1/31/2024")
        .replace("2024-02-01", "2/1/2024")
        .replace("2024-03-04", "3/4/2024"),
        CLEAN.split("\n", 1)[1],
    ],
)
def test_files_as_people_save_them(text, read):
    assert read(text) == ROWS


@pytest.mark.parametrize(
    ("text", "others", "rows"),
    [
        ("person\nAnna\nBob\n", {}, 2),
        ("Name\nAnna\nBob\n", {}, 2),
        ("smoker\nAnna\nBob\n", {}, 2),
        ("Anna,Bob\nBob,Anna\n", {}, 2),
        ("Anna,Bob\nBob,Chris\n", {}, 2),
        ("Anna\nBob\n", {"friends": "Bob,Anna\nAnna,Bob\n"}, 2),
        ("user_1\nuser_2\nuser_3\n", {}, 3),
        ("Anna,31\nBob,45\n", {}, 2),
        ("person_1,person_2\n", {}, 0),
    ],
)
def test_a_header_is_told_from_data(text, others, rows, read):
    assert len(read(text, **others)) == rows


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("Anna\nBob\nChris\n", "may be a header or the first row"),
        ("id,day\n1,01/02/2024\n2,03/04/2024\n", "column day .* the day or with the month"),
        ('id,n\n1,"1,234"\n2,"2,500"\n', "decimal mark or a thousands mark"),
        (CLEAN + "4,1,2024-01-01,3,extra\n", r"t\.csv:5: .*5 cells"),
        (CLEAN + "Total,,,1234.25\n", "holds totals"),
        (CLEAN.replace("price\n", "price\n,,,$\n"), "holds units"),
    ],
)
def test_what_is_ambiguous_is_refused(text, message, read):
    with pytest.raises(InputError, match=message):
        read(text)


def test_an_ambiguous_column_spoils_no_other(read):
    assert read("id,day\n1,01/02/2024\n", "id") == [(1,)]


def test_a_late_value_changes_the_type(read):
    rows = read("id\n" + "".join(f"{i}\n" for i in range(60_000)) + "007\n")
    assert (rows[7], rows[-1]) == (("7",), ("007",))


def test_na_may_be_a_country(read):
    assert read("id,country,plan\n1,NA,NA\n2,DE,None\n") == [(1, "NA", None), (2, "DE", "None")]


def test_odd_file_names_and_compression(tmp_path):
    (tmp_path / "it's [1].CSV.gz").write_bytes(gzip.compress(CLEAN.encode()))
    (tmp_path / ".hidden.csv").write_bytes(b"\0")
    source = open_source(tmp_path)
    assert source.fetch(exp.select("*").from_(find_table(source, "it's [1]").expression())) == ROWS


@pytest.mark.parametrize("error", ["#DIV/0!", "#VALUE!", "#REF!"])
def test_a_spreadsheet_error_is_a_missing_number(read, error):
    assert read(CLEAN.replace("2024-02-01,", f"2024-02-01,{error}")) == ROWS
