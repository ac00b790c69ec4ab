"""How well a classifier did on held-out rows."""

import numpy as np
from matplotlib.figure import Figure

from bayeslab.common.errors import BayeslabError, suggestion
from bayeslab.predict.predictives import METHODS, Method
from bayeslab.report.figures.canvas import GREY, METHOD_LINES, Panel, styled
from bayeslab.report.figures.grids import MOST_COLUMNS, heat_map
from bayeslab.report.notes import METHOD_NAMES
from bayeslab.workflow.evaluation.scores import CrossValidation


@styled()
def confusion(evaluation: CrossValidation, method: Method = "bayes") -> Figure:
    """Plot the counts by true and predicted state, shaded by their share of the true state.

    Of many states, the commonest are shown.
    """
    if method not in METHODS:
        raise BayeslabError(f"'{method}' is not a method. {suggestion(method, METHODS)}")
    counts = evaluation.scores[method].confusion
    totals = counts.sum(1)
    kept = np.sort(np.argsort(-totals, kind="stable")[:MOST_COLUMNS])
    states, shown = [evaluation.states[code] for code in kept], counts[np.ix_(kept, kept)]
    part = f" ({len(kept)} of {len(totals):,} states)" if len(kept) < len(totals) else ""
    return heat_map(
        (f"Confusion under {METHOD_NAMES[method]}{part}", "predicted", "true"),
        states,
        states,
        shown / np.where(totals[kept] > 0, totals[kept], 1)[:, None],
        [[f"{count:,.0f}" for count in own] for own in shown],
    )


@styled()
def calibration(evaluation: CrossValidation) -> Figure:
    """Plot how often a prediction was right, against the probability that it was given."""
    panel = Panel("Calibration", "probability of the predicted state", "share right")
    least = 1 / len(evaluation.states)
    (ideal,) = panel.plot.plot([least, 1], [least, 1], color=GREY, linewidth=0.8)
    handles = {}
    for method in METHODS:
        bins = evaluation.scores[method].calibration
        (line,) = panel.plot.plot(bins.predicted, bins.observed, **METHOD_LINES[method])
        handles[METHOD_NAMES[method]] = line
    panel.plot.set_ylim(-0.04, 1.04)
    return panel.key(handles | {"ideal": ideal})
