"""Reading a CSV file into DuckDB. Every value has a say in its column's type, not only the first ones."""

import csv
import glob
import re
import tempfile
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import duckdb

from sqlmln.errors import InputError, Place
from sqlmln.sources.drivers.csv_header import refuse_units_and_totals
from sqlmln.sources.drivers.csv_layout import Layout, open_csv
from sqlmln.sources.drivers.csv_values import (
    DECIMAL_COMMA,
    DECIMAL_POINT,
    MISSING,
    MISSING_AMONG_NUMBERS,
    SPELLINGS,
    Spelling,
    is_missing,
)
from sqlmln.sources.drivers.source import literal, quote

_REMEDIES = {
    "DOUBLE": "may have a decimal mark or a thousands mark. Write numbers as 1234.5",
    "DATE": "may begin with the day or with the month. Write dates as 2024-12-31",
}


@dataclass(eq=False)
class _Column:
    name: str
    raw: str
    sample: set[str]
    spellings: list[Spelling]
    """Those that nothing has yet ruled out, the plainest first."""

    def value(self, spelling: Spelling | None) -> str:
        """SQL for the column's value, as text if there is no `spelling`."""
        has_codes = any(
            re.fullmatch("[A-Z]{2,5}", text) for text in self.sample - {"YES", "NO", "TRUE", "FALSE"}
        )
        missing = MISSING_AMONG_NUMBERS if spelling else MISSING if has_codes else (*MISSING, "NA")
        return f"CASE WHEN {self.raw} NOT IN ({', '.join(map(literal, missing))}) THEN {self.raw} END"

    @property
    def leaders(self) -> list[Spelling]:
        """The plainest spelling left, with its rival."""
        return [
            s
            for s in self.spellings
            if s is self.spellings[0] or (s.rival and s.rival == self.spellings[0].rival)
        ]


def load_csv(
    connection: duckdb.DuckDBPyConnection, name: str, layout: Layout, header: bool
) -> dict[str, str]:
    """Make `name` show the file's rows. Returns why each ambiguous column can't be read, by its name."""
    connection.execute("CREATE SCHEMA IF NOT EXISTS staging")
    raw, typed = "staging.raw", f"staging.{quote(f'typed {name}')}"
    _read_text(connection, raw, layout, layout.second_line if header else layout.line)
    columns = []
    for index, title in enumerate(_names(layout.rows[0] if header else [""] * layout.width)):
        sample = {row[index] for row in layout.rows[header:] if not is_missing(row[index])}
        spellings = [spelling for spelling in SPELLINGS if all(map(spelling.regex.fullmatch, sample))]
        columns.append(_Column(title, f"c{index}", sample, spellings))
    filled = connection.execute(f"SELECT count(nullif(COLUMNS(*), '')) FROM {raw}").fetchall()[0]
    if header:  # Spreadsheets save empty columns beside the table.
        columns = [
            c for c, title, count in zip(columns, layout.rows[0], filled, strict=True) if title or count
        ]
    last = connection.execute(f"FROM {raw} WHERE rowid = (SELECT max(rowid) FROM {raw})").fetchall()
    if header and last:
        refuse_units_and_totals(layout, [cell or "" for cell in last[0]])
    _rule_out_spellings(connection, raw, columns)
    _settle_by_other_columns(columns)

    stored, shown, problems = [], [], {}
    for column in columns:
        spelling = next(iter(column.spellings), None)
        value = spelling.sql(column.value(spelling)) if spelling else column.value(None)
        stored.append(f"{value} AS {column.raw}")
        source = column.raw
        if spelling and len(column.leaders) > 1:
            example = max(sorted(column.sample), key=len, default="")
            problems[column.name] = f"{example} {_REMEDIES.get(spelling.type, _REMEDIES['DATE'])}"
            # It fails only the statements that use it.
            message = f"In column {column.name} of {layout.path.name}, {problems[column.name]}"
            source = f"CAST(error({literal(message)}) AS {spelling.type})"
        shown.append(f"{source} AS {quote(column.name)}")
    connection.execute(f"CREATE TABLE {typed} AS SELECT {', '.join(stored)} FROM {raw}; DROP TABLE {raw}")
    connection.execute(f"CREATE VIEW {quote(name)} AS SELECT {', '.join(shown)} FROM {typed}")
    return problems


def _names(header: list[str]) -> list[str]:
    names: dict[str, str] = {}
    for index, title in enumerate(header):
        name = title or f"column{index + 1}"
        while name.lower() in names:
            name += f"_{index + 1}"
        names[name.lower()] = name
    return list(names.values())


