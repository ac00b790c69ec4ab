"""One observation's statistics, and the log likelihood that they give.

The functions take their arithmetic from the scope, so they serve NumPy and PyTensor alike.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from bayeslab.common.arrays import Floats, Values
from bayeslab.model.chunked import Chunked
from bayeslab.model.statistics.forms import Form
from bayeslab.model.statistics.moments import Moments
from bayeslab.model.statistics.table import StatisticsTable
from bayeslab.spec.algebra import replaced
from bayeslab.spec.evaluation import Scope, Tensor
from bayeslab.spec.expression import Column, Expr, Linear, walk
from bayeslab.spec.links import complement, logit
from bayeslab.spec.records import DistributionSpec

_LARGEST_DESIGN = 50_000_000

type RowDensity = Callable[[DistributionSpec, Mapping[str, Tensor], Tensor], Tensor]
"""The log density of a distribution with the given arguments at the given values."""


@dataclass(frozen=True)
class Factor:
    form: Form
    table: StatisticsTable
    """With codes that are positions among the states."""
    scope: Scope
    """Over the rows of the table."""

    @property
    def likelihood(self) -> DistributionSpec:
        return self.form.observation.likelihood

    @property
    def moments(self) -> Moments:
        assert self.table.moments
        return self.table.moments

    @cached_property
    def designs(self) -> tuple["Factor", dict[str, tuple[str, Floats]]]:
        """The factor with a column for each `linear()` that is one matrix product.

        For each of those columns, there is the parameter and its matrix: shape (terms, rows).
        """
        nodes = dict.fromkeys(node for expr in self.form.arguments.values() for node in walk(expr))
        factor, matrices = self, {}
        for linear in (node for node in nodes if isinstance(node, Linear)):
            name = linear.coefficients.name
            width = len(self.scope.states[self.scope.variables[name].own[0]])
            if (
                not linear.coefficients.indices
                and width * self.table.size * len(linear.terms) <= _LARGEST_DESIGN
            ):
                matrices[f"`{name}`"] = name, self.scope.given({name: np.eye(width)}).wide(linear)
                factor = factor.with_column(linear, f"`{name}`")
        return factor, matrices

    @cached_property
    def chunks(self) -> Chunked["Factor"]:
        """A factor for each chunk of the rows, those on Dask workers included."""
        scope = replace(self.scope, codes={}, numbers={})
        return Chunked.of(partial(factor_of, self.form, scope=scope), self.table)

    def total(self, function: Callable[["Factor", Values], Floats], values: Values) -> Floats:
        """Return a function that sums over the rows, at a batch of values: shape (batch,)."""
        return self.chunks.total(function, values) if self.table.is_long else function(self, values)

    def with_column(self, expr: Expr, name: str) -> "Factor":
        """Return the factor with a numeric column of this name in the place of an expression."""
        given = {
            key: replaced(each, expr, Column(name)) for key, each in self.form.arguments.items()
        }
        observation = self.form.observation
        if self.form.kernel == "rows":
            observation = replace(observation, likelihood=replace(self.likelihood, arguments=given))
        return replace(self, form=replace(self.form, arguments=given, observation=observation))

    def deviations_at(self, values: Mapping[str, Tensor]) -> Tensor:
        return deviations(self, self.scope.given(values))

    def within(self, pinned: Mapping[str, int]) -> "Factor":
        """Return the rows that have the pinned states. The constant stays with the first states."""
        if not pinned:
            return self
        held = np.all([self.table.codes[dim] == code for dim, code in pinned.items()], axis=0)
        table = self.table.take(np.flatnonzero(held))
        table = replace(table, constant=0.0 if any(pinned.values()) else table.constant)
        return factor_of(self.form, table, self.scope)


def factor_of(form: Form, table: StatisticsTable, scope: Scope) -> Factor:
    return Factor(
        form,
        table,
        replace(scope, shape=(table.local_size,), codes=table.codes, numbers=table.numbers),
    )


def log_likelihood(factor: Factor, scope: Scope, row_density: RowDensity) -> Tensor:
    """Return a term for each row of the table, less its constant; NaN if it is impossible."""
    xp, form = scope.xp, factor.form

    def total(name: str) -> Tensor:
        return scope.lift(factor.table.sums[name])

    def times_log(name: str, base: Tensor) -> Tensor:
        # A count of 0 makes a probability of 0 harmless, though not a negative one.
        return total(name) * xp.log(xp.where((total(name) > 0) | (base < 0), base, 1.0))

    match form.kernel:
        case "trials":
            p = form.arguments["p"]
            if (log_odds := logit(p)) is not None:
                x = scope(log_odds)
                ups, downs = total("successes"), total("failures")
                if xp is np and np.ndim(x) > 1 and np.isfinite(x.sum()):
                    return _logistic_terms(x, ups, downs)
                against = xp.where(x < 0, ups, -downs)
                soft = xp.log1p(xp.exp(xp.where(x < 0, x, -x)))
                return against * xp.where(abs(against) > 0, x, 0.0) - (ups + downs) * soft
            return times_log("successes", scope(p)) + times_log("failures", scope(complement(p)))
        case "events":
            rate = scope(form.arguments["rate"])
            return times_log("events", rate) - rate * total("exposure")
        case "tally":
            return times_log("rows", scope(form.arguments["p"]))
        case "bound":
            upper = scope(form.arguments["upper"])
            covers = upper >= scope.lift(factor.table.maximum)
            return xp.where(covers, -total("rows") * xp.log(upper), -np.inf)
        case "normal" | "vector":
            whitener, log_determinant = whitening(form.arguments, factor.likelihood.event, scope)
            residuals = whitened(deviations(factor, scope), whitener)
            return total("rows") * log_determinant - 0.5 * (residuals**2).sum((-1, -2))
        case "potential":
            return total("rows") * scope(form.arguments["term"])
        case "rows":
            arguments = {
                name: scope.along(axes).wide(expr)
                if (axes := factor.likelihood.axes(name))
                else scope(expr)
                for name, expr in form.arguments.items()
            }
            observed = scope.lift(factor.table.numbers[form.observation.columns[0]])
            return total("rows") * row_density(factor.likelihood, arguments, observed)


def _logistic_terms(x: Floats, successes: Floats, failures: Floats) -> Floats:
    """Return the same terms in a third of the time, in place and with no branch on the sign."""
    size = np.abs(x)
    softplus = np.log1p(np.exp(-size))
    softplus += np.multiply(size, 0.5, out=size)
    terms = x * ((successes - failures) / 2)
    terms -= softplus * (successes + failures)
    return terms


def spanning_rows(moments: Moments) -> Floats:
    """Return rows of (1, columns) with each group's sums of products: (groups, rows, width)."""
    groups, width = moments.mean.shape
    rows = np.zeros((groups, 1 + moments.root.shape[1], 1 + width))
    rows[:, 0, 0], rows[:, 0, 1:], rows[:, 1:, 1:] = 1.0, moments.mean, moments.root
    rows[:, 0] *= np.sqrt(moments.weight)[:, None]
    return rows


