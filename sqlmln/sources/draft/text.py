"""Laying a draft out as a schema file."""

import textwrap
from collections import Counter
from collections.abc import Iterable

from sqlmln.sources.draft.outline import Sheet, View, key_sql
from sqlmln.sources.draft.writer import Writer

_WIDTH = 110

PREFACE = """\
-- A schema file, drafted by `sqlmln inspect`. Edit it freely, and pass it with --schema.
--
-- Each view is a predicate, and each column an argument whose name is its type. A row with a NULL argument
-- states nothing. A `truth` column is true, false, or NULL for unknown. A `domain` view lists all of a type.
-- Remove whatever would not be known at the time of a prediction."""


def comment(text: str) -> str:
    """Prose as a comment, which no name or value in it can end."""
    printable = "".join(character if character.isprintable() else " " for character in text)
    return "\n".join(f"-- {line}" for line in textwrap.wrap(printable, _WIDTH - 3))


def switched_off(sql: str) -> str:
    return "\n".join(f"-- {line}".rstrip() for line in sql.splitlines())


def argument_names(view: View) -> list[str]:
    types = [type_ for _, type_ in view.arguments]
    seen: Counter[str] = Counter()
    names = []
    for type_ in types:
        seen[type_] += 1
        names.append(f"{type_}_{seen[type_]}" if types.count(type_) > 1 else type_)
    return names


def statement(writer: Writer, view: View) -> str:
    columns = [(sql, name) for (sql, _), name in zip(view.arguments, argument_names(view), strict=True)]
    columns += [(view.truth, "truth")] if view.truth else []
    lines = [comment(f"{view.note}.".replace("….", "…"))] if view.note else []
    lines.append(_create(writer, writer.view_name(view.name), columns, view.rest))
    names = [writer.view_name(name) for name in argument_names(view)]
    if len(names) == 2 and view.arguments[0][1] == view.arguments[1][1] and not view.truth:
        own, either = writer.view_name(view.name), writer.view_name(f"{view.name}EitherWay")
        halves = (f"SELECT {', '.join(order)} FROM {own}" for order in (names, names[::-1]))
        lines.append(comment("If the direction does not matter:"))
        lines.append(switched_off(f"CREATE VIEW {either} AS\n    " + "\n    UNION ".join(halves) + ";"))
    return "\n".join(lines)


def domain(sheet: Sheet) -> str:
    assert sheet.key
    writer, type_ = sheet.writer, sheet.key.entity.type
    return _create(
        writer, f"domain.{writer.view_name(type_)}", [(key_sql(sheet.key, sheet), type_)], sheet.sql
    )


def _create(writer: Writer, name: str, columns: Iterable[tuple[str, str]], rest: str) -> str:
    values = [sql if sql == alias else f"{sql} AS {writer.view_name(alias)}" for sql, alias in columns]
    head, select = f"CREATE VIEW {name} AS", f"SELECT {', '.join(values)} FROM {rest};"
    if len(head) + len(select) < _WIDTH:
        return f"{head} {select}"
    if len(select) + 4 <= _WIDTH and "\n" not in select:
        return f"{head}\n    {select}"
    return f"{head}\n    SELECT " + ",\n        ".join(values) + f"\n    FROM {rest};"
