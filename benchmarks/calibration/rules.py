"""The verdict, and two rules of thumb applied to the same draws."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
from scipy import stats

from bayeslab.agreement import Draws, Judgement, Reference, judge, pit_values

from .chains import Chains

COLUMNS = ("disagree", "inconclusive", "agree", "3 MCSE fails", "KS fails")


def tally(
    references: Reference | list[Reference],
    chains: Chains,
    seeds: Iterable[int],
    only: Sequence[str] | None = None,
) -> tuple[Counter[str], float]:
    """How often each of `COLUMNS` came up, and the median over runs of the least bulk ESS."""
    counts: Counter[str] = Counter()
    sizes = []
    for seed in seeds:
        reference = (
            references[seed % len(references)] if isinstance(references, list) else references
        )
        draws = chains(seed)
        judgement = judge(reference, draws, only=only, seed=seed)
        counts[judgement.verdict] += 1
        counts["3 MCSE fails"] += _beyond_three_mcse(reference, judgement)
        counts["KS fails"] += _kolmogorov_smirnov_rejects(reference, draws)
        counts["entries"] = sum(e.verdict != "unchecked" for e in judgement.entries.values())
        sizes.append(np.nanmin([entry.ess_bulk for entry in judgement.entries.values()]))
    return counts, float(np.median(sizes))


def _beyond_three_mcse(reference: Reference, judgement: Judgement) -> bool:
    return any(
        abs(judgement.entries[label].mean - mean) > 3 * judgement.entries[label].mcse
        for q in reference.quantities
        for label, mean in zip(q.labels, reference.marginal(q.name).mean(), strict=True)
    )


def _kolmogorov_smirnov_rejects(reference: Reference, draws: Draws) -> bool:
    """At 5%, for any continuous parameter."""
    return any(
        stats.kstest(pit_values(reference, draws, label).ravel(), "uniform", method="asymp").pvalue
        < 0.05
        for q in reference.quantities
        if q.states is None and not q.derived
        for label in q.labels
    )
