"""Reading the Bayesian Interchange Format."""

import math
import re
from dataclasses import dataclass, field
from urllib.parse import unquote

import numpy as np
from numpy.typing import NDArray

from sqlmln.errors import InputError, LimitError, Place, suggest
from sqlmln.tabular.bayesnet.bif_writer import EMPTY, VERSION
from sqlmln.tabular.bayesnet.dag import MOST_CELLS, Parents, find_cycle
from sqlmln.tabular.coding import Coding, Column, edges_fit, match_column

Floats = NDArray[np.float64]
_COMMENT = re.compile(r'("[^"\n]*")|//[^\n]*|/\*.*?(?:\*/|\Z)', re.S)
_QUOTED = r'"[^"\n]*+"'
_BLOCK = re.compile(
    rf"(network|variable|probability)\b((?:{_QUOTED}|[^{{}}])*+)\{{((?:{_QUOTED}|[^{{}}]|\{{[^{{}}]*+\}})*+)\}}\s*;?\s*",
    re.I,
)
_STATEMENT = re.compile(rf"(?=[^\s;])(?:{_QUOTED}|[^;])++")
_TYPE = re.compile(r"type\s+discrete\s*\[\s*(\d+)\s*\]\s*\{(.*)\}\s*", re.S | re.I)
_ENTRY = re.compile(r"(?:\((.*)\)|(table|default)\b)([^()]*)", re.S | re.I)
# Published tables are rounded to a few digits.
_ROUNDING = 0.02


def parse_bif(text: str, file: str) -> tuple[Coding, tuple[Parents, ...], tuple[Floats, ...], float | None]:
    """The coding, parents, tables and score of the network."""
    reader = _Reader(_COMMENT.sub(lambda found: found[1] or " " + "\n" * found[0].count("\n"), text), file)
    try:
        reader.read()
    except InputError:
        raise
    except ValueError as error:
        raise reader.error(f"a number can't be read ({error}). Mend it.") from None
    names = list(reader.columns)
    if lacking := [name for name in names if name not in reader.families]:
        raise InputError(f"gives no probabilities for {lacking[0]}. Add its probability block.", Place(file))
    parents, tables = zip(*(reader.families[name] for name in names), strict=True)
    if cycle := find_cycle(parents):
        raise InputError(f"has a cycle: {' -> '.join(names[i] for i in cycle)}. Drop an arc.", Place(file))
    return Coding(tuple(reader.columns.values())), parents, tables, reader.score


