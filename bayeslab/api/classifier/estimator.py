"""The scikit-learn estimator."""

# ruff: noqa: N803 (scikit-learn calls the features X)

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from bayeslab.api.classifier import inputs
from bayeslab.api.classifier.fitted import Fitted
from bayeslab.api.classifier.layout import FeatureMatrix, Layout
from bayeslab.api.classifier.specification import spec_of
from bayeslab.common.arrays import Array, Floats
from bayeslab.common.errors import DataError
from bayeslab.predict import Method, prediction_frame
from bayeslab.predict.inference.elimination import normalised


class NaiveBayes(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Naive Bayes over mixed columns with missing cells, which keeps its whole posterior.

    Parameters
    ----------
    features : str or mapping, optional
        One kind for all columns, or kinds by column name or position: "categorical", "normal",
        "poisson" or "words". Unstated, numbers with more than two distinct values are normal, a
        sparse matrix is words, and all else is categorical. A "words" column of text is split
        into words; the numeric "words" columns are together the counts of one vocabulary.
    smoothing, class_smoothing : float, default 1
        The Dirichlet pseudo-count of each feature's table, and of the class table.
    class_prior : array of shape (classes,), or mapping by class, optional
        Fixes the class table.
    method : {"bayes", "map", "ml"}, default "bayes"
        Whether to average over the posterior, or to plug in an estimate.
    priors : mapping, optional
        Priors by column, as a spec writes them: ``{"mass": "NormalInverseGamma(4, 1, 2, 1)"}``.
    states : sequence or mapping, optional
        The labels of all columns, or of some by name or position. Any other label is an error.

    Attributes
    ----------
    classes_ : array of shape (classes,)
    kinds_ : dict
        The kind of each feature of the model.
    posterior_ : Posterior
        Leads to `summary`, `check` and the report.

    Examples
    --------
    >>> X = [["red", 1.0], ["red", 1.4], ["blue", 3.1], [None, 2.8]]
    >>> NaiveBayes().fit(X, ["a", "a", "b", "b"]).predict([["blue", None]]).tolist()
    ['b']
    """

    def __init__(
        self,
        *,
        features: str | Mapping[Any, str] | None = None,
        smoothing: float = 1,
        class_smoothing: float = 1,
        class_prior: ArrayLike | Mapping[Any, float] | None = None,
        method: Method = "bayes",
        priors: Mapping[Any, str] | None = None,
        states: Sequence[Any] | Mapping[Any, Sequence[Any]] | None = None,
    ) -> None:
        self.features = features
        self.smoothing = smoothing
        self.class_smoothing = class_smoothing
        self.class_prior = class_prior
        self.method = method
        self.priors = priors
        self.states = states

    def fit(self, X: FeatureMatrix, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn from these rows alone.

        Parameters
        ----------
        X : frame, array or sparse matrix of shape (rows, columns)
        y : array of shape (rows,)
        sample_weight : array of shape (rows,), optional
            How many times each row counts.

        Returns
        -------
        self

        Examples
        --------
        >>> NaiveBayes().fit([["u"], ["v"]], ["a", "b"]).kinds_
        {'x0': 'categorical'}
        """
        return self._learn(X, y, None, sample_weight, None)

    def partial_fit(
        self,
        X: FeatureMatrix,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Learn from more rows, unless they would have changed the inferred kind of a feature.

        Parameters
        ----------
        X : frame, array or sparse matrix of shape (rows, columns)
        y, sample_weight : as in `fit`
        classes : array, optional
            Every class, if the first call's `y` lacks some.

        Returns
        -------
        self

        Examples
        --------
        >>> model = NaiveBayes().partial_fit([["u"]], ["a"], classes=["a", "b"])
        >>> model.partial_fit([["v"]], ["b"]).posterior_.rows
        2
        """
        return self._learn(X, y, classes, sample_weight, getattr(self, "_fitted", None))

    def predict_log_proba(self, X: FeatureMatrix) -> Floats:
        """Return the log of `predict_proba(X)`, without underflow: shape (rows, classes)."""
        return np.ascontiguousarray(normalised(self._log_weights(X)).T)

    def predict_proba(self, X: FeatureMatrix) -> Floats:
        """Return the probability of each class, in the order of `classes_`.

        Parameters
        ----------
        X : frame, array or sparse matrix of shape (rows, columns)

        Returns
        -------
        array of shape (rows, classes)

        Examples
        --------
        >>> NaiveBayes().fit([["u"], ["v"]], ["a", "b"]).predict_proba([["u"]]).round(2)
        array([[0.67, 0.33]])
        """
        weights = self._log_weights(X)
        weights -= weights.max(0)
        np.exp(weights, out=weights)
        weights /= weights.sum(0)
        return np.ascontiguousarray(weights.T)

    def predict(self, X: FeatureMatrix) -> Array:
        """Return the most probable class of each row.

        Parameters
        ----------
        X : frame, array or sparse matrix of shape (rows, columns)

        Returns
        -------
        array of shape (rows,)

        Examples
        --------
        >>> NaiveBayes().fit([["u"], ["v"]], ["a", "b"]).predict([["v"]]).tolist()
        ['b']
        """
        winners = self._log_weights(X).argmax(0)
        return np.asarray(self.classes_[winners])

    def explain(self, X: FeatureMatrix, interval: float = 0.95) -> pd.DataFrame:
        """Return each row's probabilities with intervals, and each feature's weight of evidence.

        Parameters
        ----------
        X : frame, array or sparse matrix of shape (rows, columns)
        interval : float, default 0.95
            The mass of each credible interval.

        Returns
        -------
        DataFrame
            The columns of `bayeslab predict --explain`.

        Examples
        --------
        >>> model = NaiveBayes().fit([["u"], ["v"]], ["a", "b"])
        >>> model.explain([["u"]])["weight(x0)"].round(2).tolist()
        [0.69]
        """
        table = self._new_rows(X)
        forecast = self.posterior_.forecast(None, self.method)
        chunks = self._fitted.chunks(table, forecast)
        return prediction_frame(
            (forecast.predictions(c, interval, explain=True) for c in chunks), X
        )

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fitted")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def _new_rows(self, table: FeatureMatrix) -> FeatureMatrix:
        check_is_fitted(self)
        return inputs.checked_table(self, table, reset=False)

    def _log_weights(self, table: FeatureMatrix) -> Floats:
        table = self._new_rows(table)
        return self._fitted.log_weights(table, self.method)

    def _learn(
        self, table: FeatureMatrix, y: Any, stated: Any, weights: Any, earlier: Fitted | None
    ) -> Self:
        table = inputs.checked_table(self, table, reset=earlier is None)
        codes, found = inputs.coded_classes(y)
        classes: Array = self.classes_ if earlier else found
        if stated is not None:
            if earlier and not np.array_equal(np.unique(stated), classes):
                raise DataError("classes must be the same as in the first call of partial_fit.")
            classes = np.unique(stated)
        training = inputs.training(table, codes, found, classes, weights)
        if earlier:
            fitted = earlier.adding(training)
        else:
            layout = Layout.of(training.table, self.features, self.states)
            fitted = Fitted.of(layout, spec_of(self.get_params(), layout, classes, y), training)
        # An unknown method is refused now, and not at the first prediction.
        fitted.posterior.forecast(None, self.method)
        self._fitted: Fitted = fitted
        self.classes_: Array = classes
        self.kinds_ = dict(fitted.spec["naive_bayes"]["features"])
        self.posterior_ = fitted.posterior
        return self
