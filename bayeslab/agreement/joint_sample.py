"""Draws beside exact joint draws, as the tests of dependence take them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bayeslab.agreement.diagnostics import Diagnostics
from bayeslab.agreement.judgement import Check, Finding, Verdict
from bayeslab.agreement.marginals import Batch
from bayeslab.agreement.quantity_draws import QuantityDraws, exact_draws
from bayeslab.agreement.reference import Reference
from bayeslab.common.arrays import Floats, Ints

PILOT = 1000
"""The exact draws that go to fitting, and not to testing."""

_ADVICE = (
    "Check that the sampled model ties its parameters together as the spec does, that the method "
    "keeps their dependence (mean-field ADVI does not), and that each row is one joint draw."
)

_JITTER_IN_STEPS = 4
_FAR = 1e6
_LARGEST_QUANTITY = 5000
"""Exact draws come a whole quantity at a time, which takes too long for a vocabulary."""
_FEW_STATES = 20
_MOST_CELLS = 1200
_EXACT_DRAWS = (4000, 20_000)
_STATE_STEP = 0.02
"""Jitters the positions of states just enough to give them a spread."""


@dataclass(frozen=True)
class JointSample:
    """The draws of some cells of parameters beside exact joint draws, a row a cell."""

    labels: Sequence[str]
    groups: Ints
    steps: Floats
    """The coarsest rounding step of each."""
    series: Floats
    """The draws: (cell, chain, draw)."""
    exact: Floats
    """Exact joint draws: (cell, draw), the first `PILOT` being the pilot."""
    pool: float
    """How many independent draws those were resampled from: infinity if they are exact."""

    @property
    def size(self) -> float:
        """How many independent draws those after the pilot are worth."""
        return 1 / (1 / (len(self.exact.T) - PILOT) + 1 / self.pool)


def joint_finding(labels: Sequence[str], problem: str, strength: float) -> Finding:
    """Return the finding that the dependence among these cells is wrong."""
    return Finding(tuple(labels), Check.JOINT, Verdict.DISAGREE, f"{problem}. {_ADVICE}", strength)


def jittered_and_standardised(
    joint: JointSample, rng: np.random.Generator
) -> tuple[JointSample, JointSample]:
    """Return the sample with noise that hides its rounding, and that centred and scaled too."""
    low, centre, high = np.quantile(joint.exact[:, :PILOT], [0.16, 0.5, 0.84], axis=1)[..., None]
    scale = (high - low) / 2
    # The floor keeps a regression on cells that sum to one from being singular.
    jitter = np.maximum(_JITTER_IN_STEPS * joint.steps[:, None], 1e-5 * scale)
    scale = np.maximum(scale, jitter)

    def of(series: Floats, exact: Floats) -> JointSample:
        return replace(joint, series=series.reshape(joint.series.shape), exact=exact)

    with np.errstate(over="ignore"):
        jittered = [
            rows + jitter * (4 * rng.random(rows.shape, dtype=np.float32) - 2)
            for rows in (joint.series.reshape(len(centre), -1), joint.exact)
        ]
        return of(*jittered), of(*(np.clip((x - centre) / scale, -_FAR, _FAR) for x in jittered))


def soft_clip(x: Floats) -> Floats:
    """Return x / sqrt(3 + x²), which is bounded, so that no moment of x need exist."""
    x = x.astype(np.float32)
    return x / np.sqrt(3 + x * x)


def joint_sample(
    reference: Reference, tested: Sequence[Batch], rng: np.random.Generator
) -> JointSample | None:
    """Return the cells whose marginals passed, or `None` if they leave nothing to test."""
    sound = _sound_rows(tested)
    count = sum(map(len, sound.values()))
    # Many rare states can each pass while their running total is wrong, which the sum test sees.
    many_states = any(len(sampled.quantity.states or ()) > _FEW_STATES for sampled in sound)
    if count < 2 and not many_states:
        return None
    share = min(1, _MOST_CELLS / count)
    labels, groups, steps, series, wanted = [], [], [], [], []
    for sampled, candidates in sound.items():
        rows = candidates[: math.ceil(share * len(candidates))]
        quantity, cells, values = sampled.quantity, sampled.cells[rows], sampled.values(rows)
        step = sampled.rounding.step(np.abs(values).max(axis=(1, 2)))
        labels += [sampled.cell_labels[row] for row in rows]
        groups.append(sampled.groups[rows])
        steps.append(step if quantity.states is None else np.full(len(rows), _STATE_STEP))
        series.append(values)
        wanted.append((quantity, cells))
    size = PILOT + int(np.clip(series[0][0].size, *_EXACT_DRAWS))
    exact = exact_draws(reference, wanted, size, rng)
    pool = min(sampled.pool for sampled in sound)
    return JointSample(
        labels, np.concatenate(groups), np.concatenate(steps), np.concatenate(series), exact, pool
    )


def _sound_rows(tested: Sequence[Batch]) -> dict[QuantityDraws, Ints]:
    """Return a row for each cell that varies, in a group whose marginals all passed.

    One slow cell leaves its whole group less mixed than the ESS of the others says.
    """
    parameters = [
        batch
        for batch in tested
        if not batch.sampled.quantity.derived
        and batch.sampled.quantity.entries <= _LARGEST_QUANTITY
    ]
    faulty: list[int] = []
    for batch in parameters:
        flagged = {finding.labels[0] for finding in batch.outcome.findings}
        rows = batch.rows[[label in flagged for label in batch.sampled.labels(batch.rows)]]
        faulty.extend(batch.sampled.groups[rows])
    sound: dict[QuantityDraws, dict[int, int]] = {}
    for batch in parameters:
        sampled = batch.sampled
        moves = np.array([Diagnostics(chains).sd > 0 for chains in batch.series])
        varies = moves & (sampled.moments[1][batch.rows] != 0)
        for row in batch.rows[varies & ~np.isin(sampled.groups[batch.rows], faulty)]:
            sound.setdefault(sampled, {})[sampled.columns[row]] = row
    return {sampled: np.array([*rows.values()]) for sampled, rows in sound.items()}
