"""`bayeslab check`: the verdict on a sampler."""

import functools
from argparse import Namespace

from bayeslab.api.posterior import Posterior
from bayeslab.cli.common import checked, posterior_of, status_of
from bayeslab.cli.output import print_json
from bayeslab.cli.status import Status, gravest, reporting
from bayeslab.common.errors import BayeslabError
from bayeslab.common.netcdf import lost_draws
from bayeslab.common.writing import require_no_loss
from bayeslab.report import records


def run(options: Namespace) -> Status:
    if options.save_draws and options.specs[1:]:
        raise BayeslabError("--save-draws writes one file, so give one spec.")

    def check_one(spec: str) -> Status:
        posterior = posterior_of(spec, options)
        if options.save_draws:
            _require_room_for_draws(posterior, options)
        result = checked(posterior, options)
        if options.json:
            print_json(records.result_record(result, options.interval))
        else:
            from bayeslab.report.terminal import result_text

            end = "\n" if spec is options.specs[-1] else "\n\n\n"
            print(result_text(result, options.interval), end=end, flush=True)
        if options.save_draws:
            result.save_draws(options.save_draws, overwrite=options.overwrite)
        return status_of(result)

    return gravest([reporting(functools.partial(check_one, spec)) for spec in options.specs])


def _require_room_for_draws(posterior: Posterior, options: Namespace) -> None:
    """Refuse before sampling what would be refused after it."""
    from bayeslab.report.analysis.digests import run_digest

    run = None if options.draws_from else run_digest(posterior, options.seed, options.sampler)
    loss = functools.partial(lost_draws, run, None)
    require_no_loss(options.save_draws, loss, overwrite=options.overwrite)
