"""A spec with its shorthands expanded and its names resolved."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from bayeslab.common.errors import SpecError
from bayeslab.distributions.catalogue import CATALOGUE
from bayeslab.distributions.definition import Definition, Events, Sufficient
from bayeslab.distributions.flat import STAND_INS
from bayeslab.distributions.ranges import FLAG, STATE, WORDS
from bayeslab.spec.document import Document
from bayeslab.spec.expression import Expr, Term, columns_in, dims_in, parameters_in
from bayeslab.spec.preparation import Preparation
from bayeslab.spec.schema import FeatureKind
from bayeslab.spec.syntax import Number, number


@dataclass(frozen=True)
class DistributionSpec:
    """A distribution as a line of the spec gives it, with expressions for its arguments."""

    name: str
    arguments: Mapping[str, Expr]
    """In one canonical form, whichever was written: a Normal has `mu` and `sigma`."""
    event: tuple[str, ...] = ()
    """The axes of its vector and matrix arguments. A vector uses the first."""
    written: Mapping[str, Expr] = field(default_factory=dict, compare=False)
    text: str = field(default="", compare=False)
    where: str = field(default="", compare=False)
    least: int | None = field(default=None, compare=False)
    """For a prior on whole numbers, the number that its first state stands for."""
    ordered: bool = False
    """Whether the entries of a prior increase along its last axis."""
    source: "DistributionSpec | None" = field(default=None, compare=False)
    """What was written, if that is held as a Categorical: a count, logits or cut points."""

    @property
    def definition(self) -> Definition:
        return CATALOGUE[self.name]

    @property
    def is_flat(self) -> bool:
        return self.definition in STAND_INS

    @property
    def sufficient(self) -> Sufficient | None:
        """That of its definition, unless censoring spoils it."""
        own = self.definition.sufficient
        survives = isinstance(own, Events) and own.if_censored
        return own if survives or "censored" not in self.arguments else None

    @cached_property
    def parameters(self) -> tuple[str, ...]:
        return parameters_in(*self.arguments.values())

    @property
    def bounds(self) -> tuple[Expr | None, Expr | None]:
        """The lower and the upper end of the support, where it has them."""
        definition = self.definition
        ends = (
            self.arguments[name] if name else number(end)
            for name, end in zip(definition.bounds, definition.support.bounds, strict=True)
        )
        lower, upper = (None if isinstance(e, Number) and math.isinf(e.value) else e for e in ends)
        return lower, upper

    def axes(self, argument: str) -> tuple[str, ...]:
        return self.event[: self.definition.ranges[argument].rank]


@dataclass(frozen=True)
class Variable:
    """One named parameter."""

    name: str
    index: tuple[str, ...]
    own: tuple[str, ...] = ()
    """The axes that one cell has: a Dirichlet's states, a regression's terms."""
    discrete: bool = False

    @property
    def dims(self) -> tuple[str, ...]:
        return self.index + self.own


@dataclass(frozen=True)
class Parameter:
    """A line of `parameters`: a prior on one variable, or jointly on two."""

    variables: tuple[Variable, ...]
    prior: DistributionSpec
    key: str
    scaled_to: str | None = None
    """The column whose scale sets this default prior."""

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(variable.name for variable in self.variables)

    @property
    def first(self) -> Variable:
        return self.variables[0]

    @property
    def cell_dims(self) -> tuple[str, ...]:
        """The axes along which the prior's scalar arguments may vary."""
        return tuple(dim for dim in self.first.dims if dim not in self.prior.event)


