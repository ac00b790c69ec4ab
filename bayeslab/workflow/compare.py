"""Bayes factors and leave-one-out scores of models of the same data."""

import functools
import hashlib
import itertools
import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from bayeslab.common.arrays import Array
from bayeslab.common.errors import BayeslabError, DataError, SpecError, listing
from bayeslab.data import FLAG_SPELLINGS, Chunk
from bayeslab.distributions.definition import Hurdle
from bayeslab.model.pointwise import is_observed
from bayeslab.model.statistics.collection import complete_chunks
from bayeslab.model.statistics.lineage import are_same
from bayeslab.workflow.evaluation.leave_one_out import fitted_rows, leave_one_out, standard_error
from bayeslab.workflow.results import Fit

_FLAGS = {label: float(value) for pair in FLAG_SPELLINGS for value, label in enumerate(pair)}


@dataclass(frozen=True)
class Evidence:
    model: str
    log_evidence: float
    log_bayes_factor: float
    bayes_factor: float
    """Against the best model, so 1 or less."""
    probability: float
    """If the models were equally probable before the data."""
    log_evidence_mcse: float | None
    """None if no part of the evidence was sampled."""


def compare_evidence(fits: Sequence[tuple[str, Fit]]) -> list[Evidence]:
    for name, fit in fits:
        try:
            fit.spec.require_normalised_prior("evidence to compare")
        except SpecError as error:
            raise SpecError(
                f"{error} Or compare leave-one-out scores, with --loo or loo=True."
            ) from None
        if scaled := [p.scaled_to for p in fit.plan.parameters if p.scaled_to]:
            raise SpecError(
                f"{name}: the default priors of {listing(scaled)} were scaled to the data, so its "
                "evidence uses the data twice. State them under `priors` in naive_bayes."
            )
    _require_same_data(fits)
    evidences = np.array([fit.log_evidence for _, fit in fits], float)
    gaps, shares = (evidences - evidences.max()).tolist(), special.softmax(evidences).tolist()
    return [
        Evidence(name, evidence, gap, math.exp(gap), share, fit.log_evidence_mcse)
        for (name, fit), evidence, gap, share in zip(
            fits, evidences.tolist(), gaps, shares, strict=True
        )
    ]


@dataclass(frozen=True)
class Standing:
    """A model's leave-one-out score beside the best."""

    model: str
    elpd: float
    se: float
    elpd_diff: float
    """Less that of the best model, so 0 or below."""
    dse: float | None
    """The standard error of the difference; None if the two models' rows cannot be paired."""
    mcse: float
    refits: int


def compare_leave_one_out(fits: Sequence[tuple[str, Fit]]) -> list[Standing]:
    _require_same_data(fits)
    (first_name, first), *others = fits
    for name, fit in others:
        if _point_masses(fit) != _point_masses(first):
            raise DataError(
                f"{first_name} and {name} cannot be compared: where one gives a value a "
                "probability, the other gives it a density. Make both likelihoods discrete or "
                "both continuous."
            )
    scores = []
    for name, fit in fits:
        try:
            scores.append(leave_one_out(fit))
        except BayeslabError as error:
            raise type(error)(f"{name}: {error}") from None
    best, best_fit = max(
        zip(scores, (fit for _, fit in fits), strict=True), key=lambda s: s[0].elpd
    )
    return [
        Standing(
            name,
            own.elpd,
            own.se,
            own.elpd - best.elpd,
            standard_error(own.pointwise - best.pointwise, own.counts)
            if _are_paired(fit, best_fit)
            else None,
            own.mcse,
            own.refits,
        )
        for (name, fit), own in zip(fits, scores, strict=True)
    ]


def _point_masses(fit: Fit) -> dict[str, float]:
    """Return how many values of each observed column have a probability, and not a density."""
    rows, counts = fitted_rows(fit)
    found: dict[str, float] = {}
    for observation in fit.spec.observations:
        likelihood = observation.likelihood
        is_mass = np.full(rows.size, likelihood.definition.support.whole)
        if isinstance(likelihood.sufficient, Hurdle):
            is_mass |= rows.numbers[observation.key] == 0
        total = float(counts @ (is_mass & is_observed(observation, rows)))
        found |= dict.fromkeys(map(str.casefold, observation.columns), total)
    return found


def _are_paired(one: Fit, other: Fit) -> bool:
    """Return whether two fits of the same data hold its rows in one order, with the same counts."""
    shared = sorted(_read(one).keys() & _read(other).keys())

    def cells(fit: Fit) -> Array:
        (rows, counts), names = fitted_rows(fit), _read(fit)
        is_scored = np.any([is_observed(o, rows) for o in fit.spec.observations], 0) & (counts > 0)
        hashes = (_cell_hashes(rows, names[column]) for column in shared)
        return np.array([counts.astype(np.uint64), *hashes])[:, is_scored]

    return np.array_equal(cells(one), cells(other))


def _require_same_data(fits: Sequence[tuple[str, Fit]]) -> None:
    if len(fits) < 2:
        raise BayeslabError("give two or more models to compare.")
    checksums = functools.cache(_checksums)
    for (name, one), (other_name, other) in itertools.combinations(fits, 2):
        if cause := _difference(one, other, checksums):
            is_made = any(_observed(f).keys() & f.spec.preparation.columns for f in (one, other))
            raise DataError(
                f"{name} and {other_name} {cause}. "
                "Only models of the same rows and columns can be compared."
                + " To keep the scale of y, write `y: LogNormal` for `log(y): Normal`."
                * is_made
            )


type _Columns = tuple[str, ...]


