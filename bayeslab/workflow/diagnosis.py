"""What can be said of draws when there is no reference to judge them by."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from bayeslab.common.arrays import Floats
from bayeslab.common.quantities import Quantity, select
from bayeslab.common.settings import Settings
from bayeslab.reference.summary import interval_levels
from bayeslab.spec.records import Spec
from bayeslab.workflow.accumulation import Accumulated
from bayeslab.workflow.pins import Miss

if TYPE_CHECKING:
    from bayeslab.agreement import Draws, Verdict
    from bayeslab.agreement.diagnostics import Diagnostics
    from bayeslab.backend.written import WrittenModel

DIAGNOSTICS = ("mcse", "ess_bulk", "ess_tail", "r_hat")
_LARGEST_R_HAT = 1.01


@dataclass(frozen=True, eq=False, repr=False)
class Diagnosis:
    """Draws of some quantities, with ArviZ's diagnostics. The verdict is always inconclusive."""

    title: str
    quantities: Sequence[Quantity]
    chains: "Draws"
    """With the derived quantities."""
    reason: str
    """Why there is no reference."""
    settings: Settings
    sampler: str | None
    """The name of what made the draws, or None if they came from elsewhere."""
    spec: Spec | None = None
    run: str | None = None
    """A digest of all that decides the draws, if they are our own."""
    written: "WrittenModel | None" = None
    accumulated: Accumulated | None = None

    @property
    def is_foreign(self) -> bool:
        return self.sampler is None

    @property
    def verdict(self) -> "Verdict":
        """Equal to "inconclusive"."""
        from bayeslab.agreement import Verdict

        return Verdict.INCONCLUSIVE

    @property
    def misses(self) -> list[Miss]:
        """Empty, since pins hold for a reference."""
        return []

    @property
    def skips_pins(self) -> bool:
        return bool(self.spec and self.spec.document.fields.expect)

    @property
    def sentence(self) -> str:
        """The verdict in plain words, with any sign that the draws are wrong."""
        sentences = ["There is no reference to judge the draws by, so they may be wrong."]
        worst = max(self.entries, key=self._r_hat, default=None)
        if worst and (r_hat := self._r_hat(worst)) > _LARGEST_R_HAT:
            sentences.append(f"The chains have not mixed: {worst} has an R-hat of {r_hat:.3f}.")
        if count := self.chains.divergences:
            sentences.append(f"The sampler reported {count:,} divergence{'s' * (count != 1)}.")
        return " ".join(sentences)

    @cached_property
    def entries(self) -> dict[str, "Diagnostics"]:
        """The diagnostics of each entry that has draws, by label. A state must be visited."""
        from bayeslab.agreement import equally_weighted
        from bayeslab.agreement.diagnostics import Diagnostics

        chosen, weights = select(self.quantities, self.settings.only or None), self.chains.weights
        even, entries = equally_weighted(self.chains), {}
        for quantity in self.quantities:
            for position, column, state in _drawn_entries(quantity, even):
                if chosen[quantity.name][position]:
                    series = _series(even, quantity, column, state)
                    weighted = None
                    if weights is not None:
                        given = _series(self.chains, quantity, column, state)
                        weighted = given[weights > 0], weights[weights > 0]
                    entries[quantity.labels[position]] = Diagnostics(series, weighted=weighted)
        return entries

    @cached_property
    def worst_first(self) -> list[str]:
        """The labels of `entries`, from the largest R-hat down, with those of states last."""
        states = {label for each in self.quantities if each.states for label in each.labels}
        return sorted(self.entries, key=lambda label: (label in states, -self._r_hat(label)))

    def _r_hat(self, label: str) -> float:
        return float(np.nan_to_num(self.entries[label].r_hat, posinf=np.inf))

    def figures(self, label: str, interval: float) -> dict[str, float]:
        """Return the mean, sd, median, interval and diagnostics of an entry's draws."""
        entry = self.entries[label]
        quantiles = np.quantile(entry.draws, interval_levels(interval), method="inverted_cdf")
        return (
            {"mean": entry.mean, "sd": entry.sd}
            | dict(zip(("median", "lower", "upper"), quantiles.tolist(), strict=True))
            | {name: getattr(entry, name) for name in DIAGNOSTICS}
        )


def _drawn_entries(quantity: Quantity, draws: "Draws") -> Iterator[tuple[int, int, int | None]]:
    """Yield the position of each entry with draws, its column in them, and its state if any."""
    for column, cell in enumerate(draws.cells_of(quantity.name).tolist()):
        if quantity.states is None:
            yield cell, column, None
        else:
            count, values = len(quantity.states), draws.flat(quantity.name)[..., column]
            for state in np.intersect1d(values, np.arange(count)).astype(int).tolist():
                yield cell * count + state, column, state


def _series(draws: "Draws", quantity: Quantity, column: int, state: int | None) -> Floats:
    """Return the draws of a cell, or the indicator of one of its states: (chain, draw)."""
    values = draws.flat(quantity.name)[..., column]
    return np.asarray(values if state is None else values == state, dtype=float)
