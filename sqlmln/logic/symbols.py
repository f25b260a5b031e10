"""Type inference: atoms give their arguments types, and comparisons pass them on."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import cast

from sqlmln.errors import InputError, Place
from sqlmln.logic.formula import Constant, Shifted, Term, Variable


@dataclass(eq=False)
class Symbol:
    """A variable in its scope, or one mention of a constant, while its type is being found."""

    place: Place
    text: str
    is_variable: bool
    type: str | None = None
    is_template: bool = False
    compared_with: list["Symbol"] = field(default_factory=list)

    def term(self, offset: int | None = None) -> Term:
        assert self.type is not None
        if not self.is_variable:
            return Constant(self.text, self.type)
        variable = Variable(self.text, self.type)
        return variable if offset is None else Shifted(variable, offset)

    def variable(self) -> Variable:
        return cast(Variable, self.term())

    def assign(self, type_: str, place: Place) -> None:
        if self.type not in (None, type_):
            raise InputError(
                f"{self.text} is used at two types, {self.type} and {type_}. "
                "Use a variable for each, or declare both arguments with one type.",
                place,
            )
        self.type = type_


def infer_types(symbols: Sequence[Symbol]) -> None:
    """Give a type to each of one formula's symbols that no atom gave one."""
    _spread([symbol for symbol in symbols if symbol.type is not None and symbol.compared_with])
    untyped = [symbol for symbol in symbols if symbol.type is None]
    if not untyped:
        return
    # `Anna != Bob` takes its type from the atoms that mention those constants.
    types_of = defaultdict(set)
    for symbol in symbols:
        if not symbol.is_variable and not symbol.compared_with:
            types_of[symbol.text].add(symbol.type)
    for symbol in untyped:
        if symbol.type is None and not symbol.is_variable and len(types_of[symbol.text]) == 1:
            (symbol.type,) = types_of[symbol.text]
            _spread([symbol])
    for symbol in untyped:
        if symbol.type is None:
            raise InputError(
                f"The type of {symbol.text} can't be inferred. Use it in an atom, or state its type, "
                f"as in {symbol.text}:person.",
                symbol.place,
            )


def _spread(typed: list[Symbol]) -> None:
    while typed:
        symbol = typed.pop()
        assert symbol.type is not None
        for other in symbol.compared_with:
            if other.type is None:
                typed.append(other)
            other.assign(symbol.type, symbol.place)
