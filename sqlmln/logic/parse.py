"""Read models, formulas and ground atoms from text."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from types import MappingProxyType

from sqlmln.errors import InputError, Place
from sqlmln.files import PathLike, read_text
from sqlmln.logic.declarations import Statement, declaration_shape, is_marked, read_listings, type_names
from sqlmln.logic.formula import Atom, Comparison, Constant, Shifted, atoms, terms, walk
from sqlmln.logic.header import is_saved, stored_schema
from sqlmln.logic.model import Model, Predicate, Rule
from sqlmln.logic.resolve import find_predicate, resolve_rule
from sqlmln.logic.spelling import is_integer, unescape
from sqlmln.logic.syntax import parse_statement
from sqlmln.logic.tokens import OUT_OF_SCOPE, place_of, statements

__all__ = ["ModelText", "parse_atom", "parse_model", "parse_rule", "read_model", "stored_schema"]

_NO_PREDICATES: Mapping[str, Predicate] = MappingProxyType({})
_GROUND_ATOM = re.compile(r"(?:`((?:[^`\\]|\\.)*+)`\s*+|([^(`]++))\((.*)\)", re.DOTALL)
_GROUND_ARGUMENT = re.compile(r'\s*+(?:"((?:[^"\\]|\\.)*+)"\s*+|([^,()"][^,()]*+)),', re.DOTALL)


def parse_model(
    text: str, *, file: str = "<model>", known: Mapping[str, Predicate] = _NO_PREDICATES
) -> Model:
    """The model in `text`. The `known` predicates count as declared, unless the model declares them anew."""
    return ModelText([(file, text)]).resolve(known)


def read_model(
    paths: PathLike | Iterable[PathLike], *, known: Mapping[str, Predicate] = _NO_PREDICATES
) -> Model:
    """The model in one file, or in several that are read as one."""
    return ModelText.read([paths] if isinstance(paths, str | os.PathLike) else paths).resolve(known)


class ModelText:
    """Model files whose syntax is checked. What they mean may depend on the predicates of a schema."""

    def __init__(self, files: Sequence[tuple[str, str]]) -> None:
        """`files` are pairs of a name and a text."""
        self._statements = [statement for file, text in files for statement in _statements(text, file)]
        self.schema = _common_schema(files)

    @classmethod
    def read(cls, paths: Iterable[PathLike]) -> "ModelText":
        return cls([(str(path), read_text(path)) for path in paths])

    def resolve(self, known: Mapping[str, Predicate] = _NO_PREDICATES) -> Model:
        return _resolve(self._statements, known, self.schema)


def parse_rule(text: str, predicates: Mapping[str, Predicate]) -> Rule:
    """One formula, which may have a weight, `+` variables or a full stop."""
    found = list(_statements(text, "<formula>"))
    if len(found) != 1 or found[0].tree.data != "rule":
        place = found[-1].place if found else Place("<formula>", 1, 1)
        raise InputError("Give exactly one formula, such as Smokes(x) => Cancer(x).", place)
    rule = resolve_rule(found[0].tree, predicates, found[0].place)
    _check_integers(Model(predicates, (rule,)))
    return rule


def parse_atom(text: str, predicates: Mapping[str, Predicate]) -> Atom:
    """A ground atom. As in evidence text, every argument is a constant, whatever its first letter."""
    place = Place("<atom>", 1, 1)
    malformed = InputError(f'{text[:80]!r} is not an atom. Write it as Name(A, "b, c").', place)
    match = _GROUND_ATOM.fullmatch(text.strip())
    if match is None:
        raise malformed
    name = match[2].strip() if match[1] is None else unescape(match[1])
    constants, arguments, position = [], match[3] + ",", 0
    while position < len(arguments):
        argument = _GROUND_ARGUMENT.match(arguments, position)
        if argument is None:
            raise malformed
        constants.append(argument[2].strip() if argument[1] is None else unescape(argument[1]))
        position = argument.end()
    return Atom(
        name, tuple(map(Constant, constants, find_predicate(name, len(constants), predicates, place).types))
    )


def _statements(text: str, file: str) -> Iterator[Statement]:
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    is_saved_declaration = is_saved(text, file)
    last_line: int | None = None
    for tokens in statements(text, file):
        tree, place = parse_statement(tokens, file), place_of(tokens[0], file)
        shape = None if tree.data == "listing" else declaration_shape(tree, tokens[0], place)
        is_saved_declaration &= shape is not None and (last_line is None or place.line == last_line + 1)
        last_line = tokens[-1].line
        yield Statement(tree, place, shape, is_saved_declaration)


def _resolve(found: list[Statement], known: Mapping[str, Predicate], schema: str | None) -> Model:
    types = type_names(found, known)
    declared: dict[str, Predicate] = {}
    formulas: list[tuple[Statement, int]] = []
    for statement in found:
        if statement.tree.data != "listing" and not _declare(statement, declared, known, types):
            formulas.append((statement, len(declared)))

    predicates = declared | {name: predicate for name, predicate in known.items() if name not in declared}
    order = {name: index for index, name in enumerate(declared) if name not in known}
    rules = []
    for statement, declared_before in formulas:
        rules.append(resolve_rule(statement.tree, predicates, statement.place))
        if declared_before < len(declared):
            _check_declared_first(rules[-1], order, declared_before)
    model = Model(predicates, tuple(rules), read_listings(found), schema)
    _check_integers(model)
    return model


def _declare(
    statement: Statement, declared: dict[str, Predicate], known: Mapping[str, Predicate], types: set[str]
) -> bool:
    """Record the statement if it is a declaration, and say whether it is."""
    shape = statement.shape
    if shape is None:
        return False
    if shape.name in declared:
        if shape != declared[shape.name] and is_marked(shape):
            message = f"{shape.name} is already declared in another way. Keep one declaration."
            raise InputError(message, statement.place)
        return shape == declared[shape.name]
    if shape.name in known:
        if not is_marked(shape) and not types.issuperset(shape.types):
            return False
        find_predicate(shape.name, len(shape.types), known, statement.place)
    declared[shape.name] = shape
    return True


def _check_declared_first(rule: Rule, order: Mapping[str, int], declared_before: int) -> None:
    """Otherwise a later unit formula would pass for the declaration of a misspelt predicate."""
    for atom in atoms(rule.formula):
        if order.get(atom.predicate, -1) >= declared_before:
            message = f"The predicate {atom.predicate} is not declared yet. Declare it before its first use."
            raise InputError(message, rule.place)


def _common_schema(files: Sequence[tuple[str, str]]) -> str | None:
    schemas = {schema: file for file, text in files if (schema := stored_schema(text)) is not None}
    if len(schemas) > 1:
        first, second, *_ = schemas.values()
        message = f"This model remembers another schema than {first}. Delete the schema comment from one."
        raise InputError(message, Place(second))
    return next(iter(schemas), None)


def _check_integers(model: Model) -> None:
    """Order and sums need a type of integers. The evidence's constants are checked when it is read."""
    ordered: dict[str, Place | None] = {}
    for rule in model.rules:
        for part in walk(rule.formula):
            is_order = isinstance(part, Comparison) and part.operator not in ("=", "!=")
            for term in terms(part):
                if is_order or isinstance(term, Shifted):
                    ordered.setdefault(term.type, rule.place)
    constants = model.constants() if ordered else {}
    for type_, place in ordered.items():
        for text in constants.get(type_, ()):
            if not is_integer(text):
                remedy = OUT_OF_SCOPE if "." in text else "Use = and !=, or a predicate such as Next(x, y)."
                message = (
                    f"<, > and sums need integers, but the type {type_} has the constant {text}. {remedy}"
                )
                raise InputError(message, place)
