"""The model that a person would write: a variable a line, and the rows as `observed`.

It is the second opinion on how a spec is read. So PyMC converts each argument from its written
form, and parameters are indexed and `linear()` is summed by code that nothing else uses.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.initial_point import make_initial_point_expression

from bayeslab.backend.families import REPARAMETERISATIONS
from bayeslab.backend.pymc_distributions import matrix_variable, pymc_arguments, pymc_dist
from bayeslab.backend.starts import typical_values
from bayeslab.backend.tensors import TensorScope, interpret
from bayeslab.common.arrays import Array, Floats, Values
from bayeslab.data import Chunk
from bayeslab.distributions import multivariate
from bayeslab.distributions.discrete import BERNOULLI
from bayeslab.model.ordering import log_order_term
from bayeslab.model.plan import Plan
from bayeslab.model.statistics.completeness import gaps_in
from bayeslab.model.statistics.reduction import in_vocabulary, items_of
from bayeslab.model.structure import Block, cells_of, split
from bayeslab.spec.evaluation import Scope, Tensor
from bayeslab.spec.expression import Dim, Expr, Index, Linear, Ref
from bayeslab.spec.records import Derived, DistributionSpec, Observation, Parameter

_MOST_REPEATED = 100_000
"""Up to this many, counted rows are written out, so that they stay an observed variable."""
_START_RADII = np.geomspace(0.1, 30, 300)


def plain_model(plan: Plan, rows: Chunk | None, *, derived: bool = True) -> pm.Model:
    """Return the PyMC model of a plan on complete rows, starting where its density is finite."""
    model = _Builder(plan).build(rows, plan.spec.derived if derived else ())
    if _may_start_outside(plan):
        _start_at_finite_density(model, plan)
    return model


def plain_log_density(
    plan: Plan, rows: Chunk | None, points: Values, stabilised: bool
) -> tuple[Floats, Floats]:
    """Return the log density and the sum of its terms' sizes, each of shape (points,)."""
    model = _Builder(plan, {"default_transform": None}).build(rows)
    inputs = [model.rvs_to_values[model[pymc_name(name)]] for name in points]
    as_pymc = (value + plan.quantities[name].least for name, value in points.items())
    given = list(zip(*as_pymc, strict=True))
    terms = interpret(model.logp(sum=False), inputs, given, stabilised=stabilised)
    totals = np.array([[term.sum() for term in point] for point in terms])
    return totals.sum(1), np.abs(totals).sum(1)


def pymc_name(name: str) -> str:
    """Return the name without a slash, which PyMC refuses since it marks a group in netCDF."""
    return name.replace("/", "_").replace("::", "_")


def _may_start_outside(plan: Plan) -> bool:
    """Return whether data could rule out a start. Of conjugate priors, only a Pareto's can be."""
    components = split(plan, REPARAMETERISATIONS.keys(), coupled=False)
    blocks = (block for each in components for block in each.blocks if isinstance(block, Block))
    return any(each.outer for each in components) or any(block.role == "bound" for block in blocks)


def _start_at_finite_density(model: pm.Model, plan: Plan) -> None:
    """If the data rules out PyMC's own start, try random points ever further from it."""
    rng = np.random.default_rng(0)
    quantities = {pymc_name(name): plan.quantities[name] for name in plan.spec.variables}
    support_points = make_initial_point_expression(
        free_rvs=model.free_RVs,
        rvs_to_transforms=model.rvs_to_transforms,
        initval_strategies=model.rvs_to_initial_values,
        return_transformed=True,
    )
    [starts] = interpret(support_points, [], [[]])

    def moved(variable: Tensor, start: Array, radius: float) -> Any:
        quantity = quantities[variable.name]
        if radius and quantity.states:
            return quantity.least + rng.integers(len(quantity.states), size=start.shape)
        return start + radius * (rng.normal() + rng.normal(0, 0.1, start.shape))

    terms = [term.sum() for term in model.logp(sum=False)]
    for radius in (0, *_START_RADII):
        point = [moved(*each, radius) for each in zip(model.free_RVs, starts, strict=True)]
        if np.isfinite(interpret(terms, model.value_vars, [point])).all():
            break
    else:
        return
    # `pm.do` and its like refuse a model with initial values, so none is set without need.
    if radius:
        [values] = interpret(model.replace_rvs_by_values(model.free_RVs), model.value_vars, [point])
        for variable, value in zip(model.free_RVs, values, strict=True):
            model.set_initval(variable, value)


