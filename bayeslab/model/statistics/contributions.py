"""What each data row adds to the statistics of its kernel."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import special

from bayeslab.common.arrays import Floats
from bayeslab.distributions.definition import Events, Gaussian, Trials
from bayeslab.distributions.gammas import log_factorial
from bayeslab.distributions.ranges import COUNTS
from bayeslab.model.statistics.forms import Form

LOG_ROOT_TWO_PI = 0.5 * np.log(2 * np.pi)


@dataclass(frozen=True)
class Contributions:
    """Each field has a value a row, or one for all. The row's count is not yet applied."""

    sums: Mapping[str, Any] = field(default_factory=dict)
    constant: Any = 0.0
    columns: tuple[Floats, ...] = ()
    """Those whose moments are kept."""
    precision: Any = 1.0
    """The row's weight in the moments."""
    maximum: Floats | None = None


def contributions(
    form: Form, observed: list[Floats], inputs: Mapping[str, Any], regressors: list[Floats]
) -> Contributions:
    definition = form.observation.likelihood.definition
    match form.kernel, definition.sufficient:
        case "trials", Trials(counts):
            successes, failures, constant = counts(observed[0], inputs)
            return Contributions({"successes": successes, "failures": failures}, constant)
        case "events", Events(_, counts):
            (events, exposure, constant), multiple = counts(observed[0], inputs), inputs["multiple"]
            if np.ndim(multiple) or multiple != 1:
                constant = constant + special.xlogy(events, multiple)
            return Contributions({"events": events, "exposure": exposure * multiple}, constant)
        case "normal", Gaussian(transform):
            y, multiple = observed[0], inputs["multiple"]
            constant = -LOG_ROOT_TWO_PI - np.log(multiple)
            if any(transform.bounded):
                y = transform.unconstrain(y)
                constant = constant - transform.log_jacobian(y)
            return Contributions(
                constant=constant, columns=(*regressors, y), precision=multiple**-2
            )
        case "vector", _:
            return Contributions(constant=-len(observed) * LOG_ROOT_TWO_PI, columns=tuple(observed))
        case "bound", _:
            return Contributions(maximum=observed[0])
        case "tally", _ if definition.support is COUNTS:
            orders = log_factorial(inputs["n"]) - sum(map(log_factorial, observed))
            return Contributions(constant=orders)
    return Contributions()
