"""What a conjugate family provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import ClassVar, Self

import numpy as np

from bayeslab.common.arrays import Array, Floats, Ints, Values
from bayeslab.distributions.base import Distribution
from bayeslab.distributions.definition import Definition
from bayeslab.distributions.vectors import Predictive
from bayeslab.model.roles import Role


@dataclass(frozen=True)
class NewRows:
    """Rows to predict."""

    likelihood: Definition
    cells: Ints
    """The cell that each row uses."""
    arguments: Values
    """Those of the likelihood, with the block's own parameters at 1: shape (nodes, rows, ...)."""
    design: Callable[[], Floats]
    """For a regression, the columns (X, -offset) of each row's mean."""


@dataclass(frozen=True)
class Family(ABC):
    """A distribution over the cells of a block: the prior, and after `update` the posterior.

    Every field has the shape (nodes, cells, ...), either of the first two being 1 where nothing
    varies along it. Methods that speak of values give a tuple, with an item for each variable.
    """

    prior: ClassVar[str]
    role: ClassVar[Role]

    @classmethod
    def of(cls, arguments: Values) -> Self:
        """Return the prior, from its arguments in the spec."""
        return cls(**arguments)

    def select(self, pick: Callable[[Array], Array]) -> Self:
        return replace(self, **{f.name: pick(getattr(self, f.name)) for f in fields(self)})

    @abstractmethod
    def update(self, data: Values) -> tuple[Self, Floats]:
        """Return the posterior given the role's statistics, and each cell's log evidence."""

    @abstractmethod
    def marginals(self) -> tuple[Distribution, ...]:
        """Return each variable's marginals, of shape (nodes, entries)."""

    @abstractmethod
    def logpdf(self, *values: Floats) -> Floats:
        """Return the joint log density of each cell."""

    @abstractmethod
    def mode(self) -> tuple[Floats, ...]:
        """Return the joint mode of each cell; NaN where it is unbounded or not unique."""

    def peak(self) -> Floats:
        """Return the least upper bound of each cell's log density."""
        return np.nan_to_num(self.logpdf(*self.mode()), nan=np.inf, neginf=np.inf, posinf=np.inf)

    @staticmethod
    @abstractmethod
    def ml(data: Values) -> tuple[Floats, ...]:
        """Return the maximum of the likelihood, without the nodes axis; NaN where there is none."""

    @abstractmethod
    def draw(self, rng: np.random.Generator) -> tuple[Floats, ...]:
        """Return one value for each node and cell."""

    @abstractmethod
    def predictive(self, rows: NewRows) -> Predictive:
        """Return the distribution of each new row's observation."""


def flat(distribution: Distribution) -> Distribution:
    """Return a batch of shape (nodes, cells, ...) as one of shape (nodes, entries)."""
    rank = len(distribution.shape)
    return distribution.select(
        lambda array: array.reshape(*array.shape[: array.ndim - rank + 1], -1)
    )
