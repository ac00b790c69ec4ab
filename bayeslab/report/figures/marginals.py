"""One entry: its prior, its posterior and its draws."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from bayeslab.agreement import pit_values
from bayeslab.common.arrays import Floats
from bayeslab.common.errors import BayeslabError
from bayeslab.distributions.base import Distribution
from bayeslab.reference.summary import AnySolution
from bayeslab.report.analysis.entries import Entry, all_draws, find_entry, worst_first
from bayeslab.report.analysis.prior import prior_of
from bayeslab.report.figures.canvas import BLUE, GREY, ORANGE, PALE, RED, Panel, styled
from bayeslab.report.notes import reference_name
from bayeslab.workflow.results import Check, Fit, fit_of

BAND_LEVEL = 0.95
_BINS = 40
_POINTS_A_BIN = 4
_MOST_STATES = 12
_SPIKE = 5
_LINES: Mapping[str, Mapping[str, Any]] = {
    "prior": {"color": GREY, "linestyle": "--", "linewidth": 1.4, "zorder": 2},
    "exact": {"color": BLUE, "linewidth": 1.7, "zorder": 3},
}
_BARS: Mapping[str, Mapping[str, Any]] = {
    "prior": {"facecolor": "white", "edgecolor": GREY, "hatch": "////", "linewidth": 0.8},
    "exact": {"facecolor": BLUE},
    "draws": {"facecolor": ORANGE},
}


@styled()
def density(source: Fit | Check, label: str | None = None) -> Figure:
    """Plot the prior and the posterior of an entry, over a histogram of any draws.

    A discrete parameter gets a bar for each state. By default the entry is a result's worst.
    """
    fit, entry = fit_of(source), find_entry(source, label)
    if name := entry.quantity.value_of:
        states = fit.plan.quantities[name]
        entry = Entry(states, entry.position * len(states.states or ()))
    solutions = {
        "prior": prior_of(fit) if fit.has_spec and fit.rows else None,
        "exact": fit.reference,
    }
    known = {name: solution for name, solution in solutions.items() if solution}
    draws = entry.draws(source).ravel() if isinstance(source, Check) else None
    if is_discrete(fit, entry):
        panel, handles = _bars(entry, known, draws)
    else:
        panel, handles = _curves(entry, known, None if draws is None else draws[np.isfinite(draws)])
    names = {"exact": reference_name(fit)}
    return panel.key({names.get(name, name): handle for name, handle in handles.items()})


def is_discrete(fit: Fit, entry: Entry) -> bool:
    """Return whether the entry is a state, or a derived quantity that is true or false."""
    return entry.distribution(fit.reference).whole


def _bars(
    entry: Entry, solutions: Mapping[str, AnySolution], draws: Floats | None
) -> tuple[Panel, dict[str, Any]]:
    states: Sequence[str] = entry.quantity.states or ("false", "true")
    chances = {name: entry.chances(solution) for name, solution in solutions.items()}
    if not entry.quantity.states:
        chances = {name: np.array([1 - true[0], true[0]]) for name, true in chances.items()}
    if draws is not None:
        chances["draws"] = np.array([np.mean(draws == code) for code in range(len(states))])
    likeliest = np.maximum(chances["exact"], chances.get("draws", 0))
    shown = np.sort(np.argsort(-likeliest, kind="stable")[:_MOST_STATES])
    panel = Panel(entry.cell_label, "probability", height=max(1.6, 0.32 * len(shown)))
    thickness, handles = 0.8 / len(chances), {}
    for number, (name, own) in enumerate(chances.items()):
        rows = np.arange(len(shown)) - 0.4 + number * thickness
        handles[name] = panel.plot.barh(rows, own[shown], thickness, align="edge", **_BARS[name])
    panel.name_rows([states[code] for code in shown])
    return panel, handles


def _curves(
    entry: Entry, solutions: Mapping[str, AnySolution], draws: Floats | None
) -> tuple[Panel, dict[str, Any]]:
    distributions = {name: entry.distribution(solution) for name, solution in solutions.items()}
    edges = np.linspace(*_span(distributions["exact"], draws), _BINS + 1)
    exact, panel = _mean_densities(distributions["exact"], edges), Panel(entry.label)
    # An atom or a pole would flatten the rest, so it runs out of view and says how much it holds.
    peak, rest = exact.argmax(), np.sort(exact)[-2]
    in_view = (np.arange(_BINS) != peak) | (not 0 < _SPIKE * rest < exact[peak])
    handles = {
        name: _curve(panel, distribution, edges, _LINES[name], is_smooth=bool(in_view.all()))
        for name, distribution in distributions.items()
    }
    top = exact[in_view].max()
    if draws is not None and len(draws):
        heights = np.histogram(draws, edges)[0] / len(draws) / np.diff(edges)
        handles["draws"] = panel.plot.stairs(heights, edges, fill=True, color=ORANGE, alpha=0.55)
        top = max(top, heights[in_view].max())
    if not in_view.all():
        top, is_left = 1.3 * top, bool(peak < _BINS / 2)
        share = f"{exact[peak] * (edges[1] - edges[0]):.1%} in this bar"
        beside = edges[peak] + (1.5 if is_left else -0.5) * (edges[1] - edges[0])
        panel.plot.text(beside, top, share, ha="left" if is_left else "right")
    panel.plot.set(xlim=(edges[0], edges[-1]), ylim=(0, 1.1 * top or 1))
    panel.hide_y_axis()
    panel.arrange(bottom=0.42)
    return panel, handles


def _curve(
    panel: Panel,
    distribution: Distribution,
    edges: Floats,
    look: Mapping[str, Any],
    *,
    is_smooth: bool,
) -> Any:
    if not is_smooth:
        return panel.plot.stairs(_mean_densities(distribution, edges), edges, baseline=None, **look)
    steps = _BINS * (_POINTS_A_BIN if distribution.cdf_cost == "closed" else 1)
    grid = np.linspace(edges[0], edges[-1], steps + 1)
    return panel.plot.plot((grid[1:] + grid[:-1]) / 2, _mean_densities(distribution, grid), **look)[
        0
    ]


def _mean_densities(distribution: Distribution, edges: Floats) -> Floats:
    """Return the mean density in each bin, which exists for atoms and poles too."""
    below = distribution.cdf(np.append(np.nextafter(edges[0], -np.inf), edges[1:])[:, None])
    return np.nan_to_num(np.diff(below.ravel()) / np.diff(edges))


def _span(distribution: Distribution, draws: Floats | None) -> tuple[float, float]:
    """Return a range that holds the bulk of both, without the far end of a heavy tail."""
    levels = np.array([0.001, 0.1, 0.9, 0.999])
    each = [distribution.ppf(levels[:, None]).ravel()]
    if draws is not None and len(draws):
        each.append(np.quantile(draws, levels))
    ends = []
    for least, low, high, most in np.clip(each, -1e300, 1e300):
        reach = 1.5 * (high - low) or np.inf
        ends += [max(least, low - reach), min(most, high + reach)]
    low, high = min(ends), max(ends)
    margin = max(0.1 * (high - low), 1e-12 * abs(high), 1e-290) if high > low else abs(high) or 1
    return max(low - margin, min(low, distribution.range.lower)), min(
        high + margin, max(high, distribution.range.upper)
    )


@styled()
def ecdf_difference(result: Check, label: str | None = None) -> Figure:
    """Plot the share of the draws below each reference quantile, less the share expected.

    The band allows for autocorrelation, and holds for all the checked entries together.
    """
    from scipy import stats

    fit, entry = result.fit, find_entry(result, label)
    sampled = result.judgement.entries[entry.label]
    if is_discrete(fit, entry) or not np.isfinite(entry.draws(result)).all():
        raise BayeslabError(f"{entry.label} has no ECDF: its draws are not continuous and finite.")
    scores = np.sort(pit_values(fit.reference, all_draws(result), entry.label).ravel())
    levels = np.linspace(0, 1, 101)
    size = max(1, int(np.nanmin([sampled.ess_bulk, sampled.ess_tail, len(scores)])))
    tail = (1 - BAND_LEVEL) / 2 / len(levels) / max(1, len(worst_first(result)))
    low, high = stats.binom.ppf([[tail], [1 - tail]], size, levels) / size - levels
    below = np.append(scores.searchsorted(levels[:-1]) / len(scores), 1)

    name = reference_name(fit)
    panel = Panel(f"{entry.label}: ECDF difference", f"{name} quantile", height=1.72)
    band = panel.plot.fill_between(levels, low, high, color=PALE, linewidth=0)
    panel.plot.axhline(0, color=BLUE, linewidth=0.8)
    (line,) = panel.plot.plot(levels, below - levels, color=RED)
    panel.plot.set_xlim(0, 1)
    return panel.key({f"draws less {name}": line, "room for chance": band})
