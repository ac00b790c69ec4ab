"""Which feature of the model each column of X is."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import _safe_indexing

from bayeslab.common.arrays import Array, Floats, Ints
from bayeslab.common.errors import DataError, SpecError, suggestion
from bayeslab.data import Matrix, Source, Words, open_source, profile
from bayeslab.spec.schema import FEATURE_KINDS
from bayeslab.spec.shorthands import unused_name

_GLANCE_ROWS = 64

type Table = Any
"""A two-dimensional array, a CSR matrix or a data frame."""


def is_frame(table: Table) -> bool:
    return hasattr(table, "columns")


def as_numbers(table: Table) -> Array | None:
    """The table as an array, if it is an array of numbers or a pandas frame of floats alone."""
    if isinstance(table, pd.DataFrame):
        return table.to_numpy() if set(table.dtypes) == {np.dtype(float)} else None
    return table if isinstance(table, np.ndarray) and table.dtype.kind in "biuf" else None


@dataclass(frozen=True)
class Layout:
    names: tuple[str, ...]
    """Of the columns of X."""
    kinds: Mapping[str, str]
    """Of the columns that are features on their own."""
    counts: Ints
    """The positions of the columns of word counts, which together are one feature."""

    @classmethod
    def of(cls, table: Table, features: Any, states: Any) -> "Layout":
        """`features` and `states` are the estimator's."""
        names = _names(table)
        kinds: dict[str, str] = by_name(features, names, "features")
        for kind in set(map(str, kinds.values())).difference(FEATURE_KINDS):
            raise SpecError(f"features: '{kind}' is not a kind. {suggestion(kind, FEATURE_KINDS)}")
        kinds = dict.fromkeys(by_name(states, names, "states"), "categorical") | kinds
        if sparse.issparse(table):
            kinds = dict.fromkeys(names, "words") | kinds
            counts = {name for name, kind in kinds.items() if kind == "words"}
        else:
            source = _source(table, names)
            kinds = _plainly_normal(table, names) | kinds
            kinds |= _inferred(source, [name for name in names if name not in kinds])
            counts = _numeric(table, source, [name for name in names if kinds[name] == "words"])
        own = {name: kinds[name] for name in names if name not in counts}
        return cls(names, own, np.flatnonzero([name in counts for name in names]))

    @cached_property
    def positions(self) -> Mapping[str, int]:
        return {name: position for position, name in enumerate(self.names)}

    @cached_property
    def bag(self) -> str | None:
        """The name of the feature that the word counts make."""
        return unused_name("words", self.kinds) if len(self.counts) else None

    @cached_property
    def vocabulary(self) -> tuple[str, ...]:
        return tuple(self.names[position] for position in self.counts)

    def source(self, table: Table) -> Source:
        """The columns that are features on their own."""
        if not sparse.issparse(table):
            return _source(table, self.names)
        dense = table[:, [self.positions[name] for name in self.kinds]].toarray()
        return _source(dense, tuple(self.kinds))

    def words(self, table: Table) -> Words:
        """The word counts, which are never made dense."""
        if self.kinds:
            table = _safe_indexing(table, self.counts, axis=1)
        counts = table if sparse.issparse(table) else sparse.csr_array(np.asarray(table, float))
        if not counts.has_canonical_format:
            counts = counts.copy()
            counts.sum_duplicates()
        amounts = counts.data.astype(float, copy=False)
        if not 0 <= amounts.min(initial=0) <= amounts.max(initial=0) < np.inf:
            amounts = self._without_gaps(counts, amounts)
        missing = np.zeros(counts.shape[0], bool)
        return Words(counts.indptr, counts.indices, amounts, self.vocabulary, missing)

    def _without_gaps(self, counts: Table, amounts: Floats) -> Floats:
        for item in np.flatnonzero((amounts < 0) | np.isinf(amounts)):
            row = np.searchsorted(counts.indptr, item, side="right")
            raise DataError(
                f"X, row {row}, column '{self.vocabulary[counts.indices[item]]}': the count of a "
                f"word is {amounts[item]:g}, but must be finite and 0 or more. If the column holds "
                "no counts, give its kind in `features`."
            )
        return np.nan_to_num(amounts)


def by_name(setting: Any, names: tuple[str, ...], parameter: str) -> dict[str, Any]:
    """A setting for each column, from one for all or from a mapping by name or by position."""
    if not isinstance(setting, Mapping):
        return {} if setting is None else dict.fromkeys(names, setting)
    found, known = {}, set(names)
    for key, value in setting.items():
        name = str(key).strip()
        if name not in known and isinstance(key, int | np.integer) and 0 <= key < len(names):
            name = names[key]
        if name not in known:
            raise SpecError(f"{parameter}: X has no column '{name}'. {suggestion(name, names)}")
        found[name] = value
    return found


def _names(table: Table) -> tuple[str, ...]:
    width = table.shape[1]
    if is_frame(table):
        return open_source(table).header(())[:width]
    return tuple(f"x{position}" for position in range(width))


def _source(table: Table, names: tuple[str, ...]) -> Source:
    is_named_alike = is_frame(table) and _names(table) == names
    return open_source(table if is_named_alike else Matrix(np.asarray(table), names), "X")


def _plainly_normal(table: Table, names: tuple[str, ...]) -> dict[str, str]:
    """The columns of numbers whose first rows already show more than two values."""
    if (head := as_numbers(_safe_indexing(table, slice(_GLANCE_ROWS)))) is None:
        return {}
    low, high = np.fmin.reduce(head), np.fmax.reduce(head)
    is_varied = np.any((low < head) & (head < high), axis=0)
    return dict.fromkeys(itertools.compress(names, is_varied), "normal")


def _inferred(source: Source, columns: list[str]) -> dict[str, str]:
    kinds = {}
    for column, found in profile(source, columns).items():
        if found.identifier and not found.numeric:
            raise DataError(
                f"X: the column '{column}' looks like an identifier, since its cells all differ. "
                f"Drop it, or give its kind, as in features={{'{column}': 'words'}}."
            )
        # An empty column, as a fold may have, has no states. As a Normal it keeps its prior.
        is_normal = found.empty or (found.numeric and found.varied)
        kinds[column] = "normal" if is_normal else "categorical"
    return kinds


def _numeric(table: Table, source: Source, columns: list[str]) -> set[str]:
    if not columns or as_numbers(table) is not None:
        return set(columns)
    return {column for column, found in profile(source, columns).items() if found.numeric}
