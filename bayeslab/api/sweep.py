"""The posteriors of a sweep, as users hold them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from bayeslab.api.posterior import Posterior
from bayeslab.report.terminal import sweep_text
from bayeslab.workflow.results import as_keys
from bayeslab.workflow.sweep import SweptFits, value_text

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Sweep(SweptFits[Posterior]):
    """The `posteriors` under some `values` of a constant, as `Model.sweep` returns them."""

    def summary(
        self, interval: float = 0.95, *, only: Sequence[str] | None = None
    ) -> "pd.DataFrame":
        """Return `Posterior.summary` of each fit, indexed by the value and then the entry."""
        import pandas as pd

        keys = [value_text(v) if isinstance(v, list | dict) else v for v in self.values]
        only = None if only is None else as_keys(only)
        tables = [posterior.summary(interval, only=only) for posterior in self.posteriors]
        return pd.concat(tables, keys=keys, names=[self.name, "entry"])

    def __repr__(self) -> str:
        return sweep_text(self, most=40, whole="summary()")
