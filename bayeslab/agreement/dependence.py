"""Choosing the cells that go into the joint tests."""

import math
from collections.abc import Sequence

import numpy as np

from bayeslab.agreement.cells import PILOT, Cells
from bayeslab.agreement.diagnostics import Diagnostics
from bayeslab.agreement.draws import cell_labels
from bayeslab.agreement.evidence import Budget
from bayeslab.agreement.joint import check_joint
from bayeslab.agreement.judgement import Finding
from bayeslab.agreement.marginals import Tested
from bayeslab.agreement.reference import Reference
from bayeslab.agreement.subjects import Subject, exact_draws
from bayeslab.common.arrays import Ints

_LARGEST_QUANTITY = 5000
"""Exact draws come a whole quantity at a time, which takes too long for a vocabulary."""
_FEW_STATES = 20
_MOST_CELLS = 1200
_EXACT_DRAWS = (4000, 20_000)
_STATE_STEP = 0.02
"""Blurs the positions of states just enough to give them a spread."""


def check_dependence(
    reference: Reference, tested: Sequence[Tested], budget: Budget, rng: np.random.Generator
) -> list[Finding]:
    sound = _sound_rows(tested)
    count = sum(map(len, sound.values()))
    # Many rare states can each pass while their running total is wrong, which the sum test sees.
    many_states = any(len(subject.quantity.states or ()) > _FEW_STATES for subject in sound)
    if count < 2 and not many_states:
        return []
    share = min(1, _MOST_CELLS / count)
    labels, groups, steps, series, wanted = [], [], [], [], []
    for subject, candidates in sound.items():
        rows = candidates[: math.ceil(share * len(candidates))]
        quantity, cells, values = subject.quantity, subject.cells[rows], subject.values(rows)
        step = subject.rounding.step(np.abs(values).max(axis=(1, 2)))
        labels += cell_labels(quantity, cells)
        groups.append(subject.groups[rows])
        steps.append(step if quantity.states is None else np.full(len(rows), _STATE_STEP))
        series.append(values)
        wanted.append((quantity, cells))
    size = PILOT + int(np.clip(series[0][0].size, *_EXACT_DRAWS))
    exact = exact_draws(reference, wanted, size, rng)
    together = Cells(
        labels, np.concatenate(groups), np.concatenate(steps), np.concatenate(series), exact
    )
    return check_joint(together, budget, rng)


def _sound_rows(tested: Sequence[Tested]) -> dict[Subject, Ints]:
    """A row for each cell that varies, in a group whose marginals all passed.

    One slow cell leaves its whole group less mixed than the ESS of the others says.
    """
    parameters = [
        batch
        for batch in tested
        if not batch.subject.quantity.derived
        and batch.subject.quantity.entries <= _LARGEST_QUANTITY
    ]
    faulty: list[int] = []
    for batch in parameters:
        flagged = {finding.labels[0] for finding in batch.outcome.findings}
        rows = batch.rows[[label in flagged for label in batch.subject.labels(batch.rows)]]
        faulty.extend(batch.subject.groups[rows])
    sound: dict[Subject, dict[int, int]] = {}
    for batch in parameters:
        subject = batch.subject
        moves = np.array([Diagnostics(chains).sd > 0 for chains in batch.series])
        varies = moves & (subject.moments[1][batch.rows] != 0)
        for row in batch.rows[varies & ~np.isin(subject.groups[batch.rows], faulty)]:
            sound.setdefault(subject, {})[subject.columns[row]] = row
    return {subject: np.array([*rows.values()]) for subject, rows in sound.items()}
