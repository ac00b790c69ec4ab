"""Weighted and resampled draws, as chains that the tests can take.

A draw of weight three becomes three copies in a row, and scattered copies are moved together.
The ESS then counts the copies as it counts those of a chain that stands still.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from bayeslab.agreement.diagnostics import kish_size
from bayeslab.agreement.draws import Draws
from bayeslab.agreement.judgement import Check, Finding, Verdict
from bayeslab.agreement.rounding import infer_rounding
from bayeslab.agreement.significance import LEAST_ESS
from bayeslab.common.arrays import Floats, Ints

_IDENTIFYING_CELLS = 6
_NEGLIGIBLE_COPIES = 0.02
"""Pairs of copies, as a share of the draws."""
_STEPS_AT_AN_END = 3
_FEWEST_PARTICLES = 100
_OUTSIZE_WEIGHT = 4
"""The largest weight, as a multiple of the one that a typical resampled draw had."""
_UNEVEN_STRENGTH = 2
_GAP_STRENGTHS = 5
"""The strength that uneven weights explain: so much, or so many times that of the widest gap."""


def equally_weighted(draws: Draws) -> Draws:
    """Return the draws in their order after systematic resampling (Kitagawa 1996)."""
    if draws.weights is None:
        return draws
    size, rng = draws.weights.size, np.random.default_rng(0)
    points = (np.arange(size) + rng.random()) / size
    # Sorting by weight makes a trend, which would pass for a chain that has not mixed.
    steps = np.diff(draws.weights)
    is_sorted = (steps > 0).any() != (steps < 0).any() and np.mean(steps != 0) > 0.5
    order = rng.permutation(size) if is_sorted else np.arange(size)
    chosen = _take(draws, order[draws.weights.ravel()[order].cumsum().searchsorted(points)])
    return replace(chosen, log_weights=None, particle_weights=draws.weights)


def copies_together(draws: Draws, continuous: Iterable[str]) -> Draws:
    """Return the draws with copies side by side, if these quantities show scattered ones."""
    names = (name for name in continuous if name in draws.values)
    columns = [x.ravel() for name in names for x in np.moveaxis(draws.flat(name), 2, 0)]
    particle = _particles(columns, is_resampled=draws.resampled) if columns else None
    if particle is None:
        return draws
    copies = np.bincount(particle)
    # At the place of its first copy, every heavy particle would land in the first chain.
    place = np.empty(len(copies), dtype=int)
    shuffle = np.random.default_rng(0).permutation(len(particle))
    place[particle[shuffle]] = shuffle
    together = _take(draws, np.argsort(place[particle], kind="stable"))
    return replace(together, particle_weights=copies / copies.sum())


def _particles(columns: Sequence[Floats], *, is_resampled: bool) -> Ints | None:
    """Return the particle that each draw copies, or `None` if there are no scattered copies.

    Whole rows are tried first, and then ever fewer of the cells that recur most, since the others
    may have been drawn afresh after resampling.
    """
    distinct = np.array([len(np.unique(column)) for column in columns])
    returns = np.array([np.count_nonzero(x[1:] != x[:-1]) + 1 for x in columns]) - distinct
    finest = np.argsort(-distinct, kind="stable")[:_IDENTIFYING_CELLS].tolist()
    recurring = [cell for cell in np.argsort(-returns)[:_IDENTIFYING_CELLS] if returns[cell]]
    grids = {cell: _grid_positions(columns[cell]) for cell in {*finest, *recurring}}
    rows = None
    for cells in finest, *(recurring[:count] for count in range(len(recurring), 0, -1)):
        grid = np.column_stack([grids[cell] for cell in cells])
        points, particle = np.unique(grid, axis=0, return_inverse=True)
        if _has_scattered_copies(points, particle):
            return particle
        rows = particle if rows is None else rows
    return rows if is_resampled else None


def _grid_positions(values: Floats) -> Ints:
    """Return an integer a value: alike if equal, 1 apart if a rounding step apart, else further."""
    distinct, inverse = np.unique(values.astype(float), return_inverse=True)
    step = infer_rounding(values).step(np.nan_to_num(distinct))
    with np.errstate(all="ignore"):
        adjacent = np.diff(distinct) < 1.5 * np.maximum(step[1:], step[:-1])
    return np.append(0, np.cumsum(2 - adjacent))[inverse]


def _has_scattered_copies(points: Ints, particle: Ints) -> bool:
    """Return whether draws recur, after others, more often than rounding explains.

    Rounding alone makes at least two pairs of neighbours on its grid for each pair that ties.
    """
    visits = np.bincount(particle[np.diff(particle, prepend=-1) != 0]).astype(float)
    # Underflow and clipping pile draws up at the ends.
    inner = (np.minimum(points, points.max(axis=0) - points) > _STEPS_AT_AN_END).any(axis=1)
    points, visits = points[inner], visits[inner]
    excess = np.sum(visits * (visits - 1)) / 2 - _NEGLIGIBLE_COPIES * visits.sum()
    if excess <= 0:
        return False
    tree = KDTree(points)
    neighbours = (tree.count_neighbors(tree, 1, p=np.inf, weights=visits) - visits @ visits) / 2
    return bool(excess > 0.6 * neighbours + 4 * math.sqrt(neighbours + 1))


def _take(draws: Draws, index: Ints) -> Draws:
    """Return the draws at these flat positions, in chains of the same shape."""
    return draws.take(np.unravel_index(index.reshape(draws.shape), draws.shape))


def allow_for_weights(
    findings: Sequence[Finding], used: Draws, labels: Iterable[str]
) -> list[Finding]:
    """Return the findings, less certain where a right importance sampler could have caused them."""
    if used.particle_weights is None:
        return [*findings]
    size = kish_size(used.particle_weights)
    needed = _explained_strength(findings, used.particle_weights)
    allowed = []
    for finding in findings:
        # How often a region could have been entered depends on the proposal, which is unknown.
        is_gap = finding.test is Check.GAP
        if finding.verdict is Verdict.DISAGREE and (is_gap or finding.strength < needed):
            sentence = f"{finding.sentence} The proposal may be the cause: try a wider one."
            allowed.append(replace(finding, verdict=Verdict.INCONCLUSIVE, sentence=sentence))
        elif not is_gap:
            allowed.append(finding)
    if size < LEAST_ESS and (labels := tuple(labels)):
        sentence = (
            f"A few draws carry the weight of all: a verdict needs an effective size of "
            f"{LEAST_ESS}. Draw more, or from a proposal nearer the posterior."
        )
        allowed.append(Finding(labels, Check.WEIGHTS, Verdict.INCONCLUSIVE, sentence, math.inf))
    return allowed


def _explained_strength(findings: Sequence[Finding], weights: Floats) -> float:
    """Return the strength that a right importance sampler with these weights may reach.

    A proposal with light tails misses some mass, and the draws' own error does not show that.
    """
    size = kish_size(weights)
    if size < _FEWEST_PARTICLES:
        return math.inf
    if weights.max() * size <= _OUTSIZE_WEIGHT:
        return 0
    gap = max((finding.strength for finding in findings if finding.test is Check.GAP), default=0)
    return max(_UNEVEN_STRENGTH, _GAP_STRENGTHS * gap)
