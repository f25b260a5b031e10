"""Inferring foreign keys. Small integers lie inside every range of keys, so they need a name's support."""

from sqlmln.sources.draft.flags import flag_values
from sqlmln.sources.draft.names import (
    PEOPLE,
    PLAIN_KEYS,
    STAFF,
    ends_with,
    is_unnamed,
    looks_like_key,
    vocabulary,
)
from sqlmln.sources.draft.outline import Field, Reference, Sheet
from sqlmln.sources.draft.overlap import shares_found
from sqlmln.sources.drivers.words import singular, words

# Names that point at a row of the same table, at people, and at either end of a link.
_SELF_ROLES = vocabulary(
    "parent manager mgr boss supervisor report referrer referred inviter invited mentor advisor adviser "
    "spouse mother father partner previous prev next reply"
)
_STAFF_ROLES = vocabulary("rep agent manager mgr assignee assigned handler salesperson head lead approver")
_PERSON_ROLES = (
    _SELF_ROLES
    | _STAFF_ROLES
    | vocabulary(
        "by owner author creator buyer seller sender recipient receiver payer payee friend follower followee "
        "followed reviewer host guest"
    )
)
_END_ROLES = vocabulary("from to source target src dst origin destination dest citing cited home away child")

_NAMED, _ROLE, _HINTED, _UNNAMED = 3, 2, 1, 0
_Score = tuple[float, ...]


def add_inferred_links(sheets: list[Sheet]) -> None:
    """Give each column that has no declared reference the best one that its name and values support."""
    # Where foreign keys are declared, a column without one most likely has none.
    least = _NAMED if any(sheet.references for sheet in sheets) else _UNNAMED
    fields = [
        field
        for sheet in sheets
        for field in sheet.fields
        if not any(field in reference.fields for reference in sheet.references)
    ]
    best: dict[Field, tuple[_Score, Reference]] = {}
    for parent in sheets:
        if not parent.key or len(parent.key.fields) != 1:
            continue
        [key] = parent.key.fields
        signs = {field: _name_sign(field, parent, key) for field in fields if field is not key}
        candidates = [f for f, sign in signs.items() if sign >= least and _is_plausible(f, parent, key, sign)]
        named = [field for field in candidates if signs[field] == _NAMED]
        others = [
            f for f in parent.free_fields if named and f.kind == "text" and f.may_be_key and f.is_unique
        ]
        for target in (key, *others):
            asked = candidates if target is key else [field for field in named if field.sheet is not parent]
            for field, share in shares_found(asked, target).items():
                score = _score(field, parent, target, signs[field], share)
                if score and (field not in best or score > best[field][0]):
                    through = () if target is key else (target,)
                    best[field] = score, Reference((field,), parent.key.entity, through, inferred=True)
    for field, (_, reference) in best.items():
        field.sheet.references.append(reference)


def _name_sign(field: Field, parent: Sheet, key: Field) -> int:
    assert parent.key
    noun, own = parent.key.entity.noun, {singular(word) for word in words(field.name)}
    if field.sheet is parent and field.noun == parent.noun and own & _PERSON_ROLES:
        return _UNNAMED  # friends.friend_id is a person, and no row of friends.
    if any(
        ends_with(field.noun, name)
        for name in (noun, parent.noun, () if set(key.noun) <= PLAIN_KEYS else key.noun)
    ):
        return _NAMED
    if looks_like_key(field.name) and (ends_with(noun, field.noun) or _abbreviates(field, noun)):
        return _NAMED if ends_with(noun, field.noun) or len(field.noun[-1]) > 2 else _ROLE
    if (own & _SELF_ROLES and _is_about(field.sheet, parent)) or (own & _PERSON_ROLES and set(noun) & PEOPLE):
        # manager_id and reports_to, but not reports or agent_rating.
        last = words(field.name)[-1]
        if looks_like_key(field.name) or last in _PERSON_ROLES | _END_ROLES:
            return _ROLE
    is_end = bool(own) and own <= _END_ROLES | {"a", "b", "1", "2", *noun}
    return _HINTED if looks_like_key(field.name) or is_end or is_unnamed(field.name) else _UNNAMED


