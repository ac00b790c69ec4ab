"""Sentences and numbers that every view shares."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from bayeslab.common.errors import listing
from bayeslab.model.coverage import prior_only
from bayeslab.spec.expression import parameters_in
from bayeslab.workflow.accumulation import Accumulated
from bayeslab.workflow.diagnosis import Diagnosis
from bayeslab.workflow.pins import stated_error
from bayeslab.workflow.results import Check, Fit

if TYPE_CHECKING:
    from bayeslab.agreement.diagnostics import Diagnostics

ABSENT = "-"
NOT_APPLICABLE = "n/a"
METHOD_NAMES = {"ml": "ML", "map": "MAP", "bayes": "Bayes"}
VERDICT_HEADINGS = {
    "agree": "The sampler agrees",
    "disagree": "The sampler disagrees",
    "inconclusive": "The check of the sampler is inconclusive",
}
"""Each names the sampler, so that none can be read as the answer to a question in the title."""
MISFIT = "The model misses a feature of the data"
_LIKELIEST = 5
_MOST_DECIMALS = 6


def figure(value: float | None, spread: float | None = None, error: float | None = None) -> str:
    """Return a number to four significant digits, or more where a small `spread` needs them.

    It ends no later than the first digit of its standard `error`.
    """
    if value is None or not math.isfinite(value):
        return ABSENT
    ratio = abs(value) / spread if spread and spread > 0 else 0
    digits = min(15, max(4, _exponent(ratio) + 3)) if 0 < ratio < math.inf else 4
    if value and error and 0 < error < math.inf:
        decimals = -_exponent(error)
        if (supported := _exponent(value) + 1 + decimals) <= digits:
            value, digits = round(value, decimals), max(1, supported)
            if decimals <= _MOST_DECIMALS and abs(value) < 1e9:
                return f"{value + 0.0:.{max(0, decimals)}f}"
    return f"{value + 0.0:.0f}" if 10**digits <= abs(value) < 1e9 else f"{value + 0.0:.{digits}g}"


def _exponent(value: float) -> int:
    return math.floor(math.log10(abs(value)))


def entry_figure(entry: Mapping[str, float | None], name: str) -> str:
    """Return one figure of an entry's summary, to the digits that its error supports."""
    return figure(entry[name], entry["sd"], stated_error(entry, name))


def centre_text(entry: Mapping[str, float | None]) -> str:
    """Return an entry's mean or, where it has none, its median."""
    mean, median = entry_figure(entry, "mean"), entry_figure(entry, "median")
    return f"median {median}" if mean == ABSENT != median else mean


def entry_cells(
    entry: Mapping[str, float | None], names: Iterable[str], *, has_ml: bool = True
) -> list[str]:
    """Return some figures of an entry, for a row of a table."""
    special = {"mean": centre_text(entry)} | ({} if has_ml else {"ml": NOT_APPLICABLE})
    return [special.get(name) or entry_figure(entry, name) for name in names]


def paired_cells(entry: Mapping[str, float | None], sampled: "Diagnostics") -> list[str]:
    """Return an entry's mean, or else median, then that of its draws, and likewise the sd."""
    centre = centre_text(entry)
    drawn = float(np.median(sampled.draws)) if centre.startswith("median") else sampled.mean
    spread = entry["sd"]
    return [centre, figure(drawn, spread), entry_figure(entry, "sd"), figure(sampled.sd, spread)]


def evidence_text(log_evidence: float | None, error: float | None) -> str:
    """Return a log evidence with its standard error, if it has one."""
    if log_evidence is None:
        return "undefined"
    if not error:
        return f"{log_evidence:.4f}"
    decimals = max(0, -_exponent(float(f"{error:.0e}")))
    return f"{log_evidence:.{decimals}f} ± {error:.{decimals}f}"


def size_and_evidence(fit: Fit) -> str:
    """Return the number of rows, where a spec counts them, and the log evidence."""
    evidence = f"log evidence {evidence_text(fit.log_evidence, fit.log_evidence_mcse)}"
    return f"{counted(fit.rows, 'row')}, {evidence}" if fit.has_spec else evidence


def reference_name(fit: Fit) -> str:
    """Return "exact", or "reference" if any figure has a Monte Carlo error."""
    is_exact = set(fit.methods.values()) <= {"closed form", "by quadrature"}
    return "exact" if is_exact else "reference"


