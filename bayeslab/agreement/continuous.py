"""Tests of the marginals of continuous entries."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaincc, ndtri

from bayeslab.agreement.diagnostics import Diagnostics, effective_size
from bayeslab.agreement.judgement import Check, Finding, Verdict
from bayeslab.agreement.pit import Pit
from bayeslab.agreement.rounding import Rounding
from bayeslab.agreement.significance import (
    SAME_MODEL,
    Levels,
    Outcome,
    adjective,
    percent,
    poor_mixing,
    strength_of,
)
from bayeslab.agreement.uniformity import SmoothTest, check_tails, polynomials, smooth_test
from bayeslab.common.arrays import Floats

_COARSEST_STEP = 0.5
"""In posterior sds."""
_SMALLEST_MISSED_MASS = 0.01
_FEWEST_TRIALS = 100
"""A random walk that has not mixed at all can seem to have had nearly this many."""
_WIDEST_SCATTER = 10
"""The variance of the chains' means, as a multiple of what their own errors explain."""


@dataclass(frozen=True)
class ContinuousEntries:
    """Some entries of one quantity, with their draws of shape (entry, chain, draw)."""

    labels: Sequence[str]
    series: Floats
    pit: Pit
    exact_mean: Floats
    exact_sd: Floats
    rounding: Rounding
    reference_size: float
    """How many independent draws the mean and sd are worth: infinity where they are exact."""
    cdf_size: float
    """The same for the CDF."""
    tail_size: Callable[[int, float], float]
    """The same for an entry's CDF at one quantile."""
    is_derived: bool

    @property
    def kind(self) -> str:
        return adjective(self.reference_size)


def check_continuous(entries: ContinuousEntries, levels: Levels) -> Outcome:
    smooth = smooth_test(entries.pit.u, levels.marginal, entries.cdf_size)
    findings = [*_outliers(entries, levels)]
    for entry in range(len(entries.labels)):
        findings.extend(_findings(entries, entry, smooth, levels))
    faulted = {finding.labels for finding in findings if finding.verdict is Verdict.DISAGREE}
    # Any other fault moves the tails too, and its own finding says more.
    ess = np.where([(label,) in faulted for label in entries.labels], 0, smooth.ess)
    findings += check_tails(
        entries.labels, entries.pit.u, ess, levels.tails, entries.tail_size, entries.kind
    )
    by_ranks, by_moments = smooth.errors(), _moment_errors(entries, smooth)
    errors, mcse = np.concatenate([by_ranks, by_moments], axis=1)
    bound = np.fmax.reduce(errors + levels.margin * mcse)
    errors, mcse = np.where(np.isfinite(entries.exact_sd), by_moments, by_ranks)
    return Outcome(findings, smooth.ess, bound, smooth.strength.max(axis=0), errors, mcse)


def _moment_errors(entries: ContinuousEntries, smooth: SmoothTest) -> Floats:
    """Return the errors of mean and sd in posterior sds, and their MCSE: (2, 2, entry), or NaN.

    Ranks cannot bound them: they hardly change when a few draws move far.
    """
    mean, sd = entries.exact_mean[:, None], entries.exact_sd[:, None]
    with np.errstate(all="ignore"):
        z = (entries.series.reshape(len(sd), -1) - mean) / np.where(np.isfinite(sd), sd, np.nan)
        squares = (z - z.mean(axis=1, keepdims=True)) ** 2
        ratio = np.sqrt(squares.mean(axis=1))
        errors = np.abs([z.mean(axis=1), ratio - 1])
        scatter = np.array([ratio, squares.std(axis=1) / (2 * ratio)])
        variance = 1 / smooth.moments.ess[:2] + 1 / entries.reference_size
        return np.array([errors, scatter * np.sqrt(variance)])


def _findings(
    entries: ContinuousEntries, entry: int, smooth: SmoothTest, levels: Levels
) -> Iterator[Finding]:
    label = entries.labels[entry]
    rejected = smooth.strength[:, entry].max() > 1
    mixing = poor_mixing(label, smooth.ess[entry], entries.series[entry])
    if (rejected or mixing) and (frozen := _frozen(entries, entry)):
        yield frozen
        return
    if rejected:
        yield _misshapen(entries, entry, smooth)
    gap = _gap(entries, entry, levels)
    # Longer chains are no advice for draws that are already shown to be wrong.
    is_wrong = rejected or (gap and gap.verdict is Verdict.DISAGREE)
    yield from filter(None, (gap, _too_coarse(entries, entry), None if is_wrong else mixing))


