"""Lays the modes of a density on top of each other, so that one chain visits them all.

This is the Warp-U transformation of Wang, Jones and Meng (2022), Warp bridge sampling: the next
generation. A point z is shared out among the modes, and each share is whitened by its own mode.
The sampler draws w from the sum of the shares, and one mode is then drawn given w. That is exact
whatever the modes are, so their weights come from the density and not from an approximation.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayeslab.backend.laplace import Gradient, Laplace
from bayeslab.common.arrays import Floats

_MOST_MODES = 16
_VALLEY = 2.0
"""A dip in log density between two modes that a chain would be slow to cross."""
_FREEDOM = 5
"""Shares follow Student's t, so that they change slowly in the tails."""


def separated(gradient: Gradient, approximations: Sequence[Laplace]) -> list[Laplace]:
    """Return the first, and each later one that a valley parts from all that are kept."""

    def are_apart(one: Laplace, other: Laplace) -> bool:
        logps = np.array([gradient(z)[0] for z in np.linspace(one.mode, other.mode, 30)])
        return not logps.min() > min(logps[0], logps[-1]) - _VALLEY

    kept: list[Laplace] = []
    for each in approximations:
        if all(are_apart(each, other) for other in kept):
            kept.append(each)
    return kept[:_MOST_MODES]


@dataclass(frozen=True)
class Folded:
    density: Gradient
    modes: Sequence[Laplace]

    def gradient(self, w: Floats) -> tuple[float, Floats]:
        """Return the log of the folded density, and its gradient."""
        logps, slopes = self._shares(w)
        total = np.logaddexp.reduce(logps)
        return float(total), np.exp(logps - total) @ slopes

    def place(self, w: Floats, rng: np.random.Generator) -> Floats:
        """Return a draw of z for each w: shape (..., size)."""

        def unfolded(point: Floats) -> Floats:
            chosen = np.argmax(self._shares(point)[0] + rng.gumbel(size=len(self.modes)))
            return self.modes[int(chosen)].place(point)

        return np.asarray(np.apply_along_axis(unfolded, -1, w))

    @cached_property
    def _affine(self) -> tuple[Floats, Floats, Floats, Floats]:
        """By mode: the origin, the matrix from w to z, its inverse, and the peak log density."""
        origins = np.array([each.mode for each in self.modes])
        units = np.eye(origins.shape[1])
        matrices = np.array([(each.place(units) - each.mode).T for each in self.modes])
        peaks = np.array([self.density(origin)[0] for origin in origins])
        return origins, matrices, np.linalg.inv(matrices), peaks

    @np.errstate(all="ignore")
    def _shares(self, w: Floats) -> tuple[Floats, Floats]:
        """Return each mode's share of the log density, with gradients: (modes,), (modes, size)."""
        origins, matrices, inverses, peaks = self._affine
        z = origins + matrices @ w
        logps, slopes = map(np.array, zip(*map(self.density, z), strict=True))
        # The axes are the mode that placed z, the mode that claims a share of it, and w.
        white = np.einsum("jab,kjb->kja", inverses, z[:, None] - origins)
        spread, power = _FREEDOM + (white**2).sum(-1), _FREEDOM + len(w)
        claims = peaks - power / 2 * np.log(spread)
        claims -= np.logaddexp.reduce(claims, axis=1, keepdims=True)
        pulls = (np.exp(claims) - np.eye(len(z))) * power / spread
        slopes += np.einsum("kja,jab->kb", pulls[..., None] * white, inverses)
        logps += claims.diagonal() + [each.log_volume for each in self.modes]
        slopes = np.einsum("ka,kab->kb", slopes, matrices)
        is_possible = np.isfinite(logps + slopes.sum(1))
        return np.where(is_possible, logps, -np.inf), np.where(is_possible[:, None], slopes, 0)
