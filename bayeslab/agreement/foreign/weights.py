"""Where sources keep the weights of their draws."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from bayeslab.agreement.foreign.matching import as_numbers
from bayeslab.agreement.foreign.run import LOG_WEIGHT, WEIGHT, Run
from bayeslab.common.arrays import Floats
from bayeslab.common.errors import DataError

_LOGS = (
    *(LOG_WEIGHT, "log_weight", "log_weights", "log.weight", "log.weights"),
    *("logweight", "logwt", "log_weight__", "log_importance_weight"),
)
_PLAIN = (WEIGHT, "weight__", "importance_weight", "importance_weights")
_AMBIGUOUS = dict.fromkeys(("weight", "weights"), WEIGHT) | dict.fromkeys(
    ("lw", "logw", "log_w"), LOG_WEIGHT
)


def names_weights(name: str) -> bool:
    return name.casefold() in (*_LOGS, *_PLAIN, *_AMBIGUOUS)


def read_log_weights(
    runs: Sequence[Run], extra: Callable[[str], str | None], given: Any = None
) -> Floats | None:
    """Return the log weights (chain, draw) of all the runs, or `None` if the draws have no weights.

    `extra` gives a variable's name after any renaming, or `None` if it is the model's.
    """
    own = [_own(run, extra, is_given=given is not None) for run in runs]
    found = [weights for weights in own if weights is not None]
    if given is not None:
        return _checked(_arranged(given, runs), "log_weights")
    if found and len(found) < len(runs):
        raise DataError("Only some of the files have weights. Give the files of one run.")
    return _checked(np.concatenate(found), runs[0].origin) if found else None


def _own(run: Run, extra: Callable[[str], str | None], *, is_given: bool) -> Floats | None:
    named = {(extra(v.name) or "").casefold(): v for v in run.variables if len(v.index) == 1}
    for name in (*_LOGS, *_PLAIN):
        if variable := named.get(name):
            if is_given:
                raise DataError(
                    f"{variable.name} weights {run.origin} already. Drop it or log_weights."
                )
            values = as_numbers(variable.values[..., 0], variable.name, run.origin)
            with np.errstate(all="ignore"):
                return values if name in _LOGS else np.log(values)
    for name in () if is_given else _AMBIGUOUS:
        if variable := named.get(name):
            raise DataError(
                f"In {run.origin}, {variable.name} is not in the model and may weight the draws. "
                f"If it does, add --rename {variable.name}={_AMBIGUOUS[name]}. If not, drop it."
            )
    return None


def _arranged(given: Any, runs: Sequence[Run]) -> Floats:
    """Return weights as (chain, draw). Flat ones follow the rows of a table."""
    if set(getattr(given, "dims", ())) == {"chain", "draw"}:
        given = given.transpose("chain", "draw")
    weights = as_numbers(np.asarray(given), "log_weights", "the call")
    rows: list[Any] = []
    for run in runs:
        shape = run.variables[0].values.shape[:2]
        own = np.arange(np.prod(shape)).reshape(shape) if run.rows is None else run.rows
        rows.append(own + sum(earlier.size for earlier in rows))
    order = np.concatenate(rows)
    if weights.shape not in (order.shape, (order.size,)):
        raise DataError(
            f"log_weights has shape {weights.shape}. "
            f"Give one for each draw: {order.shape} or ({order.size},)."
        )
    return weights[order] if weights.ndim == 1 else weights


def _checked(log_weights: Floats, origin: str) -> Floats:
    if not np.isfinite(log_weights.max()):
        raise DataError(
            f"In {origin}, a weight is missing, negative or infinite, or all are zero. "
            "Give each draw a finite log weight, or -inf to leave it out."
        )
    return log_weights
