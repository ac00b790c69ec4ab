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
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from bayeslab.common.arrays import Array, Ints, Values
from bayeslab.distributions.definition import Events, Trials
from bayeslab.distributions.flat import STAND_INS
from bayeslab.model.probing import probe
from bayeslab.model.statistics.forms import Form
from bayeslab.spec.algebra import factors, is_affine
from bayeslab.spec.evaluation import Scope, Tensor
from bayeslab.spec.expression import Dim, Expr, Index, Ref, parameters_in, refs_to
from bayeslab.spec.records import DistributionSpec, Parameter
from bayeslab.spec.syntax import number

type Role = Literal[
    "trials", "rate", "scale", "tally", "bound", "regression", "vector", "covariance", "precision"
]

_POWERS: Mapping[float | None, Role] = {1: "rate", -1: "scale"}


def role_in(parameter: Parameter, form: Form, *, coupled: bool) -> Role | None:
    """Return the parameter's role, if any. Only if `coupled` may others share the form."""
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
        mean, spread = names
        if form.kernel == "vector":
            return "vector" if is_whole("mu", mean, 1) and is_whole("cov", spread, 2) else None
        return "regression" if alone and _is_regression(form, mean, spread) else None

    (name,) = names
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
            return _POWERS.get(_power(arguments["rate"], name))
        case "normal" if alone or coupled:
            if name not in parameters_in(arguments["offset"], *form.slopes):
                return _POWERS.get(-2 * (_power(arguments["sigma"], name) or 0))
        case "rows" if coupled and not parameter.first.own:
            return _role_in_rows(form.observation.likelihood, name, next(iter(cells)))
    return None


def _is_regression(form: Form, coefficients: str, variance: str) -> bool:
    """Return whether the mean is linear in the coefficients, and sigma is the variance's root."""
    if form.kernel != "normal":
        return False
    sigma, mean = form.arguments["sigma"], (form.arguments["offset"], *form.slopes)
    return (
        coefficients not in parameters_in(sigma)
        and variance not in parameters_in(*mean)
        and all(is_affine(part, (coefficients, variance)) for part in mean)
        and _power(sigma, variance) == 0.5
    )


def _role_in_rows(likelihood: DistributionSpec, name: str, cell: tuple[Index, ...]) -> Role | None:
    """Return the role beside a shape or a number of trials that is itself unknown."""
    given, sufficient = likelihood.arguments, likelihood.sufficient
    if not isinstance(sufficient, Trials | Events):
        return None
    own = given[sufficient.argument]
    if name in parameters_in(*(expr for key, expr in given.items() if key != sufficient.argument)):
        return None
    if isinstance(sufficient, Events):
        return _POWERS.get(_power(own, name))
    return "trials" if own == Ref(name, cell) else None


def _power(expr: Expr, name: str) -> float | None:
    """Return the exponent, if the expression is a multiple of a power of the parameter."""
    own = [(base, power) for base, power in factors(expr) if name in parameters_in(base)]
    return sum(power for _, power in own) if all(isinstance(b, Ref) for b, _ in own) else None


@dataclass(frozen=True)
class ParameterCells:
    """The cells of a parameter, flat, in C order. A pinned index column has one state."""

    parameter: Parameter
    scope: Scope
    """Over the parameter's index columns."""

    @property
    def size(self) -> int:
        return int(np.prod(self.scope.shape))

    @property
    def proper(self) -> "ParameterCells":
        """The same cells, with a proper stand-in if their prior is flat."""
        if not (prior := self.parameter.prior).is_flat:
            return self
        name, numbers = STAND_INS[prior.definition]
        prior = replace(prior, name=name, arguments={k: number(v) for k, v in numbers.items()})
        return replace(self, parameter=replace(self.parameter, prior=prior))

    def shape(self, position: int = 0) -> tuple[int, ...]:
        """Return the shape of the value of one of the parameter's variables."""
        return (*self.scope.shape, *self.own_shape(position))

    def own_shape(self, position: int = 0) -> tuple[int, ...]:
        return tuple(len(self.scope.states[dim]) for dim in self.parameter.variables[position].own)

    @property
    def prior_scope(self) -> Scope:
        """Where the prior's scalar arguments vary: shape (cells,), or (cells, terms)."""
        return self.scope.flattened().along(self.parameter.cell_dims[len(self.scope.shape) :])

    def prior(self, values: Mapping[str, Array]) -> Values:
        """Return the arguments of the prior, each of shape (batch, cells, ...)."""
        return self.prior_scope.given(values).arguments(self.parameter.prior)

    def of_rows(self, expressions: tuple[Expr, ...], rows: Scope) -> Ints:
        """Return the cell that these expressions use in each row."""
        variable = self.parameter.variables[-1]
        ref = next(iter(refs_to(variable.name, *expressions)))
        numbered = np.arange(self.size).reshape(1, *self.scope.shape)
        cell = Ref(ref.name, ref.indices[: len(variable.index)])
        return np.asarray(rows.full(rows.given({ref.name: numbered}).gather(cell))[0])

    def filled(self, value: float) -> Values:
        """Return each variable with one value in all its cells."""
        return {v.name: np.full((1,) * (1 + len(v.dims)), value) for v in self.parameter.variables}


def design(cells: ParameterCells, deviation: Callable[[Values], Array]) -> Array:
    """Return the columns (X, y) of a deviation y - X @ coefficients, along a last axis."""
    variable, own = cells.parameter.first, cells.own_shape()
    units = np.eye(int(np.prod(own))).reshape(-1, *[1] * len(variable.index), *own)
    return probe(lambda at: deviation(cells.filled(1.0) | at), {variable.name: units})


def regression_prior(arguments: Mapping[str, Tensor], *, has_terms: bool) -> dict[str, Tensor]:
    """Return a NormalInverseGamma's arguments, with an axis of terms for `mu` and `kappa`."""
    terms = {name: value if has_terms else value[..., None] for name, value in arguments.items()}
    return terms | {name: terms[name][..., 0] for name in ("alpha", "beta")}
