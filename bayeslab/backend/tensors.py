"""The spec's expressions and distributions in PyTensor and PyMC."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.utils import ParameterValueError
from pymc.pytensorf import rewrite_pregrad
from pytensor.graph.basic import Constant
from pytensor.graph.replace import clone_replace, graph_replace
from pytensor.graph.traversal import toposort

from bayeslab.common.arrays import Array, Floats
from bayeslab.model.factor import logit
from bayeslab.spec.evaluation import Scope, Tensor
from bayeslab.spec.expression import Expr, parameters_in
from bayeslab.spec.records import DistributionSpec
from bayeslab.spec.syntax import Number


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
        return super().__call__(expr) if parameters_in(expr) else self.lift(self.numeric()(expr))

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


def data(array: Any) -> Tensor:
    """An array as `pm.Data` of the current model."""
    name = f"data_{len(pm.modelcontext(None).named_vars)}"
    array = np.asarray(array)
    return pm.Data(
        name, np.array(array, dtype=float if array.dtype.kind == "f" else np.int64, order="C")
    )


def pymc_arguments(
    distribution: DistributionSpec, arguments: Mapping[str, Tensor]
) -> dict[str, Tensor]:
    """The arguments that PyMC's own class takes: no censoring, and no bound at infinity."""

    def is_infinite(expr: Expr | None) -> bool:
        return isinstance(expr, Number) and np.isinf(expr.value)

    if distribution.name == "MvNormal" and "tau" in arguments:
        # PyMC's density on a precision takes one row only, and it sees through `inv`.
        tau = arguments["tau"]
        identity = pt.eye(tau.shape[-1])
        return {"mu": arguments["mu"], "cov": pt.linalg.solve(tau, identity, b_ndim=2)}
    given = distribution.arguments
    return {k: v for k, v in arguments.items() if k != "censored" and not is_infinite(given.get(k))}


def is_censored(distribution: DistributionSpec) -> bool:
    return "censored" in distribution.written


def unnamed(distribution: DistributionSpec, arguments: Mapping[str, Tensor]) -> Tensor:
    return getattr(pm, distribution.name).dist(**pymc_arguments(distribution, arguments))


def row_density(
    distribution: DistributionSpec, arguments: Mapping[str, Tensor], x: Tensor
) -> Tensor:
    # Where PyMC derives a density it clones the graph, which would cut the ties to the model.
    given = {name: pt.as_tensor(each) for name, each in {**arguments, "x": x}.items()}
    own = {
        name: each if isinstance(each, Constant) else each.type() for name, each in given.items()
    }
    variable = unnamed(distribution, {name: own[name] for name in arguments})
    density = pm.logp(variable, own["x"])
    if is_censored(distribution):
        density = pt.where(own["censored"], pm.logccdf(variable, own["x"]), density)
    return graph_replace(density, {own[name]: given[name] for name in given}, strict=False)


def interpret(
    outputs: Sequence[Tensor],
    inputs: Sequence[Tensor],
    points: Sequence[Sequence[Any]],
    *,
    stabilised: bool = False,
) -> list[list[Array]]:
    """The outputs at each of a few points, node by node in NumPy, which beats compiling them.

    If `stabilised`, they are first rewritten against overflow, as they are for a sampler.
    """
    if stabilised:
        outputs = rewrite_pregrad(clone_replace(list(outputs)))
    nodes = list(toposort(outputs, blockers=inputs))
    results = []
    for point in points:
        known = {
            v: np.asarray(value, dtype=v.dtype) for v, value in zip(inputs, point, strict=True)
        }

        def value_of(variable: Tensor, known: dict[Tensor, Any] = known) -> Any:
            if variable in known:
                return known[variable]
            return (
                variable.data if isinstance(variable, Constant) else variable.get_value(borrow=True)
            )

        with np.errstate(all="ignore"):
            for node in nodes:
                known.update(
                    zip(node.outputs, _perform(node, map(value_of, node.inputs)), strict=True)
                )
        results.append([np.asarray(value_of(output)) for output in outputs])
    return results


def _perform(node: Any, inputs: Iterable[Any]) -> list[Any]:
    storage: list[list[Any]] = [[None] for _ in node.outputs]
    values = list(inputs)
    try:
        node.op.perform(node, values, storage)
    except ParameterValueError:
        # As in a compiled model, an argument out of its range has no density.
        return [np.full_like(values[0], -np.inf)]
    return [cell[0] for cell in storage]
