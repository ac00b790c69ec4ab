"""ArviZ's ESS, MCSE and R-hat for many entries at once.

ArviZ takes milliseconds an entry, which is more than sampling does. These give the same numbers,
and a test holds them to that. Every `series` has shape (entry, chain, draw).
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from bayeslab.arrays import Array, Floats, Ints

FEWEST_DRAWS = 4
"""A shorter chain has no diagnostics."""

_TAIL = 1 - 0.89
"""`az.summary` takes the tail ESS at the ends of its default `ci_prob`."""


@dataclass(frozen=True)
class Diagnostics:
    """One value an entry. Constant draws have no ESS, MCSE or R-hat."""

    mean: Floats
    sd: Floats
    mcse: Floats
    ess_bulk: Floats
    ess_tail: Floats
    r_hat: Floats


def diagnose(series: Floats) -> Diagnostics:
    """The columns of `az.summary`."""
    entries, chains, length = series.shape
    pooled = series.reshape(entries, -1)
    absent = np.full(entries, np.nan)
    with np.errstate(all="ignore"):
        mean = pooled.mean(axis=1)
        sd = pooled.std(axis=1, ddof=1) if chains * length > 1 else absent
        if length < FEWEST_DRAWS:
            return Diagnostics(mean, sd, absent, absent, absent, absent)
        ordered = np.sort(pooled, axis=1)
        halves = _split(series)
        scores, median = _normal_scores(halves)
        folded, _ = _normal_scores(np.abs(halves - median[:, None, None]))
        r_hat = np.fmax(_r_hat(scores), _r_hat(folded)) if chains > 1 else absent
        low, high = np.quantile(ordered, [_TAIL, 1 - _TAIL], axis=1)[..., None, None]
        ess_tail = np.minimum(_ess((halves <= low) * 1.0), _ess((halves <= high) * 1.0))
        mcse = sd / np.sqrt(_ess(halves))
        moves = ordered[:, 0] < ordered[:, -1]
        figures = (np.where(moves, x, np.nan) for x in (mcse, _ess(scores), ess_tail, r_hat))
        return Diagnostics(mean, sd, *figures)


def effective_size(series: Floats) -> Floats:
    """The ESS of each entry's mean, from split chains. A constant series counts every draw."""
    with np.errstate(all="ignore"):
        return _ess(_split(series))


def tied_ranges(ordered: Floats) -> tuple[Ints, Ints]:
    """For each item of sorted rows, the first and the last position of the items equal to it."""
    size = ordered.shape[1]
    position = np.broadcast_to(np.arange(size), ordered.shape)
    differs = ordered[:, 1:] != ordered[:, :-1]
    if differs.all():
        return position, position
    first, last = position.copy(), position.copy()
    first[:, 1:] *= differs
    last[:, :-1][~differs] = size
    return np.maximum.accumulate(first, axis=1), np.minimum.accumulate(last[:, ::-1], axis=1)[
        :, ::-1
    ]


def _split(series: Array) -> Array:
    half = series.shape[2] // 2
    return np.concatenate([series[..., :half], series[..., -half:]], axis=1)


def _normal_scores(series: Floats) -> tuple[Floats, Floats]:
    """Blom's scores of the average ranks, and the medians that the sort gives for free."""
    pooled = series.reshape(len(series), -1)
    size = pooled.shape[1]
    order = np.argsort(pooled, axis=1)
    ordered = np.take_along_axis(pooled, order, axis=1)
    first, last = tied_ranges(ordered)
    by_half_rank = ndtri((np.arange(2 * size - 1) / 2 + 5 / 8) / (size + 1 / 4))
    scores = np.empty_like(pooled)
    np.put_along_axis(scores, order, by_half_rank[first + last], axis=1)
    median = (ordered[:, (size - 1) // 2] + ordered[:, size // 2]) / 2
    return scores.reshape(series.shape), median


def _r_hat(series: Floats) -> Floats:
    length = series.shape[2]
    between = length * series.mean(axis=2).var(axis=1, ddof=1)
    within = series.var(axis=2, ddof=1).mean(axis=1)
    r_hat: Floats = np.sqrt((between / within + length - 1) / length)
    return r_hat


def _ess(series: Floats) -> Floats:
    """Geyer's initial monotone sequence, cut where ArviZ cuts it."""
    entries, chains, length = series.shape
    size = chains * length
    rho = _autocorrelation(series)
    most = max(0, (length - 3) // 2)
    even = rho[:, : 2 * most + 1 : 2]
    pairs = even + rho[:, 1 : 2 * most + 2 : 2]
    ends = pairs <= 0
    ends[:, most] = True
    end = ends.argmax(axis=1)
    summed = np.minimum.accumulate(pairs, axis=1).sum(
        axis=1, where=np.arange(most + 1) < end[:, None]
    )
    at_end = np.arange(entries), end
    rest = np.where((even[at_end] > 0) | (pairs[at_end] >= 0), even[at_end], 0)
    time = np.maximum(2 * summed + rest - 1, 1 / np.log10(size))
    constant = np.ptp(series, axis=(1, 2)) < np.finfo(float).resolution
    return np.asarray(np.where(constant, size, size / time))


def _autocorrelation(series: Floats) -> Floats:
    """Of all chains together, so that chains which disagree raise it."""
    from scipy import fft

    _, chains, length = series.shape
    means = series.mean(axis=2, keepdims=True)
    padded = fft.next_fast_len(2 * length, real=True)
    parts = fft.rfft(series - means, padded).view(series.dtype)
    squares = np.einsum("ecf,ecf->ef", parts, parts)
    power = squares[:, ::2] + squares[:, 1::2]
    covariance = fft.irfft(power, padded)[:, :length] / (chains * length)
    within = covariance[:, :1] * length / (length - 1)
    rho: Floats = 1 - (within - covariance) / (covariance[:, :1] + means.var(axis=1, ddof=1))
    rho[:, 0] = 1
    return rho
