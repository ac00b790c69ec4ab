"""The samplers that `check` offers, behind one shape."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pymc as pm

from bayeslab.backend.metropolis import Metropolis, suits_metropolis
from bayeslab.backend.nuts import Compiled, Nuts
from bayeslab.backend.packed import CHAINS, Packed, Trace
from bayeslab.backend.plain import plain_model, pymc_name
from bayeslab.backend.steps import Steps
from bayeslab.common.arrays import Bools, Ints, Values
from bayeslab.common.errors import BayeslabError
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


class Sampler(NamedTuple):
    name: str
    """What really runs, which for the default depends on the model."""
    run: Callable[[int, int], Run]
    """From a number of draws a chain and a seed, fresh chains."""


def packed_sampler(packed: Packed) -> Sampler:
    run: Callable[[int, int], Trace]
    if packed.discrete:
        name, run = "PyMC's step methods", Steps(packed).run
    elif not packed.size:
        name, run = "nutpie", lambda draws, _: Trace(np.zeros((CHAINS, draws, 0)), {}, None)
    elif suits_metropolis(packed):
        gradient = Compiled.of(packed).gradient(packed)
        name, run = "differential evolution", Metropolis(packed, gradient).run
    else:
        nuts = Nuts(packed, Compiled.of(packed)).reparametrised()
        name, run, packed = "nutpie", nuts.run, nuts.packed

    def sample(draws: int, seed: int) -> Run:
        z, states, diverging = run(draws, seed)
        total = CHAINS * draws
        flat_states = {
            name: value.reshape(total, *value.shape[2:]) for name, value in states.items()
        }
        values = packed.values(z.reshape(total, packed.size), flat_states)
        return Run(_as_chains(values, draws), diverging, packed.sampled_entries)

    return Sampler(name, sample)


def _as_chains(values: Values, draws: int) -> Values:
    return {name: each.reshape(CHAINS, draws, *each.shape[1:]) for name, each in values.items()}


def plain_sampler(plan: Plan, rows: Chunk | None, method: str) -> Sampler:
    """Return one of PyMC's methods on the plain model."""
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

    return Sampler(method, sample)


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
