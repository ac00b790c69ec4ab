"""Naive Bayes as a scikit-learn estimator."""

from importlib.util import find_spec

from bayeslab.common.errors import MissingExtraError

if find_spec("sklearn") is None:
    raise MissingExtraError("bayeslab.NaiveBayes", "scikit-learn")

from bayeslab.api.classifier.estimator import NaiveBayes

__all__ = ["NaiveBayes"]