def _abbreviates(field: Field, noun: tuple[str, ...]) -> bool:
    """cust_id, dept_no, uid."""
    if not field.noun or not noun:
        return False
    short, letters = field.noun[-1], iter(noun[-1])
    return (
        len(short) <= 4
        and short[0] == noun[-1][0]
        and short[:2] == noun[-1][: len(short[:2])]
        and all(letter in letters for letter in short)
    )


def _is_about(sheet: Sheet, parent: Sheet) -> bool:
    return sheet is parent or (
        (not sheet.key or sheet.key.inferred or bool(sheet.references))
        and any(ends_with(field.noun, parent.noun) for field in sheet.fields[:1])
    )


def _is_key(field: Field) -> bool:
    return bool(field.sheet.key and field in field.sheet.key.fields)


def _is_plausible(field: Field, parent: Sheet, key: Field, sign: int) -> bool:
    """What can be ruled out without asking the parent."""
    if not field.sheet.rows:
        return sign == _NAMED and not _is_key(field) and looks_like_key(field.name)
    if not field.may_be_key or (
        sign < _NAMED and not looks_like_key(field.name) and flag_values(field.sketch)
    ):
        return False
    if _is_key(field):
        # Of two tables with the same keys, the one named for them, or else the larger, lists the entity.
        def rank(f: Field) -> tuple[bool, int, int, str]:
            is_own = not f.noun or ends_with(f.noun, f.sheet.noun)
            return is_own, f.sheet.rows, len(f.sheet.fields), f.sheet.table.full_name

        is_alike = sign == _NAMED or field.sketch.kind == "text" or is_unnamed(field.name)
        return is_alike and rank(field) < rank(key)
    return sign == _NAMED or field.sketch.distinct <= 1.25 * parent.rows


def _score(field: Field, parent: Sheet, target: Field, sign: int, share: float) -> _Score | None:
    """How well `field` fits as a reference to `target`, or None if it does not."""
    assert parent.key
    sketch, noun = field.sketch, parent.key.entity.noun
    coverage = min(1.0, sketch.distinct / max(1, parent.rows))
    if sign == _NAMED:
        is_empty = not field.sheet.rows or not parent.rows
        is_firm = looks_like_key(field.name) and field.noun in (noun, parent.noun)
        # A count such as `orders` lies among the keys of orders, but covers few of them.
        is_count = sketch.kind == "integer" and not looks_like_key(field.name) and _is_amount(field)
        fits = (is_empty and is_firm) or (share >= (0.05 if is_firm else 0.5) and not is_count)
        exact = field.noun in (noun, parent.noun)
        return (
            (sign, exact, len(noun), share, parent.table.schema == field.sheet.table.schema, parent.rows)
            if fits
            else None
        )
    if share < 0.8:
        return None
    if sign == _ROLE:
        is_staff = bool(set(words(field.name)) & _STAFF_ROLES and set(noun) & STAFF)
        is_self = bool({singular(word) for word in words(field.name)} & _SELF_ROLES) and _is_about(
            field.sheet, parent
        )
        is_covered = coverage >= 0.8 and sketch.distinct >= 10
        return sign, is_covered, is_self, is_staff, share, coverage
    if (
        sketch.kind == "text"
        and not sketch.stray_text
        and not all(value.isdigit() for value in sketch.samples)
    ):
        return (sign, share, coverage, parent.rows) if sketch.distinct > 1 else None
    if target.sketch.kind != "integer" or sketch.kind != "integer":
        return (
            (sign, share, coverage, parent.rows)
            if sign == _HINTED and share > 0.95 and coverage > 0.5
            else None
        )
    (low, high), (least, most) = target.sketch.span, sketch.span
    # Keys far from zero or far apart are not met by chance. Others must be used from end to end.
    is_telling = (low >= 1000 or high - low > 10 * parent.rows) and sketch.distinct > 2
    reach = (most - least + 1) / (high - low + 1)
    if sign == _HINTED:
        fits = is_telling or (0.8 <= reach <= 1.1 and (sketch.distinct >= 10 or not field.sheet.key))
    else:
        fits = (is_telling and coverage > 0.2) or (
            not field.sheet.key and 0.9 <= reach <= 1.02 and coverage > 0.3 and sketch.distinct >= 20
        )
    return (sign, share, -abs(1 - reach), coverage) if fits else None


def _is_amount(field: Field) -> bool:
    last = words(field.name)[-1]
    return singular(last) != last or bool(set(words(field.name)) & vocabulary("n num number total count per"))
