"""The value of a formula in each row of a batch.

A number is NaN where it is missing, and infinite where it is undefined, as `log(0)` is. So either
is a fault only in a row that is kept, and in the branch of `where()` that is taken.
"""

import functools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bayeslab.common.arrays import Array, Bools, Floats
from bayeslab.common.errors import DataError, SpecError
from bayeslab.data.cells import Batch, CellError, Coded, as_coded, factorize, text_of
from bayeslab.data.labels import plain_label, seconds_of, truth_of
from bayeslab.data.numerals import number_in
from bayeslab.spec.operations import OPERATIONS
from bayeslab.spec.preparation import is_summary
from bayeslab.spec.syntax import Call, Name, Node, Number, Text, unparse

type Operand = tuple[Node, bool]
"""A node, and whether it is wanted as labels."""


def may_be_label(node: Node) -> bool:
    match node:
        case Call("lag", (operand, _)):
            return may_be_label(operand)
        case Call("where", (_, *branches)):
            return any(map(may_be_label, branches))
    return isinstance(node, Name | Text)


def as_test(node: Node) -> Node:
    """Return the node as a test, in which a column may read false/true or no/yes."""
    return Call("truth", (node,)) if may_be_label(node) else node


def _orders_dates(call: Call) -> bool:
    is_order = call.function in ("<", "<=", ">", ">=")
    return is_order and any(isinstance(operand, Text) for operand in call.arguments)


def _operands(call: Call, as_labels: bool) -> list[Operand]:
    match call.function, call.arguments:
        case "lag", (operand, _):
            return [(operand, as_labels)]
        case "where", (test, *branches):
            return [(as_test(test), False), *((branch, as_labels) for branch in branches)]
        case (("and" | "or" | "not"), tests):
            return [(as_test(test), False) for test in tests]
        case (("==" | "!=" | "truth"), operands) if all(map(may_be_label, operands)):
            return [(operand, True) for operand in operands]
        case _, operands if _orders_dates(call):
            return [(operand, True) for operand in operands]
    return [] if is_summary(call) else [(operand, False) for operand in call.arguments]


def inputs_of(node: Node, as_labels: bool = False) -> Iterator[tuple[str, bool]]:
    """Yield each column that is read, once summaries are settled, and whether as labels."""
    if isinstance(node, Name):
        yield node.name, as_labels
    for operand in _operands(node, as_labels) if isinstance(node, Call) else ():
        yield from inputs_of(*operand)


@dataclass
class Evaluator:
    """Evaluates formulas on one batch. Labels are arrays of the cells themselves."""

    batch: Batch
    numbers: Mapping[str, Floats]
    summaries: Mapping[str, float]
    missing: frozenset[str]
    start: int
    """How many rows came before the batch."""
    history: dict[Operand, Array]
    """The last values of each lag's operand, carried from batch to batch."""
    hidden: Bools | None = None
    """The rows that a lag takes for missing."""
    _known: dict[Operand, Array] = field(default_factory=dict)

    def __call__(self, node: Node, as_labels: bool = False) -> Array:
        """Return the node's value: shape (rows,)."""
        if (node, as_labels) not in self._known:
            value = self._value(node, as_labels)
            self._known[node, as_labels] = np.broadcast_to(value, self.batch.size)
        return self._known[node, as_labels]

    def _value(self, node: Node, as_labels: bool) -> Any:
        match node:
            case Number(value):
                return value
            case Text(label) if as_labels:
                return np.array(label, object)
            case Name(name) if not as_labels:
                return self.numbers[name]
            case Name():
                cells = self._coded(node)
                return np.fromiter([*cells.values, None], object)[cells.codes]
            case Call("row"):
                return self.start + np.arange(1.0, self.batch.size + 1)
            case Call() if is_summary(node):
                return self.summaries[unparse(node)]
            case Call("lag", (operand, Number(steps))):
                return self._lagged((node, as_labels), self(operand, as_labels), int(steps))
            case Call("truth", (operand,)):
                return self._mapped(operand, truth_of)
            case Call("==" | "!=" as function, operands) if all(map(may_be_label, operands)):
                return _applied(function, self._identities(operands))
            case Call(function, operands) if _orders_dates(node):
                return _applied(function, [self._mapped(each, seconds_of) for each in operands])
            case Call(function):
                return _applied(function, [self(*each) for each in _operands(node, as_labels)])
        raise SpecError(f"the label {unparse(node)} stands where a number belongs.")

    def _lagged(self, key: Operand, values: Array, steps: int) -> Array:
        if self.hidden is not None:
            values = np.where(self.hidden, np.nan, values)
        known = np.concatenate([self.history.get(key, values[:0]), values])
        self.history[key] = known[-steps:]
        earlier = known[:-steps]
        return np.concatenate([np.full(len(values) - len(earlier), np.nan), earlier])

    def _coded(self, node: Node) -> Coded:
        if isinstance(node, Name) and node.name in self.batch.columns:
            return as_coded(self.batch.columns[node.name])
        if isinstance(node, Name | Text):
            cell = node.label if isinstance(node, Text) else None
            return Coded(np.zeros(self.batch.size, np.int8), [cell])
        return coded(self(node, True))

    def _mapped(self, node: Node, read: Callable[[str], float]) -> Floats:
        """Return `read` of each label, and NaN for a missing one: shape (rows,)."""

        def value(cell: Any) -> float:
            text = text_of(cell)
            if text in self.missing and not isinstance(node, Text):
                return np.nan
            return np.inf if cell == np.inf else read(text)

        try:
            cells = self._coded(node)
            return np.array([*cells.read_values(value), np.nan])[cells.codes]
        except CellError as error:
            raise DataError(f"{self.batch.rows(error.row)}, {unparse(node)}: {error}") from None

    def _identities(self, operands: tuple[Node, ...]) -> list[Floats]:
        """Return a number for each label of each operand, the same for labels that match."""
        known: dict[str | float, float] = {}
        # Two columns may well hold numbers, and then 1.50 is 1.5.
        are_columns = not any(isinstance(operand, Text) for operand in operands)

        def identity(text: str) -> float:
            number = number_in(text) if are_columns else None
            return known.setdefault(plain_label(text) if number is None else number, len(known))

        return [self._mapped(operand, identity) for operand in operands]


def coded(cells: Array) -> Coded:
    """Return labels by their distinct values."""
    # No NaN equals another, so each would be a value of its own.
    return factorize(np.where(cells != cells, np.array(None), cells).tolist())


@np.errstate(all="ignore")
def _applied(function: str, operands: list[Array]) -> Array:
    if function == "where":
        test, *branches = operands
        return np.where(np.isfinite(test), np.where(test != 0, *branches), test)
    result: Array = OPERATIONS[function][1](np, *operands)
    if all(np.isfinite(each).all() for each in (result, *operands)):
        return result
    is_missing = functools.reduce(np.logical_or, map(np.isnan, operands))
    is_undefined = functools.reduce(np.logical_or, map(np.isinf, operands), ~np.isfinite(result))
    result = np.where(is_missing, np.nan, np.where(is_undefined, np.inf, result))
    if function in ("and", "or"):
        # One side can decide alone, as in R and SQL.
        for side in operands:
            result[np.isfinite(side) & ((side != 0) == (function == "or"))] = function == "or"
    return result
