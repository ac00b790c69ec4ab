"""The expression language as written: its grammar, its tree, and the way back to text."""

import functools
import itertools
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass

import lark

from bayeslab.common import limits
from bayeslab.common.errors import SpecError


@dataclass(frozen=True)
class Number:
    value: float
    text: str


@dataclass(frozen=True)
class Text:
    """A quoted label."""

    label: str


@dataclass(frozen=True)
class Name:
    name: str
    indices: tuple["Node", ...] = ()


@dataclass(frozen=True)
class Vector:
    items: tuple["Node", ...]


@dataclass(frozen=True)
class Call:
    """A function, a distribution, or an operator under its symbol."""

    function: str
    arguments: tuple["Node", ...] = ()
    keywords: tuple[tuple[str, "Node"], ...] = ()


type Node = Number | Text | Name | Vector | Call

COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
_BINDING = {"or": 1, "and": 2, "not": 3, "+": 5, "-": 5, "*": 6, "/": 6, "neg": 7, "**": 8}
_BINDING |= dict.fromkeys(COMPARISONS, 4)
OPERATORS = frozenset(_BINDING)

_PLAIN_NAME = r"[^\W\d]\w*"
_GRAMMAR = rf"""
!?any: all | any "or" all -> binary
!?all: negation | all "and" negation -> binary
?negation: comparison | "not" negation -> deny
!?comparison: sum (("<=" | ">=" | "==" | "!=" | "<" | ">") sum)*
!?sum: product | sum ("+" | "-") product -> binary
!?product: signed | product ("*" | "/") signed -> binary
?signed: power | "-" signed -> negate | "+" signed
!?power: atom | atom "**" signed -> binary
?atom: NUMBER -> number
     | LABEL -> text
     | NAME ("[" any ("," any)* "]")? -> name
     | NAME "(" (argument ("," argument)* ","?)? ")" -> call
     | "[" any ("," any)* ","? "]" -> vector
     | "(" any ")"
?argument: any | NAME "=" any -> keyword

NUMBER: /([0-9][0-9_]*\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?/
LABEL: /"[^"]*"|'[^']*'/
NAME: /{_PLAIN_NAME}|`([^`]|``)+`/
%ignore /\s+/
"""


def number(value: float) -> Number:
    return Number(value, f"{value:.15g}")


def _unquote(token: str) -> str:
    return token[1:-1].replace("``", "`") if token.startswith("`") else str(token)


def quote(name: str) -> str:
    """A name as an expression spells it."""
    plain = re.fullmatch(_PLAIN_NAME, name) and name not in OPERATORS
    return name if plain else "`" + name.replace("`", "``") + "`"


@lark.v_args(inline=True)
class _Builder(lark.Transformer[lark.Token, Node]):
    def number(self, token: str) -> Node:
        value = float(token.replace("_", ""))
        if not math.isfinite(value):
            raise SpecError(f"{token} is too large a number.")
        return Number(value, str(token))

    def text(self, token: str) -> Node:
        return Text(token[1:-1])

    def name(self, token: str, *indices: Node) -> Node:
        return Name(_unquote(token), indices)

    def vector(self, *items: Node) -> Node:
        return Vector(items)

    def keyword(self, token: str, value: Node) -> tuple[str, Node]:
        return _unquote(token), value

    def call(self, token: str, *given: Node | tuple[str, Node]) -> Node:
        arguments = tuple(item for item in given if not isinstance(item, tuple))
        keywords = tuple(item for item in given if isinstance(item, tuple))
        if given != arguments + keywords:
            raise SpecError(f"in {token}(...), an unnamed argument follows a named one.")
        if _unquote(token) in OPERATORS:
            raise SpecError(f"{token} is not a function.")
        return Call(_unquote(token), arguments, keywords)

    def binary(self, left: Node, operator: str, right: Node) -> Node:
        return Call(str(operator), (left, right))

    def negate(self, operand: Node) -> Node:
        if isinstance(operand, Number) and operand.value > 0:
            return Number(-operand.value, f"-{operand.text}")
        return Call("neg", (operand,))

    def deny(self, operand: Node) -> Node:
        return Call("not", (operand,))

    def comparison(self, *chain: Node) -> Node:
        pairs = zip(chain[1::2], itertools.pairwise(chain[::2]), strict=True)
        links: list[Node] = [Call(str(operator), pair) for operator, pair in pairs]
        return functools.reduce(lambda left, right: Call("and", (left, right)), links)