class _PlainScope(TensorScope):
    def __call__(self, expr: Expr) -> Tensor:
        return self._predictor(expr) if isinstance(expr, Linear) else super().__call__(expr)

    def gather(self, ref: Ref, *last: Tensor) -> Tensor:
        indices = map(self._index, ref.indices, self.variables[ref.name].dims)
        return self.values[ref.name][*indices, *last]

    def _index(self, index: Index, dim: str) -> Tensor:
        return self.codes[index.name] if isinstance(index, Dim) else self.position(index, dim)

    def _predictor(self, linear: Linear) -> Tensor:
        """Return the sum of each term times its coefficient. A baseline state has none."""
        places, columns, used = [], [], 0
        for term in linear.terms:
            # The place of the coefficient for each combination of the term's states.
            table: Any = np.full([len(self.states[dim.name]) for dim in term.dims], -1)
            contrasts = table[*[slice(1, None)] * table.ndim, ...]
            contrasts.flat = np.arange(used, used := used + contrasts.size)
            places.append(table[*(self.codes[dim.name] for dim in term.dims)])
            columns.append(np.where(places[-1] < 0, 0, self.numeric().wide(term.numeric)[0]))
        by_term = np.stack(np.broadcast_arrays(*places), axis=-1)
        coefficients = self._with_axis(len(places)).gather(linear.coefficients, by_term)
        return (coefficients * np.stack(columns, axis=-1)).sum(-1)

    def written(self, distribution: DistributionSpec) -> dict[str, Tensor]:
        """Return each argument as it was written, with only the axes along which it varies."""
        arguments = {}
        for name, expr in (distribution.written or distribution.arguments).items():
            axes = tuple(map(Dim, distribution.axes(name)))
            if axes and isinstance(expr, Ref) and expr.indices[-len(axes) :] == axes:
                arguments[name] = self.gather(Ref(expr.name, expr.indices[: -len(axes)]))
            elif axes:
                arguments[name] = self.along(distribution.axes(name)).wide(expr)
            else:
                arguments[name] = self(expr)
        return arguments


