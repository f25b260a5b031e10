"""The sizes and the faults of relations that stay in their source, in few statements."""

from collections.abc import Sequence
from dataclasses import replace

from sqlglot import exp

from sqlmln.errors import InputError
from sqlmln.logic.model import Predicate
from sqlmln.sources import knowledge, trees
from sqlmln.sources.database import Fetch
from sqlmln.sources.trees import TableOrQuery, column, named, select
from sqlmln.sql.evidence import WORLD, Relation

Fault = tuple[Predicate, str, exp.Query]
"""The atoms of a predicate that are "faulty", "crowded" or "excluded". There should be none."""

_MOST_UNITED = 100  # SQLite allows 500, and Python's stack fewer.


class Census:
    def __init__(self, fetch: Fetch, worlds: Sequence[str]) -> None:
        self._fetch, self._worlds, self._has_worlds = fetch, worlds, len(worlds) > 1
        self.sizes: dict[Relation, list[int]] = {}
        """How many rows each counted relation has in each world."""

    def counted(self, relations: Sequence[Relation], faults: Sequence[Fault] = ()) -> list[Relation]:
        """The relations with their numbers of rows, unless one of the faults is found."""
        sizes = self._count([*(relation.source for relation in relations), *(fault[2] for fault in faults)])
        for fault, found in zip(faults, sizes[len(relations) :], strict=True):
            if any(found):
                raise self._refusal(*fault)
        counted = {replace(one, rows=sum(own)): own for one, own in zip(relations, sizes, strict=False)}
        self.sizes |= counted
        return list(counted)

    def non_integer(self, domain: Relation) -> str | None:
        """One of a domain's text keys that is no integer."""
        text = column(domain.columns[0])
        digits = exp.Trim(this=text.copy(), expression=trees.string("0123456789"), position="TRAILING")
        odd = [digits.isin("", "-").not_(), text.isin("", "-"), text.like("0_%"), text.like("-0%")]
        [(found,)] = self._fetch(select([exp.Min(this=text)], domain.source, [exp.or_(*odd)]))
        return None if found is None else str(found)

    def _count(self, sources: Sequence[TableOrQuery]) -> list[list[int]]:
        world = column(WORLD) if self._has_worlds else trees.number(0)
        counts = [
            select(
                [
                    named(trees.number(index), "relation"),
                    named(world.copy(), WORLD),
                    named(trees.count(), "n"),
                ],
                source,
                group=trees.world_column(self._has_worlds),
            )
            for index, source in enumerate(sources)
        ]
        sizes = [[0] * len(self._worlds) for _ in sources]
        for start in range(0, len(counts), _MOST_UNITED):
            for index, number, size in self._fetch(trees.union(counts[start : start + _MOST_UNITED])):
                sizes[index][number] = size
        return sizes

    def _refusal(self, predicate: Predicate, kind: str, atoms: exp.Query) -> InputError:
        found = [row if self._has_worlds else (0, *row) for row in self._fetch(atoms.limit(2))]
        texts = [
            knowledge.atom_text(predicate.name, list(map(str, row[1 : 1 + len(predicate.types)])))
            for row in found
        ]
        where = knowledge.in_world(self._worlds, found[0][0])
        if kind == "faulty":
            return knowledge.faulty_truth(texts[0], found[0][-1], where)
        return (
            knowledge.two_values(texts, where) if kind == "crowded" else knowledge.no_value(texts[0], where)
        )
