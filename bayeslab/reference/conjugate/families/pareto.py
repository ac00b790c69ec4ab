"""A Pareto prior on the upper end of a Uniform that starts at 0."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayeslab.common.arrays import Floats, Values
from bayeslab.distributions import continuous
from bayeslab.distributions.base import Distribution, existing, within
from bayeslab.distributions.transforms import Transform
from bayeslab.reference.conjugate.families.base import Family, NewRows


@dataclass(frozen=True)
class Pareto(Family):
    alpha: Floats
    m: Floats
    prior, role = "Pareto", "bound"

    def update(self, data: Values) -> tuple[Self, Floats]:
        alpha, m = self.alpha + data["rows"], np.maximum(self.m, data["maximum"])
        evidence = (
            np.log(self.alpha / alpha) + self.alpha * np.log(self.m / m) - data["rows"] * np.log(m)
        )
        return type(self)(alpha, m), evidence

    def marginals(self) -> tuple[Distribution, ...]:
        return (continuous.Pareto(self.alpha, self.m),)

    def logpdf(self, *values: Floats) -> Floats:
        return self.marginals()[0].logpdf(*values)

    def mode(self) -> tuple[Floats, ...]:
        return (self.m,)

    @staticmethod
    def ml(data: Values) -> tuple[Floats, ...]:
        return (np.where(data["rows"] > 0, data["maximum"], np.nan),)

    def draw(self, rng: np.random.Generator) -> tuple[Floats, ...]:
        return (self.marginals()[0].draw(rng),)

    def predictive(self, rows: NewRows) -> Distribution:
        return _Shelf(self.alpha[:, rows.cells], self.m[:, rows.cells])


@dataclass(frozen=True)
class _Shelf(Distribution):
    """A Uniform below a Pareto: flat up to `m`, and a power law from there."""

    alpha: Floats
    m: Floats
    transform = Transform(0.0)

    def _tail(self, x: Floats, upper: bool) -> Floats:
        below = np.maximum(x, 0) / self.m * self.alpha / (self.alpha + 1)
        above = (self.m / x) ** self.alpha / (self.alpha + 1)
        return np.where(x < self.m, 1 - below if upper else below, above if upper else 1 - above)

    def _logpdf(self, x: Floats) -> Floats:
        decay = (self.alpha + 1) * np.log(np.maximum(x / self.m, 1))
        return within(x >= 0, np.log(self.alpha / (self.alpha + 1) / self.m) - decay)

    def moments(self) -> tuple[Floats, Floats]:
        mean, variance = continuous.Pareto(self.alpha, self.m).moments()
        return mean / 2, existing(self.alpha > 2, variance / 3 + mean**2 / 12)
