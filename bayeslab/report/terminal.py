"""Results as text."""

import math
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from bayeslab.common.errors import printable
from bayeslab.reference.summary import exact_entries
from bayeslab.report.notes import (
    METHOD_NAMES,
    absence_notes,
    centre_text,
    count_text,
    counted,
    data_notes,
    diagnosis_table,
    entry_cells,
    evidence_text,
    figure,
    formatted,
    interval_ends,
    method_notes,
    paired_cells,
    reference_name,
    sampling_notes,
    size_and_evidence,
    unlikely_states,
    verdict_notes,
    without_ml,
)
from bayeslab.report.records import sequence_row
from bayeslab.workflow.compare import Evidence
from bayeslab.workflow.diagnosis import Diagnosis
from bayeslab.workflow.evaluation.scores import CrossValidation, Scores
from bayeslab.workflow.results import Check, Fit
from bayeslab.workflow.sequence import Step

if TYPE_CHECKING:
    from bayeslab.agreement.judgement import Entry
    from bayeslab.backend.written import WrittenModel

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
    return printable(f"{fit.title}: {size_and_evidence(fit)}")


def written_text(written: "WrittenModel") -> str:
    """Return the variables of a PyMC model that cannot be read as a spec."""
    lines = (printable(f"{line}  ({role})") for line, role in written.equations())
    way = "It cannot be read as a spec, so its own log density is integrated."
    return paragraphs(printable(written.title), "\n".join(lines), way)


def _headlines(fit: Fit, entries: Mapping[str, Mapping[str, float | None]]) -> str:
    return prose(f"{name}: {centre_text(entries[label])}" for label, name in fit.headlines.items())


def _cut(shown: int, total: int, which: str, whole: str) -> str:
    if shown == total:
        return ""
    return f"\n... the {which} {shown} of {total:,} entries. {whole} has them all."


def posterior_text(
    fit: Fit, interval: float = 0.95, most: int = 2_000, whole: str = "--json"
) -> str:
    """Return a fit as text, with `most` entries. `whole` is where the reader finds the rest."""
    hidden, no_ml = unlikely_states(fit), without_ml(fit)
    entries = exact_entries(fit.reference, interval)
    entries = {label: entry for label, entry in entries.items() if label not in hidden}
    names = ("mean", "sd", "lower", "upper", "ml", "map")
    rows = [
        [label, *entry_cells(entry, names, has_ml=label not in no_ml)]
        for label, entry in list(entries.items())[:most]
    ]
    headings = ["", "mean", "sd", *interval_ends(interval), "ML", "MAP"]
    notes = [*data_notes(fit), *method_notes(fit), *absence_notes(rows)]
    if any("mcse" in entry for entry in entries.values()):
        headings.append("mcse")
        for row in rows:
            error = entries[row[0]].get("mcse")
            row.append("" if error is None else f"{error:.2g}")
    return paragraphs(
        _heading(fit),
        table(headings, rows) + _cut(len(rows), len(entries), "first", whole),
        _headlines(fit, entries),
        prose(notes),
        misses_text(fit),
    )


def result_text(check: Check | Diagnosis, interval: float = 0.95, whole: str = "--json") -> str:
    if isinstance(check, Diagnosis):
        return _diagnosis_text(check, interval, whole)
    fit, hidden = check.fit, unlikely_states(check.fit)
    sampled = {
        label: entry
        for label, entry in check.judgement.entries.items()
        if label not in hidden or entry.verdict == "disagree"
    }
    exact = exact_entries(fit.reference, interval)
    worst = set(sorted(sampled, key=lambda label: -sampled[label].severity)[:_MOST_CHECKED])
    no_ml = without_ml(fit)
    rows = [
        (label, *_compared(exact[label], sampled[label], has_ml=label not in no_ml))
        for label in sampled
        if label in worst
    ]
    findings = (finding.sentence for finding in check.judgement.findings[:_MOST_FINDINGS])
    others = [sentence for sentence in findings if sentence not in check.sentence]
    return paragraphs(
        _heading(fit),
        table(("", *_COMPARED, "verdict"), rows) + _cut(len(rows), len(sampled), "worst", whole),
        _headlines(fit, exact),
        prose([*data_notes(fit), *method_notes(fit), *sampling_notes(check)]),
        misses_text(fit),
        prose([f"{check.verdict.upper()}. {check.sentence}", *others, *verdict_notes(check)]),
    )


