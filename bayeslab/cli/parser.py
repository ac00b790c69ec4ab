"""The commands and their options."""

import argparse
import math
from argparse import ArgumentParser, Namespace
from typing import Any

from bayeslab.common.settings import (
    DEFAULT_ERROR_RATE,
    DEFAULT_PRECISION,
    DEFAULT_SEED,
    PARAMETRISATIONS,
    SAMPLERS,
)
from bayeslab.common.version import __version__

type Commands = argparse._SubParsersAction[ArgumentParser]

_STATUSES = (
    "Exit status: 0 done or agree, 1 disagree or a missed expect, 2 bad input, 3 inconclusive."
)


def _fraction(text: str) -> float:
    if not 0 < (value := _number(text)) < 1:
        raise argparse.ArgumentTypeError(f"{text} must lie between 0 and 1")
    return value


def _number(text: str) -> float:
    try:
        if math.isfinite(value := float(text)):
            return value
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"'{text}' is not a number")


def _whole(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number, 0 or more")
    return int(text)


def _pair(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals and value):
        raise argparse.ArgumentTypeError(f"'{text}' should be NAME=VALUE")
    return name.strip(), value


class _Once(argparse.Action):
    def __call__(self, parser: ArgumentParser, options: Namespace, value: Any, *_: Any) -> None:
        if getattr(options, self.dest):
            parser.error("--sweep takes one constant. Give the others with --set")
        setattr(options, self.dest, value)


def _no_sweep(_: str) -> None:
    raise argparse.ArgumentTypeError(
        "a page is of one fit. Use --set, or `bayeslab fit --sweep ... --figure FILE`"
    )


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="bayeslab",
        description="Exact Bayesian posteriors beside sampled ones, and whether they agree.",
        epilog=_STATUSES,
    )
    parser.add_argument("--version", action="version", version=f"bayeslab {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    _add_fit(commands)
    _add_check_and_report(commands)
    _add_predict_and_evaluate(commands)
    _add_pin_and_compare(commands)
    _add_simulate(commands)
    _command(commands, "show", "the expanded spec, and how each parameter is solved", solves=False)

    examples = commands.add_parser("examples", help="copy the shipped models")
    examples.add_argument("folder", metavar="DIR")
    examples.add_argument("--overwrite", action="store_true", help="replace files that differ")

    commands.add_parser("schema", help="the JSON Schema of a spec, for editors")
    return parser


def _command(
    commands: Commands,
    name: str,
    summary: str,
    *,
    several: bool = False,
    interval: bool = False,
    solves: bool = True,
) -> ArgumentParser:
    """Return a command with the options that all readers of a spec share."""
    own = commands.add_parser(name, help=summary, description=summary, epilog=_STATUSES)
    own.add_argument(
        "specs" if several else "spec",
        metavar="SPEC",
        nargs="+" if several else None,
        help="a YAML model; fit, check, report and show take a PyMC model too, as FILE.py:NAME",
    )
    own.add_argument("--data", metavar="FILE", help="a file or glob that replaces the spec's data")
    own.add_argument(
        "--set",
        metavar="CONSTANT=VALUE",
        type=_pair,
        action="append",
        default=[],
        help="set a constant anew",
    )
    own.add_argument("--scheduler", metavar="ADDRESS", help="read the files on this Dask cluster")
    own.add_argument(
        "--allow-repeats", action="store_true", help="count a file that looks already counted"
    )
    if interval:
        own.add_argument(
            "--interval",
            metavar="P",
            type=_fraction,
            default=0.95,
            help="the mass of intervals (0.95)",
        )
    if solves:
        _add_precision(own)
    own.add_argument("--json", action="store_true", help="print JSON")
    return own


def _add_precision(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--precision",
        metavar="SDS",
        type=_fraction,
        help=f"the error to aim at for a sampled mean, in posterior sds ({DEFAULT_PRECISION})",
    )


def _add_sweep(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--sweep",
        metavar="CONSTANT=V1,V2,...",
        type=_pair,
        action=_Once,
        help="run once for each value of a constant",
    )


def _add_fit(commands: Commands) -> None:
    fit = _command(commands, "fit", "the posterior, with ML and MAP", interval=True)
    fit.add_argument(
        "--sequence", action="store_true", help="the posterior and the prediction after each row"
    )
    fit.add_argument("--only", metavar="NAME", nargs="+", action="extend", help="print just these")
    _add_sweep(fit)
    fit.add_argument("--figure", metavar="FILE", help="plot the sweep, as .svg, .png or .pdf")
    fit.add_argument("--seed", type=_whole, help=f"of any importance sampling ({DEFAULT_SEED})")
    fit.add_argument("--save", metavar="FILE", help="save the posterior")
    fit.add_argument("--resume", metavar="FILE", help="add the data to a saved posterior")
    fit.add_argument("--overwrite", action="store_true", help="write even if a file would be lost")
    fit.add_argument("--with-data", action="store_true", help="let the saved file hold rows")


def _add_check_and_report(commands: Commands) -> None:
    check = _command(
        commands,
        "check",
        "reference and sampled side by side, and the verdict",
        several=True,
        interval=True,
    )
    _add_checking(check)
    _add_sweep(check)
    check.add_argument("--save-draws", metavar="FILE.nc", help="write the draws as netCDF")
    check.add_argument("--overwrite", action="store_true", help="replace FILE.nc whatever it holds")

    report = _command(
        commands,
        "report",
        "check, written as a page a spec and an index",
        several=True,
        interval=True,
    )
    _add_checking(report)
    report.add_argument("--sweep", type=_no_sweep, help=argparse.SUPPRESS)
    report.add_argument(
        "-o", "--output", metavar="DIR", default="reports", help="where to write (reports)"
    )
    report.add_argument("--format", choices=("html", "markdown"), default="html")
    report.add_argument("--with-data", action="store_true", help="let pages show rows")
    report.add_argument(
        "--overwrite", action="store_true", help="replace files that bayeslab did not write"
    )


def _add_predict_and_evaluate(commands: Commands) -> None:
    predict = _command(
        commands, "predict", "the distribution of a column in new rows", interval=True
    )
    predict.add_argument(
        "--target", metavar="COLUMN", help="by default the class, or the only observed column"
    )
    predict.add_argument("--on", metavar="FILE", help="the rows; without it, one new row")
    predict.add_argument("--method", choices=("bayes", "map", "ml"), default="bayes")
    predict.add_argument(
        "--at-least", metavar="K", type=_number, help="add the chance of K or more"
    )
    predict.add_argument(
        "--posterior", metavar="FILE", help="predict from a saved posterior, and read no data"
    )
    predict.add_argument(
        "--explain",
        action="store_true",
        help="for Naive Bayes, add intervals and each feature's weight of evidence",
    )

    evaluate = _command(
        commands, "evaluate", "cross-validated scores of a class, or leave-one-out of a number"
    )
    evaluate.add_argument("--target", metavar="COLUMN", help="by default the class")
    evaluate.add_argument("--folds", metavar="K", type=_whole, default=10, help="(10)")
    evaluate.add_argument("--seed", type=_whole, default=DEFAULT_SEED)


def _add_pin_and_compare(commands: Commands) -> None:
    pin = commands.add_parser("pin", help="write today's moments as the spec's expect")
    pin.add_argument("specs", metavar="SPEC", nargs="+", help="a YAML model")
    pin.add_argument("--overwrite", action="store_true", help="write even if pins would be lost")
    _add_precision(pin)

    compare = _command(commands, "compare", "Bayes factors, or leave-one-out scores", several=True)
    compare.add_argument(
        "--loo", action="store_true", help="give leave-one-out scores, which flat priors have too"
    )


def _add_simulate(commands: Commands) -> None:
    simulate = _command(commands, "simulate", "new rows from the posterior or prior predictive")
    simulate.add_argument(
        "-n", metavar="N", type=_whole, help="how many rows (100, or those of --on)"
    )
    simulate.add_argument("--prior", action="store_true", help="from the prior predictive")
    simulate.add_argument(
        "--on", metavar="FILE", help="rows with the columns that the model takes as given"
    )
    simulate.add_argument(
        "--one-draw", action="store_true", help="one draw of the parameters for all the rows"
    )
    simulate.add_argument("--seed", type=_whole, default=DEFAULT_SEED)


def _add_checking(parser: ArgumentParser) -> None:
    parser.add_argument("--seed", type=_whole, default=DEFAULT_SEED, help=f"({DEFAULT_SEED})")
    parser.add_argument(
        "--model", metavar="FILE.py:NAME", help="hold this PyMC model against the spec"
    )
    parser.add_argument(
        "--sampler",
        choices=SAMPLERS,
        default=SAMPLERS[0],
        help="all but nutpie run on the plain model",
    )
    parser.add_argument(
        "--parametrisation", choices=PARAMETRISATIONS, default="auto", help="of a hierarchy"
    )
    parser.add_argument(
        "--error-rate",
        metavar="P",
        type=_fraction,
        default=DEFAULT_ERROR_RATE,
        help=f"how often right draws may disagree ({DEFAULT_ERROR_RATE})",
    )
    parser.add_argument(
        "--tolerance",
        metavar="SDS",
        type=float,
        help="accept errors of means and sds up to this, in posterior sds",
    )
    parser.add_argument(
        "--draws-from",
        metavar="FILE",
        nargs="+",
        action="extend",
        help="judge these draws: netCDF, zarr, CmdStan CSV or CSV",
    )
    parser.add_argument(
        "--rename",
        metavar="THEIRS=OURS",
        type=_pair,
        nargs="+",
        action="extend",
        default=[],
        help="rename in those draws",
    )
    parser.add_argument(
        "--count-from", type=int, choices=(0, 1), help="their number for a first state"
    )
    parser.add_argument(
        "--only", metavar="NAME", nargs="+", action="extend", help="check just these"
    )
