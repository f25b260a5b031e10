"""Checksums that tell one body of evidence from another."""

from sqlglot import exp

from sqlmln.sql.evidence import WORLD, Relation
from sqlmln.sql.join import integer, literal
from sqlmln.sql.plan import Plan
from sqlmln.statistics.counter import Counter

_PRIME, _BASE = 2_147_483_629, 1_000_003


def fingerprint_evidence(counter: Counter) -> str:
    """Text that changes when a fact does, whatever the kind of source. Inside a server it has only sizes."""
    evidence = counter.evidence
    relations: dict[str, Relation] = {}
    for name, facts in sorted(evidence.facts.items()):
        kinds = {"true": facts.true, "unknown": facts.unknown, "stated": facts.stated}
        relations |= {f"{name} {kind}": relation for kind, relation in kinds.items() if relation}
    sizes = [(name, relation.rows) for name, relation in relations.items()]
    if evidence.dictionaries is None:
        return repr(sizes)

    def checksum(relation: Relation, mark: exp.Expr) -> Plan:
        table = counter.catalogue.relation(relation, ()).table
        return Plan(exp.select(exp.Sum(this=mark)).from_(table.reference()), (table,), wide=True)

    world = [WORLD] * evidence.has_worlds
    plans = [checksum(relation, _mixed([*world, *relation.columns])) for relation in relations.values()]
    for _, names in sorted(evidence.dictionaries.items()):
        text = exp.column(names.columns[1], quoted=True)
        plans.append(checksum(names, exp.Anonymous(this="md5_number_lower", expressions=[text])))
    return repr([sizes, [column[0] for (column,) in counter.engine.run(plans)]])


def _mixed(columns: list[str]) -> exp.Expr:
    """A number for a row of codes, by arithmetic that no release of DuckDB will change."""
    mark: exp.Expr = integer(literal(1), 0)
    for name in columns:
        mark = (mark * _BASE + exp.column(name, quoted=True)) % _PRIME
    return (mark * mark % _PRIME) * mark % _PRIME
