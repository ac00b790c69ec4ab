"""From an exact posterior and draws to a verdict."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from bayeslab.agreement.continuous import Continuous, check_constant, check_continuous
from bayeslab.agreement.diagnostics import FEWEST_DRAWS, Diagnostics, diagnose
from bayeslab.agreement.discrete import check_states
from bayeslab.agreement.draws import (
    Draws,
    cell_labels,
    copies_together,
    distinct_chains,
    with_derived,
)
from bayeslab.agreement.evidence import LEAST_ESS, Budget, Outcome
from bayeslab.agreement.joint import PILOT, Cells, check_joint
from bayeslab.agreement.judgement import Check, Entry, Finding, Judgement, Verdict, severity
from bayeslab.agreement.reference import Reference
from bayeslab.agreement.selection import select
from bayeslab.agreement.subjects import Subject, exact_draws
from bayeslab.agreement.wording import missing_draws, remarks, summarise
from bayeslab.arrays import Floats, Ints
from bayeslab.errors import DataError

_BATCH_VALUES = 100_000
"""Entries are tested in batches that fit the processor's cache."""
_RAREST_DERIVED_EVENT = 1e-5
"""The probability of a derived event may be an estimate from exact draws, and 0 only by chance."""
_LARGEST_JOINT_QUANTITY = 5000
_MOST_JOINT_CELLS = 1200
_JOINT_EXACT_DRAWS = (4000, 20_000)
_STATE_STEP = 0.02


@dataclass(frozen=True)
class _Tested:
    """Some entries of a subject, as rows of it, after the tests of their marginals."""

    subject: Subject
    rows: Ints
    sampled: Diagnostics
    outcome: Outcome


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
    prepared = _prepare(reference, draws)
    subjects = [
        Subject.of(reference, q, prepared, chosen[q.name], rng) for q in reference.quantities
    ]
    budget = Budget(error_rate, max(1, sum(len(subject.entries) for subject in subjects)))

    tested = [batch for subject in subjects for batch in _test_marginals(subject, budget)]
    findings = [finding for batch in tested for finding in batch.outcome.findings]
    findings += _test_dependence(reference, tested, budget, rng)
    if not (draws.spot_check and tested):
        for subject in subjects:
            lacking = np.setdiff1d(np.flatnonzero(chosen[subject.quantity.name]), subject.entries)
            findings += [missing_draws(subject.quantity, lacking)] if len(lacking) else []
    findings.sort(key=lambda finding: -finding.severity)

    entries = dict.fromkeys((label for q in reference.quantities for label in q.labels), Entry())
    entries.update(_entries(tested, findings))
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
    subject = Subject.of(reference, quantity, draws, chosen[quantity.name], rng)
    if quantity.states is not None or len(subject.entries) != 1:
        raise DataError(f"'{label}' is not a single continuous entry with draws.")
    rows = np.arange(1)
    u: Floats = subject.scores(rows, subject.values(rows), 1).u[0]
    return u


def _prepare(reference: Reference, draws: Draws) -> Draws:
    if draws.values and 0 in draws.shape:
        raise DataError("The chains hold no draws.")
    if len({value.shape[:2] for value in draws.values.values()}) > 1:
        raise DataError("The quantities differ in their numbers of chains or of draws.")
    draws = distinct_chains(draws)
    if draws.resampled:
        draws = copies_together(draws, reference.quantities)
    return with_derived(reference, draws)


