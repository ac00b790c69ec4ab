"""Draws over the exact contours of what is integrated by quadrature."""

import contextlib
from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axis import Axis as Ticks
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullLocator

from bayeslab.common.errors import BayeslabError
from bayeslab.report.analysis.entries import all_draws
from bayeslab.report.analysis.surface import Axis, Surface, surface
from bayeslab.report.figures.canvas import BLUE, INK, ORANGE, Panel, styled
from bayeslab.workflow.results import Check, Fit, fit_of

_SHARES = (0.99, 0.9, 0.5)
_MOST_POINTS = 1000
_MOST_DIVERGENCES = 200


@styled()
def contours(source: Fit | Check, part: int = 0) -> Figure:
    """Plot the regions that hold 50%, 90% and 99% of the exact posterior, and any draws.

    The axes are the two variables that are integrated numerically, or the only one and a parameter
    that depends on it. `part` picks one of several independent such pairs.
    """
    solution = fit_of(source).solution
    if not 0 <= part < len(parts := solution.pair_densities):
        raise BayeslabError(f"the model has {len(parts)} pairs that are integrated by quadrature.")
    exact = surface(solution, parts[part])
    across, up = exact.across.entry.label, exact.up.entry.label
    panel = Panel(f"{up} against {across}", across, up, height=2.6)
    levels = np.unique([exact.logp_enclosing(share) for share in _SHARES])
    grid = exact.across.values, exact.up.values
    panel.plot.contour(*grid, exact.mass, levels, colors=BLUE, linewidths=1.3, zorder=3)
    handles = {"exact 50, 90, 99%": Line2D([], [], color=BLUE)}
    _scale(panel.plot.xaxis, panel.plot.set_xscale, exact.across)
    _scale(panel.plot.yaxis, panel.plot.set_yscale, exact.up)
    if isinstance(source, Check):
        # With no draws of either entry, the contours stand alone.
        with contextlib.suppress(BayeslabError):
            handles |= _scatter(panel, source, exact)
    return panel.key(handles)


def _scatter(panel: Panel, result: Check, exact: Surface) -> dict[str, Any]:
    points = np.array([axis.entry.draws(result).ravel() for axis in (exact.across, exact.up)])
    thinned = points[:, :: -(-points.shape[1] // _MOST_POINTS)]
    look: dict[str, Any] = {"markersize": 2.8, "markeredgewidth": 0, "alpha": 0.7}
    handles = {"draws": panel.plot.plot(*thinned, "o", color=ORANGE, **look)[0]}
    if (diverging := all_draws(result).diverging) is not None and diverging.any():
        diverged = points[:, diverging.ravel()]
        diverged = diverged[:, :: -(-diverged.shape[1] // _MOST_DIVERGENCES)]
        (handles["divergent"],) = panel.plot.plot(*diverged, "x", color=INK, markersize=3.5)
    return handles


def _scale(ticks: Ticks, set_scale: Callable[[str], object], axis: Axis) -> None:
    if axis.is_log:
        set_scale("log")
        is_wide = axis.values[-1] > 300 * axis.values[0]
        ticks.set_major_locator(LogLocator(subs=[1] if is_wide else [1, 3], numticks=8))
        ticks.set_minor_locator(NullLocator())
        ticks.set_major_formatter("{x:g}")
