"""From a source to a draft: find the keys, draft each table's views, and count their facts."""

from dataclasses import replace

from sqlmln.errors import InputError, Place
from sqlmln.sources.draft import text
from sqlmln.sources.draft.keys import find_keys
from sqlmln.sources.draft.names import Names, looks_like_key
from sqlmln.sources.draft.outline import Entity, Sheet, View
from sqlmln.sources.draft.result import Draft, DraftPredicate, DraftTable, LeftOut
from sqlmln.sources.draft.views import Section
from sqlmln.sources.draft.writer import Writer
from sqlmln.sources.drivers.source import Source
from sqlmln.sources.drivers.words import words


def draft_schema(source: Source) -> Draft:
    """Draft a schema file from one snapshot. Only aggregates and a few sample values leave the source."""
    with source.snapshot():
        writer = Writer(source)
        sheets, left_out = _read_sheets(writer)
        find_keys(sheets)
        names = Names(sheet.table.name for sheet in sheets)
        _name_types(sheets, names)

        sections, predicates, tables = {}, [], []
        for sheet in sorted(sheets, key=lambda sheet: not sheet.entity):
            section = Section(sheet, sheets, names)
            views = section.views()
            table = sheet.table
            tables.append(
                DraftTable(table.full_name, sheet.rows, tuple(c.name for c in table.columns), _role(sheet))
            )
            left_out += [LeftOut(table.full_name, field.name, reason) for field, reason in section.left_out]
            predicates += [_count(writer, view) for view in views]
            sections[sheet] = _section_text(section, views)
    # Tables that list entities come first: their views read other tables, which later views may hide.
    parts = [text.PREFACE, *(sections[sheet] for sheet in sorted(sheets, key=lambda sheet: not sheet.entity))]
    parts += [text.comment(f"Left out: {item.table}: {item.reason}.") for item in left_out if not item.column]
    tables.sort(key=lambda table: table.name.lower())
    return Draft("\n\n\n".join(parts) + "\n", tuple(predicates), tuple(tables), tuple(left_out))


def _read_sheets(writer: Writer) -> tuple[list[Sheet], list[LeftOut]]:
    tables = sorted(writer.source.tables(), key=lambda table: (table.is_view, table.schema or "", table.name))
    if not tables:
        raise InputError(
            "has no tables that can be read. Check the address and the role.", Place(writer.source.name)
        )
    stored = {tuple(words(column.name)) for table in tables if not table.is_view for column in table.columns}
    sheets, left_out = [], []
    for table in tables:
        # A view mostly repeats its tables, and a copy of a label would give the label away.
        if table.is_view and stored.issuperset(tuple(words(column.name)) for column in table.columns):
            left_out.append(LeftOut(table.full_name, None, "a view that only repeats columns of tables"))
            continue
        try:
            [(rows,)] = writer.fetch(f"SELECT COUNT(*) FROM {writer.table(table)}")
        except InputError as error:
            if not table.is_view:
                raise
            left_out.append(
                LeftOut(table.full_name, None, f"it can't be read: {error.message.split('. ')[0]}")
            )
            continue
        if table.is_view:
            repeats = {
                c: "it repeats a column of a table" for c in table.columns if tuple(words(c.name)) in stored
            }
            columns = [
                replace(c, problem=None if looks_like_key(c.name) else repeats.get(c)) for c in table.columns
            ]
            table = replace(table, columns=tuple(columns))
        sheets.append(Sheet(writer, table, rows))
    return sheets, left_out


def _name_types(sheets: list[Sheet], names: Names) -> None:
    entities: list[Entity] = [sheet.entity for sheet in sheets if sheet.entity]
    entities += [r.entity for sheet in sheets for r in (sheet.key, *sheet.references) if r]
    seen = set()
    for entity in dict.fromkeys(entities):
        if entity.noun in seen and entity.sheet and entity.sheet.table.schema:
            entity.noun = (*words(entity.sheet.table.schema), *entity.noun)
        seen.add(entity.noun)
        entity.type = names.type(entity.noun)


def _role(sheet: Sheet) -> str:
    if not sheet.key:
        return f"{'a link of' if len(sheet.references) > 1 else 'about a'} " + " and ".join(
            reference.entity.type for reference in sheet.references
        )
    key = ", ".join(field.name for field in sheet.key.fields) or "its number"
    return f"{'one' if sheet.entity else 'more about one'} {sheet.key.entity.type}, known by {key}"


def _section_text(section: Section, views: list[View]) -> str:
    sheet = section.sheet
    lines = [text.comment(f"==== {sheet.table.full_name}: {sheet.rows:,} rows, each {_role(sheet)} ====")]
    lines += [text.domain(sheet)] if sheet.entity else []
    lines += [text.statement(sheet.writer, view) for view in views]
    omitted = "\n".join(
        text.comment(f"Left out: {field.name} ({reason}).") for field, reason in section.left_out
    )
    return "\n\n".join(filter(None, (*lines, omitted)))


def _count(writer: Writer, view: View) -> DraftPredicate:
    """Run a view at the source, for how many atoms it makes true and whether its last argument is single."""
    names = [f"a{index}" for index in range(len(view.arguments))]
    values = [f"{sql} AS {name}" for (sql, _), name in zip(view.arguments, names, strict=True)]
    conditions = [f"{name} IS NOT NULL" for name in names]
    if view.truth:
        values.append(f"{view.truth} AS holds")
        conditions.append("holds")
    atoms = (
        f"SELECT DISTINCT {', '.join(names)} FROM (SELECT {', '.join(values)} FROM {view.rest}) AS a "
        f"WHERE {' AND '.join(conditions)}"
    )
    groups = f" GROUP BY {', '.join(names[:-1])}" if view.single else ""
    [(facts, most)] = writer.fetch(
        f"SELECT SUM(n), MAX(n) FROM (SELECT COUNT(*) AS n FROM ({atoms}) AS b{groups}) AS c"
    )
    types = tuple(type_ for _, type_ in view.arguments)
    columns = tuple(dict.fromkeys(field.full_name for field in view.fields))
    return DraftPredicate(
        view.name, types, int(facts or 0), columns, view.kind, view.single and (most or 0) <= 1
    )
