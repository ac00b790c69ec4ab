"""Tables as heat maps."""

import itertools
from collections.abc import Sequence

import numpy as np
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from bayeslab.common.arrays import Floats
from bayeslab.common.errors import BayeslabError
from bayeslab.model.coverage import prior_only
from bayeslab.report.analysis.entries import find_entry
from bayeslab.report.analysis.structure import probability_tables
from bayeslab.report.figures.canvas import INK, WIDTH, Panel, all_fitted, styled, text_width
from bayeslab.workflow.results import Check, Fit, fit_of

MOST_ROWS = 12
MOST_COLUMNS = 10
_SHADES = LinearSegmentedColormap.from_list("shades", ["#f4f9fc", "#7db9e0", "#004c7a"])
_DARK = 0.66


def heat_map(
    titles: tuple[str, str, str],
    rows: Sequence[str],
    columns: Sequence[str],
    shades: Floats,
    texts: Sequence[Sequence[str]],
) -> Panel:
    """Return a heat map of `shades` from 0 to 1. `titles` name the figure, columns and rows."""
    panel = Panel(*titles, height=max(0.3 * len(rows), 0.9 if titles[2] else 0))
    plot, edges = panel.plot, [np.arange(len(own) + 1) - 0.5 for own in (columns, rows)]
    plot.pcolormesh(*edges, shades, cmap=_SHADES, vmin=0, vmax=1, edgecolor="white", linewidth=1)
    for (row, column), shade in np.ndenumerate(shades):
        colour = "white" if shade > _DARK else INK
        plot.text(column, row, texts[row][column], ha="center", va="center_baseline", color=colour)
    plot.spines[:].set_visible(False)
    plot.tick_params(length=0)
    panel.name_rows(rows)

    names = all_fitted(columns, 1.6)
    widest = max(map(text_width, names))
    needed = text_width(max((text for own in texts for text in own), key=len)) + 0.12
    room = plot.get_position().width * WIDTH / len(columns)
    cell = max(needed, room)
    if widest + 0.08 <= cell:
        plot.set_xticks(range(len(names)), names)
        panel.arrange(plot_width=cell * len(names))
    else:
        plot.set_xticks(range(len(names)), names, rotation=90)
        panel.arrange(plot_width=cell * len(names), bottom=widest + 0.38)
    return panel


@styled()
def probability_table(source: Fit | Check, name: str | None = None) -> Figure:
    """Plot the posterior mean of a table, a row for each combination of its parents.

    A row that no data reached is marked. Of many states, those that differ most are shown.
    """
    fit = fit_of(source)
    tables = probability_tables(fit.spec)
    quantity = find_entry(fit, name or next(iter(tables), None)).quantity
    if quantity.name not in tables:
        raise BayeslabError(
            f"{quantity.name} is not a probability table: it has no Dirichlet prior."
        )
    *parents, states = quantity.coords
    means = fit.solution.marginal(quantity.name).mean().reshape(-1, len(states))
    rows = np.arange(min(len(means), MOST_ROWS))
    telling = np.ptp(means, axis=0) if len(means) > 1 else means[0]
    columns = np.sort(np.argsort(-telling, kind="stable")[:MOST_COLUMNS])
    shown, unreached = means[np.ix_(rows, columns)], set(prior_only(fit.plan))
    names = [
        ", ".join(cell) + " (prior only)" * (quantity.labels[row * len(states)] in unreached)
        for row, cell in zip(rows, itertools.product(*parents), strict=False)
    ]
    given = f" given {', '.join(quantity.dims[:-1])}" if parents else ""
    part = f" ({shown.size} of {means.size:,} cells)" if shown.size < means.size else ""
    digits = int(np.clip(1 - np.floor(np.log10(shown.max())), 2, 5))
    return heat_map(
        (f"{quantity.name}{given}", f"{quantity.dims[-1]}{part}", ""),
        names,
        [states[column] for column in columns],
        shown / (shown.max() if len(columns) < len(states) else 1),
        [[f"{share:.{digits}f}" for share in own] for own in shown],
    )
