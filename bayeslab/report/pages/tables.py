"""The tables of entries that pages and notebooks share."""

import itertools
from collections.abc import Iterable, Mapping, Sequence

from bayeslab.api.posterior import Posterior
from bayeslab.api.result import Result
from bayeslab.reference.summary import summarise
from bayeslab.report.analysis.entries import find_entry, worst_first
from bayeslab.report.notes import ABSENT, figure, formatted, interval_ends, unlikely_states
from bayeslab.report.pages.blocks import Card, Cards, Table, clipped

MOST_ROWS = 20
_MOST_FOLDED_ROWS = 1000
_MOST_CARDS = 12
_LONGEST_LABEL = 200

type Figures = Mapping[str, float]


def exact_figures(
    posterior: Posterior, labels: Iterable[str], interval: float
) -> dict[str, Figures]:
    """The summary of these entries, in their order."""
    found: dict[str, Figures] = {label: {} for label in labels}
    for quantity in posterior.solution.quantities:
        for position, label in enumerate(quantity.labels):
            if label in found:
                columns = summarise(posterior.solution, quantity, interval)
                found[label] = {name: float(own[position]) for name, own in columns.items()}
    return found


def first_labels(posterior: Posterior, most: int) -> list[str]:
    """The headline entries and the first others, in the order of the spec."""
    every = [label for quantity in posterior.solution.quantities for label in quantity.labels]
    hidden = unlikely_states(posterior)
    every = [label for label in every if label not in hidden]
    kept = set(list(dict.fromkeys([*posterior.headlines, *every[:most]]))[:most])
    return [label for label in every if label in kept]


def headline_cards(posterior: Posterior, interval: float) -> list[Cards]:
    cards, labels = [], itertools.islice(posterior.headlines, _MOST_CARDS)
    for label, own in exact_figures(posterior, labels, interval).items():
        mean, median, lower, upper = _shown(own, "mean", "median", "lower", "upper")
        if find_entry(posterior, label).distribution(posterior.solution).whole:
            detail = f"The probability of {label}."
        else:
            centre = "median" if mean == ABSENT else "mean"
            detail = f"The {centre} of {label}, which lies between {lower} and {upper} "
            detail += f"with probability {100 * interval:g}%."
        cards.append(Card(posterior.headlines[label], median if mean == ABSENT else mean, detail))
    return [Cards(cards)] if cards else []


def estimate_table(posterior: Posterior, interval: float) -> Table:
    figures = exact_figures(posterior, first_labels(posterior, MOST_ROWS), interval)
    rows = [
        (clipped(label, _LONGEST_LABEL), *_shown(own, "ml", "map", "mean", "sd", "lower", "upper"))
        for label, own in figures.items()
    ]
    total = sum(quantity.entries for quantity in posterior.solution.quantities)
    notes = [f"{len(rows)} of {total:,} entries."] * (len(rows) < total)
    if any(ABSENT in row for row in rows):
        notes.append("A dash marks what does not exist, or is not unique.")
    headings = ("entry", "ML", "MAP", "Bayes mean", "sd", *interval_ends(interval))
    if all(quantity.states for quantity in posterior.solution.quantities):
        # The probability of a state says all there is to say of it.
        return Table((*headings[:3], "Bayes"), [row[:4] for row in rows], " ".join(notes), code=[0])
    return Table(headings, rows, " ".join(notes), code=[0])


def comparison_tables(result: Result, interval: float) -> list[Table]:
    """The worst entries, and folded away the rest."""
    labels = list(dict.fromkeys([*worst_first(result), *result.judgement.entries]))
    rows = []
    for label, own in exact_figures(result.posterior, labels[:_MOST_FOLDED_ROWS], interval).items():
        drawn = result.judgement.entries[label]
        numbers = (own["mean"], drawn.mean, own["sd"], drawn.sd)
        cells = [figure(number, own["sd"]) for number in numbers]
        rows.append((clipped(label, _LONGEST_LABEL), str(drawn.verdict), *cells))
    headings = ("entry", "verdict", "exact mean", "sampled mean", "exact sd", "sampled sd")
    # Each error is worked out when it is asked for, which would be slow for all.
    errors = [
        formatted(result.judgement.entries[label].mcse, ".2g") for label in labels[:MOST_ROWS]
    ]
    worst = [(*row, error) for row, error in zip(rows, errors, strict=False)]
    caption = "Worst first. MCSE is the Monte Carlo standard error of the sampled mean."
    tables = [Table((*headings, "MCSE"), worst, caption, code=[0])]
    if rest := rows[MOST_ROWS:]:
        opener = f"The next {len(rest):,} of {len(labels):,} entries"
        tables.append(Table(headings, rest, code=[0], folded=opener))
    return tables


def _shown(figures: Figures, *names: str) -> Sequence[str]:
    return [figure(figures[name], figures["sd"]) for name in names]
