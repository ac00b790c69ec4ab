"""Draws under the names and coordinates that their source gave them."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from bayeslab.common.arrays import Array, Bools, Ints
from bayeslab.common.errors import DataError

type Role = Literal["number", "state", "derived"]
type Conversion = Callable[[Any], Any]
"""Takes an object with draws, or the path of a table, and returns it in the model's terms."""
type Roles = Callable[[str], Role | None]
"""What a variable or column of this name holds. `None` is for an extra, which is not read."""

LOG_WEIGHT = ".log_weight"
WEIGHT = ".weight"

_BRACKETS = re.compile(r"([^\[]+?)\s*\[(.*)\]", re.DOTALL)
_STAN_DOTS = re.compile(r"(.+?)\.(\d+(?:\.\d+)*)\.?")


@dataclass(frozen=True)
class Axis:
    name: str | None
    coords: tuple[str, ...]
    counted: bool = False
    """Whether the coordinates are positions, even if they look like the model's labels."""


@dataclass(frozen=True)
class Variable:
    name: str
    axes: tuple[Axis, ...]
    index: Ints
    """The position on each axis of each cell: (cell, axis)."""
    values: Array
    """Of shape (chain, draw, cell)."""

    @property
    def keys(self) -> list[str]:
        """What stands between the brackets of each cell's label."""
        return [
            ", ".join(axis.coords[at] for axis, at in zip(self.axes, cell, strict=True))
            for cell in self.index.tolist()
        ]

    @property
    def columns(self) -> dict[str, Array]:
        """The draws (chain, draw) of each cell, by label."""
        labels = [f"{self.name}[{key}]" for key in self.keys] if self.axes else [self.name]
        return dict(zip(labels, np.moveaxis(self.values, 2, 0), strict=True))


@dataclass(frozen=True)
class Run:
    """The chains of one file or object."""

    origin: str
    dialect: Literal["arrays", "table"]
    variables: Sequence[Variable]
    names: Sequence[str]
    """Of everything in the source, extras included."""
    diverging: Bools | None = None
    resampled: bool = False
    rows: Ints | None = None
    """In a table, the row of each (chain, draw)."""
    count_from: int | None = None
    """The number of a first state, where the source or the user tells it."""
    renumbers: bool = False
    """Whether that holds for a Bernoulli or a DiscreteUniform too, in place of its own values."""
    holds_values: bool = False
    """Whether states that are whole numbers come as themselves, and not as their positions."""
    fitted_params: str | None = None
    """For Stan's generated quantities, the name of the file whose draws they were made from."""

    @property
    def is_approximate(self) -> bool:
        """Whether the draws come with their density under an approximation of Stan's."""
        return not {"lp_approx__", "log_g__", "log_q__"}.isdisjoint(self.names)


def split_label(label: str) -> tuple[str, str | None]:
    """Return the name and the key of `p[a, x]`, or of Stan's `p.1.2`."""
    label = label.strip()
    if match := _BRACKETS.fullmatch(label):
        return match[1], match[2]
    if match := _STAN_DOTS.fullmatch(label):
        return match[1], match[2].replace(".", ",")
    return label, None


def gather(origin: str, columns: Mapping[str, Array]) -> list[Variable]:
    """Columns of shape (chain, draw), keyed by label, as variables."""
    by_name: dict[str, list[str]] = {}
    for label in columns:
        by_name.setdefault(split_label(label)[0], []).append(label)
    variables = []
    for name, labels in by_name.items():
        keys = [split_label(label)[1] for label in labels]
        cells = [[] if key is None else [part.strip() for part in key.split(",")] for key in keys]
        if len(set(map(len, cells))) > 1:
            cells = [[key or ""] for key in keys]  # Some state has a comma in it.
        if len(set(map(tuple, cells))) < len(cells):
            raise DataError(f"{origin} has two columns for the same entry of {name}. Keep one.")
        counted = "[" not in labels[0]
        axes, index = [], np.empty((len(cells), len(cells[0])), dtype=int)
        for number, parts in enumerate(zip(*cells, strict=True)):
            positions = {part: at for at, part in enumerate(dict.fromkeys(parts))}
            axes.append(Axis(None, tuple(positions), counted))
            index[:, number] = [positions[part] for part in parts]
        values = np.stack([columns[label] for label in labels], axis=-1)
        variables.append(Variable(name, tuple(axes), index, values))
    return variables


def require_equal_lengths(origin: str, lengths: Sequence[int]) -> None:
    if not len(lengths) or max(lengths) == 0:
        raise DataError(f"There are no draws in {origin}.")
    if min(lengths) != max(lengths):
        raise DataError(
            f"The chains in {origin} differ in length, from {min(lengths):,} to {max(lengths):,} "
            "draws. Cut them to one length, or see whether a run was interrupted."
        )