def _read_text(connection: duckdb.DuckDBPyConnection, table: str, layout: Layout, skip: int) -> None:
    """Put the cells below line `skip` in `table`, trimmed, without the empty rows."""
    cells = [f"c{index}" for index in range(layout.width)]
    types = ", ".join(f"{cell}: 'VARCHAR'" for cell in cells)
    trimmed = ", ".join(f"trim({cell}) AS {cell}" for cell in cells)

    def read(path: Path, skip: int) -> None:
        connection.execute(
            f"CREATE OR REPLACE TABLE {table} AS FROM (SELECT {trimmed} FROM read_csv("
            f"{literal(glob.escape(str(path.absolute())))}, auto_detect = false, header = false, "
            f"skip = {skip}, "
            f"""delim = {literal(layout.separator)}, quote = '"', escape = '"', hive_partitioning = false, """
            f"columns = {{{types}}})) WHERE concat({', '.join(cells)}) <> ''"
        )

    try:
        if skip <= 1:  # DuckDB's own count of lines differs where there are empty ones or quoted breaks.
            return read(layout.path, skip)
    except duckdb.InvalidInputException:
        pass
    with tempfile.TemporaryDirectory() as folder:
        try:
            read(_tidy(layout, skip, Path(folder, "tidy.csv")), 0)
        except duckdb.InvalidInputException as error:
            cause = next((line for line in str(error).splitlines() if "Maximum" in line), "it is not CSV")
            raise InputError(
                f"can't be read: {cause}. Save it as Parquet.", Place(str(layout.path))
            ) from None


def _tidy(layout: Layout, skip: int, tidy: Path) -> Path:
    """Write the rows again with one width and one line ending, or say which line is at fault."""
    line, width = skip, layout.width
    try:
        with open_csv(layout.path) as file, tidy.open("w", encoding="utf-8", newline="") as output:
            lines = islice(file, skip, None)
            reader = csv.reader(lines, delimiter=layout.separator, skipinitialspace=True, strict=True)
            writer = csv.writer(output, delimiter=layout.separator)
            for cells in reader:
                if len(cells) == width:
                    writer.writerow(cells)
                elif "".join(cells).strip():
                    if "".join(cells[width:]).strip() or len(cells) == 1:
                        raise csv.Error(f"has {len(cells)} cells where the table has {width}")
                    writer.writerow((cells + [""] * width)[:width])
                line = skip + reader.line_num
    except UnicodeDecodeError:
        raise InputError("is not UTF-8 text. Save it as CSV UTF-8.", Place(str(layout.path))) from None
    except csv.Error as error:
        raise InputError(
            f"this row can't be read ({error}). Remove it if it is a note or a total; otherwise put double "
            f"quotes around each value that holds {layout.separator!r}, and double the quotes inside.",
            Place(str(layout.path), line + 1),
        ) from None
    return tidy


def _rule_out_spellings(connection: duckdb.DuckDBPyConnection, table: str, columns: list[_Column]) -> None:
    """Try each column's leading spellings on all its rows, until those that lead have held."""
    held: set[tuple[_Column, Spelling]] = set()
    while trials := [(c, s) for c in columns for s in c.leaders if (c, s) not in held]:
        checks = ", ".join(
            f"bool_and(regexp_full_match({c.raw}, {literal(s.pattern)}) AND {s.sql(c.raw)} IS NOT NULL) "
            f"FILTER ({c.value(s)} IS NOT NULL)"
            for c, s in trials
        )
        [verdicts] = connection.execute(f"SELECT {checks} FROM {table}").fetchall()
        for (column, spelling), holds in zip(trials, verdicts, strict=True):
            if holds is None:  # It has no values.
                column.spellings = []
            elif holds:
                held.add((column, spelling))
            else:
                column.spellings.remove(spelling)


def _settle_by_other_columns(columns: list[_Column]) -> None:
    """A file has one decimal mark and one order of day and month, so a clear column settles the others."""
    clear = [column.spellings[0] for column in columns if len(column.leaders) == 1]
    for column in columns:
        if len(column.leaders) > 1:
            agreed = [spelling for spelling in column.leaders if spelling in clear]
            column.spellings = agreed if len(agreed) == 1 else column.spellings
        elif (
            DECIMAL_COMMA in clear
            and column.spellings[:1] == [DECIMAL_POINT]
            and DECIMAL_COMMA in column.spellings
        ):
            column.spellings = [DECIMAL_COMMA]
