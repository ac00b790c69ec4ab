"""A model as users hold it, and the functions that load and compare models."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from bayeslab.api.posterior import Posterior, Result
from bayeslab.api.sweep import Sweep
from bayeslab.api.unjudged import Unjudged, attempt
from bayeslab.common.errors import BayeslabError
from bayeslab.common.settings import DEFAULT_SEED
from bayeslab.model.chunked import require_samplable, require_scorable
from bayeslab.model.plan import Plan
from bayeslab.report.expanded import expanded_text
from bayeslab.report.leave_one_out import score_record, score_text
from bayeslab.report.terminal import evaluation_text
from bayeslab.spec.build import build_spec
from bayeslab.spec.document import located, read_document
from bayeslab.spec.records import Spec, Survey
from bayeslab.workflow import storage
from bayeslab.workflow.accumulation import Accumulated
from bayeslab.workflow.compare import compare_evidence, compare_leave_one_out
from bayeslab.workflow.evaluation.leave_one_out import LeaveOneOut
from bayeslab.workflow.evaluation.scores import CrossValidation
from bayeslab.workflow.evaluation.validation import score
from bayeslab.workflow.sweep import reusing, setting_text, swept_specs

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(CrossValidation):
    """The cross-validated scores of ML, MAP and Bayes, as `Model.evaluate` returns them."""

    def summary(self) -> "pd.DataFrame":
        """Return a row for each method: accuracy, log_loss and undecided."""
        import pandas as pd

        rows = [(s.accuracy, s.log_loss, s.undecided) for s in self.scores.values()]
        methods = pd.Index(list(self.scores), name="method")
        return pd.DataFrame(rows, methods, ["accuracy", "log_loss", "undecided"])

    def __repr__(self) -> str:
        return evaluation_text(self)


@dataclass(frozen=True, eq=False, repr=False)
class NumericEvaluation(LeaveOneOut):
    """The leave-one-out score of a numeric column, as `Model.evaluate` returns it."""

    def summary(self) -> "pd.DataFrame":
        """Return one row: rows, elpd, se, mcse and refits."""
        import pandas as pd

        return pd.DataFrame([score_record(self)]).set_index("target")

    def __repr__(self) -> str:
        return score_text(self)


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A validated spec, as `load` returns it. Each method takes `data` as `fit` does."""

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
        precision: float | None = None,
        seed: int | None = None,
    ) -> Posterior:
        """Return the posterior; with no data anywhere, the prior.

        Parameters
        ----------
        data
            A pandas, Polars, Arrow or Dask frame, a dict of columns, a path or a glob.
            By default, the spec's own.
        scheduler
            The address of a Dask scheduler, whose workers then read the files.
        resume
            The path of a saved posterior, to whose data this is added.
        allow_repeats
            Count a file even if it looks already counted.
        precision, seed
            Where it takes importance sampling, the error aimed at for every mean, in posterior
            sds, and the seed. By default those of `resume`, or else 0.003 and 1.

        >>> model.fit({"x": [1, 0, 0]}).rows
        3
        """
        found = self.accumulate(
            data, scheduler=scheduler, resume=resume, allow_repeats=allow_repeats
        )
        return Posterior.of(found.with_accuracy(precision, seed))

    def accumulate(
        self,
        data: Any = None,
        *,
        scheduler: str | None = None,
        resume: str | os.PathLike[str] | None = None,
        allow_repeats: bool = False,
    ) -> Accumulated:
        """Return the statistics that `fit` solves."""
        if resume is None:
            return Accumulated.of(self.spec, data, scheduler, allow_repeats=allow_repeats)
        earlier = Accumulated.resumed(storage.load(resume), self.spec.document)
        return earlier.adding(data, scheduler, allow_repeats=allow_repeats)

    def sweep(
        self,
        name: str,
        values: Iterable[object],
        data: Any = None,
        *,
        precision: float | None = None,
        seed: int | None = None,
        **reading: Any,
    ) -> Sweep:
        """Return a posterior for each value of the constant `name`.

        The other parameters are those of `fit`. The rows are read again only if the constant bears
        on their statistics.

        >>> spec = {"constants": {"a": 2}, "parameters": {"p": "Beta(a, 1)"}}
        >>> load(spec).sweep("a", [1, 3]).summary()["mean"].tolist()
        [0.5, 0.75]
        """
        accumulate, posteriors = reusing(lambda spec: Model(spec).accumulate(data, **reading)), []
        for spec in swept_specs(self.spec.document, name, values):
            with located(f"with {setting_text(spec, name)}"):
                posteriors.append(Posterior.of(accumulate(spec).with_accuracy(precision, seed)))
        return Sweep(name, posteriors)

    def check(
        self, data: Any = None, *, precision: float | None = None, **options: Any
    ) -> Result | Unjudged:
        """Return `fit(data).check(**options)`: by default, the verdict on our own sampler.

        Where no reference can be trusted, the result has just the draws and their diagnostics.

        >>> model.check({"x": [0] * 20}, draws=result.draws).verdict == "disagree"
        True
        """
        accumulated = Accumulated.of(self.spec, data).with_accuracy(precision)
        if options.get("draws") is None:
            require_samplable(accumulated.statistics)
        return attempt(accumulated).check(**options)

    def evaluate(
        self,
        data: Any = None,
        *,
        target: str | None = None,
        folds: int = 10,
        seed: int = DEFAULT_SEED,
        precision: float | None = None,
    ) -> Evaluation | NumericEvaluation:
        """Return the cross-validated accuracy, log loss and confusion under ML, MAP and Bayes.

        A numeric column gets its leave-one-out score instead: `elpd`, with `se` and `mcse`.

        Parameters
        ----------
        target
            The column to predict. By default the class, or the only observed column.
        folds, seed
            The number of folds, and the seed that assigns rows to them.
        precision
            As in `fit`.

        >>> model.evaluate({"x": [1, 1, 1, 0]}, folds=4).scores["bayes"].accuracy
        0.75
        """
        posterior = _fitted(self, data, precision, is_scored=True)
        found = score(posterior, target=target, folds=folds, seed=seed)
        return (NumericEvaluation if isinstance(found, LeaveOneOut) else Evaluation)(**vars(found))

    def to_pymc(self, data: Any = None) -> Any:
        """Return an ordinary `pm.Model` of the spec, whether or not it has a reference posterior.

        >>> model.to_pymc({"x": [1, 0]}).free_RVs
        [theta]
        """
        from bayeslab.backend.environment import reporting_cache_faults

        with reporting_cache_faults():
            from bayeslab.backend.plain import plain_model

        accumulated = Accumulated.of(self.spec, data, keeps_distinct_rows=False)
        return plain_model(accumulated.plan(), accumulated.rows())

    def plan(self, data: Any = None, *, allow_repeats: bool = False) -> Plan:
        """Return the spec with its states known, not yet solved."""
        return Accumulated.of(self.spec, data, allow_repeats=allow_repeats).plan()

    def show(self, data: Any = None) -> str:
        """Return the expanded spec as YAML, with how each parameter is solved.

        >>> "theta: Beta(2, 2)" in model.show()
        True
        """
        return expanded_text(self.plan(data))

    def _repr_html_(self) -> str:
        from bayeslab.report.pages.notebook import model_html

        return model_html(self.spec)

    def __repr__(self) -> str:
        priors = (f"  {each.key} ~ {each.prior.text}" for each in self.spec.parameters)
        likelihoods = (f"  {each.key} ~ {each.likelihood.text}" for each in self.spec.observations)
        return "\n".join([self.title, *priors, *likelihoods])


