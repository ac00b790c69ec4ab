"""Integrates a posterior that is nearly Normal, from a few hundred values of its density.

Laplace's approximation is a control variate: the density is asked only for its small excess over
that Normal, at antithetic Sobol points. The excess is expanded in Hermite polynomials up to the
third degree, a Gram-Charlier series, which then weights very many Normal points at no cost. Each
replicate has a series of its own, so their spread holds the error of both steps.
"""

from collections.abc import Callable

import numpy as np
from scipy import special

from bayeslab.common import linear_algebra as la
from bayeslab.common.arrays import Floats
from bayeslab.common.progress import progress
from bayeslab.common.settings import DEFAULT_PRECISION
from bayeslab.reference.importance.integrator import Goal
from bayeslab.reference.importance.sample import REPLICATES, Conditional, Sample, Weights
from bayeslab.reference.importance.target import ComponentTarget
from bayeslab.reference.modes import Mode

_FEWEST_PAIRS, _MOST_PAIRS, _NODES = 16, 256, 2048
"""In each replicate."""
_LARGEST_EXCESS = 0.06
"""The sd of the log density less the Normal's. What the series omits is about its square."""
_RADII = np.array([4.0, 8.0, 32.0, 256.0])
_PRIOR_POINTS = 64
_NEGLIGIBLE = 1e-5


