"""The sections on the posterior: ML, MAP and Bayes, the path there, and the tables."""

from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np

from bayeslab.model.coverage import prior_only
from bayeslab.predict import Predictions
from bayeslab.predict.predictives import METHODS, Method
from bayeslab.report import figures
from bayeslab.report.analysis.coding import bits, description_length
from bayeslab.report.analysis.entries import distinct_cells
from bayeslab.report.analysis.history import history, is_shuffled
from bayeslab.report.analysis.next_row import NextRow, targets
from bayeslab.report.analysis.structure import grouped_parameters, probability_tables
from bayeslab.report.notes import ABSENT, METHOD_NAMES, figure, interval_ends
from bayeslab.report.pages.blocks import Block, TableBlock, Text, View, gallery, pictures
from bayeslab.report.pages.tables import compact_table, estimate_tables
from bayeslab.workflow.results import Check, Fit

_MOST_ESTIMATED = 2
_MOST_TARGETS = 2
_MOST_STATES = 8
_MOST_PATHS = 3
_FEWEST_POINTS = 3
_MOST_TABLES = 6


def methods(check: Check, view: View) -> Iterator[Block]:
    fit, interval = check.fit, view.interval
    spec = fit.spec
    yield Text(
        "Maximum likelihood (ML) takes the values that make the data likeliest. MAP takes the "
        "likeliest values given the prior too. Bayes keeps every value, weighted by its posterior."
    )
    yield from estimate_tables(fit, interval)
    grouped = grouped_parameters(spec)[:_MOST_ESTIMATED] if fit.rows else []
    yield from gallery(
        pictures("Groups", *(partial(figures.shrinkage, fit, n, interval) for n in grouped)),
        "The groups learn from each other, so each moves toward their average (dashed): "
        "the less data it has, the further.",
    )
    if not grouped:
        headlines = _headline_names(fit)
        names = sorted(spec.variables, key=lambda name: name not in headlines)
        drawings = [partial(figures.estimates, fit, name, interval) for name in names]
        yield from gallery(pictures("ML, MAP and Bayes", *drawings[:_MOST_ESTIMATED]))
    for target in targets(spec)[:_MOST_TARGETS]:
        row = NextRow.of(fit, target)
        if "bayes" in (predictions := row.predictions(fit.solution, interval)):
            yield _prediction_table(row, predictions, interval)
    if fit.rows and fit.log_evidence is not None:
        yield _evidence_table(fit, fit.log_evidence)


def _prediction_table(
    row: NextRow, found: Mapping[Method, Predictions], interval: float
) -> TableBlock:
    bayes, spread = found["bayes"], None
    if bayes.states:
        chances = np.concatenate(list(bayes.columns.values()))
        likeliest = np.sort(np.argsort(-chances, kind="stable")[:_MOST_STATES])
        names = {bayes.states[code]: f"chance of {bayes.states[code]}" for code in likeliest}
    else:
        lower, upper = interval_ends(interval)
        names = {"mean": "mean", "sd": "sd", "lower": lower, "upper": upper}
        spread = bayes.columns["sd"][0]
        if np.isnan(bayes.columns["mean"][0]):
            names = {"median": "median", "lower": lower, "upper": upper}
    order = METHODS[::-1]
    rows = [
        (name, *(figure(found[m].columns[key][0], spread) if m in found else ABSENT for m in order))
        for key, name in names.items()
    ]
    headings = (f"next {row.target}", *(METHOD_NAMES[method] for method in order))
    return compact_table(headings, rows, _given(row))


def _headline_names(fit: Fit) -> set[str]:
    return {label.partition("[")[0] for label in fit.headlines}


def _given(row: NextRow) -> str:
    cells = [f"{k} = {v if isinstance(v, str) else f'{v:.10g}'}" for k, v in row.given.items()]
    return f"The next row is taken to have {', '.join(cells)}." if cells else ""


def _evidence_table(fit: Fit, log_evidence: float) -> TableBlock:
    rows = [
        ("Log evidence, in nats", log_evidence),
        ("The data under Bayes, in bits", bits(log_evidence)),
    ]
    caption = "The evidence is the probability of the data before it was seen. "
    if length := description_length(fit):
        rows += [
            ("The MAP hypothesis, in bits", length.hypothesis),
            ("The data given that hypothesis, in bits", length.data),
            ("MAP's description length, in bits", length.hypothesis + length.data),
        ]
        caption += "MAP is the hypothesis with the shortest description."
        if not all(variable.discrete for variable in fit.spec.variables.values()):
            caption += (
                " Continuous values are coded by their density, so their bits depend on the units"
                " and may be negative."
            )
    else:
        caption += "MAP is not unique or is a spike, so it has no description length."
    if error := fit.log_evidence_mcse:
        caption += f" The log evidence has a standard error of {error:.1g} nats."
    return TableBlock(
        ("evidence", "value"), [(name, f"{value:,.2f}") for name, value in rows], caption
    )


def movement(check: Check, view: View) -> Iterator[Block]:
    fit, with_data = check.fit, view.with_data
    if len(history(fit, with_data)) < _FEWEST_POINTS:
        return
    variables = fit.spec.variables
    derived = [label for label in fit.headlines if label.partition("[")[0] not in variables]
    labels = [*(label for label in fit.headlines if label not in derived[1:]), *variables]
    entries = distinct_cells(fit, labels, _MOST_PATHS)
    drawings = [
        partial(figures.belief, fit, entry.label, view.interval, with_data=with_data)
        for entry in entries
    ]
    # By quadrature, ML and MAP would each take a search at every stop.
    ahead = targets(fit.spec)[:1] if not fit.solution.integrals else []
    shown = pictures("As rows came in", *drawings)
    predicted = pictures(
        "As rows came in",
        *(partial(figures.next_observation, fit, t, with_data=with_data) for t in ahead),
    )
    order = "a random order" if is_shuffled(fit, with_data) else "its order"
    caption = f"The posterior at points along the data, taken in {order}."
    if predicted:
        caption += " A method has no mark where it has no answer. "
        caption += _given(NextRow.of(fit, ahead[0]))
    yield from gallery(shown + predicted, caption)


def tables(check: Check, _: View) -> Iterator[Block]:
    fit = check.fit
    names = probability_tables(fit.spec)
    unreached = {label.partition("[")[0] for label in prior_only(fit.plan)}
    headlines = _headline_names(fit)
    kept = sorted(names, key=lambda name: (name not in headlines, name not in unreached))
    shown = [name for name in names if name in kept[:_MOST_TABLES]]
    caption = "The posterior mean of each probability, a row for each combination of the parents."
    if unreached & {*shown}:
        caption += " No data reached a row marked prior only."
    if len(shown) < len(names):
        caption += f" These are {len(shown)} of {len(names):,} tables."
    drawings = (partial(figures.probability_table, fit, name) for name in shown)
    yield from gallery(pictures("Probability table", *drawings), caption)
