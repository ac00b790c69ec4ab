"""The posterior of a model and the result of checking it, as users hold them.

Each adds the users' methods to a plain record. They share a module since each gives the other.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from bayeslab.api.marginal import Marginal
from bayeslab.common.errors import BayeslabError
from bayeslab.common.netcdf import write_draws
from bayeslab.common.quantities import locate
from bayeslab.common.settings import DEFAULT_ERROR_RATE, DEFAULT_SEED, Settings
from bayeslab.predict import Method, prediction_frame
from bayeslab.reference.summary import COLUMNS, summaries
from bayeslab.report import records, terminal
from bayeslab.report.analysis.digests import run_digest
from bayeslab.workflow import saving
from bayeslab.workflow.accumulation import Accumulated
from bayeslab.workflow.deriving import with_more_derived
from bayeslab.workflow.pins import ERROR_COLUMNS
from bayeslab.workflow.results import SAMPLED_COLUMNS, Check, Fit
from bayeslab.workflow.simulation import simulated_columns, solve_prior
from bayeslab.workflow.written import is_pymc_model

if TYPE_CHECKING:
    import pandas as pd
    from xarray import DataTree

    from bayeslab.backend.target import Target


@dataclass(frozen=True, eq=False, repr=False)
class Posterior(Fit):
    """The posterior of a model given its data, as `Model.fit` returns it. It is immutable."""

    def __getitem__(self, key: str) -> Marginal:
        """Return the marginal of a quantity, such as `theta`, or of an entry: `theta[A]`."""
        quantity, position = locate(self.reference.quantities, key)
        distribution = self.reference.marginal(quantity.name)
        if position is not None:
            return Marginal(key, distribution.take(np.array([position])))
        return Marginal(key, distribution, tuple(map(len, quantity.entry_coords)), quantity.states)

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def summary(
        self, interval: float = 0.95, *, only: Sequence[str] | None = None
    ) -> "pd.DataFrame":
        """Return a row for each entry: mean, sd, median, lower, upper, ml and map.

        Sampled figures add their errors: mcse, mcse_sd and mcse_quantile. With importance
        sampling, there is also the method that found each row.

        Parameters
        ----------
        interval
            The probability between `lower` and `upper`, which leave equal tails.
        only
            The names or labels to give, in this order. By default, all.

        >>> posterior.summary().loc["theta", ["mean", "ml"]].tolist()
        [0.625, 0.75]
        """
        import pandas as pd

        fit = self.showing(only)
        labels, tables = zip(*summaries(fit.reference, interval, fit.selected), strict=True)
        names = [*COLUMNS, *(name for name in ERROR_COLUMNS if any(name in t for t in tables))]
        columns = {
            name: np.concatenate([t.get(name, t["mean"] * np.nan) for t in tables])
            for name in names
        }
        if fit.errors_in_sds:
            columns["method"] = np.repeat([*fit.methods.values()], [*map(len, labels)])
        table = pd.DataFrame(columns, [label for own in labels for label in own])
        return table.loc[fit.selected] if fit.selected else table

    def derive(self, /, **expressions: str) -> "Posterior":
        """Return a new posterior with more derived quantities, each written as in a spec.

        >>> round(posterior.derive(low="theta < 0.5")["low"].mean(), 4)
        0.2266
        """
        return with_more_derived(self, expressions)

    def update(
        self, data: Any, *, scheduler: str | None = None, allow_repeats: bool = False
    ) -> "Posterior":
        """Return the posterior after more rows. The parameters are those of `Model.fit`.

        >>> posterior.update({"x": [0, 0]})["theta"].mean()
        0.5
        """
        if data is None:
            raise BayeslabError("update needs the new rows.")
        return Posterior.of(self.accumulated.adding(data, scheduler, allow_repeats=allow_repeats))

    def save(
        self, path: str | os.PathLike[str], *, overwrite: bool = False, with_data: bool = False
    ) -> None:
        """Write the spec and the statistics to `path`, for `load_posterior` to read.

        Parameters
        ----------
        overwrite
            Replace a file even if its content would be lost.
        with_data
            Allow a model whose statistics are its distinct rows.

        >>> posterior.save("coin.json")
        """
        saving.save(self.accumulated.saved, path, overwrite=overwrite, with_data=with_data)

    def predict(
        self,
        rows: Any = None,
        *,
        target: str | None = None,
        method: Method = "bayes",
        interval: float = 0.95,
        at_least: float | None = None,
        explain: bool = False,
    ) -> "pd.DataFrame":
        """Return a column's predictive distribution, with a row for each of `rows`.

        A categorical column gives the `prediction` and the probability of each state. A numeric
        one gives the mean, sd, median, lower and upper.

        Parameters
        ----------
        rows
            Data as `Model.fit` takes it. By default, one new row.
        target
            The column. By default the class, or the only observed column.
        method
            "bayes" averages over the posterior. "map" and "ml" plug in an estimate.
        interval
            The probability between `lower` and `upper`.
        at_least
            Add the probability of this value or more.
        explain
            For Naive Bayes, add intervals and each feature's weight of evidence.

        >>> len(posterior.predict())
        1
        """
        forecast = self.forecast(target, method)
        blocks = (
            forecast.predictions(chunk, interval, at_least, explain=explain)
            for chunk in forecast.chunks(rows)
        )
        return prediction_frame(blocks, rows)

    def sample(
        self,
        draws: int = 1000,
        *,
        seed: int | None = DEFAULT_SEED,
        chains: int = 1,
        log_likelihood: bool = False,
        log_prior: bool = False,
    ) -> "DataTree":
        """Return `chains` chains of `draws` independent draws, as an ArviZ DataTree.

        Parameters
        ----------
        log_likelihood
            Add that of each row, for `az.loo` and `az.compare`.
        log_prior
            Add that of each top-level parameter, for `az.psense`.

        >>> posterior.sample(100, chains=2).posterior["theta"].shape
        (2, 100)
        """
        from bayeslab.workflow.sampling import sample

        shape = chains, draws
        return sample(self, shape, seed, log_likelihood=log_likelihood, log_prior=log_prior)

    def simulate(
        self,
        n: int | None = None,
        *,
        on: Any = None,
        prior: bool = False,
        one_draw: bool = False,
        seed: int = DEFAULT_SEED,
    ) -> "pd.DataFrame":
        """Return new rows from the posterior predictive distribution.

        Parameters
        ----------
        n
            The number of rows. By default 100, or those of `on`.
        on
            Rows with the columns that the model takes as given. By default, the data's.
        prior
            Draw from the prior predictive distribution.
        one_draw
            Use one draw of the parameters for all the rows, as in one data set.

        >>> posterior.simulate(5).shape
        (5, 1)
        """
        import pandas as pd

        solution = solve_prior(self.accumulated) if prior else self.solution
        columns = simulated_columns(
            self.accumulated, solution, n, on=on, one_draw=one_draw, seed=seed
        )
        return pd.DataFrame(columns)

    def sequence(self) -> "pd.DataFrame":
        """Return each entry's mean and the next prediction, after each row of the data.

        >>> posterior.sequence()["theta"].round(2).tolist()
        [0.6, 0.67, 0.57, 0.62]
        """
        import pandas as pd

        rows = {step.row: records.sequence_row(step) for step in self.steps()}
        return pd.DataFrame.from_dict(rows, orient="index", dtype=float).rename_axis("row")

    def check(
        self,
        draws: Any = None,
        *,
        model: Any = None,
        seed: int = DEFAULT_SEED,
        sampler: str = "nutpie",
        parametrisation: str = "auto",
        error_rate: float = DEFAULT_ERROR_RATE,
        only: Sequence[str] | None = None,
        rename: Mapping[str, str] | None = None,
        log_weights: Any = None,
        count_from: int | None = None,
        tolerance: float | None = None,
    ) -> "Result":
        """Return the verdict on whether some draws follow this posterior.

        Parameters
        ----------
        draws
            A DataTree, `{name: array (chain, draw, ...)}`, or paths of netCDF or CSV files.
            By default the model is sampled.
        model
            A `pm.Model` to hold against the spec term by term, and then to sample as it is
            written. It may also be given in place of `draws`.
        sampler, parametrisation
            How it is sampled: the choices are those of `bayeslab check --help`.
        error_rate
            How often right draws may be found to disagree.
        only
            The names or labels to check. By default, all.
        rename, log_weights, count_from
            For `draws`: our name for each of theirs, a weight for each draw, and their number
            for a first state.
        tolerance
            For an approximation, the error to accept in each mean and sd, in posterior sds.

        >>> posterior.check(posterior.sample(chains=4)).verdict == "agree"
        True
        """
        from bayeslab.workflow.check import run_check

        settings = Settings(
            seed, sampler, parametrisation, error_rate, only, rename, count_from, tolerance
        )
        self.misses  # noqa: B018 (a faulty pin is reported before the time is spent)
        if is_pymc_model(draws):
            draws, model = None, draws
        outcome = run_check(self, settings, draws, log_weights, model)
        return Result(self, settings, *outcome, has_own_model=model is not None)

    def target(self) -> "Target":
        """Return PyMC's log density of the model and its gradient, for a sampler of your own.

        It has `dim`, `initial_point`, `logp_and_grad(x)` and `constrain(xs)`, whose result `check`
        takes. It knows nothing of this posterior.

        >>> posterior.target().constrain([[[0.0]]])["theta"].tolist()
        [[0.5]]
        """
        from bayeslab.workflow.targets import pymc_target, spec_target

        return pymc_target(self.written.model) if self.written else spec_target(self.accumulated)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle what `save` writes, and the pins. A solution holds closures, so is made anew."""
        pins = self.spec.document.pins() if self.is_pinnable else None
        accumulated = Accumulated.resumed(self.accumulated.saved.without_rows(pins))
        return Posterior.of, (replace(accumulated, is_own_data=self.is_pinnable),)

    def _repr_html_(self) -> str:
        from bayeslab.report.pages.notebook import posterior_html

        return posterior_html(self)

    def __repr__(self) -> str:
        return terminal.posterior_text(self, most=40, whole="summary()")


