"""The domains of the working copy, once a model has added its constants to every world."""

from collections.abc import Sequence

from sqlglot import exp

from sqlmln.sources import trees
from sqlmln.sources.dictionary import Dictionary, no_constants, unnested
from sqlmln.sources.encode import Contents, no_facts
from sqlmln.sources.trees import column, named, select
from sqlmln.sources.workspace import Workspace
from sqlmln.sql.evidence import WORLD, Relation


class Domains:
    """Makes each distinct domain once, because plans are cached by the identity of their relations."""

    def __init__(self, space: Workspace, contents: Contents) -> None:
        self._space, self._contents = space, contents
        self._everywhere: dict[str, dict[int, bool]] = {}
        self._grown: dict[tuple[str, tuple[int, ...]], Relation] = {}
        self._sizes: dict[Relation, list[int]] = {}

    def dictionary(self, type_name: str) -> Dictionary:
        """A type's dictionary. One that only a model knows starts empty."""
        contents = self._contents
        if type_name not in contents.dictionaries:
            contents.dictionaries[type_name] = Dictionary(self._space, type_name, no_constants(), "VARCHAR")
            contents.domains[type_name] = no_facts(type_name, [type_name], contents.has_worlds, self._space)
        return contents.dictionaries[type_name]

    def missing(self, type_name: str, constants: Sequence[str]) -> tuple[int, ...]:
        """The codes of those constants that some world lacks."""
        dictionary = self.dictionary(type_name)
        codes = sorted(set(dictionary.codes(constants)))
        if not self._contents.has_worlds:
            return tuple(code for code in codes if code >= dictionary.size)
        everywhere = self._everywhere.setdefault(type_name, {})
        if unchecked := [code for code in codes if code not in everywhere]:
            domain = self._contents.domains[type_name]
            asked = column(domain.columns[0]).isin(query=_codes(unchecked, "code"))
            counts = select([*domain.columns, trees.count()], domain.source, [asked], group=domain.columns)
            worlds = dict(self._space.fetch(counts))
            everywhere.update({code: worlds.get(code) == len(self._contents.worlds) for code in unchecked})
        return tuple(code for code in codes if not everywhere[code])

    def with_constants(self, type_name: str, constants: Sequence[str]) -> Relation:
        codes, has_worlds = self.missing(type_name, constants), self._contents.has_worlds
        domain = self._contents.domains[type_name]
        if codes and (type_name, codes) not in self._grown:
            columns = (*trees.world_column(has_worlds), *domain.columns)
            added = select(columns, _codes(codes, domain.columns[0]))
            if has_worlds:
                trees.join(added, _codes(range(len(self._contents.worlds)), WORLD), "w", [])
            both = trees.union([select(columns, domain.source), added], distinct=True)
            self._grown[type_name, codes] = self._space.relation(type_name, both, domain.columns, has_worlds)
        return self._grown.get((type_name, codes), domain)

    def sizes(self, domain: Relation) -> list[int]:
        """The size of a domain in each world."""
        if not self._contents.has_worlds:
            return [domain.rows]
        if domain not in self._sizes:
            found = dict(self._space.fetch(select([WORLD, trees.count()], domain.source, group=[WORLD])))
            self._sizes[domain] = [found.get(world, 0) for world in range(len(self._contents.worlds))]
        return self._sizes[domain]


def _codes(codes: Sequence[int], name: str) -> exp.Select:
    return exp.Select(expressions=[named(unnested(codes, "INT"), name)])
