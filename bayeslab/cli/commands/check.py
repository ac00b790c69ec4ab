"""`bayeslab check`: the verdict on a sampler."""

import functools
from argparse import Namespace

from bayeslab.cli.common import checked, status_of
from bayeslab.cli.output import print_json
from bayeslab.cli.status import Status, gravest, reporting
from bayeslab.common.errors import BayeslabError
from bayeslab.report import records


def run(options: Namespace) -> Status:
    if options.save_draws and options.specs[1:]:
        raise BayeslabError("--save-draws writes one file, so give one spec.")

    def check_one(spec: str) -> Status:
        result = checked(spec, options)
        if options.json:
            print_json(records.result_record(result, options.interval))
        else:
            from bayeslab.report.terminal import result_text

            end = "\n" if spec is options.specs[-1] else "\n\n\n"
            print(result_text(result, options.interval), end=end, flush=True)
        if options.save_draws:
            result.save_draws(options.save_draws)
        return status_of(result)

    return gravest([reporting(functools.partial(check_one, spec)) for spec in options.specs])
