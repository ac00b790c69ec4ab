"""Sentences and numbers that every view shares."""

import math

import numpy as np

from bayeslab.common.errors import listing
from bayeslab.model.coverage import prior_only
from bayeslab.workflow.results import Check, Fit

ABSENT = "-"
METHOD_NAMES = {"ml": "ML", "map": "MAP", "bayes": "Bayes"}
_LIKELIEST = 5


def figure(value: float | None, spread: float | None = None) -> str:
    """Return a number to four significant digits, or more where a small `spread` needs them."""
    if value is None or not math.isfinite(value):
        return ABSENT
    ratio = abs(value) / spread if spread and spread > 0 else 0
    digits = min(15, max(4, math.floor(math.log10(ratio)) + 3)) if 0 < ratio < math.inf else 4
    return f"{value + 0.0:.0f}" if 10**digits <= abs(value) < 1e9 else f"{value + 0.0:.{digits}g}"


def formatted(value: float, pattern: str) -> str:
    return format(value, pattern) if math.isfinite(value) else ABSENT


def interval_ends(interval: float) -> tuple[str, str]:
    return f"{50 * (1 - interval):g}%", f"{50 * (1 + interval):g}%"


def count_text(count: float) -> str:
    return f"{count:,.0f}" if count % 1 == 0 else f"{count:,.2f}"


def counted(count: float, noun: str) -> str:
    return f"{count_text(count)} {noun}{'s' * (count != 1)}"


def gap_notes(fit: Fit) -> list[str]:
    """Return sentences on what was missing or dropped."""
    statistics, notes = fit.accumulated.statistics, []
    if not statistics.rows:
        notes.append("There is no data, so this is the prior.")
    for heading, counts in (
        ("Missing cells", statistics.missing),
        ("Rows dropped for a missing", statistics.dropped),
    ):
        if counts:
            columns = ", ".join(f"{column} {count:,.0f}" for column, count in counts.items())
            notes.append(f"{heading}: {columns}.")
    return notes + fit.accumulated.encodings.notes


def data_notes(fit: Fit) -> list[str]:
    """Return sentences on what was missing, dropped or inferred."""
    plan, notes = fit.plan, gap_notes(fit)
    for kind in ("categorical", "normal"):
        if columns := [column for column, own in plan.spec.survey.features.items() if own == kind]:
            notes.append(f"Features taken as {kind}: {', '.join(columns)}.")
    notes += (
        f"States of {dim}, from the data: {listing(states)}."
        for dim, states in plan.inferred_states.items()
    )
    notes += (f"Default prior of {p.key}: {p.prior.text}." for p in plan.parameters if p.scaled_to)
    notes += (
        f"Of the {count:,} states of {name}, the {_LIKELIEST} likeliest are shown."
        for name in plan.integers
        if (count := len(plan.states[name])) > _LIKELIEST
    )
    if unreached := prior_only(plan):
        notes.append(f"Prior only, since no row has their states: {listing(unreached)}.")
    return notes


def method_notes(fit: Fit) -> list[str]:
    """Return sentences on the figures that are not in closed form."""
    solution, notes = fit.solution, []
    methods = {q.name: solution.method(q.name) for q in solution.quantities}
    if (error := solution.quadrature_error) is not None:
        names = [name for name in solution.owners if methods[name] == "by quadrature"]
        notes.append(
            "Found by quadrature, with an estimated relative error below "
            f"{max(error, 1e-12):.0e}: {listing(names)}."
        )
    for method, how in (
        ("by quadrature", "Derived by quadrature"),
        ("by exact draws", "Derived from seeded exact draws, so with a Monte Carlo error"),
    ):
        if names := [d.name for d in fit.spec.derived if methods[d.name] == method]:
            notes.append(f"{how}: {listing(names)}.")
    if fit.skips_pins:
        notes.append(
            "The pins were not checked, since they hold for the spec's own data and constants."
        )
    return notes


def sampling_notes(check: Check) -> list[str]:
    """Return sentences on where the draws came from, and which cells have them."""
    draws, settings = check.chains, check.settings
    chains, length = draws.shape
    origin = "from elsewhere" if check.is_foreign else f"by {check.sampler}, seed {settings.seed}"
    divergences = (
        "" if draws.divergences is None else f", {counted(draws.divergences, 'divergence')}"
    )
    notes = [
        f"{counted(chains, 'chain')} of {counted(length, 'draw')} {origin}{divergences}.",
        *draws.notes,
    ]
    for name, cells in () if check.is_foreign else draws.cells.items():
        labels = check.fit.plan.quantities[name].labels
        notes.append(
            f"Only {len(cells):,} of the {len(labels):,} entries of {name} were sampled, and "
            f"--json has the verdict of each: {listing(labels[cell] for cell in cells)}."
        )
    return notes


def unlikely_states(fit: Fit) -> set[str]:
    """Return the labels of the states of integer parameters that tables leave out."""
    labels: set[str] = set()
    for name in fit.plan.integers:
        quantity = fit.plan.quantities[name]
        chances = fit.solution.marginal(name).mean().reshape(-1, len(quantity.states or ()))
        ranks = np.argsort(np.argsort(-chances, kind="stable"))
        labels.update(np.array(quantity.labels)[ranks.ravel() >= _LIKELIEST].tolist())
    return labels - fit.headlines.keys()
