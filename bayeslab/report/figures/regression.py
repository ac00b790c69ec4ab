"""A regression's coefficients, and its fitted curve."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from bayeslab.common.arrays import Floats
from bayeslab.common.errors import BayeslabError, listing, suggestion
from bayeslab.predict import resolve_target
from bayeslab.reference.summary import interval_levels, summarise
from bayeslab.report.analysis.regression import Curve, coefficient_entries, curves_of
from bayeslab.report.figures.canvas import BLUE, COLOURS, GREY, INK, MARKERS, PALE, Panel, styled
from bayeslab.report.figures.footnote import with_key_and_footnote
from bayeslab.workflow.results import Check, Fit, fit_of

_MOST_COEFFICIENTS = 30
_MOST_STRETCH = 2.5
_PLACES = 61
_MOST_POINTS = 400
_FEW_ROWS = 8
_DASHES = ("-", "--", ":", "-.")


@styled()
def coefficients(source: Fit | Check, interval: float = 0.95) -> Figure:
    """Plot each coefficient's median and interval against 0: a forest plot.

    An intercept that would dwarf the rest is left out. Of many, those furthest from 0 are shown.
    """
    fit = fit_of(source)
    if not (entries := coefficient_entries(fit)):
        raise BayeslabError("the model is no regression: no parameter acts on a predictor.")
    summaries = [(summarise(fit.reference, e.quantity, interval), e.position) for e in entries]
    median, lower, upper = (
        np.array([own[name][position] for own, position in summaries])
        for name in ("median", "lower", "upper")
    )
    reach, is_slope = np.fmax(-lower, upper), ~np.array([*entries.values()])
    fits = is_slope | (reach <= _MOST_STRETCH * reach[is_slope].max(initial=0)) | ~is_slope.any()
    order = np.argsort(-np.abs(median) / (upper - lower), kind="stable")
    shown = np.sort(order[fits[order]][:_MOST_COEFFICIENTS])
    labels, rows = np.array([entry.label for entry in entries]), np.arange(len(shown))

    panel = Panel("Coefficients", height=max(0.6, (0.3 if len(shown) < 13 else 0.2) * len(shown)))
    panel.plot.axvline(0, color=GREY, linewidth=0.8, linestyle="--")
    lines = panel.plot.hlines(rows, lower[shown], upper[shown], color=BLUE, linewidth=2)
    (marks,) = panel.plot.plot(median[shown], rows, "o", color=BLUE)
    unsure = (lower[shown] <= 0) & (upper[shown] >= 0)
    (hollow,) = panel.plot.plot(median[shown][unsure], rows[unsure], "o", color=BLUE, mfc=PALE)
    names = labels[shown].tolist()
    if len({name.partition("[")[0] for name in labels}) == 1:
        panel.plot.set_xlabel(next(iter(entries)).quantity.title)
        names = [name.partition("[")[2][:-1] or name for name in names]
    panel.name_rows(names)
    notes = [f"Off this scale: {listing(labels[~fits])}."] * (not fits.all())
    if len(shown) < fits.sum():
        notes.append(f"These are the {len(shown)} of {fits.sum():,} that are most surely not 0.")
    handles: dict[str, Any] = {f"median, {100 * interval:g}%": (lines, marks)}
    handles |= {"interval holds 0": hollow} if unsure.any() else {}
    return with_key_and_footnote(panel, handles, notes)


@styled()
def fitted_curve(
    source: Fit | Check,
    predictor: str | None = None,
    target: str | None = None,
    *,
    interval: float = 0.95,
    with_data: bool = False,
) -> Figure:
    """Plot the mean of a column against a numeric predictor, with its posterior interval.

    A categorical column of a few states gets a curve for each. Other columns are held at typical
    values, which the figure states. Rows are drawn only `with_data`.
    """
    curve = _chosen(fit_of(source), predictor, target)
    x, column = curve.rows.numbers[curve.predictor], curve.observation.key
    first, last = (x.min(), x.max()) if with_data else _round_span(x)
    grid = np.linspace(first, last, _PLACES)
    centre, draws = curve.centres(grid)
    with np.errstate(invalid="ignore"):
        bands = np.quantile(draws, interval_levels(interval), axis=0)
    if curve.observation.is_categorical:
        up = f"chance that it is {curve.rows.states[column][1]}"
    else:
        up = f"{centre} {'share of the trials' if curve.trials else column}"
    panel = Panel(f"{column} against {curve.predictor}", curve.predictor, up)
    handles: dict[str, Any] = {}
    for code, name in enumerate(curve.rows.states[curve.split] if curve.split else ["fit"]):
        median, lower, upper = np.where(np.isfinite(bands), bands, np.nan)[:, code]
        band = panel.plot.fill_between(grid, lower, upper, color=COLOURS[code], alpha=0.22, lw=0)
        (line,) = panel.plot.plot(grid, median, color=COLOURS[code], linestyle=_DASHES[code])
        handles[name] = (band, line)
    notes = [f"A band is the {100 * interval:g}% interval of the curve, not of single rows."]
    notes += [f"There is a curve for each value of {curve.split}."] * bool(curve.split)
    if held := [f"{name} = {value}" for name, value in curve.held.items()]:
        notes.append(f"Held at: {', '.join(held)}.")
    if with_data:
        notes += _draw_rows(panel, curve)
    return with_key_and_footnote(panel, handles, notes)


def _chosen(fit: Fit, predictor: str | None, target: str | None) -> Curve:
    column = resolve_target(fit.spec, target) if target else None
    curves = [each for each in curves_of(fit) if column in (None, each.observation.key)]
    if not curves:
        raise BayeslabError(f"no mean of {column or 'a column'} depends on a numeric predictor.")
    for curve in curves:
        if predictor in (None, curve.predictor):
            return curve
    options = suggestion(str(predictor), [curve.predictor for curve in curves])
    raise BayeslabError(f"'{predictor}' is not a numeric predictor. {options}")


def _round_span(values: Floats) -> Floats:
    """Return round ends that span most of the values, and that no extreme row decides."""
    trimmed = len(values) // 40 + 1
    ends = np.sort(values)[[trimmed, -1 - trimmed]] if len(values) >= _FEW_ROWS else np.zeros(2)
    if ends[0] == ends[1]:
        ends = values.mean() + np.array([-1, 1]) * (values.std() or abs(values.mean()) or 1)
        ends = np.maximum(ends, 0 if values.min() >= 0 else -np.inf)
    return np.asarray(MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(*ends))[[0, -1]]


def _draw_rows(panel: Panel, curve: Curve) -> list[str]:
    """Draw a sample of the rows, and return what must be said of them."""
    rows, y = curve.rows, curve.observed()
    is_shown = np.arange(len(y)) % -(-len(y) // _MOST_POINTS) == 0
    flag = curve.observation.likelihood.arguments.get("censored")
    is_censored = np.broadcast_to(rows(flag) > 0 if flag else False, y.shape)
    codes = rows.codes[curve.split] if curve.split else np.zeros(len(y), int)
    for code in np.unique(codes):
        colour = COLOURS[code] if curve.split else INK
        for own, face in ((~is_censored, colour), (is_censored, "none")):
            chosen = is_shown & own & (codes == code)
            look: dict[str, Any] = {"color": colour, "markerfacecolor": face, "markersize": 2.8}
            x = rows.numbers[curve.predictor][chosen]
            panel.plot.plot(x, y[chosen], MARKERS[code], alpha=0.6, zorder=1, **look)
    which = "the rows" if is_shown.sum() >= curve.fit.rows else f"{is_shown.sum():,} of the rows"
    notes = [f"The marks are {which}{', whatever their other columns' * bool(curve.held)}."]
    return notes + ["A hollow mark is censored."] * bool(is_censored.any())
