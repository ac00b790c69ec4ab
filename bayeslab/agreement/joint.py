"""Tests of dependence, which catch draws whose marginals are all right.

Each applies one fixed function to the draws and to exact draws, and compares the two. The functions
are fitted on a separate pilot sample, so a poor fit costs power and never a false alarm.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bayeslab.agreement.cells import ADVICE, PILOT, Cells, blurred_and_standardised, squash
from bayeslab.agreement.conditional import check_conditionals
from bayeslab.agreement.evidence import SAME_MODEL, Budget, estimate, strength
from bayeslab.agreement.judgement import Check, Finding, Verdict
from bayeslab.agreement.legendre import smooth_test
from bayeslab.agreement.rounding import Rounding
from bayeslab.agreement.scores import empirical_cdf, score
from bayeslab.common.arrays import Floats
from bayeslab.common.errors import listing

_LARGEST_REGRESSION = 32
_KNOTS = 48
_BATCH = 16


def check_joint(cells: Cells, budget: Budget, rng: np.random.Generator) -> list[Finding]:
    blurred, cells = blurred_and_standardised(cells, rng)
    bounded = replace(cells, series=squash(cells.series), exact=squash(cells.exact))
    level = budget.joint / 4
    return [
        *(_pairs(bounded, level) if len(cells.labels) > 1 else ()),
        *_total(bounded, level, rng),
        *_residuals(cells, level, rng),
        *check_conditionals(blurred, level),
    ]


def _pairs(cells: Cells, level: float) -> Iterator[Finding]:
    """Find the pair that is furthest off in one half of the draws, and test it on the other.

    Each cell enters as its value and as its square, so a spread that should follow another cell
    is seen too.
    """
    count = len(cells.labels)
    groups = np.tile(cells.groups, 2)
    dependent = groups[:, None] == groups
    itself = np.tile(np.eye(count, dtype=bool), (2, 2))
    draws = [_features(half) for half in np.array_split(cells.series, 2, axis=2)]
    exact = [_features(half[:, None]) for half in np.array_split(cells.exact[:, PILOT:], 2, axis=1)]
    for search, test in (0, 1), (1, 0):
        excess = _correlations(draws[search])
        if dependent.sum() > itself.sum():
            excess -= dependent * _correlations(exact[search])
        excess[itself] = 0
        i, j = sorted(divmod(int(np.abs(excess).argmax()), 2 * count))
        product = draws[test][[i]] * draws[test][j]
        expected = (exact[test][i] * exact[test][j] * dependent[i, j]).astype(float)
        difference = estimate(
            product - expected.mean(), product.var(), expected.var() / expected.size
        )
        evidence = float(strength(difference.p_value(), level / 2)[0])
        if evidence > 1:
            labels = cells.labels[i % count], cells.labels[j % count]
            first, second = (
                f"the spread of {label}" if feature >= count else label
                for label, feature in zip(labels, (i, j), strict=True)
            )
            sentence = (
                f"In the draws, {first} and {second} have a correlation of {product.mean():.2f}; "
                f"in the exact posterior it is {expected.mean():z.2f}. {ADVICE}"
            )
            yield Finding(labels, Check.JOINT, Verdict.DISAGREE, sentence, evidence)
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


def _total(cells: Cells, level: float, rng: np.random.Generator) -> Iterator[Finding]:
    """The sum of all cells shows a slight error that they share."""
    series, exact = (x.sum(axis=0, keepdims=True, dtype=float) for x in (cells.series, cells.exact))
    for _, evidence, problem in _differences(series, exact[:, PILOT:], level, rng):
        sentence = f"The standardised sum of {listing(cells.labels)} {problem}. {ADVICE}"
        if len(cells.labels) == 1:
            sentence = f"The position of {cells.labels[0]} among its states {problem}. {SAME_MODEL}"
        yield Finding(tuple(cells.labels), Check.JOINT, Verdict.DISAGREE, sentence, evidence)


def _residuals(cells: Cells, level: float, rng: np.random.Generator) -> Iterator[Finding]:
    """Test each cell given the earlier ones of its group, by what a regression on them leaves.

    This tells a correlation of 0.999 from one of 0.998, and sees a row that does not sum to one.
    """
    regressions = [
        members[start : start + _LARGEST_REGRESSION]
        for members in (np.flatnonzero(cells.groups == group) for group in np.unique(cells.groups))
        for start in range(0, len(members) - 1, _LARGEST_REGRESSION)
    ]
    if not regressions:
        return
    series, exact, involved = [], [], []
    for members in regressions:
        pilot = cells.exact[members, :PILOT]
        triangle = np.linalg.qr((pilot - pilot.mean(axis=1, keepdims=True)).T, mode="r")
        whiten = np.linalg.inv(triangle).T[1:] * np.diag(triangle)[1:, None]
        series.append(np.tensordot(whiten, cells.series[members], axes=1))
        exact.append(whiten @ cells.exact[members, PILOT:])
        involved += [members[: last + 1] for last in range(1, len(members))]
    differences = _differences(np.concatenate(series), np.concatenate(exact), level, rng)
    for row, evidence, problem in differences:
        *given, label = (cells.labels[member] for member in involved[row])
        sentence = f"Given {listing(given)}, {label} {problem}. {ADVICE}"
        yield Finding((label, *given), Check.JOINT, Verdict.DISAGREE, sentence, evidence)


def _differences(
    series: Floats, exact: Floats, level: float, rng: np.random.Generator
) -> Iterator[tuple[int, float, str]]:
    """The rows that are not distributed as their exact draws are: how surely, and in what way."""
    for start in range(0, len(series), _BATCH):
        batch = slice(start, start + _BATCH)
        u = score(series[batch], empirical_cdf(exact[batch]), Rounding(), _KNOTS, rng).u
        strengths = smooth_test(u, level / len(series), exact.shape[1]).strength
        for row in np.flatnonzero(strengths.max(axis=0) > 1):
            ours, theirs = (np.quantile(x[start + row], [0.16, 0.5, 0.84]) for x in (series, exact))
            sd = (theirs[2] - theirs[0]) / 2
            shift, ratio = (ours[1] - theirs[1]) / sd, (ours[2] - ours[0]) / (2 * sd)
            if abs(shift) > abs(ratio - 1):
                problem = f"is too {'high' if shift > 0 else 'low'} by {abs(shift):.2g} sds"
            else:
                problem = f"varies {ratio:,.2f} times as much in the draws as it should"
            yield start + int(row), float(strengths[:, row].max()), problem