@dataclass
class _Builder:
    plan: Plan
    options: Mapping[str, Any] = field(default_factory=dict)
    values: dict[str, Tensor] = field(default_factory=dict)

    def build(self, rows: Chunk | None, derived: tuple[Derived, ...] = ()) -> pm.Model:
        spec = self.plan.spec
        dims = [dim for variable in spec.variables.values() for dim in variable.dims]
        dims += (dim for quantity in derived for dim in quantity.dims)
        coords = {self.dim(dim): self.plan.states[dim] for dim in dims}
        # With no parent, or it would join a model that the user has open.
        with pm.Model(coords=coords, model=None) as model:
            for parameter in self.plan.parameters:
                self.declare(parameter)
            for term in spec.potentials:
                value = self.tensors(self.plan.scope.along(term.dims)).wide(term.expression)
                name = pymc_name(term.name)
                pm.Potential(f"{name}_potential" if self.dim(name) != name else name, value)
            if rows:
                for observation in spec.observations:
                    self.observe(observation, rows)
            for quantity in derived:
                name = pymc_name(quantity.name)
                pm.Deterministic(
                    f"{name}_derived" if name in model.named_vars else name,
                    self.tensors(self.plan.scope.along(quantity.dims)).wide(quantity.expression),
                    dims=tuple(map(self.dim, quantity.dims)) or None,
                )
        return model

    def dim(self, name: str) -> str:
        """Return a dimension's name in PyMC, where it shares a namespace with the variables."""
        observed = (observation.key for observation in self.plan.spec.observations)
        is_taken = name in self.plan.quantities or name in ("chain", "draw", *observed)
        return f"{name}_state" if is_taken else name

    def tensors(self, scope: Scope) -> _PlainScope:
        return _PlainScope.of(scope, self.values)

    def declare(self, parameter: Parameter) -> None:
        prior, plan, least = (
            parameter.prior.source or parameter.prior,
            self.plan,
            parameter.prior.least,
        )
        if prior.least is not None and prior.written:
            prior = replace(prior, name=BERNOULLI.name)
        given = self.tensors(plan.scope.along(parameter.cell_dims)).written(prior)

        def add(position: int, make: Any, **arguments: Any) -> Tensor:
            variable = parameter.variables[position]
            dims = tuple(map(self.dim, variable.dims)) or None
            shape = plan.quantities[variable.name].shape
            self.values[variable.name] = make(
                pymc_name(variable.name), **arguments, dims=dims, shape=shape, **self.options
            )
            return self.values[variable.name]

        match prior.definition:
            case multivariate.NORMAL_INVERSE_GAMMA:
                terms = len(parameter.first.own)
                shared = {
                    name: given[name][..., 0] if terms and given[name].ndim else given[name]
                    for name in ("alpha", "beta")
                }
                variance = pt.shape_padright(add(1, pm.InverseGamma, **shared), terms)
                add(0, pm.Normal, mu=given["mu"], sigma=pt.sqrt(variance / given["kappa"]))
            case multivariate.NORMAL_INVERSE_WISHART:
                cov = add(1, matrix_variable, nu=given["nu"], scale=given["psi"], inverse=True)
                add(0, pm.MvNormal, mu=given["mu"], cov=cov / given["kappa"][..., None, None])
            case _ if least or (least == 0 and parameter.prior.source):
                last = len(plan.states[parameter.first.name]) - 1
                if parameter.prior.source:
                    number = add(0, getattr(pm, prior.name), **given)
                else:
                    number = add(0, pm.DiscreteUniform, lower=least, upper=least + last)
                # Tables are indexed by position, and Metropolis proposes numbers out of range.
                self.values[parameter.first.name] = pt.clip(number - least, 0, last)
            case multivariate.INVERSE_WISHART:
                add(0, matrix_variable, nu=given["nu"], scale=given["psi"], inverse=True)
            case multivariate.WISHART:
                add(0, matrix_variable, nu=given["nu"], scale=given["V"], inverse=False)
            case _ if prior.ordered:
                add(
                    0,
                    getattr(pm, prior.name),
                    **pymc_arguments(prior, given),
                    **self._order(parameter),
                )
                term = pt.constant(log_order_term(cells_of(plan, parameter)), dtype="float64")
                pm.Potential(f"{pymc_name(parameter.first.name)}_order", term)
            case _:
                add(0, getattr(pm, prior.name), **pymc_arguments(prior, given))

    def _order(self, parameter: Parameter) -> dict[str, Any]:
        """Return the transform and the start of an ordered variable, if the model has those."""
        if "default_transform" in self.options:
            return {}
        earlier = self.plan.parameters[: self.plan.parameters.index(parameter) + 1]
        members = [cells_of(self.plan, each) for each in earlier if not each.names[1:]]
        start = typical_values(members)[0][parameter.first.name][0]
        # Under an upper bound alone, PyMC's coordinate falls as the value rises.
        lower, upper = parameter.prior.bounds
        order = pm.distributions.transforms.Ordered(ascending=bool(lower or not upper))
        return {"transform": order, "initval": start}

    def observe(self, observation: Observation, rows: Chunk) -> None:
        plan, name = self.plan, pymc_name(observation.key)
        likelihood = observation.likelihood.source or observation.likelihood
        counts = rows.numbers[plan.spec.count] if plan.spec.count else np.ones(rows.size)
        gaps = gaps_in(rows).get(observation.columns[0], False)
        kept = np.flatnonzero((counts > 0) & np.logical_not(gaps))
        if not len(kept):
            return
        weights: Floats | None = counts[kept]
        if np.all(counts % 1 == 0) and counts.sum() <= max(_MOST_REPEATED, rows.size):
            kept, weights = kept.repeat(counts[kept].astype(int)), None
        rows = rows.take(kept)
        scope = self.tensors(plan.rows(rows))
        if observation.is_text:
            pm.Potential(name, self._words(observation, rows, scope, weights))
            return
        source = scope.codes if observation.is_categorical else rows.numbers
        columns = [source[column] for column in observation.columns]
        observed = np.stack(columns, axis=1) if columns[1:] else columns[0]
        given = scope.written(likelihood)
        make, arguments = getattr(pm, likelihood.name), pymc_arguments(likelihood, given)
        if "censored" in likelihood.written:
            upper = pt.where(given["censored"], observed, np.inf)
            make, arguments = pm.Censored, {"dist": pymc_dist(likelihood, given), "upper": upper}
        if weights is None:
            arguments |= {"compute_p": False} if "cutpoints" in arguments else {}
            make(name, **arguments, observed=observed)
        else:
            pm.Potential(name, weights * pm.logp(make.dist(**arguments), observed))

    def _words(
        self, observation: Observation, rows: Chunk, scope: Scope, weights: Floats | None
    ) -> Tensor:
        """Return the log likelihood word by word, which needs no matrix of words by vocabulary."""
        column = observation.key
        texts = {column: in_vocabulary(rows.texts[column], self.plan.states[column])}
        row, word, counts = items_of(Chunk(rows.size, texts=texts), observation.columns)
        p = scope.take(row).with_codes({column: word})(observation.likelihood.written["p"])
        return (counts * (1 if weights is None else weights[row]) * pt.log(p)).sum()
