"""Samples a small packed model whose density has steps or edges, which a gradient does not see.

Proposals are differences between earlier points of the chains, after ter Braak and Vrugt (2008),
Differential evolution Markov chain with snooker updater and fewer chains. PyMC's `DEMetropolisZ`
would compile the model again, and spends many times longer on a step than the density takes.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
from scipy import optimize

from bayeslab.backend.laplace import Gradient
from bayeslab.backend.packed import CHAINS, Chain, Packed, Trace
from bayeslab.backend.search import search_starts
from bayeslab.common.arrays import Floats
from bayeslab.common.processes import Advance
from bayeslab.spec.expression import Apply, parameters_in, walk
from bayeslab.spec.operations import TESTS

_MOST_COORDINATES = 12
_WINDOWS, _WINDOW = 12, 25
"""Tuning renews the earlier points so many times, after so many draws."""
_STEPS_A_COORDINATE = 10
_WILD_CHANCE = 0.1


def suits_metropolis(packed: Packed) -> bool:
    """Return whether a small model compares a parameter, or bounds its data by one."""
    moving = []
    for likelihood in (factor.likelihood for factor in packed.factors):
        nodes = (node for expr in likelihood.arguments.values() for node in walk(expr))
        moving += [node for node in nodes if isinstance(node, Apply) and node.function in TESTS]
        moving += filter(None, likelihood.bounds)  # type: ignore[arg-type]
    return packed.size <= _MOST_COORDINATES and bool(parameters_in(*moving))


@dataclass(frozen=True)
class Metropolis:
    packed: Packed
    gradient: Gradient

    def prepare(self, draws: int, rng: np.random.Generator) -> Chain:
        """Return the sampler of a chain, after tuning several together."""
        ends = [self._climbed(z) for z in search_starts(self.packed, self.gradient)]
        logps = np.array([self.gradient(z)[0] for z in ends])
        # Differences between separate modes become jumps between them.
        past = np.array(ends)[logps > logps.max() - 10]
        chains = np.full((CHAINS, 1, self.packed.size), ends[logps.argmax()])
        for _ in range(_WINDOWS):
            chains = np.array([[*islice(self._walk(z, past, rng), _WINDOW)] for z in chains[:, -1]])
            past = np.vstack([past[len(past) // 4 :], *chains])

        def chain(rng: np.random.Generator, advance: Advance) -> Trace:
            start, points = past[-1 - rng.integers(CHAINS * _WINDOW)], []
            for z in islice(self._walk(start, past, rng), draws):
                points.append(z)
                advance(1)
            return Trace(np.array(points), {}, None, draws * _STEPS_A_COORDINATE * len(start))

        return chain

    def _climbed(self, start: Floats) -> Floats:
        def loss(z: Floats) -> float:
            logp = self.gradient(z)[0]
            return -logp if np.isfinite(logp) else np.inf

        simplex = start + np.eye(len(start) + 1, len(start))
        options = {"initial_simplex": simplex, "xatol": 0.01, "fatol": 0.1}
        return np.asarray(optimize.minimize(loss, start, method="Nelder-Mead", options=options).x)

    def _walk(self, z: Floats, past: Floats, rng: np.random.Generator) -> Iterator[Floats]:
        """Yield draws from `z` on, by symmetric steps of many lengths."""
        logp, count = self.gradient(z)[0], _STEPS_A_COORDINATE * len(z)
        while True:
            ahead, behind = past[rng.integers(len(past), size=(2, count))]
            lengths = np.minimum(10 ** rng.uniform(-0.7, 0.2, (count, 1)), 1)
            wild = rng.normal(size=ahead.shape) * 10 ** rng.uniform(-6, 1, (count, 1))
            steps = lengths * (ahead - behind) + wild * (rng.random((count, 1)) < _WILD_CHANCE)
            for step, allowance in zip(steps, rng.exponential(size=count), strict=True):
                if logp - allowance < (proposed := self.gradient(z + step)[0]) < np.inf:
                    z, logp = z + step, proposed
            yield z
