"""Ratios of gamma functions that keep their digits however large the arguments are.

A vague prior on the strength of a hierarchy reaches 1e20 and beyond, where a difference of two
`gammaln` or `betaln` is rounding alone. Here the terms that cancel are never formed.
"""

from typing import Any

import numpy as np
from scipy import special

from bayeslab.common.arrays import Floats, compact

_SERIES_FROM = 50.0
_LOG_FACTORIALS = special.gammaln(np.arange(4096) + 1)


def _stirling_rest(x: Floats) -> Floats:
    """Return log Gamma(x) - x log x + x."""
    x = np.asarray(x, dtype=float)
    rest, small = np.empty(x.shape), x < _SERIES_FROM
    few, inverse = x[small], 1 / x[~small]
    rest[small] = special.gammaln(few) - few * (np.log(few) - 1)
    series = inverse * (1 / 12 - inverse**2 * (1 / 360 - inverse**2 / 1260))
    rest[~small] = np.log(2 * np.pi * inverse) / 2 + series
    return rest


def rising_rest(base: Floats, count: Floats) -> Floats:
    """Return log(Gamma(base + count) / Gamma(base)), less count * (log(base + count) - 1)."""
    rests = _stirling_rest(base + count) - _stirling_rest(compact(base))
    return rests + base * np.log1p(count / base)


def log_beta_ratio(alpha: Floats, beta: Floats, successes: Floats, failures: Floats) -> Floats:
    """Return log(B(alpha + successes, beta + failures) / B(alpha, beta))."""
    odds = (alpha + successes) / (beta + failures)
    rests = rising_rest(alpha, successes) + rising_rest(beta, failures)
    rests = rests - rising_rest(compact(alpha) + compact(beta), successes + failures)
    return rests - successes * np.log1p(1 / odds) - failures * np.log1p(odds)


def log_gamma_peak(shape: Floats) -> Floats:
    """Return the least upper bound of the log density of a Gamma of rate 1."""
    above_one = -_stirling_rest(shape - 1) - np.log(shape - 1)
    return np.where(shape > 1, above_one, np.where(shape == 1, 0, np.inf))


def log_dirichlet_peak(a: Floats) -> Floats:
    """Return the least upper bound of the log density of a Dirichlet along the last axis."""
    total, states = (a - 1).sum(-1, keepdims=True) + 1, a.shape[-1]
    if states == 1:
        return np.zeros(a.shape[:-1])
    rising = np.log(total + np.arange(states - 1)).sum(-1)
    peak = log_gamma_peak(a).sum(-1) - log_gamma_peak(total[..., 0]) + rising
    return np.where(np.all(a >= 1, axis=-1), peak, np.inf)


def log_factorial(k: Any) -> Any:
    """Return log(k!). Looking a small count up is ten times as fast as working it out."""
    if np.min(k, initial=0) >= 0 and np.max(k, initial=0) < len(_LOG_FACTORIALS):
        return _LOG_FACTORIALS[np.asarray(k, np.intp)]
    return special.gammaln(k + 1)


def log_choose(n: Any, k: Any) -> Any:
    """Return the log of n choose k, for whole k."""
    if np.max(n, initial=0) < len(_LOG_FACTORIALS) and np.all((k <= n) & (np.floor(n) == n)):
        return log_factorial(n) - log_factorial(k) - log_factorial(n - k)
    return -np.log1p(n) - special.betaln(k + 1, n - k + 1)


def log_multichoose(n: Floats, k: Floats) -> Floats:
    """Return the log of n + k - 1 choose k."""
    more, fewer = np.maximum(n, k + 1), np.minimum(n, k + 1)
    rising = rising_rest(more, fewer) + fewer * (np.log(more + fewer) - 1)
    return np.asarray(rising - special.gammaln(fewer) - np.log(n + k))
