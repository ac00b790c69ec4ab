"""The sections on the draws: beside the reference, and on their own."""

import math
from collections.abc import Iterable, Iterator
from functools import partial

from bayeslab.report import figures
from bayeslab.report.analysis.entries import distinct_cells, worst_first
from bayeslab.report.figures.chains import MOST_CHAINS
from bayeslab.report.figures.marginals import BAND_LEVEL
from bayeslab.report.notes import formatted, reference_name, sampling_notes, verdict_notes
from bayeslab.report.pages.blocks import Block, Gallery, Notes, View, gallery, pictures
from bayeslab.report.pages.tables import comparison_tables, entry_tables, shown_and_folded
from bayeslab.workflow.diagnosis import Diagnosis
from bayeslab.workflow.results import Check

_MOST_COMPARED = 4
_MOST_REASONS = 6
_MOST_SURFACES = 2
_MOST_TRACED = 2
_MOST_DIAGNOSED = 10


def comparison(check: Check, view: View) -> Iterator[Block]:
    yield from comparison_tables(check, view.interval)
    yield from reasons(check)
    yield from overlays(check, _MOST_COMPARED)
    pairs = check.fit.solution.pair_densities if check.fit.has_spec else []
    parts = range(len(pairs[:_MOST_SURFACES]))
    yield from gallery(
        pictures("Contours", *(partial(figures.contours, check, part) for part in parts)),
        "Some of the draws over the exact contours. Right draws thin out evenly: half lie inside "
        "the inner contour, and 1 in 100 outside the outer one.",
    )


def reasons(check: Check) -> list[Notes]:
    """Return why each of the worst entries does not agree, which its mean and sd need not show."""
    judgement = check.judgement
    gravest = {label: each for each in reversed(judgement.findings) for label in each.labels}
    faulted = [label for label in worst_first(check) if label in gravest]
    # One finding may be on several entries.
    sentences = list(dict.fromkeys(gravest[label].sentence for label in faulted))
    notes = [*sentences[:_MOST_REASONS], *verdict_notes(check)]
    return [Notes(notes)] if notes else []


def overlays(check: Check, most: int) -> list[Gallery]:
    """Return the figures of the `most` worst entries, with half the places kept for headlines."""
    worst = worst_first(check)
    headlines = [label for label in worst if label in check.fit.headlines]
    order = [*worst[: math.ceil(most / 2)], *headlines, *worst]
    shown, has_ecdf, name = [], False, reference_name(check.fit)
    chosen = distinct_cells(check.fit, order, most)
    has_prior = check.fit.has_spec and check.fit.spec.has_normalised_prior
    title = f"{'Prior, ' * has_prior}{name} and draws".capitalize()
    for entry in sorted(chosen, key=lambda each: worst.index(each.label)):
        shown += pictures(title, partial(figures.density, check, entry.label))
        ecdf = pictures(f"Draws less {name}", partial(figures.ecdf_difference, check, entry.label))
        shown, has_ecdf = shown + ecdf, has_ecdf or bool(ecdf)
    caption = f"The {'prior, the ' * has_prior}{name} posterior and the draws, worst first."
    if has_ecdf:
        caption += (
            f" The ECDF difference is the share of the draws below each {name} quantile, less the"
            " share that belongs there. Right draws keep all entries inside their bands about"
            f" {BAND_LEVEL:.0%} of the time or more. The verdict's tests can see smaller faults."
        )
    return gallery(shown, caption)


def diagnostics(check: Check, _: View) -> Iterator[Block]:
    yield Notes(sampling_notes(check))
    entries, worst = check.judgement.entries, worst_first(check)
    if not worst:
        return
    # ArviZ takes milliseconds an entry, so only the worst are diagnosed.
    diagnosed = worst[:_MOST_DIAGNOSED]
    rows = {
        label: (
            formatted(entries[label].r_hat, ".3f"),
            *(formatted(ess, ",.0f") for ess in (entries[label].ess_bulk, entries[label].ess_tail)),
        )
        for label in shown_and_folded(check, diagnosed)[0]
        if label in diagnosed
    }
    caption = "ESS is the effective sample size."
    if len(diagnosed) < len(worst):
        caption += f" These are the {len(diagnosed)} worst of {len(worst):,} entries."
    yield from entry_tables(("R-hat", "bulk ESS", "tail ESS"), rows, diagnosed, caption)
    traced = distinct_cells(check.fit, worst, _MOST_TRACED)
    yield from chain_plots(check, (entry.label for entry in traced))


def chain_plots(check: Check | Diagnosis, labels: Iterable[str]) -> Iterator[Block]:
    """Yield the trace and rank plots of these entries."""
    shown = []
    for label in labels:
        drawings = (partial(draw, check, label) for draw in (figures.trace, figures.rank))
        shown += pictures("Chains", *drawings)
    some = f", for the first {MOST_CHAINS}" if check.chains.shape[0] > MOST_CHAINS else ""
    marks = " A tick under a trace marks a divergence." if check.chains.divergences else ""
    yield from gallery(shown, f"A line a chain{some}. Chains that mix well look alike.{marks}")
