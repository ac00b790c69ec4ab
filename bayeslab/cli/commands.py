"""The commands that read a spec. Each takes its options, and returns its exit status."""

import contextlib
import functools
import sys
from argparse import Namespace
from collections.abc import Sequence

from bayeslab.api.model import Model, load
from bayeslab.api.posterior import Posterior, Result
from bayeslab.api.pymc_model import PyMCModel
from bayeslab.api.unjudged import Unjudged, Unsolved, attempt
from bayeslab.cli.output import as_json, print_csv, print_json, print_json_list
from bayeslab.cli.scripts import is_script, model_in
from bayeslab.cli.status import Status, gravest, reporting
from bayeslab.cli.sweeping import fit_swept, swept
from bayeslab.common.errors import BayeslabError, printable
from bayeslab.common.netcdf import lost_draws
from bayeslab.common.settings import Settings
from bayeslab.common.writing import require_no_loss
from bayeslab.model.chunked import require_samplable, require_scorable
from bayeslab.reference.methods import planned_methods
from bayeslab.report import records, terminal
from bayeslab.report.analysis.digests import run_digest
from bayeslab.report.expanded import expanded_record, expanded_text
from bayeslab.report.leave_one_out import score_record, score_text, standings_text
from bayeslab.report.notes import counted, gap_notes
from bayeslab.workflow import storage
from bayeslab.workflow.accumulation import Accumulated
from bayeslab.workflow.compare import Evidence, Standing, compare_evidence, compare_leave_one_out
from bayeslab.workflow.evaluation import validation
from bayeslab.workflow.evaluation.leave_one_out import LeaveOneOut
from bayeslab.workflow.packed_runs import sampling_ahead
from bayeslab.workflow.pinning import write_pins
from bayeslab.workflow.saving import locked, require_allowed
from bayeslab.workflow.simulation import simulated_columns, solve_prior
from bayeslab.workflow.sweep import setting_text
from bayeslab.workflow.written import accumulated_reading, written_model


def model_of(spec: str, options: Namespace) -> Model:
    if is_script(spec):
        raise BayeslabError(
            f"{options.command} needs a spec. For a PyMC model, `bayeslab show {spec}` prints "
            "the spec that it is read as, if there is one."
        )
    return load(spec, constants=dict(options.set))


def pymc_model_of(script: str, options: Namespace) -> PyMCModel:
    """Return the model that FILE.py:NAME gives."""
    for option in ("data", "set", "sweep", "scheduler", "resume", "save", "sequence", "model"):
        if getattr(options, option, None):
            raise BayeslabError(f"--{option} needs a spec, and {script} is a PyMC model.")
    return PyMCModel(written_model(model_in(script), script))


def accumulated_of(spec: str, options: Namespace) -> Accumulated:
    draft = model_of(spec, options).spec
    found = Accumulated.of(
        draft, options.data, options.scheduler, allow_repeats=options.allow_repeats
    )
    return found.with_accuracy(options.precision)


def posterior_of(spec: str, options: Namespace, *, is_scored: bool = False) -> Posterior:
    accumulated = accumulated_of(spec, options)
    if is_scored:
        require_scorable(accumulated.statistics)
    return Posterior.of(accumulated)


def warn_of_gaps(accumulated: Accumulated) -> None:
    """Say on standard error what was missing or dropped."""
    for note in gap_notes(accumulated):
        _say(f"{accumulated.reducer.spec.document.title}: {note}")


def checked(
    spec: str,
    options: Namespace,
    save_draws: str | None = None,
    accumulated: Accumulated | None = None,
) -> Result | Unjudged:
    """Return the result of a check. No time is spent on draws that could not be saved."""
    settings = {
        "seed": options.seed,
        "sampler": options.sampler,
        "parametrisation": options.parametrisation,
        "error_rate": options.error_rate,
        "only": options.only,
        "rename": dict(options.rename),
        "count_from": options.count_from,
        "tolerance": options.tolerance,
    }
    subject: Posterior | Unsolved | PyMCModel
    with contextlib.ExitStack() as stack:
        if is_script(spec):
            subject, run = pymc_model_of(spec, options), None
            more = {"precision": options.precision}
        elif options.model:
            subject, run = Posterior.of(accumulated or accumulated_of(spec, options)), None
            more = {"model": model_in(options.model)}
        else:
            accumulated = accumulated or accumulated_of(spec, options)
            if not options.draws_from:
                require_samplable(accumulated.statistics)
                stack.enter_context(sampling_ahead(accumulated.plan(), Settings(**settings)))
            subject, more = attempt(accumulated), {}
            run = run_digest(subject.plan, options.seed, options.sampler) if save_draws else None
        if save_draws:
            loss = functools.partial(lost_draws, None if options.draws_from else run, None)
            require_no_loss(save_draws, loss, overwrite=options.overwrite)
        return subject.check(options.draws_from, **more, **settings)


def status_of(result: Result | Unjudged) -> Status:
    if result.verdict == "disagree" or result.misses:
        return Status.DISAGREE
    return Status.DONE if result.verdict == "agree" else Status.INCONCLUSIVE


def fit(options: Namespace) -> Status:
    if options.figure and not options.sweep:
        raise BayeslabError("--figure plots a --sweep. `bayeslab report` has the other figures.")
    if is_script(options.spec):
        written = pymc_model_of(options.spec, options)
        print(_fit_text(written.fit(precision=options.precision, seed=options.seed), options))
        return Status.DONE
    model = model_of(options.spec, options)
    if options.sweep:
        return fit_swept(model, options)
    # From the read to the write, so that processes which resume one file take turns.
    with locked(options.save) if options.save else contextlib.nullcontext():
        found = model.accumulate(
            options.data,
            scheduler=options.scheduler,
            resume=options.resume,
            allow_repeats=options.allow_repeats,
        )
        if options.save:
            require_allowed(found.saved, options.save, with_data=options.with_data)
        posterior = Posterior.of(found.with_accuracy(options.precision, options.seed))
        text = _fit_text(posterior, options)
        status = Status.DISAGREE if posterior.misses else Status.DONE
        # Saved once nothing can fail, so that a command that failed can simply be run again.
        if options.save:
            posterior.save(options.save, overwrite=options.overwrite, with_data=options.with_data)
    print(text)
    return status


