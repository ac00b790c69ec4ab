"""How well a classifier did on held-out rows."""

import numpy as np
from matplotlib.figure import Figure

from bayeslab.common.errors import BayeslabError, suggestion
from bayeslab.predict.predictives import METHODS, Method
from bayeslab.report.figures.canvas import GREY, METHOD_LINES, Panel, styled
from bayeslab.report.figures.footnote import with_key_and_footnote
from bayeslab.report.figures.grids import MOST_COLUMNS, heat_map
from bayeslab.report.notes import METHOD_NAMES, count_text, counted
from bayeslab.workflow.evaluation.scores import CrossValidation


@styled()
def confusion(evaluation: CrossValidation, method: Method = "bayes") -> Figure:
    """Plot the counts by true and predicted state, shaded by their share of the true state.

    Every row is counted: the undecided have a column, and the rarest of many states are pooled.
    """
    if method not in METHODS:
        raise BayeslabError(f"'{method}' is not a method. {suggestion(method, METHODS)}")
    states = [*evaluation.states]
    columns, counts = evaluation.scores[method].confusion_table(states)
    if len(states) > MOST_COLUMNS:
        kept = np.sort(np.argsort(-counts.sum(1), kind="stable")[: MOST_COLUMNS - 1])
        rare, undecided = np.delete(np.arange(len(states)), kept), slice(len(states), None)
        counts = np.vstack([counts[kept], counts[rare].sum(0)])
        counts = np.column_stack([counts[:, kept], counts[:, rare].sum(1), counts[:, undecided]])
        states = [*(states[code] for code in kept), f"{len(rare):,} others"]
        columns = states + columns[undecided]
    totals = counts.sum(1, keepdims=True)
    return heat_map(
        (f"Confusion under {METHOD_NAMES[method]}", "predicted", "true"),
        states,
        columns,
        counts / np.where(totals > 0, totals, 1),
        [[count_text(count) for count in own] for own in counts],
    )


@styled()
def calibration(evaluation: CrossValidation) -> Figure:
    """Plot how often a prediction was right, against the probability that it was given.

    An undecided row has no such probability. The figure says how many each method leaves out.
    """
    panel = Panel("Calibration", "probability of the predicted state", "share right")
    least = 1 / len(evaluation.states)
    (ideal,) = panel.plot.plot([least, 1], [least, 1], color=GREY, linewidth=0.8)
    handles, gaps = {}, []
    for method in METHODS:
        bins = evaluation.scores[method].calibration
        (line,) = panel.plot.plot(bins.predicted, bins.observed, **METHOD_LINES[method])
        undecided = evaluation.scores[method].undecided
        handles[METHOD_NAMES[method] + "*" * bool(undecided)] = line
        if undecided:
            share = f"{count_text(undecided)} of {counted(evaluation.rows, 'row')}"
            gaps.append(f"* {METHOD_NAMES[method]} leaves out {share} as undecided.")
    panel.plot.set_ylim(-0.04, 1.04)
    return with_key_and_footnote(panel, handles | {"ideal": ideal}, gaps)