@dataclass(frozen=True, eq=False, repr=False)
class Result(Check):
    """A posterior beside draws, with the verdict on them, as `check` returns it."""

    fit: Posterior

    @property
    def posterior(self) -> Posterior:
        return self.fit

    @cached_property
    def draws(self) -> "DataTree":
        """The draws that were judged, derived quantities included, as ArviZ holds them."""
        from bayeslab.agreement import to_datatree, with_derived

        solution = self.fit.reference
        return to_datatree(with_derived(solution, self.chains), solution.quantities)

    def summary(
        self, interval: float = 0.95, *, only: Sequence[str] | None = None
    ) -> "pd.DataFrame":
        """Return `Posterior.summary` beside the sampled figures and each entry's verdict.

        >>> result.summary().loc["theta", "verdict"]
        'agree'
        """
        table = self.fit.summary(interval, only=only).rename(
            columns={name: f"exact_{name}" for name in ERROR_COLUMNS}
        )
        entries = [self.judgement.entries[label] for label in table.index]
        for name in SAMPLED_COLUMNS:
            table[f"sampled_{name}" if name in table else name] = [
                getattr(entry, name) for entry in entries
            ]
        return table.assign(verdict=[str(entry.verdict) for entry in entries])

    def save_draws(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the draws as ArviZ netCDF. Only the same draws are replaced, unless `overwrite`.

        >>> result.save_draws("coin.nc")
        """
        settings, run = self.settings, None
        if not (self.is_foreign or self.fit.written or self.has_own_model):
            run = run_digest(self.fit.plan, settings.seed, settings.sampler)
        write_draws(self.draws, run, path, overwrite=overwrite)

    def report(
        self,
        path: str | os.PathLike[str],
        *,
        interval: float = 0.95,
        with_data: bool = False,
        overwrite: bool = False,
    ) -> Path:
        """Write an HTML page, or Markdown if `path` ends in `.md`, and return its path.

        Parameters
        ----------
        interval
            The probability of the intervals shown.
        with_data
            Let the page show rows.
        overwrite
            Replace a file that is not an unedited page of bayeslab's.

        >>> result.report("coin.html").name
        'coin.html'
        """
        from bayeslab.report.pages.blocks import View
        from bayeslab.report.pages.writing import write_report

        return write_report(self, Path(path), View(interval, with_data), overwrite=overwrite)

    def _repr_html_(self) -> str:
        from bayeslab.report.pages.notebook import result_html

        return result_html(self)

    def __repr__(self) -> str:
        return terminal.result_text(self, whole="summary()")
