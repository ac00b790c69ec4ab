"""The sections that ask whether the model is any good."""

from collections.abc import Iterator
from functools import partial

from bayeslab.common.errors import BayeslabError, listing
from bayeslab.report import figures
from bayeslab.report.analysis.replicas import REPLICAS, replicas
from bayeslab.report.analysis.structure import class_column
from bayeslab.report.notes import METHOD_NAMES, counted
from bayeslab.report.pages.blocks import Block, Callout, TableBlock, Text, View, gallery, pictures
from bayeslab.workflow.evaluation.validation import evaluate
from bayeslab.workflow.results import Check

_MOST_CHECKS = 4
_MISFIT_SDS = 4.5
_FOLDS = 5
_MOST_VALIDATED_ROWS = 10_000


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
    misfits = [
        " with ".join(each.columns)
        for each in checks
        # An estimate from censored rows varies more than the replicas do.
        if each.surprise > _MISFIT_SDS and not data.censored(each.columns[0]).any()
    ]
    if misfits:
        sentence = f"The model seldom produces data like this: see {listing(misfits)}."
        yield Callout("warning", "The model misses a feature of the data", [sentence])
    vectors = [o.columns[:2] for o in data.observations.values() if o.columns[1:]]
    chosen = [*vectors[:1] * view.with_data, *(each.columns for each in checks)][:_MOST_CHECKS]
    plot = partial(figures.predictive_check, fit, interval=view.interval, with_data=view.with_data)
    drawings = (partial(plot, *own) for own in chosen)
    rows = "The data" if data.size == fit.rows else f"{counted(data.size, 'row')} of the data"
    yield from gallery(
        pictures("Predictive check", *drawings),
        f"{rows} beside {REPLICAS} data sets simulated from the posterior, worst fit first.",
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
        "Below the diagonal of the calibration curve, a method is surer than it should be.",
    )
