"""The page of draws that have no reference: their summary and their diagnostics."""

from collections.abc import Iterator

from bayeslab.report.notes import diagnosis_table, sampling_notes
from bayeslab.report.pages import opening, provenance, sampling
from bayeslab.report.pages.blocks import Block, Callout, Notes, Section, TableBlock, clipped
from bayeslab.report.pages.written import PINS_SKIPPED
from bayeslab.workflow.diagnosis import Diagnosis

_MOST_ROWS = 100
_MOST_TRACED = 3
_LONGEST_LABEL = 200


def sections(diagnosis: Diagnosis, interval: float) -> list[Section]:
    spec, traced = diagnosis.spec, diagnosis.worst_first[:_MOST_TRACED]
    equations = [*opening.equations(spec, spec.parameters, {})] if spec else []
    if written := diagnosis.written:
        equations.append(opening.equation_table([*written.equations()]))
    return [
        Section("", [*answer(diagnosis)]),
        Section("The model", equations),
        Section("The draws", [*summary(diagnosis, interval)]),
        Section("Diagnostics", [*sampling.chain_plots(diagnosis, traced)]),
        Section("To reproduce this page", [provenance.run_table(diagnosis.settings.seed, [])]),
    ]


def answer(diagnosis: Diagnosis) -> Iterator[Block]:
    verdict, reason = diagnosis.verdict, diagnosis.reason
    if diagnosis.spec and (path := diagnosis.spec.document.path):
        # A page travels, so it names no folder.
        reason = reason.replace(diagnosis.spec.document.name, path.name)
    yield Callout(str(verdict), verdict.capitalize(), [diagnosis.sentence, reason])
    if diagnosis.skips_pins:
        yield Callout("warning", PINS_SKIPPED, ["They hold for a reference."])


def summary(diagnosis: Diagnosis, interval: float) -> Iterator[Block]:
    headings, rows = diagnosis_table(diagnosis, interval, _MOST_ROWS)
    caption = "MCSE is the standard error of the mean, and ESS the effective sample size."
    if len(rows) < (total := len(diagnosis.entries)):
        caption += f" These are the {len(rows)} worst of {total:,} entries."
    cells = [(clipped(label, _LONGEST_LABEL), *figures) for label, *figures in rows]
    yield TableBlock(("entry", *headings), cells, caption, code=[0])
    yield Notes(sampling_notes(diagnosis))
