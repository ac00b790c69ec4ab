"""Giving each entry the test that suits it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayeslab.agreement.continuous import ContinuousEntries, check_constant, check_continuous
from bayeslab.agreement.diagnostics import FEWEST_DRAWS
from bayeslab.agreement.discrete import check_states
from bayeslab.agreement.judgement import Check, Finding, Verdict
from bayeslab.agreement.quantity_draws import QuantityDraws
from bayeslab.agreement.significance import Levels, Outcome
from bayeslab.common.arrays import Floats, Ints
from bayeslab.common.processes import Advance, in_parallel

_BATCH_VALUES = 100_000
"""Entries are tested in batches that fit the processor's cache."""
_STATES_AT_ONCE = 256
"""States are tested together, so that rare ones can borrow the ESS of common ones."""
_RAREST_DERIVED_EVENT = 1e-5
"""The probability of a derived event may be an estimate from exact draws, and 0 only by chance."""


@dataclass(frozen=True)
class Batch:
    """Some rows of a `QuantityDraws`, after the tests of their marginals."""

    sampled: QuantityDraws
    rows: Ints
    series: Floats
    """Their draws: (entry, chain, draw)."""
    outcome: Outcome


def check_marginals(sampled: QuantityDraws, levels: Levels) -> list[Batch]:
    """Return the entries of a quantity in batches, each with the outcome of its tests."""
    at_once = max(1, _BATCH_VALUES // max(1, math.prod(sampled.draws.shape)))
    states = sampled.quantity.states
    if states is not None:
        at_once = max(at_once, min(len(states), _STATES_AT_ONCE))
    starts = range(0, len(sampled.entries), at_once)
    if states is None and len(starts) > 1:
        sampled.pit_inputs  # noqa: B018 (they are random, and the cores must share them)

    def tested(start: int, _: Advance) -> list[tuple[Ints, Floats, Outcome]]:
        rows = np.arange(start, min(start + at_once, len(sampled.entries)))
        series = sampled.values(rows)
        valid = ~np.isnan(series) if states is None else np.isin(series, np.arange(len(states)))
        if states is not None:
            series = (series == (sampled.entries[rows] % len(states))[:, None, None]) * 1.0
        kinds = np.where(valid.all(axis=(1, 2)), _kinds(sampled, rows, series), "invalid")
        alike = {kind: (rows[kinds == kind], series[kinds == kind]) for kind in np.unique(kinds)}
        return [(*own, _test(kind, sampled, *own, levels)) for kind, own in alike.items()]

    return [Batch(sampled, *each) for parts in in_parallel(tested, starts) for each in parts]


def _kinds(sampled: QuantityDraws, rows: Ints, series: Floats) -> list[str]:
    if series.shape[2] < 2 * FEWEST_DRAWS:
        return ["short"] * len(rows)
    if sampled.quantity.states is not None:
        return ["state"] * len(rows)
    mean, sd = (moment[rows] for moment in sampled.moments)
    if sampled.marginals.cdf_cost != "absent" and np.isinf(sampled.reference_sizes).all():
        return ["constant" if spread == 0 else "continuous" for spread in sd]
    with np.errstate(all="ignore"):
        events = np.isclose(sd**2, mean * (1 - mean), rtol=1e-3, atol=1e-12)
    events &= sampled.quantity.derived & np.isin(series, (0, 1)).all(axis=(1, 2))
    return [*np.select([events, sd == 0], ["event", "constant"], "continuous").tolist()]


def _test(kind: str, sampled: QuantityDraws, rows: Ints, series: Floats, levels: Levels) -> Outcome:
    labels = sampled.labels(rows)
    mean, sd = (moment[rows] for moment in sampled.moments)
    worth = sampled.reference_sizes[rows]
    match kind:
        case "invalid":
            what = "NaN" if sampled.quantity.states is None else "none of its states"
            problem = f"are {what}. Find out how the sampler or the file came by them."
            return _untestable(labels, Check.INVALID, f"Some draws of {{}} {problem}")
        case "short":
            problem = (
                f"The chains of {{}} have a length of only {series.shape[2]}. Run longer ones."
            )
            return _untestable(labels, Check.MIXING, problem)
        case "state":
            return check_states(labels, series, mean, worth, levels)
        case "event":
            chance = np.clip(mean, _RAREST_DERIVED_EVENT, 1 - _RAREST_DERIVED_EVENT)
            return check_states(labels, series, chance, worth, levels)
        case "constant":
            return check_constant(labels, series, mean)
    pit = sampled.pit(rows, series, levels.entries)
    if np.isnan(pit.ordered_u).any():
        return _untestable(labels, Check.INVALID, "The reference CDF fails at some draws of {}.")
    size = float(worth.min())
    sizes = size, sampled.cdf_size(size), lambda entry, q: sampled.tail_size(int(rows[entry]), q)
    entries = ContinuousEntries(
        labels, series, pit, mean, sd, sampled.rounding, *sizes, sampled.quantity.derived
    )
    return check_continuous(entries, levels)


def _untestable(labels: Sequence[str], test: Check, template: str) -> Outcome:
    findings = [
        Finding((label,), test, Verdict.INCONCLUSIVE, template.format(label), math.inf)
        for label in labels
    ]
    none = np.zeros(len(labels))
    return Outcome(findings, none, none + math.inf, none)
