"""Finding each table's key and references: from what is declared, and otherwise from names and values."""

from sqlmln.sources.draft.flags import flag_values
from sqlmln.sources.draft.implicit import add_implicit_entities
from sqlmln.sources.draft.links import add_inferred_links
from sqlmln.sources.draft.names import PLAIN_KEYS, THINGS, Noun, ends_with, is_unnamed, looks_like_key
from sqlmln.sources.draft.outline import Entity, Field, Reference, Sheet
from sqlmln.sources.drivers.words import words

_NEARLY_UNIQUE = 0.8


def find_keys(sheets: list[Sheet]) -> None:
    """Fill in every sheet's `key` and `references`."""
    for sheet in sheets:
        _choose_key(sheet, sheets)
    for sheet in sheets:
        _add_declared_links(sheet, sheets)
    add_inferred_links(sheets)
    add_implicit_entities(sheets)
    _fold_extensions(sheets)
    for sheet in sheets:
        if not sheet.key and not sheet.references:
            sheet.key = Reference((), Entity(sheet.noun, sheet))
        sheet.references.sort(key=lambda reference: sheet.fields.index(reference.fields[0]))


def _choose_key(sheet: Sheet, sheets: list[Sheet]) -> None:
    table = sheet.table
    named_by_others = [
        fields
        for other in sheets
        for key in other.table.foreign_keys
        if _parent(key.schema, key.table, sheets) is sheet and (fields := sheet.find(key.references))
    ]
    declared = sheet.find(table.primary_key)
    if len(declared) > 1 and not named_by_others:
        return  # Its rows relate other things, unless they turn out to refer to nothing.
    if fields := declared or next(iter(named_by_others), ()):
        sheet.key = Reference(fields, Entity(sheet.noun, sheet))
    elif field := _guess_key(sheet, sheets):
        sheet.key = Reference((field,), Entity(_entity_noun(field), sheet), inferred=True)


def _guess_key(sheet: Sheet, sheets: list[Sheet]) -> Field | None:
    foreign = {name for key in sheet.table.foreign_keys for name in key.columns}
    fields = [field for field in sheet.fields if field.name not in foreign and not field.column.problem]
    own = [field for field in fields if _is_named_as_key(field)]
    if not sheet.rows:
        return next(iter(own), None)
    # An export may repeat some rows, so a column with the right name need not be quite unique.
    for field in sorted(own, key=lambda field: not looks_like_key(field.name)):
        if not field.may_be_key or _has_twin(field):
            continue
        if field.sketch.distinct >= _NEARLY_UNIQUE * sheet.rows or field.sketch.distinct == _distinct_rows(
            sheet
        ):
            return field
    if len(sheet.fields) == 1 or sheet.is_bare_pair:
        return None  # A bare list says something of things that other tables name too.
    # pandas writes its index first, with no name.
    is_index = is_unnamed(sheet.fields[0].name) and not is_unnamed(sheet.fields[1].name)
    first = sheet.fields[is_index]
    for field in fields:
        if (field is first or looks_like_key(field.name)) and _could_identify(field):
            others = [other for other in sheets if other is not sheet and ends_with(field.noun, other.noun)]
            if field is first or not (others or looks_like_key(first.name)):
                return field
    return None


def _is_named_as_key(field: Field) -> bool:
    noun = field.sheet.noun
    if field.noun and field.sheet.fields[1:] == [field] and looks_like_key(field.sheet.fields[0].name):
        return False  # friends(user_id, friend_id)
    if looks_like_key(field.name):
        is_bare = not field.noun and (field is field.sheet.fields[0] or field.name.lower().strip("_") == "id")
        is_prefixed = bool(field.noun) and len(field.noun[0]) <= 2 and field.noun[1:] == noun  # p_partkey
        return is_bare or is_prefixed or "".join(field.noun) == "".join(noun)
    initials = ("".join(word[0] for word in noun) + "id",)  # sid, in students
    return field is field.sheet.fields[0] and bool(field.noun) and field.noun in (noun, initials)


def _has_twin(field: Field) -> bool:
    """Whether it is one of a pair, such as person_1 and person_2."""
    return bool(field.noun) and any(
        other is not field
        and other.noun == field.noun
        and looks_like_key(other.name) == looks_like_key(field.name)
        and other.name[:-1] == field.name[:-1]
        for other in field.sheet.fields
    )


def _could_identify(field: Field) -> bool:
    if not field.may_be_key or not field.is_unique or flag_values(field.sketch) or _has_twin(field):
        return False
    if field.sketch.kind == "text" or looks_like_key(field.name):
        return True
    low, high = field.sketch.span
    return bool(high - low < 2 * field.sheet.rows)  # Other whole numbers may be measures that never tie.


def _distinct_rows(sheet: Sheet) -> int:
    columns = ", ".join(
        field.sql for field in sheet.fields if field.kind != "other" and not field.column.problem
    )
    return int(
        sheet.writer.fetch(f"SELECT COUNT(*) FROM (SELECT DISTINCT {columns} FROM {sheet.sql}) AS a")[0][0]
    )


def _entity_noun(key: Field) -> Noun:
    """labels.customer_id holds customers, but customers.id, customers.name and customers.cust_no do too."""
    noun, table = key.noun, key.sheet.noun
    if (
        not noun
        or noun[-1] in PLAIN_KEYS
        or ends_with(noun, table)
        or "".join(table).startswith("".join(noun)[:3])
    ):
        return noun if noun and table[: len(noun)] == noun else table
    # patients.mrn holds patients, but labels.customer holds customers.
    is_plural = words(key.sheet.table.name)[-1:] != list(table[-1:])
    return table if is_plural and not looks_like_key(key.name) and noun[-1] not in THINGS else noun


def _parent(schema: str | None, name: str, sheets: list[Sheet]) -> Sheet | None:
    found = [
        sheet for sheet in sheets if (sheet.table.schema, sheet.table.name.lower()) == (schema, name.lower())
    ]
    return next((sheet for sheet in found if sheet.table.name == name), next(iter(found), None))


def _add_declared_links(sheet: Sheet, sheets: list[Sheet]) -> None:
    for key in sheet.table.foreign_keys:
        parent, fields = _parent(key.schema, key.table, sheets), sheet.find(key.columns)
        if not parent or not parent.key or not fields:
            continue
        targets = parent.find(key.references) or parent.key.fields
        if len(targets) != len(fields) or any(fields == other.fields for other in sheet.references):
            continue
        if set(targets) == set(parent.key.fields):
            in_order = tuple(fields[targets.index(field)] for field in parent.key.fields)
            sheet.references.append(Reference(in_order, parent.key.entity))
        else:
            sheet.references.append(Reference(fields, parent.key.entity, targets))


def _fold_extensions(sheets: list[Sheet]) -> None:
    """A table whose key refers to another entity says more of that one, and is no entity itself."""
    for sheet in sheets:
        entity = sheet.entity
        link = next((r for r in sheet.references if sheet.key and r.fields == sheet.key.fields), None)
        if not entity or not link:
            continue
        sheet.references.remove(link)
        if link.entity is entity:
            continue
        sheet.key = link
        for other in sheets:
            for reference in (*other.references, *([other.key] if other.key else [])):
                if reference.entity is entity:
                    reference.entity = link.entity
