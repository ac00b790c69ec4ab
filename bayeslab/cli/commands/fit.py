"""`bayeslab fit`: the exact posterior."""

import contextlib
from argparse import Namespace

from bayeslab.api.posterior import Posterior
from bayeslab.cli.common import model_of
from bayeslab.cli.output import as_json
from bayeslab.cli.status import Status
from bayeslab.report import records
from bayeslab.workflow.saving import locked


def run(options: Namespace) -> Status:
    model = model_of(options.spec, options)
    # From the read to the write, so that processes which resume one file take turns.
    with locked(options.save) if options.save else contextlib.nullcontext():
        posterior = model.fit(
            options.data,
            scheduler=options.scheduler,
            resume=options.resume,
            allow_repeats=options.allow_repeats,
        )
        text = _text(posterior, options)
        status = Status.DISAGREE if posterior.misses else Status.DONE
        # Saved once nothing can fail, so that a command that failed can simply be run again.
        if options.save:
            posterior.save(options.save, overwrite=options.overwrite, with_data=options.with_data)
    print(text)
    return status


def _text(posterior: Posterior, options: Namespace) -> str:
    if options.json:
        record = records.posterior_record(posterior, options.interval)
        if options.sequence:
            record["sequence"] = [
                records.step_record(step, options.interval) for step in posterior.steps()
            ]
        return as_json(record)
    from bayeslab.report import terminal

    text = terminal.posterior_text(posterior, options.interval)
    if options.sequence and (
        rows := {str(step.row): records.sequence_row(step) for step in posterior.steps()}
    ):
        headings = ("after row", *next(iter(rows.values())))
        text += "\n\n" + terminal.table(
            headings, [(row, *each.values()) for row, each in rows.items()]
        )
    return text
