"""Integrates any log density: finds its modes, adapts a proposal, and samples to a precision.

The points are scrambled Sobol points (Owen 1997), in independent replicates.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy import special

from bayeslab.common.arrays import Bools, Floats
from bayeslab.common.errors import UnsolvableError
from bayeslab.common.progress import progress
from bayeslab.common.settings import DEFAULT_PRECISION
from bayeslab.reference.importance.outskirts import reaching_axis_tails, reaching_outskirts
from bayeslab.reference.importance.proposal import Proposal
from bayeslab.reference.importance.sample import REPLICATES, Conditional, Sample, Weights
from bayeslab.reference.modes import Mode, modes_from, rival_starts

ACCEPTED_PRECISION = 0.01
"""In posterior sds: the largest error of a mean that is ever given."""

_DEFENSIVE_SHARE, _PRIOR_SHARE = 1 / 8, 1 / 32
_FEWEST, _USUAL, _MOST = 1 << 12, 1 << 13, 1 << 20
_MOST_WORK = 1.5e9
_QUICK_WORK = 3e7
_MOST_EXPLORED_WORK = 1_000
_OVERHEAD = 400
"""What a point costs beside its density, in the units of `Target.work`."""
_MOST_HELD = 2e7
_ADAPTATIONS = 14
_RESTARTS = 3
_OVERFLOWING_MASS = 1e-4
_RARE = 0.01
"""A rarer state is held to the absolute error that a state of this chance would be."""
_MOST_COMPONENTS = 32
_CURVE_STARTS, _MOST_CURVE_DIM = 12, 12


class Searchable(Protocol):
    """A posterior on unconstrained coordinates. Points have the shape (batch, dim)."""

    @property
    def dim(self) -> int: ...

    @property
    def work(self) -> int:
        """Roughly how many numbers one point takes to evaluate."""

    def logdensity(self, points: Floats) -> Floats:
        """Return a smooth log density, or a close approximation, for the search for modes."""

    def prior_points(self, size: int, rng: np.random.Generator) -> Floats: ...

    def hints(self) -> Floats:
        """Return values that the data suggests for each coordinate: shape (count, dim)."""


class Target(Searchable, Protocol):
    @property
    def entries(self) -> int:
        """How many numbers one draw of all the variables holds."""

    def condition(
        self, points: Floats, uniforms: Floats, draws: int, rng: np.random.Generator
    ) -> Conditional:
        """Return the density and the variables. Each point has one evenly spread uniform."""

    def log_prior(self, points: Floats) -> Floats:
        """Return the log density that `prior_points` draws from."""

    def is_near_overflow(self, points: Floats) -> Bools: ...


@dataclass(frozen=True)
class Goal:
    """When to stop sampling."""

    precision: float = DEFAULT_PRECISION
    has_moments: Callable[[Sample], Mapping[str, tuple[Bools, Bools]]] = lambda _: {}
    """Returns, for a variable's entries, whether the mean and the sd exist, if they may not."""
    has_mixture: bool = False
    """Whether to look for the far regions in which a component is empty."""
    has_log_gaps: bool = False
    """They bend those regions so much that only the whole budget can be trusted to cover them."""
    least_budget: int = _FEWEST
    """The points that may be spent, however costly they are."""

    def shortfall(self, sample: Sample) -> tuple[float, bool]:
        """Return the largest error of a mean, in sds, and whether every moment's tail is sound."""
        errors, is_sound, existence = (
            [sample.weights.log_evidence_error],
            True,
            self.has_moments(sample),
        )
        for name, moments in sample.moments.items():
            has_mean, has_sd = existence.get(name, (np.True_, np.True_))
            counted = has_sd & moments.is_sd_sound & (moments.sd > 0)
            errors += [*(moments.mean_error[counted] / moments.sd[counted])]
            is_sound &= bool(
                np.all(moments.is_sd_sound | ~has_sd) and np.all(moments.is_mean_sound | ~has_mean)
            )
        for chances in sample.given.chances.values():
            chance, error = sample.weights.chance(chances)
            errors += [*(error / np.sqrt(np.maximum(chance * (1 - chance), _RARE)))]
        # Where no moment exists, these still hold the sample to a precision.
        ranks = np.arctan(_standardised(sample.points, sample.weights.normalised))
        bounded = sample.weights.moments(ranks)
        return max(*errors, *(bounded.mean_error / bounded.sd)), is_sound


