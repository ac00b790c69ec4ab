"""Expressions with their names resolved.

Every axis of a parameter or constant has an explicit index here, so an expression is one number
for each combination of the states and numbers of the columns that it mentions.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from bayeslab.common.arrays import Floats
from bayeslab.spec.syntax import Number, Text


@dataclass(frozen=True)
class Column:
    """A numeric column."""

    name: str


@dataclass(frozen=True)
class Dim:
    """The current state of a categorical column, or of an axis."""

    name: str


@dataclass(frozen=True)
class Ref:
    """One cell of a parameter."""

    name: str
    indices: tuple["Index", ...] = ()


@dataclass(frozen=True)
class Constant:
    """The numbers of a constant. An axis with `keys` aligns by label, one without by order."""

    name: str
    keys: tuple[tuple[str, ...] | None, ...]
    values: Floats = field(compare=False, repr=False)
    content: bytes = field(init=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "content", self.values.tobytes())


@dataclass(frozen=True)
class Lookup:
    """One cell of a constant."""

    table: Constant
    indices: tuple["Index", ...]


@dataclass(frozen=True)
class Choice:
    """The item of a list of expressions that stands at the current state of an axis."""

    dim: Dim
    items: tuple["Expr", ...]


@dataclass(frozen=True)
class Apply:
    function: str
    operands: tuple["Expr", ...]


@dataclass(frozen=True)
class Same:
    """1 where two states are the same, else 0."""

    left: Dim | Ref
    right: "Index"


@dataclass(frozen=True)
class Size:
    """The number of states of an axis."""

    dim: str


@dataclass(frozen=True)
class Extreme:
    """The `min` or `max` of an expression over all states of the axes that it mentions."""

    function: str
    operand: "Expr"
    dims: tuple[str, ...]


@dataclass(frozen=True)
class Term:
    """A term of `linear()`: a numeric part, times the indicators of some categorical columns."""

    names: tuple[str | Dim, ...]
    """The factors in their written order, for the labels of the coefficients."""
    numeric: "Expr"

    @property
    def dims(self) -> tuple[Dim, ...]:
        return tuple(name for name in self.names if isinstance(name, Dim))


@dataclass(frozen=True)
class Linear:
    """The sum of terms times their coefficients. `coefficients` lacks its last index."""

    coefficients: Ref
    terms: tuple[Term, ...]


@dataclass(frozen=True)
class Share:
    """The probability of the outcome's state, from an operand that runs along `axis`.

    The operand is the states' logits, or each cut point less the predictor.
    """

    link: Literal["softmax", "logit", "probit"]
    operand: "Expr"
    axis: str
    outcome: Dim


type Index = Dim | Ref | Text
type Expr = Number | Column | Ref | Lookup | Choice | Apply | Same | Size | Extreme | Linear | Share

ZERO = Number(0.0, "0")
ONE = Number(1.0, "1")


def walk(node: Expr | Index) -> Iterator[Expr | Index]:
    """The node and everything within it."""
    yield node
    parts: tuple[Expr | Index, ...] = ()
    match node:
        case Ref(_, indices) | Lookup(_, indices):
            parts = indices
        case Choice(dim, items):
            parts = (dim, *items)
        case Apply(_, operands):
            parts = operands
        case Same(left, right):
            parts = (left, right)
        case Extreme(_, operand):
            parts = (operand,)
        case Share(_, operand, _, outcome):
            parts = (operand, outcome)
        case Linear(coefficients, terms):
            parts = (coefficients, *(part for t in terms for part in (t.numeric, *t.dims)))
    for part in parts:
        yield from walk(part)


def _names(kind: type[Ref | Column | Dim], nodes: tuple[Expr | Index, ...]) -> tuple[str, ...]:
    found = (part.name for node in nodes for part in walk(node) if isinstance(part, kind))
    return tuple(dict.fromkeys(found))


def parameters_in(*nodes: Expr | Index) -> tuple[str, ...]:
    return _names(Ref, nodes)


def columns_in(*nodes: Expr | Index) -> tuple[str, ...]:
    return _names(Column, nodes)


def dims_in(*nodes: Expr | Index) -> tuple[str, ...]:
    shares = (part for node in nodes for part in walk(node) if isinstance(part, Share))
    cuts = {share.axis for share in shares if share.link != "softmax"}
    return tuple(dim for dim in _names(Dim, nodes) if dim not in cuts)


def refs_to(name: str, *nodes: Expr) -> set[Ref]:
    """Every distinct way in which the expressions index a parameter."""
    parts = (part for node in nodes for part in walk(node))
    return {part for part in parts if isinstance(part, Ref) and part.name == name}
