"""Draws against pinned moments, for a model that has no exact posterior."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import stdtrit

from bayeslab.agreement.diagnostics import FEWEST_DRAWS, Diagnostics
from bayeslab.agreement.draws import Draws, distinct_chains
from bayeslab.agreement.evidence import Budget, estimate, poor_mixing
from bayeslab.agreement.foreign.layout import require_chains_first
from bayeslab.agreement.foreign.loading import load_runs
from bayeslab.agreement.foreign.matching import as_numbers
from bayeslab.agreement.foreign.run import require_equal_lengths, split_label
from bayeslab.agreement.foreign.weights import names_weights, read_log_weights
from bayeslab.agreement.judgement import Verdict
from bayeslab.agreement.particles import copies_together, equally_weighted
from bayeslab.common.arrays import Floats
from bayeslab.common.errors import DataError, listing, suggestion
from bayeslab.common.quantities import tight

_MOMENTS = ("mean", "sd")
_KEYS = (*_MOMENTS, "tolerance")


@dataclass(frozen=True)
class MomentRow:
    label: str
    moment: str
    expected: float
    sampled: float
    allowed: float
    """The difference that Monte Carlo error and the stated tolerance can explain."""
    ess: float
    verdict: Verdict
    reason: str
    """Empty where the verdict is agree."""


def compare_moments(
    draws: Any, expected: Mapping[str, Mapping[str, Any]], *, error_rate: float = 0.001
) -> list[MomentRow]:
    """A row for each expected moment. Right draws miss any with a chance of about `error_rate`.

    `draws` is whatever `read_draws` takes. `expected` maps a label, or a name, to its `mean`, its
    `sd` and an absolute `tolerance` for their own error; under a name, each may be an array.
    """
    columns = _columns(draws, {split_label(key)[0] for key in expected})
    pins = [pin for key, figures in expected.items() for pin in _pins(key, figures, columns)]
    if not pins:
        raise DataError("No moments are expected. Give some, as in {'theta': {'mean': 0.6}}.")
    level = error_rate / Budget(error_rate, len(pins)).entries
    return [_compare(columns[pin[0]], *pin, level) for pin in pins]


def _columns(source: Any, names: set[str]) -> dict[str, Floats]:
    """The draws (chain, draw) of each cell of these variables, by label."""
    given = source.log_weights if isinstance(source, Draws) else None
    runs = load_runs(
        source.values if isinstance(source, Draws) else source,
        lambda name: "derived" if split_label(name)[0] in names or names_weights(name) else None,
    )
    parts: dict[str, list[Floats]] = {}
    for run in runs:
        for name in sorted(names - {variable.name for variable in run.variables}):
            options = dict.fromkeys(split_label(label)[0] for label in run.names)
            raise DataError(f"There is no '{name}' in {run.origin}. {suggestion(name, options)}")
        for variable in (v for v in run.variables if v.name in names):
            values = as_numbers(variable.values, variable.name, run.origin)
            for cell, key in enumerate(variable.keys):
                label = f"{variable.name}[{key}]" if variable.axes else variable.name
                parts.setdefault(label, []).extend(values[..., cell])
    if not parts:
        return {}
    require_equal_lengths(
        "the draws", [len(chain) for chains in parts.values() for chain in chains]
    )
    if len(set(map(len, parts.values()))) > 1:
        raise DataError("The files do not hold the same entries. Give the files of one run.")
    columns = {label: np.array(chains) for label, chains in parts.items()}
    require_chains_first(columns.values(), runs[0].origin)
    log_weights = read_log_weights(runs, lambda name: None if name in names else name, given)
    draws = distinct_chains(Draws(columns, log_weights=log_weights))
    return copies_together(equally_weighted(draws), columns).values


def _pins(
    key: str, figures: Mapping[str, Any], columns: Mapping[str, Floats]
) -> Iterator[tuple[str, str, float, float]]:
    """The label, moment, value and tolerance of each figure expected under one key."""
    labels = [x for x in columns if tight(x) == tight(key) or split_label(x)[0] == key]
    if not labels:
        raise DataError(f"There is no '{key}' in the draws. {suggestion(key, columns)}")
    if not isinstance(figures, Mapping) or not figures.keys() & set(_MOMENTS):
        raise DataError(f"Give {key} a `mean`, an `sd` or both, as in {{'mean': 0.6}}.")
    values = {"tolerance": np.zeros(len(labels))}
    for name, figure in figures.items():
        if name not in _KEYS:
            raise DataError(f"'{name}' cannot be expected of {key}. {suggestion(name, _KEYS)}")
        try:
            values[name] = np.broadcast_to(np.asarray_chkfinite(figure, float).ravel(), len(labels))
        except (TypeError, ValueError):
            raise DataError(
                f"The {name} of {key} must be a number, or one for each of {listing(labels)}."
            ) from None
    for cell, label in enumerate(labels):
        for moment in _MOMENTS:
            if moment in values:
                yield label, moment, float(values[moment][cell]), float(values["tolerance"][cell])


def _compare(
    chains: Floats, label: str, moment: str, expected: float, tolerance: float, level: float
) -> MomentRow:
    summary = Diagnostics(chains)
    mean, sd = summary.mean, summary.sd
    sampled = mean if moment == "mean" else sd

    def undecided(reason: str) -> MomentRow:
        nan = math.nan
        return MomentRow(label, moment, expected, sampled, nan, nan, Verdict.INCONCLUSIVE, reason)

    if not np.isfinite(chains).all():
        return undecided(f"Some draws of {label} are not finite.")
    if chains.shape[1] < 2 * FEWEST_DRAWS:
        return undecided(f"The chains of {label} are too short.")
    if not np.ptp(chains, axis=1).all():
        return undecided(f"A chain of {label} never moves.")

    standard = (chains[None] - mean) / sd
    series = standard if moment == "mean" else standard**2
    found = estimate(series, series.var())
    reach = float(-stdtrit(found.freedom[0], level / 2) * found.error[0])
    # An sd that is too small by chance has too small an error as well: take the larger scale.
    allowed = tolerance + (reach * sd if moment == "mean" else reach * max(sd, expected) / 2)
    ess = float(min(found.ess[0], summary.ess_bulk))
    verdict, reason = Verdict.AGREE, ""
    if mixing := poor_mixing(label, ess, chains):
        verdict, reason = Verdict.INCONCLUSIVE, mixing.sentence
    elif abs(sampled - expected) > allowed:
        direction = "high" if sampled > expected else "low"
        verdict = Verdict.DISAGREE
        reason = f"The {moment} of {label} is too {direction} by {abs(sampled - expected):.2g}."
    return MomentRow(label, moment, expected, sampled, allowed, ess, verdict, reason)
