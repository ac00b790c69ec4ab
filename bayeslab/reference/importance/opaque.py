"""Any log density whose structure is unknown, as a target for the integrator."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from scipy import special

from bayeslab.common.arrays import Bools, Floats, Values
from bayeslab.common.errors import ImproperError, UnsolvableError, listing
from bayeslab.common.quantities import Quantity
from bayeslab.reference.importance.sample import Conditional
from bayeslab.reference.tails import LOG_DISTANCES, least_orders, never_falls

_MOST_COORDINATES = 250
_MOST_STATES = 512


class OpaqueDensity(Protocol):
    """A model as functions of positions, of shape (batch, size), which may hold whole numbers."""

    @property
    def quantities(self) -> Sequence[Quantity]: ...

    @property
    def initial(self) -> Floats:
        """The model's own starting position."""

    @property
    def owners(self) -> Sequence[str]:
        """The parameter that each coordinate belongs to."""

    @property
    def is_discrete(self) -> Bools: ...

    @property
    def is_linear(self) -> Bools:
        """Whether a value grows in proportion to each coordinate."""

    @property
    def reach(self) -> Floats:
        """How far from 0 each log or logit can go in floating point; infinite for the others."""

    @property
    def bounds(self) -> Mapping[str, tuple[float, float]]:
        """The least and the greatest value of each parameter, where they are known."""

    @property
    def has_mixture(self) -> bool: ...

    @property
    def has_log_gaps(self) -> bool:
        """Whether some values are ordered, with the logs of their gaps as coordinates."""

    @property
    def is_normalised(self) -> bool:
        """Whether the priors are known to integrate to 1, so that the integral is an evidence."""

    @property
    def work(self) -> int:
        """Roughly how many numbers one position takes to evaluate."""

    def parents(self, name: str) -> Sequence[str]:
        """Return the parameters that a derived quantity is a function of."""

    def logp(self, positions: Floats) -> Floats:
        """Return the log density, with the Jacobian; -inf where it is not a finite number."""

    def constrain(self, positions: Floats) -> tuple[Values, Floats]:
        """Return the values of all quantities, and the log Jacobian."""

    def unconstrain(self, values: Values) -> Floats:
        """Return the positions of values of all parameters, with NaN for what is out of range."""

    def prior_positions(self, rng: np.random.Generator) -> Floats:
        """Return positions that are spread roughly as the prior is."""

    def data_positions(self) -> Floats:
        """Return positions at which the parameters equal typical values of the data."""


