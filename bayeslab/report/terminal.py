"""Results as text."""

import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from tabulate import tabulate

from bayeslab.errors import printable
from bayeslab.exact.summary import exact_entries
from bayeslab.pins import Miss
from bayeslab.posterior import Posterior
from bayeslab.report.notes import ABSENT, counted, data_notes, figure, method_notes, sampling_notes

if TYPE_CHECKING:
    from bayeslab.result import Result

_WIDTH = 100
_MOST_CHECKED = 30


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Labels to the left, and all else to the right."""
    cells = [
        [printable(cell) if isinstance(cell, str) else figure(cell) for cell in row] for row in rows
    ]  # type: ignore[arg-type]
    alignment = ["left", *["right"] * (len(headings) - 1)] if cells else None
    return tabulate(
        cells,
        [printable(heading) for heading in headings],
        colalign=alignment,
        disable_numparse=True,
    )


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
    return printable(
        f"{posterior.title}: {counted(posterior.rows, 'row')}, log evidence {posterior.log_evidence:.4f}"
    )


def _headlines(posterior: Posterior, entries: Mapping[str, Mapping[str, float | None]]) -> str:
    names = posterior.headlines.items()
    return prose(
        f"{name}: {figure(entries[label]['mean'], entries[label]['sd'])}" for label, name in names
    )


def _cut(shown: int, total: int, which: str) -> str:
    return (
        f"\n... the {which} {shown} of {total:,} entries. --json and summary() have them all."
        if shown < total
        else ""
    )


def posterior_text(posterior: Posterior, interval: float = 0.95, most: int = 2_000) -> str:
    entries = exact_entries(posterior.solution, interval)
    names = (
        "mean",
        "sd",
        "lower",
        "upper",
        "ml",
        "map",
        *["mcse"] * any("mcse" in e for e in entries.values()),
    )
    rows = [
        (label, *(figure(entry.get(name), entry["sd"]) for name in names))
        for label, entry in list(entries.items())[:most]
    ]
    ends = (f"{50 * (1 - interval):g}%", f"{50 * (1 + interval):g}%")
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
    posterior, sampled = result.posterior, result.judgement.entries
    exact = exact_entries(posterior.solution, interval)
    labels = (
        list(sampled)
        if len(sampled) <= _MOST_CHECKED
        else sorted(sampled, key=lambda label: -sampled[label].severity)[:_MOST_CHECKED]
    )
    rows = []
    for label in labels:
        own, entry, sd = exact[label], sampled[label], exact[label]["sd"]
        numbers = (own["ml"], own["map"], own["mean"], entry.mean, sd, entry.sd)
        diagnostics = (f"{entry.mcse:.2g}", f"{entry.ess_bulk:.0f}", f"{entry.r_hat:.3f}")
        rows.append(
            (
                label,
                *(figure(n, sd) for n in numbers),
                *(ABSENT if d in ("nan", "inf") else d for d in diagnostics),
                entry.verdict,
            )
        )
    headings = (
        "",
        "ML",
        "MAP",
        "mean",
        "sampled",
        "sd",
        "sampled",
        "MCSE",
        "ESS",
        "R-hat",
        "verdict",
    )
    others = [
        f.sentence for f in result.judgement.findings[:5] if f.sentence not in result.sentence
    ]
    return paragraphs(
        _heading(posterior),
        table(headings, rows) + _cut(len(rows), len(sampled), "worst"),
        _headlines(posterior, exact),
        prose([*data_notes(posterior), *method_notes(posterior), *sampling_notes(result)]),
        misses_text(result.misses),
        prose([f"{result.verdict.upper()}. {result.sentence}", *others]),
    )


def misses_text(misses: Sequence[Miss]) -> str:
    if not misses:
        return ""
    rows = [
        (
            m.label,
            m.figure,
            *(figure(value, m.tolerance * 10) for value in (m.expected, m.exact)),
            f"{m.tolerance:g}",
        )
        for m in misses[:_MOST_CHECKED]
    ]
    advice = "If the change is intended, run `bayeslab pin`."
    return f"MISSED {counted(len(misses), 'pinned value')} under expect. {advice}\n" + table(
        ("", "figure", "expected", "exact", "tolerance"), rows
    )
