"""Metropolis steps on one of a long range of states, where PyMC's even proposals mostly fail."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from bayeslab.common.arrays import Floats

_ROUNDS = 3
_MOST_SCANNED = 3_000


@dataclass
class OrderedProposal:
    """Proposes states that were likely during tuning, and neighbours at every distance."""

    weights: Floats
    """Of each state, in any unit."""

    @classmethod
    def even(cls, count: int) -> "OrderedProposal":
        return cls(np.full(count, 0.1 / count))

    def learn(self, log_density: Callable[[int], float]) -> None:
        """Add the present conditional distribution of the states to the weights."""
        states = np.arange(len(self.weights))
        scanned = states[:: 1 + len(states) // _MOST_SCANNED]
        logps = np.interp(states, scanned, [*map(log_density, scanned)])
        self.weights += special.softmax(logps)

    def step(
        self, state: int, log_density: Callable[[int], float], rng: np.random.Generator
    ) -> int:
        count, logp, totals = len(self.weights), log_density(state), self.weights.cumsum()
        drawn = totals.searchsorted(totals[-1] * rng.random(_ROUNDS))
        offsets = (count ** rng.random(_ROUNDS)).astype(int) * rng.choice([-1, 1], _ROUNDS)
        for turn, allowance in enumerate(rng.exponential(size=2 * _ROUNDS)):
            if turn % 2:
                new, log_ratio = (state + offsets[turn // 2]) % count, 0.0
            else:
                new = drawn[turn // 2]
                log_ratio = np.log(self.weights[state] / self.weights[new])
            if (new_logp := log_density(new)) - logp + log_ratio > -allowance:
                state, logp = new, new_logp
        return state
