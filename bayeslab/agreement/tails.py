"""A test of how many draws lie in each tail, where a few can ruin an sd."""

from collections.abc import Iterator, Sequence

import numpy as np

from bayeslab.agreement.diagnostics import effective_size
from bayeslab.agreement.evidence import LEAST_ESS, SAME_MODEL, binomial_p, percent, strength
from bayeslab.agreement.judgement import Check, Finding, Verdict
from bayeslab.common.arrays import Floats

_MASSES = np.array([0.03, 0.01, 0.003, 0.001, 0.0003])
_FEWEST_EXACT_DRAWS = 20
"""Exact draws in place of a CDF resolve no tail that holds fewer."""


def check_tails(
    labels: Sequence[str], u: Floats, ess: Floats, level: float, exact_draws: float
) -> Iterator[Finding]:
    """The worst tail of each entry of u (entry, chain, draw), where it fails a binomial test."""
    masses = _MASSES[_MASSES * exact_draws >= _FEWEST_EXACT_DRAWS]
    beyond = np.concatenate([[side < mass for mass in masses] for side in (u, 1 - u)])
    exact, shares = np.tile(masses, 2), beyond.mean(axis=(2, 3))

    def evidence(share: Floats, mass: Floats, trials: Floats | int) -> Floats:
        p = binomial_p(share, mass, np.asarray(1 / (1 / trials + 1 / exact_draws)))
        return strength(p, level / len(exact))

    # The ESS takes time, and can only weaken the evidence.
    suspect = (evidence(shares, exact[:, None], u[0].size) > 1).any(axis=0)
    for entry in np.flatnonzero(suspect & (ess >= LEAST_ESS)).tolist():
        share = shares[:, entry]
        trials = np.minimum(effective_size(1.0 * beyond[:, entry]), u[0].size)
        # A tail seldom entered shows little of how long a chain stays there.
        trials = np.where(share > exact, trials, np.minimum(trials, ess[entry]))
        strengths = evidence(share, exact, trials / 2)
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
