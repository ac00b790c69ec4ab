"""Samples a packed model with nutpie, through PyTensor's cached function.

`nutpie.compile_pymc_model` spends seconds in every process on a wrapper that is never cached.
This file alone uses the private parts that avoid it: `vm.jit_fn` and `from_pyfunc`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow
import pymc as pm
import pytensor.tensor as pt
from pymc.pytensorf import rewrite_pregrad

from bayeslab.common.arrays import Floats
from bayeslab.common.progress import progress
from bayeslab.sampling.deferring import deferring
from bayeslab.sampling.packed import CHAINS, Packed, Trace

# nutpie imports all of ArviZ, and so Matplotlib, which would be a sixth of a small check.
with deferring("arviz"):
    import nutpie
    from nutpie.compiled_pyfunc import from_pyfunc


@dataclass(frozen=True)
class Nuts:
    packed: Packed

    @cached_property
    def _gradient(self) -> Callable[[Floats], tuple[float, Floats]]:
        (z,) = self.packed.model.value_vars
        logp = rewrite_pregrad(self.packed.model.logp())
        function = pm.compile([z], [logp, pt.grad(logp, z)], mode="NUMBA")
        compiled = function.vm.jit_fn
        shared = [container.data for container in function.input_storage[1:]]

        def gradient(point: Floats) -> tuple[float, Floats]:
            value, slope = compiled(point, *shared)
            return value.item(), slope

        with progress("Compiling", at_once=True):
            gradient(np.zeros(self.packed.size))
        return gradient

    def run(self, draws: int, seed: int) -> Trace:
        size, singles, gradient = self.packed.size, self.packed.singles, self._gradient
        # Conjugate blocks come already scaled. The others have further to go, and sharper turns.
        tune, target_accept = (600, 0.9) if singles else (200, 0.8)
        model = from_pyfunc(
            size,
            lambda: gradient,
            lambda *_: lambda point: {"z": point},
            [np.dtype(float)],
            [(size,)],
            ["z"],
            make_initial_point_fn=lambda seed: np.random.default_rng(seed).uniform(-2, 2, size),
        )
        with progress("Sampling", CHAINS * (tune + draws), at_once=True) as advance:
            trace = nutpie.sample(
                model,
                draws=draws,
                tune=tune,
                chains=CHAINS,
                # Each gradient takes the GIL, so a second thread would only fight for it.
                cores=1,
                seed=seed,
                adaptation="low_rank" if self.packed.needs_dense_metric else "diag",
                target_accept=target_accept,
                progress_bar=False,
                progress_callback=_counting(advance),
                return_raw_trace=True,
            )
        points, statistics = trace.get_arrow_trace()
        z = [_column(chain, "z").flatten().to_numpy().reshape(-1, size) for chain in points]
        diverging = [_column(c, "diverging").to_numpy(zero_copy_only=False) for c in statistics]
        return Trace(np.stack(z)[:, tune:], {}, np.stack(diverging)[:, tune:])


def _column(chain: Any, name: str) -> pyarrow.Array:
    return pyarrow.array(chain.column(name))


def _counting(advance: Callable[[int], None]) -> Callable[[list[Any]], None]:
    counted = 0

    def count(chains: list[Any]) -> None:
        nonlocal counted
        finished = sum(chain.finished_draws for chain in chains)
        advance(finished - counted)
        counted = finished

    return count
