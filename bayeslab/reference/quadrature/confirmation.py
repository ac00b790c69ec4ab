"""Holds a quadrature against a small importance sample, which shares no node with it."""

import numpy as np

from bayeslab.reference.component import ComponentPosterior
from bayeslab.reference.importance.integrator import weighed
from bayeslab.reference.importance.proposal import Proposal
from bayeslab.reference.importance.target import ComponentTarget
from bayeslab.reference.modes import Mode

_POINTS = 512
_LEAST_ESS = 100
_MOST_RATIO = 10
_LEVELS = (np.arange(128) + 0.5) / 128
_STANDARD_ERRORS = 9
"""With errors from 16 replicates, chance exceeds this about twice in ten million."""
_LEAST_GAP = 0.02
"""In the log evidence, or in a score. So small a sample can miss a tail that holds that much."""


@np.errstate(all="ignore")
def is_contradicted(posterior: ComponentPosterior, rng: np.random.Generator) -> bool:
    """Return whether a sound sample denies the evidence, or a coordinate's mean or sd."""
    target = ComponentTarget(posterior.component)
    points, weights = target.space.unconstrain(posterior.nodes), posterior.weights
    is_finite = np.isfinite(points).all(1)
    points, weights = points[is_finite], weights[is_finite]
    mean = weights @ points
    root = np.linalg.qr(np.sqrt(weights)[:, None] * (points - mean), "r").T
    proposal = Proposal.around([Mode(mean, 0, 1.2 * root)])
    sample = weighed(target, proposal, rng.random((_POINTS, target.dim + 3)), 1, rng)
    if not sample.weights.ess > _LEAST_ESS:
        return False
    # The sample cannot speak for a spike that the grid holds and the proposal all but misses.
    drawn = points[np.searchsorted(weights.cumsum(), weights.sum() * _LEVELS)]
    log_ratios = target.logdensity(drawn) - posterior.log_evidence - proposal.logpdf(drawn)
    slack = _LEAST_GAP + 4 * np.mean(log_ratios > np.log(_MOST_RATIO))
    gap = abs(sample.weights.log_evidence - posterior.log_evidence)
    if gap > slack + _STANDARD_ERRORS * sample.weights.log_evidence_error:
        return sample.weights.is_sound
    sd = np.linalg.norm(root, axis=1)
    # Bounded, so that their moments exist and do not hang on a far tail.
    scores, own = (np.arctan((each - mean) / sd) for each in (sample.points, points))
    found, own_mean = sample.weights.moments(scores), weights @ own
    gaps = [found.mean - own_mean, found.sd - np.sqrt(weights @ (own - own_mean) ** 2)]
    errors = np.array([found.mean_error, found.sd_error])
    is_sound = np.array([found.is_mean_sound, found.is_sd_sound])
    return bool(np.any(is_sound & (np.abs(gaps) > slack + _STANDARD_ERRORS * errors)))