def _frozen(entries: ContinuousEntries, entry: int) -> Finding | None:
    chains = entries.series[entry]
    stuck = (chains == chains[:, :1]).all(axis=1)
    if not stuck.any():
        return None
    label = entries.labels[entry]
    sentence = (
        f"{label} never moves in {stuck.sum()} of {len(stuck)} chains: it stays at "
        f"{chains[stuck][0, 0]:.6g}. Check the sampler's step size and starting point."
    )
    test = Check.FROZEN if stuck.all() else Check.MIXING
    return Finding((label,), test, Verdict.INCONCLUSIVE, sentence, math.inf)


def _misshapen(entries: ContinuousEntries, entry: int, smooth: SmoothTest) -> Finding:
    label = entries.labels[entry]
    moments, strengths = smooth.moments.mean[:, entry], smooth.strength[:, entry]
    # A large error of low degree moves the higher polynomials too.
    sizes = np.abs(moments) * (strengths > 1)
    degree = int((sizes >= sizes.max() / 2).argmax())
    positive = moments[degree] > 0
    u = entries.pit.ordered_u[entry]
    if degree == 0:
        problem = f"are too {'high' if positive else 'low'}{_shift_size(entries, entry, positive)}"
    elif degree == 1:
        problem = (
            f"are too {'wide' if positive else 'narrow'}{_spread_size(entries, entry, positive)}"
        )
    elif degree == 2:
        problem = (
            f"are skewed too far to the {'right' if positive else 'left'}: "
            f"{percent(np.mean(u < 0.1))} fall in the {entries.kind} posterior's lowest tenth, "
            f"and {percent(np.mean(u > 0.9))} in its highest"
        )
    else:
        problem = (
            f"have tails that are too {'heavy' if positive else 'light'}: "
            f"{percent(np.mean(np.abs(u - 0.5) > 0.475))} fall outside the {entries.kind} 95% "
            "interval"
        )
    test = (Check.SHIFT, Check.SPREAD, Check.SKEW, Check.TAILS)[degree]
    sentence = f"The draws of {label} {problem}. {SAME_MODEL}"
    return Finding((label,), test, Verdict.DISAGREE, sentence, float(strengths.max()))


def _shift_size(entries: ContinuousEntries, entry: int, high: bool) -> str:
    sampled, exact = Diagnostics(entries.series[entry]).mean, entries.exact_mean[entry]
    sd = entries.exact_sd[entry]
    if 0 < sd < math.inf and (sampled > exact) == high:
        digits = int(np.clip(math.log10(max(abs(exact) / sd, 1)) + 4, 4, 15))
        return (
            f" by {abs(sampled - exact) / sd:.2g} posterior sds: their mean is "
            f"{sampled:.{digits}g}, and the {entries.kind} one {exact:.{digits}g}"
        )
    above = np.mean(entries.pit.ordered_u[entry] > 0.5)
    return f": {percent(above)} lie above the {entries.kind} median"


def _spread_size(entries: ContinuousEntries, entry: int, wide: bool) -> str:
    sampled, exact = Diagnostics(entries.series[entry]).sd, entries.exact_sd[entry]
    if 0 < exact < math.inf and (sampled > exact) == wide:
        ratio = sampled / exact
        return f": their sd is {sampled:.3g}, {ratio:.2f} times the {entries.kind} {exact:.3g}"
    inside = np.mean(np.abs(entries.pit.ordered_u[entry] - 0.5) < 0.25)
    return f": {percent(inside)} lie in the {entries.kind} 50% interval"


def _outliers(entries: ContinuousEntries, levels: Levels) -> Iterator[Finding]:
    """Yield the entries whose extreme draws break Boole's inequality, which needs no ESS."""
    if math.isfinite(entries.cdf_size):
        return
    u = entries.pit.u
    _, chains, length = u.shape
    tail = np.minimum(u.min(axis=2), 1 - u.max(axis=2))
    by_chain = np.clip(2 * length * tail, 1e-300, 1)
    # Chains are independent, so milder outliers in several add up, by Fisher's method.
    together = gammaincc(chains, -np.log(by_chain).sum(axis=1))
    p = 2 * np.minimum(chains * by_chain.min(axis=1), together)
    strengths = strength_of(p, levels.outliers)
    for entry in np.flatnonzero(strengths > 1).tolist():
        label, ordered_u = entries.labels[entry], entries.pit.ordered_u[entry]
        tails = np.minimum(ordered_u, 1 - ordered_u)
        count = max(1, np.sum(tails < 0.1 / len(tails)))
        worst = 0 if tails[0] <= tails[-1] else -1
        chance = f"{tails[worst]:.0e}" if tails[worst] > 1e-15 else "next to none"
        sentence = (
            f"{label} has {count:,} of {len(tails):,} draws far out in the tails, as "
            f"{'high' if worst else 'low'} as {entries.pit.ordered[entry, worst]:.6g}; the "
            f"exact probability beyond that is {chance}. Look for warm-up draws left in, "
            "numerical trouble, or a different model."
        )
        # Any gross error makes outliers too, and its own finding says more.
        yield Finding((label,), Check.OUTLIERS, Verdict.DISAGREE, sentence, 1.0)


