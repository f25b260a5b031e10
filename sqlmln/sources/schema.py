"""Schema files: CREATE VIEW statements that are read, never run."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby
from typing import Literal

from sqlglot import Dialect, exp
from sqlglot.errors import ParseError, TokenError
from sqlglot.tokens import Token, TokenType

from sqlmln.errors import InputError, LimitError, Place
from sqlmln.sources import trees

Kind = Literal["predicate", "domain", "helper"]
IsTable = Callable[[str], bool]
_HEADS = re.compile(r"CREATE (OR REPLACE )?(TEMP |TEMPORARY )?VIEW (IF NOT EXISTS )?")
_COLON = re.compile(r"""(?<![\w'")\]]):(?=\w)""")  # not that of a slice or a struct
_QUERY_STARTS = (TokenType.SELECT, TokenType.WITH, TokenType.FROM, TokenType.L_PAREN, TokenType.VALUES)
_WRITES = (exp.DML, exp.DDL, exp.Drop, exp.Into, exp.Lock, exp.Command)
_FORM = "Write each statement as CREATE VIEW Name AS SELECT …;"
_PARAMETER = "\0:"
_MOST_NODES = 200_000


@dataclass(frozen=True, eq=False)
class View:
    name: str
    kind: Kind
    query: exp.Query
    """Over the source's own tables: earlier views are inlined."""
    columns: tuple[str, ...] | None
    """The columns' names, unless only the source can tell. One that has no name is ''."""
    place: Place
    uses: tuple[str, ...] = ()
    """The earlier predicates that it names, any of which may hide a table."""

    @property
    def full_name(self) -> str:
        return self.name if self.kind == "predicate" else f"{self.kind}.{self.name}"


def parse_schema(text: str, file: str, dialect: str, is_table: IsTable = lambda name: False) -> list[View]:
    """The views of a schema file. `is_table` tells whether the source has a table of some name."""
    try:
        tokens = Dialect.get_or_raise(dialect).tokenize(text)
    except TokenError:
        raise InputError("has a quote or a comment that never ends. Close it.", Place(file)) from None
    views: list[View] = []
    for is_end, statement in groupby(tokens, lambda token: token.token_type == TokenType.SEMICOLON):
        if not is_end:
            views.append(_Statement(list(statement), text, file, dialect).view(views, is_table))
    if not views:
        raise InputError(f"holds no views. {_FORM}", Place(file))
    return views


class _Statement:
    """The head is read by hand, so that a predicate may be called `Order` or `Like`."""

    def __init__(self, tokens: list[Token], text: str, file: str, dialect: str) -> None:
        self._tokens, self._text, self._dialect = tokens, text, dialect
        self._place = Place(file, tokens[0].line)

    def view(self, earlier: list[View], is_table: IsTable) -> View:
        head = _HEADS.match(" ".join(token.text.upper() for token in self._tokens[:9]) + " ")
        if not head:
            start = " ".join(token.text for token in self._tokens[:2])
            raise self._error(f"a schema file holds only views, so {start!r} is refused. {_FORM}")
        del self._tokens[: len(head[0].split())]
        kind, name = self._name()
        if any((view.kind, view.name) == (kind, name) for view in earlier):
            raise self._error(f"{name} is defined twice. Rename one, or join the two with UNION ALL.")
        listed = self._listed_columns()
        if not self._take(TokenType.ALIAS):
            raise self._error(f"AS is missing after the name {name}. {_FORM}")
        query = self._query()
        columns = listed or self._own_columns(query)
        used = self._inline(query, earlier, is_table)
        uses = tuple(dict.fromkeys(view.name for view in used if view.kind == "predicate"))
        if listed:
            query = trees.renamed(query, trees.distinct_names(listed), self._dialect)
        return View(name, kind, query, columns, self._place, uses)

    def _name(self) -> tuple[Kind, str]:
        first = self._word()
        if not self._take(TokenType.DOT):
            return "predicate", first
        if first.lower() not in ("domain", "helper"):
            raise self._error(
                f"a view's name may start with domain. or helper., not with {first}. Rename it."
            )
        return "domain" if first.lower() == "domain" else "helper", self._word()

    def _listed_columns(self) -> tuple[str, ...]:
        if not self._take(TokenType.L_PAREN):
            return ()
        names = [self._word()]
        while not self._take(TokenType.R_PAREN):
            self._take(TokenType.COMMA)
            names.append(self._word())
        return tuple(names)

    def _query(self) -> exp.Query:
        for token in self._tokens[1:]:
            if token.token_type == TokenType.CREATE:
                raise InputError(
                    "a semicolon is missing before this. Add it.", Place(self._place.file, token.line)
                )
        query = None
        try:
            if self._tokens and self._tokens[0].token_type in _QUERY_STARTS:
                (query,) = (
                    Dialect.get_or_raise(self._dialect)
                    .parser()
                    .parse(_mark_parameters(self._tokens, self._text), self._text)
                )
        except ParseError as error:
            first = error.errors[0] if error.errors else {}
            place = Place(self._place.file, first.get("line", self._place.line), first.get("col"))
            near = first.get("highlight", "")
            raise InputError(
                f"this is not valid {self._dialect} SQL near {near!r}. Correct it.", place
            ) from None
        except RecursionError:
            raise LimitError(
                "this view is nested too deeply. Split it into helper views.", self._place
            ) from None
        while isinstance(query, exp.Subquery):
            query = query.this
        if isinstance(query, exp.Values):
            query = exp.select("*").from_(query)
        if not isinstance(query, exp.Query) or query.find(*_WRITES):
            raise self._error(f"a view may only read, and this one is not a plain SELECT. {_FORM}")
        for literal in list(query.find_all(exp.Literal)):
            if literal.name.startswith(_PARAMETER):
                literal.replace(exp.Placeholder(this=literal.name.removeprefix(_PARAMETER)))
        return query

    @staticmethod
    def _own_columns(query: exp.Query) -> tuple[str, ...] | None:
        if any(value.is_star or value.find(exp.Columns) for value in query.selects):
            return None
        values = [value.this if isinstance(value, exp.Cast) else value for value in query.selects]
        return tuple(
            value.output_name if isinstance(value, exp.Alias | exp.Column) else "" for value in values
        )

    def _inline(self, query: exp.Query, earlier: list[View], is_table: IsTable) -> list[View]:
        """Put each earlier view's SELECT in place of its name, and return those views."""
        used = []
        steps, size = {step.alias.lower() for step in query.find_all(exp.CTE)}, 0
        for name in query.find_all(exp.Column):
            if name.db.lower() in ("helper", "domain"):
                name.set("db", None)
        for table in list(query.find_all(exp.Table)):
            is_step = not table.db and _is_step(table)
            if is_step or (view := _meant_view(table, earlier, is_table)) is None:
                continue
            for inner in view.query.find_all(exp.Table):
                if not inner.db and inner.name.lower() in steps and not _is_step(inner):
                    raise self._error(f"WITH {inner.name} hides a table that {view.name} reads. Rename it.")
            if (size := size + sum(1 for _ in view.query.walk())) > _MOST_NODES:
                raise LimitError("this view repeats earlier ones too often. Use each once.", self._place)
            alias = table.args.get("alias") or exp.TableAlias(this=table.this)
            rest = {key: table.args.get(key) for key in ("joins", "pivots", "sample")}
            table.replace(exp.Subquery(this=view.query.copy(), alias=alias, **rest))
            used.append(view)
        return used

    def _take(self, kind: TokenType) -> bool:
        if found := bool(self._tokens) and self._tokens[0].token_type == kind:
            del self._tokens[0]
        return found

    def _word(self) -> str:
        if not self._tokens or not self._tokens[0].text:
            raise self._error(f"a name is missing. {_FORM}")
        token = self._tokens.pop(0)
        is_quoted = token.token_type in (TokenType.IDENTIFIER, TokenType.STRING)
        return token.text if is_quoted else self._text[token.start : token.end + 1]

    def _error(self, message: str) -> InputError:
        return InputError(message, self._place)


def _mark_parameters(tokens: list[Token], text: str) -> list[Token]:
    """Turn each `:name` into a marked string. sqlglot takes `SELECT :x` for an alias, and refuses `:end`."""
    marked: list[Token] = []
    for token in tokens:
        word, colon = text[token.start : token.end + 1], marked[-1] if marked else None
        if (
            colon
            and colon.token_type == TokenType.COLON
            and _COLON.match(text, colon.start)
            and word.isidentifier()
        ):
            marked[-1] = Token(
                TokenType.STRING, _PARAMETER + word, token.line, token.col, colon.start, token.end
            )
        else:
            marked.append(token)
    return marked


def _is_step(table: exp.Table) -> bool:
    """Whether a name in a FROM clause is that of a WITH step around it."""
    node: exp.Expr = table
    while (parent := node.parent) is not None:
        if isinstance(parent, exp.With):
            visible = parent.expressions if parent.recursive else parent.expressions[: node.index]
        else:
            visible = parent.ctes if isinstance(parent, exp.Query) and not isinstance(node, exp.With) else []
        if any(step.alias.lower() == table.name.lower() for step in visible):
            return True
        node = parent
    return False


def _meant_view(table: exp.Table, earlier: list[View], is_table: IsTable) -> View | None:
    """The earlier view of exactly this name, or else of this name in another case, if no table has it."""
    kind = table.db.lower() or "predicate"
    alike = [view for view in earlier if (view.kind, view.name.lower()) == (kind, table.name.lower())]
    exact = [view for view in alike if view.name == table.name]
    if exact or not alike:
        return next(iter(exact), None)
    return None if not table.db and is_table(table.name) else alike[0]
