"""Samples a packed model that has discrete parameters, with PyMC's own step methods."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm

from bayeslab.arrays import Values
from bayeslab.progress import progress
from bayeslab.sampling.packed import CHAINS, Packed, Trace

_TUNE = 200


@dataclass(frozen=True)
class Steps:
    """The steps are driven from here, since `pm.sample` would compile them again for each run."""

    packed: Packed

    def _start(self, rng: np.random.Generator) -> Values:
        point = {
            f"discrete_{k}": value.ravel() for k, value in enumerate(self.packed.discrete.values())
        }
        return point | ({"z": rng.uniform(-1, 1, self.packed.size)} if self.packed.size else {})

    @cached_property
    def _steps(self) -> list[Any]:
        model, options = self.packed.model, {"initial_point": self._start(np.random.default_rng(0))}
        with progress("Compiling", at_once=True):
            steps = [
                pm.CategoricalGibbsMetropolis(model.discrete_value_vars, model=model, **options)
            ]
            if self.packed.size:
                steps.append(pm.NUTS(model.continuous_value_vars, model=model, **options))
        return steps

    def run(self, draws: int, seed: int) -> Trace:
        steps, points, diverging = self._steps, [], []
        with (
            progress("Sampling", CHAINS * (_TUNE + draws), at_once=True) as advance,
            np.errstate(all="ignore"),
        ):
            for rng in np.random.default_rng(seed).spawn(CHAINS):
                point = self._start(rng)
                for step in steps:
                    step.setup_chain(rng.spawn(1)[0], _TUNE, draws)
                    step.reset_tuning()
                    step.tune = True
                # The prior's favourite states may be impossible, and NUTS cannot start there.
                for _ in range(_TUNE):
                    point, _ = steps[0].step(point)
                for iteration in range(_TUNE + draws):
                    for step in steps:
                        step.tune = iteration < _TUNE
                        point, (statistics,) = step.step(point)
                    if iteration >= _TUNE:
                        points.append(point)
                        diverging.append(statistics.get("diverging", False))
                    advance(1)
        chains = {
            name: np.reshape([p[name] for p in points], (CHAINS, draws, -1)) for name in points[0]
        }
        states = {
            name: chains[f"discrete_{k}"].reshape(CHAINS, draws, *typical.shape[1:])
            for k, (name, typical) in enumerate(self.packed.discrete.items())
        }
        if not self.packed.size:
            return Trace(np.zeros((CHAINS, draws, 0)), states, None)
        return Trace(chains["z"], states, np.reshape(diverging, (CHAINS, draws)))
