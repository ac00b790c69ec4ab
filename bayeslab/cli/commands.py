"""The commands that read a spec. Each takes its options, and returns its exit status."""

import contextlib
import dataclasses
import functools
import sys
from argparse import Namespace

from bayeslab.api.model import Model, load
from bayeslab.api.posterior import Posterior, Result
from bayeslab.cli.output import as_json, print_csv, print_json, print_json_list
from bayeslab.cli.status import Status, gravest, reporting
from bayeslab.common.errors import BayeslabError, printable
from bayeslab.common.netcdf import lost_draws
from bayeslab.common.writing import require_no_loss
from bayeslab.reference.methods import planned_methods
from bayeslab.report import records, terminal
from bayeslab.report.analysis.digests import run_digest
from bayeslab.report.expanded import expanded_record, expanded_text
from bayeslab.report.notes import counted, gap_notes
from bayeslab.workflow import storage
from bayeslab.workflow.accumulation import Accumulated
from bayeslab.workflow.compare import compare_evidence
from bayeslab.workflow.evaluation import validation
from bayeslab.workflow.pinning import write_pins
from bayeslab.workflow.saving import locked


def model_of(spec: str, options: Namespace) -> Model:
    return load(spec, constants=dict(options.set))


def posterior_of(spec: str, options: Namespace) -> Posterior:
    return model_of(spec, options).fit(
        options.data, scheduler=options.scheduler, allow_repeats=options.allow_repeats
    )


def warn_of_gaps(posterior: Posterior) -> None:
    """Say on standard error what was missing or dropped."""
    for note in gap_notes(posterior):
        _say(f"{posterior.title}: {note}")


def checked(posterior: Posterior, options: Namespace) -> Result:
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


def status_of(result: Result) -> Status:
    if result.verdict == "disagree" or result.misses:
        return Status.DISAGREE
    return Status.DONE if result.verdict == "agree" else Status.INCONCLUSIVE


def fit(options: Namespace) -> Status:
    model = model_of(options.spec, options)
    # From the read to the write, so that processes which resume one file take turns.
    with locked(options.save) if options.save else contextlib.nullcontext():
        posterior = model.fit(
            options.data,
            scheduler=options.scheduler,
            resume=options.resume,
            allow_repeats=options.allow_repeats,
        )
        text = _fit_text(posterior, options)
        status = Status.DISAGREE if posterior.misses else Status.DONE
        # Saved once nothing can fail, so that a command that failed can simply be run again.
        if options.save:
            posterior.save(options.save, overwrite=options.overwrite, with_data=options.with_data)
    print(text)
    return status


def _fit_text(posterior: Posterior, options: Namespace) -> str:
    if options.json:
        record = records.posterior_record(posterior, options.interval)
        if options.sequence:
            record["sequence"] = [
                records.step_record(step, options.interval) for step in posterior.steps()
            ]
        return as_json(record)
    text = terminal.posterior_text(posterior, options.interval)
    if options.sequence and (
        rows := {str(step.row): records.sequence_row(step) for step in posterior.steps()}
    ):
        headings = ("after row", *next(iter(rows.values())))
        text += "\n\n" + terminal.table(
            headings, [(row, *each.values()) for row, each in rows.items()]
        )
    return text


def check(options: Namespace) -> Status:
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
            end = "\n" if spec is options.specs[-1] else "\n\n\n"
            print(terminal.result_text(result, options.interval), end=end, flush=True)
        if options.save_draws:
            result.save_draws(options.save_draws, overwrite=options.overwrite)
        return status_of(result)

    return gravest([reporting(functools.partial(check_one, spec)) for spec in options.specs])


def _require_room_for_draws(posterior: Posterior, options: Namespace) -> None:
    """Refuse before sampling what would be refused after it."""
    run = None if options.draws_from else run_digest(posterior, options.seed, options.sampler)
    loss = functools.partial(lost_draws, run, None)
    require_no_loss(options.save_draws, loss, overwrite=options.overwrite)


def _say(note: str) -> None:
    print(printable(note), file=sys.stderr)


def predict(options: Namespace) -> Status:
    if options.posterior:
        if options.data:
            raise BayeslabError(
                "give --data or --posterior, not both. `fit --resume` adds data to a posterior."
            )
        document = model_of(options.spec, options).spec.document
        posterior = Posterior.of(Accumulated.resumed(storage.load(options.posterior), document))
    else:
        posterior = posterior_of(options.spec, options)
    warn_of_gaps(posterior)
    forecast = posterior.forecast(options.target, options.method)
    for column, heading in forecast.misnamed(options.on).items() if options.on else ():
        _say(f"The rows to predict have no column '{column}'. Is '{heading}' meant for it?")
    blocks = (
        forecast.predictions(chunk, options.interval, options.at_least, explain=options.explain)
        for chunk in forecast.chunks(options.on, _say)
    )
    if options.json:
        print_json_list(
            "predictions", (list(records.prediction_records(block)) for block in blocks)
        )
    else:
        print_csv(block.table() for block in blocks)
    return Status.DONE


def evaluate(options: Namespace) -> Status:
    posterior = posterior_of(options.spec, options)
    warn_of_gaps(posterior)
    evaluation = validation.evaluate(
        posterior, target=options.target, folds=options.folds, seed=options.seed
    )
    if options.json:
        print_json({"title": posterior.title, **records.evaluation_record(evaluation)})
    else:
        print(terminal.evaluation_text(evaluation))
    return Status.DONE


def pin(options: Namespace) -> Status:
    def pin_one(spec: str) -> Status:
        path, count = write_pins(load(spec).fit().solution, overwrite=options.overwrite)
        print(f"Wrote {counted(count, 'pin')} in {path}.")
        return Status.DONE

    return gravest([reporting(functools.partial(pin_one, spec)) for spec in options.specs])


def compare(options: Namespace) -> Status:
    posteriors = [(spec, posterior_of(spec, options)) for spec in options.specs]
    rows = compare_evidence(posteriors)
    warn_of_gaps(posteriors[0][1])
    if options.json:
        titled = zip(rows, (posterior.title for _, posterior in posteriors), strict=True)
        print_json({"models": [dataclasses.asdict(row) | {"title": t} for row, t in titled]})
    else:
        cells = [(r.model, f"{r.log_evidence:.4f}", r.bayes_factor, r.probability) for r in rows]
        print(terminal.table(("", "log evidence", "Bayes factor", "probability"), cells))
        print(
            "\nBayes factors are against the best model. The probabilities start from equal ones."
        )
    return Status.DONE


def simulate(options: Namespace) -> Status:
    posterior = posterior_of(options.spec, options)
    warn_of_gaps(posterior)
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
    plan = model_of(options.spec, options).plan(options.data, allow_repeats=options.allow_repeats)
    if options.json:
        print_json(expanded_record(plan) | {"solved": planned_methods(plan)})
    else:
        print(expanded_text(plan))
    return Status.DONE
