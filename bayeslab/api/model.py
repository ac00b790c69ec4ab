"""A model, as users hold it."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from bayeslab.api.posterior import Posterior
from bayeslab.common.settings import DEFAULT_SEED
from bayeslab.model.plan import Plan, make_plan
from bayeslab.spec.build import build_spec
from bayeslab.spec.document import read_document
from bayeslab.spec.records import Spec, Survey
from bayeslab.workflow import storage
from bayeslab.workflow.accumulation import Accumulated

if TYPE_CHECKING:
    import pymc as pm

    from bayeslab.api.result import Result
    from bayeslab.workflow.evaluation import Evaluation


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A validated spec.

    Wherever a method takes `data`, that is a pandas, Polars, Arrow or Dask frame, a dict of
    columns, a path or a glob; or nothing, for the spec's own data.
    """

    spec: Spec

    @property
    def title(self) -> str:
        return self.spec.document.title

    def fit(
        self,
        data: Any = None,
        *,
        scheduler: str | None = None,
        resume: str | os.PathLike[str] | None = None,
        allow_repeats: bool = False,
    ) -> Posterior:
        """The exact posterior; with no data anywhere, the prior.

        With the address of a Dask `scheduler`, files are read on its workers. With `resume`, the
        data is added to that of a saved posterior. `allow_repeats` counts a file that looks
        already counted.
        """
        if resume is None:
            return Posterior.of(
                Accumulated.of(self.spec, data, scheduler, allow_repeats=allow_repeats)
            )
        earlier = Accumulated.resumed(storage.load(resume), self.spec.document)
        return Posterior.of(earlier.adding(data, scheduler, allow_repeats=allow_repeats))

    def check(self, data: Any = None, **options: Any) -> "Result":
        """Fit, sample and judge. The options are those of `Posterior.check`, such as `seed`."""
        return self.fit(data).check(**options)

    def evaluate(
        self,
        data: Any = None,
        *,
        target: str | None = None,
        folds: int = 10,
        seed: int = DEFAULT_SEED,
    ) -> "Evaluation":
        """Cross-validated accuracy, log loss and confusion matrices under ML, MAP and Bayes."""
        from bayeslab.workflow.evaluation import evaluate

        return evaluate(self.fit(data), target=target, folds=folds, seed=seed)

    def to_pymc(self, data: Any = None) -> "pm.Model":
        """An ordinary PyMC model of the spec, whether or not it has an exact solution."""
        from bayeslab.backend.environment import reporting_cache_faults

        with reporting_cache_faults():
            from bayeslab.backend.plain import plain_model

        accumulated = Accumulated.of(self.spec, data)
        return plain_model(
            make_plan(accumulated.reducer, accumulated.statistics), accumulated.rows()
        )

    def plan(self, data: Any = None, *, allow_repeats: bool = False) -> Plan:
        """The spec with its states known, not yet solved."""
        accumulated = Accumulated.of(self.spec, data, allow_repeats=allow_repeats)
        return make_plan(accumulated.reducer, accumulated.statistics)

    def show(self, data: Any = None) -> str:
        """The expanded spec as YAML, with how each parameter is solved."""
        from bayeslab.report.expanded import expanded_text

        return expanded_text(self.plan(data))

    def _repr_html_(self) -> str:
        from bayeslab.report.pages import model_html

        return model_html(self)

    def __repr__(self) -> str:
        lines = [
            f"  {parameter.key} ~ {parameter.prior.text}" for parameter in self.spec.parameters
        ]
        lines += (
            f"  {observation.key} ~ {observation.likelihood.text}"
            for observation in self.spec.observations
        )
        return "\n".join([self.title, *lines])


def load(
    spec: str | os.PathLike[str] | Mapping[str, Any],
    *,
    constants: Mapping[str, object] | None = None,
) -> Model:
    """A model from a YAML file, or from a dict of the same shape. `constants` sets some anew."""
    return Model(build_spec(read_document(spec).with_constants(constants or {}), Survey()))


def load_posterior(path: str | os.PathLike[str]) -> Posterior:
    """A posterior that `Posterior.save` or `--save` wrote."""
    return Posterior.of(Accumulated.resumed(storage.load(path)))
