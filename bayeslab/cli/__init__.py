"""The command line. Parsing imports nothing heavy, so that `--help` is instant."""

import importlib
import io
import sys
from collections.abc import Sequence

from bayeslab.cli.parser import build_parser
from bayeslab.cli.status import reporting


def main(arguments: Sequence[str]) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # JSON and CSV in a file or a pipe are UTF-8, whatever the locale.
            encoding = None if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
    options = build_parser().parse_args(arguments)
    command = importlib.import_module(f"bayeslab.cli.commands.{options.command}")
    return reporting(lambda: command.run(options))