def _fit_text(posterior: Posterior, options: Namespace) -> str:
    posterior = posterior.showing(options.only)
    labels = posterior.selected
    if options.json:
        record = records.posterior_record(posterior, options.interval)
        if options.sequence:
            record["sequence"] = [
                records.step_record(step, options.interval, labels) for step in posterior.steps()
            ]
        return as_json(record)
    text = terminal.posterior_text(posterior, options.interval)
    sequence = terminal.sequence_text(posterior.steps(), labels) if options.sequence else ""
    return terminal.paragraphs(text, sequence)


def check(options: Namespace) -> Status:
    if options.save_draws and options.specs[1:]:
        raise BayeslabError("--save-draws writes one file, so give one spec.")

    def check_value(spec: str, accumulated: Accumulated, constants: records.Record) -> Status:
        result = checked(spec, options, accumulated=accumulated.with_accuracy(options.precision))
        if options.json:
            print_json(constants | records.result_record(result, options.interval))
        else:
            setting = printable(setting_text(accumulated.reducer.spec, options.sweep[0]))
            print(
                f"With {setting}:\n{terminal.result_text(result, options.interval)}\n", flush=True
            )
        return status_of(result)

    def check_one(spec: str) -> Status:
        if options.sweep and not is_script(spec):
            return swept(model_of(spec, options), options, functools.partial(check_value, spec))
        result = checked(spec, options, options.save_draws)
        if options.json:
            print_json(records.result_record(result, options.interval))
        else:
            end = "\n" if spec is options.specs[-1] else "\n\n\n"
            print(terminal.result_text(result, options.interval), end=end, flush=True)
        if options.save_draws:
            result.save_draws(options.save_draws, overwrite=options.overwrite)
        return status_of(result)

    return gravest([reporting(functools.partial(check_one, spec)) for spec in options.specs])


def _say(note: str) -> None:
    print(printable(note), file=sys.stderr)


def predict(options: Namespace) -> Status:
    if options.posterior:
        if options.data:
            raise BayeslabError(
                "give --data or --posterior, not both. `fit --resume` adds data to a posterior."
            )
        document = model_of(options.spec, options).spec.document
        saved = Accumulated.resumed(storage.load(options.posterior), document)
        posterior = Posterior.of(saved.with_accuracy(options.precision))
    else:
        posterior = posterior_of(options.spec, options)
    warn_of_gaps(posterior.accumulated)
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
    posterior = posterior_of(options.spec, options, is_scored=True)
    warn_of_gaps(posterior.accumulated)
    evaluation = validation.score(
        posterior, target=options.target, folds=options.folds, seed=options.seed
    )
    if isinstance(evaluation, LeaveOneOut):
        record, text = score_record(evaluation), score_text(evaluation)
    else:
        record, text = records.evaluation_record(evaluation), terminal.evaluation_text(evaluation)
    print(as_json({"title": posterior.title, **record}) if options.json else text)
    return Status.DONE


def pin(options: Namespace) -> Status:
    def pin_one(spec: str) -> Status:
        solution = load(spec).fit(precision=options.precision).solution
        path, count = write_pins(solution, overwrite=options.overwrite)
        print(f"Wrote {counted(count, 'pin')} in {path}.")
        return Status.DONE

    return gravest([reporting(functools.partial(pin_one, spec)) for spec in options.specs])


def compare(options: Namespace) -> Status:
    posteriors = [
        (spec, posterior_of(spec, options, is_scored=options.loo)) for spec in options.specs
    ]
    rows: Sequence[Standing | Evidence]
    if options.loo:
        text = standings_text(rows := compare_leave_one_out(posteriors))
    else:
        text = terminal.comparison_text(rows := compare_evidence(posteriors))
    warn_of_gaps(posteriors[0][1].accumulated)
    if options.json:
        titled = zip(rows, (posterior.title for _, posterior in posteriors), strict=True)
        print_json({"models": [vars(row) | {"title": title} for row, title in titled]})
    else:
        print(text)
    return Status.DONE


def simulate(options: Namespace) -> Status:
    accumulated = accumulated_of(options.spec, options)
    solution = solve_prior(accumulated) if options.prior else Posterior.of(accumulated).solution
    warn_of_gaps(accumulated)
    columns = simulated_columns(
        accumulated,
        solution,
        options.n,
        on=options.on,
        one_draw=options.one_draw,
        seed=options.seed,
    )
    if options.json:
        rows = zip(*(column.tolist() for column in columns.values()), strict=True)
        print_json({"rows": [dict(zip(columns, row, strict=True)) for row in rows]})
    else:
        print_csv([columns])
    return Status.DONE


def show(options: Namespace) -> Status:
    if not is_script(options.spec):
        model = model_of(options.spec, options)
        plan = model.plan(options.data, allow_repeats=options.allow_repeats)
    elif reading := accumulated_reading(written := pymc_model_of(options.spec, options).written):
        plan = reading.plan()
    else:
        record = records.equations_record(written)
        print(as_json(record) if options.json else terminal.written_text(written))
        return Status.DONE
    if options.json:
        print_json(expanded_record(plan) | {"solved": planned_methods(plan)})
    else:
        print(expanded_text(plan))
    return Status.DONE
