"""Samples a model and judges the draws. The two sides meet here, and only their results do."""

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
from bayeslab.common.errors import BayeslabError
from bayeslab.common.quantities import Quantity, select
from bayeslab.common.settings import Settings
from bayeslab.data import Chunk
from bayeslab.model.chunked import require_samplable
from bayeslab.model.plan import Plan
from bayeslab.reference.solution import Solution
from bayeslab.workflow.advice import advised
from bayeslab.workflow.packed_runs import FIRST_DRAWS, PackedRuns, run_seed
from bayeslab.workflow.results import Fit
from bayeslab.workflow.written import written_model

if TYPE_CHECKING:
    from bayeslab.backend.centring import Parametrisation
    from bayeslab.backend.written import WrittenModel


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
    runs = PackedRuns.of(plan, settings)
    packed = runs.sampler.packed
    whole = pack(plan, choice) if packed.sampled_entries else packed
    fault = density_fault(solution, whole, settings.seed)
    name, sample = chosen_sampler(plan, settings, all_rows, runs)
    judgement, draws = judge_sequentially(solution, sample, first=FIRST_DRAWS, **_rule(settings))
    return (judgement.overruled(fault) if fault else judgement), draws, name


def chosen_sampler(
    plan: Plan,
    settings: Settings,
    all_rows: Callable[[], Chunk | None],
    runs: PackedRuns | None = None,
) -> tuple[str, Callable[[int, int], Draws]]:
    """Return the sampler's name, and a function from a length and an attempt to its chains."""
    from bayeslab.backend.samplers import Run, plain_sampler

    require_samplable(plan.statistics)
    run: Callable[[int, int], Run]
    if settings.sampler == "nutpie":
        runs = runs or PackedRuns.of(plan, settings)
        name, run = runs.sampler.name, runs.run
    else:
        name, run = settings.sampler, plain_sampler(plan, all_rows(), settings.sampler)

    def sample(draws: int, attempt: int) -> Draws:
        return Draws(**vars(run(draws, run_seed(settings, attempt))), approximate=name == "advi")

    return name, sample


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
        chains = read_draws(run(draws, run_seed(settings, attempt)), quantities)
        return replace(chains, notes=(), resampled=name == "smc", approximate=name == "advi")

    return name, sample
