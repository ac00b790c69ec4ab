"""A model with no reference posterior, and the result of sampling it all the same."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bayeslab.api.posterior import Posterior
from bayeslab.common.errors import LimitError, UnsolvableError
from bayeslab.common.netcdf import write_draws
from bayeslab.common.quantities import select
from bayeslab.common.settings import Settings
from bayeslab.model.plan import Plan
from bayeslab.reference.solution import Solution, solve
from bayeslab.report import terminal
from bayeslab.report.analysis.digests import run_digest
from bayeslab.workflow.accumulation import Accumulated
from bayeslab.workflow.diagnosis import Diagnosis
from bayeslab.workflow.results import selected_labels

if TYPE_CHECKING:
    import pandas as pd
    from xarray import DataTree

    from bayeslab.backend.written import WrittenModel

_DRAWS = 1000


@dataclass(frozen=True, eq=False, repr=False)
class Unjudged(Diagnosis):
    """Draws and their diagnostics, as `Model.check` returns them where it has no reference."""

    @cached_property
    def draws(self) -> "DataTree":
        """The draws, derived quantities included, as ArviZ holds them."""
        from bayeslab.agreement import to_datatree

        return to_datatree(self.chains, self.quantities)

    def summary(
        self, interval: float = 0.95, *, only: Sequence[str] | None = None
    ) -> "pd.DataFrame":
        """Return a row for each entry: the mean, sd, quantiles and diagnostics of its draws."""
        import pandas as pd

        labels = self.entries if only is None else selected_labels(self.quantities, only)
        rows = {label: self.figures(label, interval) for label in labels if label in self.entries}
        return pd.DataFrame.from_dict(rows, orient="index")

    def save_draws(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the draws, as `Result.save_draws` does."""
        write_draws(self.draws, self.run, path, overwrite=overwrite)

    def report(
        self,
        path: str | os.PathLike[str],
        *,
        interval: float = 0.95,
        with_data: bool = False,
        overwrite: bool = False,
    ) -> Path:
        """Write a page and return its path, as `Result.report` does."""
        from bayeslab.report.pages.blocks import View
        from bayeslab.report.pages.writing import write_report

        return write_report(self, Path(path), View(interval, with_data), overwrite=overwrite)

    def _repr_html_(self) -> str:
        from bayeslab.report.pages.notebook import diagnosis_html

        return diagnosis_html(self)

    def __repr__(self) -> str:
        return terminal.result_text(self, whole="summary()")


@dataclass(frozen=True)
class Unsolved:
    """A sound model with its data, and the reason why it has no reference."""

    accumulated: Accumulated
    plan: Plan
    reason: str

    def check(self, draws: Any = None, *, log_weights: Any = None, **options: Any) -> Unjudged:
        """Return the diagnosis of these draws or else our own. See `Posterior.check`."""
        from bayeslab.agreement import with_derived
        from bayeslab.backend.environment import isolated
        from bayeslab.workflow.check import chosen_sampler, given_draws

        plan, settings, sampler, run = self.plan, Settings(**options), None, None
        # With no components, it still knows the quantities and how to derive them.
        model = Solution(plan, (), self.accumulated.accuracy)
        select(model.quantities, settings.only)  # A wrong name is reported before the sampling.
        if not (chains := given_draws(model.quantities, settings, draws, log_weights)):
            with isolated():
                sampler, sample = chosen_sampler(plan, settings, self.accumulated.rows)
                chains = sample(_DRAWS, 0)
            run = run_digest(plan, settings.seed, settings.sampler)
        title, chains = plan.spec.document.title, with_derived(model, chains)
        return Unjudged(
            title,
            model.quantities,
            chains,
            self.reason,
            settings,
            sampler,
            plan.spec,
            run,
            accumulated=self.accumulated,
        )


@dataclass(frozen=True)
class UnsolvedWritten:
    """A user's own PyMC model, and the reason why it has no reference."""

    written: "WrittenModel"
    reason: str

    def check(self, draws: Any = None, *, log_weights: Any = None, **options: Any) -> Unjudged:
        """Return the same as `Unsolved.check`."""
        from bayeslab.backend.environment import isolated
        from bayeslab.workflow.check import given_draws, written_sampler

        written, settings, sampler = self.written, Settings(**options), None
        select(quantities := written.quantities, settings.only)
        if not (chains := given_draws(quantities, settings, draws, log_weights, written)):
            with isolated():
                sampler, sample = written_sampler(written, quantities, settings)
                chains = sample(_DRAWS, 0)
        return Unjudged(
            written.title, quantities, chains, self.reason, settings, sampler, written=written
        )


def attempt(accumulated: Accumulated) -> Posterior | Unsolved:
    """Return the posterior or, where none can be trusted, what can still be sampled."""
    plan = accumulated.plan()
    try:
        posterior = Posterior(accumulated, solve(plan, accumulated.accuracy))
        posterior.methods  # noqa: B018 (derived quantities are solved on first use)
    except (UnsolvableError, LimitError) as error:
        return Unsolved(accumulated, plan, str(error))
    return posterior
