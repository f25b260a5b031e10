"""A folder of CSV and Parquet files, or one such file. Each is a table, named after the file."""

import glob
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import duckdb
from sqlglot import exp

from sqlmln.errors import InputError, Place
from sqlmln.sources.drivers import TABLE_SUFFIXES, first_bytes
from sqlmln.sources.drivers.csv_header import Neighbours, has_header
from sqlmln.sources.drivers.csv_layout import Layout, find_layout
from sqlmln.sources.drivers.csv_reader import load_csv
from sqlmln.sources.drivers.duck import ScratchSource
from sqlmln.sources.drivers.source import Table, literal, quote


class FolderSource(ScratchSource):
    """Files are read when a statement first names them. A subfolder of Parquet files is one table."""

    def __init__(self, path: Path) -> None:
        super().__init__(str(path))
        self._is_folder = path.is_dir()
        self._files = _by_table_name(_table_files(path) if self._is_folder else [path])
        self._unread = set(self._files)
        self._problems: dict[str, dict[str, str]] = {}
        if not self._files:
            raise self._error("has no CSV or Parquet files. Name a folder that has, or the data file itself.")

    def tables(self) -> tuple[Table, ...]:
        for name in self._files:
            self._read(name)
        return tuple(self._with_problems(table) for table in super().tables() if table.schema is None)

    @contextmanager
    def _reading(self, select: exp.Query | None = None) -> Iterator[None]:
        named = {table.name.lower() for table in select.find_all(exp.Table)} if select else set()
        for name in self._files:
            if name.lower() in named:
                self._read(name)
                if not _is_parquet(self._files[name]) and name not in self._problems:
                    raise InputError("is empty. Give it a header.", Place(str(self._files[name])))
        with super()._reading():
            yield

    def _with_problems(self, table: Table) -> Table:
        problems = self._problems.get(table.name, {})
        columns = tuple(replace(column, problem=problems.get(column.name)) for column in table.columns)
        return replace(table, columns=columns, is_view=False)

    def _read(self, name: str) -> None:
        if name not in self._unread:
            return
        path = self._files[name]
        if _is_parquet(path):
            self._view_parquet(name, path)
        elif layout := self._layouts.get(name) or find_layout(path):
            header = has_header(layout, self._neighbours(name), expected=not self._is_folder)
            self._problems[name] = load_csv(self._connection, name, layout, header)
        elif not self._is_folder:
            raise self._error("is empty. Give a file with a header and rows.")
        self._unread.remove(name)

    def _view_parquet(self, name: str, path: Path) -> None:
        pattern = glob.escape(str(path.absolute())) + ("/**/*.parquet" if path.is_dir() else "")
        parts = str(path.is_dir())
        try:
            self._connection.execute(
                f"CREATE VIEW {quote(name)} AS FROM "
                f"read_parquet({literal(pattern)}, hive_partitioning = {parts}, union_by_name = {parts})"
            )
        except duckdb.Error as error:
            cause = str(error).splitlines()[0]
            raise InputError(f"is not whole Parquet ({cause}). Write it again.", Place(str(path))) from None

    @cached_property
    def _layouts(self) -> dict[str, Layout]:
        """The CSV files that are sound. A fault in another is reported when that one is read."""
        layouts = {}
        for name, path in self._files.items():
            try:
                if not _is_parquet(path) and (layout := find_layout(path)):
                    layouts[name] = layout
            except InputError:
                continue
        return layouts

    def _neighbours(self, name: str) -> Neighbours:
        return Neighbours(
            list(self._files), [layout for other, layout in self._layouts.items() if other != name]
        )


def _is_parquet(path: Path) -> bool:
    if path.is_dir() or path.suffix.lower() in (".parquet", ".pq"):
        return True
    return not path.name.lower().endswith(TABLE_SUFFIXES) and first_bytes(path).startswith(b"PAR1")


def _table_files(folder: Path) -> list[Path]:
    try:
        # Editors and file managers leave hidden files and lock files beside the real ones.
        paths = sorted(path for path in folder.iterdir() if not path.name.startswith((".", "~$", "__MACOSX")))
    except OSError as error:
        raise InputError(f"can't be read: {error.strerror}. Check the path.", Place(str(folder))) from None
    return [
        path
        for path in paths
        if (any(path.rglob("*.parquet")) if path.is_dir() else path.name.lower().endswith(TABLE_SUFFIXES))
    ]


def _by_table_name(paths: list[Path]) -> dict[str, Path]:
    """DuckDB ignores case, so of names that differ only so, the later ones get a number."""
    seen: Counter[str] = Counter()
    files: dict[str, Path] = {}
    for path in paths:
        suffix = next((suffix for suffix in TABLE_SUFFIXES if path.name.lower().endswith(suffix)), "")
        name = path.name[: len(path.name) - len(suffix)] or path.name
        if name in files:
            raise InputError(
                f"and {files[name].name} would both be the table {name}. Move one away.", Place(str(path))
            )
        seen[name.lower()] += 1
        files[name if seen[name.lower()] == 1 else f"{name}_{seen[name.lower()]}"] = path
    return files