def load(
    spec: str | os.PathLike[str] | Mapping[str, Any],
    *,
    constants: Mapping[str, object] | None = None,
) -> Model:
    """Return the model that a spec describes.

    Parameters
    ----------
    spec
        The path of a YAML file, or a dict of the same shape.
    constants
        New values for some of the spec's constants.

    >>> spec = {"constants": {"a": 2}, "parameters": {"p": "Beta(a, 1)"}}
    >>> load(spec, constants={"a": 3}).fit()["p"].mean()
    0.75
    """
    return Model(build_spec(read_document(spec).with_constants(constants or {}), Survey()))


def load_posterior(path: str | os.PathLike[str]) -> Posterior:
    """Return the posterior that `Posterior.save` or `--save` wrote at `path`.

    >>> posterior.save("coin.json")
    >>> load_posterior("coin.json").rows
    4
    """
    return Posterior.of(Accumulated.resumed(storage.load(path)))


type Candidate = Model | Posterior | str | os.PathLike[str]


def compare(
    models: Sequence[Candidate] | Mapping[str, Candidate],
    data: Any = None,
    *,
    precision: float | None = None,
    loo: bool = False,
) -> "pd.DataFrame":
    """Return a row for each model, in order: its evidence, Bayes factor and probability.

    Parameters
    ----------
    models
        Models, paths of specs or posteriors, in a list or by name.
    data
        What the models and specs are fitted to. By default, their own.
    precision
        As in `Model.fit`. A sampled evidence has its error in the column log_evidence_mcse.
    loo
        Give leave-one-out scores instead, which need no evidence: elpd and its se, and the
        difference from the best, elpd_diff, with its dse.

    >>> flat = load({"parameters": {"p": "Beta(1, 1)"}, "observed": {"x": "Bernoulli(p)"}})
    >>> compare({"firm": model, "flat": flat}, {"x": [1, 1]})["bayes_factor"].round(2).tolist()
    [0.9, 1.0]
    """
    import pandas as pd

    given = models.values() if isinstance(models, Mapping) else models
    posteriors = [_fitted(each, data, precision, is_scored=loo) for each in given]
    names = list(models) if isinstance(models, Mapping) else [each.title for each in posteriors]
    if len(set(names)) < len(names):
        names = [f"{name} ({place})" for place, name in enumerate(names, 1)]
    fits = list(zip(names, posteriors, strict=True))
    table = pd.DataFrame(compare_leave_one_out(fits) if loo else compare_evidence(fits))
    return table.set_index("model").dropna(axis="columns", how="all")


def _fitted(
    candidate: Candidate, data: Any, precision: float | None, *, is_scored: bool
) -> Posterior:
    if not isinstance(candidate, Posterior):
        model = candidate if isinstance(candidate, Model) else load(candidate)
        accumulated = model.accumulate(data).with_accuracy(precision)
        if is_scored:
            require_scorable(accumulated.statistics)
        return Posterior.of(accumulated)
    if data is not None:
        raise BayeslabError("a posterior already has its data. Give models, or leave out the data.")
    return candidate
