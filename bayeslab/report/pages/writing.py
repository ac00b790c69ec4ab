"""A result's page, and the index of several."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from bayeslab.analysis.prior import conflicts
from bayeslab.common.writing import replacing
from bayeslab.exact.summary import interval_levels
from bayeslab.report.notes import counted
from bayeslab.report.pages import criticism, learning, opening, provenance, sampling
from bayeslab.report.pages.blocks import Gallery, Section
from bayeslab.report.pages.rendering import render
from bayeslab.result import Result

_SECTIONS = {
    "": opening.answer,
    "The model": opening.model,
    "Exact beside sampled": sampling.comparison,
    "ML, MAP and Bayes": learning.methods,
    "How belief moved": learning.movement,
    "Probability tables": learning.tables,
    "Predictive check": criticism.predictive,
    "Cross-validation": criticism.validation,
    "Diagnostics": sampling.diagnostics,
    "To reproduce this page": provenance.provenance,
}
"""From the answer down. A section that has nothing to say of a model is left out."""


@dataclass(frozen=True)
class Listing:
    """A line of the index."""

    title: str
    verdict: str
    sentence: str
    link: str = ""

    @classmethod
    def of(cls, result: Result, page: Path) -> "Listing":
        sentences = [result.sentence]
        if result.misses:
            sentences.append(f"It missed {counted(len(result.misses), 'pinned value')}.")
        if conflicts(result.posterior):
            sentences.append("The prior and the data conflict.")
        verdict = "missed" if result.misses and result.verdict == "agree" else str(result.verdict)
        return cls(result.posterior.title, verdict, " ".join(sentences), _url(page.name))


def write_report(result: Result, path: Path, interval: float) -> Path:
    """One HTML file, or if the path ends in `.md`, Markdown with its figures in a folder beside."""
    interval_levels(interval)
    every = (Section(name, list(blocks(result, interval))) for name, blocks in _SECTIONS.items())
    sections = [section for section in every if section.blocks]
    document = result.posterior.plan.spec.document
    links = _write_figures(sections, path) if _is_markdown(path) else {}
    values = {"title": document.title, "description": document.fields.description}
    return _write(path, "report", sections=sections, links=links, **values)


def write_index(listings: Sequence[Listing], path: Path) -> Path:
    return _write(path, "index", title="Verdicts", listings=listings)


def _write_figures(sections: Sequence[Section], page: Path) -> dict[object, str]:
    """The link to each picture. Markdown viewers refuse images that are written into the text."""
    blocks = (block for section in sections for block in section.blocks)
    shown = (
        picture for block in blocks if isinstance(block, Gallery) for picture in block.pictures
    )
    links: dict[object, str] = {}
    for number, picture in enumerate(shown, 1):
        name = f"{page.stem}.figures/{number:02}.svg"
        with replacing(page.parent / name) as temporary:
            temporary.write_text(picture.svg, encoding="utf-8")
        links[picture] = _url(name)
    return links


def _write(path: Path, template: str, **values: object) -> Path:
    text = render(f"{template}.{'md' if _is_markdown(path) else 'html'}", **values)
    with replacing(path) as temporary:
        temporary.write_text(text, encoding="utf-8")
    return path


def _is_markdown(path: Path) -> bool:
    return path.suffix.lower() == ".md"


def _url(name: str) -> str:
    return quote(os.fsencode(name))
