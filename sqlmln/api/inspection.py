"""A first look at data: its tables and predicates, and a schema file to start from."""

import re
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace

from sqlmln.errors import InputError, Place
from sqlmln.files import PathLike
from sqlmln.logic.model import Model, Predicate
from sqlmln.logic.parse import read_model
from sqlmln.sources.data import Data
from sqlmln.sources.draft import Draft, DraftPredicate, draft_schema
from sqlmln.sources.drivers import is_evidence_text
from sqlmln.sources.text import EvidenceFile

_FACT = re.compile(r"^ *[!?]? *(`[^`]+`|[^\s(/]+) *\((.*)", re.MULTILINE)
_QUOTED = re.compile(r'"(?:[^"\\]|\\.)*"')


def inspect(
    data: object,
    schema: PathLike | None = None,
    *,
    parameters: Mapping[str, object] | None = None,
    model: PathLike | Sequence[PathLike] | None = None,
) -> Draft:
    """Draft a schema file for a database, a folder of files, or frames.

    Where the predicates are already given, by `schema`, by `model` files, or because `data` is evidence
    text or a loaded file, they are listed with their facts instead.
    """
    with closing(Data([data], schema, parameters)) as original:
        opened = original
        declared = read_model(model, known=opened.predicates()) if model else Model()
        if declared.schema and not schema:
            opened = opened.with_schema(declared.schema)
        given = dict(declared.predicates)
        if not given and not schema and is_evidence_text(data):
            given = _undeclared(EvidenceFile(str(data)))
            if not given:
                raise InputError(
                    "holds no tables and no facts. If it is CSV, end its name in .csv.", Place(str(data))
                )
        elif not given and not schema and not opened.predicates():
            return replace(draft_schema(opened.source), inputs=(data,))
        store = opened.store(given)
        facts = store.evidence(declared).facts
        predicates = []
        for name, predicate in store.predicates.items():
            rows = facts[name].true.rows
            is_block = predicate.exclusive == (len(predicate.types) - 1,)
            predicates.append(
                DraftPredicate(name, predicate.types, rows, store.columns(name), None, is_block)
            )
        return Draft(store.schema_text, tuple(predicates), inputs=(data, schema))


def _undeclared(file: EvidenceFile) -> dict[str, Predicate]:
    """The predicates of evidence text. It gives no types, so every argument is a `thing`."""
    first_facts: dict[str, str] = {}
    for fact in _FACT.finditer(file.text()):
        first_facts.setdefault(fact[1].strip("`"), fact[2])
    arities = {name: _QUOTED.sub("", rest).split(")")[0].count(",") + 1 for name, rest in first_facts.items()}
    return {name: Predicate(name, ("thing",) * arity) for name, arity in arities.items()}
