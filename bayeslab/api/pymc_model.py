"""A user's own PyMC model, with the methods that a spec's model has."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from bayeslab.api.posterior import Posterior, Result
from bayeslab.api.unjudged import Unjudged, UnsolvedWritten
from bayeslab.common.errors import UnsolvableError
from bayeslab.common.settings import DEFAULT_PRECISION, DEFAULT_SEED, Accuracy
from bayeslab.report.expanded import expanded_text
from bayeslab.report.terminal import written_text
from bayeslab.workflow.written import accumulated_reading, fit_written, written_model

if TYPE_CHECKING:
    from bayeslab.backend.written import WrittenModel


@dataclass(frozen=True, eq=False, repr=False)
class PyMCModel:
    """A `pm.Model` with the data that it held when `from_pymc` was called."""

    written: "WrittenModel"

    @property
    def title(self) -> str:
        return self.written.title

    def fit(self, *, precision: float | None = None, seed: int | None = None) -> Posterior:
        """Return the posterior. The parameters are those of `Model.fit`."""
        accuracy = Accuracy(
            DEFAULT_PRECISION if precision is None else precision,
            DEFAULT_SEED if seed is None else seed,
        )
        return fit_written(Posterior, self.written, accuracy)

    def check(
        self, draws: Any = None, *, precision: float | None = None, **options: Any
    ) -> Result | Unjudged:
        """Return `fit().check(draws, **options)`, or with no reference just the diagnostics."""
        return attempt_written(self, precision).check(draws, **options)

    def show(self) -> str:
        """Return the spec that the model is read as, or else a list of its variables."""
        reading = accumulated_reading(self.written)
        return expanded_text(reading.plan()) if reading else written_text(self.written)

    def __repr__(self) -> str:
        return "\n".join([self.title, *(f"  {line}" for line, _ in self.written.equations())])


def attempt_written(model: PyMCModel, precision: float | None) -> Posterior | UnsolvedWritten:
    """Return the posterior or, where none can be trusted, what can still be sampled."""
    try:
        return model.fit(precision=precision)
    except UnsolvableError as error:
        return UnsolvedWritten(model.written, str(error))


def from_pymc(model: Any) -> PyMCModel:
    """Return a `pm.Model` as a model to `fit`, `check` or `show`. It is copied, and never changed.

    >>> from_pymc(model.to_pymc({"x": [1, 0]})).title
    'PyMC model'
    """
    return PyMCModel(written_model(model))


def check(model: Any, draws: Any = None, **options: Any) -> Result | Unjudged:
    """Return the verdict on whether draws follow the posterior of a `pm.Model`.

    Parameters
    ----------
    draws
        Such as the result of `pm.sample`. By default the model is sampled as it is written.
    options
        `precision`, and those of `Posterior.check`.

    >>> check(model.to_pymc({"x": [1, 1, 0, 1]}), result.draws).verdict == "agree"
    True
    """
    return from_pymc(model).check(draws, **options)
