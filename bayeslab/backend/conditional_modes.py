"""Coordinates that follow the discrete parameters.

A step that changes a state and holds the continuous parameters still cannot cross between the
well-separated components of a mixture. So they are measured from the mode that the sampled density
has under the current states, in units of its width, and a change of state carries them along.
This is only a change of variables: poor modes would slow the chains and never bias them.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from bayeslab.backend.joint_proposal import JointProposal
from bayeslab.backend.laplace import maximise
from bayeslab.backend.packed import IMPOSSIBLE
from bayeslab.common.arrays import Floats, Ints
from bayeslab.spec.evaluation import Tensor

type Gradient = Callable[[Floats, Ints], tuple[float, Floats]]
"""The log density and its gradient in z, given z and the state of each discrete cell."""

_MOST_MODES = 1_000
_MOST_ENTRIES = 10_000
_PROBE = 1e-3


class ConditionalModes(NamedTuple):
    """What each state of each cell adds to the origin and the log scale: (state, coordinate)."""

    shifts: Tensor
    stretches: Tensor

    @classmethod
    def neutral(cls, counts: Sequence[int], size: int) -> "ConditionalModes":
        return cls(*np.zeros((2, sum(counts), size)))

    def place(self, w: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
        """Return z and the log Jacobian, given the row of each cell's state."""
        log_scale = self.stretches[rows].sum(-2)
        return self.shifts[rows].sum(-2) + np.exp(log_scale) * w, log_scale.sum(-1)


def are_affordable(counts: Sequence[int], size: int) -> bool:
    return sum(counts) <= _MOST_MODES and sum(counts) * size <= _MOST_ENTRIES


def first_rows(counts: Sequence[int]) -> Ints:
    """Return the row at which the states of each cell begin."""
    return np.cumsum([0, *counts[:-1]])


def find_conditional_modes(
    gradient: Gradient, proposal: JointProposal, z: Floats, states: Ints
) -> ConditionalModes:
    """Return the effect on the mode of changing each cell alone, from a possible point."""
    counts = proposal.counts.tolist()
    base = _mode(gradient, z, states)
    if base is None:
        return ConditionalModes.neutral(counts, len(z))
    effects = []
    for cell, count in enumerate(counts):
        for state in range(count):
            changed = np.where(np.arange(len(counts)) == cell, state, states)
            found = _mode(gradient, base[0], proposal.allowed(changed, cell))
            # One cell carries the base, since the effects of all are summed.
            effects.append((base if found is None else found) - (base if cell else 0))
    return ConditionalModes(*np.stack(effects, axis=1))


def _mode(gradient: Gradient, start: Floats, states: Ints) -> Floats | None:
    """Return the mode and the log width along each coordinate, if any: shape (2, size)."""
    mode = maximise(lambda z: gradient(z, states), start)
    logp, dlogp = gradient(mode, states)
    if not logp > IMPOSSIBLE / 2:
        return None
    nudged = np.array([gradient(z, states)[1] for z in mode + _PROBE * np.eye(len(mode))])
    curvature = (dlogp - nudged.diagonal()) / _PROBE
    is_mode = np.isfinite(curvature) & (dlogp**2 < curvature)
    return np.stack([mode, -np.log(curvature) / 2]) if is_mode.all() else None
