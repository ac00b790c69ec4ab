"""Predictions for a user's rows: reading them, new groups, and the figures to show."""

from bayeslab.predict.forecast import Forecast, predict_by_each_method
from bayeslab.predict.predictions import Explanation, Predictions
from bayeslab.predict.targets import default_target, resolve_target

__all__ = [
    "Explanation",
    "Forecast",
    "Predictions",
    "default_target",
    "predict_by_each_method",
    "resolve_target",
]
