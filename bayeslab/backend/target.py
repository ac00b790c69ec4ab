"""A PyMC model as a log density on a flat vector, for samplers from elsewhere."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.pytensorf import compile as compile_function
from pymc.pytensorf import join_nonshared_inputs, rewrite_pregrad
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph.replace import clone_replace
from pytensor.graph.traversal import graph_inputs

from bayeslab.common.arrays import Floats, Values
from bayeslab.common.errors import BayeslabError, listing


class Target:
    """A model's log density on PyMC's unconstrained coordinates, with their Jacobian.

    Attributes
    ----------
    dim
        The number of coordinates.
    initial_point
        Where PyMC would start, of shape (dim,). It says nothing of the posterior.
    """

    def __init__(self, model: pm.Model, names: Mapping[str, str] | None = None) -> None:
        """Compile the model with its present data. `names` renames variables in `constrain`."""
        if not model.free_RVs:
            raise BayeslabError("the model has no parameters, so there is nothing to sample.")
        if discrete := [model.values_to_rvs[each].name for each in model.discrete_value_vars]:
            raise BayeslabError(
                f"a target has a gradient, and the discrete {listing(discrete)} has none. Sum it "
                "out of the model, or sample it in your own way and give the draws to `check`."
            )
        variables = [*model.free_RVs, *model.deterministics]
        outputs = [model.logp(), *model.replace_rvs_by_values(variables)]
        # A later `pm.set_data` must not change a target whose posterior is already known.
        data = {
            each: pt.constant(each.get_value(), dtype=each.dtype)
            for each in graph_inputs(outputs)
            if isinstance(each, SharedVariable) and isinstance(each.type, pt.TensorType)
        }
        point = model.initial_point(random_seed=0)
        (logp, *values), x = join_nonshared_inputs(
            point, clone_replace(outputs, data), model.value_vars
        )
        logp = rewrite_pregrad(logp)
        gradient = pytensor.grad(logp, x, disconnected_inputs="ignore")
        self._logp_and_grad = compile_function([x], [logp, gradient])
        self._values = compile_function([x], values)
        self._names = [(names or {}).get(each.name, each.name) for each in variables]
        self._dtype = x.dtype
        self.initial_point: Floats = np.concatenate(
            [point[each.name].ravel() for each in model.value_vars], dtype=float
        )
        self.dim: int = len(self.initial_point)

    def logp_and_grad(self, x: Any) -> tuple[float, Floats]:
        """Return the log density at x (dim,), or -inf where there is none, and its gradient."""
        x = np.asarray(x, self._dtype)
        if x.shape != (self.dim,):
            raise BayeslabError(f"x has shape {x.shape}. Give one point, of shape ({self.dim},).")
        logp, gradient = self._logp_and_grad(x)
        return -np.inf if np.isnan(logp) else float(logp), np.array(gradient, float)

    def constrain(self, xs: Any) -> Values:
        """Return each variable (chain, draw, ...) at the points xs (chain, draw, dim)."""
        xs = np.asarray(xs, self._dtype)
        if xs.ndim != 3 or xs.shape[2] != self.dim or not xs.size:
            raise BayeslabError(
                f"xs has shape {xs.shape}; expected (chain, draw, {self.dim}). "
                "For a single chain, add an axis: xs[None]."
            )
        by_variable = zip(*map(self._values, xs.reshape(-1, self.dim)), strict=True)
        return {
            name: np.reshape(values, (*xs.shape[:2], *values[0].shape))
            for name, values in zip(self._names, by_variable, strict=True)
        }

    def __repr__(self) -> str:
        return f"<Target of {listing(self._names)}, with dim={self.dim}>"
