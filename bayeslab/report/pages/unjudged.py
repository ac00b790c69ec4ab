"""The page of draws that have no reference: their summary and their diagnostics."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bayeslab.report.analysis.entries import find_entry
from bayeslab.report.notes import VERDICT_HEADINGS, diagnosis_table, sampling_notes
from bayeslab.report.pages import opening, provenance, sampling
from bayeslab.report.pages.blocks import Block, Callout, Notes, Section, View
from bayeslab.report.pages.tables import entry_tables, shown_and_folded
from bayeslab.report.pages.written import PINS_SKIPPED
from bayeslab.workflow.diagnosis import Diagnosis

_MOST_ROWS = 100
_MOST_TRACED = 3
_MOST_KEPT = 5
_SPREAD = slice(1, 5)
"""The columns of the sd, the median and the interval."""


def sections(diagnosis: Diagnosis, view: View) -> list[Section]:
    spec, traced = diagnosis.spec, diagnosis.worst_first[:_MOST_TRACED]
    equations = [*opening.equations(spec, spec.parameters, {})] if spec else []
    if written := diagnosis.written:
        equations.append(opening.equation_table([*written.equations()]))
    return [
        Section("", [*answer(diagnosis)]),
        Section("The model", equations),
        Section("The draws", [*summary(diagnosis, view.interval)]),
        Section("Diagnostics", [*sampling.chain_plots(diagnosis, traced)]),
        Section("To reproduce this page", [*provenance.provenance(diagnosis, view)]),
    ]


def answer(diagnosis: Diagnosis) -> Iterator[Block]:
    verdict, reason = diagnosis.verdict, diagnosis.reason
    if diagnosis.spec and (path := diagnosis.spec.document.path):
        # A page travels, so it names no folder.
        reason = reason.replace(diagnosis.spec.document.name, path.name)
    yield Callout(str(verdict), VERDICT_HEADINGS[verdict], [diagnosis.sentence, reason])
    if diagnosis.skips_pins:
        yield Callout("warning", PINS_SKIPPED, ["They hold for a reference."])


def summary(diagnosis: Diagnosis, interval: float) -> Iterator[Block]:
    shown, folded = shown_and_folded(diagnosis, diagnosis.worst_first[:_MOST_KEPT])
    only = [*shown, *diagnosis.worst_first[:_MOST_ROWS]]
    listed = replace(diagnosis, settings=replace(diagnosis.settings, only=only))
    headings, rows = diagnosis_table(listed, interval, len(only))
    caption = "MCSE is the standard error of the mean, and ESS the effective sample size."
    cells = {label: figures for label, *figures in rows}
    for label, figures in cells.items():
        quantity = find_entry(diagnosis, label).quantity
        is_flag = quantity.derived and np.isin(diagnosis.entries[label].draws, (0, 1)).all()
        if quantity.states or is_flag:
            figures[_SPREAD] = [""] * len(figures[_SPREAD])
    ordered = {label: cells[label] for label in (*shown, *folded) if label in cells}
    yield from entry_tables(headings, ordered, shown, caption, len(diagnosis.entries))
    yield Notes(sampling_notes(diagnosis))
