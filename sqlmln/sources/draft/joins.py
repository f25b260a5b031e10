"""The drafted views that read two tables."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from sqlmln.sources.draft.bins import binned, find_edges
from sqlmln.sources.draft.names import Names, ends_with, qualified, role_words
from sqlmln.sources.draft.outline import Reference, Sheet, View, key_kind, key_sql
from sqlmln.sources.draft.sketch import sketch_numbers

# A table that has far fewer rows than the events is a category of them, and not who they belong to.
_MOST_EVENTS_AN_OWNER = 100


def child_counts(sheet: Sheet, children: list[tuple[Sheet, Reference]], names: Names) -> Iterator[View]:
    """Bins of how many rows refer to each entity of `sheet`, none included."""
    key, writer = sheet.key, sheet.writer
    assert key
    ways, owner = Counter(child for child, _ in children), key.entity.noun
    for child, reference in children:
        if not sheet.rows or len(child.fields) == 1 or child.table.is_view > sheet.table.is_view:
            continue
        own, column = key_sql(key, sheet, "p."), reference.fields[0].name
        left, right = writer.comparable(own, key_kind(key), key_sql(reference, child), key_kind(reference))
        counts = f"SELECT {right} AS k, COUNT(*) AS n FROM {child.sql} GROUP BY 1"
        rest = f"{sheet.sql} AS p\n    LEFT JOIN ({counts}) AS c ON c.k = {left}"
        sketch = sketch_numbers(writer, rest, "COALESCE(c.n, 0)")
        if not (edges := find_edges(sketch)):
            continue
        what = child.noun if child is not sheet else ()
        if ways[child] > 1 or child is sheet:
            what = (*what, "as", *(role_words(column) or ("member",)))
        elif ends_with(what[1:], owner):
            what = what[: -len(owner)]
        noun = (*qualified(owner, what), "count")
        value = binned(writer, replace(sketch, value="c.n"), edges, null_is_least=True)
        arguments = [(own, key.entity.type), (value, names.type(noun))]
        note = f"How many rows of {child.table.full_name} have it as {column}"
        yield View(names.predicate(noun), "count", arguments, rest, reference.fields, note=note, single=True)


def through_events(sheet: Sheet, names: Names) -> Iterator[View]:
    """Who bought what: from the lines of `sheet`, through their dated order, to its customer."""
    if len(sheet.references) != 2:
        return
    for up, item in (sheet.references, sheet.references[::-1]):
        event = up.entity.sheet
        if not event or not event.key or not any(f.kind in ("date", "timestamp") for f in event.fields):
            continue
        owner = next((r for r in event.references if r.entity not in (up.entity, item.entity)), None)
        if not owner or not owner.entity.sheet or item.entity is up.entity:
            continue
        if not event.rows / _MOST_EVENTS_AN_OWNER <= owner.entity.sheet.rows <= event.rows:
            continue
        on = sheet.writer.comparable(
            key_sql(event.key, event, "e."), key_kind(event.key), key_sql(up, sheet, "l."), key_kind(up)
        )
        arguments = [
            (key_sql(owner, event, "e."), owner.entity.type),
            (key_sql(item, sheet, "l."), item.entity.type),
        ]
        name = names.predicate((*owner.entity.noun, *event.noun, *item.entity.noun))
        rest = f"{sheet.sql} AS l JOIN {event.sql} AS e ON {' = '.join(on)}"
        fields = owner.fields + up.fields + item.fields
        yield View(name, "relation", arguments, rest, fields, note=f"Joined through {event.table.full_name}")
