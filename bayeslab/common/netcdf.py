"""Draws as a netCDF file, and what replacing one would lose."""

import io
import os
import warnings
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from bayeslab.common.errors import BayeslabError
from bayeslab.common.writing import replacing

if TYPE_CHECKING:
    from xarray import DataTree

HOLDS_VALUES = "integer_states_are_values"
"""An attribute of a `posterior` group. Without it, states are positions, as PyMC gives them."""
_RUN = "bayeslab_run"


def write_draws(
    draws: "DataTree", run: str | None, path: str | os.PathLike[str], *, overwrite: bool
) -> None:
    """Save draws, labelled with `run`: a digest of what made them, or None for foreign ones."""
    with replacing(path, partial(lost_draws, run, draws), overwrite=overwrite) as temporary:
        labelled, content = draws.copy(), io.BytesIO()
        labelled.attrs = {_RUN: run} if run else {}
        # In memory first, since HDF5 brings the process down when a disk fills.
        try:
            labelled.to_netcdf(content, engine="h5netcdf")
        except ValueError as error:
            raise BayeslabError(f"cannot write {path}: {error}") from None
        temporary.write_bytes(content.getbuffer())


def lost_draws(run: str | None, draws: "DataTree | None", path: Path) -> str | None:
    """Return what saving over `path` would lose, if anything; with no `draws`, by `run` alone."""
    import xarray as xr

    try:
        with (
            warnings.catch_warnings(action="ignore"),
            xr.open_datatree(path, engine="h5netcdf") as old,
        ):
            notes = {name for group in old.subtree for name in group.attrs}
            if "posterior" in old.children and notes <= {_RUN, HOLDS_VALUES}:
                is_same_run = not run or old.attrs.get(_RUN, run) == run
                is_same = is_same_run if draws is None else old.equals(draws)
                return None if is_same else "the other draws that it holds"
    except (OSError, ValueError):
        pass
    return "its content, which is not draws that bayeslab saved"
