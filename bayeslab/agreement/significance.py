"""What the tests share: their levels, the error of a mean, and the shape of their results."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import betainc, ndtri, stdtr

from bayeslab.agreement.diagnostics import Diagnostics, effective_size
from bayeslab.agreement.judgement import Check, Finding, Verdict
from bayeslab.common.arrays import Floats
from bayeslab.common.errors import BayeslabError

LEAST_ESS = 400
"""Below this the ESS is itself too rough to vouch for anything."""

SAME_MODEL = "Check that the sampled model has the same prior, likelihood and data."

_WORST_R_HAT = 1.05
_BLOCKS = 20
_DRAWS_PER_FREEDOM = 20


@dataclass(frozen=True)
class Levels:
    """The significance level of each kind of test: its share of the family-wise error rate."""

    entries: int
    marginal: float
    tails: float
    outliers: float
    gap: float
    joint: float
    """For all entries together. The other levels are for one."""
    margin: float
    """Standard errors in a bound on the largest error. A maximum needs no Bonferroni."""

    @classmethod
    def of(cls, error_rate: float, entries: int) -> "Levels":
        each = bonferroni(error_rate, entries)
        margin = float(-ndtri(error_rate / 2))
        return cls(
            entries, 0.5 * each, 0.1 * each, 0.1 * each, 0.1 * each, 0.2 * error_rate, margin
        )


def bonferroni(error_rate: float, tests: int) -> float:
    """Return the level of each of so many tests that keeps to a family-wise error rate."""
    if not 0 < error_rate < 1:
        raise BayeslabError(
            f"The error rate is {error_rate:g}. Give one between 0 and 1, such as 0.001."
        )
    return error_rate / tests


@dataclass(frozen=True)
class Outcome:
    """What the tests of some entries found. The arrays have one value an entry."""

    findings: list[Finding]
    ess: Floats
    error: Floats
    """The largest error still possible, in posterior sds."""
    strength: Floats
    errors: Floats | None = None
    """Those seen in the location and the spread, in posterior sds: (figure, entry)."""
    mcse: Floats | None = None
    """The standard error of each of those."""


@dataclass(frozen=True)
class MeanEstimate:
    """Means of series, with their Monte Carlo error."""

    mean: Floats
    error: Floats
    ess: Floats

    @property
    def df(self) -> Floats:
        """The degrees of freedom of Student's t: few, because the error is itself estimated."""
        return np.maximum(self.ess / _DRAWS_PER_FREEDOM, 1)

    def p_value(self, df: Floats | None = None) -> Floats:
        """Return the two-sided p-value of a true mean of zero."""
        t = np.abs(self.mean) / self.error
        p: Floats = 2 * stdtr(self.df if df is None else df, -t)
        return p


def estimate_mean(
    series: Floats, variance: Floats | float, other: Floats | float = 0.0
) -> MeanEstimate:
    """Return the means of series (entry, chain, draw) whose single draws have this variance.

    `other` is the sampling variance of whatever the means are compared with.
    The error is the larger of that by the ESS and that by batch means (Geyer 1992).
    """
    entries, chains, length = series.shape
    ess = effective_size(series).astype(float)
    blocks = min(_BLOCKS, length)
    trimmed = series[..., : length - length % blocks]
    block_means = trimmed.reshape(entries, chains * blocks, -1).mean(axis=2).astype(float)
    by_blocks = block_means.var(axis=1, ddof=1) / (chains * blocks)
    error = np.sqrt(np.maximum(variance / ess, by_blocks) + other)
    return MeanEstimate(series.mean(axis=(1, 2), dtype=float), error, ess)


def binomial_p(share: Floats, chance: Floats, trials: Floats, reference: Floats | float) -> Floats:
    """Return the two-sided p-value of a share, whose chance was found from `reference` draws.

    Where those are finitely many, the test is conditional on the count of the rarer outcome in both
    samples (Przyborowski and Wilenski 1940), with the variance of Fisher's exact test.
    """
    with np.errstate(all="ignore"):
        part = trials / (trials + reference)
        pooled = part * share + (1 - part) * chance
        own, rare = np.where(pooled < 0.5, share, 1 - share), np.minimum(pooled, 1 - pooled)
        count = rare * (trials + reference) / (1 - rare)
        conditional = _clopper_pearson(np.minimum(part * own / rare, 1), part, count)
    return np.where(np.isinf(reference), _clopper_pearson(share, chance, trials), conditional)


def _clopper_pearson(share: Floats, exact: Floats, trials: Floats) -> Floats:
    """Return the exact two-sided p-value (Clopper and Pearson 1934), for any real counts."""
    hits, misses = share * trials, (1 - share) * trials
    at_least = np.where(hits > 0, betainc(hits, misses + 1, exact), 1)
    at_most = np.where(misses > 0, betainc(misses, hits + 1, 1 - exact), 1)
    return 2 * np.minimum(at_least, at_most)


def strength_of(p: Floats | float, level: float) -> Floats:
    """Return log(p) / log(level), which is above 1 where a test rejects."""
    return np.asarray(np.log(np.clip(p, 1e-300, 1)) / math.log(level))


def poor_mixing(label: str, ess: float, chains: Floats) -> Finding | None:
    """Return a finding if the R-hat or the ESS of these chains (chain, draw) is too poor."""
    # The ESS counts what lies between chains, so a bad R-hat leaves it far below this.
    if ess > 2 * LEAST_ESS:
        return None
    if (r_hat := Diagnostics(chains).r_hat) > _WORST_R_HAT:
        problem = (
            f"The chains of {label} have not mixed: R-hat is {r_hat:.2f} and the ESS {ess:,.0f}."
        )
        advice = "Run longer chains, or reparametrise the model."
    elif ess < LEAST_ESS:
        problem = f"The ESS of {label} is only {math.floor(ess)}, and a verdict needs {LEAST_ESS}."
        advice = "Run longer chains."
    else:
        return None
    shortfall = 1 - ess / (ess + LEAST_ESS)
    return Finding((label,), Check.MIXING, Verdict.INCONCLUSIVE, f"{problem} {advice}", shortfall)


def adjective(reference_size: float) -> str:
    """Return what to call a figure that is worth so many draws."""
    return "exact" if math.isinf(reference_size) else "reference"


def percent(share: float) -> str:
    return f"{100 * share:.2g}%" if share < 0.1 else f"{100 * share:.3g}%"
