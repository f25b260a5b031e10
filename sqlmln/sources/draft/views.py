"""The views that one table gives."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations, islice

from sqlmln.sources.draft.attributes import Attribute, read_attribute
from sqlmln.sources.draft.joins import child_counts, through_events
from sqlmln.sources.draft.names import Names, Noun, flag_words, is_unnamed, qualified, role_words
from sqlmln.sources.draft.outline import Field, Reference, Sheet, View, key_sql
from sqlmln.sources.drivers.words import words

_MOST_ARGUMENTS = 3
_MOST_PAIRS = 6


@dataclass
class Section:
    """Drafts one table's views. A view that takes the table's name comes last, so that it hides nothing."""

    sheet: Sheet
    sheets: list[Sheet]
    names: Names
    left_out: list[tuple[Field, str]] = field(default_factory=list)

    def views(self) -> list[View]:
        sheet, key = self.sheet, self.sheet.key
        attributes = {f: read_attribute(f) for f in sheet.free_fields}
        usable = {f: attribute for f, attribute in attributes.items() if isinstance(attribute, Attribute)}
        self.left_out = [(f, reason) for f, reason in attributes.items() if isinstance(reason, str)]
        is_leaf = not key or (sheet.entity is not None and not self._children())
        if key and is_leaf and len(sheet.references) == 2 and not usable:
            # A link table with an id of its own is still only a link.
            self.left_out += [(f, "it numbers the rows") for f in key.fields]
            key = sheet.key = None

        subjects = [key] if key else sheet.references[: _MOST_ARGUMENTS - 1]
        views = [self._link(key, reference) for reference in sheet.references] if key else []
        is_unique = self._is_unique(subjects) if usable else True
        if not key and not is_unique and len(sheet.references) > 2:
            subjects = subjects[:1]
        views += [self._attribute(subjects, f, attribute, is_unique) for f, attribute in usable.items()]
        views += (
            child_counts(sheet, self._children(), self.names) if sheet.entity and key and key.fields else []
        )
        views += (*self._pairs(), *through_events(sheet, self.names)) if is_leaf else []
        return views + list(self._relations(has_others=bool(views)))

    def _arguments(self, references: Sequence[Reference]) -> list[tuple[str, str]]:
        return [(key_sql(reference, self.sheet), reference.entity.type) for reference in references]

    def _own_name(self, is_last: bool) -> str:
        """The table's name, if a view may take it: the last view that reads the table may."""
        name = self.sheet.table.name
        return name if is_last and sum(s.table.name.lower() == name.lower() for s in self.sheets) == 1 else ""

    def _children(self) -> list[tuple[Sheet, Reference]]:
        entity = self.sheet.entity
        return [(child, r) for child in self.sheets for r in child.references if r.entity is entity]

    def _own_words(self, field: Field) -> Noun:
        if self.sheet.is_bare_pair:
            return tuple(words(self.sheet.table.name))
        return tuple(words(field.name)) or ("value",)

    def _role(self, reference: Reference) -> Noun:
        first = reference.fields[0]
        if len(reference.fields) > 1 or is_unnamed(first.name):
            return reference.entity.noun
        return role_words(first.name) or reference.entity.noun

    def _link(self, key: Reference, reference: Reference) -> View:
        owner, role = key.entity.noun, self._role(reference)
        name = self.names.predicate(
            qualified(owner, role), qualified(self.sheet.noun, role), (*owner, "has", *role)
        )
        note = (
            "A guess: no foreign key is declared"
            if reference.inferred and self.sheet.table.primary_key
            else ""
        )
        arguments = self._arguments([key, reference])
        return View(name, "link", arguments, self.sheet.sql, reference.fields, note=note, single=True)

    def _is_unique(self, subjects: list[Reference]) -> bool:
        sheet, fields = self.sheet, [f for subject in subjects for f in subject.fields]
        if not fields or {f.name for f in fields} == set(sheet.table.primary_key):
            return True
        if len(fields) == 1:
            return fields[0].sketch.distinct == fields[0].sketch.filled
        columns = ", ".join(f.sql for f in fields)
        return not sheet.writer.fetch(
            f"SELECT 1 FROM {sheet.sql} GROUP BY {columns} HAVING COUNT(*) > 1 LIMIT 1"
        )

    def _attribute(
        self, subjects: list[Reference], field: Field, attribute: Attribute, is_unique: bool
    ) -> View:
        sheet, arguments = self.sheet, self._arguments(subjects)
        is_state = sheet.key is not None or (is_unique and len(subjects) == 1)
        owner = subjects[0].entity.noun if is_state else sheet.noun
        noun = qualified(owner, self._own_words(field))
        if noun == owner * 2:  # the rating of ratings
            noun = (*owner, "value")
        if attribute.kind != "flag":
            own = self._own_words(field)
            choices = [own] if sheet.is_bare_pair else [noun, qualified(sheet.noun, own)]
            name = self.names.predicate(*choices, (*noun, "value"), table=self._own_name(sheet.is_bare_pair))
            arguments.append((attribute.sql, self.names.type(noun)))
            return View(
                name, attribute.kind, arguments, sheet.sql, [field], note=attribute.note, single=is_unique
            )

        own = flag_words(field.name) if not is_unnamed(field.name) else self._own_words(field)
        uses = sum(flag_words(f.name) == own for other in self.sheets for f in other.fields)
        short = [own] if is_state and uses <= 1 and len("".join(own)) > 1 else []
        is_only = is_state and not sheet.entity and len(sheet.fields) == 2
        name = self.names.predicate(*short, qualified(owner, own), table=self._own_name(is_only))
        if is_unique:
            return View(name, "flag", arguments, sheet.sql, [field], attribute.sql, attribute.note)
        if is_state:  # Repeated rows may disagree.
            truth = f"MAX(CAST({attribute.sql} AS INTEGER)) = 1"
            return View(name, "flag", arguments, f"{sheet.sql} GROUP BY 1", [field], truth, attribute.note)
        rest = f"{sheet.sql} WHERE {attribute.sql}"
        return View(name, "flag", arguments, rest, [field], note="True if any of the rows says so")

    def _pairs(self) -> Iterator[View]:
        """Relations that pass over the row itself, so that a rule needs fewer literals."""
        sheet = self.sheet
        if not sheet.key and len(sheet.references) <= _MOST_ARGUMENTS:
            return
        note = f"They share a row of {sheet.table.full_name}"
        for one, other in islice(combinations(sheet.references, 2), _MOST_PAIRS):
            name = self.names.predicate(qualified(sheet.noun, (*self._role(one), *self._role(other))))
            arguments = self._arguments([one, other])
            yield View(name, "relation", arguments, sheet.sql, one.fields + other.fields, note=note)

    def _relations(self, has_others: bool) -> Iterator[View]:
        """That the table has a row for these things."""
        sheet = self.sheet
        references = [sheet.key] if sheet.key else sheet.references
        if sheet.entity or len(references) > _MOST_ARGUMENTS or (len(references) == 1 and has_others):
            return
        own = tuple(words(sheet.table.name))
        schema = tuple(words(sheet.table.schema or "has"))
        name = self.names.predicate(own, (*schema, *own), table=self._own_name(True))
        fields = [f for reference in references for f in reference.fields]
        yield View(name, "relation", self._arguments(references), sheet.sql, fields)
