"""What several commands do with their options."""

import sys
from argparse import Namespace
from typing import TYPE_CHECKING

from bayeslab.api.model import Model, load
from bayeslab.api.posterior import Posterior
from bayeslab.cli.status import Status
from bayeslab.common.errors import printable
from bayeslab.report.notes import gap_notes

if TYPE_CHECKING:
    from bayeslab.api.result import Result


def model_of(spec: str, options: Namespace) -> Model:
    return load(spec, constants=dict(options.set))


def posterior_of(spec: str, options: Namespace) -> Posterior:
    return model_of(spec, options).fit(
        options.data, scheduler=options.scheduler, allow_repeats=options.allow_repeats
    )


def warn_of_gaps(posterior: Posterior) -> None:
    """For the commands whose own output is rows."""
    for note in gap_notes(posterior):
        print(printable(f"{posterior.title}: {note}"), file=sys.stderr)


def checked(posterior: Posterior, options: Namespace) -> "Result":
    return posterior.check(
        options.draws_from,
        seed=options.seed,
        sampler=options.sampler,
        parametrisation=options.parametrisation,
        error_rate=options.error_rate,
        only=options.only,
        rename=dict(options.rename),
        count_from=options.count_from,
    )


def status_of(result: "Result") -> Status:
    if result.verdict == "disagree" or result.misses:
        return Status.DISAGREE
    return Status.DONE if result.verdict == "agree" else Status.INCONCLUSIVE
