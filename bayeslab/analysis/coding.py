"""The MAP hypothesis as a two-part code."""

import math
from dataclasses import dataclass

import numpy as np

from bayeslab.exact.solution import log_joint
from bayeslab.posterior import Posterior


@dataclass(frozen=True)
class DescriptionLength:
    """In bits. Where a density stands for a probability, a length may be negative."""

    hypothesis: float
    data: float
    """Given the hypothesis."""


def bits(log_probability: float) -> float:
    return -log_probability / math.log(2) + 0.0


def description_length(posterior: Posterior) -> DescriptionLength | None:
    """None if there is no single MAP hypothesis of finite density."""
    plan, estimate = posterior.plan, posterior.solution.estimate("map")
    if not all(np.isfinite(estimate[name]).all() for name in plan.spec.variables):
        return None
    point = {
        name: estimate[name][None].astype(np.intp if variable.discrete else float)
        for name, variable in plan.spec.variables.items()
    }
    both = log_joint(plan, point).item()
    prior = log_joint(plan.on(posterior.learnt.reducer.nothing), point).item()
    if not math.isfinite(both - prior):
        return None
    return DescriptionLength(bits(prior), bits(both - prior))
