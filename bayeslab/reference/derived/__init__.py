"""The posterior of derived quantities."""

from bayeslab.reference.derived.evaluation import evaluate_derived
from bayeslab.reference.derived.marginal import derived_marginal

__all__ = ["derived_marginal", "evaluate_derived"]
