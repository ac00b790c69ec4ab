"""Choosing the reader for whatever a user gives as draws."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bayeslab.agreement.foreign.arrays import read_mapping, read_stored, read_xarray
from bayeslab.agreement.foreign.run import Conversion, Roles, Run
from bayeslab.agreement.foreign.stan import is_stan_csv, read_stan_csv, with_generated
from bayeslab.agreement.foreign.tables import read_table
from bayeslab.common.errors import DataError
from bayeslab.data import matching_files

_NETCDF_SIGNATURES = (b"\x89HDF", b"CDF\x01", b"CDF\x02")
_ZARR_METADATA = ("zarr.json", ".zgroup")
_IN_MEMORY = "the given draws"


def load_runs(source: Any, roles: Roles, convert: Conversion | None = None) -> list[Run]:
    convert = convert or (lambda draws: draws)
    if paths := paths_in(source):
        return with_generated([_read(path, roles, convert) for path in paths])
    source = convert(source)
    if hasattr(type(source), "columns"):
        return [read_table(source, roles, _IN_MEMORY)]
    if hasattr(source, "data_vars") or hasattr(source, "posterior"):
        return [read_xarray(source, roles, _IN_MEMORY)]
    if isinstance(source, Mapping):
        return [read_mapping(source, roles, _IN_MEMORY)]
    raise DataError(
        f"Cannot read draws from this {type(source).__name__}. Give a DataTree, "
        "{name: array of shape (chain, draw, ...)}, a data frame, or paths."
    )


def paths_in(source: Any) -> list[Path]:
    """Return the files and zarr stores that a source names, or none if it is in memory."""
    patterns = source if isinstance(source, list | tuple) else [source]
    if not all(isinstance(pattern, str | os.PathLike) for pattern in patterns):
        return []
    return [path for pattern in patterns for path in _matches(pattern)]


def _matches(pattern: str | os.PathLike[str]) -> list[Path]:
    folder = Path(pattern).expanduser()
    if any(os.path.isfile(folder / name) for name in _ZARR_METADATA):  # noqa: PTH113 (never raises)
        return [folder]
    return matching_files(pattern)


def _read(path: Path, roles: Roles, convert: Conversion) -> Run:
    if path.is_dir():
        return read_stored(path, roles, convert)
    try:
        with path.open("rb") as file:
            signature = file.read(4)
        if signature in _NETCDF_SIGNATURES or path.suffix.lower() == ".nc":
            return read_stored(path, roles, convert)
        path = convert(path)
        if is_stan_csv(path):
            return read_stan_csv(path, roles)
    except OSError as error:
        raise DataError(f"Cannot read the draws in {path}: {error.strerror or error}.") from None
    return read_table(path, roles, str(path))
