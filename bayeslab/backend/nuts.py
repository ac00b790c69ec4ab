"""Samples a packed model with nutpie, through PyTensor's cached function.

`nutpie.compile_pymc_model` spends seconds in every process on a wrapper that is never cached.
This file alone uses the private parts that avoid it: `vm.jit_fn` and `from_pyfunc`.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow
import pymc as pm
import pytensor.tensor as pt
from pymc.pytensorf import rewrite_pregrad

from bayeslab.backend.centring import Pull
from bayeslab.backend.deferring import deferring
from bayeslab.backend.packed import CHAINS, Packed, Trace
from bayeslab.backend.peaks import Gradient, Peak, find_peaks, high_point, start_near
from bayeslab.backend.unpacked import UnpackedParameter, flat_scope
from bayeslab.common.arrays import Floats
from bayeslab.common.progress import progress

# nutpie imports all of ArviZ, and so Matplotlib, which would be a sixth of a small check.
with deferring("arviz"):
    import nutpie
    from nutpie.compiled_pyfunc import from_pyfunc

_PROBE = 1e-6


@dataclass(frozen=True)
class Nuts:
    packed: Packed

    @cached_property
    def _gradient(self) -> Gradient:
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

    @cached_property
    def _peaks(self) -> list[Peak]:
        """Empty if none is found, and for conjugate blocks alone, which come already scaled."""
        if not (singles := self.packed.singles):
            return []
        return find_peaks(self._gradient, singles.search_starts(self.packed.size), singles.dense)

    def reparametrised(self) -> "Nuts":
        """The same density, with each provisional pull read from the curvature at the mode."""
        singles = self.packed.singles
        if not (singles and any(each.is_provisional for each in singles.members)):
            return self
        mode = high_point(self._gradient, singles.search_starts(self.packed.size), singles.dense)
        members = [
            self._pulled(each, mode) if each.is_provisional else each for each in singles.members
        ]
        pieces = [replace(singles, members=members), *self.packed.pieces[1:]]
        return Nuts(replace(self.packed, pieces=pieces))

    def _pulled(self, single: UnpackedParameter, mode: Floats) -> UnpackedParameter:
        places = single.places
        # A row has one group, so one difference gives the curvature along every group.
        step = _PROBE * np.isin(np.arange(len(mode)), places)
        change = self._gradient(mode - step)[1] - self._gradient(mode + step)[1]
        scope = flat_scope(single.cells).given(self.packed.values(mode[None], {}))
        prior = scope.arguments(single.cells.parameter.prior)
        curvature = change[places] / (2 * _PROBE)
        pull = Pull.at_mode(mode[places], curvature, prior["mu"][0], prior["sigma"][0])
        return replace(single, pull=pull, is_provisional=False)

    def _start(self, seed: int) -> Floats:
        rng, peaks = np.random.default_rng(seed), self._peaks
        if not peaks:
            return rng.uniform(-2, 2, self.packed.size)
        return peaks[0].locate(start_near(self._gradient, peaks[rng.integers(len(peaks))], rng))

    def run(self, draws: int, seed: int) -> Trace:
        size, peaks = self.packed.size, self._peaks
        if not size:
            return Trace(np.zeros((CHAINS, draws, 0)), {}, None)
        gradient = peaks[0].whitened(self._gradient) if peaks else self._gradient
        # Conjugate blocks come already scaled. The others have further to go, and sharper turns.
        tune, target_accept = (600, 0.9) if self.packed.singles else (200, 0.8)
        model = from_pyfunc(
            size,
            lambda: gradient,
            lambda *_: lambda point: {"z": point},
            [np.dtype(float)],
            [(size,)],
            ["z"],
            make_initial_point_fn=self._start,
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
        kept = np.stack(z)[:, tune:]
        return Trace(peaks[0].place(kept) if peaks else kept, {}, np.stack(diverging)[:, tune:])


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
