"""Results as text."""

import math
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from bayeslab.common.errors import printable
from bayeslab.reference.summary import exact_entries
from bayeslab.report.notes import (
    ABSENT,
    METHOD_NAMES,
    count_text,
    counted,
    data_notes,
    figure,
    formatted,
    interval_ends,
    method_notes,
    sampling_notes,
    unlikely_states,
)
from bayeslab.workflow.evaluation.scores import CrossValidation, Scores
from bayeslab.workflow.pins import Miss
from bayeslab.workflow.results import Check, Fit

if TYPE_CHECKING:
    from bayeslab.agreement.judgement import Entry

_WIDTH = 100
_MOST_CHECKED = 30
_MOST_FINDINGS = 5
_MOST_STATES_SHOWN = 30
_COMPARED = ("ML", "MAP", "mean", "sampled", "sd", "sampled", "MCSE", "ESS", "R-hat")


def table(headings: Sequence[str], rows: Iterable[Sequence[str | float | None]]) -> str:
    """Return a table as text, with the first column to the left and the others to the right."""
    from tabulate import tabulate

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


def _heading(fit: Fit) -> str:
    rows = counted(fit.rows, "row")
    return printable(f"{fit.title}: {rows}, log evidence {fit.log_evidence:.4f}")


def _headlines(fit: Fit, entries: Mapping[str, Mapping[str, float | None]]) -> str:
    names = fit.headlines.items()
    return prose(
        f"{name}: {figure(entries[label]['mean'], entries[label]['sd'])}" for label, name in names
    )


def _cut(shown: int, total: int, which: str) -> str:
    if shown == total:
        return ""
    return f"\n... the {which} {shown} of {total:,} entries. --json and summary() have them all."


def posterior_text(fit: Fit, interval: float = 0.95, most: int = 2_000) -> str:
    hidden = unlikely_states(fit)
    entries = exact_entries(fit.solution, interval)
    entries = {label: entry for label, entry in entries.items() if label not in hidden}
    names = ["mean", "sd", "lower", "upper", "ml", "map"]
    if any("mcse" in entry for entry in entries.values()):
        names.append("mcse")
    rows = [
        (label, *(figure(entry.get(name), entry["sd"]) for name in names))
        for label, entry in list(entries.items())[:most]
    ]
    ends = interval_ends(interval)
    notes = [*data_notes(fit), *method_notes(fit)]
    if any(ABSENT in row[1:7] for row in rows):
        notes.append(f"{ABSENT} marks what does not exist, or is not unique.")
    return paragraphs(
        _heading(fit),
        table(("", "mean", "sd", *ends, "ML", "MAP", *names[6:]), rows)
        + _cut(len(rows), len(entries), "first"),
        _headlines(fit, entries),
        prose(notes),
        misses_text(fit.misses),
    )


def result_text(check: Check, interval: float = 0.95) -> str:
    fit, hidden = check.fit, unlikely_states(check.fit)
    sampled = {
        label: entry
        for label, entry in check.judgement.entries.items()
        if label not in hidden or entry.verdict == "disagree"
    }
    exact = exact_entries(fit.solution, interval)
    worst = set(sorted(sampled, key=lambda label: -sampled[label].severity)[:_MOST_CHECKED])
    rows = [
        (label, *_compared(exact[label], sampled[label])) for label in sampled if label in worst
    ]
    findings = (finding.sentence for finding in check.judgement.findings[:_MOST_FINDINGS])
    others = [sentence for sentence in findings if sentence not in check.sentence]
    return paragraphs(
        _heading(fit),
        table(("", *_COMPARED, "verdict"), rows) + _cut(len(rows), len(sampled), "worst"),
        _headlines(fit, exact),
        prose([*data_notes(fit), *method_notes(fit), *sampling_notes(check)]),
        misses_text(check.misses),
        prose([f"{check.verdict.upper()}. {check.sentence}", *others]),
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


def evaluation_text(evaluation: CrossValidation) -> str:
    scores = {METHOD_NAMES[method]: each for method, each in evaluation.scores.items()}
    rows = [
        (name, f"{each.accuracy:.4f}", f"{each.log_loss:.4f}", count_text(each.undecided))
        for name, each in scores.items()
    ]
    notes = []
    if any(math.isinf(each.log_loss) for each in scores.values()):
        notes.append("The log loss is inf where a true state got probability 0, or no answer.")
    if any(each.undecided for each in scores.values()):
        notes.append("Undecided rows, for which a method has no answer, count as wrong.")
    if len(evaluation.states) > _MOST_STATES_SHOWN:
        notes.append("The confusion matrices are too large to show. --json has them.")
        scores = {}
    size = f"{counted(evaluation.rows, 'row')} in {evaluation.folds} folds"
    return paragraphs(
        printable(f"Predicting {evaluation.target}: {size}"),
        table(("", "accuracy", "log loss", "undecided"), rows),
        *(_confusion(name, each, evaluation.states) for name, each in scores.items()),
        prose(notes),
    )


def _confusion(method: str, scores: Scores, states: tuple[str, ...]) -> str:
    rows = zip(states, scores.confusion.tolist(), strict=True)
    return table(
        (f"{method}: true \\ predicted", *states),
        [(state, *map(count_text, counts)) for state, counts in rows],
    )
