"""Tests of dependence, which catch draws whose marginals are all right.

Each applies one fixed function to the draws and to exact draws, and compares the two. The functions
are fitted on a separate pilot sample, so a poor fit costs power and never a false alarm.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bayeslab.agreement.conditional import check_conditionals
from bayeslab.agreement.joint_sample import (
    PILOT,
    JointSample,
    jittered_and_standardised,
    joint_finding,
    soft_clip,
)
from bayeslab.agreement.judgement import Check, Finding, Verdict
from bayeslab.agreement.pit import pit_of
from bayeslab.agreement.rounding import Rounding
from bayeslab.agreement.significance import (
    SAME_MODEL,
    Levels,
    adjective,
    estimate_mean,
    strength_of,
)
from bayeslab.agreement.uniformity import smooth_test
from bayeslab.common.arrays import Floats
from bayeslab.common.errors import listing
from bayeslab.distributions.empirical import Empirical

_LARGEST_REGRESSION = 32
_KNOTS = 48
_BATCH = 16


def check_joint(joint: JointSample, levels: Levels, rng: np.random.Generator) -> list[Finding]:
    jittered, joint = jittered_and_standardised(joint, rng)
    bounded = replace(joint, series=soft_clip(joint.series), exact=soft_clip(joint.exact))
    level = levels.joint / 4
    return [
        *(_pairs(bounded, level) if len(joint.labels) > 1 else ()),
        *_total(bounded, level, rng),
        *_residuals(joint, level, rng),
        *check_conditionals(jittered, level),
    ]


def _pairs(joint: JointSample, level: float) -> Iterator[Finding]:
    """Yield the pair that is furthest off in half the draws, if the other half confirms it.

    Each cell enters as its value and as its square, so a spread that should follow another cell
    is seen too. Splitting the data keeps the search from biasing the test (Cox 1975).
    """
    count = len(joint.labels)
    groups = np.tile(joint.groups, 2)
    dependent = groups[:, None] == groups
    itself = np.tile(np.eye(count, dtype=bool), (2, 2))
    draws = [_features(half) for half in np.array_split(joint.series, 2, axis=2)]
    exact = [_features(half[:, None]) for half in np.array_split(joint.exact[:, PILOT:], 2, axis=1)]
    for search, test in (0, 1), (1, 0):
        excess = _correlations(draws[search])
        if dependent.sum() > itself.sum():
            excess -= dependent * _correlations(exact[search])
        excess[itself] = 0
        i, j = sorted(divmod(int(np.abs(excess).argmax()), 2 * count))
        product = draws[test][[i]] * draws[test][j]
        expected = (exact[test][i] * exact[test][j] * dependent[i, j]).astype(float)
        # Both halves share the error of a pool, so the search favours pairs where that is large.
        shared = 1 / (1 + joint.pool / product.size + joint.pool / expected.size)
        error = 1 / expected.size + (1 + 4 * math.log(2 * count) * shared) / joint.pool
        difference = estimate_mean(product - expected.mean(), product.var(), expected.var() * error)
        strength = float(strength_of(difference.p_value(), level / 2)[0])
        if strength > 1:
            labels = joint.labels[i % count], joint.labels[j % count]
            first, second = (
                f"the spread of {label}" if feature >= count else label
                for label, feature in zip(labels, (i, j), strict=True)
            )
            problem = (
                f"In the draws, {first} and {second} have a correlation of {product.mean():.2f}; "
                f"in the {adjective(joint.pool)} posterior it is {expected.mean():z.2f}"
            )
            yield joint_finding(labels, problem, strength)
            return


def _features(series: Floats) -> Floats:
    features = np.concatenate([series, series * series])
    features -= features.mean(axis=(1, 2), keepdims=True)
    spread = np.sqrt(np.einsum("fcd,fcd->f", features, features) / features[0].size)
    features /= np.maximum(spread, 1e-12)[:, None, None]
    return features


def _correlations(features: Floats) -> Floats:
    rows = features.reshape(len(features), -1)
    return rows @ rows.T / rows.shape[1]


def _total(joint: JointSample, level: float, rng: np.random.Generator) -> Iterator[Finding]:
    """Yield a finding if the sum of all cells is off, which shows a slight error they share."""
    series, exact = (x.sum(axis=0, keepdims=True, dtype=float) for x in (joint.series, joint.exact))
    for _, strength, problem in _differences(series, exact[:, PILOT:], joint.size, level, rng):
        if len(joint.labels) > 1:
            problem = f"The standardised sum of {listing(joint.labels)} {problem}"
            yield joint_finding(joint.labels, problem, strength)
        else:
            sentence = f"The position of {joint.labels[0]} among its states {problem}. {SAME_MODEL}"
            yield Finding((joint.labels[0],), Check.JOINT, Verdict.DISAGREE, sentence, strength)


def _residuals(joint: JointSample, level: float, rng: np.random.Generator) -> Iterator[Finding]:
    """Yield the cells whose residuals, regressed on the earlier ones of their group, are off.

    This tells a correlation of 0.999 from one of 0.998, and sees a row that does not sum to one.
    It is the linear form of Rosenblatt's (1952) transform.
    """
    groups = (np.flatnonzero(joint.groups == group) for group in np.unique(joint.groups))
    regressions = [
        members[start : start + _LARGEST_REGRESSION]
        for members in groups
        for start in range(0, len(members) - 1, _LARGEST_REGRESSION)
    ]
    if not regressions:
        return
    series, exact, involved = [], [], []
    for members in regressions:
        pilot = joint.exact[members, :PILOT]
        triangle = np.linalg.qr((pilot - pilot.mean(axis=1, keepdims=True)).T, mode="r")
        whiten = np.linalg.inv(triangle).T[1:] * np.diag(triangle)[1:, None]
        series.append(np.tensordot(whiten, joint.series[members], axes=1))
        exact.append(whiten @ joint.exact[members, PILOT:])
        involved += [members[: last + 1] for last in range(1, len(members))]
    differences = _differences(
        np.concatenate(series), np.concatenate(exact), joint.size, level, rng
    )
    for row, strength, problem in differences:
        *given, label = (joint.labels[member] for member in involved[row])
        yield joint_finding((label, *given), f"Given {listing(given)}, {label} {problem}", strength)


def _differences(
    series: Floats, exact: Floats, size: float, level: float, rng: np.random.Generator
) -> Iterator[tuple[int, float, str]]:
    """Yield each row that is not distributed as its exact draws are, how surely, and how."""
    for start in range(0, len(series), _BATCH):
        batch = slice(start, start + _BATCH)
        reference, shuffle = Empirical(np.sort(exact[batch]).T), rng.permutation(series[0].size)
        u = pit_of(series[batch], reference, Rounding(), _KNOTS, shuffle).u
        strengths = smooth_test(u, level / len(series), size).strength
        for row in np.flatnonzero(strengths.max(axis=0) > 1):
            ours, theirs = (np.quantile(x[start + row], [0.16, 0.5, 0.84]) for x in (series, exact))
            sd = (theirs[2] - theirs[0]) / 2
            shift, ratio = (ours[1] - theirs[1]) / sd, (ours[2] - ours[0]) / (2 * sd)
            if abs(shift) > abs(ratio - 1):
                problem = f"is too {'high' if shift > 0 else 'low'} by {abs(shift):.2g} sds"
            else:
                problem = f"varies {ratio:,.2f} times as much in the draws as it should"
            yield start + int(row), float(strengths[:, row].max()), problem