def _gap(entries: ContinuousEntries, entry: int, levels: Levels) -> Finding | None:
    """Return the widest region without draws, if it fails the largest-spacing test."""
    gaps = np.diff(entries.pit.ordered_u[entry], prepend=0, append=1)
    size = len(gaps) - 1
    widest = int(gaps.argmax())
    mass = min(float(gaps[widest]), 1 - 1e-12)

    def strength(trials: float) -> float:
        trials = 1 / (1 / max(trials, 1) + 1 / entries.cdf_size)
        places = 4 if widest in (0, size) else 2 * max(trials, 2)
        return float(strength_of(places * (1 - mass) ** trials, levels.gap))

    if strength(size) <= 1:
        return None
    trials = min(_trials(entries.pit.u[entry]), size)
    if trials < _FEWEST_TRIALS or strength(trials) <= 1:
        return None
    certain = mass >= _SMALLEST_MISSED_MASS and strength(trials / 2) > 1
    label, ordered = entries.labels[entry], entries.pit.ordered[entry]
    if widest == 0:
        region = f"below {ordered[0]:.4g}"
    elif widest == size:
        region = f"above {ordered[-1]:.4g}"
    else:
        region = f"between {ordered[widest - 1]:.4g} and {ordered[widest]:.4g}"
    sentence = (
        f"The draws of {label} never go {region}, where the {entries.kind} posterior has "
        f"{percent(mass)} of its mass. The sampler may be unable to get there: reparametrise "
        "(non-centred, if this is a hierarchical scale), take smaller steps, or start chains "
        "further apart."
    )
    verdict = Verdict.DISAGREE if certain else Verdict.INCONCLUSIVE
    return Finding((label,), Check.GAP, verdict, sentence, strength(trials))


def _trials(u: Floats) -> float:
    """Return the sum of the chains' own ESS, or 0 if they sit in different places.

    A chain that is stuck for a while ruins the pooled ESS, yet takes nothing from what the others
    saw, so each counts with its own.
    """
    location, spread = polynomials(u)[:2, :, None]
    ess = np.minimum(effective_size(location), effective_size(spread))
    means = location.mean(axis=(1, 2))
    scatter = np.mean(ess * (means - np.average(means, weights=ess)) ** 2)
    return float(ess.sum()) if scatter < _WIDEST_SCATTER else 0.0


def _too_coarse(entries: ContinuousEntries, entry: int) -> Finding | None:
    if entries.is_derived and math.isfinite(entries.cdf_size):
        return None  # Its values may well be whole numbers.
    ordered, sd = entries.pit.ordered[entry], entries.exact_sd[entry]
    quarter = len(ordered) // 4
    if not np.isfinite(sd):
        sd = (ordered[-quarter - 1] - ordered[quarter]) / (2 * ndtri(0.75))
    step = entries.rounding.step(ordered[2 * quarter])
    if step <= _COARSEST_STEP * sd:
        return None
    label = entries.labels[entry]
    sentence = (
        f"The draws of {label} are rounded to steps of {step:.2g}, too coarse for a posterior "
        f"sd of {sd:.2g}. Save them with more digits."
    )
    return Finding((label,), Check.ROUNDING, Verdict.INCONCLUSIVE, sentence)


def check_constant(labels: Sequence[str], series: Floats, exact: Floats) -> Outcome:
    """Return the test of entries with one possible value, such as a Dirichlet's only state."""
    findings = []
    for label, draws, value in zip(labels, series, exact, strict=True):
        wrong = draws[~np.isclose(draws, value, rtol=1e-5, atol=1e-12)]
        if len(wrong):
            sentence = f"{label} is exactly {value:g}, yet a draw is {wrong[0]:g}. {SAME_MODEL}"
            findings.append(Finding((label,), Check.OUTLIERS, Verdict.DISAGREE, sentence))
    none = np.zeros(len(labels))
    errors = np.where(np.isin(labels, [finding.labels[0] for finding in findings]), math.inf, 0)
    return Outcome(findings, none + series[0].size, none, none, errors[None], none[None])
