"""Short ways to write the sqlglot trees that reading needs. Every name is quoted."""

from collections import Counter
from collections.abc import Iterable, Sequence

from sqlglot import exp

from sqlmln.sql.evidence import WORLD

TRUTH = "truth"
TableOrQuery = exp.Table | exp.Query


def name(text: str) -> exp.Identifier:
    return exp.Identifier(this=text, quoted=True)


def column(text: str, of: str | None = None) -> exp.Column:
    return exp.Column(this=name(text), table=name(of) if of else None)


def table(text: str, schema: str | None = None, catalog: str | None = None) -> exp.Table:
    return exp.Table(
        this=name(text), db=name(schema) if schema else None, catalog=name(catalog) if catalog else None
    )


def named(value: exp.Expr, alias: str) -> exp.Expr:
    if isinstance(value, exp.Column) and value.name == alias:
        return value
    return exp.Alias(this=value, alias=name(alias))


def number(value: int) -> exp.Expr:
    return exp.Literal.number(value)


def string(value: str) -> exp.Literal:
    return exp.Literal.string(value)


def cast(value: exp.Expr, to: str) -> exp.Cast:
    return exp.Cast(this=value, to=exp.DataType.build(to))


def count() -> exp.Count:
    return exp.Count(this=exp.Star())


def equal(left: exp.Expr, right: exp.Expr) -> exp.EQ:
    return exp.EQ(this=left, expression=right)


def is_null(value: exp.Expr) -> exp.Is:
    return exp.Is(this=value, expression=exp.Null())


def not_null(value: exp.Expr) -> exp.Not:
    return exp.Not(this=is_null(value))


def aliased(source: TableOrQuery, alias: str, columns: Sequence[str] = ()) -> exp.Expr:
    """`source` for a FROM or JOIN clause. A query is copied only if it already stands in another."""
    own = source.copy() if source.parent or isinstance(source, exp.Table) else source
    node = own if isinstance(own, exp.Table) else exp.Subquery(this=own)
    node.set("alias", exp.TableAlias(this=name(alias), columns=[name(text) for text in columns]))
    return node


def select(
    values: Iterable[exp.Expr | str],
    source: TableOrQuery,
    where: Iterable[exp.Expr] = (),
    group: Sequence[str] = (),
    distinct: bool = False,
) -> exp.Select:
    """A SELECT from `source`, which it calls `t`. A string stands for the column of that name."""
    query = exp.Select(expressions=[column(value) if isinstance(value, str) else value for value in values])
    query = query.from_(aliased(source, "t"), copy=False).where(*where, copy=False)
    return query.group_by(*map(column, group), copy=False).distinct(distinct=distinct, copy=False)


def join(
    query: exp.Select, source: TableOrQuery, alias: str, on: Sequence[exp.Expr], side: str | None = None
) -> None:
    """Add a join to `query`: a cross join, if there is no condition."""
    condition = exp.and_(*on, copy=False) if on else None
    kind = None if on else "CROSS"
    query.append("joins", exp.Join(this=aliased(source, alias), on=condition, side=side, kind=kind))


def union(queries: Sequence[exp.Query], distinct: bool = False) -> exp.Query:
    result = queries[0]
    for query in queries[1:]:
        result = exp.Union(this=result, expression=query, distinct=distinct)
    return result


def ordered(query: exp.Query, columns: Iterable[str]) -> exp.Query:
    return query.order_by(*(exp.Ordered(this=column(text)) for text in columns), copy=False)


def no_rows(columns: Iterable[tuple[str, str]]) -> exp.Select:
    """An empty result with the given (name, SQL type) columns."""
    nulls = [named(cast(exp.Null(), kind), text) for text, kind in columns]
    return exp.Select(expressions=nulls).where(equal(number(0), number(1)), copy=False)


def distinct_names(wanted: Iterable[str], taken: Iterable[str] = ()) -> list[str]:
    """The names, numbered where SQL, which ignores case, could not tell them apart."""
    used = {text.lower() for text in taken}
    given = []
    for text in wanted:
        candidate, copies = text, 1
        while candidate.lower() in used:
            copies += 1
            candidate = f"{text}_{copies}"
        used.add(candidate.lower())
        given.append(candidate)
    return given


def column_names(types: Sequence[str]) -> tuple[str, ...]:
    """A column for each argument, named as in a schema file: `person_1`, `person_2`, `course`."""
    repeats, seen = Counter([*types, WORLD, TRUTH]), Counter[str]()
    wanted = []
    for type_name in types:
        seen[type_name] += 1
        wanted.append(f"{type_name}_{seen[type_name]}" if repeats[type_name] > 1 else type_name)
    return tuple(distinct_names(wanted, (WORLD, TRUTH)))


def truth_column(has_truth: bool) -> tuple[str, ...]:
    return (TRUTH,) if has_truth else ()


def world_column(has_worlds: bool) -> tuple[str, ...]:
    return (WORLD,) if has_worlds else ()


def renamed(query: exp.Query, columns: Sequence[str], dialect: str) -> exp.Select:
    """The query with its columns named by position."""
    if dialect != "sqlite":
        return exp.Select(expressions=[exp.Star()]).from_(aliased(query, "v", columns), copy=False)
    alias = exp.TableAlias(this=name("view rows"), columns=[name(text) for text in columns])
    result = exp.Select(expressions=[exp.Star()]).from_(table("view rows"), copy=False)
    result.set("with_", exp.With(expressions=[exp.CTE(this=query.copy(), alias=alias)]))
    return result


def constants(
    texts: Iterable[str], alias: str, worlds: TableOrQuery | None, dialect: str = "duckdb"
) -> exp.Select:
    """The texts as a column, once in each of the `worlds`, if there are several."""
    values = exp.Values(expressions=[exp.Tuple(expressions=[string(text)]) for text in texts])
    # SQLite can't name the columns of VALUES, and calls the first `column1`.
    columns = [] if dialect == "sqlite" else [name("column1")]
    values.set("alias", exp.TableAlias(this=name("listed"), columns=columns))
    world = [] if worlds is None else [column(WORLD, "w")]
    query = exp.Select(expressions=[*world, named(column("column1"), alias)]).from_(values, copy=False)
    if worlds is not None:
        join(query, worlds, "w", [])
    return query
