"""Sampled values of a model's quantities, chain by chain."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import softmax

from bayeslab.agreement.reference import Reference
from bayeslab.agreement.rounding import unrounded
from bayeslab.common.arrays import Array, Bools, Floats, Ints, Values
from bayeslab.common.errors import BayeslabError
from bayeslab.common.netcdf import HOLDS_VALUES
from bayeslab.common.quantities import Quantity, are_integers

if TYPE_CHECKING:
    from xarray import DataTree


@dataclass(frozen=True, eq=False)
class Draws:
    """Chains of equal length. How they were rounded is read from the values themselves."""

    values: Values
    """Arrays of shape (chain, draw, *quantity.shape), or (chain, draw, k) if named in `cells`."""
    cells: Mapping[str, Ints] = field(default_factory=dict)
    """For a quantity of which only k cells have draws, their flat positions."""
    divergences: int | None = None
    """Counted from `diverging` where that is given."""
    diverging: Bools | None = None
    notes: tuple[str, ...] = ()
    """How the names and coordinates of foreign draws were matched."""
    spot_check: bool = False
    """Whether what has no draws was left out on purpose, so that the rest may still agree."""
    resampled: bool = False
    """Whether the draws are particles, whose copies may lie anywhere in a chain."""
    approximate: bool = False
    """Whether they come from an approximation, such as ADVI, and not from Markov chains."""
    evaluations: int = 0
    """How often our own sampler evaluated the density for this run, where that is counted."""
    log_weights: Floats | None = None
    """Of shape (chain, draw), up to one constant for all chains."""
    particle_weights: Floats | None = None
    """Where weights or scattered copies have become runs of copies, the share of each particle."""
    files: tuple[Path, ...] = ()
    """What they were read from, if all of them and their weights came from files."""

    def __post_init__(self) -> None:
        if self.diverging is not None:
            object.__setattr__(self, "divergences", int(self.diverging.sum()))

    @property
    def shape(self) -> tuple[int, int]:
        """The number of chains, and of draws in each."""
        for value in self.values.values():
            return value.shape[0], value.shape[1]
        return 0, 0

    @cached_property
    def weights(self) -> Floats | None:
        """Of shape (chain, draw). They sum to one."""
        return None if self.log_weights is None else softmax(self.log_weights)

    def flat(self, name: str) -> Array:
        """Return the draws of a quantity as (chain, draw, cell)."""
        return self.values[name].reshape(*self.shape, -1)

    def cells_of(self, name: str) -> Ints:
        """Return the flat positions of the cells that have draws, in the order of `flat`."""
        if name in self.cells:
            return np.asarray(self.cells[name])
        return np.arange(self.flat(name).shape[-1] if name in self.values else 0)

    def take(self, index: list[int] | tuple[Ints, ...]) -> "Draws":
        """Return the draws at this index of the axes (chain, draw)."""
        return replace(
            self,
            values={name: value[index] for name, value in self.values.items()},
            diverging=None if self.diverging is None else self.diverging[index],
            log_weights=None if self.log_weights is None else self.log_weights[index],
        )


def concatenate(parts: Sequence[Draws], axis: int) -> Draws:
    """Return draws of the same cells as more chains (axis 0), or as longer ones (axis 1)."""
    flags = [part.diverging for part in parts if part.diverging is not None]
    counts = [part.divergences for part in parts if part.divergences is not None]
    return replace(
        parts[0],
        values={
            name: np.concatenate([part.values[name] for part in parts], axis)
            for name in parts[0].values
        },
        diverging=np.concatenate(flags, axis) if len(flags) == len(parts) else None,
        divergences=sum(counts) if len(counts) == len(parts) else None,
    )


def with_derived(reference: Reference, draws: Draws) -> Draws:
    """Return the draws with the derived quantities that they determine and lack."""
    wanted = [q for q in reference.quantities if q.derived and q.name not in draws.values]
    if not wanted:
        return draws
    parameters = {}
    rng = np.random.default_rng(0)
    for quantity in reference.quantities:
        if quantity.derived or quantity.name not in draws.values or quantity.name in draws.cells:
            continue
        value = draws.values[quantity.name].reshape(-1, *quantity.shape)
        if quantity.states is None:
            parameters[quantity.name] = unrounded(value.astype(float, copy=False), rng)
        elif np.isin(value, np.arange(len(quantity.states))).all():
            parameters[quantity.name] = value.astype(int)
    with np.errstate(all="ignore"):
        derived = reference.derive(parameters) if parameters else {}
    added = {
        q.name: np.reshape(derived[q.name], (*draws.shape, *q.shape))
        for q in wanted
        if q.name in derived
    }
    return replace(draws, values=draws.values | added)


def distinct_chains(draws: Draws) -> Draws:
    """Return the draws without the chains that copy an earlier one, as under a reused seed."""
    arrays = draws.values.values()
    kept: list[int] = []
    for chain in range(draws.shape[0]):
        # Constant chains are alike with no shared seed, and may be right.
        moves = any((value[chain] != value[chain, 0]).any() for value in arrays)
        copies = (all(np.array_equal(value[chain], value[k]) for value in arrays) for k in kept)
        if not (moves and any(copies)):
            kept.append(chain)
    return draws if len(kept) == draws.shape[0] else draws.take(kept)


def to_datatree(draws: Draws, quantities: Sequence[Quantity]) -> "DataTree":
    """Return the draws as ArviZ holds them.

    A quantity of which only some cells have draws gets one dimension, `<name>_entry`, whose
    coordinates name those cells: `spam, offer`.
    """
    import xarray as xr

    if taken := sorted(draws.values.keys() & {"chain", "draw"}):
        raise BayeslabError(f"ArviZ keeps '{taken[0]}' for an axis. Rename it in the spec.")
    coords: dict[str, list[Any]] = {
        dim: list(range(size)) for dim, size in zip(("chain", "draw"), draws.shape, strict=True)
    }
    sample_coords = dict(coords)
    variables = {}
    for quantity in quantities:
        if quantity.name not in draws.values or quantity.value_of:
            continue
        values = draws.values[quantity.name]
        axes = list(zip(quantity.dims, quantity.coords, strict=True))
        if quantity.name in draws.cells:
            keys = cell_keys(quantity)
            axes = [
                (f"{quantity.name}_entry", tuple(keys[at] for at in draws.cells[quantity.name]))
            ]
        dims = ["chain", "draw"]
        for dim, states in axes:
            # xarray keeps dimensions and variables in one namespace, and repeats no dimension.
            while dim in dims or dim in draws.values or coords.get(dim, [*states]) != [*states]:
                dim += "_"
            dims.append(dim)
            coords[dim] = [*states]
        variables[quantity.name] = (dims, _numbers(values, quantity))
    groups = {"posterior": xr.Dataset(variables, coords, {HOLDS_VALUES: 1})}
    stats = {"diverging": draws.diverging, "log_weight": draws.log_weights}
    if known := {name: (("chain", "draw"), x) for name, x in stats.items() if x is not None}:
        groups["sample_stats"] = xr.Dataset(known, sample_coords)
    return xr.DataTree.from_dict(groups)


def _numbers(values: Array, quantity: Quantity) -> Array:
    """Return draws with each position replaced by its state, if the states are whole numbers."""
    if quantity.is_numbered:
        return values + quantity.least
    if quantity.states is None or not are_integers(quantity.states):
        return values
    numbers = np.array([*map(int, quantity.states)])[np.nan_to_num(values).astype(int)]
    return np.where(np.isnan(values), values, numbers)


def cell_keys(quantity: Quantity) -> list[str]:
    """Return what stands between the brackets of each cell's label, such as `spam, offer`."""
    return [", ".join(states) for states in itertools.product(*quantity.coords)]
