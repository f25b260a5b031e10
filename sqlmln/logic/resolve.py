"""Turn the tree of a formula into a rule: check its atoms, and infer the type of every term."""

import math
from collections.abc import Callable, Mapping
from typing import cast

from lark import Token

from sqlmln.errors import InputError, LimitError, Place, suggest
from sqlmln.logic.formula import (
    And,
    Atom,
    Comparison,
    Exists,
    ForAll,
    Formula,
    Iff,
    Implies,
    Not,
    Operator,
    Or,
)
from sqlmln.logic.limits import DEEPEST_NESTING, MOST_INTEGER_DIGITS, MOST_LITERALS
from sqlmln.logic.model import Predicate, Rule
from sqlmln.logic.spelling import QUANTIFIERS, is_integer
from sqlmln.logic.symbols import Symbol, infer_types
from sqlmln.logic.syntax import Node, text_of
from sqlmln.logic.tokens import OUT_OF_SCOPE, place_of

_Scope = Mapping[str, Symbol]
_Builder = Callable[[], Formula]


def find_predicate(name: str, arity: int, predicates: Mapping[str, Predicate], place: Place) -> Predicate:
    """The declaration that an atom with this name and number of arguments refers to."""
    if name not in predicates:
        raise InputError(
            f"The predicate {name} is not declared. Declare it with its types before its first use, or "
            f"use a declared one. {suggest(name, predicates)}",
            place,
        )
    types = predicates[name].types
    if arity != len(types):
        raise InputError(
            f"{name} takes {len(types)} argument{'s' * (len(types) != 1)}, not {arity}. "
            f"Write it as {name}({', '.join(types)}).",
            place,
        )
    return predicates[name]


def read_integer(text: str, place: Place) -> int:
    if len(text.lstrip("-")) > MOST_INTEGER_DIGITS:
        raise LimitError(f"This number has over {MOST_INTEGER_DIGITS} digits. Use a smaller one.", place)
    if not is_integer(text):
        raise InputError(f"{text} is not a plain integer, such as 7. {OUT_OF_SCOPE}", place)
    return int(text)


def resolve_rule(tree: Node, predicates: Mapping[str, Predicate], place: Place) -> Rule:
    weight, body, stop = tree.children
    if weight and stop:
        raise InputError("A formula has a weight or a full stop (hard), not both. Remove one.", place)
    if weight and not math.isfinite(float(weight)):
        raise LimitError("A weight must be finite. For a hard formula, end it with a full stop.", place)
    resolver = _Resolver(predicates, place)
    build = resolver.formula(body, {}, 0)
    infer_types(resolver.symbols)
    templates = tuple(symbol.variable() for symbol in resolver.free.values() if symbol.is_template)
    return Rule(build(), float(weight) if weight else None, bool(stop), templates, place)