@functools.cache
def _parser() -> lark.Lark:
    return lark.Lark(_GRAMMAR, start="any", parser="lalr", lexer="basic", transformer=_Builder())


@functools.lru_cache(maxsize=4096)
def parse(text: str) -> Node:
    """The tree of an expression. Nothing is ever evaluated as Python."""
    limits.require_at_most(limits.EXPRESSION_LENGTH, len(text), "the expression has {} characters")
    try:
        tree: Node = _parser().parse(text)  # type: ignore[assignment]
    except lark.UnexpectedInput as error:
        raise SpecError(_syntax_message(text, error)) from None
    # Level by level, since recursion is what the limit protects.
    level, depth, size = [tree], 0, 0
    while level:
        depth, size = depth + 1, size + len(level)
        level = [child for node in level for child in children(node)]
        limits.require_at_most(limits.EXPRESSION_DEPTH, depth, "the expression nests {} deep")
        limits.require_at_most(limits.EXPRESSION_LENGTH, size, "the expression has {} parts")
    return tree


_CHECK = "Check the commas and operators; a name with spaces or punctuation goes in `backticks`."
_ADVICE = (
    ("^", "Write a power as **."),
    (":", "Write an interaction as a * b."),
    ("&|!", "Write `and`, `or` and `not` in words."),
    ("\u2018\u2019\u201c\u201d", "Use straight quotes."),
    (".", "Leave out a prefix such as `pm.`; a name with a dot goes in `backticks`."),
)
"""By the character at which an expression stops making sense."""


def _syntax_message(text: str, error: lark.UnexpectedInput) -> str:
    if isinstance(error, lark.UnexpectedToken) and error.token.type == "$END":
        return f"'{text}' ends too soon. Close its brackets, or finish the expression."
    rest = text[error.pos_in_stream or 0 :]
    advice = next((advice for starts, advice in _ADVICE if rest.startswith(tuple(starts))), _CHECK)
    return f"cannot read '{text}' from '{rest[:20]}' on. {advice}"


def children(node: Node) -> tuple[Node, ...]:
    match node:
        case Name(_, items) | Vector(items):
            return items
        case Call(_, arguments, keywords):
            return (*arguments, *(value for _, value in keywords))
    return ()


def names_in(node: Node) -> Iterator[str]:
    if isinstance(node, Name):
        yield node.name
    for child in children(node):
        yield from names_in(child)


def unparse(node: Node, within: int = 0) -> str:
    """Text that parses back to `node`. `within` is how tightly its context binds."""
    match node:
        case Number(value, text):
            return f"({text})" if value < 0 and within > _BINDING["neg"] else text
        case Text(label):
            return f"'{label}'" if '"' in label else f'"{label}"'
        case Name(name, indices):
            return quote(name) + (unparse(Vector(indices)) if indices else "")
        case Vector(items):
            return f"[{', '.join(map(unparse, items))}]"
        case Call(function, operands) if function in OPERATORS:
            text = _unparse_operator(function, operands)
            return f"({text})" if _BINDING[function] < within else text
        case Call(function, arguments, keywords):
            named = [f"{key}={unparse(value)}" for key, value in keywords]
            return f"{function}({', '.join([*map(unparse, arguments), *named])})"


def _unparse_operator(operator: str, operands: tuple[Node, ...]) -> str:
    binding = _BINDING[operator]
    if len(operands) == 1:
        return ("-" if operator == "neg" else "not ") + unparse(operands[0], binding)
    left = unparse(operands[0], binding + (operator in ("**", *COMPARISONS)))
    return f"{left} {operator} {unparse(operands[1], binding + 1)}"
