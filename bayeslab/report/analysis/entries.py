"""One entry of a quantity: its distribution, its draws, and its place in the order of interest."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from bayeslab.common.arrays import Floats
from bayeslab.common.errors import BayeslabError
from bayeslab.common.quantities import Quantity, locate
from bayeslab.distributions.base import Distribution
from bayeslab.distributions.discrete import Indicator
from bayeslab.reference.summary import AnySolution, interval_levels
from bayeslab.report.analysis.memoising import memoised
from bayeslab.report.analysis.structure import grouped_parameters, probability_tables
from bayeslab.report.notes import unlikely_states
from bayeslab.spec.records import Spec
from bayeslab.workflow.diagnosis import Diagnosis
from bayeslab.workflow.results import Check, Fit, fit_of

if TYPE_CHECKING:
    from bayeslab.agreement import Draws

_LONGEST_RUN = 20
_SHOWN_OF_LONG_RUN = 5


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
def all_draws(check: Check | Diagnosis) -> "Draws":
    # Imported here, since it brings in ArviZ, which the table of a fit does not need.
    from bayeslab.agreement import equally_weighted, with_derived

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
    checked = (label for label, entry in entries.items() if entry.verdict != "unchecked")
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


@dataclass(frozen=True)
class Run:
    """The labels of some consecutive rows of a table."""

    shown: list[str]
    folded: list[str]
    groups_of: str | None = None
    """The name of their quantity, if they are its groups."""


def reading_order(source: Fit | Check | Diagnosis, keep: Collection[str] = ()) -> list[Run]:
    """Return the headlines and population parameters as one run, then each quantity of groups.

    A long run of groups is folded after its first few, but for the labels in `keep`. The unlikely
    states of an integer are left out, unless kept.
    """
    if isinstance(source, Diagnosis):
        quantities, spec, headlines = source.quantities, source.spec, {}
        hidden = {label for q in quantities for label in q.labels} - source.entries.keys()
    else:
        fit = fit_of(source)
        quantities, spec = fit.reference.quantities, fit.spec if fit.has_spec else None
        headlines, hidden = fit.headlines, unlikely_states(fit).difference(keep)
    first, runs = dict.fromkeys(headlines), []
    for quantity in quantities:
        labels = [label for label in quantity.labels if label not in hidden]
        if not _is_of_groups(quantity, spec):
            first |= dict.fromkeys(labels)
            continue
        if sum(label in first for label in labels) > _LONGEST_RUN:
            # A label on all the groups singles out none of them.
            first = {label: None for label in first if label not in quantity.positions}
        labels = [label for label in labels if label not in first]
        shown = {*keep, *(labels[:_SHOWN_OF_LONG_RUN] if labels[_LONGEST_RUN:] else labels)}
        folded = [label for label in labels if label not in shown]
        runs.append(Run([label for label in labels if label in shown], folded, quantity.title))
    return [Run(list(first), []), *runs]


def _is_of_groups(quantity: Quantity, spec: Spec | None) -> bool:
    """Return whether a quantity varies along an index that is pooled, or that has many states."""
    if spec is None:
        return any(len(axis) > _LONGEST_RUN for axis in quantity.coords)
    pooled = {dim for name in grouped_parameters(spec) for dim in spec.variables[name].index}
    pooled |= {dim for each in spec.derived if each.name in spec.inlined for dim in each.dims}
    indices = {dim for variable in spec.variables.values() for dim in variable.index}
    # A table of probabilities may have an index of another for its own axis.
    own = spec.variables[quantity.title].own if quantity.title in spec.variables else ()
    return any(
        dim in pooled or len(axis) > _LONGEST_RUN
        for dim, axis in zip(quantity.dims, quantity.coords, strict=True)
        if dim in indices and dim not in own
    )


def probabilities(fit: Fit, names: Collection[str] | None = None) -> set[str]:
    """Return the labels of the entries, of these quantities or all, whose mean is a probability."""
    return {
        label
        for q in fit.reference.quantities
        if names is None or q.name in names
        if q.states or (q.derived and isinstance(fit.reference.marginal(q.name), Indicator))
        for label in q.labels
    }
