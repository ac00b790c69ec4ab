"""The likelihoods that are mixtures: with a mass at 0, or of Normals."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bayeslab.common.arrays import Array, Floats
from bayeslab.distributions.base import Distribution, within
from bayeslab.distributions.continuous import GAMMA, SIGMA_FORMULAS, Normal
from bayeslab.distributions.definition import Definition, Hurdle
from bayeslab.distributions.discrete import BINOMIAL, NEGATIVE_BINOMIAL, POISSON
from bayeslab.distributions.ranges import NON_NEGATIVE, PROBABILITY, REAL, SIMPLEX, VECTOR, WEIGHTS
from bayeslab.distributions.transformed import LOG_NORMAL
from bayeslab.distributions.transforms import Transform


@dataclass(frozen=True)
class ZeroInflated(Distribution):
    """A draw of `base` with probability `psi`, and else 0. At 0, its density is that mass."""

    psi: Floats
    base: Distribution
    transform = Transform(0.0)

    def __post_init__(self) -> None:
        shape = np.broadcast_shapes(np.shape(self.psi), self.base.shape)
        object.__setattr__(self, "psi", np.broadcast_to(self.psi, shape))
        if self.base.shape != shape:
            object.__setattr__(self, "base", self.base.select(lambda a: np.broadcast_to(a, shape)))

    @property
    def whole(self) -> bool:  # type: ignore[override]
        return self.base.whole

    def _tail(self, x: Floats, upper: bool) -> Floats:
        is_zero_within = x < 0 if upper else x >= 0
        return np.asarray(self.psi * self.base.tail(x, upper) + (1 - self.psi) * is_zero_within)

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        is_zero = q >= self.psi if upper else q <= 1 - self.psi
        level = (q if upper else q - (1 - self.psi)) / self.psi
        return np.where(is_zero, 0, self.base.quantile(np.where(is_zero, 0.5, level), upper))

    def _logpdf(self, x: Floats) -> Floats:
        drawn = np.log(self.psi) + self.base.logpdf(x)
        at_zero = np.logaddexp(np.log1p(-self.psi), within(self.whole, drawn))
        return np.where(x == 0, at_zero, drawn)

    def moments(self) -> tuple[Floats, Floats]:
        mean, variance = self.base.moments()
        return self.psi * mean, self.psi * (variance + (1 - self.psi) * mean**2)

    def log_norm(self, order: int) -> Floats:
        return np.asarray(self.base.log_norm(order) + np.log(self.psi) / order)

    def draw(self, rng: np.random.Generator) -> Floats:
        return np.where(rng.random(self.shape) < self.psi, self.base.draw(rng), 0)


@dataclass(frozen=True)
class ZeroTruncated(Distribution):
    """A count, given that it is not 0."""

    base: Distribution
    whole = True

    @property
    def _kept(self) -> Floats:
        return -np.expm1(self.base.logpdf(0))

    def _tail(self, x: Floats, upper: bool) -> Floats:
        above = np.where(x < 1, 1, np.minimum(self.base.sf(x) / self._kept, 1))
        return above if upper else 1 - above

    def _logpdf(self, x: Floats) -> Floats:
        return within(x > 0, self.base.logpdf(x) - np.log(self._kept))

    def moments(self) -> tuple[Floats, Floats]:
        (mean, variance), kept = self.base.moments(), self._kept
        return mean / kept, np.maximum(variance - mean**2 * (1 - kept) / kept, 0) / kept


def _with_zeros(prefix: str, base: Definition, hurdle: Hurdle | None = None) -> Definition:
    def build(psi: Floats, **arguments: Floats) -> ZeroInflated:
        others = base(arguments)
        return ZeroInflated(psi, ZeroTruncated(others) if hurdle and others.whole else others)

    # PyMC's classes of these names take neither.
    ranges = {
        name: each for name, each in base.ranges.items() if name not in ("censored", "logit_p")
    }
    return replace(
        base,
        name=prefix + base.name,
        build=build,
        ranges={"psi": PROBABILITY, **ranges},
        support=base.support if base.support.whole else NON_NEGATIVE,
        sufficient=hurdle,
        use="likelihood",
    )


ZERO_INFLATED_POISSON = _with_zeros("ZeroInflated", POISSON)
ZERO_INFLATED_BINOMIAL = _with_zeros("ZeroInflated", BINOMIAL)
ZERO_INFLATED_NEGATIVE_BINOMIAL = _with_zeros("ZeroInflated", NEGATIVE_BINOMIAL)
HURDLE_POISSON = _with_zeros("Hurdle", POISSON, Hurdle())
HURDLE_NEGATIVE_BINOMIAL = _with_zeros("Hurdle", NEGATIVE_BINOMIAL, Hurdle())
HURDLE_GAMMA = _with_zeros("Hurdle", GAMMA, Hurdle(GAMMA))
HURDLE_LOG_NORMAL = _with_zeros("Hurdle", LOG_NORMAL, Hurdle(LOG_NORMAL))


@dataclass(frozen=True)
class NormalMixture(Distribution):
    shares: Sequence[Floats]
    normals: Sequence[Normal]

    @classmethod
    def build(cls, w: Floats, mu: Floats, sigma: Floats) -> Self:
        """Return the mixture along the last axis of its arguments. Bad ones give NaN."""
        w = np.where((SIMPLEX.holds(w) & WEIGHTS.holds(sigma).all(-1))[..., None], w, np.nan)
        w, mu, sigma = (np.moveaxis(each, -1, 0) for each in np.broadcast_arrays(w, mu, sigma))
        return cls(list(w), list(map(Normal, mu, sigma)))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.normals[0].shape

    def select(self, pick: Callable[[Array], Array]) -> Self:
        normals = [normal.select(pick) for normal in self.normals]
        return replace(self, shares=[*map(pick, self.shares)], normals=normals)

    def _weighted(self, term: Callable[[Normal], Floats]) -> Floats:
        return np.asarray(
            sum(w * term(each) for w, each in zip(self.shares, self.normals, strict=True))
        )

    def _tail(self, x: Floats, upper: bool) -> Floats:
        return np.minimum(self._weighted(lambda normal: normal.tail(x, upper)), 1)

    def _logpdf(self, x: Floats) -> Floats:
        pairs = zip(self.shares, self.normals, strict=True)
        return np.asarray(
            functools.reduce(np.logaddexp, (np.log(w) + each.logpdf(x) for w, each in pairs))
        )

    def moments(self) -> tuple[Floats, Floats]:
        mean = self._weighted(Normal.mean)
        return mean, self._weighted(lambda normal: normal.var() + (normal.mu - mean) ** 2)


NORMAL_MIXTURE = Definition(
    "NormalMixture",
    NormalMixture.build,
    {"w": SIMPLEX, "mu": VECTOR, "sigma": WEIGHTS, "tau": WEIGHTS},
    REAL,
    formulas={"sigma": SIGMA_FORMULAS},
    alternatives=("tau",),
    use="likelihood",
)