def _test_marginals(subject: Subject, budget: Budget) -> Iterator[_Tested]:
    at_once = max(1, _BATCH_VALUES // max(1, math.prod(subject.draws.shape)))
    states = subject.quantity.states
    if states is not None:
        at_once = max(at_once, len(states))
    for start in range(0, len(subject.entries), at_once):
        rows = np.arange(start, min(start + at_once, len(subject.entries)))
        series = subject.values(rows)
        valid = ~np.isnan(series) if states is None else np.isin(series, np.arange(len(states)))
        if states is not None:
            series = (series == (subject.entries[rows] % len(states))[:, None, None]) * 1.0
        kinds = np.where(valid.all(axis=(1, 2)), _kinds(subject, rows, series), "invalid")
        for kind in np.unique(kinds):
            alike = kinds == kind
            sampled = diagnose(series[alike])
            outcome = _test(kind, subject, rows[alike], series[alike], sampled, budget)
            yield _Tested(subject, rows[alike], sampled, outcome)


def _kinds(subject: Subject, rows: Ints, series: Floats) -> list[str]:
    if series.shape[2] < 2 * FEWEST_DRAWS:
        return ["short"] * len(rows)
    if subject.quantity.states is not None:
        return ["state"] * len(rows)
    mean, sd = (moment[rows] for moment in subject.moments)
    if subject.marginals.cdf_cost != "absent":
        return ["constant" if spread == 0 else "continuous" for spread in sd]
    with np.errstate(all="ignore"):
        events = np.isclose(sd**2, mean * (1 - mean), rtol=1e-3, atol=1e-12)
    events &= np.isin(series, (0, 1)).all(axis=(1, 2))
    return ["event" if event else "continuous" for event in events]


def _test(
    kind: str, subject: Subject, rows: Ints, series: Floats, sampled: Diagnostics, budget: Budget
) -> Outcome:
    labels = subject.labels(rows)
    mean, sd = (moment[rows] for moment in subject.moments)
    match kind:
        case "invalid":
            what = "NaN" if subject.quantity.states is None else "none of its states"
            problem = f"are {what}. Find out how the sampler or the file came by them."
            return _untestable(labels, Check.INVALID, f"Some draws of {{}} {problem}")
        case "short":
            problem = (
                f"The chains of {{}} have a length of only {series.shape[2]}. Run longer ones."
            )
            return _untestable(labels, Check.MIXING, problem)
        case "state":
            return check_states(labels, series, sampled, mean, budget)
        case "event":
            chance = np.clip(mean, _RAREST_DERIVED_EVENT, 1 - _RAREST_DERIVED_EVENT)
            return check_states(labels, series, sampled, chance, budget)
        case "constant":
            return check_constant(labels, series, mean)
    scores = subject.scores(rows, series, budget.entries)
    if np.isnan(scores.ordered_u).any():
        return _untestable(labels, Check.INVALID, "The exact CDF fails at some draws of {}.")
    stand_ins = math.inf if subject.stand_ins is None else subject.stand_ins.shape[1]
    entries = Continuous(labels, series, scores, sampled, mean, sd, subject.rounding, stand_ins)
    return check_continuous(entries, budget)


def _untestable(labels: Sequence[str], test: Check, template: str) -> Outcome:
    findings = [
        Finding((label,), test, Verdict.INCONCLUSIVE, template.format(label), math.inf)
        for label in labels
    ]
    none = np.zeros(len(labels))
    return Outcome(findings, none, none + math.inf, none)


def _test_dependence(
    reference: Reference, tested: Sequence[_Tested], budget: Budget, rng: np.random.Generator
) -> list[Finding]:
    """Test the cells whose marginals passed, so that a finding is about dependence alone."""
    sound: dict[Subject, list[int]] = {}
    for batch in tested:
        subject = batch.subject
        if subject.quantity.derived or subject.quantity.entries > _LARGEST_JOINT_QUANTITY:
            continue
        flagged = {finding.labels[0] for finding in batch.outcome.findings}
        passed = np.array([label not in flagged for label in subject.labels(batch.rows)])
        passed &= (batch.outcome.ess >= LEAST_ESS) & (batch.sampled.sd > 0)
        passed &= subject.moments[1][batch.rows] != 0
        sound.setdefault(subject, []).extend(batch.rows[passed])

    share = min(1, _MOST_JOINT_CELLS / max(1, sum(map(len, sound.values()))))
    labels, groups, steps, series, wanted = [], [], [], [], []
    for subject, candidates in sound.items():
        if not candidates:
            continue
        quantity = subject.quantity
        columns, first = np.unique(subject.columns[candidates], return_index=True)
        kept = math.ceil(share * len(columns))
        cells = subject.draws.cells_of(quantity.name)[columns[:kept]]
        values = subject.values(np.array(candidates)[first[:kept]])
        step = subject.rounding.step(np.abs(values).max(axis=(1, 2)))
        labels += cell_labels(quantity, cells)
        groups.append(np.ravel(reference.dependence(quantity.name))[cells])
        steps.append(step if quantity.states is None else np.full(kept, _STATE_STEP))
        series.append(values)
        wanted.append((quantity, cells))
    if len(labels) < 2:
        return []
    size = PILOT + int(np.clip(series[0][0].size, *_JOINT_EXACT_DRAWS))
    exact = exact_draws(reference, wanted, size, rng)
    together = Cells(
        labels, np.concatenate(groups), np.concatenate(steps), np.concatenate(series), exact
    )
    return check_joint(together, budget, rng)


def _entries(tested: Sequence[_Tested], findings: Sequence[Finding]) -> Iterator[tuple[str, Entry]]:
    worst = {label: finding for finding in reversed(findings) for label in finding.labels}
    for batch in tested:
        subject = batch.subject
        # The error of a mean means nothing where the variance is infinite.
        has_error = np.isfinite(subject.moments[1][batch.rows])
        sampled = replace(batch.sampled, mcse=np.where(has_error, batch.sampled.mcse, np.nan))
        columns = {field.name: getattr(sampled, field.name).tolist() for field in fields(sampled)}
        cells = subject.draws.cells_of(subject.quantity.name)[subject.columns[batch.rows]]
        names = zip(subject.labels(batch.rows), cell_labels(subject.quantity, cells), strict=True)
        for row, (label, cell) in enumerate(names):
            finding = worst.get(label) or worst.get(cell)
            verdict = finding.verdict if finding else Verdict.AGREE
            strength = finding.strength if finding else float(batch.outcome.strength[row])
            figures = {name: column[row] for name, column in columns.items()}
            yield label, Entry(**figures, verdict=verdict, severity=severity(verdict, strength))
