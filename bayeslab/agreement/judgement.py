"""What a comparison of draws with an exact posterior concludes."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property

from bayeslab.agreement.diagnostics import Diagnostics


class Verdict(StrEnum):
    AGREE = "agree"
    DISAGREE = "disagree"
    INCONCLUSIVE = "inconclusive"
    UNCHECKED = "unchecked"


class Check(StrEnum):
    """The test behind a finding."""

    DENSITY = "density"
    SHIFT = "shift"
    SPREAD = "spread"
    SKEW = "skew"
    TAILS = "tails"
    OUTLIERS = "outliers"
    GAP = "gap"
    STATE = "state"
    JOINT = "joint"
    TOLERANCE = "tolerance"
    MIXING = "mixing"
    WEIGHTS = "weights"
    FROZEN = "frozen"
    ROUNDING = "rounding"
    INVALID = "invalid"
    MISSING = "missing"
    REFERENCE = "reference"
    UNCONFIRMED = "unconfirmed"


_RANK = {Verdict.UNCHECKED: -1, Verdict.AGREE: 0, Verdict.INCONCLUSIVE: 1, Verdict.DISAGREE: 2}
_BEYOND_MORE_DRAWS = {Check.FROZEN, Check.ROUNDING, Check.INVALID, Check.MISSING, Check.REFERENCE}


def severity(verdict: Verdict, strength: float) -> float:
    """Return a sort key, larger for worse: by verdict, then by a strength from 0 to infinity."""
    return _RANK[verdict] + 0.999 * (1 - 1 / (1 + strength))


@dataclass(frozen=True)
class Finding:
    """One reason not to agree."""

    labels: tuple[str, ...]
    test: Check
    verdict: Verdict
    sentence: str
    strength: float = 1.0
    """How far past its threshold the test went, the threshold being 1."""

    @property
    def severity(self) -> float:
        return severity(self.verdict, self.strength)


@dataclass(frozen=True, eq=False)
class Entry(Diagnostics):
    """The sampled figures of one entry, and its verdict."""

    has_variance: bool = True
    verdict: Verdict = Verdict.UNCHECKED
    severity: float = severity(Verdict.UNCHECKED, 0)
    """Larger for worse: 2 to 3 for disagree, 1 to 2 for inconclusive, 0 to 1 for agree."""

    @cached_property
    def mcse(self) -> float:
        """The error of a mean means nothing where the exact variance is infinite."""
        return super().mcse if self.has_variance else math.nan


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    sentence: str
    findings: tuple[Finding, ...]
    """Worst first."""
    entries: Mapping[str, Entry]
    """Every entry of every quantity, by label."""
    least_ess: float
    """The least ESS of any entry's location, or twice that of its spread if this is less."""
    largest_error: float
    """The largest error of a location or an sd that the draws leave possible, in posterior sds."""

    @property
    def more_draws_could_decide(self) -> bool:
        return self.verdict is Verdict.INCONCLUSIVE and any(
            finding.test not in _BEYOND_MORE_DRAWS for finding in self.findings
        )

    def overruled(self, sentence: str) -> "Judgement":
        """Return a `disagree` whatever the draws say, because the densities themselves differ."""
        finding = Finding((), Check.DENSITY, Verdict.DISAGREE, sentence, math.inf)
        findings = (finding, *self.findings)
        return replace(self, verdict=Verdict.DISAGREE, sentence=sentence, findings=findings)
