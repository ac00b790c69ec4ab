"""One entry of a quantity: its distribution, its draws, and its place in the order of interest."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from bayeslab.agreement import Draws, Verdict, equally_weighted, with_derived
from bayeslab.common.arrays import Floats
from bayeslab.common.errors import BayeslabError
from bayeslab.common.quantities import Quantity, locate
from bayeslab.distributions.base import Distribution
from bayeslab.reference.summary import AnySolution, interval_levels
from bayeslab.report.analysis.memoising import memoised
from bayeslab.report.analysis.structure import probability_tables
from bayeslab.workflow.diagnosis import Diagnosis
from bayeslab.workflow.results import Check, Fit, fit_of


@dataclass(frozen=True)
class Entry:
    quantity: Quantity
    position: int

    @property
    def label(self) -> str:
        return self.quantity.labels[self.position]

    @property
    def cell(self) -> int:
        """The entries of a discrete parameter's states share one cell."""
        return self.position // len(self.quantity.states or "1")

    @property
    def cell_label(self) -> str:
        quantity = self.quantity
        places = np.unravel_index(self.cell, quantity.shape)
        states = [axis[place] for axis, place in zip(quantity.coords, places, strict=True)]
        return f"{quantity.title}[{', '.join(states)}]" if states else quantity.title

    def distribution(self, solution: AnySolution) -> Distribution:
        """Return the entry's marginal distribution, as a batch of one."""
        return solution.marginal(self.quantity.name).take(np.array([self.position]))

    def quantiles(self, solution: AnySolution, interval: float) -> list[float]:
        """Return the median, then the ends of the equal-tailed interval."""
        levels = interval_levels(interval)[:, None]
        return [float(x) for x in self.distribution(solution).ppf(levels).flat]

    def chances(self, solution: AnySolution) -> Floats:
        """Return the probability of each state of this discrete entry's cell: shape (states,)."""
        means = solution.marginal(self.quantity.name).mean()
        return np.asarray(means.reshape(-1, len(self.quantity.states or "1"))[self.cell])

    def draws(self, check: Check | Diagnosis) -> Floats:
        """Return the draws of this entry's cell: (chain, draw)."""
        draws, name = all_draws(check), self.quantity.name
        columns = np.flatnonzero(draws.cells_of(name) == self.cell)
        if not len(columns):
            raise BayeslabError(f"there are no draws of {self.cell_label}.")
        return np.asarray(draws.flat(name)[..., columns[0]], dtype=float)


@memoised
def all_draws(check: Check | Diagnosis) -> Draws:
    if isinstance(check, Diagnosis):
        return equally_weighted(check.chains)
    return equally_weighted(with_derived(check.fit.reference, check.chains))


def find_entry(source: Fit | Check | Diagnosis, label: str | None) -> Entry:
    """Return the entry with this label, or a quantity's first; by default the most telling."""
    if isinstance(source, Diagnosis):
        quantity, position = locate(source.quantities, label or source.worst_first[0])
        return Entry(quantity, position or 0)
    fit = fit_of(source)
    if label is None:
        worst = worst_first(source) if isinstance(source, Check) else []
        label = next(iter(worst or fit.headlines or fit.names))
    quantity, position = locate(fit.reference.quantities, label)
    return Entry(quantity, position or 0)


@memoised
def worst_first(check: Check) -> list[str]:
    """Return the labels of the entries that were checked, the worst first."""
    entries = check.judgement.entries
    checked = (label for label, entry in entries.items() if entry.verdict is not Verdict.UNCHECKED)
    return sorted(checked, key=lambda label: -entries[label].severity)


def distinct_cells(fit: Fit, labels: Iterable[str], most: int) -> list[Entry]:
    """Return the first entries that each make a figure of their own."""
    found: dict[tuple[str, int], Entry] = {}
    tables = probability_tables(fit.spec) if fit.has_spec else []
    for label in labels:
        if len(found) == most:
            break
        entry = find_entry(fit, label)
        # The two shares of a row of a table mirror each other.
        is_pair = entry.quantity.name in tables and entry.quantity.shape[-1] == 2
        found.setdefault((entry.quantity.title, entry.cell // 2 if is_pair else entry.cell), entry)
    return list(found.values())