@dataclass
class _Reader:
    text: str
    file: str
    position: int = 0
    ours: bool = False
    score: float | None = None
    columns: dict[str, Column] = field(default_factory=dict)
    families: dict[str, tuple[Parents, Floats]] = field(default_factory=dict)

    def error(self, message: str, kind: type[InputError] = InputError) -> InputError:
        return kind(message, Place(self.file, self.text.count("\n", 0, self.position) + 1))

    def read(self) -> None:
        blocks = []
        self.position = len(self.text) - len(self.text.lstrip())
        while block := _BLOCK.match(self.text, self.position):
            blocks.append(block)
            self.position = block.end()
        if self.position < len(self.text) or not any(block[1].lower() == "variable" for block in blocks):
            raise self.error("a whole network, variable or probability block is due here. Give a BIF file.")
        for kind, read in {
            "network": self._network,
            "variable": self._variable,
            "probability": self._table,
        }.items():
            for block in blocks:
                if block[1].lower() == kind:
                    self.position = block.start()
                    read(block[2].strip(), list(_STATEMENT.finditer(self.text, *block.span(3))))

    def _network(self, name: str, statements: list[re.Match[str]]) -> None:
        if version := _property(statements, "sqlmln_format"):
            if float(version[0]) > VERSION:
                raise self.error(f"has format version {version[0]}, from a later release. Upgrade sqlmln.")
            self.ours = True
            self.score = next(filter(math.isfinite, map(float, _property(statements, "score") or ())), None)

    def _variable(self, name: str, statements: list[re.Match[str]]) -> None:
        name = self._word(name)
        declared = next(filter(None, (_TYPE.fullmatch(statement[0]) for statement in statements)), None)
        values = self._words(declared[2], int(declared[1])) if declared else []
        if name in self.columns:
            raise self.error(f"{name} is declared twice. Drop one.")
        if not declared or not 0 < int(declared[1]) == len(values) == len(set(values)):
            raise self.error(f"{name} needs `type discrete [ N ] {{ … }};` with N different values.")
        bounds = _property(statements, "bin_edges") if self.ours else None
        edges = None if bounds is None else tuple(map(float, bounds))
        if not edges_fit(edges, values):
            raise self.error(f"the bin edges of {name} don't fit its values. Learn the network again.")
        self.columns[name] = Column(name, tuple(values), edges)

    def _table(self, header: str, statements: list[re.Match[str]]) -> None:
        names, listed = list(self.columns), header.removeprefix("(").removesuffix(")").replace("|", ",")
        members = []
        for name in [self._word(listed)] if self._word(listed) in names else self._words(listed):
            if (position := match_column(name, names)) is None:
                raise self.error(f"{name} is not declared. {suggest(name, names)}")
            members.append(position)
        if not members or len(set(members)) < len(members) or names[members[0]] in self.families:
            raise self.error("this block names no variable, names one twice, or repeats another. Mend it.")
        child, *parents = (self.columns[names[member]] for member in members)
        shape = [len(column.values) for column in (*parents, child)]
        if parents and math.prod(shape) > 16 * MOST_CELLS:
            raise self.error(
                f"the table has over {16 * MOST_CELLS:,} cells. Give it fewer parents.", LimitError
            )
        table, start = np.full(shape, np.nan), self.position
        for statement in statements:
            self.position = statement.start()
            if not statement[0].lower().startswith("property"):
                self._entry(statement[0], parents, table)
        self.position, sums = start, table.sum(-1, keepdims=True)
        if not (abs(sums - 1) <= _ROUNDING).all() or (table < 0).any():
            raise self.error(f"{child.name} needs probabilities that sum to 1 for all values of its parents.")
        self.families[child.name] = tuple(members[1:]), table / np.where(abs(sums - 1) > 1e-12, sums, 1)

    def _entry(self, text: str, parents: list[Column], table: Floats) -> None:
        if not (entry := _ENTRY.fullmatch(text)):
            raise self.error("a row of probabilities is due here. Write (VALUES) P, …; or table P, …;")
        numbers, keyword = np.array(entry[3].replace(",", " ").split(), float), (entry[2] or "").lower()
        due = table.size if keyword == "table" else table.shape[-1]
        if len(numbers) != due:
            raise self.error(f"there are {len(numbers)} probabilities where {due} are due. Mend the row.")
        if keyword == "table":  # The child's value changes slowest.
            table[...] = np.moveaxis(numbers.reshape(table.shape[-1], *table.shape[:-1]), 0, -1)
        elif keyword == "default":
            table[np.isnan(table[..., 0])] = numbers
        else:
            given = self._words(entry[1], len(parents))
            codes = [parent.code(value) for parent, value in zip(parents, given, strict=False)]
            if len(given) != len(parents) or min(codes, default=0) < 0:
                raise self.error(f"({entry[1]}) are not values of the parents, in order. Mend the row.")
            table[tuple(codes)] = numbers

    def _words(self, text: str, count: int | None = None) -> list[str]:
        """The items of a list, which commas part, or else spaces."""
        pattern = rf'{_QUOTED}|[^,\s"][^,"]*' if "," in text or count == 1 else rf'{_QUOTED}|[^\s"]+'
        return [self._word(word) for word in re.findall(pattern, text)]

    def _word(self, text: str) -> str:
        word = text.strip().strip('"')
        return word if not self.ours else "" if word == EMPTY else unquote(word)


def _property(statements: list[re.Match[str]], name: str) -> list[str] | None:
    found = (statement[0].split() for statement in statements)
    return next((words[3:] for words in found if words[:3] == ["property", name, "="]), None)
