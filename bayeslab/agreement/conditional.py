"""Tests of a group given its hyperparameters, which see into a funnel's neck.

The log of the group's spread is regressed on a hyperparameter within a stretch of its range, on the
pilot. What is left must have the same location and spread in the draws as in the exact draws.
"""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from bayeslab.agreement.cells import ADVICE, PILOT, Cells, squash
from bayeslab.agreement.evidence import Estimate, estimate, strength
from bayeslab.agreement.judgement import Check, Finding, Verdict
from bayeslab.common.arrays import Floats, Ints
from bayeslab.common.errors import listing

_STRETCHES = {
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


def check_conditionals(cells: Cells, level: float) -> Iterator[Finding]:
    """The worst fault of any group given one of its hyperparameters."""
    # One row holds the exact draws and then the draws, so that both pass through one function.
    values = np.hstack([cells.exact, cells.series.reshape(len(cells.labels), -1)])
    values = np.clip(values, -_HUGE, _HUGE)
    groups = [*_groups(cells)]
    findings = []
    for members, hyperparameters in groups:
        spreads = _log_spreads(values[members], values[hyperparameters])
        tests = len(groups) * len(hyperparameters) * len(_STRETCHES) * 2 * len(spreads)
        for row in hyperparameters:
            for where, stretch in _STRETCHES.items():
                evidence = _evidence(cells, spreads, values[row], stretch, level / tests)
                if evidence > 1:
                    labels = [cells.labels[member] for member in members]
                    sentence = (
                        f"With {cells.labels[row]} {where}, the draws of {listing(labels)} "
                        f"are not spread as they should be. {ADVICE}"
                    )
                    involved = (*labels, cells.labels[row])
                    findings.append(
                        Finding(involved, Check.JOINT, Verdict.DISAGREE, sentence, evidence)
                    )
    if findings:
        yield max(findings, key=lambda finding: finding.strength)


def _groups(cells: Cells) -> Iterator[tuple[Ints, Ints]]:
    """The rows of each quantity's dependent cells, and those of small quantities tied to them."""
    names = np.array([label.partition("[")[0] for label in cells.labels])
    sizes = Counter(names)
    small = np.array([sizes[name] <= _LARGEST_HYPERPARAMETER for name in names])
    # Where there are too many, the positive ones are likeliest to be scales.
    order = np.argsort(cells.exact[:, :PILOT].min(axis=1) < 0, kind="stable")
    for name, group in dict.fromkeys(zip(names, cells.groups, strict=True)):
        tied, own = cells.groups == group, names == name
        hyperparameters = order[(tied & small & ~own)[order]][:_MOST_HYPERPARAMETERS]
        if len(hyperparameters):
            yield np.flatnonzero(tied & own), hyperparameters


def _log_spreads(group: Floats, hyperparameters: Floats) -> Floats:
    """The log of a group's sd, and of its mean's distance from 0 and from each hyperparameter."""
    mean = group.mean(axis=0)
    sd = [group.std(axis=0)] if len(group) > 1 else []
    return _log_size(np.array([*sd, mean, *(mean - hyperparameters)]))


def _log_size(x: Floats) -> Floats:
    return np.log(np.abs(x) + 1 / _HUGE)


def _evidence(
    cells: Cells, spreads: Floats, given: Floats, stretch: tuple[float, float], level: float
) -> float:
    """How surely the spreads (row, draw) differ, where `given` lies between these quantiles."""
    low, high = np.quantile(given[:PILOT], stretch)
    inside = np.flatnonzero(
        ((given >= low) | (stretch[0] == 0)) & ((given <= high) | (stretch[1] == 1))
    )
    size = cells.exact.shape[1]
    pilot, exact = inside.searchsorted([PILOT, size])
    if exact == pilot:
        return 0
    design = np.array([np.ones(len(inside)), given[inside], _log_size(given[inside])])
    left = spreads[:, inside]
    left -= np.linalg.lstsq(design[:, :pilot].T, left[:, :pilot].T)[0].T @ design
    scale = np.maximum(left[:, :pilot].std(axis=1, keepdims=True), 1e-9)
    left = squash(np.clip(left / scale, -1e6, 1e6))
    left = np.concatenate([left, left * left])
    features = np.zeros((len(left), len(given)), dtype=np.float32)
    features[:, inside] = left - left[:, pilot:exact].mean(axis=1, keepdims=True)

    series, expected = features[:, size:], features[:, PILOT:size].var(axis=1) + 1e-12
    variance, other = np.maximum(series.var(axis=1), expected), expected / (size - PILOT)

    def evidence(found: Estimate) -> Floats:
        within = np.minimum(found.ess, size - PILOT) * (stretch[1] - stretch[0])
        return strength(found.p_value(np.maximum(within / _DRAWS_PER_FREEDOM, 1)), level)

    # The ESS takes time, so it is found only for what independent draws could not explain.
    count = np.full(len(series), float(series.shape[1]))
    rows = evidence(Estimate(series.mean(axis=1), np.sqrt(variance / count + other), count)) > 1
    if not rows.any():
        return 0
    chains = series[rows].reshape(-1, *cells.series.shape[1:])
    return float(evidence(estimate(chains, variance[rows], other[rows])).max())
