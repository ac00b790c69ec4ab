"""The MAP hypothesis as a two-part code."""

import math
from dataclasses import dataclass

import numpy as np

from bayeslab.common.arrays import Floats
from bayeslab.reference.solution import log_joint
from bayeslab.workflow.results import Fit

_NUDGE = 1e-15


@dataclass(frozen=True)
class DescriptionLength:
    """Code lengths in bits. Where a density stands for a probability, a length may be negative."""

    hypothesis: float
    data: float
    """Given the hypothesis."""


def bits(log_probability: float) -> float:
    return -log_probability / math.log(2) + 0.0


def description_length(fit: Fit) -> DescriptionLength | None:
    """Return the MAP's code lengths; None if it is not unique or its density is not reliable."""
    plan, estimate = fit.plan, fit.solution.estimate("map")
    if not all(np.isfinite(estimate[name]).all() for name in plan.spec.variables):
        return None
    before = plan.on(fit.accumulated.reducer.nothing)

    def hypothesis_and_both(scale: float) -> Floats:
        point = {
            name: estimate[name][None].astype(np.intp)
            if v.discrete
            else scale * estimate[name][None]
            for name, v in plan.spec.variables.items()
        }
        return np.array([log_joint(each, point).item() for each in (before, plan)])

    prior, both = logs = hypothesis_and_both(1.0)
    # A hierarchy's mode can be a spike so sharp that its density is all rounding error.
    nudged = (hypothesis_and_both(1 + step) for step in (_NUDGE, -_NUDGE))
    if not np.isfinite(logs).all() or not any(np.allclose(logs, own, 1e-9, 1e-3) for own in nudged):
        return None
    return DescriptionLength(bits(float(prior)), bits(float(both - prior)))
