"""Distributions made of other distributions: mixtures, and batches joined side by side."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from bayeslab.common.arrays import Array, Floats, Ints
from bayeslab.distributions.base import Cost, Distribution
from bayeslab.distributions.inversion import invert
from bayeslab.distributions.transforms import Transform

_NEGLIGIBLE_MASS = 1e-11
_BOUNDARY_SHARE = 1e-5
_CHEAP_COMPONENTS = 16
_THINNED_FROM, _GUESSING_COMPONENTS = 200, 128
_BLOCK = 4_000_000


@dataclass(frozen=True)
class Mixture(Distribution):
    """A mixture along the first axis of a batch of components."""

    component: Distribution
    weights: Floats
    """With as many axes as the component; those after the first may have length one."""
    boundary_mass: Floats | None = None
    """The part of each weight at the rim of a grid. A moment that it sways does not exist."""

    def __post_init__(self) -> None:
        pass

    @property
    def shape(self) -> tuple[int, ...]:
        return self.component.shape[1:]

    @property
    def whole(self) -> bool:  # type: ignore[override]
        return self.component.whole

    @property
    def range(self) -> Transform:
        return self.component.range

    @property
    def cdf_cost(self) -> Cost:
        return self.component.cdf_cost if len(self.weights) <= _CHEAP_COMPONENTS else "costly"

    def select(self, pick: Callable[[Array], Array]) -> Self:
        weights = self.weights
        if weights.size > len(weights):
            weights = pick(np.broadcast_to(weights, self.component.shape))
        component = self.component.select(pick)
        if weights.ndim != len(component.shape):
            weights = weights.reshape(-1, *[1] * (len(component.shape) - 1))
        return replace(self, component=component, weights=weights)

    def take(self, entries: Ints) -> "Mixture":
        weights = self.weights if self.weights.shape[-1] == 1 else self.weights[..., entries]
        return replace(self, component=self.component.take(entries), weights=weights)

    def _heaviest(self, count: int) -> tuple[Distribution, Floats]:
        order = np.argsort(-self.weights.reshape(len(self.weights), -1).max(1))[:count]
        axis = -len(self.component.shape)
        return self.component.select(lambda array: array.take(order, axis)), self.weights[order]

    @cached_property
    def _bulk(self) -> tuple[Distribution, Floats]:
        """The components that hold all but a negligible part of the mass, with their weights."""
        largest = np.sort(self.weights.reshape(len(self.weights), -1).max(1))
        droppable = len(largest) > _CHEAP_COMPONENTS
        return self._heaviest(int(np.sum(np.cumsum(largest) > _NEGLIGIBLE_MASS * droppable)))

    def _summed(self, term: Callable[[Floats], Floats], x: Floats) -> Floats:
        weights, rank = self._bulk[1], len(self.shape)
        shape = np.broadcast_shapes(x.shape, self.shape)
        points = np.broadcast_to(x, shape).reshape(-1, 1, *shape[len(shape) - rank :])
        stride = max(1, _BLOCK // max(1, len(weights) * points[:1].size))
        blocks = (term(points[i : i + stride]) for i in range(0, max(len(points), 1), stride))
        return np.concatenate(
            [np.where(weights > 0, weights * b, 0).sum(1) for b in blocks]
        ).reshape(shape)

    def _tail(self, x: Floats, upper: bool) -> Floats:
        return np.minimum(self._summed(lambda points: self._bulk[0].tail(points, upper), x), 1)

    def _logpdf(self, x: Floats) -> Floats:
        return np.log(self._summed(self._bulk[0].pdf, x))

    @property
    def _can_thin(self) -> bool:
        return len(self.weights) == self.weights.size > _THINNED_FROM

    def _thinned(self, least: float) -> "Mixture":
        """Return the mixture with components lighter than `least` resampled at that weight."""
        weights = self.weights.ravel()
        passed = np.floor(np.cumsum(np.where(weights < least, weights, 0)) / least + 0.5)
        weights = np.where(weights < least, np.diff(passed, prepend=0) * least, weights)
        kept, axis = np.flatnonzero(weights), -len(self.component.shape)
        component = self.component.select(lambda array: array.take(kept, axis))
        shares = weights[kept] / weights.sum()
        return Mixture(component, shares.reshape(-1, *self.weights.shape[1:]))

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        if self.whole or not self._can_thin or self.boundary_mass is None:
            return super()._quantile(q, upper)
        # The nodes of a quadrature: each thinner mixture leaves the next about one step to take.
        rarest = np.minimum(q, 1 - q).min(initial=0.5, where=(q > 0) & (q < 1))
        start = self.guess(q, upper)
        low, high = (self.range.unconstrain(self.guess(np.array(p), upper)) for p in (0.3, 0.7))
        for share, last_miss in ((0.4, 0.1), (4e-3, 3e-2), (2e-6, 2e-3)):
            start = invert(
                self._thinned(share * rarest), q, upper, start, last_miss, np.abs(high - low)
            )
        return start

    def guess(self, q: Floats, upper: bool) -> Floats:
        if self._can_thin:
            return self._thinned(1 / _GUESSING_COMPONENTS).quantile(q, upper)
        if self.whole:
            return super().guess(q, upper)
        heaviest, _ = self._heaviest(1)
        rank = len(self.shape)
        q = np.broadcast_to(q, np.broadcast_shapes(q.shape, self.shape))
        return heaviest.quantile(np.expand_dims(q, -rank - 1), upper).squeeze(-rank - 1)

    def moments(self) -> tuple[Floats, Floats]:
        means, variances = self.component.moments()
        mean = self._expectation(means)
        if self.boundary_mass is not None and not any(self.range.bounded):
            # Ever wider components about one centre, as under a HalfCauchy scale, have no mean.
            sds = np.sqrt(np.where(np.isfinite(variances), variances, 0))
            mean = np.where(np.isfinite(self._expectation(sds)), mean, np.nan)
        return mean, np.where(
            np.isfinite(mean), self._expectation(variances + (means - mean) ** 2), np.inf
        )

    def _expectation(self, values: Floats) -> Floats:
        terms = np.where(self.weights > 0, self.weights * values, 0)
        if self.boundary_mass is None:
            return np.asarray(terms.sum(0))
        rim = np.tensordot(self.boundary_mass, np.abs(terms), 1)
        return np.where(rim <= _BOUNDARY_SHARE * np.abs(terms).sum(0), terms.sum(0), np.nan)


def mixed(
    component: Distribution, weights: Floats, boundary_mass: Floats | None = None
) -> Distribution:
    """Return the mixture over nodes of a batch of shape (nodes, entries)."""
    if component.shape[0] == 1:
        return component.select(lambda array: array[..., 0, :])
    return Mixture(component, weights[:, None], boundary_mass)


@dataclass(frozen=True)
class Joined(Distribution):
    """Batches of any kinds, whose entries stand at the given places of one last axis."""

    distributions: Sequence[Distribution]
    places: Sequence[Ints]

    @property
    def shape(self) -> tuple[int, ...]:
        return (*self.distributions[0].shape[:-1], sum(map(len, self.places)))

    @property
    def whole(self) -> bool:  # type: ignore[override]
        return all(distribution.whole for distribution in self.distributions)

    @property
    def cdf_cost(self) -> Cost:
        order: tuple[Cost, ...] = ("closed", "costly", "absent")
        return max((distribution.cdf_cost for distribution in self.distributions), key=order.index)

    def select(self, pick: Callable[[Array], Array]) -> Self:
        return replace(
            self, distributions=[distribution.select(pick) for distribution in self.distributions]
        )

    @property
    def mcse(self) -> Floats | None:
        if all(each.mcse is None for each in self.distributions):
            return None
        return self._each(lambda each, x: x if each.mcse is None else each.mcse, np.zeros(()))

    def errors(self, quantiles: Floats) -> dict[str, Floats]:
        found: dict[str, Floats] = {}
        for distribution, places in zip(self.distributions, self.places, strict=True):
            for name, error in distribution.errors(quantiles[:, places]).items():
                found.setdefault(name, np.full(self.shape, np.nan))[places] = error
        return found

    @cached_property
    def _owners(self) -> Ints:
        """For each entry, its distribution and its place within that distribution."""
        owners = np.empty((2, self.shape[-1]), dtype=np.intp)
        for number, places in enumerate(self.places):
            owners[0, places], owners[1, places] = number, np.arange(len(places))
        return owners

    def take(self, entries: Ints) -> Distribution:
        numbers, inner = self._owners[:, entries]
        places = [np.flatnonzero(numbers == number) for number in np.unique(numbers)]
        distributions = [self.distributions[numbers[own[0]]].take(inner[own]) for own in places]
        return (
            joined(distributions, places) if distributions else self.distributions[0].take(entries)
        )

    def _each(self, answer: Callable[[Distribution, Floats], Floats], x: Floats) -> Floats:
        x = np.broadcast_to(x, np.broadcast_shapes(x.shape, self.shape))
        result = np.empty(x.shape)
        for distribution, places in zip(self.distributions, self.places, strict=True):
            result[..., places] = answer(distribution, x[..., places])
        return result

    def _tail(self, x: Floats, upper: bool) -> Floats:
        return self._each(lambda distribution, points: distribution.tail(points, upper), x)

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        return self._each(lambda distribution, levels: distribution.quantile(levels, upper), q)

    def _logpdf(self, x: Floats) -> Floats:
        return self._each(lambda distribution, points: distribution.logpdf(points), x)

    def moments(self) -> tuple[Floats, Floats]:
        return self._each(lambda distribution, _: distribution.mean(), np.zeros(())), self._each(
            lambda distribution, _: distribution.var(), np.zeros(())
        )


def joined(distributions: Sequence[Distribution], places: Sequence[Ints]) -> Distribution:
    if len(distributions) == 1 and np.array_equal(places[0], np.arange(len(places[0]))):
        return distributions[0]
    return Joined(distributions, places)


@dataclass(frozen=True)
class WithMoments(Distribution):
    """A distribution whose moments are known better than its own method would find them."""

    distribution: Distribution
    known_mean: Floats
    known_variance: Floats

    @property
    def whole(self) -> bool:  # type: ignore[override]
        return self.distribution.whole

    @property
    def cdf_cost(self) -> Cost:
        return self.distribution.cdf_cost

    @property
    def range(self) -> Transform:
        return self.distribution.range

    def take(self, entries: Ints) -> "WithMoments":
        return WithMoments(
            self.distribution.take(entries),
            self.known_mean[..., entries],
            self.known_variance[..., entries],
        )

    def _tail(self, x: Floats, upper: bool) -> Floats:
        return self.distribution.tail(x, upper)

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        return self.distribution.quantile(q, upper)

    def _logpdf(self, x: Floats) -> Floats:
        return self.distribution.logpdf(x)

    def moments(self) -> tuple[Floats, Floats]:
        return self.known_mean, self.known_variance
