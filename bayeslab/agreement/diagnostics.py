"""ArviZ's ESS, MCSE and R-hat (Vehtari et al. 2021)."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from arviz_stats.base import array_stats

from bayeslab.common.arrays import Floats

FEWEST_DRAWS = 4
"""A shorter chain has no diagnostics."""

_TAIL = 0.89
"""`az.summary` takes the tail ESS at the ends of its default `ci_prob`."""


@dataclass(frozen=True, eq=False)
class Diagnostics:
    """The columns of `az.summary` for one entry, and NaN where they mean nothing.

    Each is computed when asked for: over many entries they take longer than sampling does.
    """

    draws: Floats = field(default_factory=lambda: np.full((1, 2), np.nan), repr=False)
    """Of shape (chain, draw), and equally weighted."""
    weighted: tuple[Floats, Floats] | None = field(default=None, repr=False, kw_only=True)
    """The values and weights from which `draws` were resampled, if they were."""

    @cached_property
    def mean(self) -> float:
        with np.errstate(all="ignore"):
            values, weights = self.weighted or (self.draws, None)
            return float(np.average(values, weights=weights))

    @cached_property
    def sd(self) -> float:
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            if self.weighted:
                return float(np.sqrt(np.cov(self.weighted[0], aweights=self.weighted[1])))
            return float(self.draws.std(ddof=1)) if self.draws.size > 1 else math.nan

    @cached_property
    def mcse(self) -> float:
        return self._by_arviz(array_stats.mcse, method="mean")

    @cached_property
    def ess_bulk(self) -> float:
        return self._ess(method="bulk")

    @cached_property
    def ess_tail(self) -> float:
        return self._ess(method="tail", prob=_TAIL)

    @cached_property
    def r_hat(self) -> float:
        return self._by_arviz(array_stats.rhat) if len(self.draws) > 1 else math.nan

    def _ess(self, **options: object) -> float:
        most = kish_size(self.weighted[1]) if self.weighted else math.inf
        return float(np.minimum(self._by_arviz(array_stats.ess, **options), most))

    def _by_arviz(self, diagnostic: Callable[..., Floats], **options: object) -> float:
        # ArviZ would give frozen chains an ESS of all their draws, and an MCSE of 0.
        if self.draws.shape[1] < FEWEST_DRAWS or not self.draws.min() < self.draws.max():
            return math.nan
        with np.errstate(all="ignore"):
            return float(diagnostic(self.draws, **options))


def kish_size(weights: Floats) -> float:
    """Return Kish's effective sample size of these weights."""
    return float(weights.sum() ** 2 / np.square(weights).sum())


def effective_size(series: Floats) -> Floats:
    """Return the ESS of each mean of series (entry, chain, draw): all its draws, if constant."""
    with np.errstate(all="ignore"):
        return np.asarray(array_stats.ess(series, method="mean"))
