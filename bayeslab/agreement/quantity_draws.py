"""The draws of each quantity, set beside what the exact posterior says of them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayeslab.agreement.draws import Draws, cell_keys
from bayeslab.agreement.pit import Pit, pit_of
from bayeslab.agreement.reference import Reference
from bayeslab.agreement.rounding import Rounding, infer_rounding
from bayeslab.common.arrays import Bools, Floats, Ints
from bayeslab.common.errors import DataError
from bayeslab.common.quantities import Quantity
from bayeslab.distributions.base import Distribution
from bayeslab.distributions.empirical import Empirical

_CLOSED_KNOTS_IN_ALL = 20_000
_FEWEST_KNOTS = 40
_MOST_KNOTS = 1000
_REFERENCE_DRAWS = (10_000, 50_000)
_MOST_TAIL_GAIN = 20
_VALUES_AT_ONCE = 4_000_000


@dataclass(frozen=True, eq=False)
class QuantityDraws:
    """The entries of one quantity that have draws and are to be checked."""

    reference: Reference
    quantity: Quantity
    draws: Draws
    entries: Ints
    columns: Ints
    """Where the cell of each entry lies in `draws.flat`."""
    rng: np.random.Generator

    @classmethod
    def of(
        cls,
        reference: Reference,
        quantity: Quantity,
        draws: Draws,
        chosen: Bools,
        rng: np.random.Generator,
    ) -> "QuantityDraws":
        name = quantity.name
        cells = draws.cells_of(name)
        if name in draws.values:
            expected = (*draws.shape, *(cells.shape if name in draws.cells else quantity.shape))
            if (shape := draws.values[name].shape) != expected:
                raise DataError(f"The draws of {name} have shape {shape}; expected {expected}.")
        width = 1 if quantity.states is None else len(quantity.states)
        entries = (cells[:, None] * width + np.arange(width)).ravel()
        kept = np.flatnonzero(chosen[entries])
        return cls(reference, quantity, draws, entries[kept], kept // width, rng)

    @cached_property
    def cells(self) -> Ints:
        """The flat position of the cell behind each entry."""
        return self.draws.cells_of(self.quantity.name)[self.columns]

    @cached_property
    def cell_labels(self) -> list[str]:
        """The label of the cell behind each entry, which lacks a discrete parameter's state."""
        title, keys = self.quantity.title, cell_keys(self.quantity)
        return [f"{title}[{keys[cell]}]" if self.quantity.shape else title for cell in self.cells]

    @cached_property
    def groups(self) -> Ints:
        return np.ravel(self.reference.dependence(self.quantity.name))[self.cells]

    @cached_property
    def marginals(self) -> Distribution:
        return self.reference.marginal(self.quantity.name).take(self.entries)

    @cached_property
    def moments(self) -> tuple[Floats, Floats]:
        """The exact mean and sd."""
        return np.ravel(self.marginals.mean()), np.ravel(self.marginals.std())

    @cached_property
    def pool(self) -> float:
        """How many independent draws the reference's own are worth, however many are taken."""
        return self.reference.effective_size(self.quantity.name)

    @cached_property
    def reference_sizes(self) -> Floats:
        """How many independent draws each entry's figures are worth: infinity if they are exact.

        It is the pool's size, or less where the stated error of the mean says so.
        """
        mcse = self.marginals.mcse if len(self.entries) else None
        if mcse is None:
            return np.full(len(self.entries), self.pool)
        with np.errstate(all="ignore"):
            stated = np.square(self.moments[1] / np.ravel(mcse))
        return np.minimum(np.where(stated > 0, stated, math.inf), self.pool)

    def cdf_size(self, reference_size: float) -> float:
        """Return how many independent draws the CDF that `pit` uses is worth."""
        if self.reference_draws is None:
            return reference_size
        return 1 / (1 / len(self.reference_draws.draws) + 1 / self.pool)

    @np.errstate(all="ignore")
    def tail_size(self, row: int, q: float) -> float:
        """Return how many independent draws an entry's CDF is worth at the quantile q.

        A wide proposal resolves a tail far better than its effective size says, and a narrow one
        worse. The stated error is itself rough, so it counts for half.
        """
        size = self.cdf_size(self.reference_sizes[row])
        if math.isinf(size) or self.reference_draws:
            return size
        marginal = self.marginals.take(np.array([row]))
        at = marginal.ppf([[q]])
        if (error := marginal.errors(at).get("mcse_quantile")) is None:
            return size
        stated = (q * (1 - q) / np.square(error * marginal.pdf(at)) / 2).item()
        return min(stated, _MOST_TAIL_GAIN * size) if 0 < stated < math.inf else size

    @cached_property
    def rounding(self) -> Rounding:
        return infer_rounding(self.draws.values[self.quantity.name])

    @cached_property
    def reference_draws(self) -> Empirical | None:
        """Exact draws in place of a CDF, where there is none."""
        if self.marginals.cdf_cost != "absent":
            return None
        size = int(np.clip(4 * np.prod(self.draws.shape), *_REFERENCE_DRAWS))
        exact = exact_draws(self.reference, [(self.quantity, self.entries)], size, self.rng)
        return Empirical(np.sort(exact).T)

    @cached_property
    def pit_inputs(self) -> tuple[Distribution, Rounding, Ints]:
        """What gives the CDF, how the draws were rounded, and a random order for those that tie."""
        exact = self.reference_draws or self.marginals
        return exact, self.rounding, self.rng.permutation(math.prod(self.draws.shape))

    def labels(self, rows: Ints) -> list[str]:
        return [self.quantity.labels[entry] for entry in self.entries[rows]]

    def values(self, rows: Ints) -> Floats:
        """Return the draws of the cells behind these entries: (row, chain, draw)."""
        by_cell = np.moveaxis(self.draws.flat(self.quantity.name), 2, 0)
        return np.ascontiguousarray(by_cell[self.columns[rows]], dtype=float)

    def pit(self, rows: Ints, series: Floats, entries_in_all: int) -> Pit:
        knots = int(np.clip(_CLOSED_KNOTS_IN_ALL // entries_in_all, _FEWEST_KNOTS, _MOST_KNOTS))
        if self.marginals.cdf_cost == "costly":
            knots = _FEWEST_KNOTS
        exact, rounding, shuffle = self.pit_inputs
        return pit_of(series, exact.take(rows), rounding, knots, shuffle)


def exact_draws(
    reference: Reference,
    wanted: Sequence[tuple[Quantity, Ints]],
    size: int,
    rng: np.random.Generator,
) -> Floats:
    """Return joint exact draws of some cells of some quantities: (cell, draw)."""
    names = [quantity.name for quantity, _ in wanted]
    at_once = max(1, _VALUES_AT_ONCE // sum(quantity.entries for quantity, _ in wanted))
    result = np.empty((sum(len(cells) for _, cells in wanted), size))
    for start in range(0, size, at_once):
        count = min(at_once, size - start)
        values = reference.sample(count, rng, names)
        rows = [values[q.name].reshape(count, -1).T[cells] for q, cells in wanted]
        np.concatenate(rows, out=result[:, start : start + count])
    return result