@np.errstate(all="ignore")
def near_normal_sample(
    target: ComponentTarget,
    mode: Mode,
    precision: float,
    rng: np.random.Generator,
) -> Sample | None:
    """Return a weighted sample, or None if the posterior is too far from Normal for it."""
    # Imported here, since `scipy.stats` takes longer to import than a small closed form to solve.
    from scipy.stats import qmc

    # Unlike the basis, this root does not depend on the way that the search took.
    root = la.triangular_root(mode.basis.T).T
    mode = Mode(mode.point, mode.logp, root * np.sign(np.diag(root)))
    log_evidence = mode.log_mass + target.dim / 2 * np.log(2 * np.pi)
    if not (_has_light_tails(target, mode) and _holds_all_mass(target, mode, log_evidence, rng)):
        return None

    # Without the widening, an error would hang on each replicate's farthest point.
    width = 1 + 0.6 / np.sqrt(target.dim)

    def normals(engines: list[qmc.Sobol], count: int) -> Floats:
        """Return points of the widened Normal: shape (replicates, count, dim)."""
        uniforms = np.array([engine.random(count) for engine in engines])
        return np.asarray(width * special.ndtri(np.clip(uniforms, 1e-12, 1 - 1e-12)))

    def weights(points: Floats) -> Floats:
        """Return the standard Normal's density over the widened one's."""
        return np.asarray(width**target.dim * np.exp((width**-2 - 1) * (points**2).sum(-1) / 2))

    engines = [qmc.Sobol(target.dim, rng=rng) for _ in range(2 * REPLICATES)]
    nodes = normals(engines[REPLICATES:], _NODES)
    points = mode.point + nodes.swapaxes(0, 1).reshape(-1, target.dim) @ mode.basis.T
    draws = {name: value[:, None] for name, value in target.values_at(points).items()}
    visited, log_excess = nodes[:, :0], np.zeros((REPLICATES, 0))
    with progress("Importance sampling") as advance:
        while True:
            half = normals(engines[:REPLICATES], visited.shape[1] // 2 or _FEWEST_PAIRS)
            new = np.hstack([half, -half])
            logp = target.logdensity(mode.point + new.reshape(-1, target.dim) @ mode.basis.T)
            more = logp.reshape(REPLICATES, -1) - mode.logp + np.square(new).sum(-1) / 2
            visited, log_excess = np.hstack([visited, new]), np.hstack([log_excess, more])
            advance(len(logp))
            shares = weights(visited) / visited.shape[1]
            level = np.average(log_excess, weights=shares)
            if not np.average((log_excess - level) ** 2, weights=shares) < _LARGEST_EXCESS**2:
                return None
            excess = (shares * np.expm1(log_excess - level))[..., None]
            series = _quadratic_terms(visited, excess, nodes)
            series += _cubic_terms(visited, excess, nodes, mode.basis / mode.sds[:, None])
            ratios = (weights(nodes) * (1 + series)).T.ravel()
            log_ratios = np.log(ratios.clip(0)) + level + log_evidence
            sample = Sample(points, Weights(log_ratios), Conditional(log_ratios, draws))
            error, is_sound = Goal(precision).shortfall(sample)
            # A series that is too noisy dips below 0, and cutting it there would bias it.
            is_sound &= -ratios.clip(None, 0).mean() < error / 10
            is_last = visited.shape[1] >= 2 * _MOST_PAIRS
            if is_sound and error <= max(precision, is_last * DEFAULT_PRECISION):
                return sample
            if is_last:
                return None


def _quadratic_terms(points: Floats, weights: Floats, nodes: Floats) -> Floats:
    """Return at `nodes` the Hermite series, to the second degree, of weights at Normal `points`.

    Each array has the shape (replicates, count, dim or 1), and the result (replicates, count).
    """
    constant, linear = weights.sum(1), (weights * points).sum(1)
    square = (weights * points).mT @ points - constant[..., None] * np.eye(points.shape[-1])
    constant = constant - np.trace(square, axis1=1, axis2=2)[:, None] / 2
    return np.asarray(constant + (nodes * (linear[:, None] + nodes @ square / 2)).sum(-1))


def _cubic_terms(points: Floats, weights: Floats, nodes: Floats, axes: Floats) -> Floats:
    """Return the same for the third degree, whose terms are too many for one replicate.

    So they are pooled, but for the skewness along some unit `axes`, which moves their quantiles.
    """
    dim = len(axes)
    skews = (weights * special.eval_hermitenorm(3, points @ axes.T)).sum(1)
    skews = (skews - skews.mean(0)) @ np.linalg.pinv((axes @ axes.T) ** 3, 1e-8, hermitian=True)
    own = (special.eval_hermitenorm(3, nodes @ axes.T) * skews[:, None]).sum(-1)

    points, weights = points.reshape(-1, dim), weights.reshape(-1, 1) / REPLICATES
    cube = np.array([(weights * points).T * each @ points for each in points.T])
    slopes = nodes @ (weights * points).sum(0)
    pooled = sum(nodes[..., at] * (nodes @ cube[at] * nodes).sum(-1) for at in range(dim))
    pooled -= 3 * (nodes @ np.trace(cube) + (np.square(nodes).sum(-1) - dim - 2) * slopes)
    return np.asarray(pooled + own) / 6


def _has_light_tails(target: ComponentTarget, mode: Mode) -> bool:
    """Return whether the density falls far as each coordinate moves, alone or with the others."""
    ways = np.vstack([np.linalg.inv(mode.basis).T, mode.basis])
    ways = ways / np.linalg.norm(ways, axis=1, keepdims=True) @ mode.basis.T
    points = mode.point + np.multiply.outer(_RADII, np.vstack([ways, -ways]))
    falls = mode.logp - target.logdensity(points.reshape(-1, target.dim)).reshape(len(_RADII), -1)
    return bool(np.all(falls.min(1) > np.minimum(0.4 * _RADII**2, 12 + 4 * np.log(_RADII))))


def _holds_all_mass(
    target: ComponentTarget, mode: Mode, log_evidence: float, rng: np.random.Generator
) -> bool:
    """Return whether draws from the prior show no variance that lies far from the mode."""
    points = target.prior_points(_PRIOR_POINTS, rng)
    points = points[np.isfinite(points).all(1)]
    distances = np.array([*map(mode.distance, points)])
    is_far = distances > np.sqrt(target.dim) + 5
    log_shares = target.logdensity(points[is_far]) - target.log_prior(points[is_far]) - log_evidence
    return not np.any(np.exp(log_shares) * distances[is_far] ** 2 > _NEGLIGIBLE)


@np.errstate(all="ignore")
def nearby_maximum(logdensity_fn: Callable[[Floats], Floats], mode: Mode) -> Floats | None:
    """Return the maximum of a density that has nearly the mode's curvature; None if it has not."""
    point, step = mode.point, 0.01
    steps = step * np.vstack([np.zeros(len(point)), mode.basis.T, -mode.basis.T])
    for _ in range(8):
        logps = logdensity_fn(point + steps)
        ahead, behind = (logps[1:] - logps[0]).reshape(2, -1)
        if not np.abs(1 + (ahead + behind) / step**2).sum() < 0.5:
            return None
        move = (ahead - behind) / (2 * step)
        point = point + mode.basis @ move
        if np.abs(move).max() < 1e-5:
            return np.asarray(point)
    return None
