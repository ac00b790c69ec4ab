"""The spec's expressions as PyTensor graphs, and a way to evaluate those without compiling."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, Self

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.utils import ParameterValueError
from pymc.pytensorf import rewrite_pregrad
from pytensor.compile import SharedVariable
from pytensor.graph.basic import Constant
from pytensor.graph.replace import clone_replace
from pytensor.graph.traversal import toposort

from bayeslab.common.arrays import Array, Floats
from bayeslab.spec.evaluation import Scope, Tensor
from bayeslab.spec.expression import Apply, Expr, Extreme, parameters_in
from bayeslab.spec.links import logit
from bayeslab.spec.operations import OPERATIONS
from bayeslab.spec.syntax import Number

_LARGE_DESIGN = 50_000


@dataclass(frozen=True)
class TensorScope(Scope):
    """A scope whose parameters are tensors, with no batch axis. Numbers become constants."""

    xp: ClassVar[Any] = pt

    @classmethod
    def of(cls, scope: Scope, values: Mapping[str, Tensor]) -> Self:
        return cls(*(getattr(scope, field.name) for field in fields(Scope))).given(values)

    def __call__(self, expr: Expr) -> Tensor:
        if isinstance(expr, Number):
            return pt.constant(expr.value, dtype="float64")
        if (log_odds := logit(expr)) is not None:
            # PyTensor stabilises the logs of a sigmoid, but not those of the written formula.
            return pt.sigmoid(self(log_odds))
        if not parameters_in(expr):
            return self.lift(self.numeric()(expr))
        if isinstance(expr, Extreme):
            every = replace(self, shape=(), codes={}).along(expr.dims).wide(expr.operand)
            return getattr(pt, expr.function)(every)
        if isinstance(expr, Apply) and expr.function == "where":
            return self._branch(expr, None)
        return super().__call__(expr)

    def _branch(self, expr: Expr, taken: Tensor | None) -> Tensor:
        """Return a part of a `where`. No gradient, which may be NaN, leaves it unless `taken`."""
        if not parameters_in(expr):
            return self(expr)
        if not isinstance(expr, Apply):
            return pt.where(taken, self(expr), 1.0)
        if expr.function != "where":
            operands = (self._branch(operand, taken) for operand in expr.operands)
            return OPERATIONS[expr.function][1](pt, *operands)
        test, *branches = expr.operands
        holds = abs(self(test)) > 0
        masks = (mask if taken is None else mask & taken for mask in (holds, ~holds))
        return pt.where(holds, *map(self._branch, branches, masks))

    def lift(self, array: Any) -> Tensor:
        return pt.constant(np.asarray(array))

    def lift_table(self, values: Floats) -> Tensor:
        return pt.constant(values)

    def wide(self, expr: Expr) -> Tensor:
        if not parameters_in(expr):
            return self.lift(self.numeric().wide(expr)[0])
        return self(expr) + self.lift(np.zeros(self.shape))

    def inner(self, left: Tensor, right: Tensor) -> Tensor:
        return (left * right).sum(-1)

    def cholesky(self, matrix: Tensor) -> Tensor:
        return pt.linalg.cholesky(matrix)

    def _pick(self, value: Tensor, positions: list[Tensor]) -> Tensor:
        return value[tuple(positions)] if positions else value


@dataclass(frozen=True)
class DataScope(TensorScope):
    """Numbers become `pm.Data`, so that the compiled graph serves any data of any size."""

    def lift(self, array: Any) -> Tensor:
        # PyTensor broadcasts only an axis whose length of one is part of the graph.
        array = np.asarray(array)
        single = tuple(axis for axis, length in enumerate(array.shape) if length == 1)
        return pt.expand_dims(data(array.squeeze()), single)

    def lift_table(self, values: Floats) -> Tensor:
        return data(values)

    def inner(self, left: Tensor, right: Tensor) -> Tensor:
        # BLAS is slow to compile, which only a large design repays.
        is_design = isinstance(right, SharedVariable) and (left.ndim, right.ndim) == (1, 2)
        if is_design and right.get_value(borrow=True).size > _LARGE_DESIGN:
            return right @ left
        return super().inner(left, right)


def data(array: Any) -> Tensor:
    """Return an array as `pm.Data` of the current model."""
    name = f"data_{len(pm.modelcontext(None).named_vars)}"
    array = np.asarray(array)
    array = np.array(array, dtype=float if array.dtype.kind == "f" else np.int64, order="C")
    # PyMC refuses to start with NaN, which the branch that a `where` does not take may hold.
    shared = pm.Data(name, np.zeros_like(array))
    shared.set_value(array.astype(shared.dtype, copy=False), borrow=True)
    return shared


def interpret(
    outputs: Sequence[Tensor],
    inputs: Sequence[Tensor],
    points: Sequence[Sequence[Any]],
    *,
    stabilised: bool = False,
) -> list[list[Array]]:
    """Return the outputs at each of a few points, node by node in NumPy, which beats compiling.

    If `stabilised`, they are first rewritten against overflow, as they are for a sampler.
    """
    if stabilised:
        outputs = rewrite_pregrad(clone_replace(list(outputs)))
    nodes = list(toposort(outputs, blockers=inputs))

    def at(point: Sequence[Any]) -> list[Array]:
        known = {v: np.asarray(value, v.dtype) for v, value in zip(inputs, point, strict=True)}

        def value_of(v: Tensor) -> Any:
            if v in known:
                return known[v]
            return v.data if isinstance(v, Constant) else v.get_value(borrow=True)

        for node in nodes:
            results = _perform(node, [*map(value_of, node.inputs)])
            known.update(zip(node.outputs, results, strict=True))
        return [np.asarray(value_of(output)) for output in outputs]

    with np.errstate(all="ignore"):
        return [at(point) for point in points]


def _perform(node: Any, values: list[Any]) -> list[Any]:
    storage: list[list[Any]] = [[None] for _ in node.outputs]
    try:
        node.op.perform(node, values, storage)
    except ParameterValueError:
        # As in a compiled model, an argument out of its range has no density.
        return [np.full_like(values[0], -np.inf)]
    return [cell[0] for cell in storage]
