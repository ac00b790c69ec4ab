"""Samples a model and judges the draws. The two sides meet here, and only their results do."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

# First, since it inspects every frame of the imports under way: deeper in, that is much slower.
import arviz_base  # noqa: F401
import numpy as np

from bayeslab.agreement import (
    Draws,
    Entry,
    Judgement,
    Verdict,
    judge,
    judge_sequentially,
    read_draws,
)
from bayeslab.backend.environment import isolated
from bayeslab.common.arrays import Bools
from bayeslab.common.errors import BayeslabError, DataError
from bayeslab.common.quantities import Quantity, select
from bayeslab.common.settings import Settings
from bayeslab.data import Chunk
from bayeslab.model.chunked import require_samplable
from bayeslab.model.plan import Plan
from bayeslab.reference.solution import Solution
from bayeslab.spec.expression import parameters_in
from bayeslab.workflow.advice import advised
from bayeslab.workflow.results import Fit
from bayeslab.workflow.written import written_model

if TYPE_CHECKING:
    from bayeslab.backend.centring import Parametrisation
    from bayeslab.backend.packed import Packed
    from bayeslab.backend.written import WrittenModel

_MOST_NAMED = 20_000
"""A parameter with more entries is spot-checked even if it is named as a whole."""


def run_check(
    fit: Fit, settings: Settings, draws: Any, log_weights: Any = None, model: Any = None
) -> tuple[Judgement, Draws, str | None]:
    """Return the judgement on the given draws or else our own, the draws, and the sampler.

    A PyMC `model` is held against the spec first, and is then what is sampled.
    """
    reference, written = fit.reference, fit.written
    if not written:
        fit.spec.require_parameters("check")
    if model is not None:
        written = written_model(model)
        if judgement := _density_judgement(fit, written):
            return judgement, Draws({}), None
    if read := given_draws(reference.quantities, settings, draws, log_weights, written):
        return judge(reference, read, **_rule(settings)), read, None
    with isolated():
        if written:
            select(reference.quantities, settings.only)  # A wrong name is reported before sampling.
            name, sample = written_sampler(written, reference.quantities, settings)
            judgement, chains = judge_sequentially(reference, sample, **_rule(settings))
        else:
            all_rows = fit.accumulated.rows
            judgement, chains, name = _sample_and_judge(fit.solution, settings, all_rows)
    return advised(judgement, None if written else fit.spec, settings), chains, name


def _density_judgement(fit: Fit, written: "WrittenModel") -> Judgement | None:
    """Return a `disagree` that names each term in which the model is not the spec, if any."""
    from bayeslab.workflow.differences import density_verdict, differences

    if not (found := differences(fit.plan, written.model, fit.accumulated.rows)):
        return None
    entries = {label: Entry() for q in fit.reference.quantities for label in q.labels}
    unchecked = Judgement(Verdict.UNCHECKED, "", (), entries, 0.0, np.inf)
    return unchecked.overruled(density_verdict(found))


def given_draws(
    quantities: Sequence[Quantity],
    settings: Settings,
    draws: Any,
    log_weights: Any,
    written: "WrittenModel | None" = None,
) -> Draws | None:
    """Return the draws from elsewhere, or None if the model is to be sampled."""
    if draws is not None:
        return read_draws(
            draws,
            quantities,
            settings.rename,
            log_weights=log_weights,
            count_from=settings.count_from,
            convert=written.own_draws if written else None,
        )
    if settings.rename:
        raise BayeslabError("renaming applies to draws from elsewhere (--draws-from).")
    if settings.count_from is not None or log_weights is not None:
        raise BayeslabError("--count-from and log_weights apply to draws from elsewhere.")
    return None


def _rule(settings: Settings) -> dict[str, Any]:
    return {name: getattr(settings, name) for name in ("error_rate", "only", "seed", "tolerance")}


def _sample_and_judge(
    solution: Solution, settings: Settings, all_rows: Callable[[], Chunk | None]
) -> tuple[Judgement, Draws, str]:
    from bayeslab.backend.packed import pack
    from bayeslab.workflow.density_check import density_fault

    plan = solution.plan
    choice: Parametrisation = settings.parametrisation  # type: ignore[assignment]
    packed = _packed(plan, settings)
    whole = pack(plan, choice) if packed.sampled_entries else packed
    fault = density_fault(solution, whole, settings.seed)
    name, sample = chosen_sampler(plan, settings, all_rows, packed)
    first = _first_length(packed) if settings.sampler == "nutpie" else 1000
    judgement, draws = judge_sequentially(solution, sample, first=first, **_rule(settings))
    return (judgement.overruled(fault) if fault else judgement), draws, name


def chosen_sampler(
    plan: Plan,
    settings: Settings,
    all_rows: Callable[[], Chunk | None],
    packed: "Packed | None" = None,
) -> tuple[str, Callable[[int, int], Draws]]:
    """Return the sampler's name, and a function from a length and an attempt to its chains."""
    from bayeslab.backend.samplers import packed_sampler, plain_sampler

    require_samplable(plan.statistics)
    if settings.sampler == "nutpie":
        sampler = packed_sampler(packed or _packed(plan, settings))
    else:
        sampler = plain_sampler(plan, all_rows(), settings.sampler)

    def sample(draws: int, attempt: int) -> Draws:
        seed = int(np.random.default_rng([settings.seed, attempt]).integers(2**31))
        run = sampler.run(draws, seed)
        return Draws(
            run.values,
            run.cells,
            diverging=run.diverging,
            resampled=run.resampled,
            approximate=settings.sampler == "advi",
        )

    return sampler.name, sample


def written_sampler(
    written: "WrittenModel", quantities: Sequence[Quantity], settings: Settings
) -> tuple[str, Callable[[int, int], Draws]]:
    """Return the sampler's name, and a function from a length and an attempt to its chains."""
    if settings.parametrisation != "auto":
        raise BayeslabError(
            "a PyMC model is sampled as it is written, so it has no parametrisation to choose."
        )
    name, run = written.sampler(settings.sampler)

    def sample(draws: int, attempt: int) -> Draws:
        seed = int(np.random.default_rng([settings.seed, attempt]).integers(2**31))
        chains = read_draws(run(draws, seed), quantities)
        return replace(chains, notes=(), resampled=name == "smc", approximate=name == "advi")

    return name, sample


def _packed(plan: Plan, settings: Settings) -> "Packed":
    from bayeslab.backend.packed import SpotCheck, pack

    choice: Parametrisation = settings.parametrisation  # type: ignore[assignment]
    return pack(plan, choice, spot=SpotCheck(settings.seed, _named(plan, settings)))


def _named(plan: Plan, settings: Settings) -> dict[str, Bools]:
    """Return the entries of each quantity that `only` or `labels` names or depends on."""
    quantities = list(plan.quantities.values())
    named = select(quantities, settings.only or ())
    for key in plan.spec.document.fields.labels:
        # A label may speak of a state that these rows lack.
        with contextlib.suppress(DataError):
            named = {name: named[name] | each for name, each in select(quantities, key).items()}
    wholes = {name for name, each in named.items() if each.all()}
    wholes.update(parameters_in(*(d.expression for d in plan.spec.derived if named[d.name].any())))
    for name in wholes:
        if named[name].size <= _MOST_NAMED:
            named[name][:] = True
        elif named[name].all():
            named[name][:] = False
    return named


def _first_length(packed: "Packed") -> int:
    """Return enough draws a chain that a second run is seldom needed."""
    if packed.size != 1:
        return 1000
    # In one dimension NUTS gives under half an effective draw a draw. PyMC's own costs more.
    return 1300 if packed.discrete else 2000
