"""Takes the skew out of each coordinate, by the transform of Yeo and Johnson (2000)."""

from dataclasses import dataclass

import numpy as np

from bayeslab.common.arrays import Floats

_POWERS = np.linspace(0.3, 1.7, 15)


@dataclass(frozen=True)
class Warp:
    """It leaves `centre` where it is, with a slope of 1. A power of 1 changes nothing."""

    centre: Floats
    scale: Floats
    power: Floats
    """Each has the shape (dim,)."""

    @classmethod
    def fitted(cls, points: Floats, weights: Floats) -> "Warp":
        """Return the warp under which each coordinate of weighted points is most nearly Normal."""
        centre = weights @ points
        scale = np.sqrt(weights @ np.square(points - centre))
        fits = []
        for power in _POWERS:
            warped, log_jacobian = cls(centre, scale, np.full(len(centre), power)).forward(points)
            variance = weights @ np.square(warped - weights @ warped)
            fits.append(weights @ log_jacobian - np.log(variance) / 2)
        return cls(centre, scale, _POWERS[np.argmax(fits, axis=0)])

    def forward(self, points: Floats) -> tuple[Floats, Floats]:
        """Return the warped points and each coordinate's log Jacobian: shapes (batch, dim)."""
        sign, size, power = self._sides(points)
        warped = np.expm1(power * np.log1p(size)) / power
        return self.centre + sign * self.scale * warped, (power - 1) * np.log1p(size)

    def backward(self, warped: Floats) -> Floats:
        sign, size, power = self._sides(warped)
        return self.centre + sign * self.scale * np.expm1(np.log1p(power * size) / power)

    def _sides(self, points: Floats) -> tuple[Floats, Floats, Floats]:
        standard = (points - self.centre) / self.scale
        sign = np.sign(standard)
        return sign, np.abs(standard), 1 + sign * (self.power - 1)
