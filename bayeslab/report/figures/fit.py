"""Posterior predictive checks: the data beside what the model would produce."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from bayeslab.common.arrays import Floats
from bayeslab.common.errors import BayeslabError, listing
from bayeslab.predict import resolve_target
from bayeslab.reference.summary import interval_levels
from bayeslab.report.analysis.replicas import PredictiveCheck, Replicas, replicas
from bayeslab.report.figures.canvas import BLUE, INK, PALE, Panel, all_fitted, styled
from bayeslab.workflow.results import Check, Fit, fit_of

_MOST_STATES = 16
_MOST_ROWS = 80
_FEW_ROWS = 12
_MOST_POINTS = 400
_ROWS_A_BIN = 5
_FEWEST_BINS = 4
_MOST_BINS = 16


@styled()
def predictive_check(
    source: Fit | Check, *columns: str, interval: float = 0.95, with_data: bool = False
) -> Figure:
    """Plot a column of the data beside data sets simulated from the posterior.

    Categorical columns are checked in combination, and all but the first may be given ones.
    Numbers are counted in a few bins, or `with_data` drawn row by row, two columns as a scatter
    plot. The default is what fits worst.
    """
    fit = fit_of(source)
    data = replicas(fit)
    given = data.replicated.keys() - data.observations.keys()
    columns = tuple(
        column if place and column in given else resolve_target(fit.spec, column)
        for place, column in enumerate(columns)
    )
    columns = columns or next((each.columns for each in data.checks()), ())
    if not columns or not len(data.known(*columns)):
        raise BayeslabError(f"no row has {listing(columns) or 'an observation'} to check.")
    kinds = [column in given or data.observations[column].is_categorical for column in columns]
    if len({*columns} - given) > 2 or len(set(kinds)) > 1:
        raise BayeslabError("give one column, two categorical ones or two numeric ones.")
    if kinds[0]:
        return _states(data.compare(*columns), interval)
    if len(columns) == 2:
        if not with_data:
            raise BayeslabError("a scatter plot shows rows. Give with_data=True, or one column.")
        return _scatter(data, *columns)
    column = columns[0]
    is_censored = bool(data.censored(column).any())
    by_row = data.observations[column].covariates or len(data.known(column)) <= _FEW_ROWS
    if with_data and by_row and not is_censored:
        return _row_by_row(data, column, interval)
    shares = data.compare(column, grid=None if with_data else _bin_edges(data, column))
    return _cumulative(shares, interval, is_censored=is_censored, is_binned=not with_data)


def _bin_edges(data: Replicas, column: str) -> Floats:
    """Return round numbers that span the simulated values, with several rows to a bin."""
    rows = data.known(column)
    bins = int(np.clip(len(rows) // _ROWS_A_BIN, _FEWEST_BINS, _MOST_BINS))
    ends = np.quantile(data.replicated[column][:, rows], [0.02, 0.98])
    is_whole = not (data.replicated[column][:, rows] % 1).any()
    locator = MaxNLocator(bins, steps=[1, 2, 5, 10], integer=is_whole)
    return np.asarray(locator.tick_values(*ends))


def _ranges(replicated: Floats, interval: float) -> Floats:
    """Return the median, the lower end and the upper end over replicas: shape (3, place)."""
    return np.asarray(np.quantile(replicated, interval_levels(interval), axis=0, method="nearest"))


def _range_name(interval: float) -> str:
    return f"model, {100 * interval:g}% range"


def _states(shares: PredictiveCheck, interval: float) -> Panel:
    shown = np.sort(np.argsort(-shares.observed, kind="stable")[:_MOST_STATES])
    _, lower, upper = _ranges(shares.replicated[:, shown], interval)
    rows, height = np.arange(len(shown)), max(0.9, 0.22 * len(shown))
    panel = Panel(" and ".join(shares.columns), "share of the rows", height=height)
    look = {"color": BLUE, "alpha": 0.35, "linewidth": 7, "capstyle": "projecting"}
    band = panel.plot.hlines(rows, lower, upper, **look)  # type: ignore[arg-type]
    (points,) = panel.plot.plot(shares.observed[shown], rows, "o", color=INK)
    panel.plot.set_xlim(left=-0.03 * upper.max())
    panel.name_rows([str(shares.places[code]) for code in shown])
    return panel.key({"data": points, _range_name(interval): band})


def _cumulative(
    shares: PredictiveCheck, interval: float, *, is_censored: bool, is_binned: bool
) -> Panel:
    _, lower, upper = _ranges(shares.replicated, interval)
    panel = Panel(shares.columns[0], shares.columns[0], "share at or below")
    band = panel.plot.fill_between(
        shares.places, lower, upper, step=None if is_binned else "post", color=PALE, linewidth=0
    )
    look: dict[str, Any] = {"marker": "o"} if is_binned else {"drawstyle": "steps-post"}
    (line,) = panel.plot.plot(shares.places, shares.observed, color=INK, linewidth=1.2, **look)
    return panel.key({"data" + " (Kaplan-Meier)" * is_censored: line, _range_name(interval): band})


def _row_by_row(data: Replicas, column: str, interval: float) -> Panel:
    rows = data.known(column)
    rows = rows[np.unique(np.linspace(0, len(rows) - 1, _MOST_ROWS).round().astype(int))]
    median, lower, upper = _ranges(data.replicated[column][:, rows], interval)
    order, places = np.argsort(median, kind="stable"), np.arange(len(rows))
    panel = Panel(column, "rows, from the least prediction to the greatest")
    look = {"color": BLUE, "alpha": 0.35, "linewidth": min(7, 170 / len(rows))}
    band = panel.plot.vlines(places, lower[order], upper[order], **look)  # type: ignore[arg-type]
    size = 4.5 if len(rows) <= _FEW_ROWS else 2.5
    (points,) = panel.plot.plot(data.observed[column][rows][order], "o", color=INK, markersize=size)
    panel.plot.set(xticks=[], xlim=(-1, len(rows)))
    parents = data.observations[column].parents
    if len(rows) <= _FEW_ROWS and len(parents) == 1:
        codes = data.observed[parents[0]][rows][order].astype(int)
        names = all_fitted([data.states[parents[0]][code] for code in codes], 3.2 / (len(rows) + 1))
        panel.plot.set_xticks(places, names)
    else:
        panel.arrange(bottom=0.3)
    return panel.key({"data": points, _range_name(interval): band})


def _scatter(data: Replicas, across: str, up: str) -> Panel:
    rows = data.known(across, up)
    rows = rows[:: -(-len(rows) // _MOST_POINTS)]
    panel = Panel(f"{across} and {up}", across, up)
    replicated = (data.replicated[column][0, rows] for column in (across, up))
    (model,) = panel.plot.plot(*replicated, "x", color=BLUE, alpha=0.5, markersize=3.5)
    observed = (data.observed[column][rows] for column in (across, up))
    (points,) = panel.plot.plot(*observed, "o", color=INK, markersize=1.8)
    return panel.key({"data": points, "one simulated data set": model})
