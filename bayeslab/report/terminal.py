"""Results as text."""

import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from tabulate import tabulate

from bayeslab.api.posterior import Posterior
from bayeslab.common.errors import printable
from bayeslab.reference.summary import exact_entries
from bayeslab.report.notes import (
    ABSENT,
    counted,
    data_notes,
    figure,
    formatted,
    interval_ends,
    method_notes,
    sampling_notes,
    unlikely_states,
)
from bayeslab.workflow.pins import Miss

if TYPE_CHECKING:
    from bayeslab.agreement.judgement import Entry
    from bayeslab.api.result import Result

_WIDTH = 100
_MOST_CHECKED = 30
_MOST_FINDINGS = 5
_COMPARED = ("ML", "MAP", "mean", "sampled", "sd", "sampled", "MCSE", "ESS", "R-hat")


def table(headings: Sequence[str], rows: Iterable[Sequence[str | float | None]]) -> str:
    """Labels to the left, and all else to the right."""
    cells = [[printable(c) if isinstance(c, str) else figure(c) for c in row] for row in rows]
    alignment = ["left", *["right"] * (len(headings) - 1)] if cells else None
    return tabulate(cells, [*map(printable, headings)], colalign=alignment, disable_numparse=True)


def paragraphs(*blocks: str) -> str:
    return "\n\n".join(filter(None, blocks))


def prose(sentences: Iterable[str]) -> str:
    return "\n".join(
        textwrap.fill(
            printable(s),
            _WIDTH,
            subsequent_indent="  ",
            break_on_hyphens=False,
            break_long_words=False,
        )
        for s in sentences
    )


def _heading(posterior: Posterior) -> str:
    rows = counted(posterior.rows, "row")
    return printable(f"{posterior.title}: {rows}, log evidence {posterior.log_evidence:.4f}")


def _headlines(posterior: Posterior, entries: Mapping[str, Mapping[str, float | None]]) -> str:
    names = posterior.headlines.items()
    return prose(
        f"{name}: {figure(entries[label]['mean'], entries[label]['sd'])}" for label, name in names
    )


def _cut(shown: int, total: int, which: str) -> str:
    if shown == total:
        return ""
    return f"\n... the {which} {shown} of {total:,} entries. --json and summary() have them all."


def posterior_text(posterior: Posterior, interval: float = 0.95, most: int = 2_000) -> str:
    hidden = unlikely_states(posterior)
    entries = exact_entries(posterior.solution, interval)
    entries = {label: entry for label, entry in entries.items() if label not in hidden}
    names = ["mean", "sd", "lower", "upper", "ml", "map"]
    if any("mcse" in entry for entry in entries.values()):
        names.append("mcse")
    rows = [
        (label, *(figure(entry.get(name), entry["sd"]) for name in names))
        for label, entry in list(entries.items())[:most]
    ]
    ends = interval_ends(interval)
    notes = [*data_notes(posterior), *method_notes(posterior)]
    if any(ABSENT in row[1:7] for row in rows):
        notes.append(f"{ABSENT} marks what does not exist, or is not unique.")
    return paragraphs(
        _heading(posterior),
        table(("", "mean", "sd", *ends, "ML", "MAP", *names[6:]), rows)
        + _cut(len(rows), len(entries), "first"),
        _headlines(posterior, entries),
        prose(notes),
        misses_text(posterior.misses),
    )


def result_text(result: "Result", interval: float = 0.95) -> str:
    posterior, hidden = result.posterior, unlikely_states(result.posterior)
    sampled = {
        label: entry
        for label, entry in result.judgement.entries.items()
        if label not in hidden or entry.verdict == "disagree"
    }
    exact = exact_entries(posterior.solution, interval)
    worst = set(sorted(sampled, key=lambda label: -sampled[label].severity)[:_MOST_CHECKED])
    rows = [
        (label, *_compared(exact[label], sampled[label])) for label in sampled if label in worst
    ]
    findings = (finding.sentence for finding in result.judgement.findings[:_MOST_FINDINGS])
    others = [sentence for sentence in findings if sentence not in result.sentence]
    return paragraphs(
        _heading(posterior),
        table(("", *_COMPARED, "verdict"), rows) + _cut(len(rows), len(sampled), "worst"),
        _headlines(posterior, exact),
        prose([*data_notes(posterior), *method_notes(posterior), *sampling_notes(result)]),
        misses_text(result.misses),
        prose([f"{result.verdict.upper()}. {result.sentence}", *others]),
    )


def _compared(exact: Mapping[str, float | None], sampled: "Entry") -> list[str]:
    numbers = (exact["ml"], exact["map"], exact["mean"], sampled.mean, exact["sd"], sampled.sd)
    diagnostics = ((sampled.mcse, ".2g"), (sampled.ess_bulk, ".0f"), (sampled.r_hat, ".3f"))
    return [
        *(figure(number, exact["sd"]) for number in numbers),
        *(formatted(value, form) for value, form in diagnostics),
        sampled.verdict,
    ]


def misses_text(misses: Sequence[Miss]) -> str:
    if not misses:
        return ""
    rows = []
    for miss in misses[:_MOST_CHECKED]:
        values = (figure(value, miss.tolerance * 10) for value in (miss.expected, miss.exact))
        rows.append((miss.label, miss.figure, *values, f"{miss.tolerance:g}"))
    return (
        f"MISSED {counted(len(misses), 'pinned value')} under expect. "
        "If the change is intended, run `bayeslab pin`.\n"
        + table(("", "figure", "expected", "exact", "tolerance"), rows)
    )