class _Resolver:
    """Collects what a formula says about types. Its parts are built only once all types are known."""

    def __init__(self, predicates: Mapping[str, Predicate], place: Place) -> None:
        self.predicates = predicates
        self.place = place
        self.free: dict[str, Symbol] = {}
        self.symbols: list[Symbol] = []
        self.literals = 0

    def at(self, token: Token) -> Place:
        return place_of(token, self.place.file)

    def formula(self, node: Node, scope: _Scope, depth: int) -> _Builder:
        if depth > DEEPEST_NESTING:
            raise LimitError(f"This formula nests over {DEEPEST_NESTING} deep. Split it up.", self.place)
        kind, children = node.data, node.children
        if kind in ("atom", "comparison"):
            self.literals += 1
            if self.literals > MOST_LITERALS:
                raise LimitError(
                    f"This formula has over {MOST_LITERALS:,} literals. Split it up.", self.place
                )
            return self.atom(node, scope) if kind == "atom" else self.comparison(node, scope)
        if kind == "quantified":
            return self.quantified(node, scope, depth)
        if kind == "implication" and len(children) > 3:
            message = "a => b => c is ambiguous. Add parentheses: a => (b => c), or (a => b) => c."
            raise InputError(message, self.at(children[3]))
        parts = [self.formula(child, scope, depth + 1) for child in children if not isinstance(child, Token)]
        if kind == "negation":
            return lambda: Not(parts[0]())
        if kind in ("implication", "iff"):
            return lambda: (Iff if kind == "iff" else Implies)(parts[0](), parts[1]())
        return lambda: (And if kind == "conjunction" else Or)(tuple(part() for part in parts))

    def atom(self, node: Node, scope: _Scope) -> _Builder:
        name, *arguments = node.children
        for argument in arguments:
            if isinstance(argument, Token):
                message = "`!` after an argument belongs in a declaration. To negate, write !Name(x)."
                raise InputError(message, self.at(argument))
        predicate = find_predicate(text_of(name), len(arguments), self.predicates, self.at(name))
        found = [
            self.term(term, scope, type_) for term, type_ in zip(arguments, predicate.types, strict=True)
        ]
        return lambda: Atom(predicate.name, tuple(symbol.term(offset) for symbol, offset in found))

    def comparison(self, node: Node, scope: _Scope) -> _Builder:
        (left, left_offset), (right, right_offset) = (
            self.term(side.children[0], scope, self.type_named(side.children[1]))
            if side.data == "typed"
            else self.term(side, scope, None)
            for side in node.children[::2]
        )
        left.compared_with.append(right)
        right.compared_with.append(left)
        operator = cast(Operator, str(node.children[1]))
        return lambda: Comparison(operator, left.term(left_offset), right.term(right_offset))

    def quantified(self, node: Node, scope: _Scope, depth: int) -> _Builder:
        keyword, *names, body = node.children
        bound: dict[str, Symbol] = {}
        for token, *annotation in (name.children for name in names):
            name = text_of(token)
            if not _is_variable(token) or name in bound:
                message = f"{name} can't be quantified here. List distinct variables, in lower case."
                raise InputError(message, self.at(token))
            bound[name] = Symbol(
                self.at(token), name, True, self.type_named(annotation[0]) if annotation else None
            )
        self.symbols += bound.values()
        build = self.formula(body, {**scope, **bound}, depth + 1)
        quantifier = Exists if QUANTIFIERS[keyword.lower()] == "EXIST" else ForAll
        return lambda: quantifier(tuple(symbol.variable() for symbol in bound.values()), build())

    def type_named(self, token: Token) -> str:
        name, types = text_of(token), {type_ for each in self.predicates.values() for type_ in each.types}
        if name not in types:
            raise InputError(f"No predicate has the type {name}. {suggest(name, types)}", self.at(token))
        return name

    def term(self, node: Node, scope: _Scope, type_: str | None) -> tuple[Symbol, int | None]:
        """The symbol that a term mentions, and what is added to it."""
        is_template = node.children[0].type == "PLUS"
        token, *rest = node.children[is_template:]
        text, offset = text_of(token), None
        if token.type == "MINUS":
            text += rest.pop()
        if not _is_variable(token):
            if is_template or rest:
                message = f"{text} is a constant, so it takes no + or -. Variables begin in lower case."
                raise InputError(message, self.at(token))
            self.symbols.append(Symbol(self.at(token), text, False, type_))
            return self.symbols[-1], None
        if token.type == "NAME" and "-" in text:
            raise InputError(f"{text} is neither a variable nor a sum. {OUT_OF_SCOPE}", self.at(token))
        if rest:
            offset = read_integer(str(rest[1]), self.at(rest[1])) * (-1 if rest[0] == "-" else 1)
        if is_template and text in scope:
            raise InputError(f"{text} is quantified, so it can't be marked +. Remove one.", self.at(token))
        if text not in scope and text not in self.free:
            self.free[text] = Symbol(self.at(token), text, True)
            self.symbols.append(self.free[text])
        symbol = scope.get(text) or self.free[text]
        symbol.is_template |= is_template
        if type_ is not None:
            symbol.assign(type_, self.at(token))
        return symbol, offset


def _is_variable(token: Token) -> bool:
    return token.type == "BACKQUOTED" or (token.type == "NAME" and token[0].islower())
