"""Constants as arrays, whatever mix of lists and tables they were written in."""

import math

import numpy as np

from bayeslab.common.arrays import Floats
from bayeslab.common.errors import SpecError, listing
from bayeslab.spec.expression import Constant
from bayeslab.spec.operations import OPERATIONS
from bayeslab.spec.syntax import Call, Node, Number, parse
from bayeslab.spec.yaml_tree import Tree

type _Keys = tuple[tuple[str, ...] | None, ...]


def read_table(name: str, tree: Tree) -> Constant:
    keys, values = _read(name, tree)
    return Constant(name, keys, values)


def are_equal(tree: Tree, other: Tree) -> bool:
    """Return whether two constants are valid and have the same values, however written."""
    try:
        (keys, values), (other_keys, other_values) = _read("", tree), _read("", other)
    except SpecError:
        return False
    return keys == other_keys and np.array_equal(values, other_values)


def _read(name: str, tree: Tree) -> tuple[_Keys, Floats]:
    if isinstance(tree, str):
        return (), np.asarray(_number(name, tree))
    if not tree:
        raise SpecError(f"{name} is empty. Give it a number, a list or a table.")
    own = tuple(tree) if isinstance(tree, dict) else None
    items = tree.items() if isinstance(tree, dict) else enumerate(tree)
    rows = {f"{name}[{key}]": _read(f"{name}[{key}]", item) for key, item in items}
    (first_name, (keys, first)), *_ = rows.items()
    aligned = []
    for row_name, (row_keys, row) in rows.items():
        if row.shape != first.shape or _unordered(row_keys) != _unordered(keys):
            raise SpecError(
                f"{row_name} has {_layout(row_keys, row)}, but {first_name} has "
                f"{_layout(keys, first)}. Give every row the same."
            )
        for axis, (have, want) in enumerate(zip(row_keys, keys, strict=True)):
            if have and want and have != want:
                row = row.take([have.index(key) for key in want], axis)
        aligned.append(row)
    return (own, *keys), np.stack(aligned)


def _unordered(keys: _Keys) -> list[set[str]]:
    return [set(axis or ()) for axis in keys]


def _layout(keys: _Keys, values: Floats) -> str:
    axes = [
        f"the keys {listing(axis)}" if axis else f"{length} items"
        for axis, length in zip(keys, values.shape, strict=True)
    ]
    return " by ".join(axes) or "one number"


def _number(name: str, text: str) -> float:
    try:
        value: float | None = float(text)
    except ValueError:
        value = fold(parse(text))
    if value is None or not math.isfinite(value):
        raise SpecError(f"{name} is '{text}', which is not a finite number.")
    return value


def fold(node: Node) -> float | None:
    """The value of arithmetic on plain numbers, such as `1 / 3`; None for anything else."""
    match node:
        case Number(value):
            return value
        case Call(function, arguments, ()) if function in OPERATIONS:
            arity, operation = OPERATIONS[function]
            operands = [fold(argument) for argument in arguments]
            if len(operands) == arity and None not in operands:
                with np.errstate(all="ignore"):
                    return float(operation(np, *map(np.float64, operands)))
    return None
