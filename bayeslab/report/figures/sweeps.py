"""How an entry moves with a constant."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter

from bayeslab.common.errors import BayeslabError
from bayeslab.reference.summary import exact_entries
from bayeslab.report.analysis.entries import find_entry, probabilities, reading_order
from bayeslab.report.figures.canvas import BLUE, PALE, WIDTH, Panel, all_fitted, styled
from bayeslab.workflow.results import Fit
from bayeslab.workflow.sweep import SweptFits, value_text

_LOG_SCALE_FROM = 30
"""The ratio of the largest value to the least."""
_MOST_NAMED_TICKS = 5


@styled()
def sweep(source: SweptFits[Fit], label: str | None = None, interval: float = 0.95) -> Figure:
    """Plot the mean and the interval of an entry against the constant that was swept.

    A probability has no interval, and the median stands in if any mean is missing.
    """
    fits, values = source.posteriors, source.values
    labels = fits[0].selected or [label for run in reading_order(fits[0]) for label in run.shown]
    if not labels:
        raise BayeslabError("the model has no parameter to plot.")
    entry = find_entry(fits[0], label or labels[0])
    # Other rows may lack the entry's state.
    rows = [exact_entries(fit.reference, interval, {entry.label}).get(entry.label) for fit in fits]
    centre = "median" if any(row and row["mean"] is None for row in rows) else "mean"
    names = centre, "lower", "upper"
    middle, lower, upper = np.array([[row and row[n] for row in rows] for n in names], float)
    is_chance = entry.label in probabilities(fits[0], [entry.quantity.name])
    panel = Panel(entry.label, source.name, "probability" * is_chance)
    plot = panel.plot
    if all(isinstance(value, int | float) for value in values):
        across, line = np.array(values, float), "o-"
        if 0 < _LOG_SCALE_FROM * across.min() <= across.max():
            plot.set_xscale("log")
            plot.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
            plot.minorticks_off()
    else:
        across, line = np.arange(len(values), dtype=float), "o"
        ticks = range(0, len(values), -(-len(values) // _MOST_NAMED_TICKS))
        room = (WIDTH - 1.2) / len(ticks)
        plot.set_xticks(ticks, all_fitted([value_text(values[tick]) for tick in ticks], room))
        plot.margins(x=0.15)
    order = np.argsort(across)
    (points,) = plot.plot(across[order], middle[order], line, color=BLUE)
    if is_chance:
        plot.set_ylim(-0.04, 1.04)
        return panel
    bars = plot.vlines(across, lower, upper, color=PALE, linewidth=5, zorder=1)
    return panel.key({centre: points, f"{100 * interval:g}% interval": bars})
