"""Drawing until the verdict is safe, for a sampler that can be run again."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace

from bayeslab.agreement.draws import Draws, extend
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


def settle(
    reference: Reference,
    sample: Callable[[int, int], Draws],
    *,
    first: int = 1000,
    error_rate: float = 0.001,
    only: Iterable[str] | None = None,
    seed: int = 0,
) -> tuple[Judgement, Draws]:
    """Judge `sample(draws_per_chain, attempt)`, which runs fresh chains, as often as it takes.

    Undecided draws are extended. Suspect draws are set aside: `disagree` needs a second, fresh
    run that faults the same quantity, and `agree` then needs two clean runs in a row. The budget
    counts draws and values, so the result does not depend on the machine's speed.
    """
    only = only if only is None or isinstance(only, str) else tuple(only)
    owner = {label: q.name for q in reference.quantities for label in q.labels}

    def faulted(findings: Iterable[Finding]) -> set[str]:
        return {owner.get(label, label.partition("[")[0]) for f in findings for label in f.labels}

    draws = sample(first, 0)
    chains = draws.shape[0]
    cells = sum(len(draws.cells_of(name)) for name in draws.values)
    left = min(_MOST_DRAWS, _MOST_VALUES // max(cells, 1)) // chains - first
    suspicions: list[Finding] = []
    clean_runs = 0
    for attempt in range(1, _MOST_RUNS + 1):
        judgement = judge(
            reference, draws, error_rate=error_rate, only=only, seed=seed + attempt - 1
        )
        rejections = [f for f in judgement.findings if f.verdict is Verdict.DISAGREE]
        if faulted(rejections) & faulted(suspicions):
            return replace(
                judgement, sentence=f"{judgement.sentence} A second run confirmed it."
            ), draws
        doubts = rejections or [f for f in judgement.findings if f.test is Check.GAP]
        suspicions += doubts
        agrees = judgement.verdict is Verdict.AGREE
        clean_runs = clean_runs + 1 if agrees else 0
        cleared = not suspicions or clean_runs >= 2
        if agrees and cleared and judgement.least_ess >= _ENOUGH_ESS:
            break
        if attempt == _MOST_RUNS or not (agrees or doubts or judgement.more_draws_could_settle):
            break

        length = draws.shape[1]
        if suspicions:
            # A first rejection is always worth a second look, whatever is left of the budget.
            owed = first if suspicions == rejections or agrees else 0
            more = max(min(length if doubts else 2 * length, left), owed)
        else:
            growth = min(_AIMED_ESS / max(judgement.least_ess, 1), _GROWTH)
            more = min(math.ceil(length * max(growth - 1, 1)), left)
        if more < first:
            break
        left -= more
        fresh = sample(more, attempt)
        draws = fresh if suspicions else extend(draws, fresh)
    return (judgement if cleared else _unconfirmed(judgement, suspicions)), draws


def _unconfirmed(last: Judgement, suspicions: list[Finding]) -> Judgement:
    worst = max(suspicions, key=lambda finding: (finding.test is Check.GAP, finding.severity))
    sentence = f"One run showed a fault that further runs neither confirmed nor ruled out. {worst.sentence}"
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
