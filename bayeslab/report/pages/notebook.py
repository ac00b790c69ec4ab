"""What a notebook shows of a model, a posterior and a result."""

from collections.abc import Iterable
from functools import partial

from bayeslab.api.model import Model
from bayeslab.api.posterior import Posterior
from bayeslab.api.result import Result
from bayeslab.report import figures
from bayeslab.report.analysis.entries import distinct_cells
from bayeslab.report.notes import counted, data_notes, method_notes, sampling_notes
from bayeslab.report.pages import opening, sampling, tables
from bayeslab.report.pages.blocks import Block, Notes, Text, View, gallery, pictures
from bayeslab.report.pages.rendering import render

_INTERVAL = 0.95
_MOST_FIGURES = 2


def model_html(model: Model) -> str:
    spec = model.spec
    graph = gallery(pictures("Graph", partial(figures.graph, model)))
    blocks: list[Block] = [*graph, *opening.equations(spec, spec.parameters, {})]
    if spec.document.fields.naive_bayes:
        blocks.append(Text("Features whose kind the spec leaves open are added with the data."))
    return _fragment(model.title, blocks)


def posterior_html(posterior: Posterior) -> str:
    entries = distinct_cells(posterior, [*posterior.headlines, *posterior], _MOST_FIGURES)
    drawings = (partial(figures.density, posterior, entry.label) for entry in entries)
    blocks: list[Block] = [
        Text(f"{counted(posterior.rows, 'row')}, log evidence {posterior.log_evidence:.4f}."),
        *opening.conflict_warning(posterior),
        *tables.headline_cards(posterior, _INTERVAL),
        tables.estimate_table(posterior, _INTERVAL),
        *gallery(pictures("Prior and posterior", *drawings)),
        Notes(data_notes(posterior) + method_notes(posterior)),
    ]
    return _fragment(posterior.title, blocks)


def result_html(result: Result) -> str:
    blocks = [
        *opening.answer(result, View(_INTERVAL)),
        *tables.comparison_tables(result, _INTERVAL),
        *sampling.overlays(result, 1),
        Notes(data_notes(result.posterior) + sampling_notes(result)),
    ]
    return _fragment(result.posterior.title, blocks)


def _fragment(title: str, blocks: Iterable[Block]) -> str:
    return render("fragment.html", title=title, blocks=blocks)
