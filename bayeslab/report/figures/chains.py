"""ArviZ's plots of one entry's chains, drawn on a panel of ours."""

import math
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from bayeslab.common.errors import BayeslabError
from bayeslab.report.analysis.entries import Entry, all_draws, find_entry
from bayeslab.report.figures.canvas import COLOURS, GREY, INK, Panel, all_fitted, styled
from bayeslab.workflow.diagnosis import Diagnosis
from bayeslab.workflow.results import Check

MOST_CHAINS = len(COLOURS)
_MOST_DRAWS = 500
_FEWEST_RANKED = 20
_MOST_NAMED_STATES = 8


@styled()
def trace(result: Check | Diagnosis, label: str | None = None) -> Figure:
    """Plot the first chains of an entry, thinned if they are long. A tick marks a divergence."""
    from arviz_plots import plot_trace

    entry = find_entry(result, label)
    panel = Panel(f"{entry.cell_label}: trace", "draw")
    visuals = {"trace": {"width": 0.6, "alpha": 0.8}, "divergence": {"color": INK}}
    stride = math.ceil(result.chains.shape[1] / _MOST_DRAWS)
    _draw(plot_trace, panel, result, entry, stride, visuals | {"ticklabels": False})
    panel.plot.margins(x=0)
    states = entry.quantity.states
    if states and len(states) <= _MOST_NAMED_STATES:
        panel.name_rows(all_fitted(states, 1))
    return panel


@styled()
def rank(result: Check | Diagnosis, label: str | None = None) -> Figure:
    """Plot how each chain's ranks among all draws depart from uniform. Mixed chains stay near 0."""
    from arviz_plots import plot_rank

    entry, (chains, length) = find_entry(result, label), result.chains.shape
    draws = entry.draws(result)
    if chains < 2 or length < _FEWEST_RANKED or entry.quantity.states or not np.ptp(draws) < np.inf:
        raise BayeslabError(f"ranks need two chains or more of continuous draws of {entry.label}.")
    panel = Panel(f"{entry.label}: ranks", "fractional rank", "ECDF less uniform")
    visuals = {"ecdf_lines": {"width": 1.1}, "remove_axis": False}
    _draw(plot_rank, panel, result, entry, math.ceil(length / _MOST_DRAWS), visuals)
    # ArviZ marks the outcome of a test that takes the draws to be independent, and has no switch.
    for mark in (*panel.plot.texts, *panel.plot.collections):
        mark.remove()
    panel.plot.axhline(0, color=GREY, linewidth=0.8, zorder=0)
    panel.plot.yaxis.set_major_locator(MaxNLocator(4, symmetric=True, steps=[1, 2, 5, 10]))
    return panel


def _draw(
    plot: Callable[..., object],
    panel: Panel,
    result: Check | Diagnosis,
    entry: Entry,
    stride: int,
    visuals: dict[str, Any],
) -> None:
    import xarray as xr
    from arviz_plots import PlotCollection

    draws, diverging = entry.draws(result)[:MOST_CHAINS], all_draws(result).diverging
    dims = ("chain", "draw")
    kept = np.arange(0, draws.shape[1], stride)
    coords = {"chain": np.arange(len(draws)), "draw": kept}
    groups = {"posterior": xr.Dataset({"x": (dims, draws[:, kept])}, coords)}
    if diverging is not None:
        marks = np.logical_or.reduceat(diverging[:MOST_CHAINS], kept, axis=1)
        groups["sample_stats"] = xr.Dataset({"diverging": (dims, marks)}, coords)
    # Left to make its own figure, ArviZ would go through pyplot.
    targets = {"figure": np.array(panel, dtype=object), "plot": np.array(panel.plot, dtype=object)}
    collection = PlotCollection(
        groups["posterior"],
        xr.DataTree(xr.Dataset(targets)),
        aes={"color": ["chain"], "overlay": ["chain"]},
        backend="matplotlib",
        color=list(COLOURS),
    )
    with warnings.catch_warnings(action="ignore"):
        plot(
            xr.DataTree.from_dict(groups),
            plot_collection=collection,
            backend="matplotlib",
            sample_dims=list(dims),
            visuals=visuals | {"title": False, "xlabel": False},
        )
