"""Coordinates that follow the discrete parameters.

A step that changes a state and holds the continuous parameters still cannot cross between the
well-separated components of a mixture. So they are measured from the peak that the sampled density
has under the current states, in units of its width, and a change of state carries them along.
This is only a change of variables: poor anchors would slow the chains and never bias them.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from bayeslab.backend.packed import IMPOSSIBLE
from bayeslab.backend.peaks import climb
from bayeslab.backend.ties import Ties
from bayeslab.common.arrays import Floats, Ints
from bayeslab.spec.evaluation import Tensor

type Gradient = Callable[[Floats, Ints], tuple[float, Floats]]
"""The log density and its slope in z, given z and the state of each discrete cell."""

_MOST_PEAKS = 1_000
_MOST_ENTRIES = 10_000
_PROBE = 1e-3


class Anchors(NamedTuple):
    """What each state of each cell adds to the origin and the log scale: (state, coordinate)."""

    shifts: Tensor
    stretches: Tensor

    @classmethod
    def neutral(cls, counts: Sequence[int], size: int) -> "Anchors":
        return cls(*np.zeros((2, sum(counts), size)))

    def place(self, w: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
        """z and the log Jacobian, given the row of each cell's state."""
        log_scale = self.stretches[rows].sum(-2)
        return self.shifts[rows].sum(-2) + np.exp(log_scale) * w, log_scale.sum(-1)


def are_affordable(counts: Sequence[int], size: int) -> bool:
    return sum(counts) <= _MOST_PEAKS and sum(counts) * size <= _MOST_ENTRIES


def first_rows(counts: Sequence[int]) -> Ints:
    """Where the states of each cell begin."""
    return np.cumsum([0, *counts[:-1]])


def find_anchors(gradient: Gradient, ties: Ties, z: Floats, states: Ints) -> Anchors:
    """From a possible point, changing one cell at a time. The cells' effects are taken to add."""
    counts = ties.counts.tolist()
    base = _peak(gradient, z, states)
    if base is None:
        return Anchors.neutral(counts, len(z))
    effects = []
    for cell, count in enumerate(counts):
        for state in range(count):
            changed = np.where(np.arange(len(counts)) == cell, state, states)
            peak = _peak(gradient, base[0], ties.allowed(changed, cell))
            # One cell carries the base, since the effects of all are summed.
            effects.append((base if peak is None else peak) - (base if cell else 0))
    return Anchors(*np.stack(effects, axis=1))


def _peak(gradient: Gradient, start: Floats, states: Ints) -> Floats | None:
    """The mode and the log width along each coordinate, if there is a mode."""
    mode = climb(lambda z: gradient(z, states), start)
    height, slope = gradient(mode, states)
    if not height > IMPOSSIBLE / 2:
        return None
    nudged = np.array([gradient(z, states)[1] for z in mode + _PROBE * np.eye(len(mode))])
    curvature = (slope - nudged.diagonal()) / _PROBE
    is_peak = np.isfinite(curvature) & (slope**2 < curvature)
    return np.stack([mode, -np.log(curvature) / 2]) if is_peak.all() else None
