"""Extends a proposal to far regions that have no mode and little mass, but sway the moments.

A mixture has them wherever a component is empty, which leaves its parameters to their prior. Chains
find them by differential evolution (ter Braak 2006). They only shape the proposal, so they need not
converge.
"""

from dataclasses import replace

import numpy as np
from scipy import special

from bayeslab.common import linear_algebra as la
from bayeslab.common.arrays import Floats
from bayeslab.reference.importance.proposal import Proposal
from bayeslab.reference.importance.sample import Sample
from bayeslab.reference.modes import LogDensityFn

_CHAINS, _STEPS, _ROUNDS = 512, 100, 5
_COMPONENTS = 24
_MOST_SWAY = 400.0
_UNCOVERED = np.log(8)
_FAR, _DISTANCES = 4.0**4, 4.0 ** np.arange(1, 11)
"""In sds of the proposal."""
_LEAST_LOG_MASS = np.log(1e-5)


def reaching_outskirts(
    logdensity_fn: LogDensityFn, proposal: Proposal, pilot: Sample, rng: np.random.Generator
) -> Proposal | None:
    """Return the proposal with more components, if chains find it too thin for the moments."""
    if pilot.weights.ess < _CHAINS / 16:
        return None
    points = pilot.points[rng.choice(len(pilot.points), _CHAINS, p=pilot.weights.normalised)]
    centre, spread = points.mean(0), points.std(0)

    def log_sway(points: Floats) -> Floats:
        squares = np.square((points - centre) / spread).mean(1)
        return np.asarray(np.log1p(np.minimum(squares, _MOST_SWAY)))

    def swayed(points: Floats) -> Floats:
        return logdensity_fn(points) + 2 * log_sway(points)

    def excess(points: Floats, proposal: Proposal) -> Floats:
        return logdensity_fn(points) + log_sway(points) - proposal.logpdf(points)

    usual, widened, found = np.median(excess(points, proposal)), proposal, points[:0]
    for attempt in range(_ROUNDS):
        path = _evolved(swayed, points, rng)
        points, visited = path[-1], path[::5].reshape(-1, proposal.dim)
        missed = visited[excess(visited, widened) > usual + _UNCOVERED]
        if len(missed) > len(visited) / 200:
            found = np.vstack([found, missed])
            widened = replace(proposal, warp=None).joined(_fitted(found, rng), 0.3)
        elif attempt:
            break
    return widened if len(found) else None


def reaching_axis_tails(logdensity_fn: LogDensityFn, proposal: Proposal) -> Proposal:
    """Return the proposal with ever wider components along each axis whose tail is a slow power.

    A Cauchy prior leaves one under separation. A sample that misses its far end looks sound.
    """
    heaviest = proposal.shares.argmax()
    centre, root = proposal.means[heaviest], proposal.roots[heaviest]
    if proposal.warp:
        centre = proposal.warp.backward(centre)
        root = root / np.exp(proposal.warp.forward(centre)[1])[:, None]
    axes = np.diag(np.linalg.norm(root, axis=1))
    axes = np.vstack([axes, -axes])
    logps = logdensity_fn(np.vstack([centre, centre + _FAR * axes]))
    axes = axes[np.log(_FAR) + logps[1:] - logps[0] > _LEAST_LOG_MASS]
    if not (len(axes) and np.isfinite(logps[0])):
        return proposal
    steps = np.multiply.outer(_DISTANCES, axes).reshape(-1, proposal.dim)
    log_mass = np.log(_DISTANCES).repeat(len(axes)) + logdensity_fn(centre + steps) - logps[0]
    steps, log_mass = steps[log_mass > _LEAST_LOG_MASS], log_mass[log_mass > _LEAST_LOG_MASS]
    roots = np.array([la.triangular_root(np.vstack([root.T, step / 2])).T for step in steps])
    return proposal.joined(Proposal(special.softmax(log_mass / 2), centre + steps, roots), 0.2)


def _evolved(logdensity_fn: LogDensityFn, points: Floats, rng: np.random.Generator) -> Floats:
    """Return the chains' states after each step: shape (steps, chains, dim)."""
    logps, path = logdensity_fn(points), []
    for _ in range(_STEPS):
        moves = rng.permutation(points) - rng.permutation(points)
        moves *= np.exp(rng.uniform(-2.5, 0.3, (len(points), 1))) * (rng.random(points.shape) < 0.8)
        trials = logdensity_fn(points + moves)
        is_taken = -rng.exponential(size=len(points)) < trials - logps
        points = np.where(is_taken[:, None], points + moves, points)
        logps = np.where(is_taken, trials, logps)
        path.append(points)
    return np.array(path)


def _fitted(points: Floats, rng: np.random.Generator) -> Proposal:
    """Return components shaped like the neighbourhoods of points that are far from each other."""
    white = points / points.std(0)
    nearest, means, roots = np.full(len(points), np.inf), [], []
    for _ in range(_COMPONENTS):
        pick = rng.choice(len(points), p=special.softmax(np.log(np.clip(nearest, 1e-12, 1e6))))
        squares = np.square(white - white[pick]).sum(1)
        near = points[np.argsort(squares)[: max(len(points) // _COMPONENTS, 60)]]
        ridge = np.diag(1e-5 * points.var(0))
        means.append(near.mean(0))
        roots.append(np.linalg.cholesky(np.atleast_2d(np.cov(near.T)) + ridge))
        nearest = np.minimum(nearest, squares)
    start = Proposal(np.full(_COMPONENTS, 1 / _COMPONENTS), np.array(means), np.array(roots))
    weights = np.full(len(points), 1 / len(points))
    return start.refitted(points, weights)
