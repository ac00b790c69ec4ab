"""Tests that PIT values are uniform, allowing for autocorrelation."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from bayeslab.agreement.diagnostics import effective_size
from bayeslab.agreement.judgement import Check, Finding, Verdict
from bayeslab.agreement.significance import (
    LEAST_ESS,
    SAME_MODEL,
    MeanEstimate,
    binomial_p,
    estimate_mean,
    percent,
    strength_of,
)
from bayeslab.common.arrays import Floats

_RESPONSE = np.array([[math.sqrt(3 / math.pi)], [math.sqrt(15) / math.pi]])
"""The slopes of the first two polynomials' means in a Normal's location and in its sd."""
_GROSS = 0.75
_GROSS_DRAWS_PER_FREEDOM = 5
_MASSES = np.array([0.03, 0.01, 0.003, 0.001, 0.0003])
_FEWEST_EXACT_DRAWS = 20
"""Exact draws in place of a CDF resolve no tail that holds fewer."""


@dataclass(frozen=True)
class SmoothTest:
    """Arrays of shape (degree, entry). The degrees see shift, spread, skew and tails."""

    moments: MeanEstimate
    strength: Floats
    """Above 1 where the test rejects."""
    ess: Floats
    """For each entry, that of the location, or twice that of the spread if this is less."""

    def largest_error(self, margin: float) -> Floats:
        """Return a bound on each entry's error of location or sd, in posterior sds."""
        reach = np.abs(self.moments.mean[:2]) + margin * self.moments.error[:2]
        return np.asarray((reach / _RESPONSE).max(axis=0))


def polynomials(u: Floats) -> Floats:
    """Return the first four Legendre polynomials, each of mean 0 and variance 1 for uniform u."""
    x = (2 * u - 1).astype(np.float32)
    square = x * x
    return np.stack(
        [
            math.sqrt(3) * x,
            math.sqrt(5) / 2 * (3 * square - 1),
            math.sqrt(7) / 2 * x * (5 * square - 3),
            3 / 8 * ((35 * square - 30) * square + 3),
        ]
    )


def smooth_test(u: Floats, level: float, exact_draws: float = math.inf) -> SmoothTest:
    """Return Neyman's (1937) smooth test of each entry of u (entry, chain, draw).

    `exact_draws` is the size of the sample whose empirical CDF gave u, if one did.
    """
    flat = estimate_mean(polynomials(u).reshape(-1, *u.shape[1:]), 1.0, 1 / exact_draws)
    moments = MeanEstimate(*(x.reshape(4, -1) for x in (flat.mean, flat.error, flat.ess)))
    ess = np.minimum(moments.ess[0], 2 * moments.ess[1])
    gross = moments.p_value(np.maximum(ess / _GROSS_DRAWS_PER_FREEDOM, 1))
    on_few_draws = np.where(np.abs(moments.mean) > _GROSS, gross, 1)
    p = np.where(ess >= LEAST_ESS, moments.p_value(), on_few_draws)
    return SmoothTest(moments, strength_of(p, level / 4), ess)


def check_tails(
    labels: Sequence[str], u: Floats, ess: Floats, level: float, exact_draws: float
) -> Iterator[Finding]:
    """Yield the worst tail of each entry of u (entry, chain, draw) that fails a binomial test."""
    masses = _MASSES[_MASSES * exact_draws >= _FEWEST_EXACT_DRAWS]
    beyond = np.concatenate([[side < mass for mass in masses] for side in (u, 1 - u)])
    exact, shares = np.tile(masses, 2), beyond.mean(axis=(2, 3))

    def strength(share: Floats, mass: Floats, trials: Floats | int) -> Floats:
        p = binomial_p(share, mass, np.asarray(1 / (1 / trials + 1 / exact_draws)))
        return strength_of(p, level / len(exact))

    # The ESS takes time, and can only weaken a finding.
    suspect = (strength(shares, exact[:, None], u[0].size) > 1).any(axis=0)
    for entry in np.flatnonzero(suspect & (ess >= LEAST_ESS)).tolist():
        share = shares[:, entry]
        trials = np.minimum(effective_size(1.0 * beyond[:, entry]), u[0].size)
        # A tail seldom entered shows little of how long a chain stays there.
        trials = np.where(share > exact, trials, np.minimum(trials, ess[entry]))
        strengths = strength(share, exact, trials / 2)
        worst = int(strengths.argmax())
        if strengths[worst] <= 1:
            continue
        heavy, upper = share[worst] > exact[worst], worst >= len(masses)
        sentence = (
            f"The draws of {labels[entry]} have too {'heavy' if heavy else 'light'} "
            f"{'an upper' if upper else 'a lower'} tail: {percent(share[worst])} fall in the exact "
            f"posterior's {'highest' if upper else 'lowest'} {percent(exact[worst])}. "
            + (SAME_MODEL if heavy else "Run longer chains, or reparametrise the model.")
        )
        # A right but sticky sampler also enters a tail too seldom.
        verdict = Verdict.DISAGREE if heavy else Verdict.INCONCLUSIVE
        yield Finding((labels[entry],), Check.TAILS, verdict, sentence, float(strengths[worst]))
