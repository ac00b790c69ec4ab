"""The log likelihood of each observation in a user's own PyMC model."""

import math

import numpy as np
import pymc as pm

from bayeslab.backend.written import WrittenModel
from bayeslab.common.arrays import Values
from bayeslab.common.errors import BayeslabError


def observed_size(written: WrittenModel) -> int:
    """Return how many numbers the model observes."""
    model = written.model
    data = (model.rvs_to_values[rv] for rv in model.observed_RVs)
    return sum(math.prod(each.shape.eval(mode="FAST_COMPILE")) for each in data)


def log_likelihoods(written: WrittenModel, values: Values) -> Values:
    """Return each observed variable's terms, given PyMC's own values: shape (batch, ...)."""
    if not written.model.observed_RVs:
        raise BayeslabError(f"{written.title} has no observed variable, so it has no rows.")
    model = pm.model.transform.conditioning.remove_value_transforms(written.model)
    terms = model.logp(model.observed_RVs, sum=False)
    at = model.compile_fn(terms, inputs=model.value_vars, on_unused_input="ignore", point_fn=False)
    batches = [values[value.name].astype(value.dtype) for value in model.value_vars]
    found = zip(*(at(*point) for point in zip(*batches, strict=True)), strict=True)
    return {rv.name: np.array(each) for rv, each in zip(model.observed_RVs, found, strict=True)}
