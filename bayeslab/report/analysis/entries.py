"""One entry of a quantity: its distribution, its draws, and its place in the order of interest."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from bayeslab.agreement import Draws, Verdict, equally_weighted, with_derived
from bayeslab.api.posterior import Posterior
from bayeslab.api.result import Result
from bayeslab.common.arrays import Floats
from bayeslab.common.errors import BayeslabError
from bayeslab.common.quantities import Quantity, locate
from bayeslab.distributions.base import Distribution
from bayeslab.reference.solution import Solution
from bayeslab.reference.summary import interval_levels
from bayeslab.report.analysis.memory import remembered
from bayeslab.report.analysis.structure import probability_tables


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

    def distribution(self, solution: Solution) -> Distribution:
        """A batch of one."""
        return solution.marginal(self.quantity.name).take(np.array([self.position]))

    def quantiles(self, solution: Solution, interval: float) -> list[float]:
        """The median, then the ends of the equal-tailed interval."""
        return [
            float(x)
            for x in self.distribution(solution).ppf(interval_levels(interval)[:, None]).flat
        ]

    def chances(self, solution: Solution) -> Floats:
        """For a discrete parameter, the probability of each state of this entry's cell."""
        means = solution.marginal(self.quantity.name).mean()
        return np.asarray(means.reshape(-1, len(self.quantity.states or "1"))[self.cell])

    def draws(self, result: Result) -> Floats:
        """The draws of this entry's cell: (chain, draw)."""
        draws, name = all_draws(result), self.quantity.name
        columns = np.flatnonzero(draws.cells_of(name) == self.cell)
        if not len(columns):
            raise BayeslabError(f"there are no draws of {self.cell_label}.")
        return np.asarray(draws.flat(name)[..., columns[0]], dtype=float)


@remembered
def all_draws(result: Result) -> Draws:
    return equally_weighted(with_derived(result.posterior.solution, result.chains))


def posterior_of(source: Posterior | Result) -> Posterior:
    return source.posterior if isinstance(source, Result) else source


def find_entry(source: Posterior | Result, label: str | None) -> Entry:
    """The entry with this label, or a quantity's first. With no label, the one of most interest."""
    posterior = posterior_of(source)
    quantities = posterior.plan.quantities
    if label is None:
        worst = worst_first(source) if isinstance(source, Result) else []
        label = next(iter(worst or posterior.headlines or posterior))
    quantity, position = locate(quantities.values(), label)
    return Entry(quantity, position or 0)


@remembered
def worst_first(result: Result) -> list[str]:
    """The labels of the entries that were checked."""
    entries = result.judgement.entries
    checked = (label for label, entry in entries.items() if entry.verdict is not Verdict.UNCHECKED)
    return sorted(checked, key=lambda label: -entries[label].severity)


def distinct_cells(posterior: Posterior, labels: Iterable[str], most: int) -> list[Entry]:
    """The first entries that each make a figure of their own."""
    found: dict[tuple[str, int], Entry] = {}
    tables = probability_tables(posterior.plan.spec)
    for label in labels:
        if len(found) == most:
            break
        entry = find_entry(posterior, label)
        # The two shares of a row of a table mirror each other.
        is_pair = entry.quantity.name in tables and entry.quantity.shape[-1] == 2
        found.setdefault((entry.quantity.title, entry.cell // 2 if is_pair else entry.cell), entry)
    return list(found.values())