def _difference(
    one: Fit,
    other: Fit,
    checksums: Callable[[Fit, _Columns], tuple[dict[str, int], int]],
) -> str | None:
    """Return how the data of two posteriors differ, in the columns that both of them read."""
    observed, other_observed = _observed(one), _observed(other)
    if lone := [c for c in observed | other_observed if (c in observed) != (c in other_observed)]:
        return f"observe different data: only one of them observes {listing(lone)}"
    if one.accumulated.sources is None or other.accumulated.sources is None:
        if are_same(one.spec, one.accumulated.statistics, other.spec, other.accumulated.statistics):
            return None
        return (
            "have different statistics, and a saved posterior no longer has its rows to show that "
            "the data are the same. Fit both again"
        )
    if not observed:
        return None
    if _censored(one) != _censored(other):
        return "observe different data: they do not censor the same rows"
    shared = tuple(sorted(_read(one).keys() & _read(other).keys()))
    each, other_each = checksums(one, shared)[0], checksums(other, shared)[0]
    differing = [column for column in shared if each[column] != other_each[column]]
    # The label "0,5" and the number 0.5 may be one cell, so such a predictor proves nothing.
    labels = [
        {column.casefold() for column in p.accumulated.reducer.request.labels} for p in (one, other)
    ]
    unclear = (labels[0] ^ labels[1]).intersection(differing).difference(observed)
    if differing := [column for column in differing if column not in unclear]:
        return f"observe different data: their values or rows differ in {listing(differing)}"
    shared = tuple(column for column in shared if column not in unclear)
    if checksums(one, shared)[1] != checksums(other, shared)[1]:
        return f"observe different data: the values of {listing(shared)} are paired differently"
    return None


def _censored(fit: Fit) -> dict[str, int]:
    """Return a checksum of the censored values of each column that has any."""
    reducer, totals = fit.accumulated.reducer, Counter[str]()
    given = {o.key: o.likelihood.arguments for o in fit.spec.observations}
    flags = {column: own["censored"] for column, own in given.items() if "censored" in own}
    for source in fit.accumulated.sources or () if flags else ():
        for chunk in complete_chunks(reducer, source):
            for column, flag in flags.items():
                is_censored = fit.plan.rows(chunk)(flag) != 0
                counts = _whole(reducer.counts(chunk) * is_censored * np.ones(chunk.size))
                totals[column.casefold()] += int(_cell_hashes(chunk, column) @ counts)
    return {column: total % 2**64 for column, total in totals.items() if total}


def _whole(counts: Array) -> Array:
    """Return counts, which may be fractions, as integers in proportion."""
    return np.round(counts * 2**20).astype(np.uint64)


def _observed(fit: Fit) -> dict[str, str]:
    """Return the observed columns, by their names in lower case."""
    return {c.casefold(): c for each in fit.spec.observations for c in each.columns}


def _read(fit: Fit) -> dict[str, str]:
    """Return the observed columns and those that they depend on, by their names in lower case."""
    # Two models may well make different predictors under one name.
    made = fit.spec.preparation.columns
    needed = (c for each in fit.spec.observations for c in each.needs if c not in made)
    return {c.casefold(): c for c in needed} | _observed(fit)


def _checksums(fit: Fit, columns: _Columns) -> tuple[dict[str, int], int]:
    """Return a checksum of each column, and one of whole rows, whatever their order and counts."""
    accumulated, names = fit.accumulated, _read(fit)
    totals = np.zeros(len(columns) + 1, np.uint64)
    for source in accumulated.sources or ():
        for chunk in complete_chunks(accumulated.reducer, source):
            cells = {column: _cell_hashes(chunk, names[column]) for column in columns}
            has_value = np.any([cells[column] != 0 for column in _observed(fit)], axis=0)
            counts = _whole(accumulated.reducer.counts(chunk) * has_value)
            rows = functools.reduce(lambda row, cell: _splitmix(row) + cell, cells.values())
            totals += np.array([hashes @ counts for hashes in (*cells.values(), _splitmix(rows))])
    return dict(zip(columns, totals.tolist(), strict=False)), int(totals[-1])


def _cell_hashes(chunk: Chunk, column: str) -> Array:
    """Return a 64-bit hash of each cell, and 0 for a missing one: shape (rows,)."""
    if words := chunk.texts.get(column):
        hashes = np.zeros(chunk.size, np.uint64)
        each = _hashes(_as_numbers(words.names))[words.codes]
        np.add.at(hashes, words.rows, each * _whole(words.counts))
        return hashes
    if column in chunk.numbers:
        return _hashes(chunk.numbers[column])
    labels = chunk.labels[column]
    return np.asarray(_hashes(_as_numbers(labels.names))[labels.codes])


def _hashes(values: Array) -> Array:
    return np.where(np.isnan(values), np.uint64(0), _splitmix((values + 0.0).view(np.uint64)))


def _as_numbers(labels: tuple[str, ...]) -> Array:
    """Return a number for each label: its own if it has one, so that a die may meet a Binomial.

    A last NaN is what the code of a missing cell picks.
    """

    def number(label: str) -> float:
        try:
            return float(_FLAGS.get(label.casefold(), label))
        except ValueError:
            return float(int.from_bytes(hashlib.sha256(label.casefold().encode()).digest()[:6]))

    return np.array([*map(number, labels), np.nan])


def _splitmix(bits: Array) -> Array:
    """Return a hash of each 64-bit value: SplitMix64 (Steele, Lea and Flood, 2014)."""
    bits = bits + np.uint64(0x9E3779B97F4A7C15)
    for shift, multiplier in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(multiplier)
    return np.asarray(bits ^ (bits >> np.uint64(31)))
