"""`bayeslab examples`: a copy of the shipped models."""

from argparse import Namespace

from bayeslab.cli.status import Status
from bayeslab.common.errors import printable
from bayeslab.report.notes import counted


def run(options: Namespace) -> Status:
    from bayeslab.cli.shipped import copy_examples

    specs = copy_examples(options.folder, overwrite=options.overwrite)
    names = ", ".join(spec.name for spec in specs)
    print(printable(f"Copied {counted(len(specs), 'model')} to {options.folder}: {names}."))
    return Status.DONE
