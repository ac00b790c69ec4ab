"""The MAP hypothesis as a two-part code."""

import math
from dataclasses import dataclass

import numpy as np

from bayeslab.api.posterior import Posterior
from bayeslab.common.arrays import Floats
from bayeslab.reference.solution import log_joint

_NUDGE = 1e-15


@dataclass(frozen=True)
class DescriptionLength:
    """In bits. Where a density stands for a probability, a length may be negative."""

    hypothesis: float
    data: float
    """Given the hypothesis."""


def bits(log_probability: float) -> float:
    return -log_probability / math.log(2) + 0.0


def description_length(posterior: Posterior) -> DescriptionLength | None:
    """None if there is no single MAP hypothesis, or its density cannot be told."""
    plan, estimate = posterior.plan, posterior.solution.estimate("map")
    if not all(np.isfinite(estimate[name]).all() for name in plan.spec.variables):
        return None
    before = plan.on(posterior.accumulated.reducer.nothing)

    def hypothesis_and_both(scale: float) -> Floats:
        point = {
            name: estimate[name][None].astype(np.intp)
            if v.discrete
            else scale * estimate[name][None]
            for name, v in plan.spec.variables.items()
        }
        return np.array([log_joint(each, point).item() for each in (before, plan)])

    prior, both = logs = hypothesis_and_both(1.0)
    # A hierarchy's mode can be a spike so sharp that its height is all rounding error.
    nudged = (hypothesis_and_both(1 + step) for step in (_NUDGE, -_NUDGE))
    if not np.isfinite(logs).all() or not any(np.allclose(logs, own, 1e-9, 1e-3) for own in nudged):
        return None
    return DescriptionLength(bits(float(prior)), bits(float(both - prior)))
