"""Samples a packed model with nutpie, through PyTensor's cached function.

`nutpie.compile_pymc_model` spends seconds in every process on a wrapper that is never cached.
This file alone uses the private parts that avoid it: `vm.jit_fn` and `from_pyfunc`.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pyarrow
import pymc as pm
import pytensor.tensor as pt
from pymc.pytensorf import rewrite_pregrad

from bayeslab.backend.centring import PseudoObservations, location_and_scale
from bayeslab.backend.deferring import deferring
from bayeslab.backend.folding import Folded, separated
from bayeslab.backend.laplace import (
    Gradient,
    Laplace,
    curvature_along,
    decoupled,
    laplace_approximations,
    start_near,
)
from bayeslab.backend.packed import Chain, Packed, Trace
from bayeslab.backend.search import search_starts
from bayeslab.backend.unpacked import UnpackedParameter, flat_scope
from bayeslab.common.arrays import Floats
from bayeslab.common.processes import Advance

# nutpie imports all of ArviZ, and so pyplot. That would add 0.28 s to a check of 3.1 s, and 0.43 s
# while Matplotlib has no font cache.
with deferring("arviz"):
    import nutpie
    from nutpie.compiled_pyfunc import from_pyfunc

_MOST_SMALL = 40
_MOST_FOLDED = 200
_CENTRING_STARTS = 6
"""Centring needs only a rough mode. The search for every mode comes after it."""
_CENTRING_ROUNDS = 2
"""The mode of the non-centred form overstates the scale, so groups are measured a second time."""


@dataclass(frozen=True)
class Compiled:
    """The density of a packed model, and of any other that differs from it only in its data."""

    function: Any

    @classmethod
    def of(cls, packed: Packed) -> "Compiled":
        (z,) = packed.model.value_vars
        logp = rewrite_pregrad(packed.model.logp())
        return cls(pm.compile([z], [logp, pt.grad(logp, z)], mode="NUMBA"))

    def gradient(self, packed: Packed) -> Gradient:
        compiled = self.function.vm.jit_fn
        inputs = self.function.maker.inputs[1:]
        shared = [packed.model[each.variable.name].get_value(borrow=True) for each in inputs]

        def gradient(point: Floats) -> tuple[float, Floats]:
            try:
                value, dlogp = compiled(point, *shared)
            except np.linalg.LinAlgError:
                # Far out, a covariance overflows or is singular.
                return -np.inf, np.zeros(len(point))
            return value.item(), dlogp

        return gradient


@dataclass(frozen=True)
class Nuts:
    packed: Packed
    compiled: Compiled

    @cached_property
    def _gradient(self) -> Gradient:
        return self.compiled.gradient(self.packed)

    @cached_property
    def _starts(self) -> Floats:
        return search_starts(self.packed, self._gradient)

    @cached_property
    def _approximations(self) -> list[Laplace]:
        """Any that converge. Conjugate blocks alone need none, since they come already scaled."""
        if not (unpacked := self.packed.unpacked):
            return []
        found = laplace_approximations(self._gradient, self._starts, unpacked.dense)
        return [decoupled(self._gradient, each) for each in separated(self._gradient, found)]

    def reparametrised(self) -> "Nuts":
        """Return the same density, with each group centred as far as its likelihood suggests."""
        nuts, unpacked = self, self.packed.unpacked
        if not (unpacked and any(each.is_provisional for each in unpacked.members)):
            return self
        for _ in range(_CENTRING_ROUNDS):
            starts, dense = nuts._starts[:_CENTRING_STARTS], unpacked.dense
            mode = laplace_approximations(nuts._gradient, starts, dense, converged=False)[0].mode
            members = [nuts._centred(m, mode) if m.is_provisional else m for m in unpacked.members]
            unpacked = replace(unpacked, members=members)
            nuts = replace(self, packed=self.packed.with_unpacked(unpacked))
        return nuts

    def _centred(self, member: UnpackedParameter, mode: Floats) -> UnpackedParameter:
        packed, places = self.packed, member.places
        assert packed.unpacked
        without_prior = packed.unpacked.with_member(replace(member, prior_weight=0.0))
        likelihood = self.compiled.gradient(packed.with_unpacked(without_prior))
        scope = flat_scope(member.cells).given(packed.values(mode[None], {}))
        u, _ = packed.coordinates.place(mode[None], np, np.asarray)
        (effect,), (width,) = member.unconstrained(u, scope, np.asarray)
        _, (scale,) = location_and_scale(member.cells.parameter.prior, scope)
        slope, curvature = likelihood(mode)[1][places], curvature_along(likelihood, mode, places)
        pseudo_data = PseudoObservations.matching(
            effect, slope / width, curvature / width**2, scale
        )
        return replace(member, pseudo_data=pseudo_data)

    def _start(self, seed: int) -> Floats:
        rng, approximations = np.random.default_rng(seed), self._approximations
        if approximations:
            # Modes that are not folded each get chains, which shows that they do not mix.
            mode = approximations[0 if self._is_folded else rng.integers(len(approximations))]
            return approximations[0].locate(start_near(self._gradient, mode, rng))
        z = rng.uniform(-2, 2, self.packed.size)
        is_possible = not self.packed.unpacked or np.isfinite(self._gradient(z)[0])
        return z if is_possible else self._starts[rng.integers(len(self._starts))]

    @property
    def _is_folded(self) -> bool:
        return len(self._approximations) > 1 and self.packed.size <= _MOST_FOLDED

    def prepare(self, draws: int, _: np.random.Generator) -> Chain:
        """Return the sampler of a chain, after loading the density and finding its modes."""
        gradient, approximations = self._gradient, self._approximations
        gradient(np.zeros(self.packed.size))

        def chain(rng: np.random.Generator, advance: Advance) -> Trace:
            sample = partial(self._sample, draws=draws, rng=rng, advance=advance)
            if not approximations:
                return sample(gradient)
            if self._is_folded:
                folded = Folded(gradient, approximations)
                trace = sample(folded.gradient)
                return trace._replace(z=folded.place(trace.z, rng))
            trace = sample(approximations[0].whitened(gradient))
            return trace._replace(z=approximations[0].place(trace.z))

        return chain

    @property
    def _tuning(self) -> tuple[int, float]:
        """The number of tuning draws, and the acceptance rate that they aim at."""
        if not self.packed.unpacked:
            # Conjugate blocks come already scaled.
            return 200, 0.8
        if not self._approximations:
            return 600, 0.9
        # Short steps suit the sharp turns of a small model, and cost little there.
        return 300, 0.8 if self.packed.size > _MOST_SMALL else 0.9

    def _sample(
        self, gradient: Gradient, draws: int, rng: np.random.Generator, advance: Advance
    ) -> Trace:
        size, (tune, target_accept) = self.packed.size, self._tuning
        model = from_pyfunc(
            size,
            lambda: gradient,
            lambda *_: lambda point: {"z": point},
            [np.dtype(float)],
            [(size,)],
            ["z"],
            make_initial_point_fn=self._start,
        )
        trace = nutpie.sample(
            model,
            draws=draws,
            tune=tune,
            # Each gradient takes the GIL, so a second thread would only fight for it.
            chains=1,
            seed=int(rng.integers(2**31)),
            adaptation="low_rank" if self.packed.needs_dense_metric else "diag",
            target_accept=target_accept,
            progress_bar=False,
            progress_callback=_counting(advance, tune),
            return_raw_trace=True,
        )
        (points,), (statistics,) = trace.get_arrow_trace()
        z = _column(points, "z").flatten().to_numpy().reshape(-1, size)
        diverging = _column(statistics, "diverging").to_numpy(zero_copy_only=False)
        gradients = _column(statistics, "n_steps").sum().as_py()
        return Trace(z[tune:], {}, diverging[tune:], gradients)


def _column(chain: Any, name: str) -> pyarrow.Array:
    return pyarrow.array(chain.column(name))


def _counting(advance: Advance, tune: int) -> Callable[[list[Any]], None]:
    counted = tune

    def count(chains: list[Any]) -> None:
        nonlocal counted
        finished = max(chains[0].finished_draws, tune)
        advance(finished - counted)
        counted = finished

    return count
