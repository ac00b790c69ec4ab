"""Checks X, y and the weights as scikit-learn's conventions ask."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import _safe_indexing, check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from bayeslab.api.classifier.fitted import Training
from bayeslab.api.classifier.layout import FeatureMatrix, is_frame
from bayeslab.common.arrays import Array, Floats, Ints
from bayeslab.common.errors import DataError, listing
from bayeslab.data.cells import occurring, text_of


class CellTypeError(DataError, TypeError):
    """A cell of X holds several values."""


def checked_table(estimator: Any, table: Any, *, reset: bool) -> FeatureMatrix:
    """Return X validated. A frame is left as it is, so that each column keeps its type."""
    if not reset and _is_as_fitted(estimator, table):
        return table
    if is_frame(table) and 0 not in table.shape:
        return validate_data(estimator, table, reset=reset, skip_check_array=True)
    table = validate_data(
        estimator, table, reset=reset, dtype=None, accept_sparse="csr", ensure_all_finite=False
    )
    if table.dtype == object:
        for kind in set(map(type, table.flat)) & {dict, list, set, tuple}:
            raise CellTypeError(
                f"a cell of X is a {kind.__name__}, but each cell of this argument must be a "
                "string, a number or missing."
            )
    return table


def _is_as_fitted(estimator: Any, table: Any) -> bool:
    """Whether X is an array that needs no validation, which is most of the time of one row."""
    return (
        type(table) is np.ndarray
        and table.dtype.kind in "biuf"
        and table.shape[1:] == (estimator.n_features_in_,)
        and len(table) > 0
        and not hasattr(estimator, "feature_names_in_")
    )


def coded_classes(y: Any) -> tuple[Ints, Array]:
    """Each row's place among the distinct classes, and those in order."""
    if y is None:
        raise DataError("NaiveBayes requires y to be passed, but the target y is None.")
    y = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=None, input_name="y")
    codes, classes = pd.factorize(y, sort=True)
    if codes.min() < 0:
        raise DataError(f"y, row {codes.argmin() + 1}: the class is missing. Drop the row.")
    # Its verdict depends on the distinct values only, though it warns if few of them repeat.
    check_classification_targets(classes.repeat(2))
    return codes, classes


def training(
    table: FeatureMatrix, codes: Ints, found: Array, classes: Array, weights: Any
) -> Training:
    """Return the rows to learn from. `codes` index `found`, which must be among `classes`."""
    check_consistent_length(table, codes)
    if unknown := set(found.tolist()).difference(classes.tolist()):
        raise DataError(
            f"y has {listing(sorted(map(repr, unknown)))}, which the classes lack. Give all the "
            "classes in the first call of partial_fit."
        )
    if weights is not None:
        weights = _checked_weights(weights, len(codes))
        # A row of no weight is no row: it adds no label, and does not sway the choice of kinds.
        if len(kept := np.flatnonzero(weights)) < len(codes):
            table, codes, weights = _safe_indexing(table, kept), codes[kept], weights[kept]
    names = state_names(classes[np.searchsorted(classes, found)])
    return Training(table, occurring(codes, names), weights)


def state_names(classes: Array) -> list[str]:
    return [text_of(label) for label in classes.tolist()]


def _checked_weights(given: Any, rows: int) -> Floats:
    given = np.full(rows, given) if np.isscalar(given) else given
    weights: Floats = check_array(
        given, ensure_2d=False, dtype=float, ensure_non_negative=True, input_name="sample_weight"
    )
    if weights.shape != (rows,):
        raise DataError(f"sample_weight has the shape {weights.shape}, but X has {rows:,} rows.")
    if not weights.any():
        raise DataError("every sample_weight is zero. Give some row a weight.")
    return weights
