"""The tables of entries that pages and notebooks share."""

import itertools

from bayeslab.reference.summary import summarise
from bayeslab.report.analysis.entries import find_entry, worst_first
from bayeslab.report.notes import (
    ABSENT,
    absence_notes,
    entry_cells,
    entry_figure,
    formatted,
    interval_ends,
    paired_cells,
    reference_name,
    unlikely_states,
    without_ml,
)
from bayeslab.report.pages.blocks import Card, Cards, TableBlock, clipped
from bayeslab.workflow.results import Check, Fit

MOST_ROWS = 20
_MOST_FOLDED_ROWS = 1000
_MOST_CARDS = 12
_LONGEST_LABEL = 200


def exact_figures(fit: Fit, label: str, interval: float) -> dict[str, float]:
    """Return the summary of one entry, by column."""
    entry = find_entry(fit, label)
    columns = summarise(fit.reference, entry.quantity, interval)
    return {name: float(own[entry.position]) for name, own in columns.items()}


def first_labels(fit: Fit, most: int) -> list[str]:
    """Return the headline entries and the first others, in the order of the spec."""
    every = [label for quantity in fit.reference.quantities for label in quantity.labels]
    hidden = unlikely_states(fit)
    every = [label for label in every if label not in hidden]
    kept = set(list(dict.fromkeys([*fit.headlines, *every[:most]]))[:most])
    return [label for label in every if label in kept]


def headline_cards(fit: Fit, interval: float) -> list[Cards]:
    cards = []
    for label in itertools.islice(fit.headlines, _MOST_CARDS):
        own = exact_figures(fit, label, interval)
        mean, median, lower, upper = (
            entry_figure(own, name) for name in ("mean", "median", "lower", "upper")
        )
        if find_entry(fit, label).distribution(fit.reference).whole:
            detail = f"The probability of {label}."
        else:
            centre = "median" if mean == ABSENT else "mean"
            detail = f"The {centre} of {label}, which lies between {lower} and {upper} "
            detail += f"with probability {100 * interval:g}%."
        cards.append(Card(fit.headlines[label], median if mean == ABSENT else mean, detail))
    return [Cards(cards)] if cards else []


def estimate_table(fit: Fit, interval: float) -> TableBlock:
    figures = {label: exact_figures(fit, label, interval) for label in first_labels(fit, MOST_ROWS)}
    names, no_ml = ("ml", "map", "mean", "sd", "lower", "upper"), without_ml(fit)
    rows = [
        [clipped(label, _LONGEST_LABEL), *entry_cells(own, names, has_ml=label not in no_ml)]
        for label, own in figures.items()
    ]
    total = sum(quantity.entries for quantity in fit.reference.quantities)
    notes = [f"{len(rows)} of {total:,} entries."] * (len(rows) < total)
    notes += absence_notes(rows)
    headings = ("entry", "ML", "MAP", "Bayes mean", "sd", *interval_ends(interval))
    if all(quantity.states for quantity in fit.reference.quantities):
        # The probability of a state says all there is to say of it.
        return TableBlock(
            (*headings[:3], "Bayes"), [row[:4] for row in rows], " ".join(notes), code=[0]
        )
    if not any("mcse" in own for own in figures.values()):
        return TableBlock(headings, rows, " ".join(notes), code=[0])
    for row, own in zip(rows, figures.values(), strict=True):
        row.append(formatted(own["mcse"], ".2g") if "mcse" in own else "")
    notes.append("MCSE is the Monte Carlo standard error of a reference mean.")
    return TableBlock((*headings, "MCSE"), rows, " ".join(notes), code=[0])


def comparison_tables(check: Check, interval: float) -> list[TableBlock]:
    """Return the worst entries, and folded away the rest."""
    labels = list(dict.fromkeys([*worst_first(check), *check.judgement.entries]))
    rows = []
    for label in labels[:_MOST_FOLDED_ROWS]:
        own, drawn = exact_figures(check.fit, label, interval), check.judgement.entries[label]
        rows.append((clipped(label, _LONGEST_LABEL), str(drawn.verdict), *paired_cells(own, drawn)))
    name = reference_name(check.fit)
    headings = ("entry", "verdict", f"{name} mean", "sampled mean", f"{name} sd", "sampled sd")
    # Each error is worked out when it is asked for, which would be slow for all.
    errors = [formatted(check.judgement.entries[label].mcse, ".2g") for label in labels[:MOST_ROWS]]
    worst = [(*row, error) for row, error in zip(rows, errors, strict=False)]
    caption = "Worst first. MCSE is the Monte Carlo standard error of the sampled mean."
    tables = [TableBlock((*headings, "MCSE"), worst, caption, code=[0])]
    if rest := rows[MOST_ROWS:]:
        opener = f"The next {len(rest):,} of {len(labels):,} entries"
        tables.append(TableBlock(headings, rest, code=[0], folded=opener))
    return tables
