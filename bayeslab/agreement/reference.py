"""What the verdict needs to know of a posterior."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from bayeslab.common.arrays import Floats, Ints, Values
from bayeslab.common.quantities import Quantity
from bayeslab.distributions.base import Distribution


class Reference(Protocol):
    """An exact or a sampled posterior. A batch of values has shape (draws, *quantity.shape)."""

    @property
    def quantities(self) -> Sequence[Quantity]:
        """The parameters, then the derived quantities."""

    def marginal(self, name: str) -> Distribution:
        """Return the distribution of each entry. That of a state is the state's indicator."""

    def dependence(self, name: str) -> Ints:
        """Return a group number for each cell. Cells of unlike groups are independent."""

    def sample(self, size: int, rng: np.random.Generator, names: Sequence[str]) -> Values:
        """Return independent joint draws of the named quantities, derived ones included."""

    def effective_size(self, name: str) -> float:
        """Return how many independent draws a quantity's figures are worth: infinity if exact."""

    def log_density(self, values: Values) -> Floats:
        """Return the model's own log density at values of all parameters, up to a constant."""

    def derive(self, values: Values) -> Values:
        """Return every derived quantity that these values of the parameters determine."""
