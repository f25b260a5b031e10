"""Which of a source's columns a view reads."""

from sqlglot import exp
from sqlglot.errors import SqlglotError

from sqlmln.sources.drivers import Source


def columns_read(query: exp.Query, source: Source) -> tuple[str, ...]:
    """Each `table.column` that the result depends on, as far as the SQL shows."""
    from sqlglot.optimizer.pushdown_projections import pushdown_projections
    from sqlglot.optimizer.qualify import qualify
    from sqlglot.optimizer.scope import traverse_scope

    query = query.copy()
    for name in query.find_all(exp.Identifier):
        name.set("this", name.this.lower())
    tables = {(table.schema or "", table.name.lower()): table for table in source.tables()}
    read = {}
    for node in query.find_all(exp.Table):
        if table := tables.get((node.db, node.name)) or tables.get(("", node.name)):
            read[node.name] = table
        node.set("db", None)
        node.set("catalog", None)
    spelt = {
        name: {column.name.lower(): column.name for column in table.columns} for name, table in read.items()
    }
    schema: dict[str, object] = {name: dict.fromkeys(columns, "TEXT") for name, columns in spelt.items()}
    try:
        qualified = qualify(query, schema=schema, validate_qualify_columns=False, quote_identifiers=False)
        scopes = traverse_scope(pushdown_projections(qualified))
    except SqlglotError:
        return ()
    found = set()
    for scope in scopes:
        for column in scope.columns:
            origin = scope.sources.get(column.table)
            if isinstance(origin, exp.Table) and column.name in spelt.get(origin.name, ()):
                found.add(f"{read[origin.name].full_name}.{spelt[origin.name][column.name]}")
    return tuple(sorted(found))
