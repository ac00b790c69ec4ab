"""The shortest interval that holds a given probability."""

import numpy as np

from bayeslab.common.arrays import Array, Floats
from bayeslab.distributions.base import Distribution
from bayeslab.distributions.composite import Joined
from bayeslab.distributions.discrete import Finite

_CELLS = 8
_HALVINGS = 22
_SMOOTHED_POINTS = 41
_NOISE = 0.01
"""The share by which sampling noise may shorten an interval."""


def shortest_interval(distribution: Distribution, mass: float) -> Floats:
    """Return the ends of each entry's shortest interval of at least `mass`: shape (2, entries)."""
    if isinstance(distribution, Joined):
        ends = np.empty((2, *distribution.shape))
        for part, places in zip(distribution.distributions, distribution.places, strict=True):
            ends[:, places] = shortest_interval(part, mass)
        return ends
    if distribution.whole:
        # The only such marginals are those of events.
        chance = distribution.mean()
        distribution = Finite(np.arange(2.0), np.column_stack([1 - chance, chance]))
    if isinstance(distribution, Finite):
        values = distribution.values
        return np.transpose([_among(values, chances, mass) for chances in distribution.chances])
    return _searched(distribution, mass)


def _among(values: Floats, chances: Floats, mass: float) -> Floats:
    """Return the ends of the shortest run of rising values; of several, the likeliest."""
    below = np.append(0, chances.cumsum() / chances.sum())
    stops = np.searchsorted(below, below[:-1] + mass * (1 - 1e-12))
    starts = np.flatnonzero(stops < len(below))
    stops = np.maximum(stops[starts], starts + 1)
    best = np.lexsort((below[starts] - below[stops], values[stops - 1] - values[starts]))[0]
    return values[[starts[best], stops[best] - 1]]


def _ends(distribution: Distribution, mass: float, shares: Floats) -> Floats:
    """Return the intervals that leave these shares of the rest below them: (2, *shares.shape)."""
    rest = 1 - mass
    return np.stack([distribution.ppf(rest * shares), distribution.isf(rest * (1 - shares))])


def _searched(distribution: Distribution, mass: float) -> Floats:
    """Return the shortest interval by a beam search on the share of the rest below it.

    Both ends rise with that share. So within a cell of shares, no interval is shorter than from
    the last lower end to the first upper end. That holds for any number of modes and atoms.
    """

    def points(shares: Floats) -> Floats:
        """Return the share and the two ends: shape (3, points, entries)."""
        return np.concatenate([shares[None], _ends(distribution, mass, shares)])

    def least(count: int, keys: Array, of: Floats) -> Floats:
        return np.take_along_axis(of, np.argsort(keys, 0, kind="stable")[None, :count], 1)

    grid = points(np.linspace(0, 1, _CELLS + 1)[:, None] + np.zeros(distribution.shape))
    first, last, best = grid[:, :-1], grid[:, 1:], least(1, grid[2] - grid[1], grid)
    for _ in range(_HALVINGS):
        middle = points((first[0] + last[0]) / 2)
        tried = np.hstack([best, middle])
        best = least(1, tried[2] - tried[1], tried)
        first, last = np.hstack([first, middle]), np.hstack([middle, last])
        # The cells that go on are those with the least bounds, and those with the least widths.
        keys = np.stack([first[2] - last[1], np.minimum(first[2] - first[1], last[2] - last[1])])
        ranks = keys.argsort(1, kind="stable").argsort(1).min(0)
        first, last = np.split(least(_CELLS, ranks, np.vstack([first, last])), 2)
    ends: Floats = best[1:, 0]
    return ends if distribution.mcse is None else _smoothed(distribution, mass, best[0, 0], ends)


@np.errstate(invalid="ignore")
def _smoothed(distribution: Distribution, mass: float, share: Floats, ends: Floats) -> Floats:
    """Return the intervals at the minimum of a curve fitted to the widths near each `share`.

    The width is flat near its minimum, so the noise of draws moves that far more than a quantile.
    """
    steps = np.linspace(-1, 1, _SMOOTHED_POINTS)
    reach = 0.6 * np.minimum(share, 1 - share)
    low, high = _ends(distribution, mass, share + reach * steps[:, None])
    powers = np.polynomial.polynomial.polyvander
    curve = np.linalg.pinv(powers(steps, 3)) @ (high - low)
    fine = np.linspace(-1, 1, 10 * _SMOOTHED_POINTS + 1)
    step = fine[(powers(fine, 3) @ curve).argmin(0)]
    shares = np.stack([share + reach * step, np.full_like(share, 0.5)])
    smooth, even = _ends(distribution, mass, shares).swapaxes(0, 1)
    # Noise must not make it longer than the equal-tailed interval.
    smooth = np.where(smooth[1] - smooth[0] <= even[1] - even[0], smooth, even)
    return np.where(smooth[1] - smooth[0] <= (1 + _NOISE) * (ends[1] - ends[0]), smooth, ends)