def _diagnosis_text(diagnosis: Diagnosis, interval: float, whole: str) -> str:
    headings, rows = diagnosis_table(diagnosis, interval, _MOST_CHECKED)
    skipped = ["The pins were not checked."] * diagnosis.skips_pins
    return paragraphs(
        printable(f"{diagnosis.title}: draws with no reference"),
        table(("", *headings), rows) + _cut(len(rows), len(diagnosis.entries), "worst", whole),
        prose([*sampling_notes(diagnosis), *skipped]),
        prose([f"{diagnosis.verdict.upper()}. {diagnosis.sentence}", diagnosis.reason]),
    )


def _compared(exact: Mapping[str, float | None], sampled: "Entry", *, has_ml: bool) -> list[str]:
    diagnostics = ((sampled.mcse, ".2g"), (sampled.ess_bulk, ".0f"), (sampled.r_hat, ".3f"))
    return [
        *entry_cells(exact, ("ml", "map"), has_ml=has_ml),
        *paired_cells(exact, sampled),
        *(formatted(value, form) for value, form in diagnostics),
        sampled.verdict,
    ]


def misses_text(fit: Fit) -> str:
    if not (misses := fit.misses):
        return ""
    rows = []
    for miss in misses[:_MOST_CHECKED]:
        values = (figure(value, miss.tolerance * 10) for value in (miss.expected, miss.exact))
        rows.append((miss.label, miss.figure, *values, f"{miss.tolerance:g}"))
    return (
        f"MISSED {counted(len(misses), 'pinned value')} under expect. "
        "If the change is intended, run `bayeslab pin`.\n"
        + table(("", "figure", "expected", reference_name(fit), "tolerance"), rows)
    )


def sequence_text(steps: Iterable[Step]) -> str:
    """Return a table with a row for each step, or nothing if there are none."""
    rows, means = [], {}
    for step in steps:
        means = sequence_row(step)
        errors: dict[str, float] = {}
        for quantity in step.solution.quantities:
            if (own := step.solution.marginal(quantity.name).mcse) is not None:
                errors.update(zip(quantity.labels, own.tolist(), strict=True))
        cells = (figure(mean, error=errors.get(label)) for label, mean in means.items())
        rows.append((str(step.row), *cells))
    return table(("after row", *means), rows) if rows else ""


def comparison_text(rows: Sequence[Evidence]) -> str:
    errors = [row.log_evidence_mcse or 0 for row in rows]
    best = max(range(len(rows)), key=lambda place: rows[place].log_evidence)
    cells = []
    for place, row in enumerate(rows):
        # To first order, with the error of each log evidence independent of the others.
        factor_error = row.bayes_factor * math.hypot(errors[place], errors[best]) * (place != best)
        pulls = (errors[k] * ((k == place) - other.probability) for k, other in enumerate(rows))
        cells.append(
            (
                row.model,
                evidence_text(row.log_evidence, row.log_evidence_mcse),
                figure(row.bayes_factor, error=factor_error),
                figure(row.probability, error=row.probability * math.hypot(*pulls)),
            )
        )
    notes = ["Bayes factors are against the best model. The probabilities start from equal ones."]
    notes += ["± gives the standard error of an evidence by importance sampling."] * any(errors)
    notes += ["To see which predicts better, add --loo."]
    return paragraphs(
        table(("", "log evidence", "Bayes factor", "probability"), cells), prose(notes)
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
    columns, table_of_counts = scores.confusion_table(states)
    rows = zip(states, table_of_counts.tolist(), strict=True)
    return table(
        (f"{method}: true \\ predicted", *columns),
        [(state, *map(count_text, counts)) for state, counts in rows],
    )
