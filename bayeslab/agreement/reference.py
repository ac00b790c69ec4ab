"""What the verdict needs to know of an exact posterior."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from bayeslab.common.arrays import Ints, Values
from bayeslab.common.quantities import Quantity
from bayeslab.distributions.base import Distribution


class Reference(Protocol):
    """An exact posterior. A batch of values has shape (draws, *quantity.shape)."""

    @property
    def quantities(self) -> Sequence[Quantity]:
        """The parameters, then the derived quantities."""

    def marginal(self, name: str) -> Distribution:
        """Return the distribution of each entry. That of a state is the state's indicator."""

    def dependence(self, name: str) -> Ints:
        """Return a group number for each cell. Cells of unlike groups are independent."""

    def sample(self, size: int, rng: np.random.Generator, names: Sequence[str]) -> Values:
        """Return independent joint draws of the named quantities, derived ones included."""

    def derive(self, values: Values) -> Values:
        """Return every derived quantity that these values of the parameters determine."""
