"""Sequential testing, for a sampler that can be run again."""

import itertools
import math
from collections.abc import Callable, Iterable
from dataclasses import replace

from bayeslab.agreement.draws import Draws, concatenate
from bayeslab.agreement.judgement import Check, Finding, Judgement, Verdict
from bayeslab.agreement.judging import judge
from bayeslab.agreement.reference import Reference

_AIMED_ESS = 4000
_ENOUGH_ESS = 1500
"""Another run is not worth its cost only to get from here to the aim."""
_GROWTH = 4
_MOST_RUNS = 6
_MOST_DRAWS = 100_000
_MOST_VALUES = 12_000_000
_MOST_EVALUATIONS = 5_000_000


def judge_sequentially(
    reference: Reference,
    sample: Callable[[int, int], Draws],
    *,
    first: int = 1000,
    error_rate: float = 0.001,
    only: Iterable[str] | None = None,
    seed: int = 0,
    tolerance: float | None = None,
) -> tuple[Judgement, Draws]:
    """Return the judgement and the last draws of `sample(draws_per_chain, attempt)`.

    Undecided draws are extended. Suspect draws are set aside: `disagree` needs a second, fresh
    run that faults the same quantity, and `agree` then needs two clean runs in a row. The budget
    counts draws, values and evaluations of the density, so the result does not depend on the
    machine's speed.
    """
    only = only if only is None or isinstance(only, str) else tuple(only)

    def run(length: int, attempt: int) -> Draws:
        draws = sample(length, attempt)
        return replace(draws, spot_check=draws.spot_check or bool(draws.cells))

    draws = run(first, 0)
    first = draws.shape[1]
    cells = sum(len(draws.cells_of(name)) for name in draws.values)
    affordable = _MOST_EVALUATIONS * math.prod(draws.shape) // max(draws.evaluations, 1)
    left = min(_MOST_DRAWS, _MOST_VALUES // cells, affordable) // draws.shape[0] - first
    suspicions: list[Finding] = []
    clean_runs = 0
    for runs in itertools.count(1):
        judgement = judge(
            reference,
            draws,
            error_rate=error_rate,
            only=only,
            seed=seed + runs - 1,
            tolerance=tolerance,
        )
        if any(finding.test is Check.REFERENCE for finding in judgement.findings):
            return judgement, draws
        rejections = [f for f in judgement.findings if f.verdict is Verdict.DISAGREE]
        if _names(rejections) & _names(suspicions):
            return _confirmed(judgement, suspicions), draws
        first_alarm = bool(rejections) and not suspicions
        suspicions += rejections or [f for f in judgement.findings if f.test is Check.GAP]
        clean_runs = clean_runs + 1 if judgement.verdict is Verdict.AGREE else 0
        cleared = not suspicions or clean_runs >= 2

        more = min(_wanted(judgement, draws.shape[1], cleared), left) if runs < _MOST_RUNS else 0
        # Whatever is left of the budget, an alarm and the clean run after it each get another run.
        if first_alarm or (clean_runs and not cleared):
            more = max(more, first)
        if more < first:
            break
        left -= more
        draws = run(more, runs) if suspicions else concatenate([draws, run(more, runs)], axis=1)
    return (judgement if cleared else _unconfirmed(judgement, suspicions)), draws


def _wanted(judgement: Judgement, length: int, cleared: bool) -> int:
    """Return how many more draws of each chain would help."""
    if not cleared:
        return 2 * length if judgement.more_draws_could_decide else length
    thin = judgement.verdict is Verdict.AGREE and judgement.least_ess < _ENOUGH_ESS
    if not (thin or judgement.more_draws_could_decide):
        return 0
    growth = min(_AIMED_ESS / max(judgement.least_ess, 1), _GROWTH)
    return math.ceil(length * max(growth - 1, 1))


def _names(findings: Iterable[Finding]) -> set[str]:
    return {label.partition("[")[0] for finding in findings for label in finding.labels}


def _confirmed(last: Judgement, suspicions: list[Finding]) -> Judgement:
    sentence = f"{last.sentence} Two independent runs showed a fault."
    gaps = [finding for finding in suspicions if finding.test is Check.GAP]
    if gaps and all(finding.test is not Check.GAP for finding in last.findings):
        sentence += f" In the earlier one: {gaps[0].sentence}"
    return replace(last, sentence=sentence)


def _unconfirmed(last: Judgement, suspicions: list[Finding]) -> Judgement:
    worst = max(suspicions, key=lambda finding: (finding.test is Check.GAP, finding.severity))
    sentence = f"One run showed a fault that others did not confirm or rule out. {worst.sentence}"
    doubt = Finding(worst.labels, Check.UNCONFIRMED, Verdict.INCONCLUSIVE, sentence, math.inf)
    findings = (doubt, *(replace(f, verdict=Verdict.INCONCLUSIVE) for f in last.findings))
    entries = {
        label: replace(entry, verdict=Verdict.INCONCLUSIVE, severity=doubt.severity)
        if label in worst.labels or entry.verdict is Verdict.DISAGREE
        else entry
        for label, entry in last.entries.items()
    }
    return replace(
        last, verdict=Verdict.INCONCLUSIVE, sentence=sentence, findings=findings, entries=entries
    )
