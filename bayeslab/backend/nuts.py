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

from bayeslab.backend.centring import PseudoObservations
from bayeslab.backend.deferring import deferring
from bayeslab.backend.laplace import Gradient, Laplace, laplace_approximations, start_near
from bayeslab.backend.packed import CHAINS, Packed, Trace
from bayeslab.backend.unpacked import UnpackedParameter, flat_scope
from bayeslab.common.arrays import Floats
from bayeslab.common.progress import progress

# nutpie imports all of ArviZ, and so pyplot. That would add 0.28 s to a check of 3.1 s, and 0.43 s
# while Matplotlib has no font cache.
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
            value, dlogp = compiled(point, *shared)
            return value.item(), dlogp

        with progress("Compiling", at_once=True):
            gradient(np.zeros(self.packed.size))
        return gradient

    @cached_property
    def _approximations(self) -> list[Laplace]:
        """Any that converge. Conjugate blocks alone need none, since they come already scaled."""
        if not (unpacked := self.packed.unpacked):
            return []
        return laplace_approximations(
            self._gradient, unpacked.search_starts(self.packed.size), unpacked.dense
        )

    def reparametrised(self) -> "Nuts":
        """Return the same density, with each hierarchy centred by its curvature at the mode."""
        unpacked = self.packed.unpacked
        if not (unpacked and any(each.is_provisional for each in unpacked.members)):
            return self
        starts = unpacked.search_starts(self.packed.size)
        mode = laplace_approximations(self._gradient, starts, unpacked.dense, converged=False)[
            0
        ].mode
        members = [
            self._centred(each, mode) if each.is_provisional else each for each in unpacked.members
        ]
        pieces = [replace(unpacked, members=members), *self.packed.pieces[1:]]
        return Nuts(replace(self.packed, pieces=pieces))

    def _centred(self, member: UnpackedParameter, mode: Floats) -> UnpackedParameter:
        places = member.places
        # A row has one group, so one difference gives the curvature along every group.
        step = _PROBE * np.isin(np.arange(len(mode)), places)
        change = self._gradient(mode - step)[1] - self._gradient(mode + step)[1]
        scope = flat_scope(member.cells).given(self.packed.values(mode[None], {}))
        prior = scope.arguments(member.cells.parameter.prior)
        curvature = change[places] / (2 * _PROBE)
        pseudo_data = PseudoObservations.at_mode(
            mode[places], curvature, prior["mu"][0], prior["sigma"][0]
        )
        return replace(member, pseudo_data=pseudo_data, is_provisional=False)

    def _start(self, seed: int) -> Floats:
        rng, approximations = np.random.default_rng(seed), self._approximations
        if not approximations:
            return rng.uniform(-2, 2, self.packed.size)
        return approximations[0].locate(
            start_near(self._gradient, approximations[rng.integers(len(approximations))], rng)
        )

    def run(self, draws: int, seed: int) -> Trace:
        size, approximations = self.packed.size, self._approximations
        if not size:
            return Trace(np.zeros((CHAINS, draws, 0)), {}, None)
        gradient = approximations[0].whitened(self._gradient) if approximations else self._gradient
        # Conjugate blocks come already scaled. The others have further to go, and sharper turns.
        tune, target_accept = (600, 0.9) if self.packed.unpacked else (200, 0.8)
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
        return Trace(
            approximations[0].place(kept) if approximations else kept,
            {},
            np.stack(diverging)[:, tune:],
        )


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
