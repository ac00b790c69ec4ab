"""The reference of a user's own PyMC model."""

import contextlib
import sys
from typing import TYPE_CHECKING, Any

import numpy as np

from bayeslab.backend.environment import isolated
from bayeslab.common.errors import LimitError, UnsolvableError
from bayeslab.common.settings import Accuracy
from bayeslab.reference.importance.opaque_solution import solve_opaque
from bayeslab.reference.solution import solve
from bayeslab.workflow.accumulation import Accumulated
from bayeslab.workflow.results import Fit

if TYPE_CHECKING:
    from bayeslab.backend.written import WrittenModel


def is_pymc_model(candidate: object) -> bool:
    """Return whether something is a model of PyMC or Bambi, without importing either."""
    loaded = (sys.modules[name] for name in ("pymc", "bambi") if name in sys.modules)
    return any(isinstance(candidate, module.Model) for module in loaded)


def written_model(model: Any, source: str | None = None) -> "WrittenModel":
    """Return a private copy of a `pm.Model`."""
    with isolated():
        from bayeslab.backend.written import WrittenModel

        return WrittenModel.of(model, source)


def accumulated_reading(written: "WrittenModel") -> Accumulated | None:
    """Return the spec that the model can be read as, with its data, or None."""
    from bayeslab.workflow.reading import spec_of

    reading = spec_of(written.model)
    return reading and Accumulated.of(*reading)


def fit_written[F: Fit](kind: type[F], written: "WrittenModel", accuracy: Accuracy) -> F:
    """Return the posterior by the model's reading as a spec, or else by its own log density."""
    from bayeslab.backend.written_density import densities

    if fit := _fit_as_spec(kind, written, accuracy):
        return fit
    try:
        with isolated():
            fit = kind(None, solve_opaque(densities(written), accuracy), written)
    except UnsolvableError as error:
        if fit := _fit_without_rows(kind, written, accuracy):
            return fit
        raise UnsolvableError(f"{written.title}: {error}") from None
    return fit if _is_whole(fit, accuracy) else _fit_without_rows(kind, written, accuracy) or fit


def _is_whole(fit: Fit, accuracy: Accuracy) -> bool:
    """Return whether every continuous parameter has an sd, and a mean to the precision asked."""
    return all(
        np.isfinite(fit.reference.marginal(q.name).std()).all()
        and fit.errors_in_sds.get(q.name, 0) <= accuracy.precision
        for q in fit.reference.quantities
        if not (q.derived or q.states)
    )


def _fit_without_rows[F: Fit](
    kind: type[F], written: "WrittenModel", accuracy: Accuracy
) -> F | None:
    # A spec has no derived quantity per row, but it can integrate group effects out.
    with isolated():
        smaller = written.without_rows()
    return None if smaller is written else _fit_as_spec(kind, smaller, accuracy)


def _fit_as_spec[F: Fit](kind: type[F], written: "WrittenModel", accuracy: Accuracy) -> F | None:
    if accumulated := accumulated_reading(written):
        accumulated = accumulated.with_accuracy(accuracy.precision, accuracy.seed)
        with contextlib.suppress(UnsolvableError, LimitError):
            fit = kind(accumulated, solve(accumulated.plan(), accuracy), written)
            fit.methods  # noqa: B018 (derived quantities are solved on first use)
            return fit
    return None
