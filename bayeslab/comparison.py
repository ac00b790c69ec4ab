"""Bayes factors between models of the same data."""

import hashlib
import math
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import special

from bayeslab.common.arrays import Array
from bayeslab.common.errors import BayeslabError, DataError, listing
from bayeslab.data import Chunk
from bayeslab.model import Model, load
from bayeslab.posterior import Posterior
from bayeslab.statistics.collection import complete_chunks

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Standing:
    model: str
    log_evidence: float
    log_bayes_factor: float
    bayes_factor: float
    """Against the best model, so 1 or less."""
    probability: float
    """If the models were equally probable before the data."""


type Candidate = Model | Posterior | str | os.PathLike[str]


def compare(
    models: Sequence[Candidate] | Mapping[str, Candidate], data: Any = None
) -> "pd.DataFrame":
    """The evidence, Bayes factor and probability of each model, in the order given.

    Each is a model or the path of a spec, which is fitted to `data`, or else a posterior.
    """
    import pandas as pd

    given = models.values() if isinstance(models, Mapping) else models
    posteriors = [_fitted(each, data) for each in given]
    names = list(models) if isinstance(models, Mapping) else [each.title for each in posteriors]
    if len(set(names)) < len(names):
        names = [f"{name} ({place})" for place, name in enumerate(names, 1)]
    return pd.DataFrame(standings(list(zip(names, posteriors, strict=True)))).set_index("model")


def _fitted(candidate: Candidate, data: Any) -> Posterior:
    if not isinstance(candidate, Posterior):
        return (candidate if isinstance(candidate, Model) else load(candidate)).fit(data)
    if data is not None:
        raise BayeslabError("a posterior already has its data. Give models, or leave out the data.")
    return candidate


def standings(posteriors: Sequence[tuple[str, Posterior]]) -> list[Standing]:
    if len(posteriors) < 2:
        raise BayeslabError("give two or more models to compare.")
    (first_name, first), *others = [(name, _observed(posterior)) for name, posterior in posteriors]
    for name, observed in others:
        if observed != first:
            differing = [
                column for column in first | observed if first.get(column) != observed.get(column)
            ]
            cause = (
                "their values or rows differ in"
                if observed.keys() == first.keys()
                else "only one of them observes"
            )
            raise DataError(
                f"{first_name} and {name} observe different data: {cause} {listing(differing)}. "
                "Evidence compares only models of the same rows and columns."
            )
    evidences = np.array([posterior.log_evidence for _, posterior in posteriors])
    gaps, shares = (evidences - evidences.max()).tolist(), special.softmax(evidences).tolist()
    return [
        Standing(name, posterior.log_evidence, gap, math.exp(gap), share)
        for (name, posterior), gap, share in zip(posteriors, gaps, shares, strict=True)
    ]


def _observed(posterior: Posterior) -> dict[str, int]:
    """A checksum of each observed column, whatever the order of the rows and their counts."""
    learnt, totals = posterior.learnt, Counter[str]()
    if learnt.sources is None:
        raise BayeslabError("a saved posterior no longer has its rows, so it cannot be compared.")
    columns = [column for each in posterior.plan.spec.observations for column in each.columns]
    for source in learnt.sources:
        for chunk in complete_chunks(learnt.reducer, source):
            counts = np.broadcast_to(learnt.reducer.counts(chunk), chunk.size)
            for column in columns:
                totals[column] += _checksum(*_cells(chunk, column, counts))
    return {column.casefold(): totals[column] % 2**64 for column in columns}


def _cells(chunk: Chunk, column: str, counts: Array) -> tuple[Array, Array]:
    """A column's values as numbers, NaN where one is missing, and how often each counts."""
    if words := chunk.texts.get(column):
        return _as_numbers(words.names)[words.codes], words.counts * counts[words.rows]
    if column in chunk.numbers:
        return chunk.numbers[column], counts
    labels = chunk.labels[column]
    return _as_numbers(labels.names)[labels.codes], counts


def _checksum(values: Array, counts: Array) -> int:
    held = ~np.isnan(values)
    return int((_scrambled(values[held]) * np.round(counts[held] * 2**20).astype(np.uint64)).sum())


def _as_numbers(labels: tuple[str, ...]) -> Array:
    """A label that is a number as that number, so that a Categorical die may meet a Binomial.

    A last NaN is what the code of a missing cell picks.
    """

    def number(label: str) -> float:
        try:
            return float(label)
        except ValueError:
            return float(int.from_bytes(hashlib.sha256(label.casefold().encode()).digest()[:6]))

    return np.array([*map(number, labels), np.nan])


def _scrambled(values: Array) -> Array:
    """The finaliser of SplitMix64, so that no two sets of values share a sum but by chance."""
    bits = (values + 0.0).view(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    for shift, multiplier in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(multiplier)
    return np.asarray(bits ^ (bits >> np.uint64(31)))
