"""The role that a parameter plays in a likelihood, and the statistics of each of its cells.

A conjugate family is a prior and a role. Each role has its own statistics:

    trials      successes, failures          a probability
    rate        events, exposure             x ** events * exp(-x * exposure); a precision too
    scale       events, exposure             the same in 1 / x; a variance too
    tally       counts                       the probabilities of states
    bound       rows, maximum                the upper end of a Uniform
    regression  rows, root                   coefficients and their noise variance
    vector      rows, mean, root             a mean vector and a covariance
    covariance  rows, root                   a covariance about a known mean
    precision   rows, root                   its inverse
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import xlogy

from bayeslab.arrays import Array, Ints, Values
from bayeslab.plan.factor import Factor, deviations
from bayeslab.plan.probing import probe
from bayeslab.spec.algebra import factors, is_affine
from bayeslab.spec.evaluation import Scope, Tensor
from bayeslab.spec.expression import Dim, Expr, Ref, parameters_in, refs_to
from bayeslab.spec.records import Parameter
from bayeslab.statistics.forms import Form
from bayeslab.statistics.grouping import Grouping
from bayeslab.statistics.moments import Moments

type Role = Literal[
    "trials", "rate", "scale", "tally", "bound", "regression", "vector", "covariance", "precision"
]


def role_in(parameter: Parameter, form: Form, *, coupled: bool) -> Role | None:
    """The parameter's role, if any. Only if `coupled` may other parameters share the form."""
    names, arguments = parameter.names, form.arguments
    refs = {ref for name in names for ref in refs_to(name, *form.shared)}
    cells = {ref.indices[: len(parameter.first.index)] for ref in refs}
    if len(cells) > 1 or parameters_in(*next(iter(cells))):
        return None
    alone = set(form.parameters) == set(names)
    event = tuple(map(Dim, form.observation.likelihood.event))

    def is_whole(argument: str, name: str, rank: int = 0) -> bool:
        cell = next(iter(cells))
        return alone and arguments.get(argument) == Ref(name, cell + event[:rank])

    if len(names) == 2:
        if form.kernel == "vector":
            return (
                "vector" if is_whole("mu", names[0], 1) and is_whole("cov", names[1], 2) else None
            )
        if form.kernel != "normal" or not alone or names[0] in parameters_in(arguments["sigma"]):
            return None
        mean = (arguments["offset"], *form.slopes)
        linear = all(is_affine(part, names) for part in mean) and names[1] not in parameters_in(
            *mean
        )
        return "regression" if linear and _power(arguments["sigma"], names[1]) == 0.5 else None

    (name,) = names
    powers: dict[float | None, Role] = {1: "rate", -1: "scale"}
    match form.kernel:
        case "trials" if is_whole("p", name):
            return "trials"
        case "tally" if is_whole("p", name, 1):
            return "tally"
        case "bound" if is_whole("upper", name):
            return "bound"
        case "vector" if name not in parameters_in(arguments["mu"]):
            matrices: dict[str, Role] = {"cov": "covariance", "tau": "precision"}
            return next((role for key, role in matrices.items() if is_whole(key, name, 2)), None)
        case "events" if (alone or coupled) and not parameter.first.own:
            return powers.get(_power(arguments["rate"], name))
        case "normal" if (alone or coupled) and name not in parameters_in(
            arguments["offset"], *form.slopes
        ):
            return powers.get(-2 * (_power(arguments["sigma"], name) or 0))
    return None


def _power(expr: Expr, name: str) -> float | None:
    """The exponent, if the expression is a power of the parameter times something free of it."""
    own = [(base, power) for base, power in factors(expr) if name in parameters_in(base)]
    return sum(power for _, power in own) if all(isinstance(b, Ref) for b, _ in own) else None


@dataclass(frozen=True)
class Cells:
    """The cells of a parameter, flat, in C order. A pinned index column has one state."""

    parameter: Parameter
    scope: Scope
    """Over the parameter's index columns."""

    @property
    def size(self) -> int:
        return int(np.prod(self.scope.shape))

    def shape(self, position: int = 0) -> tuple[int, ...]:
        """Of the value of one of the parameter's variables."""
        return (*self.scope.shape, *self.own_shape(position))

    def own_shape(self, position: int = 0) -> tuple[int, ...]:
        return tuple(len(self.scope.states[dim]) for dim in self.parameter.variables[position].own)

    @property
    def prior_scope(self) -> Scope:
        """Where the prior's scalar arguments vary: shape (cells,), or (cells, terms)."""
        return self.scope.flattened().along(self.parameter.cell_dims[len(self.scope.shape) :])

    def prior(self, values: Mapping[str, Array]) -> Values:
        """The arguments of the prior, each of shape (batch, cells, ...)."""
        return self.prior_scope.given(values).arguments(self.parameter.prior)

    def of_rows(self, expressions: tuple[Expr, ...], rows: Scope) -> Ints:
        """The cell that these expressions use in each row."""
        variable = self.parameter.variables[-1]
        ref = next(iter(refs_to(variable.name, *expressions)))
        numbered = np.arange(self.size).reshape(1, *self.scope.shape)
        cell = Ref(ref.name, ref.indices[: len(variable.index)])
        return np.asarray(rows.full(rows.given({ref.name: numbered}).gather(cell))[0])

    def filled(self, value: float) -> Values:
        """Each variable with one value in all its cells."""
        return {v.name: np.full((1,) * (1 + len(v.dims)), value) for v in self.parameter.variables}


