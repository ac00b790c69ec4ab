"""`--sweep`: a command run for each value of a constant."""

from argparse import Namespace
from collections.abc import Callable
from pathlib import Path

from bayeslab.api.model import Model
from bayeslab.api.posterior import Posterior
from bayeslab.cli.output import print_json
from bayeslab.cli.status import Status, failure, gravest
from bayeslab.common.errors import BayeslabError
from bayeslab.common.quantities import select
from bayeslab.common.writing import replacing, require_no_loss
from bayeslab.report import records, terminal
from bayeslab.spec.records import Spec
from bayeslab.spec.yaml_tree import read_yaml
from bayeslab.workflow.accumulation import Accumulated
from bayeslab.workflow.results import Fit
from bayeslab.workflow.sweep import SweptFits, constant_value, reusing, setting_text, swept_specs

_FIGURE_FORMATS = (".svg", ".png", ".pdf")


def swept(
    model: Model, options: Namespace, run: Callable[[Accumulated, records.Record], Status]
) -> Status:
    """Return the gravest status of `run` on each value's statistics and its JSON `constants`.

    A value that is refused is reported, and the others still run.
    """
    name, text = options.sweep
    if name in dict(options.set):
        raise BayeslabError(f"--set and --sweep both give {name}. Keep one.")
    for option in ("save", "save_draws", "sequence"):
        if getattr(options, option, None):
            flag = f"--{option.replace('_', '-')}"
            raise BayeslabError(f"{flag} is for one fit, and --sweep makes several. Use --set.")
    values = read_yaml(f"[{text}]", f"the values to sweep for {name}")[0]
    specs = swept_specs(model.spec.document, name, values or ())
    accumulate = reusing(
        lambda spec: Model(spec).accumulate(
            options.data,
            scheduler=options.scheduler,
            resume=getattr(options, "resume", None),
            allow_repeats=options.allow_repeats,
        )
    )

    def run_one(spec: Spec) -> Status:
        constants = {n: constant_value(spec, n) for n in (name, *dict(options.set))}
        try:
            return run(accumulate(spec), {"constants": constants})
        except BayeslabError as error:
            if options.json:
                print_json({"constants": constants, "error": str(error)})
            return failure(f"with {setting_text(spec, name)}: {error}")

    return gravest([run_one(spec) for spec in specs])


def fit_swept(model: Model, options: Namespace) -> Status:
    fits: list[Fit] = []
    if options.figure:
        if Path(options.figure).suffix.lower() not in _FIGURE_FORMATS:
            raise BayeslabError(f"--figure {options.figure} must end in .svg, .png or .pdf.")
        require_no_loss(options.figure, _any_file, overwrite=options.overwrite)

    def fit_one(accumulated: Accumulated, constants: records.Record) -> Status:
        if options.only:  # A wrong name is reported before the time is spent.
            select(list(accumulated.plan().quantities.values()), options.only)
        accurate = accumulated.with_accuracy(options.precision, options.seed)
        fit = Posterior.of(accurate).showing(options.only)
        # Whatever can refuse this value does so here, and not amid the table.
        fit.methods, fit.headlines  # noqa: B018
        status = Status.DISAGREE if fit.misses else Status.DONE
        if options.json:
            print_json(constants | records.posterior_record(fit, options.interval))
        if options.figure or not options.json:
            fits.append(fit)
        return status

    status = swept(model, options, fit_one)
    if fits and not options.json:
        print(terminal.sweep_text(SweptFits(options.sweep[0], fits), options.interval))
    if fits and options.figure:
        _write_figure(SweptFits(options.sweep[0], fits), options)
    return status


def _any_file(_: Path) -> str:
    return "the file that is there"


def _write_figure(fits: SweptFits[Fit], options: Namespace) -> None:
    from bayeslab.report.figures.canvas import styled
    from bayeslab.report.figures.sweeps import sweep

    figure = sweep(fits, interval=options.interval)
    with replacing(options.figure, _any_file, overwrite=options.overwrite) as temporary, styled():
        figure.savefig(temporary)
