"""What each data row adds to the statistics of its kernel."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import special

from bayeslab.common.arrays import Floats
from bayeslab.statistics.forms import Form

LOG_ROOT_TWO_PI = 0.5 * np.log(2 * np.pi)
_LOG_FACTORIALS = special.gammaln(np.arange(4096) + 1)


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
    name = form.observation.likelihood.name
    match form.kernel:
        case "trials":
            return _trials(name, observed[0], inputs)
        case "events":
            return _events(name, observed[0], inputs)
        case "normal":
            return _normal(name, observed[0], inputs["multiple"], regressors)
        case "vector":
            return Contributions(constant=-len(observed) * LOG_ROOT_TWO_PI, columns=tuple(observed))
        case "bound":
            return Contributions(maximum=observed[0])
        case "tally" if name == "Multinomial":
            orders = _log_factorial(inputs["n"]) - sum(map(_log_factorial, observed))
            return Contributions(constant=orders)
    return Contributions()


def _log_factorial(k: Any) -> Any:
    """Looking a small count up is ten times as fast as working it out."""
    if np.max(k, initial=0) < len(_LOG_FACTORIALS):
        return _LOG_FACTORIALS[np.asarray(k, np.intp)]
    return special.gammaln(k + 1)


def _log_choose(n: Any, k: Floats) -> Any:
    if np.max(n, initial=0) < len(_LOG_FACTORIALS) and np.all((k <= n) & (np.floor(n) == n)):
        return _log_factorial(n) - _log_factorial(k) - _log_factorial(n - k)
    return -np.log1p(n) - special.betaln(k + 1, n - k + 1)


def _trials(name: str, y: Floats, inputs: Mapping[str, Any]) -> Contributions:
    n = inputs.get("n", 1.0)
    successes, failures = y, n - y
    constant: Floats | float = 0.0
    match name:
        case "Binomial":
            constant = _log_choose(n, y)
        case "Geometric":
            successes, failures = n, y - 1
        case "NegativeBinomial":
            successes, failures, constant = n, y, -np.log(y + n) - special.betaln(n, y + 1)
    return Contributions({"successes": successes, "failures": failures}, constant)


def _events(name: str, y: Floats, inputs: Mapping[str, Any]) -> Contributions:
    multiple = inputs["multiple"]
    exposure: Floats | float
    match name:
        case "Poisson":
            events, exposure, constant = y, 1.0, -_log_factorial(y)
        case "Exponential":
            events, exposure, constant = 1 - inputs["censored"], y, 0.0
        case _:
            events, exposure = inputs["alpha"], y
            constant = (events - 1) * np.log(y) - special.gammaln(events)
    sums = {"events": events, "exposure": exposure * multiple}
    if np.ndim(multiple) or multiple != 1:
        constant = constant + special.xlogy(events, multiple)
    return Contributions(sums, constant)


def _normal(name: str, y: Floats, multiple: Any, regressors: list[Floats]) -> Contributions:
    constant = -LOG_ROOT_TWO_PI - np.log(multiple)
    if name == "LogNormal":
        y = np.log(y)
        constant = constant - y
    elif name == "LogitNormal":
        y, constant = special.logit(y), constant - np.log(y) - np.log1p(-y)
    return Contributions(constant=constant, columns=(*regressors, y), precision=multiple**-2)
