"""The tables of entries that pages and notebooks share."""

import itertools
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from functools import partial

from bayeslab.reference.summary import summarise
from bayeslab.report.analysis.entries import find_entry, probabilities, reading_order, worst_first
from bayeslab.report.notes import (
    ABSENT,
    NOT_APPLICABLE,
    absence_notes,
    entry_cells,
    formatted,
    interval_ends,
    paired_cells,
    reference_name,
    without_ml,
)
from bayeslab.report.pages.blocks import TableBlock
from bayeslab.report.shortening import elided, told_apart
from bayeslab.workflow.diagnosis import Diagnosis
from bayeslab.workflow.results import Check, Fit, fit_of

_MOST_ROWS = 20
_WORST_SHOWN = 5
_MOST_FOLDED_ROWS = 1000
_LONGEST_LABEL = 200


def exact_figures(fit: Fit, label: str, interval: float) -> dict[str, float]:
    """Return the summary of one entry, by column."""
    entry = find_entry(fit, label)
    columns = summarise(fit.reference, entry.quantity, interval)
    return {name: float(own[entry.position]) for name, own in columns.items()}


def estimate_tables(fit: Fit, interval: float) -> list[TableBlock]:
    """Return ML, MAP and the posterior of every entry."""
    shown, folded = shown_and_folded(fit)
    no_ml, chances, rows = without_ml(fit), probabilities(fit), {}
    for label in [*shown, *folded[:_MOST_FOLDED_ROWS]]:
        own = exact_figures(fit, label, interval)
        centres = entry_cells(own, ("ml", "map", "mean"), has_ml=label not in no_ml)
        spread = [""] * 3 if label in chances else entry_cells(own, ("sd", "lower", "upper"))
        rows[label] = [*centres, *spread, formatted(own["mcse"], ".2g") if "mcse" in own else ""]
    mean = "Bayes" if chances >= rows.keys() else "Bayes mean"
    headings = ("ML", "MAP", mean, "sd", *interval_ends(interval), "MCSE")
    has_errors = any(row[-1] for row in rows.values())
    caption = "MCSE is the Monte Carlo standard error of a reference mean." * has_errors
    return entry_tables(headings, rows, shown, caption, len(shown) + len(folded))


def comparison_tables(check: Check, interval: float) -> list[TableBlock]:
    """Return the reference beside the draws for every entry, with the worst never folded."""
    entries, worst = check.judgement.entries, worst_first(check)
    faulted = [label for label in worst if entries[label].verdict != "agree"]
    shown, folded = shown_and_folded(check, {*faulted[:_MOST_ROWS], *worst[:_WORST_SHOWN]})
    in_view = set(shown)
    others = [label for label in dict.fromkeys([*worst, *entries]) if label not in in_view]
    listed = set(others[:_MOST_FOLDED_ROWS])
    chances, rows = probabilities(check.fit), {}
    for label in [*shown, *filter(listed.__contains__, dict.fromkeys([*folded, *others]))]:
        own, drawn = exact_figures(check.fit, label, interval), entries[label]
        cells = paired_cells(own, drawn)
        spread = ["", ""] if label in chances else cells[2:]
        # Each error is worked out when it is asked for, which would be slow for all.
        error = formatted(drawn.mcse, ".2g") if label in in_view else ""
        rows[label] = [str(drawn.verdict), *cells[:2], *spread, error]
    name = reference_name(check.fit)
    headings = ("verdict", f"{name} mean", "sampled mean", f"{name} sd", "sampled sd", "MCSE")
    caption = "MCSE is the Monte Carlo standard error of the sampled mean."
    caption = "The worst entries are among these. " * bool(others and worst) + caption
    return entry_tables(headings, rows, in_view, caption, len(entries))


def shown_and_folded(
    source: Fit | Check | Diagnosis, keep: Collection[str] = ()
) -> tuple[list[str], list[str]]:
    """Return the labels that a table shows and those that it folds away, each in reading order.

    Of too many population entries, the headlines and scalars are shown, then the smallest
    quantities. Quantities of one size fare alike, so that none is chosen by its place.
    """
    first, *groups = reading_order(source, keep)
    headlines = {} if isinstance(source, Diagnosis) else fit_of(source).headlines
    shown = {*keep, *itertools.islice(headlines, _MOST_ROWS)}
    names = {label: label.partition("[")[0] for label in first.shown}
    sizes = Counter(names.values())
    counts = Counter(sizes[name] for name in names.values())
    totals = itertools.accumulate(count for _, count in sorted(counts.items()))
    small = {s for s, total in zip(sorted(counts), totals, strict=True) if total <= _MOST_ROWS}
    shown.update(label for label, name in names.items() if sizes[name] in {1, *small})
    shown.update(label for run in groups for label in run.shown)
    every = [label for run in (first, *groups) for label in (*run.shown, *run.folded)]
    return [*filter(shown.__contains__, every)], [label for label in every if label not in shown]


def entry_tables(
    headings: Sequence[str],
    rows: Mapping[str, Sequence[str]],
    shown: Collection[str],
    caption: str,
    total: int = 0,
) -> list[TableBlock]:
    """Return a table of the rows `shown`, and a folded one of any others, of `total` entries."""
    names = told_apart([*rows], partial(elided, kept=_LONGEST_LABEL))
    top: list[list[str]] = []
    rest: list[list[str]] = []
    for name, (label, cells) in zip(names, rows.items(), strict=True):
        (top if label in shown else rest).append([name, *cells])
    if len(rows) < total:
        caption += f" {total - len(rows):,} of the {total:,} entries are only in --json."
    opener = f"The {'other ' * bool(top)}{len(rest):,} entries" if rest[1:] else "One more entry"
    parts = ((top, caption, ""), (rest, "" if top else caption, opener))
    return [compact_table(("entry", *headings), *part, code=[0]) for part in parts if part[0]]


def compact_table(
    headings: Sequence[str],
    rows: Sequence[Sequence[str]],
    caption: str,
    folded: str = "",
    code: Collection[int] = (),
) -> TableBlock:
    """Return a table without its empty columns, and with a word on each mark that is left."""
    columns, notes = [], []
    for heading, *cells in zip(headings, *rows, strict=True):
        if heading in ("ML", "MAP") and {*cells} <= {ABSENT, NOT_APPLICABLE}:
            notes.append(f"There is no {heading} to give.")
        elif any(cells):
            columns.append((heading, *cells))
    headings, *rows = zip(*columns, strict=True)
    caption = " ".join([caption, *notes, *absence_notes(rows)]).strip()
    return TableBlock(headings, rows, caption, code=code, folded=folded)
