"""The section that asks whether the prior matters."""

import itertools
from collections import defaultdict
from collections.abc import Iterator

from bayeslab.common.errors import LimitError, listing
from bayeslab.report.analysis.entries import reading_order
from bayeslab.report.notes import ABSENT, figure
from bayeslab.report.pages.blocks import Block, Notes, TableBlock, Text, View
from bayeslab.workflow.results import Check, Fit
from bayeslab.workflow.sensitivity import (
    POWERS,
    THRESHOLD,
    Sensitivity,
    power_scaling,
    top_level_priors,
)

_MOST_ROWS = 12
_MOST_TESTED = 60
_MOST_NAMED = 3
_ADVICE = "To see, put a constant in the prior and run bayeslab fit --sweep NAME=1,2,5."


def section(check: Check, _: View) -> Iterator[Block]:
    fit = check.fit
    if not (fit.rows and (labels := list(fit.headlines) or reading_order(fit)[0].shown)):
        return
    if not (priors := top_level_priors(fit.plan)):
        yield Text("The top-level priors are flat, so there is none to weaken or strengthen.")
        return
    try:
        tested = power_scaling(fit.solution, _some_of_each(labels), check.settings.seed)
    except LimitError:
        yield Text(f"The model has too many parameters to tell. {_ADVICE}")
        return
    notes = [f"Only {len(tested)} of the {len(labels):,} figures were tested."]
    notes *= len(tested) < len(labels)
    if not (found := [each for each in tested if each.diagnostic != 0]):
        yield Text(" ".join(["This check cannot tell for a uniform prior.", _ADVICE, *notes]))
        return
    unmoved = (each.label for each in tested if each.diagnostic == 0)
    if uniform := dict.fromkeys(fit.headlines.get(e, e.partition("[")[0]) for e in unmoved):
        notes.append(f"This check cannot tell for a uniform prior: {listing(uniform)}. {_ADVICE}")
    some = ""
    if found[_MOST_ROWS:]:
        found.sort(key=lambda each: -(each.diagnostic or 0))
        some = f" These are the {_MOST_ROWS} most sensitive of {len(found)}."
    yield Text(_answer(fit, found) + some)
    yield TableBlock(
        ("", "weaker prior", "prior as written", "stronger prior", "sensitivity"),
        [_row(fit, each) for each in found[:_MOST_ROWS]],
        f"Each figure's mean, with the prior raised to the power {POWERS[0]}, 1 and {POWERS[1]}. "
        "For a Normal prior, that is an sd 12% wider or 11% narrower. The outer figures come from "
        "reweighted draws, and end at the digit of their error. A sensitivity above "
        f"{THRESHOLD} suggests that the prior matters.",
    )
    if notes := notes + _notes(fit, found[:_MOST_ROWS], [cells.parameter.key for cells in priors]):
        yield Notes(notes)


def _some_of_each(labels: list[str]) -> list[str]:
    """Return the labels or, of too many, an equal number from each quantity. They stay in order."""
    places = defaultdict[str, Iterator[int]](itertools.count)
    kept = set(sorted(labels, key=lambda e: next(places[e.partition("[")[0]]))[:_MOST_TESTED])
    return [label for label in labels if label in kept]


def _name(fit: Fit, each: Sensitivity) -> str:
    return fit.headlines.get(each.label, each.label)


def _answer(fit: Fit, found: list[Sensitivity]) -> str:
    if moved := [_name(fit, each) for each in found if (each.diagnostic or 0) > THRESHOLD]:
        which = f"{len(moved)} figures" if moved[_MOST_NAMED:] else " and for ".join(moved)
        return (
            f"Yes, for {which}: the answer rests on the prior as well as on the data, so make "
            "sure that the prior says what you believe."
        )
    if any(None in each.scaled for each in found):
        return "For some figures, this check cannot tell."
    return "Little: a somewhat weaker or stronger prior hardly moves these figures."


def _row(fit: Fit, each: Sensitivity) -> tuple[str, ...]:
    weaker, stronger = (figure(s.value, each.spread, s.mcse) if s else ABSENT for s in each.scaled)
    return (
        _name(fit, each) + " (median)" * each.is_median,
        weaker,
        figure(each.centre.value, each.spread, each.centre.mcse),
        stronger,
        ABSENT if each.diagnostic is None else f"{each.diagnostic:.2f}",
    )


def _notes(fit: Fit, found: list[Sensitivity], scaled: list[str]) -> list[str]:
    notes = []
    if len(scaled) < len(fit.spec.parameters) or fit.spec.potentials:
        notes.append(
            f"Only the prior of {listing(scaled)} is changed. Flat priors, potentials and the "
            "distribution of groups within their population stay as they are."
        )
    if any(None in each.scaled for each in found):
        notes.append(
            f"{ABSENT} marks a figure that reweighting cannot be trusted for: the changed prior "
            f"moves it too far, may leave it undefined, or too few draws differ. {_ADVICE}"
        )
    return notes