def without_ml(fit: Fit) -> set[str]:
    """Return the labels to which ML does not apply, since no row's likelihood has their value."""
    if not fit.has_spec:
        return set()
    spec, ml = fit.spec, fit.solution.estimate("ml")
    used = {name for o in spec.observations for name in o.likelihood.parameters if fit.rows}
    needs = {d.name: parameters_in(d.expression) for d in fit.plan.derived.values()}
    return {
        label
        for name, quantity in fit.plan.quantities.items()
        if not used.issuperset(needs.get(name, [name])) and np.isnan(ml[name]).all()
        for label in quantity.labels
    }


def absence_notes(rows: Iterable[Sequence[str]]) -> list[str]:
    """Return a sentence for each mark in these rows of figures."""
    cells = {cell for row in rows for cell in row[1:]}
    meanings = {
        ABSENT: "what does not exist, is not unique, or could not be found reliably",
        NOT_APPLICABLE: "ML where it does not apply: to a value that is in no row's likelihood",
    }
    notes = [f"{mark} marks {meaning}." for mark, meaning in meanings.items() if mark in cells]
    if any(cell.startswith("median") for cell in cells):
        notes.append("The median stands in for a mean that does not exist, or cannot be trusted.")
    return notes


def formatted(value: float, pattern: str) -> str:
    return format(value, pattern) if math.isfinite(value) else ABSENT


def interval_ends(interval: float) -> tuple[str, str]:
    return f"{50 * (1 - interval):g}%", f"{50 * (1 + interval):g}%"


def count_text(count: float) -> str:
    return f"{count:,.0f}" if count % 1 == 0 else f"{count:,.2f}"


def counted(count: float, noun: str) -> str:
    return f"{count_text(count)} {noun}{'s' * (count != 1)}"


def gap_notes(accumulated: Accumulated) -> list[str]:
    """Return sentences on what was missing or dropped."""
    statistics, notes = accumulated.statistics, []
    if not statistics.rows:
        notes.append("There is no data, so this is the prior.")
    if where := accumulated.reducer.spec.preparation.where:
        notes.append(f"Rows left out by `where: {where.text}`: {count_text(statistics.left_out)}.")
    for heading, counts in (
        ("Missing cells", statistics.missing),
        ("Rows dropped for a missing", statistics.dropped),
    ):
        if counts:
            columns = ", ".join(f"{column} {count:,.0f}" for column, count in counts.items())
            notes.append(f"{heading}: {columns}.")
    return notes + accumulated.encodings.notes


def data_notes(fit: Fit) -> list[str]:
    """Return sentences on what was missing, dropped or inferred."""
    if not fit.has_spec:
        return []
    plan, notes = fit.plan, gap_notes(fit.accumulated)
    for kind in ("categorical", "normal"):
        if columns := [column for column, own in plan.spec.survey.features.items() if own == kind]:
            notes.append(f"Features taken as {kind}: {', '.join(columns)}.")
    notes += (
        f"States of {dim}, from the data: {listing(states)}."
        for dim, states in plan.inferred_states.items()
    )
    if summaries := plan.spec.survey.summaries:
        values = ", ".join(f"{text} = {value:.10g}" for text, value in summaries.items())
        notes.append(f"Settled by the first data: {values}.")
    notes += (f"Default prior of {p.key}: {p.prior.text}." for p in plan.parameters if p.scaled_to)
    notes += (
        f"Of the {count:,} states of {name}, the {_LIKELIEST} likeliest are shown."
        for name in plan.integers
        if (count := len(plan.states[name])) > _LIKELIEST and (not fit.only or name in fit.only)
    )
    if unreached := prior_only(plan):
        notes.append(f"Prior only, since no row has their states: {listing(unreached)}.")
    return notes


def method_notes(fit: Fit) -> list[str]:
    """Return sentences on the figures that are not in closed form."""
    if fit.written and not fit.has_spec:
        source = "It comes from the model's own log density, for which ML and MAP are not sought."
        return [*_importance_notes(fit), source, *_left_out_notes(fit.written.left_out)]
    solution, methods, notes = fit.solution, fit.methods, _importance_notes(fit)
    names = [name for name in solution.owners if methods.get(name) == "by quadrature"]
    if names and (error := solution.quadrature_error) is not None:
        notes.append(
            "Found by quadrature, with an estimated relative error below "
            f"{max(error, 1e-12):.0e}: {listing(names)}."
        )
    for method, how in (
        ("by quadrature", "Derived by quadrature"),
        ("by exact draws", "Derived from seeded independent draws, so with a Monte Carlo error"),
    ):
        if names := [d.name for d in fit.spec.derived if methods.get(d.name) == method]:
            notes.append(f"{how}: {listing(names)}.")
    if fit.skips_pins:
        notes.append(
            "The pins were not checked, since they hold for the spec's own data and constants."
        )
    return [*notes, *_left_out_notes(fit.written.removed if fit.written else ())]


