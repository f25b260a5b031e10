"""Results as tables: plain text for a terminal, HTML for a notebook."""

import html
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

Cell = str | int | float | None


@dataclass(frozen=True)
class Display:
    """Rows under a header, and sentences below them."""

    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    notes: Sequence[str] = ()

    @classmethod
    def of_columns(cls, columns: Mapping[str, Sequence[Cell]], notes: Sequence[str] = ()) -> "Display":
        return cls(list(columns), list(zip(*columns.values(), strict=True)), notes)

    def text(self) -> str:
        lines = [list(self.header), *([format_cell(cell) for cell in row] for row in self.rows)]
        for column, numeric in enumerate(self._numeric()):
            width = max(len(line[column]) for line in lines)
            for line in lines:
                line[column] = line[column].rjust(width) if numeric else line[column].ljust(width)
        table = "\n".join("  ".join(line).rstrip() for line in lines) if self.rows else ""
        return "\n\n".join(part for part in (table, "\n".join(self.notes)) if part)

    def html(self) -> str:
        sides = ["right" if numeric else "left" for numeric in self._numeric()]

        def row(tag: str, cells: Sequence[Cell]) -> str:
            inner = "".join(
                f'<{tag} style="text-align:{side}">{html.escape(format_cell(cell))}</{tag}>'
                for side, cell in zip(sides, cells, strict=True)
            )
            return f"<tr>{inner}</tr>"

        body = "".join(row("td", cells) for cells in self.rows)
        notes = "".join(f"<p>{html.escape(note)}</p>" for note in self.notes)
        return f"<table><thead>{row('th', self.header)}</thead><tbody>{body}</tbody></table>{notes}"

    def _numeric(self) -> list[bool]:
        return [not any(isinstance(row[i], str) for row in self.rows) for i in range(len(self.header))]


class Displayable:
    """A result that shows as a table. A dataclass that inherits from this passes `repr=False`."""

    def display(self) -> Display:
        raise NotImplementedError

    def __repr__(self) -> str:
        return self.display().text()

    def _repr_html_(self) -> str:
        return self.display().html()


def format_cell(cell: Cell) -> str:
    if cell is None:
        return ""
    if isinstance(cell, float):
        return f"{cell:,.4f}" if cell == 0 or abs(cell) >= 0.001 else f"{cell:.2e}"
    if isinstance(cell, int):
        return f"{cell:,}"
    # Control characters in the data must not reach a terminal.
    return cell if cell.isprintable() else repr(cell)[1:-1]
