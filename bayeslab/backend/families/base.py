"""What a family provides to the packed model."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pytensor.tensor as pt
from scipy import special

from bayeslab.backend.coordinates import Coordinates
from bayeslab.common.arrays import Bools, Floats, Ints, Values
from bayeslab.model.roles import Role
from bayeslab.spec.evaluation import Tensor

type Fields = Mapping[str, Tensor]
"""Arrays or tensors whose first axis runs over units: cells, or the sticks of cells."""


class Terms(NamedTuple):
    """The three parts of a log density on the unbounded scale, each still to be summed."""

    prior: Tensor = 0.0
    likelihood: Tensor = 0.0
    jacobian: Tensor = 0.0
    """Up to a constant."""


@dataclass(frozen=True)
class Setup:
    constants: Values
    """The statistics, and any fixed change of variables."""
    coordinates: Coordinates
    """Each of its arrays has the shape (units,) or (units, coordinates)."""


class Reparameterisation(ABC):
    """A prior and a likelihood on statistics, over unbounded coordinates.

    The statistics also choose the coordinates and where chains start. A poor choice would only
    slow the sampler, since the density is always prior times likelihood times Jacobian.
    """

    prior: ClassVar[str]
    role: ClassVar[Role]
    counts: ClassVar[tuple[str, ...]]
    """The arguments of the prior that are pseudo-counts: they grow as rows are added."""

    @classmethod
    @abstractmethod
    def setup(cls, prior: Values, data: Values) -> Setup:
        """Return the setup for typical prior arguments and statistics, each (cells, ...)."""

    @classmethod
    @abstractmethod
    def fields(cls, prior: Fields, constants: Fields) -> Fields:
        """Return what `density` needs. The prior is tensors where it depends on outer variables."""

    @staticmethod
    @abstractmethod
    def density(z: Tensor, fields: Fields) -> Terms:
        """Return the terms for each unit. Blocks that share this function are batched."""

    @classmethod
    @abstractmethod
    def values(cls, z: Floats, prior: Values, constants: Values) -> tuple[Floats, ...]:
        """Return each variable, for a batch of coordinates and priors: (batch, cells, ...)."""

    @classmethod
    def narrowed(
        cls, prior: Values, data: Values, most: int, wanted: Bools, rng: np.random.Generator
    ) -> tuple[Values, Values, Ints, Ints | None]:
        """Return a block of about `most` coordinates, with the cells and any states that it keeps.

        It also keeps what is `wanted`, of shape (cells, entries of a cell).
        """
        count = len(next(iter(prior.values())))
        first = ({name: value[:1] for name, value in part.items()} for part in (prior, data))
        each = cls.setup(*first).coordinates.size
        drawn = rng.choice(count, min(count, max(1, most // max(each, 1))), replace=False)
        cells = np.union1d(drawn, np.flatnonzero(wanted.any(1)))
        return (
            {k: v[cells] for k, v in prior.items()},
            {k: v[cells] for k, v in data.items()},
            cells,
            None,
        )


class NonCentrable(Reparameterisation):
    """A family of one coordinate a cell, which a hierarchy may measure from a moving origin."""

    @classmethod
    @abstractmethod
    def location(cls, prior: Fields, data: Fields) -> tuple[Tensor, Tensor]:
        """Return the mode and the width of prior times likelihood along the coordinate."""


def namespace(*arrays: Tensor) -> Any:
    return pt if any(isinstance(array, pt.TensorVariable) for array in arrays) else np


def log_gamma(x: Tensor) -> Tensor:
    return pt.gammaln(x) if namespace(x) is pt else special.gammaln(x)


def product(left: Tensor, right: Tensor) -> Tensor:
    """Return a batched matrix product, elementwise, which compiles far faster than BLAS."""
    return (left[..., :, :, None] * right[..., None, :, :]).sum(-2)


def times(matrix: Tensor, vector: Tensor) -> Tensor:
    return (matrix * vector[..., None, :]).sum(-1)
