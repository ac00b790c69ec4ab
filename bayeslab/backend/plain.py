"""The model that a person would write: a variable a line, and the rows as `observed`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayeslab.backend.tensors import TensorScope, interpret, is_censored, pymc_arguments, unnamed
from bayeslab.backend.wishart import matrix_variable
from bayeslab.common.arrays import Floats, Values
from bayeslab.data import Chunk
from bayeslab.model.plan import Plan
from bayeslab.model.statistics.completeness import gaps_in
from bayeslab.model.statistics.reduction import in_vocabulary, items_of
from bayeslab.spec.evaluation import Scope, Tensor
from bayeslab.spec.expression import Dim, Ref
from bayeslab.spec.records import DistributionSpec, Observation, Parameter

_MOST_REPEATED = 100_000
"""Up to this many, counted rows are written out, so that they stay an observed variable."""


def plain_model(plan: Plan, rows: Chunk | None, *, transformed: bool = True) -> pm.Model:
    """The PyMC model of a plan, on complete rows."""
    builder = _Builder(plan, {} if transformed else {"default_transform": None})
    dims = dict.fromkeys(dim for variable in plan.spec.variables.values() for dim in variable.dims)
    coords = {builder.dim(dim): plan.states[dim] for dim in dims}
    # With no parent, or it would join a model that the user has open.
    with pm.Model(coords=coords, model=None) as model:
        for parameter in plan.parameters:
            builder.declare(parameter)
        for observation in plan.spec.observations if rows else ():
            builder.observe(observation, rows)  # type: ignore[arg-type]
    return model


def plain_log_density(
    plan: Plan, rows: Chunk, points: Values, stabilised: bool
) -> tuple[Floats, Floats]:
    """At a batch of points, the plain model's log density and the sum of its terms' sizes."""
    model = plain_model(plan, rows, transformed=False)
    inputs = [model.rvs_to_values[model[pymc_name(name)]] for name in points]
    as_pymc = (value + plan.quantities[name].least for name, value in points.items())
    given = list(zip(*as_pymc, strict=True))
    terms = interpret(model.logp(sum=False), inputs, given, stabilised=stabilised)
    totals = np.array([[term.sum() for term in point] for point in terms])
    return totals.sum(1), np.abs(totals).sum(1)


@dataclass
class _Builder:
    plan: Plan
    options: Mapping[str, Any]
    values: dict[str, Tensor] = field(default_factory=dict)

    def dim(self, name: str) -> str:
        """PyMC has one namespace for dimensions and variables."""
        spec = self.plan.spec
        taken = (
            name in spec.variables
            or name in ("chain", "draw")
            or any(o.key == name for o in spec.observations)
        )
        return f"{name}_state" if taken else name

    def arguments(self, distribution: DistributionSpec, scope: Scope) -> dict[str, Tensor]:
        arguments = {}
        # PyMC keeps the gradient of a logistic finite only if it is handed the logit.
        is_logit = "logit_p" in distribution.written
        for name, expr in (distribution.written if is_logit else distribution.arguments).items():
            axes = tuple(map(Dim, distribution.axes(name)))
            tensors = TensorScope.of(scope, self.values)
            if axes and isinstance(expr, Ref) and expr.indices[-len(axes) :] == axes:
                arguments[name] = tensors.gather(Ref(expr.name, expr.indices[: -len(axes)]))
            elif axes:
                arguments[name] = tensors.along(distribution.axes(name)).wide(expr)
            else:
                arguments[name] = tensors(expr)
        return arguments

    def declare(self, parameter: Parameter) -> None:
        prior, plan = parameter.prior, self.plan
        given = self.arguments(prior, plan.scope.along(parameter.cell_dims))

        def add(position: int, make: Any, **arguments: Any) -> Tensor:
            variable = parameter.variables[position]
            dims = tuple(map(self.dim, variable.dims)) or None
            shape = plan.quantities[variable.name].shape
            self.values[variable.name] = make(
                pymc_name(variable.name), **arguments, dims=dims, shape=shape, **self.options
            )
            return self.values[variable.name]

        match prior.name:
            case "NormalInverseGamma":
                terms = len(parameter.first.own)
                shared = {
                    name: given[name][..., 0] if terms and given[name].ndim else given[name]
                    for name in ("alpha", "beta")
                }
                variance = pt.shape_padright(add(1, pm.InverseGamma, **shared), terms)
                add(0, pm.Normal, mu=given["mu"], sigma=pt.sqrt(variance / given["kappa"]))
            case "NormalInverseWishart":
                cov = add(1, matrix_variable, nu=given["nu"], scale=given["psi"], inverse=True)
                add(0, pm.MvNormal, mu=given["mu"], cov=cov / given["kappa"][..., None, None])
            case "Categorical" if prior.least:
                last = len(plan.states[parameter.first.name]) - 1
                number = add(0, pm.DiscreteUniform, lower=prior.least, upper=prior.least + last)
                # Tables are indexed by position, and Metropolis proposes numbers out of range.
                self.values[parameter.first.name] = pt.clip(number - prior.least, 0, last)
            case "InverseWishart":
                add(0, matrix_variable, nu=given["nu"], scale=given["psi"], inverse=True)
            case "Wishart":
                add(0, matrix_variable, nu=given["nu"], scale=given["V"], inverse=False)
            case _:
                add(0, getattr(pm, prior.name), **pymc_arguments(prior, given))

    def observe(self, observation: Observation, rows: Chunk) -> None:
        plan, likelihood, name = self.plan, observation.likelihood, pymc_name(observation.key)
        counts = rows.numbers[plan.spec.count] if plan.spec.count else np.ones(rows.size)
        gaps = gaps_in(rows).get(observation.columns[0], False)
        kept = np.flatnonzero((counts > 0) & np.logical_not(gaps))
        if not len(kept):
            return
        weights: Floats | None = counts[kept]
        if np.all(counts % 1 == 0) and counts.sum() <= max(_MOST_REPEATED, rows.size):
            kept, weights = kept.repeat(counts[kept].astype(int)), None
        rows = rows.take(kept)
        scope = plan.rows(rows)
        if likelihood.name == "Words":
            pm.Potential(name, self._words(observation, rows, scope, weights))
            return
        observed = (
            scope.codes[observation.key]
            if observation.is_categorical
            else _squeezed([rows.numbers[column] for column in observation.columns])
        )
        given = self.arguments(likelihood, scope)
        make, arguments = getattr(pm, likelihood.name), pymc_arguments(likelihood, given)
        if is_censored(likelihood):
            upper = pt.where(given["censored"], observed, np.inf)
            make, arguments = pm.Censored, {"dist": unnamed(likelihood, given), "upper": upper}
        if weights is None:
            make(name, **arguments, observed=observed)
        else:
            pm.Potential(name, weights * pm.logp(make.dist(**arguments), observed))

    def _words(
        self, observation: Observation, rows: Chunk, scope: Scope, weights: Floats | None
    ) -> Tensor:
        """Word by word, since a Categorical would need a dense matrix of words by vocabulary."""
        column = observation.key
        texts = {column: in_vocabulary(rows.texts[column], self.plan.states[column])}
        row, word, counts = items_of(Chunk(rows.size, texts=texts), observation.columns)
        items = scope.take(row).with_codes({column: word})
        probabilities = TensorScope.of(items, self.values)(observation.likelihood.arguments["p"])
        return (counts * (1 if weights is None else weights[row]) * pt.log(probabilities)).sum()


def _squeezed(columns: Sequence[Floats]) -> Floats:
    return columns[0] if len(columns) == 1 else np.stack(columns, axis=1)


def pymc_name(name: str) -> str:
    """PyMC refuses a slash in a name, which would mark a group in netCDF."""
    return name.replace("/", "_").replace("::", "_")
