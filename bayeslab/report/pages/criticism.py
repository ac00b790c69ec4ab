"""The sections that ask whether the model is any good."""

from collections.abc import Iterator
from functools import partial

from bayeslab.api.result import Result
from bayeslab.common.errors import BayeslabError, listing
from bayeslab.report import figures
from bayeslab.report.analysis.replicas import REPLICAS, replicas
from bayeslab.report.analysis.structure import class_column
from bayeslab.report.figures.canvas import METHOD_NAMES
from bayeslab.report.notes import counted, formatted
from bayeslab.report.pages.blocks import Block, Callout, Table, Text, View, gallery, pictures
from bayeslab.workflow.evaluation import evaluate

_MOST_CHECKS = 4
_MISFIT_SDS = 4.5
_FOLDS = 5
_MOST_VALIDATED_ROWS = 10_000


def predictive(result: Result, view: View) -> Iterator[Block]:
    posterior = result.posterior
    if not posterior.accumulated.statistics.sample:
        return
    try:
        data = replicas(posterior)
    except BayeslabError:
        # The message may name a path or quote a row.
        yield Text("There is no check, since data like this could not be simulated.")
        return
    checks = data.checks()
    misfits = [
        " with ".join(check.columns)
        for check in checks
        # An estimate from censored rows varies more than the replicas do.
        if check.surprise > _MISFIT_SDS and not data.censored(check.columns[0]).any()
    ]
    if misfits:
        sentence = f"The model seldom produces data like this: see {listing(misfits)}."
        yield Callout("warning", "The model misses a feature of the data", [sentence])
    vectors = [o.columns[:2] for o in data.observations.values() if o.columns[1:]]
    chosen = [*vectors[:1] * view.with_data, *(check.columns for check in checks)][:_MOST_CHECKS]
    drawings = (
        partial(
            figures.predictive_check,
            posterior,
            *own,
            interval=view.interval,
            with_data=view.with_data,
        )
        for own in chosen
    )
    rows = "The data" if data.size == posterior.rows else f"{counted(data.size, 'row')} of the data"
    yield from gallery(
        pictures("Predictive check", *drawings),
        f"{rows} beside {REPLICAS} data sets simulated from the posterior, worst fit first.",
    )


def validation(result: Result, _: View) -> Iterator[Block]:
    posterior = result.posterior
    if not (posterior.accumulated.sources and (target := class_column(posterior.plan.spec))):
        return
    try:
        evaluation = evaluate(
            posterior, folds=_FOLDS, seed=result.settings.seed, most_rows=_MOST_VALIDATED_ROWS
        )
    except BayeslabError:
        yield Text("There is no cross-validation. Run bayeslab evaluate to see why.")
        return
    rows = [
        (
            METHOD_NAMES[method],
            f"{scores.accuracy:.2%}",
            formatted(scores.log_loss, ".4f") if scores.log_loss < float("inf") else "infinite",
            f"{scores.undecided:,.0f}",
        )
        for method, scores in evaluation.scores.items()
    ]
    some = "" if evaluation.rows == posterior.rows else f" of the {posterior.rows:,.0f}"
    yield Table(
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
