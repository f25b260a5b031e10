"""What inference returns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import duckdb
import numpy as np

from sqlmln import plots
from sqlmln.api.binding import Binding
from sqlmln.api.explanation import Explanation, explain
from sqlmln.api.keys import Keys
from sqlmln.api.prediction import Prediction, Settings, place_of
from sqlmln.display import Cell, Display, Displayable
from sqlmln.errors import InputError
from sqlmln.files import PathLike
from sqlmln.ground.atom_table import AtomList
from sqlmln.logic.parse import parse_atom
from sqlmln.sources import trees
from sqlmln.sources.knowledge import atom_text
from sqlmln.statistics.arrays import Array, Indices
from sqlmln.statistics.counter import Counter

if TYPE_CHECKING:
    import pyarrow
    from matplotlib.figure import Figure

_MOST_ROWS_SHOWN = 20


@dataclass(frozen=True, repr=False, eq=False)
class Answer(Displayable):
    """A probability for each atom or, with `map`, a truth value. `answer["Smokes(Anna)"]` gives one."""

    _binding: Binding
    _counter: Counter
    _prediction: Prediction
    _rows: Indices
    """The atoms of the prediction that were asked for, in order."""
    _notes: Sequence[str]
    _inputs: Sequence[object]
    _keys: Keys

    @property
    def values(self) -> Array:
        return self._prediction.values[self._rows]

    @property
    def standard_errors(self) -> Array:
        """Each probability's Monte Carlo error, judged across independent chains. It is 0 where exact."""
        return self._prediction.standard_errors[self._rows]

    @property
    def methods(self) -> dict[str, int]:
        """How many atoms each method served."""
        return {method: count for method, count in self._prediction.methods.items() if count}

    @property
    def notes(self) -> list[str]:
        return [*self._prediction.notes, *self._notes]

    def __len__(self) -> int:
        return len(self._rows)

    def __iter__(self) -> Iterator[tuple[str, tuple[str, ...], float | bool]]:
        """Each atom's predicate, arguments and value."""
        rows: list[Any] = [None] * len(self)
        for atoms, places in self._by_predicate():
            texts = zip(*map(self._keys.texts, atoms.predicate.types, atoms.keys), strict=True)
            for place, arguments, value in zip(
                places.tolist(), texts, self.values[places].tolist(), strict=True
            ):
                rows[place] = atoms.predicate.name, arguments, value
        return iter(rows)

    def __getitem__(self, text: str) -> float | bool:
        atom = parse_atom(text, self._binding.model.predicates)
        found = self._by_atom.get(
            (atom.predicate, tuple(getattr(term, "text", "") for term in atom.arguments)), []
        )
        if len(found) != 1:
            problem = (
                "is in several worlds. Use to_pandas()" if found else "is not in the answer. It may be known"
            )
            raise InputError(f"{text} {problem}.")
        return found[0]

    def top(self, count: int, per: str | None = None) -> "Answer":
        """The likeliest atoms first: `count` of them overall, or for each constant of the type `per`."""
        Settings(map=self._is_map, top=count, per=per)
        group = np.zeros(len(self), np.intp)
        if per is not None:
            for atoms, places in self._by_predicate():
                group[places] = group.max() + 1 + atoms.groups([place_of(per, atoms.predicate) or 0])
        order = np.lexsort([-self.values, group])
        rank = np.arange(len(order)) - np.searchsorted(group[order], group[order])
        return replace(self, _rows=self._rows[order[rank < count]])

    def why(self, atom: str, world: str | None = None) -> Explanation:
        """Each formula's share of an atom's log-odds given all other atoms, and the facts behind it."""
        try:
            return explain(self._binding, self._counter, self._prediction, atom, world)
        except duckdb.ConnectionException:
            raise InputError("An explanation reads the facts. Ask before the database is closed.") from None

    def to_arrow(self) -> "pyarrow.Table":
        """A column for each argument, of the source's own type, and `probability` or `truth`."""
        import pyarrow

        parts, tables, worlds = list(self._by_predicate()), [], self._counter.evidence.worlds
        for atoms, places in parts:
            columns = {"world": pyarrow.array(worlds).take(atoms.world)} if len(worlds) > 1 else {}
            if len(parts) > 1:
                columns["predicate"] = pyarrow.repeat(atoms.predicate.name, len(atoms))
            names = trees.distinct_names(
                trees.column_names(atoms.predicate.types), [*columns, self._value_name]
            )
            columns |= zip(names, map(self._keys.original, atoms.predicate.types, atoms.keys), strict=True)
            tables.append(pyarrow.table({**columns, self._value_name: self.values[places]}))
        whole = pyarrow.concat_tables(tables, promote_options="default")
        whole = whole.select(sorted(whole.column_names, key=lambda name: name == self._value_name))
        return whole.take(np.argsort(np.concatenate([places for _, places in parts])))

    def to_pandas(self) -> Any:
        return self.to_arrow().to_pandas()

    def to_table(self, target: Any, name: str, *, replace: bool = False) -> None:
        """Make a table in a DuckDB, SQLite or PostgreSQL database, given as a connection, path or URL."""
        from sqlmln.sources.drivers.results import write_table

        write_table(self.to_arrow(), target, name, replace=replace)

    def write(self, path: PathLike) -> None:
        """Write a CSV or Parquet file, as the name ends."""
        from sqlmln.sources.drivers.results import write_file

        write_file(self.to_arrow(), path, self._inputs)

    def to_dict(self) -> dict[str, Any]:
        atoms: list[dict[str, Any]] = [
            {"predicate": name, "arguments": list(arguments), self._value_name: value}
            for name, arguments, value in self
        ]
        for name, column in self._extra_columns().items():
            for atom, value in zip(atoms, column, strict=True):
                atom[name] = value
        summary = {"gain": self._prediction.gain} if self._is_map else {"standard_error": self._largest_error}
        return {"atoms": atoms, "methods": self.methods, **summary, "notes": self.notes}

    def plot(self) -> "Figure":
        """The likeliest atoms, each with twice its Monte Carlo error."""
        best = replace(self, _rows=self._rows[np.argsort(-self.values.astype(float))[:_MOST_ROWS_SHOWN]])
        labels = [atom_text(name, arguments) for name, arguments, _ in best]
        return plots.bars(
            labels, best.values.astype(float).tolist(), best.standard_errors.tolist(), self._value_name
        )

    def display(self, most: int | None = _MOST_ROWS_SHOWN) -> Display:
        shown = replace(self, _rows=self._rows[np.argsort(-self.values.astype(float), kind="stable")[:most]])
        shown = self if len(shown) == len(self) else shown
        rows = list(shown)
        columns: dict[str, Sequence[Cell]] = {
            self._value_name: [str(value).lower() if self._is_map else value for *_, value in rows],
            **{
                name.replace("standard_error", "±"): column for name, column in shown._extra_columns().items()
            },
            "atom": [atom_text(name, arguments) for name, arguments, _ in rows],
        }
        summary = f"Atoms: {len(self):,}" + (
            f", the likeliest {len(shown):,} shown." if shown is not self else "."
        )
        summary += f" Method: {', '.join(self.methods)}."
        if self._largest_error:
            summary += f" The Monte Carlo error is at most {self._largest_error:.4f}."
        return Display.of_columns(columns, [summary, *self.notes])

    @property
    def _is_map(self) -> bool:
        return self._prediction.gain is not None

    @property
    def _value_name(self) -> str:
        return "truth" if self._is_map else "probability"

    @property
    def _largest_error(self) -> float:
        return float(self.standard_errors.max(initial=0))

    @cached_property
    def _by_atom(self) -> dict[tuple[str, tuple[str, ...]], list[float | bool]]:
        found: dict[tuple[str, tuple[str, ...]], list[float | bool]] = {}
        for name, arguments, value in self:
            found.setdefault((name, arguments), []).append(value)
        return found

    def _extra_columns(self) -> dict[str, list[Any]]:
        columns = {"standard_error": self.standard_errors.tolist()} if self._largest_error else {}
        if len(names := self._counter.evidence.worlds) > 1:
            worlds = np.concatenate([atoms.world for atoms in self._prediction.atoms.lists])
            columns["world"] = [names[world] for world in worlds[self._rows]]
        return columns

    def _by_predicate(self) -> Iterator[tuple[AtomList, Indices]]:
        """Each predicate's atoms, and their places in the answer."""
        for atoms, span in self._prediction.atoms.spans():
            if len(places := np.flatnonzero((self._rows >= span.start) & (self._rows < span.stop))):
                yield atoms.take(self._rows[places] - span.start), places
