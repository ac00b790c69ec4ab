"""`bayeslab pin`: today's moments as a regression test."""

import functools
from argparse import Namespace

from bayeslab.cli.status import Status, gravest, reporting
from bayeslab.model import load
from bayeslab.pinning import write_pins
from bayeslab.report.notes import counted


def run(options: Namespace) -> Status:
    def pin_one(spec: str) -> Status:
        path, count = write_pins(load(spec).fit().solution, overwrite=options.overwrite)
        print(f"Wrote {counted(count, 'pin')} in {path}.")
        return Status.DONE

    return gravest([reporting(functools.partial(pin_one, spec)) for spec in options.specs])