def deviations(factor: Factor, scope: Scope) -> Tensor:
    """Return observed minus expected in each spanning row: shape (groups, rows, columns)."""
    form, rows = factor.form, spanning_rows(factor.moments)
    ones = scope.lift(rows[:, :, :1])
    if form.kernel == "vector":
        mean = scope.along(factor.likelihood.event[:1]).wide(form.arguments["mu"])
        return scope.lift(rows[:, :, 1:]) - ones * mean[..., None, :]
    deviation = (
        scope.lift(rows[:, :, -1:]) - ones * scope.wide(form.arguments["offset"])[..., None, None]
    )
    start = 1
    for slope in form.slopes:
        if isinstance(slope, Linear):
            width, coefficients = len(slope.terms), scope.coefficients(slope)
        else:
            width, coefficients = 1, scope.wide(slope)[..., None]
        regressors = scope.lift(rows[:, :, start : start + width])
        deviation = deviation - scope.inner(regressors, coefficients[..., None, :])[..., None]
        start += width
    return deviation


def whitening(
    arguments: Mapping[str, Expr], event: tuple[str, ...], scope: Scope
) -> tuple[Tensor, Tensor]:
    """Return W such that W'W is a Normal's precision, and the log determinant of W."""
    xp = scope.xp
    if not event:
        sigma = scope.wide(arguments["sigma"])
        return 1 / sigma[..., None, None], -xp.log(sigma)
    matrix = scope.along(event).wide(arguments.get("tau") or arguments["cov"])
    lower = scope.cholesky(matrix)
    log_determinant = xp.log(xp.diagonal(lower, axis1=-2, axis2=-1)).sum(-1)
    if "tau" in arguments:
        return lower.mT, log_determinant
    return xp.linalg.inv(lower), -log_determinant


def whitened(rows: Tensor, whitener: Tensor) -> Tensor:
    return (rows[..., None, :] * whitener[..., None, :, :]).sum(-1)
