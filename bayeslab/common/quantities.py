"""The names, axes and labels of what a model infers."""

import itertools
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayeslab.common.arrays import Bools, Floats
from bayeslab.common.errors import DataError, suggestion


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
    value_of: str | None = None
    """The integer parameter whose value this is, and under whose name its entries go."""
    is_numbered: bool = False
    """Whether the prior gives the states their numbers, as a Bernoulli or DiscreteUniform does."""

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

    @property
    def title(self) -> str:
        """The name that users know it by."""
        return self.value_of or self.name

    @cached_property
    def positions(self) -> Mapping[str, int]:
        """The position of each entry, by its label as it is and in its `tight` form."""
        exact = {label: position for position, label in enumerate(self.labels)}
        return {tight(label): position for label, position in exact.items()} | exact

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """ArviZ's label for each entry, such as `p_island[Adelie, Dream]`."""
        if not self.entry_coords:
            return (self.title,)
        cells = itertools.product(*self.entry_coords)
        return tuple(f"{self.title}[{', '.join(cell)}]" for cell in cells)


def value_name(parameter: str) -> str:
    """Return the name of the quantity that is an integer parameter's value. No spec can take it."""
    return f"`{parameter}`"


def are_integers(states: Iterable[str]) -> bool:
    """Return whether every state is written as a whole number."""
    return all(re.fullmatch(r"0|-?[1-9]\d{0,14}", state) for state in states)


def as_numbers(states: Iterable[str]) -> Floats | None:
    """Return the number that each state spells, shape (states,), or None if any spells none."""
    try:
        return np.fromiter(map(float, states), float)
    except ValueError:
        return None


def tight(label: str) -> str:
    """A label without the spaces around its brackets and commas, which people vary."""
    return re.sub(r"\s*([\[\],])\s*", r"\1", label.strip())


class UnknownLabelError(DataError, KeyError):
    """No quantity or entry has this name."""

    __str__ = BaseException.__str__


def locate(quantities: Iterable[Quantity], key: str) -> tuple[Quantity, int | None]:
    """Return the quantity that a name or a label means, and for a label its entry's position.

    The name of an integer parameter means its value.
    """
    every = list(quantities)
    name = key.strip()
    for quantity in every:
        if name == quantity.title:
            return quantity, None
    for quantity in (quantity for quantity in every if name.startswith(quantity.title)):
        position = quantity.positions.get(key, quantity.positions.get(tight(key)))
        if position is not None:
            return quantity, position
    options = dict.fromkeys(word for q in every for word in (q.title, *q.labels))
    raise UnknownLabelError(f"the model has no '{key}'. {suggestion(key, options)}")


def select(quantities: Sequence[Quantity], only: Iterable[str] | None) -> dict[str, Bools]:
    """Return, for each quantity, which of its entries `only` names. `None` names them all."""
    chosen = {q.name: np.full(q.entries, only is None) for q in quantities}
    for key in [only] if isinstance(only, str) else only or ():
        quantity, position = locate(quantities, key)
        chosen[quantity.name][slice(None) if position is None else position] = True
        if position is None:
            # An integer parameter's name takes in its states as well as its value.
            chosen[quantity.title][:] = True
    return chosen
