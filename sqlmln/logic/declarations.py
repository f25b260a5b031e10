"""Tell declarations from formulas, and read declarations and lists of constants."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from lark import Token

from sqlmln.errors import InputError, LimitError, Place
from sqlmln.logic.limits import MOST_LISTED_CONSTANTS
from sqlmln.logic.model import Predicate
from sqlmln.logic.resolve import read_integer
from sqlmln.logic.syntax import Node, text_of


@dataclass(frozen=True)
class Statement:
    tree: Node
    place: Place
    shape: Predicate | None
    """What the statement declares if it is a declaration. None if it can't be one."""
    is_saved_declaration: bool
    """It stands in the first paragraph of declarations of a file that sqlmln wrote."""


def declaration_shape(tree: Node, first: Token, place: Place) -> Predicate | None:
    """The predicate that a bare atom of plain names would declare."""
    closed = tree.data == "closed"
    atom = tree.children[1]
    if not closed and (tree.data != "rule" or atom.data != "atom" or tree.children[2]):
        return None
    if not closed and first is not atom.children[0]:
        return None
    types: list[str] = []
    exclusive = []
    for argument in atom.children[1:]:
        if isinstance(argument, Token):
            exclusive.append(len(types) - 1)
        elif (name := _lone_name(argument)) is not None:
            types.append(name)
        elif closed:
            raise InputError("`*` marks a declaration. Give it type names: *wrote(person, paper).", place)
        else:
            return None
    return Predicate(text_of(atom.children[0]), tuple(types), tuple(exclusive), closed)


def _lone_name(node: Node) -> str | None:
    is_name = node.data == "term" and len(node.children) == 1
    return text_of(node.children[0]) if is_name and node.children[0].type in ("NAME", "BACKQUOTED") else None


def type_names(statements: Sequence[Statement], known: Mapping[str, Predicate]) -> set[str]:
    """The types of the schema, and those in every statement that can only be a declaration."""
    names = {type_ for predicate in known.values() for type_ in predicate.types}
    seen = set()
    for statement in statements:
        shape = statement.shape
        if statement.tree.data == "listing":
            names.add(_listed_type(statement))
        elif shape and shape.name not in seen:
            seen.add(shape.name)
            if shape.name not in known or statement.is_saved_declaration or _is_no_formula(shape, known):
                names.update(shape.types)
    return names


def _is_no_formula(shape: Predicate, known: Mapping[str, Predicate]) -> bool:
    """`Friends(person, person)` over columns `source, target` is no formula: person would have two types."""
    pairs = set(zip(shape.types, known[shape.name].types, strict=False))
    words = [name for name, _ in pairs if len(name.rstrip("0123456789'")) > 1]
    return is_marked(shape) or len(set(words)) < len(words)


def is_marked(shape: Predicate) -> bool:
    return shape.closed or bool(shape.exclusive)


def _listed_type(statement: Statement) -> str:
    name = _lone_name(statement.tree.children[0])
    if name is None:
        raise InputError("A list needs a type's name, as in colour = {Red, Green}.", statement.place)
    return name


def read_listings(statements: Sequence[Statement]) -> dict[str, tuple[str, ...]]:
    """For each type, the constants of its `type = {A, B}` and `type = {1, ..., 20}` statements."""
    listed: dict[str, dict[str, None]] = {}
    total = 0
    for statement in statements:
        if statement.tree.data != "listing":
            continue
        place, items = statement.place, statement.tree.children[2:]
        members = [None if isinstance(item, Token) else _constant(item, place) for item in items]
        constants = listed.setdefault(_listed_type(statement), {})
        for before, member, after in zip([None, *members], members, [*members[1:], None], strict=False):
            span = _between(before, after, place) if member is None else [member]
            total += len(span)
            if total > MOST_LISTED_CONSTANTS:
                message = f"The model lists over {MOST_LISTED_CONSTANTS:,} constants. Use a `domain` view."
                raise LimitError(message, place)
            constants.update(dict.fromkeys(map(str, span)))
    return {name: tuple(constants) for name, constants in listed.items()}


def _between(first: str | None, last: str | None, place: Place) -> range:
    if first is None or last is None or not (first + last).replace("-", "").isdigit():
        raise InputError("`...` stands between two integers, as in {1, ..., 20}.", place)
    low, high = read_integer(first, place), read_integer(last, place)
    if low > high:
        raise InputError(f"This range runs backwards. Write {{{high}, ..., {low}}}.", place)
    return range(low + 1, high)


def _constant(term: Node, place: Place) -> str:
    """A list holds no variables, so a name in lower case is a constant too."""
    if any(token.type == "PLUS" for token in term.children):
        raise InputError('A listed constant takes no +. Put it in "quotes".', place)
    return "".join(map(text_of, term.children))