def cell_statistics(
    cells: Cells, role: Role, uses: tuple[Factor, ...], values: Mapping[str, Array]
) -> tuple[Values, Array]:
    """The statistics of each cell, and the log likelihood that the parameter does not change.

    Those of a rate or a scale have a leading batch axis, since other parameters may enter them.
    """
    ids = [cells.of_rows(factor.form.shared, factor.scope) for factor in uses]
    grouping = Grouping(np.concatenate([np.zeros(0, np.intp), *ids]), cells.size)
    constant = np.asarray(sum(factor.table.constant for factor in uses), dtype=float)
    scopes = [factor.scope.given({**values, **cells.filled(1.0)}) for factor in uses]

    def joined(arrays: list[Array]) -> Array:
        return np.concatenate([np.zeros(0), *arrays])

    def total(name: str) -> Array:
        return grouping.sum(joined([factor.table.sums[name] for factor in uses]))

    match role:
        case "trials":
            return {"successes": total("successes"), "failures": total("failures")}, constant
        case "tally":
            (states,) = cells.own_shape()
            own = joined([factor.table.codes[factor.likelihood.event[0]] for factor in uses])
            flat = Grouping(grouping.ids * states + own.astype(np.intp), cells.size * states)
            counts = flat.sum(joined([factor.table.sums["rows"] for factor in uses]))
            return {"counts": counts.reshape(cells.size, states)}, constant
        case "bound":
            maximum = grouping.maximum(
                joined([np.asarray(factor.table.maximum) for factor in uses])
            )
            return {"rows": total("rows"), "maximum": maximum}, constant
        case "rate" | "scale":
            sums = {"events": np.zeros((1, cells.size)), "exposure": np.zeros((1, cells.size))}
            for factor, scope, cell in zip(uses, scopes, ids, strict=True):
                *parts, log_multiple = _rate_statistics(factor, scope)
                sums = {
                    k: sums[k] + Grouping(cell, cells.size).sum(v)
                    for k, v in zip(sums, parts, strict=True)
                }
                constant = constant + log_multiple.sum(-1)
            return sums, constant
        case "vector":
            (width,) = cells.own_shape()
            blank = Moments(np.zeros(0), np.zeros((0, width)), np.zeros((0, width, width)))
            pooled = Moments.concatenate([blank, *(factor.moments for factor in uses)]).pooled(
                grouping
            )
            return {"rows": total("rows"), "mean": pooled.mean, "root": pooled.root}, constant
    rows = []
    for factor, scope in zip(uses, scopes, strict=True):
        if role == "regression":
            sigma = scope.wide(factor.form.arguments["sigma"])[0]
            constant = constant - factor.table.sums["rows"] @ np.log(sigma)
            rows.append(design(cells, factor.deviations_at)[:, :, 0] / sigma[:, None, None])
        else:
            rows.append(deviations(factor, scope)[0])
    width = int(np.prod(cells.own_shape()[:1])) + (role == "regression")
    row_ids = joined([cell.repeat(each.shape[1]) for cell, each in zip(ids, rows, strict=True)])
    stacked = joined([each.ravel() for each in rows]).reshape(-1, width)
    root = Grouping(row_ids.astype(np.intp), cells.size).root(stacked)
    return {"rows": total("rows"), "root": root}, constant


def _rate_statistics(factor: Factor, scope: Scope) -> tuple[Array, Array, Array]:
    """Events, exposure and a log multiple for each row, the parameter itself being set to 1."""
    sums = factor.table.sums
    if factor.form.kernel == "events":
        multiple = scope.wide(factor.form.arguments["rate"])
        multiple = np.where(multiple < 0, np.nan, multiple)
        return sums["events"][None], sums["exposure"] * multiple, xlogy(sums["events"], multiple)
    sigma = scope.wide(factor.form.arguments["sigma"])
    squares = np.square(deviations(factor, scope)).sum((-1, -2))
    return sums["rows"][None] / 2, squares / (2 * sigma**2), -sums["rows"] * np.log(sigma)


def design(cells: Cells, deviation: Callable[[Values], Array]) -> Array:
    """The columns (X, y) of a deviation y - X @ coefficients, along a last axis."""
    variable, own = cells.parameter.first, cells.own_shape()
    units = np.eye(int(np.prod(own))).reshape(-1, *[1] * len(variable.index), *own)
    return probe(lambda at: deviation(cells.filled(1.0) | at), {variable.name: units})


def regression_prior(arguments: Mapping[str, Tensor], *, has_terms: bool) -> dict[str, Tensor]:
    """A NormalInverseGamma's arguments with a last axis of terms for `mu` and `kappa` alone."""
    terms = {name: value if has_terms else value[..., None] for name, value in arguments.items()}
    return terms | {name: terms[name][..., 0] for name in ("alpha", "beta")}
