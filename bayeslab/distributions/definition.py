"""The record that holds all that there is to say of a distribution."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, ClassVar, Literal

import numpy as np

from bayeslab.common.arrays import Floats
from bayeslab.distributions.base import Distribution
from bayeslab.distributions.ranges import FLAG, Range
from bayeslab.distributions.survival import log_survival
from bayeslab.distributions.transforms import Transform

type Arguments = Mapping[str, Any]
"""Arrays that broadcast together, by the canonical names of a distribution's arguments."""


@dataclass(frozen=True)
class Trials:
    """A likelihood of the form p ** successes * (1 - p) ** failures, times a constant.

    If p is not its only argument, `build` also takes q, which is 1 - p with all its digits.
    """

    counts: Callable[[Floats, Arguments], tuple[Any, Any, Any]]
    """Returns the successes, the failures and the log constant of each observed value."""
    predictive: Callable[[Floats, Floats, Arguments], Distribution]
    """Returns the distribution of a new value where p is Beta(alpha, beta)."""
    argument: ClassVar[str] = "p"


@dataclass(frozen=True)
class Events:
    """A likelihood of the form rate ** events * exp(-rate * exposure), times a constant."""

    argument: str
    """The one that is the rate."""
    counts: Callable[[Floats, Arguments], tuple[Any, Any, Any]]
    """Returns the events, the exposure and the log constant of each observed value."""
    predictive: Callable[[Floats, Floats, Arguments], Distribution]
    """Returns the distribution of a new value where the rate is Gamma(alpha, beta)."""
    if_censored: bool = False
    """Whether a censored row has that form too."""


@dataclass(frozen=True)
class Gaussian:
    """A likelihood that is Normal(mu, sigma) once `transform` has unconstrained the value."""

    transform: Transform = field(default_factory=Transform)


@dataclass(frozen=True)
class Hurdle:
    """A likelihood that is one of whether a value is 0, times one of the other values."""

    positive: "Definition | None" = None
    """That of the other values, if it has a name of its own."""


type Sufficient = Trials | Events | Gaussian | Hurdle | Literal["tally", "vector", "bound"]


@dataclass(frozen=True, eq=False)
class Definition:
    """A distribution, under the names that PyMC gives it and its arguments."""

    name: str
    build: Callable[..., Any] | None
    """Returns a batch of distributions from the canonical arguments. None for a likelihood that
    is only ever evaluated through its sufficient statistics."""
    ranges: Mapping[str, Range]
    """Every argument that may be written, in positional order."""
    support: Range
    _: KW_ONLY
    formulas: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Defaults and conversions: the ways to get an argument that was not written."""
    alternatives: tuple[str, ...] = ()
    """The arguments that only the formulas read. All others are canonical."""
    substitutes: Mapping[str, str] = field(default_factory=dict)
    """For a canonical argument, one that may stand in its place and that no formula can convert."""
    bounds: tuple[str | None, str | None] = (None, None)
    """The arguments that set the lower and the upper end of the support."""
    sufficient: Sufficient | None = None
    """How rows reduce to sufficient statistics. Without that, the distinct rows are kept."""
    use: Literal["prior", "likelihood", "either"] = "either"
    second_support: Range | None = None
    """Of the second variable of a joint prior."""

    def __post_init__(self) -> None:
        is_continuous = not (self.support.whole or self.support.rank)
        if is_continuous and self.use != "prior" and not isinstance(self.sufficient, Hurdle):
            object.__setattr__(self, "ranges", {**self.ranges, "censored": FLAG})

    @property
    def canonical(self) -> tuple[str, ...]:
        unused = (*self.alternatives, *self.substitutes.values(), "censored")
        return tuple(name for name in self.ranges if name not in unused)

    @property
    def supports(self) -> tuple[Range, ...]:
        """The range of each variable."""
        return (self.support, self.second_support) if self.second_support else (self.support,)

    def __call__(self, arguments: Arguments) -> Any:
        """Return the batch of distributions with these arguments, before any censoring."""
        assert self.build, f"{self.name} has no density of its own"
        with np.errstate(all="ignore"):
            return self.build(**{k: np.asarray(v) for k, v in arguments.items() if k != "censored"})

    def logp(self, arguments: Arguments, *values: Floats) -> Floats:
        """Return the log density of each value, or its log survival where it is censored.

        It is -inf where a scalar argument is out of range.
        """
        distribution = self(arguments)
        with np.errstate(all="ignore"):
            logp = distribution.logpdf(*values)
            if np.any(censored := arguments.get("censored", 0)):
                logp = np.where(censored, log_survival(distribution, *values), logp)
        for name in self.ranges.keys() & arguments.keys():
            allowed = self.ranges[name]
            if not allowed.rank and not np.all(holds := allowed.holds(arguments[name])):
                logp = np.where(holds, logp, -np.inf)
        return np.asarray(logp)
