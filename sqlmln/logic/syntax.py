"""The grammar: the tokens of one statement become a tree, which has no types yet."""

from collections.abc import Sequence
from functools import cache
from typing import Any, NoReturn, Protocol

from lark import Lark, Token, UnexpectedToken

from sqlmln.errors import InputError
from sqlmln.logic.spelling import unescape
from sqlmln.logic.tokens import OUT_OF_SCOPE, place_of


class Node(Protocol):
    """A Lark tree. The grammar fixes which children are tokens and which are trees."""

    data: str
    children: list[Any]


# A quantifier reaches as far right as it can because LALR settles the conflict by shifting.
_GRAMMAR = """
?start: rule | listing | STAR atom -> closed
rule: [WEIGHT] formula [STOP]
listing: side EQUALS _BEGIN (_member (_COMMA _member)* _COMMA?)? _END
_member: term | ELLIPSIS

?formula: implication | formula IFF implication -> iff
?implication: disjunction (IMPLIES disjunction)*
?disjunction: conjunction (OR conjunction)*
?conjunction: unary (AND unary)*
?unary: atom
    | NOT unary -> negation
    | _OPEN formula _CLOSE
    | QUANTIFIER bound (_COMMA bound)* formula -> quantified
    | side (EQUALS | COMPARE) side -> comparison
bound: _name (_COLON _name)?
?side: term | term _COLON _name -> typed
atom: _name _OPEN _argument (_COMMA _argument)* _CLOSE
_argument: term NOT?
term: PLUS? _name ((PLUS | MINUS) NUMBER)? | MINUS? NUMBER | STRING
_name: NAME | BACKQUOTED

%declare WEIGHT STOP STAR ELLIPSIS IFF IMPLIES OR AND NOT QUANTIFIER EQUALS COMPARE PLUS MINUS
%declare NAME BACKQUOTED NUMBER STRING _OPEN _CLOSE _BEGIN _END _COMMA _COLON
"""


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr", lexer="basic")


def text_of(token: Token) -> str:
    """What a name or constant says, without its quotes."""
    return unescape(token[1:-1]) if token.type in ("STRING", "BACKQUOTED") else str(token)


def parse_statement(tokens: Sequence[Token], file: str) -> Node:
    parser = _parser().parse_interactive()
    index = 0
    try:
        for index in range(len(tokens)):
            parser.feed_token(tokens[index])
        index += 1
        tree: Node = parser.feed_eof(tokens[-1])
    except UnexpectedToken:
        _explain(tokens, index, file)
    return tree


def _explain(tokens: Sequence[Token], index: int, file: str) -> NoReturn:
    """Say what is wrong with the token at `index`, or with the end of the statement."""
    token = tokens[min(index, len(tokens) - 1)]
    unclosed: list[Token] = []
    for earlier in tokens[:index]:
        if earlier.type in ("_OPEN", "_BEGIN"):
            unclosed.append(earlier)
        elif earlier.type in ("_CLOSE", "_END") and unclosed:
            unclosed.pop()
    if unclosed and (index == len(tokens) or tokens[index - 1].line != token.line):
        raise InputError(f"This {unclosed[-1]} is not closed. Add its partner.", place_of(unclosed[-1], file))
    if index == len(tokens):
        message = f"The statement stops short after {token[:40]!r}. Finish it, as in Smokes(x) => Cancer(x)."
        raise InputError(message, place_of(token, file))
    raise InputError(f"Unexpected {token[:40]!r}. {_remedy(tokens, index)}", place_of(token, file))


def _remedy(tokens: Sequence[Token], index: int) -> str:
    token = tokens[index]
    before = tokens[index - 1].type if index else ""
    after = tokens[index + 1].type if index + 1 < len(tokens) else ""
    if (token.type, after) == ("MINUS", "COMPARE") or token == "V":
        return "The connectives are ! (not), ^ (and), a small v (or), => and <=>."
    if (
        (token.type, before) == ("_OPEN", "NAME")
        or (index == 1 and (before, token.type, after) == ("NAME", "NAME", "_OPEN") and tokens[0].isalpha())
        or (token.type in ("STAR", "EQUALS", "COMPARE", "PLUS", "MINUS") and before == "_CLOSE")
        or (token.type == "STAR" and before in ("NAME", "NUMBER"))
        or (token.type == "NAME" and before in ("PLUS", "MINUS"))
    ):
        return OUT_OF_SCOPE
    if before == "WEIGHT" and token.type == "_COMMA":
        return "Write a weight with a decimal point, as in 1.5."
    if (token.type, before) == ("_CLOSE", "_OPEN"):
        return "A predicate needs at least one argument."
    if before == "_CLOSE":
        return "Join atoms with ^, v, => or <=>, match each parenthesis, and put one formula on a line."
    if before in ("NAME", "BACKQUOTED", "NUMBER", "STRING"):
        return 'Write an atom as Name(x, "a constant"), with commas between arguments, and a weight as 1.5.'
    return "An atom such as Smokes(x), a variable or a constant belongs here."
