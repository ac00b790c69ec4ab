"""The entries of one quantity, a row each: estimates and intervals."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from bayeslab.common.arrays import Floats, Ints
from bayeslab.common.errors import BayeslabError
from bayeslab.common.quantities import Quantity
from bayeslab.predict.predictives import Method
from bayeslab.reference.summary import summarise
from bayeslab.report.analysis.entries import find_entry
from bayeslab.report.analysis.structure import grouped_parameters
from bayeslab.report.figures.canvas import BLUE, GREY, METHOD_LINES, Panel, styled
from bayeslab.report.notes import METHOD_NAMES
from bayeslab.workflow.results import Check, Fit, fit_of

_MOST_NAMED = 16
_MOST_GROUPS = 60
_OFFSETS: Mapping[Method, float] = {"ml": -0.25, "map": 0.0}


@styled()
def estimates(source: Fit | Check, name: str | None = None, interval: float = 0.95) -> Figure:
    """Plot ML, MAP and the posterior mean with its interval, for a quantity's largest entries."""
    fit = fit_of(source)
    quantity = find_entry(fit, name).quantity
    figures = summarise(fit.reference, quantity, interval)
    shown = np.sort(np.argsort(-abs(figures["mean"]), kind="stable")[:_MOST_NAMED])
    panel = _rows(quantity, shown, ": the largest" * (len(shown) < quantity.entries), 0.36)
    handles: dict[str, Any] = {}
    for method, offset in _OFFSETS.items():
        if np.isnan(figures[method][shown]).all():
            continue
        look = {**METHOD_LINES[method], "linestyle": "none"}
        (marks,) = panel.plot.plot(figures[method][shown], np.arange(len(shown)) + offset, **look)
        handles[METHOD_NAMES[method]] = marks
    has_interval = not fit.reference.marginal(quantity.name).whole
    handles |= _means(panel, figures, shown, 0.25, interval if has_interval else None)
    return panel.key(handles)


@styled()
def shrinkage(source: Fit | Check, name: str | None = None, interval: float = 0.95) -> Figure:
    """Plot each group's estimate from its own rows alone, and where the hierarchy moves it.

    Of many groups, some are shown, evenly from the least estimate to the greatest.
    """
    fit = fit_of(source)
    if not (name := name or next(iter(grouped_parameters(fit.spec)), None)):
        raise BayeslabError("the model has no hierarchy, so nothing shrinks.")
    quantity = find_entry(fit, name).quantity
    figures = summarise(fit.reference, quantity, interval)
    order = np.lexsort([figures["mean"], figures["ml"]])
    shown = order[np.unique(np.linspace(0, len(order) - 1, _MOST_GROUPS).round().astype(int))]
    panel, rows = _rows(quantity, shown, ": shrinkage", 0.22), np.arange(len(shown))
    alone, pooled = figures["ml"][shown], figures["mean"][shown]
    panel.plot.hlines(rows, alone, pooled, color=GREY, linewidth=0.8, linestyle=":")
    (marks,) = panel.plot.plot(alone, rows, **{**METHOD_LINES["ml"], "linestyle": "none"})
    handles = {"alone (ML)": marks} if np.isfinite(alone).any() else {}
    handles |= _means(panel, figures, shown, 0, interval)
    if np.isfinite(centre := float(figures["mean"].mean())):
        panel.plot.axvline(centre, color=GREY, linewidth=0.8, linestyle="--", zorder=0)
    return panel.key(handles)


def _rows(quantity: Quantity, shown: Ints, topic: str, spacing: float) -> Panel:
    part = f" ({len(shown)} of {quantity.entries:,})" if len(shown) < quantity.entries else ""
    is_named = len(shown) <= _MOST_NAMED
    height = max(0.9, spacing * len(shown)) if is_named else 3.6
    panel = Panel(f"{quantity.title}{topic}{part}", height=height)
    if is_named:
        cells = list(itertools.islice(itertools.product(*quantity.entry_coords), shown.max() + 1))
        panel.name_rows([", ".join(cells[position]) for position in shown])
    else:
        panel.hide_y_axis()
        panel.plot.set_ylim(len(shown), -1)
    panel.arrange(bottom=0.42)
    return panel


def _means(
    panel: Panel, figures: Mapping[str, Floats], shown: Ints, offset: float, interval: float | None
) -> dict[str, Any]:
    rows = np.arange(len(shown)) + offset
    (marks,) = panel.plot.plot(figures["mean"][shown], rows, "o", color=BLUE, zorder=3)
    if interval is None:
        return {"Bayes": marks}
    ends = figures["lower"][shown], figures["upper"][shown]
    lines = panel.plot.hlines(rows, *ends, color=BLUE, alpha=0.45, linewidth=2.2)
    return {f"Bayes mean, {100 * interval:g}%": (lines, marks)}
