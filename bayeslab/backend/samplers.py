"""The samplers that `check` offers, behind one shape."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm

from bayeslab.backend.metropolis import Metropolis, suits_metropolis
from bayeslab.backend.packed import CHAINS, Chain, Packed, Trace
from bayeslab.backend.plain import plain_model, pymc_name
from bayeslab.backend.steps import Steps
from bayeslab.common.arrays import Bools, Ints, Values
from bayeslab.common.errors import BayeslabError
from bayeslab.common.processes import Advance, in_parallel
from bayeslab.common.progress import progress
from bayeslab.data import Chunk
from bayeslab.model.plan import Plan

_ADVI_STEPS = 30_000


@dataclass(frozen=True)
class Run:
    values: Values
    """Each of shape (chain, draw, ...)."""
    diverging: Bools | None = None
    cells: dict[str, Ints] = field(default_factory=dict)
    resampled: bool = False
    evaluations: int = 0
    """How often the density was evaluated, where that is counted."""


@dataclass(frozen=True)
class PackedSampler:
    """The method that suits a packed model. Nothing is compiled until it is run."""

    packed: Packed

    @cached_property
    def name(self) -> str:
        if self.packed.discrete:
            return "PyMC's step methods"
        return "differential evolution" if suits_metropolis(self.packed) else "nutpie"

    def total_draws(self, draws: int) -> int:
        """Return the draws of all chains of a run, which is long enough to be seldom extended."""
        if self.packed.size == 1:
            # In one dimension NUTS gives under half an effective draw a draw. PyMC's costs more.
            draws = max(draws, 1300 if self.packed.discrete else 2000)
        return CHAINS * draws

    def run(self, draws: int, seed: int, advance: Advance = lambda _: None) -> Run:
        """Return fresh chains of at least so many draws. `advance` counts those that are kept."""
        draws = self.total_draws(draws) // CHAINS
        packed, prepare = self._method
        rng = np.random.default_rng(seed)
        with np.errstate(all="ignore"):
            chains = in_parallel(prepare(draws, rng), rng.spawn(CHAINS), advance)
        z, states, diverging, evaluations = zip(*chains, strict=True)
        every = {name: np.concatenate([each[name] for each in states]) for name in states[0]}
        return Run(
            _as_chains(packed.values(np.concatenate(z), every), draws),
            None if diverging[0] is None else np.stack(diverging),
            packed.sampled_entries,
            evaluations=sum(evaluations),
        )

    @cached_property
    def _method(self) -> tuple[Packed, Callable[[int, np.random.Generator], Chain]]:
        """The model in the method's coordinates, and what prepares chains of a length on it."""
        packed = self.packed
        if packed.discrete:
            return packed, Steps(packed).prepare
        if not packed.size:
            return packed, lambda draws, _: lambda *_: Trace(np.zeros((draws, 0)), {}, None, 0)
        # Here, since a process that only waits for the draws has no need of Numba.
        from bayeslab.backend.nuts import Compiled, Nuts

        if suits_metropolis(packed):
            return packed, Metropolis(packed, Compiled.of(packed).gradient(packed)).prepare
        nuts = Nuts(packed, Compiled.of(packed)).reparametrised()
        return nuts.packed, nuts.prepare


def _as_chains(values: Values, draws: int) -> Values:
    return {name: each.reshape(CHAINS, draws, *each.shape[1:]) for name, each in values.items()}


def plain_sampler(plan: Plan, rows: Chunk | None, method: str) -> Callable[[int, int], Run]:
    """Return a function from a length and a seed to chains of PyMC's method on the plain model."""
    model = plain_model(plan, rows, derived=False)
    # Beside continuous parameters, a slice sampler leaves the discrete ones to a Gibbs step.
    is_unfit = {"advi": model.discrete_value_vars, "slice": not model.continuous_value_vars}
    if is_unfit.get(method):
        raise BayeslabError(f"{method} cannot sample a discrete parameter. Choose another sampler.")

    def sample(draws: int, seed: int) -> Run:
        try:
            with model:
                tree = run_method(method, draws, seed)
        except (pm.exceptions.SamplingError, FloatingPointError) as error:
            raise BayeslabError(
                f"PyMC's {method} sampler failed on the plain model: "
                f"{str(error).splitlines()[0]} Try the default sampler."
            ) from None
        values = {
            name: tree.posterior[pymc_name(name)].to_numpy() - plan.quantities[name].least
            for name in plan.spec.variables
        }
        if method == "advi":
            return Run(_as_chains({name: value[0] for name, value in values.items()}, draws))
        statistics = tree["sample_stats"] if "sample_stats" in tree.children else {}
        diverging = statistics["diverging"].to_numpy() if "diverging" in statistics else None
        return Run(values, diverging, resampled=method == "smc")

    return sample


def run_method(method: str, draws: int, seed: int) -> Any:
    """Return the DataTree of one of PyMC's methods on the model in context."""
    # One process: a second would re-import a user's script on platforms that spawn.
    shared = {
        "chains": CHAINS,
        "cores": 1,
        "random_seed": seed,
        "progressbar": False,
        "compute_convergence_checks": False,
    }
    with progress("Sampling", at_once=True):
        if method == "advi":
            fitted = pm.fit(_ADVI_STEPS, method="advi", random_seed=seed, progressbar=False)
            return fitted.sample(CHAINS * draws, random_seed=seed)
        if method == "smc":
            return pm.sample_smc(draws, **shared)
        continuous = pm.modelcontext(None).continuous_value_vars
        make = {"metropolis": pm.Metropolis, "slice": pm.Slice}.get(method)
        return pm.sample(
            draws,
            step=make(continuous) if make and continuous else None,
            nuts_sampler="pymc",
            **shared,
        )
