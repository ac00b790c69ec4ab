"""Samples a packed model that has discrete parameters, with PyMC's own step methods."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm

from bayeslab.common.arrays import Values
from bayeslab.common.errors import BayeslabError
from bayeslab.common.progress import progress
from bayeslab.sampling.packed import CHAINS, IMPOSSIBLE, Packed, Trace

_TUNE = 200
_STATES_A_PROPOSAL = 4
_MOST_PROPOSALS = 30
_MOST_TRIES = 50_000


@dataclass(frozen=True)
class Steps:
    """The steps are driven from here, since `pm.sample` would compile them again for each run."""

    packed: Packed

    def _start(self, rng: np.random.Generator) -> Values:
        states = enumerate(self.packed.discrete.values())
        point = {f"discrete_{place}": value.ravel() for place, value in states}
        return point | ({"z": rng.uniform(-1, 1, self.packed.size)} if self.packed.size else {})

    @cached_property
    def _sweep(self) -> list[Any]:
        """The steps of one draw. Among many states most proposals fail, so there are more."""
        model = self.packed.model
        options = {"model": model, "initial_point": self._start(np.random.default_rng(0))}
        with progress("Compiling", at_once=True):
            gibbs = pm.CategoricalGibbsMetropolis(model.discrete_value_vars, **options)
            nuts = [pm.NUTS(model.continuous_value_vars, **options)] if self.packed.size else []
        states = max(count for _, count in gibbs.dimcats)
        return [gibbs] * min(math.ceil(states / _STATES_A_PROPOSAL), _MOST_PROPOSALS) + nuts

    def _possible(self, point: Values) -> Values:
        """A point that the data allows. The prior's favourite states may not be one."""
        gibbs = self._sweep[0]
        (log_density,) = gibbs.fs
        for _ in range(_MOST_TRIES):
            if log_density(point) > IMPOSSIBLE / 2:
                return point
            point, _ = gibbs.step(point)
        raise BayeslabError(
            "the sampler found no starting point that the data allows. `fit` still gives the exact "
            "posterior; to sample it, keep the priors within what the likelihood can take."
        )

    def _chain(self, draws: int, rng: np.random.Generator) -> Iterator[Values]:
        """Each point, those of the tuning included, with whether its transition diverged."""
        point, sweep = self._start(rng), self._sweep
        for step in dict.fromkeys(sweep):
            step.setup_chain(rng.spawn(1)[0], _TUNE, draws)
            step.reset_tuning()
        point = self._possible(point)
        for iteration in range(_TUNE + draws):
            for step in sweep:
                step.tune = iteration < _TUNE
                point, (statistics,) = step.step(point)
            yield point | {"diverging": statistics.get("diverging", False)}

    def run(self, draws: int, seed: int) -> Trace:
        points, total = [], CHAINS * (_TUNE + draws)
        self._sweep  # noqa: B018 (compiled before the bar of the draws is shown)
        with progress("Sampling", total, at_once=True) as advance, np.errstate(all="ignore"):
            for rng in np.random.default_rng(seed).spawn(CHAINS):
                for point in self._chain(draws, rng):
                    points.append(point)
                    advance(1)

        def chains(name: str, *shape: int) -> Any:
            values = [point[name] for point in points]
            return np.reshape(values, (CHAINS, _TUNE + draws, *shape))[:, _TUNE:]

        states = {
            name: chains(f"discrete_{place}", *typical.shape[1:])
            for place, (name, typical) in enumerate(self.packed.discrete.items())
        }
        if not self.packed.size:
            return Trace(np.zeros((CHAINS, draws, 0)), states, None)
        return Trace(chains("z", self.packed.size), states, chains("diverging"))
