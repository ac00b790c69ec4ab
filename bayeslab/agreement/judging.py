"""From a reference posterior and draws to a verdict."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from bayeslab.agreement.diagnostics import kish_size
from bayeslab.agreement.draws import Draws, distinct_chains, with_derived
from bayeslab.agreement.joint import check_joint
from bayeslab.agreement.joint_sample import joint_sample
from bayeslab.agreement.judgement import Check, Entry, Finding, Judgement, Verdict, severity
from bayeslab.agreement.marginals import Batch, check_marginals
from bayeslab.agreement.particles import allow_for_weights, copies_together, equally_weighted
from bayeslab.agreement.quantity_draws import QuantityDraws
from bayeslab.agreement.reference import Reference
from bayeslab.agreement.significance import Levels, adjective
from bayeslab.agreement.strays import Strays
from bayeslab.agreement.tolerance import allow_for_tolerance, errors_of
from bayeslab.common.arrays import Floats, Ints
from bayeslab.common.errors import DataError, listing
from bayeslab.common.quantities import Quantity, select

_ADVICE_ON_CHAINS = re.compile(r"Run longer (chains|ones)[^.]*\.$")


def judge(
    reference: Reference,
    draws: Draws,
    *,
    error_rate: float = 0.001,
    only: Iterable[str] | None = None,
    seed: int = 0,
    tolerance: float | None = None,
) -> Judgement:
    """Return whether the draws follow the reference posterior.

    Right draws get `disagree` with a probability of at most about `error_rate`, however many
    entries there are. `only` holds the names or labels to check; without it, anything that has no
    draws makes the whole inconclusive. With a `tolerance` in posterior sds, only the size of the
    error in each mean and sd is judged.
    """
    rng = np.random.default_rng([seed, *b"verdict"])  # Never the stream that made the draws.
    chosen = select(reference.quantities, only or None)
    given = with_derived(reference, _distinct(draws))
    continuous = [q.name for q in reference.quantities if q.states is None and not q.derived]
    prepared = copies_together(equally_weighted(given), continuous)
    every = [
        QuantityDraws.of(reference, q, prepared, chosen[q.name], rng) for q in reference.quantities
    ]
    levels = Levels.of(error_rate, max(1, sum(len(sampled.entries) for sampled in every)))

    tested = [batch for sampled in every for batch in check_marginals(sampled, levels)]
    findings = [finding for batch in tested for finding in batch.outcome.findings]
    if joint := joint_sample(reference, tested, rng):
        findings += check_joint(joint, levels, rng)
    if tested and (strays := Strays.of(every, rng)):
        findings = strays.doubted([*findings, *strays.outliers(levels.outliers)])
    labels = (label for batch in tested for label in batch.sampled.labels(batch.rows))
    findings = allow_for_weights(findings, prepared, labels)
    errors = errors_of(tested, levels)
    if tolerance is not None:
        findings = allow_for_tolerance(findings, errors, tolerance)
    if draws.approximate:
        findings = [
            replace(f, sentence=_ADVICE_ON_CHAINS.sub("Take more draws.", f.sentence))
            for f in findings
        ]
    if not (draws.spot_check and tested):
        for sampled in (each for each in every if not each.quantity.value_of):
            lacking = np.setdiff1d(np.flatnonzero(chosen[sampled.quantity.name]), sampled.entries)
            findings += [_missing_draws(sampled.quantity, lacking)] if len(lacking) else []
    findings = _in_order(findings, reference.quantities)

    entries = dict.fromkeys((label for q in reference.quantities for label in q.labels), Entry())
    entries.update(_entries(tested, findings, given))
    largest_error = max((float(batch.outcome.error.max()) for batch in tested), default=math.inf)
    checked = sum(len(batch.rows) for batch in tested)
    if tolerance is not None and 0 < len(errors) == checked:
        largest_error = max(error.most for error in errors)
    pool = min((batch.sampled.pool for batch in tested), default=math.inf)
    sentence = _summarise(
        findings, checked, len(entries), largest_error, adjective(pool), tolerance
    )
    # Nothing marks the draws of PyMC's approximations, but they come as one chain.
    may_be_approximate = draws.approximate or draws.shape[0] == 1
    if errors and (may_be_approximate if tolerance is None else not findings):
        sentence += f" The worst error seen is {errors[0]}."
        if findings and draws.approximate:
            sentence += " To accept an approximation, say how many sds with --tolerance."
    if draws.notes and _faults_states(findings, reference.quantities):
        sentence += " If the draws number their states another way, give --count-from."
    return Judgement(
        verdict=findings[0].verdict if findings else Verdict.AGREE,
        sentence=" ".join([sentence, *_remarks(draws, prepared)]),
        findings=tuple(findings),
        entries=entries,
        least_ess=min((float(batch.outcome.ess.min()) for batch in tested), default=0.0),
        largest_error=largest_error,
    )


def pit_values(reference: Reference, draws: Draws, label: str, *, seed: int = 0) -> Floats:
    """Return the draws of a continuous entry mapped through its exact CDF: (chain, draw).

    If the draws are right, the result is uniform on (0, 1), rounding and atoms notwithstanding.
    """
    chosen = select(reference.quantities, [label])
    quantity = next(q for q in reference.quantities if chosen[q.name].any())
    if quantity.derived:
        draws = with_derived(reference, draws)
    rng = np.random.default_rng([seed, *b"verdict"])
    sampled = QuantityDraws.of(
        reference, quantity, equally_weighted(draws), chosen[quantity.name], rng
    )
    if quantity.states is not None or len(sampled.entries) != 1:
        raise DataError(f"'{label}' is not a single continuous entry with draws.")
    rows = np.arange(1)
    u: Floats = sampled.pit(rows, sampled.values(rows), 1).u[0]
    return u


def _in_order(findings: Sequence[Finding], quantities: Sequence[Quantity]) -> list[Finding]:
    """Return the gravest first, but a parameter before the many rows that are derived from it."""
    largest = max((q.entries for q in quantities if not q.derived), default=0)
    rows = {(label,) for q in quantities if q.entries > largest for label in q.labels}
    ordered = sorted(findings, key=lambda finding: -finding.severity)
    return sorted(ordered, key=lambda f: (f.verdict != ordered[0].verdict, f.labels[:1] in rows))


def _faults_states(findings: Sequence[Finding], quantities: Sequence[Quantity]) -> bool:
    discrete = {label for q in quantities if q.states for label in q.labels}
    return any(f.verdict is Verdict.DISAGREE and f.labels[0] in discrete for f in findings)


def _distinct(draws: Draws) -> Draws:
    if draws.values and 0 in draws.shape:
        raise DataError("The chains hold no draws.")
    if len({value.shape[:2] for value in draws.values.values()}) > 1:
        raise DataError("The quantities differ in their numbers of chains or of draws.")
    return distinct_chains(draws)


def _entries(
    tested: Sequence[Batch], findings: Sequence[Finding], given: Draws
) -> Iterator[tuple[str, Entry]]:
    worst = {label: finding for finding in reversed(findings) for label in finding.labels}
    for batch in tested:
        sampled = batch.sampled
        has_variance = np.isfinite(sampled.moments[1][batch.rows]).tolist()
        for row, label in enumerate(sampled.labels(batch.rows)):
            finding = worst.get(label) or worst.get(sampled.cell_labels[batch.rows[row]])
            verdict = finding.verdict if finding else Verdict.AGREE
            strength = finding.strength if finding else float(batch.outcome.strength[row])
            weighted = _weighted(sampled, batch.rows[row], given)
            rank, series = severity(verdict, strength), batch.series[row]
            yield label, Entry(series, has_variance[row], verdict, rank, weighted=weighted)


def _weighted(sampled: QuantityDraws, row: int, given: Draws) -> tuple[Floats, Floats] | None:
    """Return the values of an entry that have any weight, and their weights."""
    if given.weights is None:
        return None
    kept = given.weights > 0
    values = given.flat(sampled.quantity.name)[kept, sampled.columns[row]]
    if states := sampled.quantity.states:
        values = values == sampled.entries[row] % len(states)
    return values.astype(float), given.weights[kept]


def _summarise(
    findings: Sequence[Finding],
    checked: int,
    entries: int,
    largest_error: float,
    kind: str,
    tolerance: float | None,
) -> str:
    """Return the sentence of the worst of the sorted findings, or else that of agreement."""
    if not findings:
        scope = f" on the {checked:,} of {entries:,} entries checked" if checked < entries else ""
        if tolerance is not None:
            return (
                f"The draws agree with the {kind} posterior{scope}, to within the {tolerance:g} "
                "posterior sds allowed for each mean and sd. Shape and dependence are not judged."
            )
        return (
            f"The draws agree with the {kind} posterior{scope}: any error left is under "
            f"{np.ceil(100 * largest_error) / 100:.2f} posterior sds. "
            "This vouches for the computation, not for the model."
        )
    told = [findings[0]]
    if told[0].test is Check.REFERENCE:
        return told[0].sentence
    # A missed region is often the cause of everything else.
    gap = next((finding for finding in findings if finding.test is Check.GAP), None)
    if gap is not None and gap is not told[0]:
        told.append(gap)
    sentences = [finding.sentence for finding in told]
    alike = (f.labels[0] for f in findings if f.verdict is told[0].verdict)
    named = {label for finding in told for label in finding.labels}
    if others := [label for label in dict.fromkeys(alike) if label not in named]:
        state = "wrong" if told[0].verdict is Verdict.DISAGREE else "in doubt"
        sentences.append(f"Also {state}: {listing(others)}.")
    return " ".join(sentences)


def _missing_draws(quantity: Quantity, entries: Ints) -> Finding:
    labels = tuple(quantity.labels[entry] for entry in entries)
    what = quantity.name if len(labels) == quantity.entries else listing(labels)
    sentence = (
        f"There are no draws of {what}. Match a name that differs with --rename, "
        "or name what to check with --only."
    )
    return Finding(labels, Check.MISSING, Verdict.INCONCLUSIVE, sentence, 0.0)


def _remarks(given: Draws, used: Draws) -> Iterator[str]:
    """Yield sentences on copied chains, weights and divergences, which decide nothing."""
    if copies := given.shape[0] - used.shape[0]:
        yield (
            f"Of the {given.shape[0]} chains, {copies} only copied another and went unused: "
            "give each chain its own seed."
        )
    if used.particle_weights is not None:
        cause = "copies" if given.weights is None else "weights"
        yield (
            f"Given their {cause}, the {math.prod(used.shape):,} draws have an effective size of "
            f"{kish_size(used.particle_weights):,.0f}."
        )
    if given.divergences:
        plural = "" if given.divergences == 1 else "s"
        yield f"The sampler reported {given.divergences:,} divergence{plural}."
