"""Tests of how often chains are in each state."""

from collections.abc import Sequence

import numpy as np

from bayeslab.agreement.diagnostics import effective_size
from bayeslab.agreement.judgement import Check, Finding, Verdict
from bayeslab.agreement.significance import (
    Levels,
    Outcome,
    adjective,
    binomial_p,
    percent,
    poor_mixing,
    strength_of,
)
from bayeslab.common.arrays import Floats

_FEWEST_VISITS = 20
"""With fewer, the ESS cannot tell how sticky a state is."""


def check_states(
    labels: Sequence[str], indicators: Floats, exact: Floats, worth: Floats, levels: Levels
) -> Outcome:
    """Return exact binomial tests of indicators (entry, chain, draw), at half their ESS.

    `worth` is the number of draws behind each probability: infinity where it is exact.
    """
    size = indicators[0].size
    exact = np.clip(exact, 0, 1)
    share = indicators.mean(axis=(1, 2))
    visits = (np.diff(indicators, axis=2) > 0).sum(axis=(1, 2))
    known = visits >= _FEWEST_VISITS
    ess = np.minimum(effective_size(indicators), size)
    # A state seldom seen is taken to be as sticky as the stickiest that was seen often.
    ess = np.where(known, ess, np.minimum(ess, ess[known].min(initial=size)))

    unlikely = strength_of(binomial_p(share, exact, ess / 2, worth), levels.marginal)
    # A sampled reference shows no state to be impossible.
    # Markov's inequality holds however sticky the chains are. Rounding hides 1 - p under 1e-16.
    with np.errstate(divide="ignore", invalid="ignore"):
        bound = np.fmin(exact / share, np.maximum(1 - exact, 1e-15) / (1 - share))
    impossible = np.where(np.isinf(worth), strength_of(2 * bound, levels.outliers), 0)

    findings = []
    for entry, label in enumerate(labels):
        counted = (
            f"{label} holds in {percent(share[entry])} of the draws, "
            f"and its {adjective(worth[entry])} probability is {percent(exact[entry])}."
        )
        strength = float(max(unlikely[entry], impossible[entry]))
        if impossible[entry] > 1 or (known[entry] and strength > 1):
            direction = "often" if share[entry] > exact[entry] else "seldom"
            sentence = (
                f"{counted} That is too {direction}: check that the sampled model has the same "
                "prior, likelihood and data, and its states in the same order."
            )
            findings.append(Finding((label,), Check.STATE, Verdict.DISAGREE, sentence, strength))
        elif strength > 1:
            sentence = (
                f"{counted} The chains move into that state {visits[entry]} times, too few to tell "
                "a wrong sampler from a sticky one. Run longer chains, or sum the parameter out."
            )
            findings.append(
                Finding((label,), Check.STATE, Verdict.INCONCLUSIVE, sentence, strength)
            )
        elif (share[entry] or not known.any()) and (
            mixing := poor_mixing(label, ess[entry], indicators[entry])
        ):
            findings.append(mixing)

    # In sds of a state too rare to be seen, any error is huge and none matters.
    sd = np.sqrt(np.maximum(exact * (1 - exact), _FEWEST_VISITS / size))
    error, mcse = np.abs(share - exact) / sd, np.sqrt(1 / ess + 1 / worth)
    return Outcome(findings, ess, error + levels.margin * mcse, unlikely, error[None], mcse[None])
