"""The sections that ask whether the model is any good."""

from collections.abc import Iterator, Mapping
from functools import partial

from bayeslab.common.errors import BayeslabError, listing
from bayeslab.report import figures
from bayeslab.report.analysis.misfit import Feature, measured, misfits, reads_all_rows
from bayeslab.report.analysis.replicas import REPLICAS, replicas
from bayeslab.report.analysis.structure import class_column
from bayeslab.report.notes import METHOD_NAMES, MISFIT, counted
from bayeslab.report.pages.blocks import Block, Callout, TableBlock, Text, View, gallery, pictures
from bayeslab.workflow.evaluation.validation import evaluate
from bayeslab.workflow.results import Check, Fit

_MOST_CHECKS = 4
_MOST_MISFITS = 4
_FEATURES: Mapping[Feature, str] = {
    "low": "At least one value of {} lies further below its prediction than the model allows.",
    "high": "At least one value of {} lies further above its prediction than the model allows.",
    "wide": "The values of {} are more widely scattered than the model allows.",
    "narrow": "The values of {} are less widely scattered than the model expects.",
    "shares": "The model seldom gives {} the distribution that the data has.",
    "rates": "In some groups, the rate of {} is far from the model's. Try adding an interaction.",
}
_OF_SHARES = ("shares", "rates")
_FOLDS = 5
_MOST_VALIDATED_ROWS = 10_000


def misfit_warning(fit: Fit) -> Iterator[Callout]:
    if found := misfits(fit):
        named = [(" with ".join(each.columns), each.feature) for each in found]
        sentences = [_FEATURES[feature].format(name) for name, feature in named[:_MOST_MISFITS]]
        if rest := dict(named[_MOST_MISFITS:]):
            sentences.append(f"More is missed in {listing(rest)}.")
        advice = "The answer rests on this model, so it may mislead. Check the model and the data."
        yield Callout("warning", MISFIT, [" ".join(sentences), advice])


def predictive(check: Check, view: View) -> Iterator[Block]:
    fit = check.fit
    if not fit.accumulated.statistics.sample:
        return
    try:
        data = replicas(fit)
    except BayeslabError:
        # The message may name a path or quote a row.
        yield Text("There is no check, since data like this could not be simulated.")
        return
    checks = data.checks()
    flagged = [misfit.columns for misfit in misfits(fit) if misfit.feature != "rates"]
    vectors = [o.columns[:2] for o in data.observations.values() if o.columns[1:]]
    order = [*vectors[:1] * view.with_data, *flagged, *(each.columns for each in checks)]
    chosen = list(dict.fromkeys(order))[:_MOST_CHECKS]
    plot = partial(figures.predictive_check, fit, interval=view.interval, with_data=view.with_data)
    drawings = (partial(plot, *own) for own in chosen)
    rows = "The data" if data.size == fit.rows else f"{counted(data.size, 'row')} of the data"
    yield from gallery(
        pictures("Predictive check", *drawings),
        f"{rows} beside {REPLICAS} data sets simulated from the posterior, worst fit first.",
    )
    if measured(fit):
        where = "all rows" if reads_all_rows(fit) else "a sample of the rows, which may miss them"
        failed = dict.fromkeys(m.columns[0] for m in misfits(fit) if m.feature not in _OF_SHARES)
        outcome = f"These tests fault {listing(failed)}, which a figure of shares need not show."
        yield Text(
            f"Each numeric column's spread was tested too, and its extremes in {where}. "
            + (outcome if failed else "These tests found no fault.")
        )


def validation(check: Check, _: View) -> Iterator[Block]:
    fit = check.fit
    if not (fit.accumulated.sources and (target := class_column(fit.spec))):
        return
    try:
        evaluation = evaluate(
            fit, folds=_FOLDS, seed=check.settings.seed, most_rows=_MOST_VALIDATED_ROWS
        )
    except BayeslabError:
        yield Text("There is no cross-validation. Run bayeslab evaluate to see why.")
        return
    rows = [
        (
            METHOD_NAMES[method],
            f"{scores.accuracy:.2%}",
            f"{scores.log_loss:.4f}" if scores.log_loss < float("inf") else "infinite",
            f"{scores.undecided:,.0f}",
        )
        for method, scores in evaluation.scores.items()
    ]
    some = "" if evaluation.rows == fit.rows else f" of the {fit.rows:,.0f}"
    yield TableBlock(
        (f"predicting {target}", "accuracy", "log loss", "undecided"),
        rows,
        f"{counted(evaluation.rows, 'row')}{some} in {evaluation.folds} folds, each predicted from "
        "the others. The log loss is infinite if a true state got probability 0, or no answer. "
        "Undecided rows, for which a method has no answer, count as wrong.",
    )
    drawings = [partial(figures.confusion, evaluation, method) for method in evaluation.scores]
    yield from gallery(
        pictures("Cross-validation", *drawings, partial(figures.calibration, evaluation)),
        "Below the diagonal of the calibration curve, a method is surer than it should be. The "
        "curve has only the rows that the method decided.",
    )
