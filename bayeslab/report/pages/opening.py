"""The top of a page: the answer, what to beware of, and the model."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from bayeslab.common.errors import listing
from bayeslab.model.factor import Factor
from bayeslab.predict import default_target
from bayeslab.reference.methods import planned_methods
from bayeslab.report import figures
from bayeslab.report.analysis.prior import Conflict, conflicts, prior_of
from bayeslab.report.notes import (
    VERDICT_HEADINGS,
    count_text,
    counted,
    data_notes,
    figure,
    method_notes,
)
from bayeslab.report.pages.blocks import (
    Block,
    Callout,
    Notes,
    TableBlock,
    Text,
    View,
    clipped,
    gallery,
    pictures,
)
from bayeslab.report.pages.cards import default_cards, headline_cards
from bayeslab.report.pages.criticism import misfit_warning
from bayeslab.report.pages.written import PINS_SKIPPED
from bayeslab.spec.records import Parameter, Spec
from bayeslab.workflow.results import Check, Fit

_MOST_SENTENCES = 4
_MOST_LINES = 16
_LONGEST_LINE = 400


def answer(check: Check, view: View) -> Iterator[Block]:
    """Yield the headline figures, the verdict on the sampler, and what to beware of."""
    fit = check.fit
    yield from (headline_cards if fit.headlines else default_cards)(fit, view.interval)
    yield from outcome_counts(fit)
    # The worst finding of each test: the others would repeat its advice.
    worst = {finding.test: finding for finding in reversed(check.judgement.findings)}
    findings = sorted(worst.values(), key=lambda finding: -finding.severity)[:_MOST_SENTENCES]
    others = [finding.sentence for finding in findings if finding.sentence not in check.sentence]
    sentences = [check.sentence, *others]
    yield Callout(str(check.verdict), VERDICT_HEADINGS[check.verdict], sentences)
    if misses := check.misses:
        sentences = [
            f"The {miss.figure} of {miss.label} is {figure(miss.exact, 10 * miss.tolerance)}, and "
            f"is pinned at {figure(miss.expected, 10 * miss.tolerance)} ± {miss.tolerance:g}."
            for miss in misses[:_MOST_SENTENCES]
        ]
        advice = "If the change is intended, run bayeslab pin."
        yield Callout(
            "disagree", f"Missed {counted(len(misses), 'pinned value')}", [*sentences, advice]
        )
    if fit.skips_pins:
        yield Callout("warning", PINS_SKIPPED, ["They hold for the spec's own data and constants."])
    yield from misfit_warning(fit)
    yield from conflict_warning(fit)


def outcome_counts(fit: Fit) -> Iterator[Text]:
    """Yield how often each label was seen, for the class or else the first categorical outcomes."""
    if not (fit.has_spec and fit.rows):
        return
    target = default_target(fit.spec)
    parts = [
        clipped(f"{own.key} has {_counts_text(factor, fit.plan.states[own.key])}", _LONGEST_LINE)
        for factor in fit.plan.factors
        if (own := factor.form.observation).is_categorical and target in (None, own.key)
    ]
    if parts:
        yield Text(f"In the data, {'; '.join(parts[:_MOST_SENTENCES])}.")


def _counts_text(factor: Factor, states: Sequence[str]) -> str:
    """Return the rows that have each state of a categorical observation, the commonest first."""
    table = factor.table
    if factor.form.kernel == "trials":
        counts = np.array([table.sums["failures"].sum(), table.sums["successes"].sum()])
    else:
        counts = np.bincount(table.codes[factor.form.key_dims[-1]], table.sums["rows"], len(states))
    # A label such as 1 would run into its count.
    names = [state if state[:1].isalpha() else f'of "{state}"' for state in states]
    items = [f"{count_text(counts[k])} {names[k]}" for k in np.argsort(-counts, kind="stable")]
    return listing(items) if items[2:] else " and ".join(items)


def conflict_warning(fit: Fit) -> Iterator[Callout]:
    if fit.has_spec and (found := conflicts(fit)):
        sentences = [_conflict_sentence(fit, each) for each in found[:_MOST_SENTENCES]]
        if rest := found[_MOST_SENTENCES:]:
            sentences.append(f"So too for {listing(each.entry.label for each in rest)}.")
        advice = (
            "A sampler and the reference agree on a bad prior as readily as on a good one. "
            "Check the prior and the units of the data."
        )
        yield Callout("warning", "The prior and the data conflict", [*sentences, advice])


def _conflict_sentence(fit: Fit, conflict: Conflict) -> str:
    entry, prior = conflict.entry, prior_of(fit)
    assert prior
    if entry.quantity.states:
        return f"The data favours {entry.label}, whose prior probability is {conflict.chance:.2g}."
    _, lower, upper = entry.quantiles(prior, 0.95)
    ml = fit.solution.estimate("ml")[entry.quantity.name].ravel()[entry.position]
    median, low, high = entry.quantiles(fit.solution, 0.5)
    first, last, alone, after = (figure(x, upper - lower) for x in (lower, upper, ml, median))
    claim = f"The prior puts {entry.label} between {first} and {last} (95%), but the data"
    if np.isnan(ml):
        return f"{claim} moves it to {after}."
    if low <= ml <= high:
        return f"{claim} points to {alone}, and is plentiful enough to outweigh it."
    return f"{claim} alone points to {alone}. The prior pulls the answer to {after}."


def model(check: Check, _: View) -> Iterator[Block]:
    fit = check.fit
    if fit.written and not fit.has_spec:
        yield equation_table([*fit.written.equations()])
        yield Notes([clipped(note, 2 * _LONGEST_LINE) for note in method_notes(fit)])
        return
    plan = fit.plan
    yield from gallery(pictures("Graph", partial(figures.graph, fit)))
    yield from equations(plan.spec, plan.parameters, planned_methods(plan))
    files = listing(file.name for file in fit.accumulated.counted)
    used = f"Learnt from {counted(fit.rows, 'row')}{f' of {files}' * bool(files)}."
    if plan.spec.count:
        used += f" The column {plan.spec.count} says how many rows each stands for."
    notes = [used] * bool(fit.rows) + method_notes(fit) + data_notes(fit)
    yield Notes([clipped(note, 2 * _LONGEST_LINE) for note in notes])


def equations(
    spec: Spec, parameters: Sequence[Parameter], ways: Mapping[str, str]
) -> Iterator[TableBlock]:
    """Yield the table of the model. `ways` says how each parameter is solved, if that is known."""
    lines = [
        *((f"{name} = {text}", "column") for name, text in spec.document.fields.columns.items()),
        *(
            (f"{p.key} ~ {p.prior.text}", f"prior; {ways[p.key]}" if ways else "prior")
            for p in parameters
        ),
        *((f"{each.name}: {each.text}", "potential") for each in spec.potentials),
        *((f"{o.key} ~ {o.likelihood.text}", "likelihood") for o in spec.observations),
        *((f"{derived.name} = {derived.text}", "derived") for derived in spec.derived),
    ]
    yield equation_table(lines)


def equation_table(lines: Sequence[tuple[str, str]]) -> TableBlock:
    """Return the table of some equations, each with its role."""
    rows = [(clipped(line, _LONGEST_LINE), role) for line, role in lines]
    folded = f"The {len(rows):,} equations" if len(rows) > _MOST_LINES else ""
    return TableBlock(("equation", "role"), rows, is_prose=True, code=[0], folded=folded)