@dataclass(frozen=True)
class Observation:
    """A line of `observed`: a likelihood for one column, or for several as a vector."""

    columns: tuple[str, ...]
    likelihood: DistributionSpec

    @property
    def key(self) -> str:
        return ", ".join(self.columns)

    @property
    def is_categorical(self) -> bool:
        return self.likelihood.definition.support in (FLAG, STATE)

    @property
    def is_number(self) -> bool:
        """Whether it is one number, or a Bernoulli."""
        support = self.likelihood.definition.support
        return not support.rank and support is not STATE

    @property
    def is_text(self) -> bool:
        return self.likelihood.definition.support is WORDS

    @cached_property
    def parents(self) -> tuple[str, ...]:
        """The categorical columns that it depends on."""
        dims = dims_in(*self.likelihood.arguments.values())
        return tuple(dim for dim in dims if dim not in self.likelihood.event)

    @cached_property
    def covariates(self) -> tuple[str, ...]:
        """The numeric columns that it depends on."""
        columns = columns_in(*self.likelihood.arguments.values())
        return tuple(column for column in columns if column not in self.columns)

    @property
    def needs(self) -> tuple[str, ...]:
        """Every column that it reads."""
        return (*self.columns, *self.parents, *self.covariates)


@dataclass(frozen=True)
class Derived:
    name: str
    dims: tuple[str, ...]
    expression: Expr
    """Over parameters alone: earlier derived names are written out."""
    text: str
    where: str


@dataclass(frozen=True)
class Domain:
    """Columns and axes that share their states."""

    members: tuple[str, ...]
    states: tuple[str, ...] | None = None
    """The states, if the spec gives them."""
    length: int | None = None
    """How many there must be, if a list says so."""
    flag: bool = False
    """Whether a Bernoulli column among them must supply its own two states."""
    terms: tuple[Term, ...] = ()
    """The terms of `linear()`, whose coefficients are the states."""
    outcome: str | None = None
    """For cut points, the column between whose states they stand."""


@dataclass(frozen=True)
class Survey:
    """What the data said where the spec was silent."""

    features: Mapping[str, FeatureKind] = field(default_factory=dict)
    text_terms: tuple[str, ...] = ()
    """The columns of `linear()` that hold text."""
    orders: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The labels of each column whose own type puts them in an order."""
    inlined: tuple[str, ...] | None = None
    """The derived names that are not columns too, if any is."""
    expressions: tuple[str, ...] = ()
    """The keys of `observed` that are computed, since the data has no column of that name."""
    summaries: Mapping[str, float] = field(default_factory=dict)
    """The value of each summary of a column, such as `mean(x)`, in the first rows fitted."""


@dataclass(frozen=True)
class Spec:
    document: Document
    survey: Survey
    parameters: tuple[Parameter, ...]
    """Each after those that its prior mentions."""
    observations: tuple[Observation, ...]
    derived: tuple[Derived, ...]
    domains: Mapping[str, Domain]
    """By the name of each member."""
    inlined: tuple[str, ...] = ()
    """The derived names that priors and likelihoods use."""
    preparation: Preparation = field(default_factory=Preparation)
    potentials: tuple[Derived, ...] = ()
    """The sum of the entries of each is added to the log density."""

    @cached_property
    def variables(self) -> Mapping[str, Variable]:
        return {v.name: v for parameter in self.parameters for v in parameter.variables}

    @property
    def count(self) -> str | None:
        """The column that says how many rows each row stands for."""
        return self.document.fields.count or self.document.fields.weight

    @property
    def has_normalised_prior(self) -> bool:
        """Whether the prior is known to integrate to 1, so that there is an evidence."""
        return not (self.potentials or any(p.prior.is_flat for p in self.parameters))

    def require_normalised_prior(self, lacking: str) -> None:
        causes = [
            (p.prior.where, f"{p.key} has a flat prior") for p in self.parameters if p.prior.is_flat
        ]
        causes += ((each.where, f"{each.name} is a potential") for each in self.potentials)
        for where, cause in causes:
            raise SpecError(
                f"{where}: {cause}, so the model has no {lacking}. "
                "Use proper priors, not improper ones or potentials."
            )

    def require_parameters(self, verb: str) -> None:
        if not self.parameters:
            raise SpecError(
                f"{self.document.name} has no parameters to {verb}. Add one under parameters, or "
                "use fit or compare for its evidence."
            )
