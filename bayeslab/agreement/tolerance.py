"""The size of each entry's error in posterior sds, held against what the user accepts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from bayeslab.agreement.judgement import Check, Finding, Verdict
from bayeslab.agreement.marginals import Batch
from bayeslab.agreement.significance import Levels, poor_mixing

_OF_ANY_SIZE = {
    *(Check.SHIFT, Check.SPREAD, Check.SKEW, Check.TAILS),
    *(Check.OUTLIERS, Check.GAP, Check.STATE, Check.JOINT),
}
"""The tests that reject the smallest error, given draws enough."""


@dataclass(frozen=True)
class Error:
    """The worse error of one entry's location and spread, and its bounds, in posterior sds."""

    label: str
    figure: str
    size: float
    least: float
    most: float
    batch: Batch
    row: int

    def __str__(self) -> str:
        return f"{self.size:.2f} posterior sds, in the {self.figure} of {self.label}"


def errors_of(tested: Sequence[Batch], levels: Levels) -> list[Error]:
    """Return the error of every entry that has one, the largest first."""
    errors = []
    for batch in tested:
        sampled, sizes, mcse = batch.sampled, batch.outcome.errors, batch.outcome.mcse
        if sizes is None or mcse is None:
            continue
        # Any one entry can disagree, so the lower bound takes Bonferroni's margin.
        with np.errstate(invalid="ignore"):
            least = np.fmax.reduce(sizes + ndtri(levels.marginal / 2) * mcse)
            most = np.nan_to_num(sizes + levels.margin * mcse, nan=math.inf, posinf=math.inf)
        for row, label in enumerate(sampled.labels(batch.rows)):
            has_sd = np.isfinite(sampled.moments[1][batch.rows[row]])
            at = int(sizes[:, row].argmax())
            figure = (("mean", "sd") if has_sd else ("location", "scale"))[at]
            bounds = float(least[row]), float(most[:, row].max())
            errors.append(Error(label, figure, float(sizes[at, row]), *bounds, batch, row))
    return sorted(errors, key=lambda error: -error.size)


def allow_for_tolerance(
    findings: Sequence[Finding], errors: Sequence[Error], tolerance: float
) -> list[Finding]:
    """Return the findings of an equivalence test (Schuirmann 1987) in place of those of any error.

    An entry disagrees only if a test faulted it too, so a tolerance never adds a false alarm.
    """
    kept = [finding for finding in findings if finding.test not in _OF_ANY_SIZE]
    replaced = [finding for finding in findings if finding.test in _OF_ANY_SIZE]
    faulted = {label for f in replaced if f.verdict is Verdict.DISAGREE for label in f.labels}
    undecided = {label for finding in kept for label in finding.labels}
    for error in errors:
        label, batch = error.label, error.batch
        if error.least > tolerance and label in faulted:
            sentence = f"The draws have an error of {error}, and {tolerance:g} is allowed."
            strength = error.size / tolerance
            kept.append(Finding((label,), Check.TOLERANCE, Verdict.DISAGREE, sentence, strength))
        elif label in undecided:
            continue
        # The test that faulted an entry said nothing of its mixing.
        elif label in faulted and (
            mixing := poor_mixing(label, batch.outcome.ess[error.row], batch.series[error.row])
        ):
            kept.append(mixing)
        elif error.most > tolerance:
            sentence = (
                f"The draws have an error of {error}. With their Monte Carlo error it may be "
                f"{error.most:.2f}, and {tolerance:g} is allowed. Take more draws, or allow more."
            )
            strength = error.most / tolerance
            kept.append(
                Finding((label,), Check.TOLERANCE, Verdict.INCONCLUSIVE, sentence, strength)
            )
    return kept
