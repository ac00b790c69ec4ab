"""The names, axes and labels of what a model infers."""

import itertools
import math
import re
from dataclasses import dataclass
from functools import cached_property


@dataclass(frozen=True)
class Quantity:
    """A parameter or a derived quantity: an array whose axes have labelled states.

    Results have one *entry* for each cell of the array, in C order. A discrete parameter has
    `states` as well, and an entry for each state of each cell.
    """

    name: str
    dims: tuple[str, ...] = ()
    coords: tuple[tuple[str, ...], ...] = ()
    states: tuple[str, ...] | None = None
    derived: bool = False
    least: int = 0
    """What PyMC calls the first state: 0, unless the prior is a DiscreteUniform."""

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one value."""
        return tuple(len(axis) for axis in self.coords)

    @property
    def entry_coords(self) -> tuple[tuple[str, ...], ...]:
        return self.coords if self.states is None else (*self.coords, self.states)

    @property
    def entries(self) -> int:
        return math.prod(len(axis) for axis in self.entry_coords)

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """ArviZ's label for each entry, such as `p_island[Adelie, Dream]`."""
        if not self.entry_coords:
            return (self.name,)
        cells = itertools.product(*self.entry_coords)
        return tuple(f"{self.name}[{', '.join(cell)}]" for cell in cells)


def tight(label: str) -> str:
    """A label without the spaces around its brackets and commas, which people vary."""
    return re.sub(r"\s*([\[\],])\s*", r"\1", label.strip())
