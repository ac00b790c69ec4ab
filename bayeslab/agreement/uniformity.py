"""Tests that PIT values are uniform, allowing for autocorrelation."""

import math
from collections.abc import Callable, Iterator, Sequence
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
_FEWEST_REFERENCE_DRAWS = 5
"""A CDF from draws resolves no tail that holds fewer."""


@dataclass(frozen=True)
class SmoothTest:
    """Arrays of shape (degree, entry). The degrees see shift, spread, skew and tails."""

    moments: MeanEstimate
    strength: Floats
    """Above 1 where the test rejects."""
    ess: Floats
    """For each entry, that of the location, or twice that of the spread if this is less."""

    def errors(self) -> Floats:
        """Return the errors of location and scale in sds, and their MCSE: (2, 2, entry)."""
        sizes = np.abs(self.moments.mean[:2]), self.moments.error[:2]
        return np.array([each / _RESPONSE for each in sizes])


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


def smooth_test(u: Floats, level: float, cdf_size: float = math.inf) -> SmoothTest:
    """Return Neyman's (1937) smooth test of each entry of u (entry, chain, draw).

    `cdf_size` is how many independent draws the CDF behind u is worth.
    """
    flat = estimate_mean(polynomials(u).reshape(-1, *u.shape[1:]), 1.0, 1 / cdf_size)
    moments = MeanEstimate(*(x.reshape(4, -1) for x in (flat.mean, flat.error, flat.ess)))
    ess = np.minimum(moments.ess[0], 2 * moments.ess[1])
    gross = moments.p_value(np.maximum(ess / _GROSS_DRAWS_PER_FREEDOM, 1))
    on_few_draws = np.where(np.abs(moments.mean) > _GROSS, gross, 1)
    p = np.where(ess >= LEAST_ESS, moments.p_value(), on_few_draws)
    return SmoothTest(moments, strength_of(p, level / 4), ess)


def check_tails(
    labels: Sequence[str],
    u: Floats,
    ess: Floats,
    level: float,
    tail_size: Callable[[int, float], float],
    kind: str,
) -> Iterator[Finding]:
    """Yield the worst tail of each entry of u (entry, chain, draw) that fails a binomial test.

    `tail_size(entry, q)` is how many draws the CDF is worth at the quantile q.
    """
    beyond = np.concatenate([[side < mass for mass in _MASSES] for side in (u, 1 - u)])
    exact, shares = np.tile(_MASSES, 2), beyond.mean(axis=(2, 3))
    quantiles = np.append(_MASSES, 1 - _MASSES)

    def strength(share: Floats, mass: Floats, trials: Floats, size: Floats | float) -> Floats:
        p = binomial_p(share, mass, trials, size)
        return strength_of(np.where(mass * size < _FEWEST_REFERENCE_DRAWS, 1, p), level / len(mass))

    # The ESS and the reference's error take time, and can only weaken a finding.
    suspect = (strength(shares, exact[:, None], np.asarray(u[0].size), math.inf) > 1).any(axis=0)
    for entry in np.flatnonzero(suspect & (ess >= LEAST_ESS)).tolist():
        share = shares[:, entry]
        trials = np.minimum(effective_size(1.0 * beyond[:, entry]), u[0].size)
        # A tail seldom entered shows little of how long a chain stays there.
        trials = np.where(share > exact, trials, np.minimum(trials, ess[entry])) / 2
        sizes = np.full(len(exact), math.inf)
        for tail in np.flatnonzero(strength(share, exact, trials, sizes) > 1):
            sizes[tail] = tail_size(entry, quantiles[tail])
        strengths = strength(share, exact, trials, sizes)
        worst = int(strengths.argmax())
        if strengths[worst] <= 1:
            continue
        heavy, upper = share[worst] > exact[worst], worst >= len(_MASSES)
        sentence = (
            f"The draws of {labels[entry]} have too {'heavy' if heavy else 'light'} "
            f"{'an upper' if upper else 'a lower'} tail: {percent(share[worst])} fall in the "
            f"{kind} posterior's {'highest' if upper else 'lowest'} {percent(exact[worst])}. "
            + (SAME_MODEL if heavy else "Run longer chains, or reparametrise the model.")
        )
        # A right but sticky sampler also enters a tail too seldom.
        verdict = Verdict.DISAGREE if heavy else Verdict.INCONCLUSIVE
        yield Finding((labels[entry],), Check.TAILS, verdict, sentence, float(strengths[worst]))
