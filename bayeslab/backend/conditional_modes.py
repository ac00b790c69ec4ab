"""Coordinates that follow the discrete parameters.

A step that changes a state and holds the continuous parameters still cannot cross between the
well-separated components of a mixture. So they are measured from the mode that the sampled density
has under the current states, in units of its width, and a change of state carries them along.
This is only a change of variables: poor modes would slow the chains and never bias them.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from bayeslab.backend.joint_proposal import JointProposal
from bayeslab.backend.laplace import Laplace, maximise, refined
from bayeslab.backend.packed import IMPOSSIBLE
from bayeslab.common.arrays import Floats, Ints
from bayeslab.spec.evaluation import Tensor

type Gradient = Callable[[Floats, Ints], tuple[float, Floats]]
"""The log density and its gradient in z, given z and the state of each discrete cell."""

_MOST_MODES = 1_000
_MOST_ENTRIES = 10_000
_KNOTS = 20
"""From each end of a long range of whole numbers, and as many again across it."""
_PROBE = 1e-3
_MOST_SHEARED = 30
_MOST_SHEAR_ENTRIES = 1_000_000


class ConditionalModes(NamedTuple):
    """What each state of each cell adds to the origin and the log scale: (state, coordinate)."""

    shifts: Tensor
    stretches: Tensor
    shears: Tensor | None = None
    """How each coordinate follows the earlier ones: (state, coordinate, coordinate)."""

    @classmethod
    def neutral(cls, proposal: JointProposal, size: int) -> "ConditionalModes":
        count = proposal.counts.sum()
        shears = np.zeros((count, size, size)) if _is_sheared(proposal, size) else None
        return cls(np.zeros((count, size)), np.zeros((count, size)), shears)

    def place(self, w: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
        """Return z and the log Jacobian, given the row of each cell's state."""
        log_scale = self.stretches[rows].sum(-2)
        offset = np.exp(log_scale) * w
        if self.shears is not None:
            # Strictly triangular, so the volume is kept.
            offset = offset + (self.shears[rows].sum(-3) * offset).sum(-1)
        return self.shifts[rows].sum(-2) + offset, log_scale.sum(-1)


def _is_sheared(proposal: JointProposal, size: int) -> bool:
    """Return whether each state has its own correlations. Those of several cells do not add up."""
    is_small = size <= _MOST_SHEARED and proposal.counts[0] * size**2 <= _MOST_SHEAR_ENTRIES
    return bool(len(proposal.counts) == 1 and size > 1 and is_small)


def are_affordable(proposal: JointProposal, size: int) -> bool:
    searches = sum(map(len, _knots(proposal)))
    return searches <= _MOST_MODES and searches * size <= _MOST_ENTRIES


def _knots(proposal: JointProposal) -> list[Ints]:
    """Return the states of each cell at which to find a mode. Between them it is interpolated."""
    knots = []
    for count, is_ordered in zip(proposal.counts, proposal.are_ordered, strict=True):
        states = np.arange(count)
        if is_ordered and count > 3 * _KNOTS:
            ends = np.geomspace(1, count / 2, _KNOTS).astype(int)
            states = np.unique(np.r_[ends - 1, count - ends, states[:: count // _KNOTS]])
        knots.append(states)
    return knots


def first_rows(counts: Sequence[int]) -> Ints:
    """Return the row at which the states of each cell begin."""
    return np.cumsum([0, *counts[:-1]])


def find_conditional_modes(
    gradient: Gradient, proposal: JointProposal, z: Floats, states: Ints
) -> ConditionalModes:
    """Return the effect on the mode of changing each cell alone, from a possible point."""
    knots, is_sheared = _knots(proposal), _is_sheared(proposal, len(z))
    mode_from = partial(_mode, gradient, is_sheared=is_sheared)
    base = mode_from(z, states)
    if base is None:
        return ConditionalModes.neutral(proposal, len(z))

    def along(cell: int, base: Floats, states: Ints) -> list[tuple[Floats, Ints]]:
        """Return the mode and the states at each knot of a cell that has a mode."""
        changed = (np.where(np.arange(len(knots)) == cell, state, states) for state in knots[cell])
        allowed = (proposal.allowed(each, cell) for each in changed)
        found = ((mode_from(base[0], each), each) for each in allowed)
        return [(mode, each) for mode, each in found if mode is not None] or [(base, states)]

    # The effects of several cells add up only near the base, so it moves to likely states first.
    for cell in np.flatnonzero(proposal.are_ordered).tolist() * 2 * (len(knots) > 1):
        base, states = max(along(cell, base, states), key=lambda at: gradient(at[0][0], at[1])[0])
    effects = []
    for cell, count in enumerate(proposal.counts):
        modes, at = map(np.array, zip(*along(cell, base, states), strict=True))
        every = np.apply_along_axis(partial(np.interp, np.arange(count), at[:, cell]), 0, modes)
        # One cell carries the base, since the effects of all are summed.
        effects.append(every - (base if cell else 0))
    rows = np.concatenate(effects)
    shears = rows[:, 2:].copy() if is_sheared else None
    return ConditionalModes(rows[:, 0].copy(), rows[:, 1].copy(), shears)


def _mode(gradient: Gradient, start: Floats, states: Ints, *, is_sheared: bool) -> Floats | None:
    """Return the mode, if any, the log widths and the rows of any shear: shape (row, size)."""
    mode = maximise(lambda z: gradient(z, states), start)
    logp, dlogp = gradient(mode, states)
    if not logp > IMPOSSIBLE / 2:
        return None
    nudged = np.array([gradient(z, states)[1] for z in mode + _PROBE * np.eye(len(mode))])
    curvature = (dlogp - nudged.diagonal()) / _PROBE
    is_mode = np.isfinite(curvature) & (dlogp**2 < curvature)
    if not is_mode.all():
        return None
    widths, shear = curvature**-0.5, np.zeros((len(mode) * is_sheared, len(mode)))
    if is_sheared:
        in_widths = Laplace(mode, np.arange(len(mode)), np.diag(widths))
        found = refined(lambda z: gradient(z, states), in_widths, [])
        if found and found.is_converged:
            # The triangular root of the covariance.
            root = np.linalg.qr(found.basis.T, mode="r").T
            mode, widths = found.mode, np.abs(root.diagonal())
            shear = np.tril(root / root.diagonal(), -1)
    return np.vstack([mode, np.log(widths), shear])
