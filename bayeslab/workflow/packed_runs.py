"""Runs of the default sampler on a spec, the first of which may begin before the spec is solved."""

import contextlib
import sys
from collections.abc import Iterator
from contextvars import ContextVar
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from bayeslab.backend.environment import isolated
from bayeslab.common.arrays import Bools
from bayeslab.common.errors import DataError
from bayeslab.common.processes import Advance, Worker
from bayeslab.common.progress import progress
from bayeslab.common.quantities import select
from bayeslab.common.settings import Settings
from bayeslab.model.plan import Plan
from bayeslab.spec.expression import parameters_in

if TYPE_CHECKING:
    from bayeslab.backend.centring import Parametrisation
    from bayeslab.backend.samplers import PackedSampler, Run

FIRST_DRAWS = 1000
_MOST_NAMED = 20_000
"""A parameter with more entries is spot-checked even if it is named as a whole."""

_begun: "ContextVar[PackedRuns | None]" = ContextVar("begun", default=None)


def run_seed(settings: Settings, attempt: int) -> int:
    """Return the seed of one of a check's runs."""
    return int(np.random.default_rng([settings.seed, attempt]).integers(2**31))


@contextlib.contextmanager
def sampling_ahead(plan: Plan, settings: Settings) -> Iterator[None]:
    """Within, another process may sample, and a check of this plan and settings takes its draws."""
    # A wrong name is reported before the reference is found.
    select(list(plan.quantities.values()), settings.only)
    runs = PackedRuns(plan, settings)
    with contextlib.closing(runs.worker), contextlib.ExitStack() as stack:
        # Later checks gain more from what this process has loaded, which a worker would not keep.
        if settings.sampler == "nutpie" and "pymc" not in sys.modules:
            runs.worker.start((FIRST_DRAWS, run_seed(settings, 0)))
        stack.callback(_begun.reset, _begun.set(runs))
        yield


class PackedRuns:
    """The sampler of the packed model, and the worker that runs it."""

    def __init__(self, plan: Plan, settings: Settings) -> None:
        self._plan, self._settings = plan, settings
        self.worker = Worker(self._run_here)

    @classmethod
    def of(cls, plan: Plan, settings: Settings) -> "PackedRuns":
        """Return those that `sampling_ahead` began, or else new ones."""
        runs = _begun.get()
        if runs and runs._plan.statistics is plan.statistics and runs._settings == settings:
            return runs
        return cls(plan, settings)

    @cached_property
    def sampler(self) -> "PackedSampler":
        from bayeslab.backend.packed import SpotCheck, pack
        from bayeslab.backend.samplers import PackedSampler

        plan, settings = self._plan, self._settings
        choice: Parametrisation = settings.parametrisation  # type: ignore[assignment]
        spot = SpotCheck(settings.seed, _named(plan, settings))
        return PackedSampler(pack(plan, choice, spot=spot))

    def run(self, draws: int, seed: int) -> "Run":
        """Return fresh chains of at least so many draws."""
        with progress("Sampling", self.sampler.total_draws(draws), at_once=True) as advance:
            return self.worker.result((draws, seed), advance)

    def _run_here(self, task: tuple[int, int], advance: Advance) -> "Run":
        with isolated():
            return self.sampler.run(*task, advance)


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
