"""Keeps the user's PyTensor settings, and faults of its compile cache, from spoiling a run."""

import contextlib
import logging
import traceback
import warnings
from collections.abc import Iterator

from bayeslab.common.errors import BayeslabError

_CACHE_MODULES = (
    "numba.core.caching",
    "pytensor.compile.compilelock",
    "pytensor.configdefaults",
    "pytensor.link.numba.cache",
)


@contextlib.contextmanager
def isolated() -> Iterator[None]:
    """Within, PyMC is quiet and works in double precision, which nutpie and the checks assume."""
    with reporting_cache_faults():
        # Importing PyTensor already writes to the cache, and importing PyMC sets its log level.
        import pymc  # noqa: F401
        import pytensor

        with pytensor.config.change_flags(floatX="float64"), _quietly():
            yield


@contextlib.contextmanager
def reporting_cache_faults() -> Iterator[None]:
    """Within, a compile cache that is read-only, full or damaged raises a `BayeslabError`."""
    try:
        yield
    except Exception as error:
        if not (fault := _cache_fault(error)):
            raise
        raise BayeslabError(
            f"PyTensor cannot use its compile cache: {str(fault).rstrip('.')}. If it is damaged, "
            "delete its folder, by default ~/.pytensor. If it is read-only or full, name another: "
            "PYTENSOR_FLAGS=base_compiledir=FOLDER."
        ) from error


def _cache_fault(error: BaseException | None) -> BaseException | None:
    """Return the error, or the one behind it, that arose in the code of the cache."""
    if error is None:
        return None
    frames = traceback.walk_tb(error.__traceback__)
    if any(frame.f_globals.get("__name__") in _CACHE_MODULES for frame, _ in frames):
        return error
    return _cache_fault(error.__cause__ or error.__context__)


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """Keep PyMC's log and warnings to itself. What they would say, the verdict says."""
    loggers = [logging.getLogger(name) for name in ("pymc", "pytensor", "arviz")]
    levels = [logger.level for logger in loggers]
    try:
        for logger in loggers:
            logger.setLevel(logging.CRITICAL)
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)
