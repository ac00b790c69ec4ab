"""From an exact posterior and draws to a verdict."""

import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from bayeslab.agreement.dependence import check_dependence
from bayeslab.agreement.draws import (
    Draws,
    cell_labels,
    distinct_chains,
    with_derived,
)
from bayeslab.agreement.evidence import Budget
from bayeslab.agreement.judgement import Entry, Finding, Judgement, Verdict, severity
from bayeslab.agreement.marginals import Tested, check_marginals
from bayeslab.agreement.particles import allow_for_weights, copies_together, equally_weighted
from bayeslab.agreement.reference import Reference
from bayeslab.agreement.subjects import Subject
from bayeslab.agreement.wording import missing_draws, remarks, summarise
from bayeslab.common.arrays import Floats
from bayeslab.common.errors import DataError
from bayeslab.common.quantities import select


def judge(
    reference: Reference,
    draws: Draws,
    *,
    error_rate: float = 0.001,
    only: Iterable[str] | None = None,
    seed: int = 0,
) -> Judgement:
    """Say whether the draws follow the exact posterior.

    Right draws get `disagree` with a probability of at most about `error_rate`, however many
    entries there are. `only` holds the names or labels to check; without it, anything that has no
    draws makes the whole inconclusive.
    """
    rng = np.random.default_rng([seed, *b"verdict"])  # Never the stream that made the draws.
    chosen = select(reference.quantities, only or None)
    given = with_derived(reference, _distinct(draws))
    continuous = [q.name for q in reference.quantities if q.states is None and not q.derived]
    prepared = copies_together(
        equally_weighted(given), [n for n in continuous if n in given.values]
    )
    subjects = [
        Subject.of(reference, q, prepared, chosen[q.name], rng) for q in reference.quantities
    ]
    budget = Budget(error_rate, max(1, sum(len(subject.entries) for subject in subjects)))

    tested = [batch for subject in subjects for batch in check_marginals(subject, budget)]
    findings = [finding for batch in tested for finding in batch.outcome.findings]
    findings += check_dependence(reference, tested, budget, rng)
    labels = (label for batch in tested for label in batch.subject.labels(batch.rows))
    findings = allow_for_weights(findings, prepared, labels)
    if not (draws.spot_check and tested):
        for subject in (each for each in subjects if not each.quantity.value_of):
            lacking = np.setdiff1d(np.flatnonzero(chosen[subject.quantity.name]), subject.entries)
            findings += [missing_draws(subject.quantity, lacking)] if len(lacking) else []
    findings.sort(key=lambda finding: -finding.severity)

    entries = dict.fromkeys((label for q in reference.quantities for label in q.labels), Entry())
    entries.update(_entries(tested, findings, given))
    largest_error = max((float(batch.outcome.error.max()) for batch in tested), default=math.inf)
    checked = sum(len(batch.rows) for batch in tested)
    sentence = summarise(findings, checked, len(entries), largest_error)
    return Judgement(
        verdict=findings[0].verdict if findings else Verdict.AGREE,
        sentence=" ".join([sentence, *remarks(draws, prepared)]),
        findings=tuple(findings),
        entries=entries,
        least_ess=min((float(batch.outcome.ess.min()) for batch in tested), default=0.0),
        largest_error=largest_error,
    )


def uniform_scores(reference: Reference, draws: Draws, label: str, *, seed: int = 0) -> Floats:
    """The draws of a continuous entry mapped through its exact CDF: (chain, draw).

    If the draws are right, the result is uniform on (0, 1), rounding and atoms notwithstanding.
    """
    chosen = select(reference.quantities, [label])
    quantity = next(q for q in reference.quantities if chosen[q.name].any())
    if quantity.derived:
        draws = with_derived(reference, draws)
    rng = np.random.default_rng([seed, *b"verdict"])
    subject = Subject.of(reference, quantity, equally_weighted(draws), chosen[quantity.name], rng)
    if quantity.states is not None or len(subject.entries) != 1:
        raise DataError(f"'{label}' is not a single continuous entry with draws.")
    rows = np.arange(1)
    u: Floats = subject.scores(rows, subject.values(rows), 1).u[0]
    return u


def _distinct(draws: Draws) -> Draws:
    if draws.values and 0 in draws.shape:
        raise DataError("The chains hold no draws.")
    if len({value.shape[:2] for value in draws.values.values()}) > 1:
        raise DataError("The quantities differ in their numbers of chains or of draws.")
    return distinct_chains(draws)


def _entries(
    tested: Sequence[Tested], findings: Sequence[Finding], given: Draws
) -> Iterator[tuple[str, Entry]]:
    worst = {label: finding for finding in reversed(findings) for label in finding.labels}
    for batch in tested:
        subject = batch.subject
        has_variance = np.isfinite(subject.moments[1][batch.rows]).tolist()
        cells = subject.cells[batch.rows]
        names = zip(subject.labels(batch.rows), cell_labels(subject.quantity, cells), strict=True)
        for row, (label, cell) in enumerate(names):
            finding = worst.get(label) or worst.get(cell)
            verdict = finding.verdict if finding else Verdict.AGREE
            strength = finding.strength if finding else float(batch.outcome.strength[row])
            weighted = _weighted(subject, batch.rows[row], given)
            gravity = severity(verdict, strength)
            yield (
                label,
                Entry(batch.series[row], has_variance[row], verdict, gravity, weighted=weighted),
            )


def _weighted(subject: Subject, row: int, given: Draws) -> tuple[Floats, Floats] | None:
    """The values of an entry that have any weight, and their weights."""
    if given.weights is None:
        return None
    kept = given.weights > 0
    values = given.flat(subject.quantity.name)[kept, subject.columns[row]]
    if states := subject.quantity.states:
        values = values == subject.entries[row] % len(states)
    return values.astype(float), given.weights[kept]
