"""The probability of one state of an outcome, from numbers that run along a whole axis."""

import math
from typing import Any

import numpy as np
from scipy import special

from bayeslab.common.errors import SpecError
from bayeslab.spec.expression import Share

type Scope = Any
"""That of `spec.evaluation`, which imports this module."""
type Tensor = Any

_BEYOND = 1e30
"""Stands for the cut points at infinity, whose gradients would be NaN."""


@np.errstate(all="ignore")
def share(scope: Scope, node: Share) -> Tensor:
    """Return the probability of the outcome's state at each place of the scope."""
    return _softmax(scope, node) if node.link == "softmax" else _between_cuts(scope, node)


def _softmax(scope: Scope, node: Share) -> Tensor:
    zeros = scope.lift(np.zeros(len(scope.states_of(node.axis))))
    gaps = (
        scope.along((node.axis,))(node.operand)
        + zeros
        - (scope(node.operand) + zeros[0])[..., None]
    )
    top = gaps.max(-1)
    return scope.xp.exp(-top) / scope.xp.exp(gaps - top[..., None]).sum(-1)


def _between_cuts(scope: Scope, node: Share) -> Tensor:
    xp, outcome = scope.xp, node.outcome.name
    states, cuts = len(scope.states_of(outcome)), len(scope.states_of(node.axis))
    if cuts != states - 1:
        raise SpecError(
            f"{outcome} has {states} states, and so needs {states - 1} cut points, not {cuts}."
        )

    def cut(offset: int, beyond: float) -> Tensor:
        places = scope.codes[outcome].astype(np.intp) + offset
        inside = np.clip(places, 0, cuts - 1)
        value = scope.with_codes({node.axis: inside})(node.operand)
        return xp.where(scope.lift(places - inside) ** 2 > 0, beyond, value)

    low, high = cut(-1, -_BEYOND), cut(0, _BEYOND)
    functions = special if xp is np else xp
    if node.link == "logit":
        return -functions.expit(high) * functions.expit(-low) * xp.expm1(low - high)
    # The difference of the two lesser tails keeps its digits.
    sign = xp.where(low + high > 0, 1.0, -1.0)
    near, far = (functions.erfc(sign * end / math.sqrt(2)) for end in (low, high))
    return sign * (near - far) / 2
