"""The marginal of an outer variable, interpolated between quadrature nodes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from bayeslab.common.arrays import Floats, Ints
from bayeslab.distributions.base import SUMMED_FLOOR, Distribution, within
from bayeslab.distributions.transforms import Transform

_STENCIL = 8
_FINE_STEP = 0.003
_MOST_FINE = 300_000
_LEAST_LOG = -600.0


def refined(values: Floats, factor: int, overshoot: float) -> Floats:
    """Return equally spaced values, interpolated to `factor` times their resolution.

    Beside a jump a polynomial rings, so none may pass its neighbours by more than `overshoot`.
    """
    width = min(_STENCIL, len(values))
    place = np.arange((len(values) - 1) * factor + 1) / factor
    left = np.minimum(place.astype(int), len(values) - 2)
    start = np.clip(left - width // 2 + 1, 0, len(values) - width)
    offsets = [place - start - k for k in range(width)]
    result = np.zeros((len(place), *values.shape[1:]))
    for k in range(width):
        others = [j for j in range(width) if j != k]
        basis = np.prod([offsets[j] for j in others], axis=0) / np.prod([k - j for j in others])
        result += basis.reshape(-1, *[1] * (values.ndim - 1)) * (values[start + k] - values[left])
    pair = np.stack([values[left], values[left + 1]])
    least, most = pair.min(0) - overshoot, pair.max(0) + overshoot
    return np.asarray(np.clip(result + values[left], least, most))


@dataclass(frozen=True)
class Stretch:
    """A map from an evenly spaced t to the line: linear in the middle, exponential in the tails."""

    centre: float
    scale: float

    _BEND = 3.0

    def free(self, t: Floats) -> Floats:
        return self.centre + self.scale * self._BEND * np.sinh(t / self._BEND)

    def even(self, z: Floats) -> Floats:
        """Return the inverse of `free`."""
        return self._BEND * np.arcsinh((z - self.centre) / (self.scale * self._BEND))

    def log_jacobian(self, t: Floats) -> Floats:
        return np.asarray(np.log(self.scale * np.cosh(t / self._BEND)))


@dataclass(frozen=True)
class Profile:
    """The mass at evenly spaced values of t, along one axis of a grid."""

    transform: Transform
    stretch: Stretch
    t: Floats
    log_mass: Floats

    @cached_property
    def _fine(self) -> tuple[Floats, Floats, Floats, Floats]:
        """A finer t, and on it the log of the density, of the CDF and of its complement."""
        # In standard deviations. Away from its centre, a grid has few nodes on each peak.
        step = max(
            self.t[1] - self.t[0], np.abs(np.diff(special.softmax(self.log_mass), 2)).sum() ** 0.5
        )
        factor = min(int(np.ceil(step / _FINE_STEP)), max(_MOST_FINE // len(self.t), 16))
        log_density = refined(
            np.maximum(self.log_mass - self.log_mass.max(), _LEAST_LOG), factor, 0.1
        )
        t = np.linspace(self.t[0], self.t[-1], len(log_density))
        density = np.exp(log_density)
        slices = (density[1:] + density[:-1]) / 2 * (t[1] - t[0])
        shares, least = slices / slices.sum(), [np.exp(_LEAST_LOG) * 1e-9]
        below = np.cumsum(np.concatenate([least, shares]))
        above = np.cumsum(np.concatenate([least, shares[::-1]]))[::-1]
        return t, log_density - np.log(slices.sum()), np.log(below), np.log(above)

    def tail(self, x: Floats, upper: bool) -> Floats:
        t, _, below, above = self._fine
        at = self.stretch.even(self.transform.unconstrain(x))
        if upper:
            return np.exp(np.interp(at, t, above, right=-np.inf))
        return np.exp(np.interp(at, t, below, left=-np.inf))

    def quantile(self, q: Floats, upper: bool) -> Floats:
        t, _, below, above = self._fine
        at = np.interp(-np.log(q), -above, t) if upper else np.interp(np.log(q), below, t)
        ends = np.where((q == 1) == upper, -np.inf, np.inf)
        z = np.select(
            [(q > 0) & (q < 1), (q == 0) | (q == 1)], [self.stretch.free(at), ends], np.nan
        )
        return self.transform.constrain(z)

    def pdf(self, x: Floats) -> Floats:
        t, log_density, _, _ = self._fine
        z = self.transform.unconstrain(x)
        at = self.stretch.even(z)
        slopes = self.stretch.log_jacobian(at) + self.transform.log_jacobian(z)
        return np.exp(within((t[0] <= at) & (at <= t[-1]), np.interp(at, t, log_density) - slopes))


@dataclass(frozen=True)
class Tabulated(Distribution):
    """One entry's marginal: a mixture of profiles, one for each state of the discrete variables."""

    profiles: Sequence[tuple[float, Profile]]
    known_mean: Floats
    known_variance: Floats

    @property
    def range(self) -> Transform:
        transforms = [profile.transform for _, profile in self.profiles]
        return Transform(
            min(transform.lower for transform in transforms),
            max(transform.upper for transform in transforms),
        )

    @property
    def tail_floors(self) -> tuple[float, float]:
        ends = sum(share * special.softmax(p.log_mass)[[0, -1]] for share, p in self.profiles)
        low, high = np.clip(100 * ends, super().tail_floors, SUMMED_FLOOR)
        return low, high

    def take(self, entries: Ints) -> "Tabulated":
        return Tabulated(self.profiles, self.known_mean[entries], self.known_variance[entries])

    def _wide(self, x: Floats) -> Floats:
        return np.broadcast_to(x, np.broadcast_shapes(x.shape, self.shape))

    def _tail(self, x: Floats, upper: bool) -> Floats:
        return self._wide(np.asarray(sum(share * p.tail(x, upper) for share, p in self.profiles)))

    def _logpdf(self, x: Floats) -> Floats:
        return self._wide(np.log(sum(share * profile.pdf(x) for share, profile in self.profiles)))

    def guess(self, q: Floats, upper: bool) -> Floats:
        return self._wide(max(self.profiles, key=lambda pair: pair[0])[1].quantile(q, upper))

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        return self.guess(q, upper) if len(self.profiles) == 1 else super()._quantile(q, upper)

    def moments(self) -> tuple[Floats, Floats]:
        return self.known_mean, self.known_variance
