"""A mixture of multivariate t distributions, fitted to weighted points.

The fit is the weighted EM of Cappé, Douc, Guillin, Marin and Robert (2008), "Adaptive importance
sampling in general mixture classes".
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from bayeslab.common import linear_algebra as la
from bayeslab.common.arrays import Floats
from bayeslab.reference.importance.warp import Warp
from bayeslab.reference.modes import Mode

_EM_STEPS = 8
_AT_ONCE = 1 << 14


@dataclass(frozen=True)
class Proposal:
    shares: Floats
    """Shape (components,)."""
    means: Floats
    """Shape (components, dim)."""
    roots: Floats
    """Lower triangular roots of the scale matrices: shape (components, dim, dim)."""
    warp: Warp | None = None
    """If there is one, the components are distributions of the warped points."""
    is_defensive: bool = False

    @classmethod
    def around(cls, modes: Sequence[Mode]) -> "Proposal":
        """Return Laplace's approximation at each mode. A small one gets more than its mass."""
        shares = special.softmax([mode.log_mass for mode in modes]) + 0.1 / len(modes)
        roots = [la.triangular_root(mode.basis.T).T for mode in modes]
        return cls(shares / shares.sum(), np.array([m.point for m in modes]), np.array(roots))

    def joined(self, other: "Proposal", share: float) -> "Proposal":
        """Return the mixture that gives `share` to another proposal."""
        means, roots = other.means, other.roots
        if self.warp and other.warp is not self.warp:
            means, log_slopes = self.warp.forward(means)
            roots = np.exp(log_slopes)[..., None] * roots
        shares = np.append((1 - share) * self.shares, share * other.shares)
        return Proposal(
            shares, np.vstack([self.means, means]), np.vstack([self.roots, roots]), self.warp
        )

    @property
    def dim(self) -> int:
        return int(self.means.shape[1])

    @property
    def freedom(self) -> float:
        """The more dimensions, the lighter the tails must be to leave the weights even."""
        if self.is_defensive:
            return 2.0
        # Many components follow a curve, and heavy tails bridge the gaps between them.
        return 2.0 + self.dim if len(self.shares) >= 8 else 4 + 2 * self.dim + self.dim**2 / 30

    @cached_property
    def defensive(self) -> "Proposal":
        """A wider proposal with heavy tails, for whatever this one is too thin at."""
        return replace(self, roots=1.5 * self.roots, is_defensive=True)

    @cached_property
    def _whiteners(self) -> Floats:
        return la.inverse(self.roots.mT)

    def place(self, uniforms: Floats) -> Floats:
        """Return points of shape (batch, dim), from uniforms of shape (batch, dim + 2)."""
        chosen = np.searchsorted(np.cumsum(self.shares)[:-1], uniforms[:, 0])
        radius = np.sqrt(self.freedom / 2 / special.gammaincinv(self.freedom / 2, uniforms[:, -1:]))
        points = special.ndtri(uniforms[:, 1:-1]) * radius
        for component, (mean, root) in enumerate(zip(self.means, self.roots, strict=True)):
            points[chosen == component] = mean + points[chosen == component] @ root.T
        return self.warp.backward(points) if self.warp else np.asarray(points)

    def logpdf(self, points: Floats) -> Floats:
        if len(points) > _AT_ONCE:
            return np.concatenate(
                [*map(self.logpdf, np.array_split(points, len(points) // _AT_ONCE + 1))]
            )
        warped, log_jacobian = self._warped(points)
        terms = self._log_terms(warped)
        return np.asarray(terms.max(0) + np.log(np.exp(terms - terms.max(0)).sum(0)) + log_jacobian)

    def _warped(self, points: Floats) -> tuple[Floats, Floats]:
        if not self.warp:
            return points, np.zeros(())
        warped, log_jacobian = self.warp.forward(points)
        return warped, log_jacobian.sum(1)

    def _log_terms(self, points: Floats) -> Floats:
        """Return each component's share times its density, in logs: shape (components, batch)."""
        white = (points - self.means[:, None]) @ self._whiteners
        standard = student_logpdf(np.einsum("kni,kni->kn", white, white), self.freedom, self.dim)
        return standard + (np.log(self.shares) - la.log_determinant(self.roots))[:, None]

    def refitted(self, points: Floats, weights: Floats) -> "Proposal":
        """Return the proposal after some steps of EM on points whose weights add up to 1."""
        points, weights = points[weights > 1e-12], weights[weights > 1e-12]
        options = [self]
        if len(self.shares) == 1 and 100 * self.dim * np.square(weights).sum() < 1:
            options.append(replace(self, warp=Warp.fitted(points, weights)))
        fits = [option._em(option._warped(points)[0], weights) for option in options]
        return max(fits, key=lambda fit: float(weights @ fit.logpdf(points)))

    def _em(self, points: Floats, weights: Floats) -> "Proposal":
        proposal, ess, dim = self, 1 / np.square(weights).sum(), self.dim
        for _ in range(_EM_STEPS if len(self.shares) > 1 else 1):
            owned = weights * special.softmax(proposal._log_terms(points), axis=0)
            shares = owned.sum(1) + 1e-300
            # A mean needs about dim points and a covariance dim², so until then the old ones count.
            counts = shares * ess
            trust = (counts / (counts + dim / 2))[:, None]
            means = trust * (owned @ points) / shares[:, None] + (1 - trust) * self.means
            # In the old components' own units, where no scale swamps another.
            white = (points - means[:, None]) @ self._whiteners
            scatter = (white * owned[..., None]).mT @ white / shares[:, None, None]
            size = trust * np.trace(scatter, axis1=1, axis2=2)[:, None] / dim + 1 - trust
            trust = (counts / (counts + dim**2))[:, None, None]
            scatter = trust * scatter + (1 - trust) * size[..., None] * np.eye(dim)
            shares = shares + 0.02 / len(shares)
            proposal = Proposal(
                shares / shares.sum(), means, self.roots @ np.linalg.cholesky(scatter), self.warp
            )
        return proposal

    def split(self, points: Floats, weights: Floats) -> "Proposal":
        """Return twice the components: each has a twin, moved to where it is most short of mass."""
        points, _ = self._warped(points)
        excess = np.nan_to_num(special.softmax(self._log_terms(points), axis=0)) * weights**2
        far = points[excess.argmax(1)]
        twins = Proposal(self.shares, (self.means + far) / 2, self.roots, self.warp)
        return self.joined(twins, 0.3)


def student_logpdf(squares: Floats, freedom: float, dim: int) -> Floats:
    """Return the log density of a standard multivariate t at these squared distances from 0."""
    constant = special.gammaln((freedom + dim) / 2) - special.gammaln(freedom / 2)
    constant -= dim / 2 * np.log(freedom * np.pi)
    return np.asarray(constant - (freedom + dim) / 2 * np.log1p(squares / freedom))
