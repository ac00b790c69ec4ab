"""How belief and the next prediction moved as rows came in."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from bayeslab.common.arrays import Floats
from bayeslab.common.errors import BayeslabError
from bayeslab.predict import resolve_target
from bayeslab.predict.predictives import METHODS
from bayeslab.reference.solution import Solution
from bayeslab.report.analysis.entries import Entry, find_entry
from bayeslab.report.analysis.history import EVENLY_UP_TO, history
from bayeslab.report.analysis.next_row import NextRow, targets
from bayeslab.report.figures.canvas import BLUE, COLOURS, MARKERS, METHOD_LINES, PALE, Panel, styled
from bayeslab.report.notes import METHOD_NAMES
from bayeslab.workflow.results import Check, Fit, fit_of

_MOST_DERIVED_STOPS = 7
_MOST_TICKS = 6
_WIDEST_VIEW = 12
"""In widths of the last interval, unless the path itself needs more."""


@styled()
def belief(
    source: Fit | Check,
    label: str | None = None,
    interval: float = 0.95,
    *,
    with_data: bool = False,
) -> Figure:
    """Plot the median and the interval of an entry against the rows seen.

    A discrete parameter gets a line for each of its likeliest states. Only `with_data` does the
    path follow single rows in their order.
    """
    fit = fit_of(source)
    entry, solutions = find_entry(fit, label), _stops(fit, with_data)
    if entry.quantity.derived:
        # Each stop is an integral of its own.
        solutions = [*solutions[: -1 : -(-len(solutions) // _MOST_DERIVED_STOPS)], solutions[-1]]
    if entry.distribution(fit.solution).whole:
        return _hypotheses(entry, solutions)
    median, lower, upper = np.transpose([entry.quantiles(each, interval) for each in solutions])
    panel, rows = _along(solutions, entry.label, "")
    # A vague prior would flatten all that follows it, so its band may run out of view.
    settled = median[len(median) // 4 + (rows[0] == 0 < len(rows) - 1) :]
    reach = _WIDEST_VIEW / 2 * (upper[-1] - lower[-1])
    is_bounded = np.isfinite([lower, upper]).all() and 0 <= lower.min() <= upper.max() <= 1
    low = max(lower.min(), 0 if is_bounded else min(settled.min(), lower[-1]) - reach)
    high = min(upper.max(), 1 if is_bounded else max(settled.max(), upper[-1]) + reach)
    margin = 0.05 * (high - low)
    ends = np.clip([lower, upper], low - 100 * margin, high + 100 * margin)
    band = panel.plot.fill_between(rows, *ends, color=PALE, linewidth=0)
    (line,) = panel.plot.plot(rows, median, "o-", color=BLUE, markersize=3)
    if 0 < margin < np.inf:
        panel.plot.set_ylim(low - margin, high + margin)
    return panel.key({"median": line, f"{100 * interval:g}% interval": band})


def _hypotheses(entry: Entry, solutions: Sequence[Solution]) -> Panel:
    states = entry.quantity.states or ("true",)
    chances = np.array([entry.chances(solution) for solution in solutions])
    shown = np.sort(np.argsort(-chances.max(0) - chances[-1], kind="stable")[: len(COLOURS)])
    panel, rows = _along(solutions, entry.cell_label, "probability")
    handles = {
        states[code]: panel.plot.plot(rows, chances[:, code], color=colour, marker=marker)[0]
        for code, colour, marker in zip(shown, COLOURS, MARKERS, strict=False)
    }
    panel.plot.set_ylim(-0.04, 1.04)
    return panel.key(handles)


@styled()
def next_observation(
    source: Fit | Check, target: str | None = None, *, with_data: bool = False
) -> Figure:
    """Plot what Bayes, MAP and ML predict for the next row, against the rows seen.

    That is the mean of a numeric column, or the chance of the state that ends up likeliest.
    """
    fit = fit_of(source)
    spec, solutions = fit.spec, _stops(fit, with_data)
    row = NextRow.of(fit, resolve_target(spec, target or next(iter(targets(spec)), None)))
    path = [row.predictions(solution) for solution in solutions]
    if not (last := path[-1].get("bayes")):
        raise BayeslabError(f"'{row.target}' cannot be predicted without more of its row.")
    column = last.winners[0] if last.states else "mean"
    title = f"Next {row.target} is {column}" if last.states else f"Next {row.target}"
    panel, rows = _along(solutions, title, "probability" if last.states else "predicted mean")
    handles: dict[str, Any] = {}
    for method in METHODS:
        values = [each[method].columns[column][0] if method in each else np.nan for each in path]
        (line,) = panel.plot.plot(rows, values, **METHOD_LINES[method])
        handles[METHOD_NAMES[method]] = line
    return panel.key(handles)


def _stops(fit: Fit, with_data: bool) -> list[Solution]:
    if len(solutions := history(fit, with_data)) < 2:
        raise BayeslabError("a path needs the rows, and this posterior is a prior or was saved.")
    return solutions


def _along(solutions: Sequence[Solution], title: str, up: str) -> tuple[Panel, Floats]:
    rows = np.array([solution.plan.statistics.rows for solution in solutions])
    panel = Panel(title, "rows seen", up)
    if rows[-1] > EVENLY_UP_TO:
        panel.plot.set_xscale("symlog", linthresh=1, linscale=0.4)
        panel.plot.xaxis.set_major_formatter(EngFormatter(sep=""))
        decades = int(np.log10(rows[-1])) + 1
        panel.plot.set_xticks([0, *10.0 ** np.arange(0, decades, -(-decades // _MOST_TICKS))])
        panel.plot.minorticks_off()
        panel.plot.set_xlim(-0.2, 1.2 * rows[-1])
    else:
        panel.plot.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    return panel, rows