@dataclass(frozen=True)
class OpaqueTarget:
    """The points are the continuous coordinates, and the discrete ones are summed.

    A prior may be flat, or cut by a constraint, so that its draws do not follow its density.
    Independent Cauchy distributions as wide as those draws stand in for it.
    """

    density: OpaqueDensity
    states: Floats
    """Every value of the discrete coordinates: shape (states, discrete)."""
    centre: Floats
    scale: Floats

    @classmethod
    def of(cls, density: OpaqueDensity, rng: np.random.Generator) -> "OpaqueTarget":
        is_free = ~density.is_discrete
        if is_free.sum() > _MOST_COORDINATES:
            raise UnsolvableError(f"it has more than {_MOST_COORDINATES} continuous values")
        states, drawn = _all_states(density), density.prior_positions(rng)
        drawn = np.where(np.isfinite(drawn), drawn, density.initial)[:, is_free]
        # With nothing continuous, the integrator still needs one coordinate.
        drawn = drawn if is_free.any() else np.zeros((1, 1))
        low, centre, high = np.quantile(drawn, [0.25, 0.5, 0.75], axis=0)
        return cls(density, states, centre, np.where(high > low, (high - low) / 2, 1))

    @property
    def dim(self) -> int:
        return len(self.centre)

    @property
    def work(self) -> int:
        return self.density.work * len(self.states)

    @property
    def entries(self) -> int:
        return sum(quantity.entries for quantity in self.density.quantities)

    @cached_property
    def _free(self) -> Bools:
        return ~self.density.is_discrete

    def _positions(self, points: Floats, states: Floats) -> Floats:
        positions = np.empty((len(points), len(self._free)))
        positions[:, self._free], positions[:, ~self._free] = points[:, : self._free.sum()], states
        return positions

    def _by_state(self, points: Floats) -> Floats:
        """Return the log density at each point under each state: shape (batch, states)."""
        logps = np.column_stack(
            [self.density.logp(self._positions(points, s)) for s in self.states]
        )
        return logps if self._free.any() else logps - (points**2 + np.log(2 * np.pi)) / 2

    def logdensity(self, points: Floats) -> Floats:
        return np.asarray(np.logaddexp.reduce(self._by_state(points), axis=1))

    def prior_points(self, size: int, rng: np.random.Generator) -> Floats:
        return self.centre + self.scale * rng.standard_cauchy((size, self.dim))

    def log_prior(self, points: Floats) -> Floats:
        squares = np.square((points - self.centre) / self.scale)
        return np.asarray(-(np.log1p(squares) + np.log(np.pi * self.scale)).sum(1))

    def hints(self) -> Floats:
        if not self._free.any():
            return self.centre[None]
        hints = np.vstack([self.density.initial, self.density.data_positions()])
        return np.where(np.isfinite(hints), hints, self.density.initial)[:, self._free]

    def is_near_overflow(self, points: Floats) -> Bools:
        return np.asarray(
            (np.abs(self._positions(points, self.states[0])) > self.density.reach).any(1)
        )

    def condition(
        self, points: Floats, uniforms: Floats, draws: int, rng: np.random.Generator
    ) -> Conditional:
        logps = self._by_state(points)
        shares = np.nan_to_num(special.softmax(logps, axis=1))
        picks = (shares.cumsum(1)[:, :-1] < uniforms[:, None]).sum(1)
        values, _ = self.density.constrain(self._positions(points, self.states[picks]))
        owners, chances = np.array(self.density.owners)[~self._free], {}
        for q in (each for each in self.density.quantities if each.states):
            is_at = self.states[:, owners == q.name, None] == _numbers(q)
            chances[q.name] = shares @ is_at.reshape(len(is_at), -1)
            values[q.name] = np.nan_to_num(values[q.name]).astype(np.intp)
        drawn = {name: value[:, None] for name, value in values.items()}
        return Conditional(np.logaddexp.reduce(logps, axis=1), drawn, chances=chances)

    def tail_orders(self, point: Floats, sds: Floats) -> dict[str, Floats]:
        """Return the order from which each entry's moments are infinite, by rays along the axes.

        A ray on which the mass does not fall shows that the posterior is improper.
        """
        density, state = self.density, self.states[self._by_state(point[None]).argmax()]
        is_linear = density.is_linear[self._free]
        axes = np.flatnonzero(is_linear | np.isfinite(density.reach[self._free]))
        if not len(axes):
            return {q.name: np.full(q.entries, np.inf) for q in density.quantities}
        rays, distances = np.tile(axes, 2), LOG_DISTANCES[:, None]
        lengths = np.where(is_linear[rays], sds[rays] * np.exp(distances), distances)
        steps = (lengths * np.repeat([1, -1], len(axes)))[..., None] * np.eye(self.dim)[rays]
        positions = self._positions((point + steps).reshape(-1, self.dim), state)
        log_mass = density.logp(positions).reshape(3, -1) + distances * is_linear[rays]
        is_level = never_falls(log_mass)
        if is_level.any():
            names = dict.fromkeys(np.array(density.owners)[self._free][rays[is_level]].tolist())
            raise ImproperError(
                f"the posterior is improper: its mass never thins out along {listing(names)}. "
                "Use a proper prior."
            )
        log_mass = np.where(np.isfinite(log_mass).all(0), log_mass, np.nan)
        return {
            name: least_orders(log_mass, np.log(np.abs(value)).reshape(len(value), -1))
            for name, value in density.constrain(positions)[0].items()
        }


def _numbers(quantity: Quantity) -> range:
    return range(quantity.least, quantity.least + len(quantity.states or ()))


def _all_states(density: OpaqueDensity) -> Floats:
    quantities = {quantity.name: quantity for quantity in density.quantities}
    cells = [quantities[name] for name in np.array(density.owners)[density.is_discrete]]
    if not 0 < math.prod(len(_numbers(cell)) for cell in cells) <= _MOST_STATES:
        names = listing(dict.fromkeys(cell.name for cell in cells))
        raise UnsolvableError(
            f"its discrete parameters ({names}) have more than {_MOST_STATES} joint values. "
            "Sum them out, as pm.Mixture does"
        )
    return np.array([*itertools.product(*map(_numbers, cells))], dtype=float)
