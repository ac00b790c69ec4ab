"""Runs FILE.py for the PyMC model that it calls NAME. Nothing else ever runs a user's file."""

import contextlib
import re
import runpy
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bayeslab.common.errors import BayeslabError, suggestion
from bayeslab.workflow.written import is_pymc_model


def is_script(argument: str) -> bool:
    """Return whether an argument has the form FILE.py:NAME."""
    return re.fullmatch(r".+\.py:[^:/\\]*", argument) is not None


def model_in(argument: str) -> Any:
    """Return the `pm.Model` that NAME is or returns, once FILE.py has run."""
    if not is_script(argument):
        raise BayeslabError(f"'{argument}' should be FILE.py:NAME, such as model.py:model.")
    file, _, name = argument.rpartition(":")
    if not Path(file).is_file():
        raise BayeslabError(f"{file}: there is no such file.")
    with _as_script(file):
        names = runpy.run_path(file)
        found = names.get(name)
        model = found() if callable(found) and not is_pymc_model(found) else found
    if name not in names:
        models = [key for key, value in names.items() if is_pymc_model(value)]
        advice = suggestion(name, models) or "Name a pm.Model, or a function that returns one."
        raise BayeslabError(f"{file} defines no '{name}'. {advice}")
    if not is_pymc_model(model):
        raise BayeslabError(
            f"{argument} gives a {type(model).__name__}. "
            "Name a pm.Model, or a function that returns one."
        )
    return model


@contextlib.contextmanager
def _as_script(file: str) -> Iterator[None]:
    """Within, the file can import its neighbours, and what it prints stays out of our output."""
    path, arguments = sys.path, sys.argv
    sys.path, sys.argv = [str(Path(file).resolve().parent), *path], [file]
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    except (Exception, SystemExit) as error:
        frames = traceback.walk_tb(error.__traceback__)
        lines = [line for frame, line in frames if frame.f_code.co_filename == file]
        cause = str(error)
        if isinstance(error, SyntaxError) and error.filename == file and error.lineno:
            lines, cause = [error.lineno], error.msg
        where = f"{file}, line {lines[-1]}" if lines else file
        raise BayeslabError(f"{where}: {type(error).__name__}: {' '.join(cause.split())}") from None
    finally:
        sys.path, sys.argv = path, arguments
