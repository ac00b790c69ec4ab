"""`bayeslab fit`: the exact posterior."""

from argparse import Namespace

from bayeslab.cli.common import model_of
from bayeslab.cli.output import as_json
from bayeslab.cli.status import Status
from bayeslab.report import records


def run(options: Namespace) -> Status:
    posterior = model_of(options.spec, options).fit(
        options.data, scheduler=options.scheduler, resume=options.resume
    )
    if options.json:
        record = records.posterior_record(posterior, options.interval)
        if options.sequence:
            record["sequence"] = [
                records.step_record(step, options.interval) for step in posterior.steps()
            ]
        text = as_json(record)
    else:
        from bayeslab.report import terminal

        text = terminal.posterior_text(posterior, options.interval)
        if options.sequence and (
            rows := {str(step.row): records.sequence_row(step) for step in posterior.steps()}
        ):
            headings = ("after row", *next(iter(rows.values())))
            text += "\n\n" + terminal.table(
                headings, [(row, *each.values()) for row, each in rows.items()]
            )
    # Saved once nothing can fail, so that a command that failed can simply be run again.
    if options.save:
        posterior.save(options.save)
    print(text)
    return Status.DISAGREE if posterior.misses else Status.DONE
