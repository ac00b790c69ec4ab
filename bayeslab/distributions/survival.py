"""Logs of upper tails that are too small for floating point."""

import numpy as np
from scipy import special

from bayeslab.common.arrays import Bools, Floats
from bayeslab.distributions.base import Distribution

# A double-exponential rule on (0, inf), for an integrand that falls about as exp(-t) does.
_STEP = 0.2
_GRID = np.arange(-3.6, 9, _STEP)[:, None]
_NODES = np.exp(_GRID - np.exp(-_GRID))
_LOG_WEIGHTS = np.log(_STEP * _NODES * (1 + np.exp(-_GRID)))
_SUBNORMAL_LOGS = (-746, -690)


def log_survival(distribution: Distribution, x: Floats) -> Floats:
    """Return the log probability above each x, however far out it is."""
    logs = np.array(distribution.logsf(x))
    low, high = _SUBNORMAL_LOGS
    is_lost = (logs == -np.inf) | ((low < logs) & (logs < high))
    logs[is_lost] = integrated_tail(distribution, x, is_lost)
    return logs


@np.errstate(all="ignore")
def integrated_tail(distribution: Distribution, x: Floats, chosen: Bools) -> Floats:
    """Return the log integral of a falling density from each chosen x: shape (count,)."""
    if not chosen.any():
        return np.zeros(0)
    own = distribution.select(lambda array: np.broadcast_to(array, chosen.shape)[chosen])
    x = np.broadcast_to(x, chosen.shape)[chosen]
    step = 1e-6 * np.abs(x - np.nan_to_num(own.mean(), posinf=0))
    length = step / (own.logpdf(x) - own.logpdf(x + step))
    logs = special.logsumexp(own.logpdf(x + length * _NODES) + _LOG_WEIGHTS, axis=0)
    return np.where(length > 0, logs + np.log(length), -np.inf)
