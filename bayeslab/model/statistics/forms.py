"""How each observation reduces to sufficient statistics. The likelihood alone decides it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from bayeslab.distributions.definition import Events, Gaussian, Hurdle, Trials
from bayeslab.distributions.discrete import BINOMIAL
from bayeslab.spec.algebra import separate, summands, total
from bayeslab.spec.expression import (
    ONE,
    Expr,
    Linear,
    Share,
    columns_in,
    dims_in,
    parameters_in,
    walk,
)
from bayeslab.spec.records import Observation
from bayeslab.spec.syntax import Number

type Kernel = Literal["trials", "events", "tally", "normal", "vector", "bound", "rows", "potential"]
"""The shape of a likelihood as a function of its arguments, beside a constant:

    trials   p ** successes * (1 - p) ** failures
    events   rate ** events * exp(-rate * exposure)
    tally    p ** rows, for the probability p of the row's own state
    normal   a Normal whose mean is linear in some regressors, through their moments
    vector   a multivariate Normal, through the moments of its columns
    bound    upper ** -rows, where no value is above upper
    rows     any other: the distinct rows and their counts

A `potential` is no likelihood, but a term of the log density as it stands.
"""


@dataclass(frozen=True)
class Form:
    """A likelihood split into what each data row gives and what each group of rows shares.

    Rows are grouped by every column that `arguments` and `slopes` mention.
    """

    observation: Observation
    kernel: Kernel
    arguments: Mapping[str, Expr]
    inputs: Mapping[str, Expr] = field(default_factory=dict)
    """Free of parameters, and evaluated for each data row."""
    slopes: tuple[Expr, ...] = ()
    """The coefficients of `regressors`; a `Linear` holds one for each of its terms."""
    regressors: tuple[Expr, ...] = ()
    part: Literal["hurdle", "positive"] | None = None
    """Of a hurdle likelihood: whether a value is above 0, or the values that are."""

    @property
    def key(self) -> str:
        """The name of its table."""
        return self.observation.key + " > 0" * (self.part == "hurdle")

    @cached_property
    def shared(self) -> tuple[Expr, ...]:
        return (*self.arguments.values(), *self.slopes)

    @cached_property
    def parameters(self) -> tuple[str, ...]:
        return parameters_in(*self.shared)

    @cached_property
    def spanned(self) -> frozenset[str]:
        """The axes of which one row uses several states, as it does a mixture's components."""
        nodes = (node for expr in self.shared for node in walk(expr))
        components = self.observation.likelihood.event if self.kernel == "rows" else ()
        return frozenset([*components, *(n.axis for n in nodes if isinstance(n, Share))])

    @cached_property
    def key_dims(self) -> tuple[str, ...]:
        event = self.observation.likelihood.event
        dims = tuple(dim for dim in dims_in(*self.shared) if dim not in event)
        return dims + event[:1] if self.kernel == "tally" else dims

    @cached_property
    def key_numbers(self) -> tuple[str, ...]:
        scalars = (slope for slope in self.slopes if not isinstance(slope, Linear))
        columns = columns_in(*self.arguments.values(), *scalars)
        return columns + self.observation.columns if self.kernel == "rows" else columns


def form_of(observation: Observation) -> Form:
    given = observation.likelihood.arguments

    def others(argument: str) -> dict[str, Expr]:
        return {key: expr for key, expr in given.items() if key != argument}

    def only_unknown(argument: str) -> bool:
        return not parameters_in(*others(argument).values())

    match observation.likelihood.sufficient:
        case Trials() if only_unknown("p"):
            return Form(observation, "trials", {"p": given["p"]}, others("p"))
        case Events(argument) if only_unknown(argument):
            rate, multiple = separate(given[argument])
            inputs = {"multiple": multiple} | others(argument)
            return Form(observation, "events", {"rate": rate}, inputs)
        case Gaussian():
            return _normal(observation)
        case "tally":
            return Form(observation, "tally", {"p": given["p"]}, others("p"))
        case "vector":
            return Form(observation, "vector", given)
        case "bound" if isinstance(lower := given["lower"], Number) and lower.value == 0:
            return Form(observation, "bound", {"upper": given["upper"]})
    return Form(observation, "rows", given)


def parts_of(observation: Observation) -> tuple[Form, ...]:
    """Return the forms whose product is the likelihood: two for a hurdle, and else one."""
    likelihood = observation.likelihood
    if not isinstance(hurdle := likelihood.sufficient, Hurdle):
        return (form_of(observation),)

    def form(name: str, arguments: Mapping[str, Expr]) -> Form:
        part = replace(likelihood, name=name, arguments=arguments, written={})
        return form_of(replace(observation, likelihood=part))

    others = {name: expr for name, expr in likelihood.arguments.items() if name != "psi"}
    crossing = form(BINOMIAL.name, {"n": ONE, "p": likelihood.arguments["psi"]})
    if hurdle.positive:
        positive = form(hurdle.positive.name, others)
    else:
        positive = form(likelihood.name, {"psi": ONE, **others})
    return replace(crossing, part="hurdle"), replace(positive, part="positive")


def _normal(observation: Observation) -> Form:
    given = observation.likelihood.arguments
    offsets: list[Expr] = []
    slopes: list[Expr] = []
    regressors: list[Expr] = []
    for summand in summands(given["mu"]):
        slope, regressor = separate(summand)
        if isinstance(summand, Linear):
            slopes.append(summand)
            regressors += (term.numeric for term in summand.terms)
        elif regressor is ONE:
            offsets.append(summand)
        else:
            slopes.append(slope)
            regressors.append(regressor)
    sigma, multiple = separate(given["sigma"])
    arguments = {"offset": total(offsets), "sigma": sigma}
    return Form(
        observation, "normal", arguments, {"multiple": multiple}, tuple(slopes), tuple(regressors)
    )
