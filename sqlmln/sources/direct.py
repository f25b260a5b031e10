"""Evidence as SELECTs over the user's own tables, with no fact fetched."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from sqlglot import exp

from sqlmln.logic.formula import Constant
from sqlmln.logic.model import Model, Predicate
from sqlmln.sources import knowledge, trees
from sqlmln.sources.census import Census
from sqlmln.sources.database import Raw, interpret
from sqlmln.sources.keys import INTEGER_TYPES, is_integer
from sqlmln.sources.knowledge import Stated
from sqlmln.sources.rows import Keep, Rows, atoms, members, with_truth
from sqlmln.sources.trees import column, named, select
from sqlmln.sources.views import Mapped, Views
from sqlmln.sql.evidence import Evidence, Facts, Relation

_UNUSED_KEY = 1 - 2**63


def raw_in_place(views: Views, mapped: Mapped) -> Raw:
    """A view's rows, as a SELECT in the source's dialect."""
    source, described = views.source, views.describe(mapped.view)
    names = trees.distinct_names(name for name, _ in described)
    query = trees.renamed(source.bound(mapped.view.query, views.parameters), names, source.dialect)
    return Raw(mapped, query, [(name, own) for name, (_, own) in zip(names, described, strict=True)])


class InPlace:
    """Make it inside a snapshot of the source.

    `keep` may set each relation aside in the source. Keys are text, except in those of `may_be_integers`
    whose columns are all integers.
    """

    def __init__(
        self,
        views: Views,
        predicates: Mapping[str, Predicate],
        keep: Keep = lambda query: query,
        may_be_integers: Collection[str] = (),
    ) -> None:
        self.predicates, self._keep, self._source = predicates, keep, views.source
        selection, source = views.select(predicates), views.source
        statements = {name: raw_in_place(views, mapped) for name, mapped in selection.predicates.items()}
        domains = [raw_in_place(views, mapped) for mapped in selection.domains]
        self.key_types: dict[str, set[str]] = {}
        """For each type, the DuckDB types of its columns."""
        for name, own in (pair for raw in (*statements.values(), *domains) for pair in raw.key_types()):
            self.key_types.setdefault(name, set()).add(own)
        self.integers = frozenset(
            name for name, own in self.key_types.items() if name in may_be_integers and own <= INTEGER_TYPES
        )
        self._reading, self.world_table = interpret(
            {name: raw.rows(source.dialect, self.integers) for name, raw in statements.items()},
            [raw.rows(source.dialect, self.integers) for raw in domains],
            keep,
            source.fetch,
            source.name,
            count=lambda rows: source.fetch(select([trees.count()], rows))[0][0],
        )
        self.worlds, self.notes = self._reading.worlds, [*selection.notes, *self._reading.notes]
        self._census = Census(source.fetch, self.worlds)
        self._domains: dict[tuple[str, frozenset[str]], Relation] = {}
        self._evidence: dict[object, Evidence] = {}
        self._strangers: dict[str, int] = {}
        self._read()

    def evidence(self, model: Model, open_world: Collection[str] = ()) -> Evidence:
        """The facts, with the model's constants in the domains of every world."""
        knowledge.check_open_world(open_world, self.predicates)
        constants = model.constants()
        types = [name for predicate in self.predicates.values() for name in predicate.types]
        domains = {name: self.domain(name, constants.get(name, ())) for name in (*types, *constants)}
        knowledge.check_ordered_types(model, self._non_integer)
        signature = (*domains.values(), frozenset(open_world))
        if signature not in self._evidence:
            facts = {name: self._facts(one, domains, open_world) for name, one in self.predicates.items()}
            self._evidence[signature] = Evidence(self.predicates, facts, domains, self.worlds, self._key)
        return self._evidence[signature]

    def domain(self, type_name: str, constants: Sequence[str] = ()) -> Relation:
        """A type's constants in the data, and these too."""
        key = type_name, frozenset(constants)
        if key not in self._domains:
            own = self.domain(type_name) if constants else self._members(type_name, ())
            wider = self._with(own, constants) if constants else own
            (wider,) = self._census.counted([wider])
            self._domains[key] = own if constants and wider.rows == own.rows else wider
        return self._domains[key]

    def _read(self) -> None:
        distinct = {
            name: replace(rows, source=self._keep(atoms(rows)))
            for name, rows in self._reading.statements.items()
        }
        stated = {name: self._stated(one, distinct.get(name)) for name, one in self.predicates.items()}
        types = dict.fromkeys(name for predicate in self.predicates.values() for name in predicate.types)
        domains = [self._members(name, [*distinct.values()]) for name in types]
        faults = [
            (self.predicates[name], "faulty", with_truth(rows.source, rows.atom_columns, "faulty"))
            for name, rows in distinct.items()
            if rows.has_truth
        ] + [
            (one, "crowded", knowledge.crowded_blocks(one, stated[name][0], len(self.worlds) > 1))
            for name, one in self.predicates.items()
            if one.exclusive
        ]
        relations = list(dict.fromkeys([*domains, *(part for pair in stated.values() for part in pair)]))
        counted = dict(zip(relations, self._census.counted(relations, faults), strict=True))
        self._domains |= {(domain.name, frozenset()): counted[domain] for domain in domains}
        self.stated: dict[str, Stated] = {}
        for name, pair in stated.items():
            true, known = (counted[part] for part in pair)
            is_open = name in self._reading.open
            self.stated[name] = Stated(true, known if known.rows > true.rows else true, open=is_open)

    def _stated(self, predicate: Predicate, rows: Rows | None) -> tuple[Relation, Relation]:
        """The true atoms, and the known. A view with unknown atoms is open, so those need no relation."""
        name, columns = predicate.name, trees.column_names(predicate.types)
        if rows is None or not rows.has_truth:
            true = Relation(name, rows.source if rows else self._empty(predicate.types), columns, 0)
            return true, true
        parts = [self._keep(with_truth(rows.source, rows.atom_columns, which)) for which in ("true", "known")]
        return Relation(name, parts[0], columns, 0), Relation(f"{name}_stated", parts[1], columns, 0)

    def _members(self, type_name: str, statements: Sequence[Rows]) -> Relation:
        local = self._reading.local.get(type_name)
        query = members(
            type_name, [local] if local else [*self._reading.domains.get(type_name, ()), *statements]
        )
        source = self._keep(query) if query else self._empty([type_name])
        return Relation(type_name, source, trees.column_names([type_name]), 0)

    def _with(self, domain: Relation, constants: Sequence[str]) -> Relation:
        (name,), world = domain.columns, trees.world_column(len(self.worlds) > 1)
        listed = trees.constants(constants, name, self.world_table, self._source.dialect)
        if domain.name in self.integers:
            listed = select([*world, named(trees.cast(column(name, "t"), "BIGINT"), name)], listed)
        both = trees.union([select([*world, name], domain.source), listed], distinct=True)
        return replace(domain, source=both)

    def _facts(self, predicate: Predicate, domains: Mapping[str, Relation], opened: Collection[str]) -> Facts:
        stated = self.stated[predicate.name]
        sizes = {name: self._census.sizes[domain] for name, domain in domains.items()}
        knowledge.check_values_exist(predicate, sizes, self.worlds)
        if predicate.exclusive and stated.known is not stated.true:
            excluded = knowledge.excluded_blocks(predicate, stated, domains, len(self.worlds) > 1)
            self._census.counted([], [(predicate, "excluded", excluded)])
        return knowledge.facts_of(predicate, stated, sizes, opened)

    def _key(self, constant: Constant) -> int | str:
        if constant.type not in self.integers:
            return constant.text
        if is_integer(constant.text):
            return int(constant.text)
        return self._strangers.setdefault(constant.text, _UNUSED_KEY + len(self._strangers))

    def _non_integer(self, type_name: str) -> str | None:
        return None if type_name in self.integers else self._census.non_integer(self.domain(type_name))

    def _empty(self, types: Sequence[str]) -> exp.Query:
        kinds = ["BIGINT" if name in self.integers else "TEXT" for name in types]
        world = [(name, "INT") for name in trees.world_column(len(self.worlds) > 1)]
        return trees.no_rows([*world, *zip(trees.column_names(types), kinds, strict=True)])
