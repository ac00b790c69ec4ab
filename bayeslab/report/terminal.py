"""Results as text."""

import math
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from bayeslab.common.errors import listing, printable
from bayeslab.reference.summary import exact_entries
from bayeslab.report.analysis.entries import Run, probabilities, reading_order, worst_first
from bayeslab.report.headlines import centre_name, headline
from bayeslab.report.notes import (
    ABSENT,
    METHOD_NAMES,
    NOT_APPLICABLE,
    absence_notes,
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
from bayeslab.workflow.sweep import SweptFits, value_text

if TYPE_CHECKING:
    from bayeslab.backend.written import WrittenModel

_WIDTH = 100
_MOST_CHECKED = 30
_MOST_POPULATION = 60
_WORST_GROUPS = 5
_MOST_FINDINGS = 5
_MOST_STATES_SHOWN = 30
_SPREADS = ("sd", "lower", "upper")
_COMPARED = ("ML", "MAP", "mean", "sampled", "sd", "sampled", "MCSE", "ESS", "R-hat")

type _Entries = Mapping[str, Mapping[str, float | None]]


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


def _headlines(fit: Fit, entries: _Entries) -> str:
    lines = []
    for label, name in fit.headlines.items():
        if entry := entries.get(label):
            own = {key: math.nan if value is None else value for key, value in entry.items()}
            median = "median " * (centre_name(own) == "median")
            lines.append(f"{name}: {median}{headline(fit, label, own)}")
    return prose(lines)


def _shown(runs: Iterable[Run]) -> list[str]:
    return [label for run in runs for label in run.shown]


def _size(runs: Iterable[Run]) -> int:
    return sum(len(run.shown) + len(run.folded) for run in runs)


def _without_empty_columns(
    headings: Sequence[str], rows: Sequence[Sequence[str]]
) -> list[list[str]]:
    """Return the headings and then the rows, less each column that has no figure."""
    blanks = dict.fromkeys(("ML", "MAP"), ("", ABSENT, NOT_APPLICABLE))
    kept = [
        place
        for place, heading in enumerate(headings)
        if not rows or any(row[place] not in blanks.get(heading, ("",)) for row in rows)
    ]
    return [[row[place] for place in kept] for row in (headings, *rows)]


def _folded_table(
    headings: Sequence[str], rows: Sequence[Sequence[str]], runs: Iterable[Run], whole: str
) -> str:
    """Return a table of entries, with a line after each run that is folded."""
    lines = table(headings, rows).split("\n")
    last_lines = {row[0]: place for place, row in enumerate(rows, len(lines) - len(rows))}
    for run in runs:
        if run.folded and run.shown[-1] in last_lines:
            more = f"... and {len(run.folded):,} more of {run.groups_of}. {whole} has them all."
            lines[last_lines[run.shown[-1]]] += f"\n{printable(more)}"
    return "\n".join(lines)


def _cut(labels: Sequence[str], runs: Sequence[Run], which: str, whole: str) -> str:
    if len(labels) == len(_shown(runs)):
        return ""
    return f"\n... the {which} {len(labels)} of {_size(runs):,} entries. {whole} has them all."


def _runs(fit: Fit) -> list[Run]:
    """Return the rows of a fit's table. What `only` names is never folded."""
    if not fit.selected:
        return reading_order(fit)
    hidden = unlikely_states(fit).difference(fit.only)
    return [Run([label for label in fit.selected if label not in hidden], [])]


def _figure_cells(fit: Fit, entries: _Entries, names: Sequence[str]) -> dict[str, list[str]]:
    """Return, by label, the cells of the named figures and then that of the mean's error."""
    no_ml = without_ml(fit) if "ml" in names else set()
    chances, rows = probabilities(fit, fit.methods), {}
    for label, entry in entries.items():
        cells = dict(zip(names, entry_cells(entry, names, has_ml=label not in no_ml), strict=True))
        cells |= dict.fromkeys(_SPREADS if label in chances else (), "")
        error = entry.get("mcse")
        rows[label] = [*cells.values(), "" if error is None else f"{error:.2g}"]
    return rows


def posterior_text(
    fit: Fit, interval: float = 0.95, most: int = 2_000, whole: str = "--json"
) -> str:
    """Return a fit as text, with `most` entries. `whole` is where the reader finds the rest."""
    labels = _shown(runs := _runs(fit))[:most]
    entries = exact_entries(fit.reference, interval, labels)
    cells = _figure_cells(fit, entries, ("mean", *_SPREADS, "ml", "map"))
    headings, *rows = _without_empty_columns(
        ("", "mean", "sd", *interval_ends(interval), "ML", "MAP", "mcse"),
        [(label, *cells[label]) for label in labels],
    )
    return paragraphs(
        _heading(fit),
        _folded_table(headings, rows, runs, whole) + _cut(labels, runs, "first", whole),
        _headlines(fit, entries),
        prose([*data_notes(fit), *method_notes(fit), *absence_notes(rows)]),
        misses_text(fit),
    )


def sweep_text(
    sweep: SweptFits[Fit], interval: float = 0.95, most: int = 2_000, whole: str = "--json"
) -> str:
    """Return the fits as text, with a row for each value under each of `most` entries."""
    fits, values = sweep.posteriors, [*map(value_text, sweep.values)]
    # The constant may decide which rows, and so which states, there are.
    orders = [_runs(fit) for fit in fits]
    labels = list(dict.fromkeys(label for runs in orders for label in _shown(runs)))
    entries = [exact_entries(fit.reference, interval, labels[:most]) for fit in fits]
    cells = [_figure_cells(*pair, ("mean", *_SPREADS)) for pair in zip(fits, entries, strict=True)]
    headings, *rows = _without_empty_columns(
        ("", sweep.name, "mean", "sd", *interval_ends(interval), "mcse"),
        [
            (label, value, *own[label])
            for label in labels[:most]
            for value, own in zip(values, cells, strict=True)
            if label in own
        ],
    )
    sizes = [
        (value, count_text(fit.rows), evidence_text(fit.log_evidence, fit.log_evidence_mcse))
        for value, fit in zip(values, fits, strict=True)
    ]
    holders: dict[str, list[str]] = {}
    for value, fit in zip(values, fits, strict=True):
        for note in (*data_notes(fit), *method_notes(fit)):
            holders.setdefault(note, []).append(value)
    notes = [
        note if own == values else f"With {sweep.name}={listing(own)}: {note}"
        for note, own in holders.items()
    ]
    cut = _cut(labels[:most], [Run(labels, [])], "first", whole)
    return paragraphs(
        printable(f"{fits[0].title}: {counted(len(fits), 'value')} of {sweep.name}"),
        _folded_table(headings, rows, max(orders, key=_size), whole) + cut,
        table((sweep.name, "rows", "log evidence"), sizes),
        prose([*notes, *absence_notes(rows)]),
        *map(misses_text, fits),
    )


def _checked_rows(
    check: Check | Diagnosis, worst: Sequence[str], faulted: Iterable[str]
) -> tuple[list[str], list[Run]]:
    """Return the labels of a check's table, and its runs. `worst` is from the worst entry down."""
    named = worst[:_MOST_CHECKED] if check.settings.only else worst[:_WORST_GROUPS]
    first, *groups = runs = reading_order(check, {*named, *faulted})
    labels = first.shown
    if len(labels) > _MOST_POPULATION:
        scalars = (quantity.title for quantity in check.quantities if not quantity.entry_coords)
        headlines = list(check.fit.headlines) if isinstance(check, Check) else []
        kept = {*worst[:_MOST_CHECKED], *[*headlines, *scalars][:_MOST_POPULATION]}
        labels = [label for label in labels if label in kept]
    return [*labels, *_shown(groups)], runs


def result_text(check: Check | Diagnosis, interval: float = 0.95, whole: str = "--json") -> str:
    if isinstance(check, Diagnosis):
        return _diagnosis_text(check, interval, whole)
    fit, sampled, hidden = check.fit, check.judgement.entries, unlikely_states(check.fit)
    worst = [e for e in worst_first(check) if e not in hidden or sampled[e].verdict == "disagree"]
    faulted = (label for label in worst[:_MOST_CHECKED] if sampled[label].verdict != "agree")
    labels, runs = _checked_rows(check, worst, faulted)
    exact = exact_entries(fit.reference, interval, labels)
    no_ml, chances = without_ml(fit), probabilities(fit)

    def row(label: str) -> list[str]:
        entry, drawn = exact[label], sampled[label]
        pairs = paired_cells(entry, drawn)
        diagnostics = ((drawn.mcse, ".2g"), (drawn.ess_bulk, ".0f"), (drawn.r_hat, ".3f"))
        return [
            label,
            *entry_cells(entry, ("ml", "map"), has_ml=label not in no_ml),
            *([*pairs[:2], "", ""] if label in chances else pairs),
            *(formatted(value, form) for value, form in diagnostics),
            drawn.verdict,
        ]

    headings, *rows = _without_empty_columns(("", *_COMPARED, "verdict"), [*map(row, labels)])
    findings = (finding.sentence for finding in check.judgement.findings[:_MOST_FINDINGS])
    others = [sentence for sentence in findings if sentence not in check.sentence]
    return paragraphs(
        _heading(fit),
        _folded_table(headings, rows, runs, whole) + _cut(labels, runs, "worst", whole),
        _headlines(fit, exact),
        prose([*data_notes(fit), *method_notes(fit), *sampling_notes(check)]),
        misses_text(fit),
        prose([f"{check.verdict.upper()}. {check.sentence}", *others, *verdict_notes(check)]),
    )


def _diagnosis_text(diagnosis: Diagnosis, interval: float, whole: str) -> str:
    labels, runs = _checked_rows(diagnosis, diagnosis.worst_first, ())
    shown = replace(diagnosis, settings=replace(diagnosis.settings, only=labels))
    headings, rows = diagnosis_table(shown, interval, len(shown.entries))
    states = {label for q in diagnosis.quantities if q.states for label in q.labels}
    spreads = ("sd", "median", *interval_ends(interval))
    cells = {
        label: [
            "" if label in states and h in spreads else c
            for h, c in zip(headings, own, strict=True)
        ]
        for label, *own in rows
    }
    headings, *rows = _without_empty_columns(("", *headings), [(e, *cells[e]) for e in labels])
    skipped = ["The pins were not checked."] * diagnosis.skips_pins
    return paragraphs(
        printable(f"{diagnosis.title}: draws with no reference"),
        _folded_table(headings, rows, runs, whole) + _cut(labels, runs, "worst", whole),
        prose([*sampling_notes(diagnosis), *skipped]),
        prose([f"{diagnosis.verdict.upper()}. {diagnosis.sentence}", diagnosis.reason]),
    )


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


def sequence_text(steps: Iterable[Step], labels: Sequence[str] | None = None) -> str:
    """Return a table with a row for each step, or nothing if there are none."""
    rows, means = [], {}
    for step in steps:
        means = sequence_row(step, labels)
        errors: dict[str, float] = {}
        for quantity in (q for q in step.solution.quantities if means.keys() & q.labels):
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
