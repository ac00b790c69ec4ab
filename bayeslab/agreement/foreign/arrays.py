"""Draws in arrays: a mapping, an xarray object, or ArviZ's netCDF or zarr."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from bayeslab.agreement.diagnostics import FEWEST_DRAWS
from bayeslab.agreement.foreign.run import (
    WEIGHT,
    Axis,
    Conversion,
    Roles,
    Run,
    Variable,
    gather,
    split_label,
)
from bayeslab.agreement.foreign.weights import names_weights
from bayeslab.common.arrays import Array
from bayeslab.common.errors import DataError
from bayeslab.common.netcdf import HOLDS_VALUES

_SAMPLE_DIMS = ("chain", "draw")
_MANY_CHAINS = 32
_CELLS = 8
_STANDARD_ERRORS = 6


def read_stored(path: Path, roles: Roles, convert: Conversion) -> Run:
    """Return the run in a netCDF file, or in a folder that is a zarr store."""
    import xarray as xr

    kind = "zarr" if path.is_dir() else "netCDF"
    options: dict[str, Any] = {"engine": "zarr", "consolidated": False} if path.is_dir() else {}
    try:
        with xr.open_datatree(path, **options) as tree:
            return read_xarray(convert(tree), roles, str(path))
    except DataError:
        raise
    except (OSError, ValueError, KeyError, RuntimeError) as error:
        raise DataError(
            f"Cannot read {path} as {kind}. See whether it was cut short, and save it again."
        ) from error


def read_xarray(source: Any, roles: Roles, origin: str) -> Run:
    """Return the run in a DataTree, with or without a `posterior` group, or in a Dataset."""
    posterior = getattr(source, "posterior", source)
    variables = posterior.data_vars
    if not variables:
        raise DataError(f"There is no `posterior` group with draws in {origin}.")
    stats = getattr(getattr(source, "sample_stats", None), "data_vars", {})
    # Among a sampler's statistics, `weight` can be nothing else.
    weights = {
        WEIGHT if name in ("weight", "weights") else name: stats[name]
        for name in stats
        if names_weights(name)
    }
    run = read_mapping({**weights, **variables}, roles, origin)
    diverging = None
    if "diverging" in stats and set(stats["diverging"].dims) == set(_SAMPLE_DIMS):
        diverging = stats["diverging"].transpose(*_SAMPLE_DIMS).to_numpy() == 1
    # Only SMC estimates the evidence as it goes.
    resampled = "log_marginal_likelihood" in stats
    holds_values = HOLDS_VALUES in posterior.attrs
    return replace(run, diverging=diverging, resampled=resampled, holds_values=holds_values)


def read_mapping(source: Mapping[Any, Any], roles: Roles, origin: str) -> Run:
    """Return the run in arrays of shape (chain, draw, ...), keyed by name or by label."""
    variables, columns = [], {}
    for key, value in source.items():
        name = str(key)
        if roles(name) is None:
            continue
        if hasattr(value, "dims"):
            values, axes = _labelled(origin, name, value)
        else:
            values = _unlabelled(origin, name, value)
            axes = [Axis(None, tuple(map(str, range(n))), counted=True) for n in values.shape[2:]]
        if split_label(name)[1] is None:
            index = np.argwhere(np.ones(values.shape[2:], dtype=bool))
            by_cell = values.reshape(*values.shape[:2], len(index))
            variables.append(Variable(name, tuple(axes), index, by_cell))
        elif values.ndim == 2:
            columns[name] = values
        else:
            raise DataError(
                f"In {origin}, {name} has shape {values.shape}; expected (chain, draw)."
            )
    shapes = {variable.name: variable.values.shape[:2] for variable in variables}
    shapes |= {label: column.shape for label, column in columns.items()}
    if len(examples := {shape: name for name, shape in shapes.items()}) > 1:
        found = ", ".join(f"{name} has {shape}" for shape, name in examples.items())
        raise DataError(f"In {origin}, the numbers of (chains, draws) differ: {found}.")
    variables += gather(origin, columns)
    return Run(origin, "arrays", variables, [*map(str, source)], count_from=0, holds_values=True)


def _labelled(origin: str, name: str, array: Any) -> tuple[Array, list[Axis]]:
    if "sample" in array.dims and set(_SAMPLE_DIMS) <= set(array.coords):
        array = array.unstack("sample")
    if "draw" not in array.dims:
        raise DataError(
            f"In {origin}, {name} has dimensions {array.dims}; expected chain and draw."
        )
    if "chain" not in array.dims:
        array = array.expand_dims("chain")
    array = array.transpose(*_SAMPLE_DIMS, ...)
    axes = [
        Axis(str(dim), tuple(map(_text, array[dim].to_numpy())), counted=dim not in array.coords)
        for dim in array.dims[2:]
    ]
    return array.to_numpy(), axes


def _unlabelled(origin: str, name: str, value: Any) -> Array:
    try:
        values = np.asarray(value)
    except ValueError:
        raise DataError(f"In {origin}, the chains of {name} differ in length.") from None
    if values.ndim < 2:
        raise DataError(
            f"In {origin}, {name} has shape {values.shape}; expected (chain, draw, ...). "
            "For a single chain, add an axis: draws[None]."
        )
    return values


def _text(coord: Any) -> str:
    if isinstance(coord, np.datetime64):
        return str(np.datetime_as_string(coord, unit="auto"))
    return coord.decode(errors="replace") if isinstance(coord, bytes) else str(coord)


def require_chains_first(arrays: Iterable[Array], origin: str) -> None:
    """Refuse arrays (chain, draw, ...) whose many "chains" are the steps of a few."""
    for values in arrays:
        chains, length = values.shape[:2]
        if chains > _MANY_CHAINS and (length < 2 * FEWEST_DRAWS or _follow_each_other(values)):
            raise DataError(
                f"In {origin}, there are {chains:,} chains of {length:,} draws, which look like "
                f"{length:,} chains of {chains:,}. Arrays have the shape (chain, draw, ...): for "
                "emcee's (step, walker, ...) and the like, give draws.swapaxes(0, 1)."
            )


def _follow_each_other(values: Array) -> bool:
    """Return whether each chain moves with the one before, as independent chains never do."""
    cells = values.reshape(*values.shape[:2], -1)[..., :_CELLS]
    moves = 1.0 * (cells[:, 1:] > cells[:, :-1]) - (cells[:, 1:] < cells[:, :-1])
    moves -= moves.mean(axis=0)
    alike = (moves[1:] * moves[:-1]).mean(axis=(1, 2))
    return bool(alike.mean() > _STANDARD_ERRORS * alike.std() / np.sqrt(len(alike)))
