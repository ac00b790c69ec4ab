"""Tests of a group given its hyperparameters, as in the neck of Neal's (2003) funnel.

The log of the group's spread is regressed on a hyperparameter between two of its quantiles, on the
pilot. The residuals must have the same location and spread in the draws as in the exact draws.
"""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from bayeslab.agreement.joint_sample import PILOT, JointSample, joint_finding, soft_clip
from bayeslab.agreement.judgement import Finding
from bayeslab.agreement.significance import MeanEstimate, estimate_mean, strength_of
from bayeslab.common.arrays import Floats, Ints
from bayeslab.common.errors import listing

_QUANTILE_RANGES = {
    "in its lowest 4%": (0, 0.04),
    "in its lowest 15%": (0, 0.15),
    "in its highest 15%": (0.85, 1),
    "at any value": (0, 1),
}
_LARGEST_HYPERPARAMETER = 3
"""In cells."""
_MOST_HYPERPARAMETERS = 6
_DRAWS_PER_FREEDOM = 4
_HUGE = 1e100


def check_conditionals(joint: JointSample, level: float) -> Iterator[Finding]:
    """Yield the worst fault of any group given one of its hyperparameters."""
    # One row holds the exact draws and then the draws, so that both pass through one function.
    values = np.hstack([joint.exact, joint.series.reshape(len(joint.labels), -1)])
    values = np.clip(values, -_HUGE, _HUGE)
    groups = [*_groups(joint)]
    findings = []
    for members, hyperparameters in groups:
        spreads = _log_spreads(values[members], values[hyperparameters])
        tests = len(groups) * len(hyperparameters) * len(_QUANTILE_RANGES) * 2 * len(spreads)
        for row in hyperparameters:
            for where, ends in _QUANTILE_RANGES.items():
                strength = _strength(joint, spreads, values[row], ends, level / tests)
                if strength > 1:
                    labels = [joint.labels[member] for member in members]
                    problem = (
                        f"With {joint.labels[row]} {where}, the draws of {listing(labels)} "
                        "are not spread as they should be"
                    )
                    findings.append(joint_finding((*labels, joint.labels[row]), problem, strength))
    if findings:
        yield max(findings, key=lambda finding: finding.strength)


def _groups(joint: JointSample) -> Iterator[tuple[Ints, Ints]]:
    """Yield the rows of each quantity's dependent cells, and of small quantities tied to them."""
    names = np.array([label.partition("[")[0] for label in joint.labels])
    sizes = Counter(names)
    small = np.array([sizes[name] <= _LARGEST_HYPERPARAMETER for name in names])
    # Where there are too many, the positive ones are likeliest to be scales.
    order = np.argsort(joint.exact[:, :PILOT].min(axis=1) < 0, kind="stable")
    for name, group in dict.fromkeys(zip(names, joint.groups, strict=True)):
        tied, own = joint.groups == group, names == name
        hyperparameters = order[(tied & small & ~own)[order]][:_MOST_HYPERPARAMETERS]
        if len(hyperparameters):
            yield np.flatnonzero(tied & own), hyperparameters


def _log_spreads(group: Floats, hyperparameters: Floats) -> Floats:
    """Return the logs of a group's sd and of its mean's distance from 0 and each hyperparameter."""
    mean = group.mean(axis=0)
    sd = [group.std(axis=0)] if len(group) > 1 else []
    return _log_size(np.array([*sd, mean, *(mean - hyperparameters)]))


def _log_size(x: Floats) -> Floats:
    return np.log(np.abs(x) + 1 / _HUGE)


def _strength(
    joint: JointSample, spreads: Floats, given: Floats, ends: tuple[float, float], level: float
) -> float:
    """Return how surely the spreads (row, draw) differ, with `given` between these quantiles."""
    low, high = np.quantile(given[:PILOT], ends)
    inside = np.flatnonzero(((given >= low) | (ends[0] == 0)) & ((given <= high) | (ends[1] == 1)))
    size = joint.exact.shape[1]
    pilot, exact = inside.searchsorted([PILOT, size])
    if exact == pilot:
        return 0
    design = np.array([np.ones(len(inside)), given[inside], _log_size(given[inside])])
    residuals = spreads[:, inside]
    residuals -= np.linalg.lstsq(design[:, :pilot].T, residuals[:, :pilot].T)[0].T @ design
    scale = np.maximum(residuals[:, :pilot].std(axis=1, keepdims=True), 1e-9)
    residuals = soft_clip(np.clip(residuals / scale, -1e6, 1e6))
    residuals = np.concatenate([residuals, residuals * residuals])
    features = np.zeros((len(residuals), len(given)), dtype=np.float32)
    features[:, inside] = residuals - residuals[:, pilot:exact].mean(axis=1, keepdims=True)

    series, expected = features[:, size:], features[:, PILOT:size].var(axis=1) + 1e-12
    variance, other = np.maximum(series.var(axis=1), expected), expected / joint.size

    def strengths(found: MeanEstimate) -> Floats:
        within = np.minimum(found.ess, joint.size) * (ends[1] - ends[0])
        return strength_of(found.p_value(np.maximum(within / _DRAWS_PER_FREEDOM, 1)), level)

    # The ESS takes time, so it is found only for what independent draws could not explain.
    count = np.full(len(series), float(series.shape[1]))
    independent = MeanEstimate(series.mean(axis=1), np.sqrt(variance / count + other), count)
    rows = strengths(independent) > 1
    if not rows.any():
        return 0
    chains = series[rows].reshape(-1, *joint.series.shape[1:])
    return float(strengths(estimate_mean(chains, variance[rows], other[rows])).max())
