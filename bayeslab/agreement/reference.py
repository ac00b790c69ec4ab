"""What the verdict needs to know of an exact posterior."""

from collections.abc import Sequence
from typing import Literal, Protocol

import numpy as np
from numpy.typing import ArrayLike

from bayeslab.common.arrays import Floats, Ints, Values
from bayeslab.common.quantities import Quantity


class Marginals(Protocol):
    """The marginals of one quantity's entries. Arguments broadcast against a last axis of entries.

    An entry of a discrete parameter is the indicator of its state, so its mean is a probability.
    Moments that do not exist are NaN or infinite.
    """

    @property
    def cdf_cost(self) -> Literal["closed", "costly", "absent"]:
        """`costly` is a sum over hundreds of nodes. With `absent`, use seeded exact draws."""

    def cdf(self, x: ArrayLike) -> Floats: ...
    def sf(self, x: ArrayLike) -> Floats: ...
    def ppf(self, q: ArrayLike) -> Floats: ...
    def mean(self) -> Floats: ...
    def std(self) -> Floats: ...
    def take(self, entries: Ints) -> "Marginals": ...


class Reference(Protocol):
    """An exact posterior. A batch of values has shape (draws, *quantity.shape)."""

    @property
    def quantities(self) -> Sequence[Quantity]:
        """The parameters, then the derived quantities."""

    def marginal(self, name: str) -> Marginals: ...

    def dependence(self, name: str) -> Ints:
        """A group number for each cell of a parameter. Cells of unlike groups are independent."""

    def sample(self, size: int, rng: np.random.Generator, names: Sequence[str]) -> Values:
        """Independent joint draws of the named quantities, derived ones included."""

    def derive(self, values: Values) -> Values:
        """Every derived quantity that these values of the parameters determine."""
