"""The distribution of a function of one or two independent quantities, by quadrature."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from bayeslab.common.arrays import Array, Bools, Floats, Ints
from bayeslab.distributions.base import Cost, Distribution
from bayeslab.reference.adaptive import integrals
from bayeslab.reference.quadrature.tabulated import refined

_TABLE_POINTS = 32_768
_TOLERANCE = 1e-8
_BOUNDARY_SHARE = 1e-4
_ROW_POINTS, _SEGMENTS, _ALONE_SEGMENTS = 97, 1_024, 16_384


@dataclass(frozen=True)
class Scores:
    """A quantity as a function of its normal score, which is Normal(0, 1)."""

    ends: tuple[float, float]
    value: Callable[[Floats], Array]

    @classmethod
    def of_states(cls, probabilities: Floats) -> "Scores":
        steps = special.ndtri(np.minimum(np.cumsum(probabilities)[:-1], 1))
        return cls((-8.0, 8.0), lambda z: np.searchsorted(steps, z))

    @classmethod
    def of(cls, distribution: Distribution) -> "Scores":
        if distribution.whole:
            return cls.of_states(
                np.array([1 - distribution.mean().item(), distribution.mean().item()])
            )
        transform = distribution.range
        lowest, highest = special.ndtri(distribution.tail_floors)
        # Near an upper bound a value has no digits.
        near_top = (
            special.ndtri(distribution.sf(transform.upper - 1e-13).item())
            if transform.bounded[1]
            else highest
        )
        ends = lowest, -max(highest, near_top if near_top < -6 else highest)
        for knots in (129, 1_025, 8_193):
            z = np.linspace(*ends, knots)[:, None]
            x = np.concatenate(
                [
                    distribution.ppf(special.ndtr(z[z[:, 0] < 0])),
                    distribution.isf(special.ndtr(-z[z[:, 0] >= 0])),
                ]
            )
            free = np.clip(
                transform.unconstrain(x[:, 0]),
                *((-745, 745) if any(transform.bounded) else (-1e300, 1e300)),
            )
            table = refined(free, _TABLE_POINTS // (knots - 1), 0)
            scores = np.linspace(*ends, len(table))
            between = slice(_TABLE_POINTS // (knots - 1) // 2, None, _TABLE_POINTS // 128)
            misses = distribution.cdf(transform.constrain(table[between, None]))[
                :, 0
            ] - special.ndtr(scores[between])
            if np.abs(misses).max() < 1e-7:
                break
        slopes, step = np.append(np.diff(table), 0), scores[1] - scores[0]

        def value(z: Floats) -> Floats:
            place = np.maximum(z - ends[0], 0) / step
            left = place.astype(np.intp)
            return transform.constrain(table[left] + slopes[left] * (place - left))

        return cls(ends, value)


def _density(z: Floats) -> Floats:
    return np.asarray(np.exp(-z * z / 2) / np.sqrt(2 * np.pi))


@dataclass(frozen=True)
class Pushforward(Distribution):
    """One entry. `function` takes an array for each input."""

    function: Callable[..., Floats]
    inputs: Sequence[Scores]

    @property
    def shape(self) -> tuple[int, ...]:
        return (1,)

    @property
    def cdf_cost(self) -> Cost:
        return "absent"

    def take(self, entries: Ints) -> "Pushforward":
        return self

    def _at(self, *scores: Floats) -> Floats:
        values = np.broadcast_arrays(
            *(each.value(z) for each, z in zip(self.inputs, scores, strict=True))
        )
        return self.function(*(value.ravel() for value in values)).reshape(values[0].shape)

    @cached_property
    def _table(self) -> tuple[Floats, Floats, Floats]:
        """Weights of rows, scores along a row, and values. Rows run along the stronger input."""
        if len(self.inputs) == 1:
            along = np.linspace(*self.inputs[0].ends, _ALONE_SEGMENTS + 1)
            return np.ones(1), along, self._at(along)[None]
        probe = np.linspace(-2, 2, 9)
        values = np.nan_to_num(self._at(probe[:, None], probe))
        inner = int(values.std(1).mean() >= values.std(0).mean())
        along = np.linspace(*self.inputs[inner].ends, _SEGMENTS + 1)
        across = np.linspace(*self.inputs[1 - inner].ends, _ROW_POINTS)[:, None]
        values = self._at(across, along) if inner else self._at(along, across)
        return special.softmax(-(across[:, 0] ** 2) / 2), along, values

    @cached_property
    def _moments(self) -> tuple[Floats, Floats]:
        rows, along, values = self._table
        weights = np.outer(rows, special.softmax(-(along**2) / 2))
        centre = values.flat[weights.argmax()]
        terms = weights * np.abs([values - centre, (values - centre) ** 2])
        sizes = terms.sum((1, 2))
        rim = terms[:, :, [0, -1]].sum((1, 2)) / (along[1] - along[0])
        if len(rows) > 1:
            rim += terms[:, [0, -1]].sum((1, 2))
        # The median size, not the mean, sets the tolerance, which a pole must not loosen.
        bulk = np.abs(self._quantile(np.array([0.05, 0.95]), upper=False) - centre).max()
        tolerance = _TOLERANCE * np.where(bulk > 0, np.minimum(sizes, [bulk, bulk**2]), sizes)
        (first, second), converged = self._integrate(float(centre), np.maximum(tolerance, 1e-300))
        exists = converged & (rim <= _BOUNDARY_SHARE * sizes)
        mean = centre + first if exists[0] else np.nan
        return np.array([mean]), np.array([max(second - first**2, 0) if exists.all() else np.nan])

    def _integrate(self, centre: float, tolerance: Floats) -> tuple[Floats, Bools]:
        converged = np.ones(2, dtype=bool)

        def powers(values: Floats, z: Floats) -> Floats:
            first = (values - centre) * _density(z)
            return np.stack([first, first * (values - centre)])

        def across(_: Ints, z: Floats) -> Floats:
            nonlocal converged
            if len(self.inputs) == 1:
                return powers(self._at(z), z)
            firsts, weights, second = self.inputs[0].value(z), _density(z), self.inputs[1]

            def along(which: Ints, inner: Floats) -> Floats:
                return (
                    powers(self.function(firsts[which], second.value(inner)), inner)
                    * weights[which]
                )

            totals, settled = integrals(along, len(z), second.ends, tolerance)
            converged &= settled
            return np.where(converged[:, None], totals, 0)

        totals, settled = integrals(across, 1, self.inputs[0].ends, 30 * tolerance)
        return totals[:, 0], converged & settled

    def moments(self) -> tuple[Floats, Floats]:
        return self._moments

    @cached_property
    def _segments(self) -> Floats:
        """Each straight piece of a row: low and high value, first score, length, weight, mass."""
        rows, along, values = self._table
        left, right = values[:, :-1], values[:, 1:]
        start, end, weights = np.broadcast_arrays(along[:-1], along[1:], rows[:, None])
        rising = left <= right
        pieces = [
            np.minimum(left, right),
            np.maximum(left, right),
            np.where(rising, start, -end),
            end - start,
            weights,
        ]
        segments = np.reshape(pieces, (5, -1))
        masses = _mass_within(segments, 1.0)
        return np.vstack([segments, masses])[:, masses > 1e-18]

    def _tail(self, x: Floats, upper: bool) -> Floats:
        below = np.vectorize(lambda level: _mass_below(self._segments, level), otypes=[float])(x)
        return np.array(np.clip(1 - below if upper else below, 0, 1), ndmin=1)

    def _logpdf(self, x: Floats) -> Floats:
        step = 1e-2 * (np.ptp(self.ppf([0.25, 0.75])) or self.std())
        return np.log((self.cdf(x + step) - self.cdf(x - step)) / (2 * step))

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        levels = np.vectorize(self._level, otypes=[float])(1 - q if upper else q)
        return np.array(levels, ndmin=1)

    def _level(self, share: float) -> float:
        """Return the quantile at `share`, by bisection over the pieces and then within one."""
        segments = self._segments
        if np.isnan(segments[0]).any():
            return np.nan
        low, high = np.clip(
            [np.nextafter(segments[0].min(), -np.inf), segments[1].max()], -1e300, 1e300
        )
        for _ in range(200):
            inside = segments[0][(segments[0] > low) & (segments[0] < high)]
            some = np.sort(inside[:: 1 + len(inside) // 64])
            middle = some[len(some) // 2] if len(some) else (low + high) / 2
            if not low < middle < high or high - low < 1e-11 * max(abs(low), abs(high)):
                break
            if _mass_below(segments, middle) >= share:
                high, segments = middle, segments[:, segments[0] <= middle]
            else:
                passed = segments[1] <= middle
                low, share, segments = (
                    middle,
                    share - segments[5, passed].sum(),
                    segments[:, ~passed],
                )
        return float(high)


def _mass_within(segments: Floats, fraction: Floats | float) -> Floats:
    _, _, start, length, weights = segments[:5]
    return np.asarray(weights * (special.ndtr(start + fraction * length) - special.ndtr(start)))


def _mass_below(segments: Floats, level: float) -> float:
    whole = segments[1] <= level
    cut = segments[:, ~whole & (segments[0] < level)]
    fraction = np.nan_to_num((level - cut[0]) / (cut[1] - cut[0]))
    return float(segments[5] @ whole + _mass_within(cut, fraction).sum())
