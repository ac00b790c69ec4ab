"""The section on a regression: its coefficients and its fitted curves."""

from collections.abc import Iterator
from functools import partial

from bayeslab.report import figures
from bayeslab.report.analysis.regression import curves_of
from bayeslab.report.pages.blocks import Block, View, gallery, pictures
from bayeslab.workflow.results import Check

_MOST_CURVES = 5


def regression(check: Check, view: View) -> Iterator[Block]:
    fit = check.fit
    pairs = [(curve.predictor, curve.observation.key) for curve in curves_of(fit)]
    plot = partial(figures.fitted_curve, fit, interval=view.interval, with_data=view.with_data)
    curves = pictures("Fitted curve", *(partial(plot, *pair) for pair in pairs[:_MOST_CURVES]))
    forest = pictures("Forest plot", partial(figures.coefficients, fit, view.interval))
    caption = "Each coefficient is in its own units, so that sizes need not be comparable."
    caption *= len(forest)
    if curves:
        caption += (
            " Along a curve, any other number is held at its rounded mean, and a label or a flag "
            "at its commonest value."
        )
    if len(curves) < len(pairs):
        caption += f" There is a curve for {len(curves)} of the {len(pairs):,} numeric predictors."
    yield from gallery([*forest, *curves], caption.strip())
