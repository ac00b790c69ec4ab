"""The exact figures of every entry."""

from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np

from bayeslab.common.arrays import Floats, Ints
from bayeslab.common.errors import BayeslabError
from bayeslab.common.quantities import Quantity
from bayeslab.reference.importance.opaque_solution import OpaqueSolution
from bayeslab.reference.solution import Solution

type AnySolution = Solution | OpaqueSolution
"""Of a spec, or of a bare log density."""

COLUMNS = ("mean", "sd", "median", "lower", "upper", "ml", "map")


def interval_levels(interval: float) -> Floats:
    """Return the median's level, then those of an equal-tailed interval's ends."""
    if not 0 < interval < 1:
        raise BayeslabError(
            f"the interval is {interval:g}, but must lie between 0 and 1, such as 0.9."
        )
    return np.array([0.5, (1 - interval) / 2, (1 + interval) / 2])


def exact_entries(
    solution: AnySolution, interval: float, labels: Collection[str] | None = None
) -> dict[str, dict[str, float | None]]:
    """Return the figures of each entry, or just of `labels`, with None for what does not exist."""
    entries: dict[str, dict[str, float | None]] = {}
    for own, columns in summaries(solution, interval, labels):
        rows = zip(*(nullable(values) for values in columns.values()), strict=True)
        entries |= {
            label: dict(zip(columns, row, strict=True))
            for label, row in zip(own, rows, strict=True)
        }
    return entries


def summaries(
    solution: AnySolution, interval: float, labels: Collection[str] | None = None
) -> Iterator[tuple[Sequence[str], Mapping[str, Floats]]]:
    """Yield each quantity's labels with their columns. No entry outside `labels` is worked out."""
    wanted = set(labels or ())
    for quantity in solution.quantities:
        if labels is None or wanted.issuperset(quantity.labels):
            yield quantity.labels, summarise(solution, quantity, interval)
        elif places := [place for place, label in enumerate(quantity.labels) if label in wanted]:
            own = [quantity.labels[place] for place in places]
            yield own, _summary(solution, quantity, interval, np.array(places))


def nullable(values: Floats) -> list[float | None]:
    return np.where(np.isfinite(values), values, None).tolist()  # type: ignore[call-overload, no-any-return]


def summarise(solution: AnySolution, quantity: Quantity, interval: float) -> Mapping[str, Floats]:
    """Return each of `COLUMNS`, and any errors, for a quantity's entries; NaN if absent."""
    if (quantity.name, interval) not in solution.summaries:
        solution.summaries[quantity.name, interval] = _summary(solution, quantity, interval)
    return solution.summaries[quantity.name, interval]


def _summary(
    solution: AnySolution, quantity: Quantity, interval: float, places: Ints | None = None
) -> Mapping[str, Floats]:
    distribution = solution.marginal(quantity.name)
    ml = as_entries(quantity, solution.estimate("ml")[quantity.name])
    mode = as_entries(quantity, solution.estimate("map")[quantity.name])
    if places is not None:
        distribution, ml, mode = distribution.take(places), ml[places], mode[places]
    median, lower, upper = quantiles = distribution.ppf(interval_levels(interval)[:, None])
    figures = (distribution.mean(), distribution.std(), median, lower, upper, ml, mode)
    columns = dict(zip(COLUMNS, figures, strict=True))
    columns |= distribution.errors(quantiles)
    return {name: np.where(np.isfinite(values), values, np.nan) for name, values in columns.items()}


def as_entries(quantity: Quantity, value: Floats) -> Floats:
    """Return a value as entries, a discrete one being 1 at its state and 0 at the others."""
    if quantity.states is None:
        return value.ravel()
    position = value.reshape(-1, 1)
    return np.where(np.isnan(position), np.nan, position == np.arange(len(quantity.states))).ravel()
