"""Cross-validation of ML, MAP and Bayes side by side."""

from bayeslab.workflow.evaluation.scores import Calibration, Evaluation, Scores
from bayeslab.workflow.evaluation.validation import evaluate

__all__ = ["Calibration", "Evaluation", "Scores", "evaluate"]
