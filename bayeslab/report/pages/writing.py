"""A result's page, and the index of a folder's pages."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from urllib.parse import unquote

from bayeslab.common.writing import replacing, require_no_loss
from bayeslab.reference.summary import interval_levels
from bayeslab.report.notes import MISFIT, counted, reference_name
from bayeslab.report.pages import (
    criticism,
    learning,
    opening,
    provenance,
    regression,
    sampling,
    sensitivity,
    unjudged,
)
from bayeslab.report.pages.blocks import Callout, Gallery, Picture, Section, View
from bayeslab.report.pages.rendering import render
from bayeslab.report.pages.written import (
    Kind,
    Listing,
    Written,
    is_markdown,
    loss,
    spec_key,
    stamped,
    url,
)
from bayeslab.workflow.diagnosis import Diagnosis
from bayeslab.workflow.results import Check

_SECTIONS = {
    "": opening.answer,
    "The model": opening.model,
    "Regression": regression.regression,
    "{reference} beside sampled": sampling.comparison,
    "ML, MAP and Bayes": learning.methods,
    "How belief moved": learning.movement,
    "Does the prior matter?": sensitivity.section,
    "Probability tables": learning.tables,
    "Predictive check": criticism.predictive,
    "Cross-validation": criticism.validation,
    "Diagnostics": sampling.diagnostics,
    "To reproduce this page": provenance.provenance,
}
"""From the answer down. A section that has nothing to say of a model is left out."""
_NEED_SPEC = (learning.__name__, criticism.__name__, regression.__name__, sensitivity.__name__)

_FAILURE = Callout(
    "failed",
    "Failed",
    [
        "The latest run failed, so there is no verdict. Run bayeslab report to see why.",
        "All that follows is from an earlier run.",
    ],
)


def require_renewable(path: Path, kind: Kind, *, overwrite: bool) -> None:
    """Refuse if writing this page, or its figures, would lose something."""
    require_no_loss(path, partial(loss, kind), overwrite=overwrite)
    for figure in _figures_of(path) if kind == "report" else ():
        require_no_loss(figure, partial(loss, "figure"), overwrite=overwrite)


def write_report(check: Check | Diagnosis, path: Path, view: View, *, overwrite: bool) -> Path:
    """Write one HTML file or, for `.md`, Markdown with a folder of figures. Return `path`."""
    interval_levels(view.interval)
    require_renewable(path, "report", overwrite=overwrite)
    view = replace(view, is_markdown=is_markdown(path))
    if isinstance(check, Diagnosis):
        title, spec, every = check.title, check.spec, unjudged.sections(check, view)
        written = check.written
    else:
        title, written, every = check.fit.title, check.fit.written, _sections(check, view)
        spec = None if written else check.fit.spec
    sections = [section for section in every if section.blocks]
    links = _write_figures(sections, path, overwrite=overwrite) if is_markdown(path) else {}
    values = {"title": title, "description": spec.document.fields.description if spec else ""}
    index = view.invocation and view.invocation.index
    text = _rendered(path, "report", sections=sections, links=links, index=index, **values)
    source = written.source if written else spec and spec.document.path
    key = spec_key(Path(source), path) if source else None
    _write(path, "report", text, key, overwrite=overwrite)
    return path


def _sections(check: Check, view: View) -> list[Section]:
    reference = reference_name(check.fit).capitalize()
    return [
        Section(heading.format(reference=reference), list(blocks(check, view)))
        for heading, blocks in _SECTIONS.items()
        if check.fit.has_spec or blocks.__module__ not in _NEED_SPEC
    ]


def mark_failed(path: Path, *, overwrite: bool) -> None:
    """Say at the top of an earlier report, if there is one, that its verdict no longer stands."""
    page = Written.read(path)
    if page and (listing := page.listing()) and listing.verdict != _FAILURE.tone:
        text = page.below_title(_rendered(path, "callout", block=_FAILURE))
        _write(path, "report", text, page.spec_key, overwrite=overwrite)


def listing_of(path: Path) -> Listing | None:
    """Return the index's line for the report at `path`, or None if there is no report."""
    return page.listing() if (page := Written.read(path)) else None


def write_index(path: Path, specs: Mapping[Path, Path], *, overwrite: bool) -> None:
    """List these specs, each given by the path of its page, and the folder's other pages."""
    failure = "This spec has no page. Run bayeslab report on it to see why."
    listings = [
        listing_of(page) or Listing(spec.name, "failed", failure) for page, spec in specs.items()
    ]
    others = sorted(set(path.parent.glob(f"*{path.suffix}")) - specs.keys())
    listings += filter(None, map(listing_of, others))
    titles = Counter(listing.title for listing in listings)
    listings = [
        replace(each, title=f"{each.title} ({unquote(each.link)})")
        if each.link and titles[each.title] > 1
        else each
        for each in listings
    ]
    listings.sort(key=lambda listing: listing.rank)
    text = _rendered(path, "index", title="Verdicts", count=_count(listings), listings=listings)
    _write(path, "index", text, overwrite=overwrite)


def _count(listings: Sequence[Listing]) -> str:
    verdicts = Counter(listing.verdict for listing in listings)
    parts = ", ".join(f"{count:,} {verdict}" for verdict, count in verdicts.items())
    sentence = f"{counted(len(listings), 'model')}: {parts}."
    if misfits := sum(MISFIT in listing.warnings for listing in listings):
        sentence += f" {misfits:,} {'miss' if misfits > 1 else 'misses'} a feature of the data."
    return sentence


def _figures_of(page: Path) -> list[Path]:
    folder = page.with_suffix(".figures") if is_markdown(page) else None
    return sorted(folder.glob("[0-9][0-9].svg")) if folder else []


def _write_figures(
    sections: Sequence[Section], page: Path, *, overwrite: bool
) -> dict[Picture, str]:
    """Write each picture and return its link, since Markdown viewers refuse embedded images."""
    blocks = (block for section in sections for block in section.blocks)
    shown = (
        picture for block in blocks if isinstance(block, Gallery) for picture in block.pictures
    )
    links, stale = {}, set(_figures_of(page))
    for number, picture in enumerate(shown, 1):
        name = f"{page.stem}.figures/{number:02}.svg"
        _write(page.parent / name, "figure", picture.svg, overwrite=overwrite)
        stale.discard(page.parent / name)
        links[picture] = url(name)
    # What is left of a longer page may show rows.
    for figure in stale:
        if not loss("figure", figure):
            figure.unlink()
    return links


def _rendered(path: Path, template: str, **values: object) -> str:
    return render(f"{template}.{'md' if is_markdown(path) else 'html'}", **values)


def _write(path: Path, kind: Kind, text: str, key: str | None = None, *, overwrite: bool) -> None:
    with replacing(path, partial(loss, kind), overwrite=overwrite) as temporary:
        temporary.write_text(stamped(text, kind, key), encoding="utf-8")
