"""`bayeslab show`: the expanded spec."""

from argparse import Namespace

from bayeslab.cli.common import model_of
from bayeslab.cli.output import as_json
from bayeslab.cli.status import Status


def run(options: Namespace) -> Status:
    from bayeslab.reference.methods import planned_methods
    from bayeslab.report.expanded import expanded_record, expanded_text

    plan = model_of(options.spec, options).plan(options.data, allow_repeats=options.allow_repeats)
    print(
        as_json(expanded_record(plan) | {"solved": planned_methods(plan)})
        if options.json
        else expanded_text(plan)
    )
    return Status.DONE
