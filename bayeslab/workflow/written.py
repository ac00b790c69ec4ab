"""The reference of a user's own PyMC model."""

import contextlib
import sys
from typing import TYPE_CHECKING, Any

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
    """Return whether something is a `pm.Model`, without importing PyMC."""
    return "pymc" in sys.modules and isinstance(candidate, sys.modules["pymc"].Model)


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

    if accumulated := accumulated_reading(written):
        accumulated = accumulated.with_accuracy(accuracy.precision, accuracy.seed)
        with contextlib.suppress(UnsolvableError, LimitError):
            fit = kind(accumulated, solve(accumulated.plan(), accuracy), written)
            fit.methods  # noqa: B018 (derived quantities are solved on first use)
            return fit
    try:
        with isolated():
            return kind(None, solve_opaque(densities(written), accuracy), written)
    except UnsolvableError as error:
        raise UnsolvableError(f"{written.title}: {error}") from None
