"""Entities that no table lists: the users of ratings.csv, the people of friends.csv and smokes.csv."""

import re
from collections import Counter

from sqlmln.sources.draft.flags import flag_values
from sqlmln.sources.draft.names import GROUPS, Noun, looks_like_key, vocabulary
from sqlmln.sources.draft.outline import Entity, Field, Reference, Sheet
from sqlmln.sources.draft.overlap import shares_found
from sqlmln.sources.drivers.words import words

_NARROW = 3
_ENDS = vocabulary("from to source target src dst citing cited follower followee parent child a b x y")


def add_implicit_entities(sheets: list[Sheet]) -> None:
    """Group the columns that hold the same things, and make an entity of each group."""
    fields = [field for sheet in sheets for field in sheet.free_fields if _may_name_things(field)]
    # The key of a table that was found by its values alone may be one more list of the same things.
    keys = [
        key
        for sheet in sheets
        if sheet.key and sheet.key.inferred and (key := sheet.key.fields[0]).sheet.rows
        if not any(key in reference.fields for reference in sheet.references)
    ]
    for group in _groups(fields, keys):
        owner = max((field for field in group if field in keys), key=lambda key: key.sheet.rows, default=None)
        members = [field for field in group if field is not owner]
        if not members or (len(group) == 1 and not _stands_alone(group[0])):
            continue
        entity = owner.sheet.key.entity if owner and owner.sheet.key else Entity(_noun(group))
        for field in members:
            field.sheet.references.append(Reference((field,), entity, inferred=True))
    for sheet in sheets:
        if (
            not sheet.key
            and not sheet.references
            and len(declared := sheet.find(sheet.table.primary_key)) > 1
        ):
            sheet.key = Reference(declared, Entity(sheet.noun, sheet))


def _is_relation(sheet: Sheet) -> bool:
    return not sheet.key and len(sheet.fields) <= _NARROW


def _is_id(field: Field) -> bool:
    if len(field.noun) == 1 and field.noun[0] in GROUPS and words(field.name) == list(field.noun):
        return True
    return looks_like_key(field.name) and any(word.endswith(("id", "key")) for word in words(field.name))


def _may_name_things(field: Field) -> bool:
    # A postal code or an account number beside a key describes that entity, and is no entity itself.
    is_key = _is_id(field) or (looks_like_key(field.name) and not field.sheet.key)
    if not (is_key and field.noun) and not _is_relation(field.sheet):
        return False
    return field.may_be_key and (looks_like_key(field.name) or not flag_values(field.sketch))


def _groups(fields: list[Field], keys: list[Field]) -> list[list[Field]]:
    group = {field: [field] for field in (*fields, *keys)}
    for target in group if fields else ():
        others = [field for field in fields if group[field] is not group[target]]
        texts = [
            f
            for f in others
            if _is_bare(f) and _is_bare(target) and f.sketch.kind == target.sketch.kind == "text"
        ]
        shares = shares_found(texts, target)
        for field in others:
            if group[field] is not group[target] and (
                _named_alike(field, target) or shares.get(field, 0) >= 0.5
            ):
                merged = group[target] + group[field]
                group.update(dict.fromkeys(merged, merged))
    return list({id(members): members for members in group.values()}.values())


def _is_bare(field: Field) -> bool:
    """Whether its table gives no better sign of what it holds than the values themselves."""
    return _is_relation(field.sheet) or bool(field.sheet.key and field in field.sheet.key.fields)


def _named_alike(field: Field, other: Field) -> bool:
    if field.sheet is other.sheet and field.noun and other.noun and {field.noun[0], other.noun[0]} <= _ENDS:
        return field.noun[1:] == other.noun[1:]
    if not field.noun or field.noun != other.noun:
        return False
    # Two columns named `count` or `status` are not for that the same things. Each must open a relation.
    return (
        field.sheet is other.sheet
        or all(looks_like_key(f.name) for f in (field, other))
        or any(_is_bare(f) and f is f.sheet.fields[0] for f in (field, other))
    )


def _stands_alone(field: Field) -> bool:
    """Whether a column that no other shares is an entity, rather than an attribute of one."""
    sheet = field.sheet
    if sheet.key:  # A code with many values, which several rows share.
        return _is_id(field) and 50 < field.sketch.distinct <= field.sketch.filled / 2
    if looks_like_key(field.name):
        return _is_id(field) or field is sheet.fields[0]
    # In a table of a few categories and nothing else, each row is a case.
    is_many = field.sketch.distinct > min(50, sheet.rows / 10)
    if field is sheet.fields[0]:
        return len(sheet.fields) == 1 or (is_many and (field.sketch.kind == "text" or len(sheet.fields) == 2))
    return len(sheet.fields) == 2 and field.sketch.kind == "text" and is_many


def _noun(group: list[Field]) -> Noun:
    nouns = [tuple(word for word in field.noun if word not in _ENDS) for field in group]
    if named := Counter(noun for noun in nouns if noun):
        return named.most_common(1)[0][0]
    # Without a header, values such as Person12 may say what they are.
    stems = {re.sub(r"[\W_]*\d+$", "", str(value)) for field in group for value in field.sketch.samples}
    if len(stems) == 1 and (stem := tuple(words(stems.pop()))):
        return stem
    values = [f.sheet.noun for f in group if f is not f.sheet.fields[0] and f.sheet.fields[0] not in group]
    return values[0] if values and len(group) <= 3 else ("thing",)
