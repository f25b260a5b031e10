"""Evidence with some facts hidden, or with only some worlds. The domains stay as they are."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache

from sqlglot import exp

from sqlmln.ground.steps import key_names, listed, most_rows, products
from sqlmln.sources import trees
from sqlmln.sources.dictionary import unnested
from sqlmln.sql import estimate
from sqlmln.sql.algebra import ONE, Expression
from sqlmln.sql.evidence import WORLD, Evidence, Facts, Relation
from sqlmln.sql.planner import Planner, atom_variables
from sqlmln.statistics.counter import Counter
from sqlmln.statistics.sharing import shared

Hidden = Mapping[str, Expression]
"""For some predicates, which atoms to hide: `ONE`, or an indicator in `atom_variables` of whole blocks."""


def hide(counter: Counter, hidden: Hidden) -> Counter:
    """A counter to which some atoms are unknown. `AtomTable.stored(counter)` gives back their values."""
    key = hide, counter, tuple(hidden.items())
    return shared(key, lambda: Counter(Planner(hidden_evidence(counter.planner, hidden)), counter.engine))


def keep_worlds(counter: Counter, worlds: Sequence[int]) -> Counter:
    """A counter of only these worlds, given in rising order, which it numbers from 0."""
    evidence = counter.evidence
    if len(worlds) == len(evidence.worlds):
        return counter
    kept = cache(lambda relation: relation and in_worlds(relation, worlds))
    facts = {
        name: Facts(kept(one.true), kept(one.unknown), kept(one.stated))
        for name, one in evidence.facts.items()
    }
    domains = {name: kept(domain) for name, domain in evidence.domains.items()}
    names = tuple(evidence.worlds[world] for world in worlds)
    planner = Planner(replace(evidence, facts=facts, domains=domains, worlds=names))
    return shared((keep_worlds, counter, tuple(worlds)), lambda: Counter(planner, counter.engine))


def in_worlds(relation: Relation, worlds: Sequence[int]) -> Relation:
    """The rows of some of several worlds, which are numbered anew."""
    columns = [trees.column(name, "t") for name in relation.columns]
    rows = trees.select([trees.column(WORLD, "kept")] * (len(worlds) > 1) + columns, relation.source)
    numbers = {"old": map(int, worlds), WORLD: range(len(worlds))}
    kept = exp.Select(expressions=[trees.named(unnested(own, "INT"), name) for name, own in numbers.items()])
    trees.join(rows, kept, "kept", [trees.column("old", "kept").eq(trees.column(WORLD, "t"))])
    return replace(relation, source=rows)


def hidden_evidence(planner: Planner, hidden: Hidden) -> Evidence:
    facts = {name: _hidden_facts(planner, name, which) for name, which in hidden.items()}
    return replace(planner.evidence, facts={**planner.evidence.facts, **facts})


def _hidden_facts(planner: Planner, name: str, hidden: Expression) -> Facts:
    catalogue, evidence = planner.catalogue, planner.evidence
    facts, predicate = evidence.facts[name], evidence.predicates[name]
    atom = atom_variables(predicate)

    def relation(label: str, indicator: Expression) -> Relation:
        joins = products(catalogue, indicator, atom)
        rows = min(most_rows(catalogue, joins), estimate.most_keys(atom, evidence))
        return Relation(label, listed(catalogue, joins, atom).tree(), key_names(len(atom)), rows)

    def shown(whole: Relation) -> Relation:
        return relation(whole.name, catalogue.relation(whole, atom) * (ONE - hidden))

    true = shown(facts.true)
    if facts.stated is None and not predicate.exclusive and hidden != ONE:
        return Facts(
            true, unknown=relation(f"{name}_unknown", ONE - planner.is_known(name, atom) * (ONE - hidden))
        )
    return Facts(true, stated=true if facts.stated in (None, facts.true) else shown(facts.stated or true))
