"""Checks the figures that a spec's `expect` pins."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from bayeslab.common.errors import BayeslabError, SpecError, suggestion
from bayeslab.common.quantities import UnknownLabelError, locate
from bayeslab.common.settings import DEFAULT_PRECISION
from bayeslab.data import Source, open_source
from bayeslab.data.files import FileSource
from bayeslab.reference.solution import Solution
from bayeslab.reference.summary import COLUMNS, exact_entries
from bayeslab.spec.document import Document
from bayeslab.spec.schema import Pin

_ABSOLUTE_TOLERANCE = 1e-6
_TOLERANCE_IN_SDS = 0.01
STATED_ERRORS = 5
_ERROR_OF = {"mean": "mcse", "sd": "mcse_sd"} | dict.fromkeys(
    ("median", "lower", "upper"), "mcse_quantile"
)
ERROR_COLUMNS = tuple(dict.fromkeys(_ERROR_OF.values()))


@dataclass(frozen=True)
class Miss:
    label: str
    figure: str
    expected: float | None
    exact: float | None
    tolerance: float


def misses(solution: Solution) -> list[Miss]:
    """Return the pinned values that the posterior does not have."""
    document = solution.plan.spec.document
    if not (pins := document.pins()):
        return []
    entries, found = exact_entries(solution, 0.95), []
    defaults = default_tolerances(solution)
    # A tolerance that was set cannot have allowed for the error of a rougher fit.
    is_rough = solution.accuracy.precision > DEFAULT_PRECISION
    for written, pin in pins.items():
        if (label := _label_of(solution, written)) is None:
            raise SpecError(
                f"{document.where('expect', written)}: the model has no entry '{written}'. "
                f"{suggestion(written, entries)} `bayeslab pin --overwrite` drops its pin."
            )
        if not (pinned := pinned_figures(pin)):
            raise SpecError(
                f"{document.where('expect', written)}: nothing is pinned. Give a mean or an sd."
            )
        for figure, expected in pinned.items():
            exact = entries[label][figure]
            sampling = STATED_ERRORS * pinned_error(entries[label], figure)
            if pin.tolerance is msgspec.UNSET:
                tolerance = max(defaults[label], sampling)
            else:
                tolerance = pin.tolerance + is_rough * sampling
            is_met = (
                exact == expected
                if exact is None or expected is None
                else abs(exact - expected) <= tolerance
            )
            if not is_met:
                found.append(Miss(label, figure, expected, exact, tolerance))
    return found


def _label_of(solution: Solution, key: str) -> str | None:
    """Return the label of the one entry that `key` names, if there is one."""
    try:
        quantity, position = locate(solution.quantities, key)
    except UnknownLabelError:
        return None
    return None if position is None and quantity.entry_coords else quantity.labels[position or 0]


def pinned_figures(pin: Pin) -> dict[str, float | None]:
    return {name: value for name in COLUMNS if (value := getattr(pin, name)) is not msgspec.UNSET}


def default_tolerances(solution: Solution) -> dict[str, float]:
    """Return, by label, the tolerance of a pin that states none, apart from sampling error."""
    entries, tolerances = exact_entries(solution, 0.95), {}
    for quantity in solution.quantities:
        quadrature_error = solution.relative_error(quantity.name)
        for label in quantity.labels:
            spread = spread_of(entries[label])
            least = min(_ABSOLUTE_TOLERANCE, _TOLERANCE_IN_SDS * spread or math.inf)
            tolerances[label] = max(least, STATED_ERRORS * quadrature_error * spread)
    return tolerances


def stated_error(entry: Mapping[str, float | None], figure: str) -> float | None:
    """Return the Monte Carlo standard error of one of an entry's figures, if it has one."""
    return entry.get(_ERROR_OF.get(figure, ""))


def pinned_error(entry: Mapping[str, float | None], figure: str) -> float:
    """Return the error that a pin allows for: the figure's own, or else that of the mean."""
    return stated_error(entry, figure) or entry.get("mcse") or 0


def spread_of(entry: Mapping[str, float | None]) -> float:
    """Return an entry's sd, or if it has none the width of its interval."""
    return entry["sd"] or (entry["upper"] or 0) - (entry["lower"] or 0)


def are_own_files(document: Document, sources: Sequence[Source]) -> bool:
    """Return whether `sources` are just the files that the spec names, by whatever paths."""
    parts = [part for source in sources for part in source.parts()]
    given = [part.path.resolve() for part in parts if isinstance(part, FileSource)]
    if not (given and len(given) == len(parts) and isinstance(document.data, str | Path | list)):
        return False
    try:
        own = open_source(document.data).parts()
    except BayeslabError:
        return False
    return sorted(given) == sorted(p.path.resolve() for p in own if isinstance(p, FileSource))
