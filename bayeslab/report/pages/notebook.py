"""What a notebook shows of a model, a posterior and a result."""

from collections.abc import Iterable
from functools import partial

from bayeslab.report import figures
from bayeslab.report.analysis.entries import distinct_cells
from bayeslab.report.notes import data_notes, method_notes, sampling_notes, size_and_evidence
from bayeslab.report.pages import cards, opening, sampling, tables, unjudged
from bayeslab.report.pages.blocks import Block, Notes, Text, View, gallery, pictures
from bayeslab.report.pages.rendering import render
from bayeslab.spec.records import Spec
from bayeslab.workflow.diagnosis import Diagnosis
from bayeslab.workflow.results import Check, Fit

_INTERVAL = 0.95
_MOST_FIGURES = 2


def model_html(spec: Spec) -> str:
    graph = gallery(pictures("Graph", partial(figures.graph, spec)))
    blocks: list[Block] = [*graph, *opening.equations(spec, spec.parameters, {})]
    if spec.document.fields.naive_bayes:
        blocks.append(Text("Features whose kind the spec leaves open are added with the data."))
    return _fragment(spec.document.title, blocks)


def posterior_html(fit: Fit) -> str:
    entries = distinct_cells(fit, [*fit.headlines, *fit.names], _MOST_FIGURES)
    drawings = (partial(figures.density, fit, entry.label) for entry in entries)
    blocks: list[Block] = [
        Text(f"{size_and_evidence(fit)}."),
        *opening.conflict_warning(fit),
        *cards.headline_cards(fit, _INTERVAL),
        *tables.estimate_tables(fit, _INTERVAL),
        *gallery(pictures("Prior and posterior", *drawings)),
        Notes(data_notes(fit) + method_notes(fit)),
    ]
    return _fragment(fit.title, blocks)


def result_html(check: Check) -> str:
    blocks = [
        *opening.answer(check, View(_INTERVAL)),
        *tables.comparison_tables(check, _INTERVAL),
        *sampling.reasons(check),
        *sampling.overlays(check, 1),
        Notes(data_notes(check.fit) + method_notes(check.fit) + sampling_notes(check)),
    ]
    return _fragment(check.fit.title, blocks)


def diagnosis_html(diagnosis: Diagnosis) -> str:
    blocks = [*unjudged.answer(diagnosis), *unjudged.summary(diagnosis, _INTERVAL)]
    return _fragment(diagnosis.title, blocks)


def _fragment(title: str, blocks: Iterable[Block]) -> str:
    return render("fragment.html", title=title, blocks=blocks)
