"""Draws against pinned moments, for a model that has no exact posterior."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import stdtrit

from bayeslab.agreement.diagnostics import FEWEST_DRAWS, Diagnostics
from bayeslab.agreement.draws import Draws, distinct_chains
from bayeslab.agreement.foreign.loading import load_runs
from bayeslab.agreement.foreign.matching import as_numbers
from bayeslab.agreement.foreign.reading import combine
from bayeslab.agreement.foreign.run import Run, require_equal_lengths, split_label
from bayeslab.agreement.foreign.weights import names_weights
from bayeslab.agreement.judgement import Verdict
from bayeslab.agreement.particles import copies_together, equally_weighted
from bayeslab.agreement.significance import bonferroni, estimate_mean, poor_mixing
from bayeslab.common.arrays import Floats, Values
from bayeslab.common.errors import DataError, listing, suggestion
from bayeslab.common.quantities import Quantity, UnknownLabelError, locate

_MOMENTS = ("mean", "sd")
_ERRORS = {"mean": "mcse", "sd": "mcse_sd"}
_KEYS = (*_MOMENTS, "tolerance", *_ERRORS.values())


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
    """Return a row for each expected moment. Right draws miss any at about `error_rate`.

    `draws` is whatever `read_draws` takes. `expected` maps a label, or a name, to its `mean`, its
    `sd`, and for their own error an absolute `tolerance` or the standard errors `mcse` and
    `mcse_sd`. Under a name, each may be an array.
    """
    quantities, columns = _read(draws, {split_label(key)[0] for key in expected})
    pins = [pin for key, figures in expected.items() for pin in _pins(key, figures, quantities)]
    if not pins:
        raise DataError("No moments are expected. Give some, as in {'theta': {'mean': 0.6}}.")
    level = bonferroni(error_rate, len(pins))
    return [_compare(columns[pin[0]], *pin, level) for pin in pins]


def _read(source: Any, names: set[str]) -> tuple[list[Quantity], Values]:
    """Return these variables as quantities, and the draws (chain, draw) of each entry by label."""
    given = source.log_weights if isinstance(source, Draws) else None
    runs = load_runs(
        source.values if isinstance(source, Draws) else source,
        lambda name: "derived" if split_label(name)[0] in names or names_weights(name) else None,
    )
    parts = [_columns(run, names) for run in runs]
    draws = combine(runs, parts, lambda name: None if name in names else name, given)
    quantities = [
        Quantity(v.name, coords=(tuple(v.keys),) if v.axes else ()) for v in runs[0].variables
    ]
    resampled = equally_weighted(distinct_chains(draws))
    return quantities, copies_together(resampled, draws.values).values


def _columns(run: Run, names: set[str]) -> Draws:
    for name in sorted(names - {variable.name for variable in run.variables}):
        options = dict.fromkeys(split_label(label)[0] for label in run.names)
        raise DataError(f"There is no '{name}' in {run.origin}. {suggestion(name, options)}")
    columns = {}
    for variable in (v for v in run.variables if v.name in names):
        require_equal_lengths(run.origin, [variable.values.size])
        for label, column in variable.columns.items():
            columns[label] = as_numbers(column, variable.name, run.origin)
    return Draws(columns)


def _pins(
    key: str, figures: Mapping[str, Any], quantities: Sequence[Quantity]
) -> Iterator[tuple[str, str, float, float, float]]:
    """Yield the label, moment, value, tolerance and standard error of each figure of one key."""
    try:
        quantity, position = locate(quantities, key)
    except UnknownLabelError:
        options = [label for quantity in quantities for label in quantity.labels]
        raise DataError(f"There is no '{key}' in the draws. {suggestion(key, options)}") from None
    labels = quantity.labels if position is None else [quantity.labels[position]]
    if not isinstance(figures, Mapping) or not figures.keys() & set(_MOMENTS):
        raise DataError(f"Give {key} a `mean`, an `sd` or both, as in {{'mean': 0.6}}.")
    values = {name: np.zeros(len(labels)) for name in _KEYS if name not in _MOMENTS}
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
                value, tolerance, error = (
                    float(values[name][cell]) for name in (moment, "tolerance", _ERRORS[moment])
                )
                yield label, moment, value, tolerance, error


def _compare(
    chains: Floats,
    label: str,
    moment: str,
    expected: float,
    tolerance: float,
    error: float,
    level: float,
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
    found = estimate_mean(series, series.var())
    # An sd that is too small by chance has too small an error as well: take the larger scale.
    own = found.error[0] * (sd if moment == "mean" else max(sd, expected) / 2)
    allowed = tolerance + float(-stdtrit(found.df[0], level / 2)) * math.hypot(own, error)
    ess = float(min(found.ess[0], summary.ess_bulk))
    verdict, reason = Verdict.AGREE, ""
    if mixing := poor_mixing(label, ess, chains):
        verdict, reason = Verdict.INCONCLUSIVE, mixing.sentence
    elif abs(sampled - expected) > allowed:
        direction = "high" if sampled > expected else "low"
        verdict = Verdict.DISAGREE
        reason = f"The {moment} of {label} is too {direction} by {abs(sampled - expected):.2g}."
    return MomentRow(label, moment, expected, sampled, allowed, ess, verdict, reason)
