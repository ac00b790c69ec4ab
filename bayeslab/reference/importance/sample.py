"""Weighted points in independent replicates, whose spread gives the error of any estimate."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from bayeslab.common.arrays import Bools, Floats, Ints, Values, concatenated

REPLICATES = 16
SOUND_K = 0.7
_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class Conditional:
    """What a target gives at a batch of points, once it has integrated out all else."""

    logp: Floats
    """The log of an unbiased estimate of the density: shape (batch,)."""
    draws: Values = field(default_factory=dict)
    """Draws of the variables given each point: shape (batch, draws or 1, ...)."""
    means: Values = field(default_factory=dict)
    variances: Values = field(default_factory=dict)
    """Given each point, for the entries of each variable that is not fixed by it: shape
    (batch, entries). Averaging these is far more precise than averaging the draws."""

    chances: Values = field(default_factory=dict)
    """Given each point, of each state of a discrete variable: shape (batch, entries)."""

    def __add__(self, other: "Conditional") -> "Conditional":
        """Return the product of two densities of variables that are independent given the point."""
        return Conditional(
            self.logp + other.logp,
            self.draws | other.draws,
            self.means | other.means,
            self.variances | other.variances,
            self.chances | other.chances,
        )

    @classmethod
    def concatenate(cls, batches: Sequence["Conditional"]) -> "Conditional":
        return cls(
            np.concatenate([each.logp for each in batches]),
            concatenated([each.draws for each in batches]),
            concatenated([each.means for each in batches]),
            concatenated([each.variances for each in batches]),
            concatenated([each.chances for each in batches]),
        )


class Moments(NamedTuple):
    """Estimates for each entry of a quantity, their standard errors, and whether to trust them."""

    mean: Floats
    sd: Floats
    mean_error: Floats
    sd_error: Floats
    is_mean_sound: Bools
    is_sd_sound: Bools

    def take(self, entries: Ints) -> "Moments":
        return Moments._make(each[entries] for each in self)

    def trusted(self, has_mean: Bools, has_sd: Bools) -> "Moments":
        """Return the same, infinite where a moment does not exist and NaN where it is not sound."""
        is_mean = has_mean & self.is_mean_sound & np.isfinite(self.mean_error)
        is_sd = has_sd & self.is_sd_sound & np.isfinite(self.sd_error)
        figures = zip(self[:4], (is_mean, is_sd, is_mean, is_sd), strict=True)
        mean, sd, mean_error, sd_error = (np.where(has, each, np.nan) for each, has in figures)
        mean, sd = np.where(has_mean, mean, np.inf), np.where(has_sd, sd, np.inf)
        return Moments(mean, sd, mean_error, sd_error, is_mean, is_sd)


@dataclass(frozen=True)
class Weights:
    """Importance weights. Point i belongs to replicate i % REPLICATES."""

    log_ratios: Floats
    """The log of the target's density over the proposal's."""

    @cached_property
    def normalised(self) -> Floats:
        return np.asarray(special.softmax(self.log_ratios))

    @property
    def ess(self) -> float:
        """Kish's effective sample size."""
        return float(1 / np.square(self.normalised).sum())

    @property
    def log_evidence(self) -> float:
        return float(special.logsumexp(self.log_ratios) - np.log(len(self.log_ratios)))

    @property
    def log_evidence_error(self) -> float:
        return float(_error_of_sum(self.normalised))

    @property
    def is_sound(self) -> bool:
        return bool(is_sound(self.normalised[:, None])[0])

    def expectation(self, values: Floats) -> tuple[Floats, Floats]:
        """Return the weighted mean of values of shape (points, entries), and its standard error."""
        mean = self.normalised @ (values := self._held(values))
        return mean, _error_of_sum(self.normalised[:, None] * (values - mean))

    @np.errstate(all="ignore")
    def moments(self, means: Floats, variances: Floats | None = None) -> Moments:
        """Return the moments of entries, from their own given each point: (points, entries)."""
        if (stride := max(1, _AT_ONCE // len(means))) < means.shape[1]:
            some = (slice(start, start + stride) for start in range(0, means.shape[1], stride))
            each = [
                self.moments(means[:, s], None if variances is None else variances[:, s])
                for s in some
            ]
            return Moments._make(map(np.concatenate, zip(*each, strict=True)))
        mean, mean_error = self.expectation(means)
        gaps, weights = np.abs(self._held(means) - mean), self.normalised[:, None]
        squares = gaps**2 + (0 if variances is None else self._held(variances))
        variance, variance_error = self.expectation(squares)
        sd, is_sd_sound = np.sqrt(variance), is_sound(weights * squares)
        is_mean_sound = is_sd_sound.copy()
        is_mean_sound[~is_sd_sound] = is_sound(weights * gaps[:, ~is_sd_sound])
        sd_error = root_error(variance, variance_error)
        return Moments(mean, sd, mean_error, sd_error, is_mean_sound, is_sd_sound)

    def chance(self, chances: Floats) -> tuple[Floats, Floats]:
        """Return the probability of events, from theirs given each point, and its standard error.

        Where a few points hold all of a rare event, regions that no point visits may hold more.
        """
        chance, error = self.expectation(chances)
        rarer = np.where(chance < 0.5, self._held(chances), 1 - self._held(chances))
        is_resolved = is_sound(self.normalised[:, None] * np.abs(rarer))
        return np.clip(chance, 0, 1), np.where(is_resolved, error, np.hypot(error, 0.5 / self.ess))

    def _held(self, values: Floats) -> Floats:
        """Return the values with 0 at points of no weight, where they may be anything."""
        return np.where(self.normalised[:, None] > 0, values, 0)


@dataclass(frozen=True)
class Sample:
    points: Floats
    weights: Weights
    given: Conditional

    @cached_property
    def moments(self) -> Mapping[str, Moments]:
        """Of each continuous variable."""
        given = self.given
        fixed = {
            name: draws.reshape(len(draws), -1)
            for name, draws in given.draws.items()
            if name not in given.means and name not in given.chances
        }
        return {
            name: self.weights.moments(means, given.variances.get(name))
            for name, means in (fixed | given.means).items()
        }

    def extended(self, more: "Sample") -> "Sample":
        return Sample(
            np.vstack([self.points, more.points]),
            Weights(np.append(self.weights.log_ratios, more.weights.log_ratios)),
            Conditional.concatenate([self.given, more.given]),
        )


def systematic_picks(weights: Floats, size: int, rng: np.random.Generator) -> Ints:
    """Return `size` indices by systematic resampling, which repeats none that it need not."""
    order = rng.permutation(np.flatnonzero(weights))
    levels = (rng.permutation(size) + rng.random()) / size
    return np.asarray(order[np.searchsorted(weights[order].cumsum()[:-1], levels)])


def resampled(shares: Floats, draws: int, rng: np.random.Generator) -> Ints:
    """Return `draws` places along axis 1 of some shares, by systematic resampling, in any order."""
    shape = (len(shares), draws, *shares.shape[2:])
    ladder = np.arange(draws).reshape(-1, *[1] * (shares.ndim - 2)) / draws
    levels = rng.permuted((rng.random((len(shares), 1, *shape[2:])) + ladder) % 1, axis=1)
    places = np.zeros(shape, np.intp)
    for below in np.moveaxis(shares.cumsum(1)[:, :-1], 1, 0):
        places += below[:, None] < levels
    return places


@np.errstate(all="ignore")
def root_error(variance: Floats, error: Floats) -> Floats:
    """Return the error of an sd from that of its variance, which may be 0."""
    return np.asarray(np.fmin(error / (2 * np.sqrt(variance)), np.sqrt(error)))


def _error_of_sum(terms: Floats) -> Floats:
    totals = terms.reshape(-1, REPLICATES, *terms.shape[1:]).sum(0)
    return np.asarray(totals.std(0, ddof=1) * np.sqrt(REPLICATES))


@np.errstate(all="ignore")
def is_sound(terms: Floats) -> Bools:
    """Return, for each column of non-negative terms, whether its tail lets its sum be trusted.

    Terms that are nearly equal can have a large Pareto k, so a column also passes if its largest
    term is a negligible share.
    """
    total = terms.sum(0)
    sound = (total == 0) | (terms.max(0, initial=0) < total * min(3e-3, 0.25 / np.sqrt(len(terms))))
    doubtful = np.flatnonzero(~sound & np.isfinite(total))
    sound[doubtful] = [not pareto_k(terms[:, column]) > SOUND_K for column in doubtful]
    return np.asarray(sound)


def pareto_k(terms: Floats) -> float:
    """Return the shape of a generalised Pareto distribution fitted to the largest terms.

    This is Zhang and Stephens's (2009) estimate, as Vehtari, Simpson, Gelman, Yao and Gabry (2024)
    use it. It equals ArviZ's, whose import would add 0.4 s to a `fit` of about a second.
    """
    size = int(min(len(terms) / 5, 3 * np.sqrt(len(terms))))
    largest = np.sort(np.partition(terms, -size - 1)[-size - 1 :])
    excess = largest[1:] - largest[0]
    if not (quartile := excess[int(size / 4 + 0.5) - 1]) > 0:
        return np.inf if excess[-1] > largest[0] else 0.0
    count = 30 + int(np.sqrt(size))
    rates = 1 / excess[-1] + (1 - np.sqrt(count / (np.arange(count) + 0.5))) / (3 * quartile)
    shapes = np.log1p(-rates[:, None] * excess).mean(1)
    rate = rates @ special.softmax(size * (np.log(-rates / shapes) - shapes - 1))
    return float((size * np.log1p(-rate * excess).mean() + 5) / (size + 10))
