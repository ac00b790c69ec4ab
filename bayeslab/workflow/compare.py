"""Bayes factors between models of the same data."""

import functools
import hashlib
import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from bayeslab.common.arrays import Array
from bayeslab.common.errors import BayeslabError, DataError, SpecError, listing
from bayeslab.data import FLAG_SPELLINGS, Chunk
from bayeslab.model.statistics.collection import complete_chunks
from bayeslab.model.statistics.lineage import are_same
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
    if len(fits) < 2:
        raise BayeslabError("give two or more models to compare.")
    for name, fit in fits:
        fit.spec.require_normalised_prior("evidence to compare")
        if scaled := [p.scaled_to for p in fit.plan.parameters if p.scaled_to]:
            raise SpecError(
                f"{name}: the default priors of {listing(scaled)} were scaled to the data, so its "
                "evidence uses the data twice. State them under `priors` in naive_bayes."
            )
    checksums = functools.cache(_checksums)
    for (name, one), (other_name, other) in itertools.combinations(fits, 2):
        if cause := _difference(one, other, checksums):
            raise DataError(
                f"{name} and {other_name} {cause}. "
                "Evidence compares only models of the same rows and columns."
            )
    evidences = np.array([fit.log_evidence for _, fit in fits], float)
    gaps, shares = (evidences - evidences.max()).tolist(), special.softmax(evidences).tolist()
    return [
        Evidence(name, evidence, gap, math.exp(gap), share, fit.log_evidence_mcse)
        for (name, fit), evidence, gap, share in zip(
            fits, evidences.tolist(), gaps, shares, strict=True
        )
    ]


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
            is_observed = np.any([cells[column] != 0 for column in _observed(fit)], axis=0)
            counts = np.round(accumulated.reducer.counts(chunk) * is_observed * 2**20).astype(
                np.uint64
            )
            rows = functools.reduce(lambda row, cell: _splitmix(row) + cell, cells.values())
            totals += np.array([hashes @ counts for hashes in (*cells.values(), _splitmix(rows))])
    return dict(zip(columns, totals.tolist(), strict=False)), int(totals[-1])


def _cell_hashes(chunk: Chunk, column: str) -> Array:
    """Return a 64-bit hash of each cell, and 0 for a missing one: shape (rows,)."""
    if words := chunk.texts.get(column):
        hashes = np.zeros(chunk.size, np.uint64)
        each = _hashes(_as_numbers(words.names))[words.codes]
        np.add.at(hashes, words.rows, each * np.round(words.counts * 2**20).astype(np.uint64))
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
