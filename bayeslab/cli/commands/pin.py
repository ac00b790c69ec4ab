"""`bayeslab pin`: today's moments as a regression test."""

import functools
from argparse import Namespace

from bayeslab.api.model import load
from bayeslab.cli.status import Status, gravest, reporting
from bayeslab.report.notes import counted
from bayeslab.workflow.pinning import write_pins


def run(options: Namespace) -> Status:
    def pin_one(spec: str) -> Status:
        path, count = write_pins(load(spec).fit().solution, overwrite=options.overwrite)
        print(f"Wrote {counted(count, 'pin')} in {path}.")
        return Status.DONE

    return gravest([reporting(functools.partial(pin_one, spec)) for spec in options.specs])
