"""What the graph of a user's PyMC model says of its variables, and its terms at a few points."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.initial_point import make_initial_point_expression
from pymc.logprob.basic import conditional_logp
from pytensor.graph.traversal import ancestors, toposort
from pytensor.scalar import Cast, Reciprocal, Sub
from pytensor.tensor.elemwise import DimShuffle, Elemwise

from bayeslab.backend.tensors import interpret
from bayeslab.common.arrays import Array, Floats, Values
from bayeslab.distributions.catalogue import CATALOGUE
from bayeslab.spec.evaluation import Tensor

_SINGLE = ("float16", "float32")
_LARGEST_JACOBIAN = 300
_STORED_AS = {
    "BetaBinomial": ("n", "alpha", "beta"),
    "HalfNormal": ("", "sigma"),
    "NegativeBinomial": ("n", "p"),
    "Triangular": ("lower", "c", "upper"),
}
"""The order of an Op's inputs, where it is not the catalogue's."""
_RATES = {"Exponential": "lam", "Gamma": "beta"}
"""The arguments whose reciprocal the Op holds."""


def family_of(variable: Tensor) -> tuple[str, dict[str, Tensor]] | None:
    """Return the catalogue's name for a variable's distribution and its arguments, if any."""
    op = variable.owner.op
    if isinstance(op, pm.Mixture.rv_type):
        _, w, *components = variable.owner.inputs
        name, arguments = family_of(components[0]) or ("", {})
        is_normal = name == "Normal" and len(components) == 1
        return ("NormalMixture", {"w": w, **arguments}) if is_normal else None
    if isinstance(op, pm.Categorical) and (ordinal := _ordinal(variable.owner.inputs[-1])):
        return ordinal
    for name, definition in CATALOGUE.items():
        kind = getattr(pm, name, None)
        if name != "Wishart" and isinstance(kind, type) and isinstance(op, kind):
            order = _STORED_AS.get(name, definition.canonical)
            arguments = dict(zip(order, op.dist_params(variable.owner), strict=False))
            arguments.pop("", None)
            if rate := _RATES.get(name):
                arguments[rate] = _reciprocal(arguments[rate])
            return name, arguments
    return None


def _ordinal(p: Tensor) -> tuple[str, dict[str, Tensor]] | None:
    """Return the family whose probabilities seem to be p, which is all that PyMC keeps of it."""
    for node in reversed([*toposort([p])]):
        if isinstance(getattr(node.op, "scalar_op", None), Sub):
            for name, step in (("OrderedLogistic", 1), ("OrderedProbit", -1)):
                cutpoints, eta = node.inputs[::step]
                shuffle = eta.owner and eta.owner.op
                is_padded = isinstance(shuffle, DimShuffle) and shuffle.new_order[-1:] == ("x",)
                if is_padded and cutpoints.broadcastable == (*[True] * (p.ndim - 1), False):
                    return name, {"eta": eta.owner.inputs[0], "cutpoints": cutpoints}
    return None


def _reciprocal(tensor: Tensor) -> Tensor:
    op = tensor.owner and tensor.owner.op
    if isinstance(op, DimShuffle):
        return _reciprocal(tensor.owner.inputs[0]).dimshuffle(op.new_order)
    is_reciprocal = isinstance(getattr(op, "scalar_op", None), Reciprocal)
    return tensor.owner.inputs[0] if is_reciprocal else pt.reciprocal(tensor)


def _in_double(outputs: Sequence[Tensor], inputs: Sequence[Tensor]) -> list[Tensor]:
    """Return a copy whose real arithmetic takes and gives doubles.

    PyTensor takes log(2) in single precision, and interpreted, the reciprocal of 4 may be 0.
    """
    new: dict[Tensor, Tensor] = {}
    for node in toposort(outputs, blockers=inputs):
        given = [new.get(each, each) for each in node.inputs]
        if isinstance(node.op, Elemwise) and node.outputs[0].dtype.startswith("float"):
            given = [each.astype("float64") for each in given]
            is_cast = isinstance(node.op.scalar_op, Cast)
            results = given if is_cast else node.op.make_node(*given).outputs
            new.update(zip(node.outputs, results, strict=True))
        elif given != node.inputs:
            new.update(zip(node.outputs, node.op.make_node(*given).outputs, strict=True))
    return [new.get(each, each) for each in outputs]


@dataclass(frozen=True)
class Graph:
    """A model, which is only ever read. Points hold its free variables: shape (points, ...)."""

    model: Any

    @cached_property
    def free(self) -> dict[str, Tensor]:
        return {variable.name: variable for variable in self.model.free_RVs}

    @cached_property
    def observed(self) -> dict[str, Array]:
        variables = self.model.observed_RVs
        [data] = interpret([self.model.rvs_to_values[each] for each in variables], [], [[]])
        return {each.name: value for each, value in zip(variables, data, strict=True)}

    @cached_property
    def centre(self) -> Values:
        """One point, amid each prior."""
        points = make_initial_point_expression(
            free_rvs=self.model.free_RVs,
            rvs_to_transforms=dict.fromkeys(self.model.free_RVs),
            initval_strategies={},
        )
        [values] = interpret(_in_double(points, []), [], [[]])
        return {name: value[None] for name, value in zip(self.free, values, strict=True)}

    @cached_property
    def is_single_precision(self) -> bool:
        """Whether any variable or array of data has been rounded to seven digits."""
        inputs = ancestors([*self.model.basic_RVs, *self.model.potentials])
        given = [*self.free.values(), *(v for v in inputs if not v.owner and getattr(v, "ndim", 0))]
        return any(each.dtype in _SINGLE for each in (*given, *self.observed.values()))

    def at(
        self, outputs: Sequence[Tensor], points: Values, more: Mapping[Tensor, Array] | None = None
    ) -> list[Array]:
        """Return each output at the points and `more` inputs: shape (points, ...)."""
        given = {self.free[name]: value for name, value in points.items()} | dict(more or {})
        count = max(map(len, given.values()))
        given |= {self.model[name]: data[None] for name, data in self.observed.items()}
        inputs = list(given)
        rows = [[value[at % len(value)] for value in given.values()] for at in range(count)]
        results = interpret(_in_double(outputs, inputs), inputs, rows)
        return [np.stack(each) for each in zip(*results, strict=True)]

    def axes(self, name: str, shape: tuple[int, ...]) -> dict[str, tuple[str, ...]]:
        """Return the labels along each of a variable's dims, as its trace has them."""
        dims = self.model.named_vars_to_dims.get(name) or (None,) * len(shape)
        return {
            dim or f"{name}_dim_{at}": tuple(map(str, self.model.coords.get(dim) or range(length)))
            for at, (dim, length) in enumerate(zip(dims, shape, strict=True))
        }

    def parents(self, name: str, among: Collection[str]) -> set[str]:
        """Return the free variables and those of `among` on which a term directly depends."""
        stops = {self.model[each] for each in (*among, *self.free, *self.observed)}
        found = ancestors(self.model[name].owner.inputs, blockers=stops)
        return {each.name for each in found if each in stops} - self.observed.keys()

    def log_terms(self, points: Values) -> Values:
        """Return the log density of each entry of every variable and potential, with no Jacobian.

        It is -inf at a point that the variable's transform cannot reach.
        """
        model = self.model
        stand_ins = {variable: variable.type() for variable in self.free.values()}
        data = {variable: model.rvs_to_values[variable].copy() for variable in model.observed_RVs}
        densities = conditional_logp(stand_ins | data)
        outputs = [*(densities[value] for value in (stand_ins | data).values()), *model.potentials]
        more = {stand_in: points[variable.name] for variable, stand_in in stand_ins.items()}
        names = (each.name for each in (*stand_ins, *data, *model.potentials))
        terms = dict(zip(names, self.at(outputs, points, more), strict=True))
        for name in self.free:
            z = self.unconstrained(name, points)
            terms[name][~np.isfinite(z).reshape(len(z), -1).all(1)] = -np.inf
        return terms

    def unconstrained(self, name: str, points: Values) -> Floats:
        variable = self.free[name]
        if (transform := self.model.rvs_to_transforms[variable]) is None:
            return points[name]
        return self.at([transform.forward(variable, *variable.owner.inputs)], points)[0]

    def constrained(self, name: str, z: Floats, points: Values) -> Floats:
        variable = self.free[name]
        if (transform := self.model.rvs_to_transforms[variable]) is None:
            return z
        free = self.model.rvs_to_values[variable]
        return self.at([transform.backward(free, *variable.owner.inputs)], points, {free: z})[0]

    def jacobian_error(self, name: str, points: Values) -> Floats | None:
        """Return the log Jacobian that a user's own transform states, less the true one."""
        variable = self.free[name]
        transform = self.model.rvs_to_transforms[variable]
        if transform is None or type(transform).__module__.startswith("pymc."):
            return None
        free, inputs = self.model.rvs_to_values[variable], variable.owner.inputs
        more = {free: self.unconstrained(name, points)}
        true = self.log_jacobian(transform.backward(free, *inputs), [free], points, more)
        [stated] = self.at([transform.log_jac_det(free, *inputs).sum()], points, more)
        return None if true is None else stated - true

    def log_jacobian(
        self,
        output: Tensor,
        inputs: Sequence[Tensor],
        points: Values,
        more: Mapping[Tensor, Array] | None = None,
    ) -> Floats | None:
        """Return log |det| of d output / d inputs at each point, if it is square and not huge."""
        more = dict(more or {})
        value, *given = self.at([output, *inputs], points, more)
        size = value[0].size
        if size != sum(each[0].size for each in given) or any(g.dtype.kind != "f" for g in given):
            return None
        weights = pt.dvector()
        constant = [each for each in self.model.basic_RVs if each not in inputs]
        slopes = pt.grad(output.ravel() @ weights, list(inputs), consider_constant=constant)
        row = pt.concatenate([slope.ravel() for slope in slopes])

        def times(vector: Floats) -> Floats:
            return self.at([row], points, more | {weights: vector[None]})[0]

        diagonal, uneven = times(np.ones(size)), np.linspace(1, 2, size)
        if np.allclose(times(uneven), diagonal * uneven, rtol=1e-12, atol=0, equal_nan=True):
            return np.asarray(np.log(np.abs(diagonal)).sum(1))
        if size > _LARGEST_JACOBIAN:
            return None
        return np.asarray(np.linalg.slogdet(np.stack([*map(times, np.eye(size))], 1)).logabsdet)
