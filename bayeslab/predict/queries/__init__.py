"""The distribution of one column in new rows, given whichever other cells they hold."""

from bayeslab.predict.queries.predictor import Predictor

__all__ = ["Predictor"]
