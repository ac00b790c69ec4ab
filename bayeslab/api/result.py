"""An exact posterior beside draws, with the verdict on them."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from bayeslab.agreement import Draws, Judgement, Verdict, to_datatree, with_derived
from bayeslab.api.posterior import Posterior
from bayeslab.common.netcdf import write_draws
from bayeslab.common.settings import Settings
from bayeslab.workflow.pins import Miss

if TYPE_CHECKING:
    import pandas as pd
    from xarray import DataTree

SAMPLED_COLUMNS = ("mean", "sd", "mcse", "ess_bulk", "ess_tail", "r_hat")


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    posterior: Posterior
    settings: Settings
    judgement: Judgement
    chains: Draws
    sampler: str | None = None
    """The name of what made the draws, unless they came from elsewhere."""
    is_foreign: bool = False
    """Whether the draws came from elsewhere."""

    @property
    def verdict(self) -> Verdict:
        """Equal to "agree", "disagree" or "inconclusive"."""
        return self.judgement.verdict

    @property
    def sentence(self) -> str:
        """The verdict in plain words."""
        return self.judgement.sentence

    @property
    def misses(self) -> list[Miss]:
        return self.posterior.misses

    @cached_property
    def draws(self) -> "DataTree":
        """The draws that were judged, derived quantities included, as ArviZ holds them."""
        solution = self.posterior.solution
        return to_datatree(with_derived(solution, self.chains), solution.quantities)

    def summary(self, interval: float = 0.95) -> "pd.DataFrame":
        """The exact summary, beside the sampled figures and each entry's verdict."""
        table = self.posterior.summary(interval).rename(columns={"mcse": "exact_mcse"})
        entries = [self.judgement.entries[label] for label in table.index]
        for name in SAMPLED_COLUMNS:
            table[f"sampled_{name}" if name in table else name] = [
                getattr(entry, name) for entry in entries
            ]
        return table.assign(verdict=[str(entry.verdict) for entry in entries])

    def save_draws(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the draws as ArviZ netCDF. Only the same draws are replaced, unless `overwrite`."""
        from bayeslab.report.analysis.digests import run_digest

        run = run_digest(self.posterior, self.settings.seed, self.settings.sampler)
        write_draws(self.draws, None if self.is_foreign else run, path, overwrite=overwrite)

    def report(
        self,
        path: str | os.PathLike[str],
        *,
        interval: float = 0.95,
        with_data: bool = False,
        overwrite: bool = False,
    ) -> Path:
        """Write a self-contained HTML page, or Markdown if the path ends in `.md`.

        It shows rows only `with_data`, and replaces only a page of bayeslab's unless `overwrite`.
        """
        from bayeslab.report.pages import View, write_report

        return write_report(self, Path(path), View(interval, with_data), overwrite=overwrite)

    def _repr_html_(self) -> str:
        from bayeslab.report.pages import result_html

        return result_html(self)

    def __repr__(self) -> str:
        from bayeslab.report.terminal import result_text

        return result_text(self)
