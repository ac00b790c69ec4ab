"""Predictive distributions of observations that are more than one number.

Each has a batch of shape (nodes, rows), like the scalar distributions beside which it stands.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from bayeslab.common.arrays import Bools, Floats, Ints
from bayeslab.common.grouping import Grouping
from bayeslab.distributions.base import Distribution
from bayeslab.distributions.continuous import Normal, StudentT


@dataclass(frozen=True)
class Tallies:
    """The states of a Categorical, Words or Multinomial, whose probabilities may be uncertain."""

    table: Floats
    """Shape (nodes, cells, states): probabilities, or if `uncertain` the weights of a Dirichlet."""
    cells: Ints
    """The cell of each row."""
    uncertain: bool

    def probabilities(self) -> Floats:
        """Return each state's probability in one observation: shape (nodes, rows, states)."""
        return (self.table / self.table.sum(-1, keepdims=True))[:, self.cells]

    def log_sequence(self, rows: Ints, states: Ints, counts: Floats) -> Floats:
        """Return the log probability of each row's items, in one order: shape (nodes, rows).

        Each item is a row, a state and a count, and they are sorted by row.
        """
        by_row, held = Grouping(rows, len(self.cells)), self.table[:, self.cells[rows], states]
        if not self.uncertain:
            return by_row.sum(special.xlogy(counts, held))
        totals = self.table.sum(-1)[:, self.cells]
        return log_dirichlet_multinomial(held, counts, by_row, totals, by_row.sum(counts))


def log_dirichlet_multinomial(
    weights: Floats, counts: Floats, by_row: Grouping, totals: Floats, trials: Floats
) -> Floats:
    """Return each row's log probability, less the multinomial coefficient: shape (..., rows).

    `weights` and `counts` are by item, sorted by row. `totals` and `trials` are their sums over all
    states, by row.
    """
    rising = by_row.sum_sorted(special.gammaln(weights + counts) - special.gammaln(weights))
    return np.asarray(rising + special.gammaln(totals) - special.gammaln(totals + trials))


@dataclass(frozen=True)
class Elliptical:
    """A multivariate Student t, or with no `nu` a multivariate Normal."""

    mean: Floats
    """Shape (nodes, rows, columns)."""
    scale: Floats
    """Shape (nodes, rows, columns, columns)."""
    nu: Floats | None = None

    def given(self, values: Floats, known: Bools) -> tuple[Floats, "Elliptical"]:
        """The log density of the `known` values, and the distribution of the others given them."""
        nu, mean, scale, log_density = self.nu, self.mean, self.scale, np.zeros(())
        for column in np.flatnonzero(known.any(0)).tolist():
            use, value = known[:, column], np.nan_to_num(values[:, column])
            own = Elliptical(mean, scale, nu).column(column)
            log_density = log_density + np.where(use, own.logpdf(value), 0)
            spread, gap = scale[..., column, column], value - mean[..., column]
            slope = use[:, None] * scale[..., column] / spread[..., None]
            slope[..., column] = 0
            mean = mean + slope * gap[..., None]
            scale = scale - slope[..., :, None] * slope[..., None, :] * spread[..., None, None]
            if nu is not None:
                growth = np.where(use, (nu + gap**2 / spread) / (nu + 1), 1)
                nu, scale = nu + use, scale * growth[..., None, None]
        return log_density, Elliptical(mean, scale, nu)

    def column(self, column: int) -> Distribution:
        mean, sigma = self.mean[..., column], np.sqrt(self.scale[..., column, column])
        return Normal(mean, sigma) if self.nu is None else StudentT(self.nu, mean, sigma)


type Predictive = Distribution | Tallies | Elliptical
