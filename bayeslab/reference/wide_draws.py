"""Draws that favour a posterior's slightest nodes, to show where reweighting would fail."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from bayeslab.common.arrays import Floats, Values, concatenated
from bayeslab.reference.collapsed import held
from bayeslab.reference.component import ComponentPosterior
from bayeslab.reference.importance.sample import systematic_picks
from bayeslab.reference.solution import DRAWN_AT_ONCE, Solution

_SIZE = 2000
_FLATTENING = 0.1


@dataclass(frozen=True)
class WideDraws:
    """Weighted draws of one component, which reach modes too slight for plain draws to meet."""

    solved: ComponentPosterior
    values: Values
    log_weights: Floats
    """Normalised, and the slightest places first: shape (draws,)."""

    @classmethod
    def of(cls, solved: ComponentPosterior, rng: np.random.Generator) -> "WideDraws":
        flattened = solved.weights**_FLATTENING
        chances = (solved.weights + flattened / flattened.sum()) / 2
        modes = solved.negligible_modes()
        nodes = systematic_picks(chances, _SIZE - len(modes), rng)
        nodes = nodes[np.argsort(solved.weights[nodes], kind="stable")]
        parts = math.ceil(_SIZE * held(solved.component) / DRAWN_AT_ONCE)
        batches = [solved.draw_given(outer, rng) for _, outer in modes]
        batches += (solved.draw_at(b, rng) for b in np.array_split(nodes, min(parts, len(nodes))))
        log_weights = special.log_softmax(np.log(solved.weights[nodes] / chances[nodes]))
        return cls(solved, concatenated(batches), np.append([s for s, _ in modes], log_weights))

    def within(self, solution: Solution, draws: Values, size: int = _SIZE) -> Values:
        """Return the first `size` of some plain draws, with these for the component's own."""
        merged = {name: value[:size].copy() for name, value in draws.items()}
        for name in merged.keys() & self.values.keys():
            merged[name][:, *solution.window(name, self.solved)] = self.values[name][:size]
        return merged
