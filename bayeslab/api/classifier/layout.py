"""Which feature of the model each column of X is."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import _safe_indexing

from bayeslab.common.arrays import Array, Floats, Ints
from bayeslab.common.errors import DataError, SpecError, suggestion
from bayeslab.data import Matrix, Source, Words, open_source, profile
from bayeslab.model.statistics.survey import inferred_kinds, turned_normal
from bayeslab.spec.evaluation import States
from bayeslab.spec.schema import FEATURE_KINDS
from bayeslab.spec.shorthands import unused_name

_GLANCE_ROWS = 64
_IF_IDENTIFIER = "Drop it, or give the kind of '{}' in `features`."

type FeatureMatrix = Any
"""A two-dimensional array, a CSR matrix or a data frame."""


def is_frame(table: FeatureMatrix) -> bool:
    return hasattr(table, "columns")


def as_numbers(table: FeatureMatrix) -> Array | None:
    """The table as an array, if it is an array of numbers or a pandas frame of floats alone."""
    if isinstance(table, pd.DataFrame):
        return table.to_numpy() if set(table.dtypes) == {np.dtype(float)} else None
    return table if isinstance(table, np.ndarray) and table.dtype.kind in "biuf" else None


@dataclass(frozen=True)
class Layout:
    names: tuple[str, ...]
    """The name of each column of X."""
    kinds: Mapping[str, str]
    """The kind of each column that is a feature on its own."""
    counts: Ints
    """The positions of the columns of word counts, which together are one feature."""
    inferred: Sequence[str]
    """The columns whose kind was neither stated nor plain from the first rows."""
    empty: Sequence[str]
    """Those of them that have had no value yet."""

    @classmethod
    def of(cls, table: FeatureMatrix, features: Any, states: Any) -> "Layout":
        """Return the layout of X under the estimator's `features` and `states`."""
        names = _names(table)
        are_all_words = isinstance(features, str | None) and features in (None, "words")
        if sparse.issparse(table) and are_all_words and states is None:
            return cls(names, {}, np.arange(len(names)), [], [])
        kinds: dict[str, str] = by_name(features, names, "features")
        for kind in set(map(str, kinds.values())).difference(FEATURE_KINDS):
            raise SpecError(f"features: '{kind}' is not a kind. {suggestion(kind, FEATURE_KINDS)}")
        kinds = dict.fromkeys(by_name(states, names, "states"), "categorical") | kinds
        profiles = {}
        if sparse.issparse(table):
            kinds = {name: kind for name, kind in kinds.items() if kind != "words"}
        else:
            source = _source(table, names)
            kinds = _plainly_normal(table, names) | kinds
            profiles = profile(source, [name for name in names if name not in kinds])
            kinds |= inferred_kinds(profiles, "X", _IF_IDENTIFIER.format)
            counts = _numeric(table, source, [name for name in names if kinds[name] == "words"])
            kinds = {name: kind for name, kind in kinds.items() if name not in counts}
        # An empty column, as a fold may have, has no states. As a Normal it keeps its prior.
        empty = [name for name, found in profiles.items() if found.empty]
        own = {name: "normal" if name in empty else kinds[name] for name in names if name in kinds}
        is_count = np.fromiter((name not in own for name in names), bool)
        return cls(names, own, np.flatnonzero(is_count), list(profiles), empty)

    def after(self, table: FeatureMatrix) -> "Layout":
        """Return the layout after more rows, refusing labels in a column that began empty."""
        if not self.empty:
            return self
        profiles = profile(self.source(table), self.empty)
        for column, kind in inferred_kinds(profiles, "X", _IF_IDENTIFIER.format).items():
            if kind != "normal" and not profiles[column].empty:
                raise _changed_kind(column, "normal", kind)
        return replace(self, empty=[name for name in self.empty if profiles[name].empty])

    def require_same_kinds(self, table: FeatureMatrix, earlier: States, now: States) -> None:
        """Refuse rows whose labels, had they come first, would have made a feature Normal."""
        for column in turned_normal(self.inferred, earlier, now):
            # A column of a categorical type stays so, whatever its labels.
            if profile(self.source(table), [column])[column].numeric:
                raise _changed_kind(column, "categorical", "normal")

    @cached_property
    def positions(self) -> Mapping[str, int]:
        return {name: position for position, name in enumerate(self.names)}

    @cached_property
    def bag(self) -> str | None:
        """The name of the feature that the word counts make."""
        return unused_name("words", self.kinds) if len(self.counts) else None

    @cached_property
    def vocabulary(self) -> tuple[str, ...]:
        return tuple(self.names[at] for at in self.counts.tolist()) if self.kinds else self.names

    def source(self, table: FeatureMatrix) -> Source:
        """The columns that are features on their own."""
        if not sparse.issparse(table):
            return _source(table, self.names)
        dense = table[:, [self.positions[name] for name in self.kinds]].toarray()
        return _source(dense, tuple(self.kinds))

    def words(self, table: FeatureMatrix) -> Words:
        """The word counts, which are never made dense."""
        if self.kinds:
            table = _safe_indexing(table, self.counts, axis=1)
        counts = table if sparse.issparse(table) else sparse.csr_array(np.asarray(table, float))
        if not counts.has_canonical_format:
            counts = counts.copy()
            counts.sum_duplicates()
        amounts = counts.data.astype(float, copy=False)
        # Read as integers, negative numbers and NaN lie above infinity, so one pass finds all.
        if amounts.view(np.uint64).max(initial=0) >= np.float64(np.inf).view(np.uint64):
            amounts = self._without_gaps(counts, amounts)
        missing = np.zeros(counts.shape[0], bool)
        return Words(counts.indptr, counts.indices, amounts, self.vocabulary, missing)

    def _without_gaps(self, counts: FeatureMatrix, amounts: Floats) -> Floats:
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


def _names(table: FeatureMatrix) -> tuple[str, ...]:
    width = table.shape[1]
    if is_frame(table):
        return open_source(table).header(())[:width]
    return tuple([f"x{position}" for position in range(width)])


def _source(table: FeatureMatrix, names: tuple[str, ...]) -> Source:
    is_named_alike = is_frame(table) and _names(table) == names
    return open_source(table if is_named_alike else Matrix(np.asarray(table), names), "X")


def _plainly_normal(table: FeatureMatrix, names: tuple[str, ...]) -> dict[str, str]:
    """Return the columns whose first rows show that `inferred_kinds` would find them Normal.

    Profiling these too would make `fit` take 1.8 times as long.
    """
    if (head := as_numbers(_safe_indexing(table, slice(_GLANCE_ROWS)))) is None:
        return {}
    low, high = np.fmin.reduce(head), np.fmax.reduce(head)
    is_varied = np.any((low < head) & (head < high), axis=0)
    may_number_rows = np.all(head[1:] == head[:-1] + 1, axis=0)
    return dict.fromkeys(itertools.compress(names, is_varied & ~may_number_rows), "normal")


def _changed_kind(column: str, before: str, now: str) -> DataError:
    return DataError(
        f"X: the first rows made the feature '{column}' {before}, but with the new ones it would "
        f"be {now}. State its kind, as in features={{'{column}': '{now}'}}, and fit all the rows "
        "again."
    )


def _numeric(table: FeatureMatrix, source: Source, columns: list[str]) -> set[str]:
    if not columns or as_numbers(table) is not None:
        return set(columns)
    return {column for column, found in profile(source, columns).items() if found.numeric}