@np.errstate(all="ignore")
def find_modes(
    target: Searchable,
    rng: np.random.Generator,
    *,
    is_thorough: bool = True,
    is_curve: bool = False,
) -> list[Mode]:
    """Return the modes that searches reach from the prior, the data's values and each other.

    A curve gets more starts, since it may fit in two ways, as a rise or as a negative fall.
    """
    dim, hints = target.dim, target.hints()
    is_cheap = is_thorough and target.work * dim**2 < 2e4
    prior = target.prior_points(int(np.clip(_QUICK_WORK // 100 // target.work, 32, 512)), rng)
    prior = prior[np.isfinite(prior).all(1)]
    centre = np.median(prior, axis=0) if len(prior) else np.zeros(dim)
    mixed = hints[rng.integers(len(hints), size=(len(prior) // 2, dim)), np.arange(dim)]
    starts = np.vstack([np.zeros(dim), centre, hints, mixed, prior, rng.normal(size=(16, dim))])
    logps = target.logdensity(starts)
    order = np.argsort(-logps, kind="stable")[: np.isfinite(logps).sum()]
    # The best few tend to share a basin, so the later starts are ever more ordinary.
    ranks = [0, 1, 3, 9, 27, 81] if is_cheap else [0]
    spread = (
        np.subtract(*np.quantile(prior, [0.6, 0.4], axis=0)) if len(prior) > 1 else np.ones(dim)
    )
    basis = np.diag(np.where(spread > 0, np.minimum(spread, np.maximum(1, spread / 100)), 1))
    starts = starts[order[[r for r in ranks if r < len(order)]]]
    if is_curve and is_thorough and dim <= _MOST_CURVE_DIM:
        starts = np.vstack([starts, prior[np.isfinite(target.logdensity(prior))][:_CURVE_STARTS]])
    modes = modes_from(target.logdensity, starts, basis)
    searched: list[Mode] = []
    if is_cheap:
        # Along each axis, the prior's draws leave no wide stretch of its range unseen.
        hints = np.vstack([hints, prior])
    # Three like terms can be swapped in three ways.
    most = 16 if is_cheap else 3 if is_thorough else 1
    while new := [mode for mode in modes[:4] if not any(mode is each for each in searched)]:
        searched.append(new[0])
        rivals = rival_starts(target.logdensity, new[0], hints, most)
        modes = modes_from(target.logdensity, rivals, new[0].basis, modes)
    return modes


@np.errstate(all="ignore")
def integrate(
    target: Target, modes: Sequence[Mode], goal: Goal, rng: np.random.Generator
) -> Sample:
    """Return a weighted sample whose means meet the goal, or come as near as the budget allows."""
    effort = max(1, (DEFAULT_PRECISION / goal.precision) ** 2)
    most = min(_MOST * effort, _MOST_WORK * effort / target.work, _MOST_HELD / target.entries)
    most = max(most, goal.least_budget)
    proposal, pilot_size = (
        Proposal.around(modes),
        2048 if target.work < 2_000 or target.dim > 10 else 1024,
    )
    least = 0.0
    with progress("Importance sampling") as advance:
        for restart in range(_RESTARTS + 1):
            proposal = adapted(target, proposal, pilot_size, most, rng)
            if goal.has_mixture and target.work <= _MOST_EXPLORED_WORK:
                pilot = weighed(target, proposal, rng.random((pilot_size, target.dim + 3)), 1, rng)
                if widened := reaching_outskirts(target.logdensity, proposal, pilot, rng):
                    proposal, least = widened, most / 2 if goal.has_log_gaps else least
            is_last = restart == _RESTARTS or most < 8 * _USUAL
            # Until the last try, a proposal that needs very many points is mended instead.
            limit = most if is_last else min(most, _USUAL * 8 << restart)
            reaching = reaching_axis_tails(target.logdensity, proposal)
            sample, error, is_sound = _sample_until(
                target, reaching, goal, least * is_last, limit, most, rng, advance
            )
            is_spent = len(sample.points) > limit and error <= ACCEPTED_PRECISION
            if is_last or (is_sound and not least and (error <= goal.precision or is_spent)):
                break
            if not is_sound and restart:
                # A later sample may look sound only because it misses what this one met.
                least = most / 2
            proposal, pilot_size = _mended(target, proposal, sample), pilot_size * 2
    if not sample.weights.is_sound:
        raise UnsolvableError("a few points hold most of the importance weight")
    if not error <= max(ACCEPTED_PRECISION, goal.precision):
        raise UnsolvableError(f"{len(sample.points):,} points leave an error of {error:.2g} sds")
    return sample


def _sample_until(
    target: Target,
    proposal: Proposal,
    goal: Goal,
    least: float,
    limit: float,
    most: float,
    rng: np.random.Generator,
    advance: Callable[[int], None],
) -> tuple[Sample, float, bool]:
    """Return a sample, extended until it meets the goal or has no hope to within `limit` points."""
    # Imported here, since `scipy.stats` takes longer to import than a small closed form to solve.
    from scipy.stats import qmc

    engines = [qmc.Sobol(target.dim + 3, rng=rng) for _ in range(REPLICATES)]
    # Where points are cheap, more than a mean needs sharpen the quantiles and the verdict.
    affordable = min(_QUICK_WORK / 2 / (target.work + _OVERHEAD), most)
    size = 1 << int(np.log2(np.clip(affordable, _FEWEST, 4 * _USUAL)))
    draws = int(np.clip(_MOST_HELD / 4 // (size * target.entries), 1, 8))

    def more(size: int) -> Sample:
        uniforms = np.stack([engine.random(size // REPLICATES) for engine in engines], axis=1)
        sample = weighed(target, proposal, uniforms.reshape(size, -1), draws, rng)
        if sample.weights.normalised @ target.is_near_overflow(sample.points) > _OVERFLOWING_MASS:
            raise UnsolvableError("some of its mass lies beyond the range of floating point")
        advance(size)
        return sample

    sample = more(size)
    while True:
        error, is_sound = goal.shortfall(sample)
        is_sound &= sample.weights.is_sound
        needed = size * (error / goal.precision) ** 1.7 if is_sound else np.inf
        needed = max(needed, least)
        held = size * (draws if sample.given.variances else 1)
        is_full = 2 * size > most or 2 * held * target.entries > _MOST_HELD
        # With even weights and the error that their number explains, no other proposal does better.
        ess = sample.weights.ess
        is_mendable = not is_sound or ess < size / 4 or error * np.sqrt(ess) > 1.8
        is_hopeless = is_mendable and limit < most and needed > limit and size >= 2 * _USUAL
        if needed <= size or is_full or is_hopeless:
            return sample, error, is_sound
        # Sobol points are even in runs of a power of 2 that start at a multiple of it.
        step = size // 2 if size.bit_count() == 1 and needed < 1.4 * size else size & -size
        sample, size = sample.extended(more(step)), size + step


def weighed(
    target: Target, proposal: Proposal, uniforms: Floats, draws: int, rng: np.random.Generator
) -> Sample:
    """Return the sample at uniforms of shape (points, dim + 3), and at a few defensive points.

    Those come from a wider proposal and from the prior (Hesterberg 1995). The power heuristic of
    Veach and Guibas (1995) leaves them almost no weight in the bulk, where being fewer and less
    evenly spread they would only add noise.
    """
    counts = len(uniforms) * np.array([1, _DEFENSIVE_SHARE, _PRIOR_SHARE])
    counts, uniforms = counts.astype(int), np.clip(uniforms, 1e-12, 1 - 1e-12)
    wide = proposal.defensive.place(rng.random((counts[1], target.dim + 2)))
    points = np.vstack(
        [proposal.place(uniforms[:, :-1]), wide, target.prior_points(counts[2], rng)]
    )
    is_lost = ~np.isfinite(points).all(1)
    points[is_lost] = proposal.means[0]
    given = target.condition(
        points, np.append(uniforms[:, -1], rng.random(counts[1:].sum())), draws, rng
    )
    densities = [
        proposal.logpdf(points),
        proposal.defensive.logpdf(points),
        target.log_prior(points),
    ]
    logs = np.log(counts / counts.sum())[:, None] + densities
    own = logs[np.arange(3).repeat(counts), np.arange(len(points))]
    ratios = given.logp + own - np.logaddexp.reduce(2 * logs)
    return Sample(points, Weights(np.where(is_lost | ~np.isfinite(ratios), -np.inf, ratios)), given)


def adapted(
    target: Target, proposal: Proposal, size: int, most: float, rng: np.random.Generator
) -> Proposal:
    """Return the most efficient of a series of proposals, each fitted to the last one's points."""
    best, best_efficiency, stalls, spent = proposal, 0.0, 0, 0
    for _ in range(_ADAPTATIONS):
        sample = weighed(target, proposal, rng.random((size, target.dim + 3)), 1, rng)
        if not np.isfinite(sample.weights.log_evidence):
            raise UnsolvableError("no point of the proposal has any density")
        efficiency, spent = sample.weights.ess / size, spent + size
        is_better = efficiency > 1.1 * best_efficiency
        if efficiency > 0.9 * best_efficiency:
            best, best_efficiency = proposal, max(efficiency, best_efficiency)
        stalls = 0 if is_better else stalls + 1
        weights = _tempered(sample.weights.log_ratios, size / 50)
        if efficiency > 0.8 and spent == size:
            return proposal.refitted(sample.points, weights) if efficiency < 0.95 else proposal
        if efficiency > 0.8 or stalls >= (2 if efficiency > 0.3 else 4) or spent > most / 2:
            break
        components = 2 * len(proposal.shares)
        wanted = 4 * components * (target.dim + 2) ** 2
        if (
            spent > size
            and components <= _MOST_COMPONENTS
            and wanted < size * max(efficiency, 0.25)
        ):
            proposal = proposal.split(sample.points, weights)
        elif not is_better or efficiency < 0.1:
            size *= 1 + (4 * size * target.work < _QUICK_WORK * 8 and size < 1 << 15)
        proposal = proposal.refitted(sample.points, weights)
    return best


def _mended(target: Target, proposal: Proposal, sample: Sample) -> Proposal:
    """Return a proposal that reaches the heaviest points, and those that sway the moments."""
    weights = sample.weights.normalised
    heaviest = sample.points[np.argsort(-weights)[:3]]
    reach = np.quantile(proposal.logpdf(sample.points), 0.02)
    starts = heaviest[proposal.logpdf(heaviest) < reach]
    if new := [
        m
        for m in modes_from(target.logdensity, starts, proposal.roots[0])
        if proposal.logpdf(m.point[None]) < reach
    ]:
        proposal = proposal.joined(Proposal.around(new), 0.2)
    sway = 1 + np.minimum(np.square(_standardised(sample.points, weights)).mean(1), 1e4)
    weights = _tempered(sample.weights.log_ratios + np.log(sway), len(weights) / 100)
    if len(proposal.shares) < _MOST_COMPONENTS and 8 * (target.dim + 2) ** 2 < sample.weights.ess:
        proposal = proposal.split(sample.points, weights)
    return proposal.refitted(sample.points, weights)


def _standardised(points: Floats, weights: Floats) -> Floats:
    centred = points - weights @ points
    return np.asarray(centred / np.sqrt(weights @ np.square(centred)))


def _tempered(log_ratios: Floats, least_ess: float) -> Floats:
    """Return normalised weights for a fit, in which no stray point counts for much.

    They are flattened if need be until they are worth `least_ess` points, and truncated as in
    Ionides (2008).
    """
    for power in 0.7 ** np.arange(60):
        weights = special.softmax(power * log_ratios)
        weights = np.minimum(weights, 0.5 / np.sqrt(len(weights)))
        if np.square(weights).sum() * least_ess <= weights.sum() ** 2:
            break
    return np.asarray(weights / weights.sum())
