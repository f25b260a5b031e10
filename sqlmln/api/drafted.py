"""What a drafted schema knows of the predicates that are asked about."""

from collections.abc import Sequence
from dataclasses import replace

from sqlmln.api.database import Database
from sqlmln.api.inspection import inspect
from sqlmln.logic.model import Model

_MARK = "drafted by `sqlmln inspect`"


def as_query(database: Database, model: Model, query: Sequence[str]) -> tuple[Model, list[str]]:
    """The model with each queried column as a block, and the other predicates read from those columns."""
    if not query or model.schema is None or _MARK not in model.schema:
        return model, []
    draft = inspect(database.inputs[0])
    if not draft.tables or draft.text is None:
        return model, []
    # A view that the user has edited may no longer have one value for each row.
    edited = [statement for statement in draft.text.split(";") if statement not in model.schema]
    predicates = dict(model.predicates)
    for one in draft.predicates:
        if one.name in query and one.exclusive and not any(f"VIEW {one.name} " in text for text in edited):
            predicates[one.name] = replace(predicates[one.name], exclusive=(len(one.types) - 1,))
    sharing = dict.fromkeys(other for name in query for other in draft.sharing_columns(name))
    return replace(model, predicates=predicates), [
        name for name in sharing if name in predicates and name not in query
    ]
