"""Predictions of one column in new rows, and simulated rows.

A `Forecast` reads the rows and returns `Predictions`. It asks `inference` for the target's
distribution given a row's other cells, which combines each observation's own from `predictives`.
"""

from bayeslab.predict.forecast import (
    Forecast,
    default_target,
    predict_by_each_method,
    resolve_target,
)
from bayeslab.predict.predictions import Explanation, Predictions, prediction_frame
from bayeslab.predict.predictives import METHODS, Method
from bayeslab.predict.simulation import given_columns, predictive_rows, simulate, simulated

__all__ = [
    "METHODS",
    "Explanation",
    "Forecast",
    "Method",
    "Predictions",
    "default_target",
    "given_columns",
    "predict_by_each_method",
    "prediction_frame",
    "predictive_rows",
    "resolve_target",
    "simulate",
    "simulated",
]
