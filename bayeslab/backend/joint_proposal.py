"""Proposals that change several discrete cells at once, since the states of some may be tied."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayeslab.common.arrays import Bools, Floats, Ints, Values
from bayeslab.common.quantities import as_numbers
from bayeslab.model.roles import ParameterCells

_MOST_UNORDERED = 16


@dataclass(frozen=True)
class JointProposal:
    """States are one vector over the cells of all the parameters."""

    categorical: Sequence[ParameterCells]
    """Parents first."""
    counts: Ints
    """The number of states of each cell."""
    typical: Values

    def propose(self, states: Ints, rng: np.random.Generator) -> tuple[Ints, float]:
        """Return new states, and the log of the Hastings ratio.

        A few cells change at random, for ties that the data makes. Each other cell whose prior
        changes with them is drawn from its new prior, for ties that the priors make.
        """
        number = rng.geometric(0.5) + (not self._children)
        chosen = rng.permutation(len(states)) < number
        offsets = rng.integers(1, np.maximum(self.counts, 2))
        new, log_ratio = (states + chosen * offsets) % self.counts, 0.0
        for cells, places in self._children:
            before, after = self._shares(cells, states), self._shares(cells, new)
            for cell in np.flatnonzero((before != after).any(-1) & ~chosen[places]):
                place = places[cell]
                new[place] = np.argmax(np.log(after[cell]) + rng.gumbel(size=self.counts[place]))
                log_ratio += np.log(before[cell, states[place]] / after[cell, new[place]])
        return new, log_ratio

    def allowed(self, states: Ints, held: int) -> Ints:
        """Return the states with each impossible one made the likeliest, except in cell `held`."""
        states = states.copy()
        for cells, places in self._children:
            shares = self._shares(cells, states)
            stays = (shares[np.arange(cells.size), states[places]] > 0) | (places == held)
            states[places] = np.where(stays, states[places], shares.argmax(-1))
        return states

    @cached_property
    def are_ordered(self) -> Bools:
        """Whether each cell is a long range of numbers, such as the day of a change."""
        states = (cells.scope.states[cells.parameter.first.name] for cells in self.categorical)
        flags = [len(each) > _MOST_UNORDERED and as_numbers(each) is not None for each in states]
        return np.repeat(flags, [cells.size for cells in self.categorical])

    @cached_property
    def places(self) -> list[Ints]:
        """Where the cells of each parameter stand."""
        ends = np.cumsum([cells.size for cells in self.categorical])
        return np.split(np.arange(ends[-1]), ends[:-1])

    @cached_property
    def _children(self) -> list[tuple[ParameterCells, Ints]]:
        """The parameters whose prior depends on a discrete one, with their places."""
        return [
            (cells, places)
            for cells, places in zip(self.categorical, self.places, strict=True)
            if any(cells.scope.variables[n].discrete for n in cells.parameter.prior.parameters)
        ]

    def _shares(self, child: ParameterCells, states: Ints) -> Floats:
        """Return its prior at typical values of the continuous parameters: (cells, states)."""
        given = {
            cells.parameter.first.name: states[places].reshape(1, *cells.shape())
            for cells, places in zip(self.categorical, self.places, strict=True)
        }
        return np.asarray(child.prior(self.typical | given)["p"][0], dtype=float)
