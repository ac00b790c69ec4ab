"""The command line. Parsing imports nothing heavy, so that `--help` is instant."""

import importlib
import io
import sys
from collections.abc import Sequence

from bayeslab.cli.parser import build_parser
from bayeslab.cli.status import Status, failure, reporting

# Apart from the other commands, since they import much more or much less.
_MODULES = {"report": "pages", "examples": "shipped", "schema": "shipped"}


def main(arguments: Sequence[str]) -> int:
    # Python has None for a stream that was closed, and would print errors among the output.
    sys.stderr = sys.stderr or io.StringIO()
    if not sys.stdout:
        return failure("standard output is closed. To discard it, send it to /dev/null.")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # JSON and CSV in a file or a pipe are UTF-8, whatever the locale.
            encoding = None if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
    try:
        try:
            return reporting(lambda: _run(arguments))
        finally:
            sys.stdout.flush()
    except BrokenPipeError:
        # As other tools do when their reader, such as `head`, has had enough.
        return 141
    except OSError as error:
        if sys.flags.dev_mode:
            raise
        return failure(f"cannot write the output: {error.strerror}.")


def _run(arguments: Sequence[str]) -> Status:
    options = build_parser().parse_args(arguments)
    module = importlib.import_module(f"bayeslab.cli.{_MODULES.get(options.command, 'commands')}")
    status: Status = getattr(module, options.command)(options)
    return status
