"""What each command does. Each imports what it alone needs."""

import dataclasses
import functools
import sys
from argparse import Namespace
from typing import TYPE_CHECKING

from bayeslab.cli.output import as_json, print_csv, print_json, print_json_list
from bayeslab.cli.status import Status, gravest, reporting
from bayeslab.errors import BayeslabError, printable
from bayeslab.learning import Learnt
from bayeslab.model import Model, load
from bayeslab.pins import write_pins
from bayeslab.posterior import Posterior
from bayeslab.report import records
from bayeslab.report.notes import counted, gap_notes
from bayeslab.statistics import storage

if TYPE_CHECKING:
    from bayeslab.result import Result


def _model(spec: str, options: Namespace) -> Model:
    return load(spec, constants=dict(options.set))


def _posterior(spec: str, options: Namespace) -> Posterior:
    return _model(spec, options).fit(options.data, scheduler=options.scheduler)


def _warn_of_gaps(posterior: Posterior) -> None:
    """For the commands whose own output is rows."""
    for note in gap_notes(posterior):
        print(printable(f"{posterior.title}: {note}"), file=sys.stderr)


def fit(options: Namespace) -> Status:
    posterior = _model(options.spec, options).fit(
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


def checked(spec: str, options: Namespace) -> "Result":
    return _posterior(spec, options).check(
        options.draws_from,
        seed=options.seed,
        sampler=options.sampler,
        parametrisation=options.parametrisation,
        error_rate=options.error_rate,
        only=options.only,
        rename=dict(options.rename),
    )


def status_of(result: "Result") -> Status:
    if result.verdict == "disagree" or result.misses:
        return Status.DISAGREE
    return Status.DONE if result.verdict == "agree" else Status.INCONCLUSIVE


def check(options: Namespace) -> Status:
    if options.save_draws and options.specs[1:]:
        raise BayeslabError("--save-draws writes one file, so give one spec.")

    def check_one(spec: str) -> Status:
        result = checked(spec, options)
        if options.json:
            print_json(records.result_record(result, options.interval))
        else:
            from bayeslab.report.terminal import result_text

            print(
                result_text(result, options.interval),
                end="\n" if spec is options.specs[-1] else "\n\n\n",
                flush=True,
            )
        if options.save_draws:
            result.save_draws(options.save_draws)
        return status_of(result)

    return gravest([reporting(functools.partial(check_one, spec)) for spec in options.specs])


def predict(options: Namespace) -> Status:
    if options.posterior:
        if options.data:
            raise BayeslabError(
                "give --data or --posterior, not both. `fit --resume` adds data to a posterior."
            )
        document = _model(options.spec, options).spec.document
        posterior = Posterior.of(Learnt.resumed(storage.load(options.posterior), document))
    else:
        posterior = _posterior(options.spec, options)
    _warn_of_gaps(posterior)
    forecast = posterior.forecast(options.target, options.method)
    blocks = (
        forecast.predictions(chunk, options.interval, options.at_least)
        for chunk in forecast.chunks(options.on)
    )
    if options.json:
        print_json_list(
            "predictions", (list(records.prediction_records(block)) for block in blocks)
        )
    else:
        print_csv(block.table() for block in blocks)
    return Status.DONE


def pin(options: Namespace) -> Status:
    def pin_one(spec: str) -> Status:
        path, count = write_pins(load(spec).fit().solution)
        print(f"Wrote {counted(count, 'pin')} in {path}.")
        return Status.DONE

    return gravest([reporting(functools.partial(pin_one, spec)) for spec in options.specs])


def compare(options: Namespace) -> Status:
    from bayeslab.comparison import standings
    from bayeslab.report.terminal import table

    posteriors = [(spec, _posterior(spec, options)) for spec in options.specs]
    rows = standings(posteriors)
    _warn_of_gaps(posteriors[0][1])
    if options.json:
        print_json(
            {
                "models": [
                    dataclasses.asdict(row) | {"title": p.title}
                    for row, (_, p) in zip(rows, posteriors, strict=True)
                ]
            }
        )
    else:
        cells = [(r.model, f"{r.log_evidence:.4f}", r.bayes_factor, r.probability) for r in rows]
        print(table(("", "log evidence", "Bayes factor", "probability"), cells))
        print(
            "\nBayes factors are against the best model. The probabilities start from equal ones."
        )
    return Status.DONE


def simulate(options: Namespace) -> Status:
    posterior = _posterior(options.spec, options)
    _warn_of_gaps(posterior)
    columns = posterior.simulated_columns(
        options.n, on=options.on, prior=options.prior, one_draw=options.one_draw, seed=options.seed
    )
    if options.json:
        rows = zip(*(column.tolist() for column in columns.values()), strict=True)
        print_json({"rows": [dict(zip(columns, row, strict=True)) for row in rows]})
    else:
        print_csv([columns])
    return Status.DONE


def show(options: Namespace) -> Status:
    from bayeslab.report.expanded import expanded_record, expanded_text, solved_how

    plan = _model(options.spec, options).plan(options.data)
    print(
        as_json(expanded_record(plan) | {"solved": solved_how(plan)})
        if options.json
        else expanded_text(plan)
    )
    return Status.DONE


def examples(options: Namespace) -> Status:
    from bayeslab.shipped import copy_examples

    specs = copy_examples(options.folder)
    print(
        f"Copied {counted(len(specs), 'model')} to {options.folder}: {', '.join(spec.name for spec in specs)}."
    )
    return Status.DONE