def _left_out_notes(names: Sequence[str]) -> list[str]:
    return [f"Deterministics left out, as too large or random: {listing(names)}."] if names else []


def _importance_notes(fit: Fit) -> list[str]:
    if not (errors := fit.errors_in_sds):
        return []
    quantities, accuracy = {q.name: q for q in fit.reference.quantities}, fit.reference.accuracy

    def titles(names: Iterable[str]) -> str:
        return listing(dict.fromkeys(quantities[name].title for name in names))

    largest = max(errors.values())
    within = f", with a standard error of at most {largest:.2g} sds in a mean" if largest else ""
    notes = [f"Reference by importance sampling, seed {accuracy.seed}{within}: {titles(errors)}."]
    if short := [name for name, error in errors.items() if error > accuracy.precision]:
        notes.append(
            f"The budget ended above the precision asked for, {accuracy.precision:g} sds, "
            f"for {titles(short)}."
        )
    return notes


def sampling_notes(check: Check | Diagnosis) -> list[str]:
    """Return sentences on where the draws came from, and which cells have them."""
    draws, settings = check.chains, check.settings
    chains, length = draws.shape
    if not chains:
        return ["No draws were judged."]
    origin = "from elsewhere" if check.is_foreign else f"by {check.sampler}, seed {settings.seed}"
    divergences = (
        "" if draws.divergences is None else f", with {counted(draws.divergences, 'divergence')}"
    )
    notes = [
        f"{counted(chains, 'chain')} of {counted(length, 'draw')} {origin}{divergences}.",
        *draws.notes,
    ]
    quantities = {quantity.name: quantity for quantity in check.quantities}
    for name, cells in () if check.is_foreign else draws.cells.items():
        labels = quantities[name].labels
        notes.append(
            f"Only {len(cells):,} of the {len(labels):,} entries of {name} were sampled, and "
            f"--json has each: {listing(labels[cell] for cell in cells)}."
        )
    return notes


def verdict_notes(check: Check) -> list[str]:
    """Return sentences on why one entry is faulted while another that looks worse agrees."""
    judgement, notes = check.judgement, []
    if {"agree", "disagree"} <= {entry.verdict for entry in judgement.entries.values()}:
        notes.append(
            "An entry is faulted when the ranks of its draws are off by more than their own Monte "
            "Carlo error explains. One with noisier draws can have a mean or an sd further off and "
            "still agree, which does not clear it: all entries come from the same chains."
        )
    if any(f.test == "mixing" and "ESS" in f.sentence for f in judgement.findings):
        notes.append(
            "The ESS behind a verdict covers the spread too, so it can be below the bulk ESS."
        )
    return notes


def diagnosis_table(
    diagnosis: Diagnosis, interval: float, most: int
) -> tuple[list[str], list[list[str]]]:
    """Return the headings and the rows of the `most` worst entries, in their own order."""
    worst, rows = set(diagnosis.worst_first[:most]), []
    for label in filter(worst.__contains__, diagnosis.entries):
        own = diagnosis.figures(label, interval)
        numbers = (own[name] for name in ("sd", "median", "lower", "upper"))
        forms = {"mcse": ".2g", "ess_bulk": ".0f", "ess_tail": ".0f", "r_hat": ".3f"}
        rows.append(
            [
                label,
                figure(own["mean"], own["sd"], own["mcse"]),
                *(figure(number, own["sd"]) for number in numbers),
                *(formatted(own[name], form) for name, form in forms.items()),
            ]
        )
    ends = interval_ends(interval)
    return ["mean", "sd", "median", *ends, "MCSE", "bulk ESS", "tail ESS", "R-hat"], rows


def unlikely_states(fit: Fit) -> set[str]:
    """Return the labels of the states of integer parameters that tables leave out."""
    labels: set[str] = set()
    for name in fit.plan.integers if fit.has_spec else ():
        quantity = fit.plan.quantities[name]
        chances = fit.solution.marginal(name).mean().reshape(-1, len(quantity.states or ()))
        ranks = np.argsort(np.argsort(-chances, kind="stable"))
        labels.update(np.array(quantity.labels)[ranks.ravel() >= _LIKELIEST].tolist())
    return labels - fit.headlines.keys()
