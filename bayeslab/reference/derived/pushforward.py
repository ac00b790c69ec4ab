"""The distribution of a formula in one or two independent continuous inputs, by quadrature.

Each line along the last input gets knots where the formula jumps or bends, so no window is too
narrow to be seen. An adaptive rule then integrates the lines across the first input.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from bayeslab.common.arrays import Bools, Floats, Ints
from bayeslab.distributions.base import Cost, Distribution, existing
from bayeslab.reference.derived.adaptive import (
    Integrand,
    Knots,
    even_knots,
    integrals,
    merged,
    zeros,
)
from bayeslab.reference.derived.formula import Formula, switches
from bayeslab.reference.tails import has_moment
from bayeslab.spec.expression import Expr

_TOLERANCE = 1e-8
_RIM_SHARE = 1e-4
_LATTICE, _LATTICE_STEP = 10_946, 6_765
"""Neighbouring Fibonacci numbers, which spread points evenly over a square."""
_LATTICE_MISS = 0.01
_SEARCHED_ALONE, _SEARCHED, _PIECES = 2_048, 48, 8
_LEVELS_AT_ONCE = 32
_HUGE = 1e300
"""What stands for infinity while quantiles are interpolated."""

type Lines = Callable[[Expr], Integrand]
"""Returns any part of the formula as a function along some lines."""


@dataclass(frozen=True)
class Pushforward(Distribution):
    """One entry."""

    formula: Formula
    order: float
    """The order from which its moments are infinite."""

    def __post_init__(self) -> None:
        pass

    @property
    def shape(self) -> tuple[int, ...]:
        return (1,)

    @property
    def cdf_cost(self) -> Cost:
        return "absent"

    def take(self, entries: Ints) -> "Pushforward":
        return self

    def _on_lattice(self, widening: float) -> Floats:
        """Return the values at evenly spread draws, with their scores widened, in rising order."""
        formula, ranks = self.formula, np.arange(_LATTICE)
        shares = (np.array([ranks, ranks * _LATTICE_STEP % _LATTICE]) + 0.5) / _LATTICE
        states = np.searchsorted(formula.chances.cumsum()[:-1], ranks * np.sqrt(2) % 1)
        scores = list(widening * special.ndtri(shares[: len(formula.inputs)]))
        return np.sort(formula.at(formula.expression, states, scores))

    @cached_property
    def _draws(self) -> Floats:
        return self._on_lattice(1)

    @property
    @np.errstate(all="ignore")
    def is_confirmed(self) -> bool:
        """Whether evenly spread draws, which use no knots, bear out the mean."""
        mean, sd = self.mean().item(), self.std().item()
        if not np.isfinite(mean) or not np.isfinite(sd):
            return True
        allowed = 5 * np.maximum(sd, self._draws.std()) / np.sqrt(_LATTICE) + 1e-12 * abs(mean)
        return bool(abs(self._draws.mean() - mean) <= allowed)

    @cached_property
    def _inner(self) -> int:
        """The input that lines run along: the one that moves the formula more."""
        if len(self.formula.inputs) == 1:
            return 0
        scores = [each.ravel() for each in np.mgrid[-2:2:9j, -2:2:9j]]
        values = self.formula.at(self.formula.expression, np.zeros(81, np.intp), scores)
        values = np.clip(np.nan_to_num(values), -1e100, 1e100).reshape(9, 9)
        return int(values.std(1).mean() >= values.std(0).mean())

    def _lines(self, axis: int, states: Ints, others: Floats) -> Lines:
        """Return the lines along an input, at given states and scores of the other input."""

        def at(expr: Expr, lines: Ints, z: Floats) -> Floats:
            scores = [z if each == axis else others[lines] for each in range(len(inputs))]
            return self.formula.at(expr, states[lines], scores)

        inputs = self.formula.inputs
        return lambda expr: lambda lines, z: at(expr, lines, z)

    def _knots(self, axis: int, lines: Lines, count: int, pieces: int) -> tuple[Knots, list[Knots]]:
        """Return knots to search for zeros between, and those at the zeros of the switches."""
        searched, found = even_knots(count, self.formula.inputs[axis].ends, pieces), []
        for switch in switches(self.formula.expression):
            found.append(zeros(lines(switch), searched))
            searched = merged(searched, found[-1])
        return searched, found

    def _across(
        self, along: Callable[[Ints, Lines, int], Floats], count: int
    ) -> tuple[Floats, Bools]:
        """Return `count` expectations, shape (outputs, count), from those along the lines."""
        chances, inputs = self.formula.chances, self.formula.inputs
        which, states = np.divmod(np.arange(count * len(chances)), len(chances))
        if len(inputs) == 1:
            totals = along(which, self._lines(0, states, np.zeros(0)), _SEARCHED_ALONE)
            converged = np.isfinite(totals).all(1)
        else:

            def across(lines: Ints, z: Floats) -> Floats:
                inner = self._lines(self._inner, states[lines], z)
                return along(which[lines], inner, _SEARCHED) * _density(z)

            outer = 1 - self._inner
            middle = self._lines(outer, states, np.zeros(len(states)))
            _, found = self._knots(outer, middle, len(states), 4 * _SEARCHED)
            knots = merged(even_knots(len(states), inputs[outer].ends, _PIECES), *found)
            totals, converged = integrals(across, knots, 30 * _TOLERANCE)
        return totals.reshape(len(totals), count, -1) @ chances, converged

    @cached_property
    def _moments(self) -> tuple[Floats, Floats]:
        exists = np.array([has_moment(np.array(self.order), order) for order in (1, 2)])
        centre, ends = self._draws[_LATTICE // 2], self.formula.inputs[self._inner].ends

        def powers(values: Floats) -> Floats:
            return np.stack([values - centre, (values - centre) ** 2])[exists]

        def along(which: Ints, lines: Lines, pieces: int) -> Floats:
            values, (_, found) = lines(expression), self._knots(axis, lines, len(which), pieces)
            knots = merged(even_knots(len(which), ends, _PIECES), *found)
            totals, converged = integrals(
                lambda line, z: _finite(powers(values(line, z))) * _density(z), knots, _TOLERANCE
            )
            return np.where(converged[:, None], totals, np.nan)

        expression, axis, found = self.formula.expression, self._inner, np.full(2, np.nan)
        if exists[0]:
            totals, converged = self._across(along, 1)
            found[exists] = np.where(converged & self._is_contained(powers), totals[:, 0], np.nan)
        variance = np.maximum(found[1:] - found[0] ** 2, 0)
        return existing(exists[0], centre + found[:1]), existing(exists[1], variance)

    def _is_contained(self, powers: Callable[[Floats], Floats]) -> Bools:
        """Return whether each power has next to none of its mass at the ends of the scores."""
        axes: Sequence[Floats] = [np.linspace(*each.ends, 64) for each in self.formula.inputs]
        scores = [each.ravel() for each in np.meshgrid(*axes)]
        states = np.full(len(scores[0]), self.formula.chances.argmax())
        values = self.formula.at(self.formula.expression, states, scores)
        terms = np.abs(powers(values)) * np.prod(_density(np.array(scores)), axis=0)
        is_rim = np.any([np.isin(z, (z.min(), z.max())) for z in scores], axis=0)
        return np.asarray(terms[:, is_rim].sum(1) <= _RIM_SHARE * _finite(terms).sum(1) + 1e-20)

    def moments(self) -> tuple[Floats, Floats]:
        return self._moments

    def _tail(self, x: Floats, upper: bool) -> Floats:
        levels, at_once = x.ravel(), max(1, _LEVELS_AT_ONCE // len(self.formula.chances))
        blocks = (levels[start : start + at_once] for start in range(0, len(levels), at_once))
        tails = np.concatenate([np.zeros(0), *(self._masses(each, upper) for each in blocks)])
        is_undefined = np.isnan(levels) | np.isnan(self._draws[-1])
        return np.array(
            np.where(is_undefined, np.nan, np.clip(tails, 0, 1)).reshape(x.shape), ndmin=1
        )

    def _masses(self, levels: Floats, upper: bool) -> Floats:
        def along(which: Ints, lines: Lines, pieces: int) -> Floats:
            def excess(line: Ints, z: Floats) -> Floats:
                return np.asarray(lines(self.formula.expression)(line, z) - levels[which[line]])

            searched, _ = self._knots(self._inner, lines, len(which), pieces)
            ends = even_knots(len(which), self.formula.inputs[self._inner].ends, 1)
            line, z = merged(ends, zeros(excess, searched))
            counts = (np.diff(line) == 0) & ((excess(line[1:], (z[1:] + z[:-1]) / 2) > 0) == upper)
            masses = np.where(z[:-1] > 0, -np.diff(special.ndtr(-z)), np.diff(special.ndtr(z)))
            return np.bincount(line[1:], masses * counts, len(which))[None]

        return np.asarray(self._across(along, len(levels))[0][0])

    def _logpdf(self, x: Floats) -> Floats:
        step = 1e-2 * (np.ptp(np.quantile(self._draws, [0.25, 0.75])) or self.std())
        return np.log((self.cdf(x + step) - self.cdf(x - step)) / (2 * step))

    def _quantile(self, q: Floats, upper: bool) -> Floats:
        """Return quantiles by a search along the ranks of the draws, whatever their scale is."""
        # Imported here, since it adds a tenth to the time of a small `fit`.
        from scipy.optimize.elementwise import find_root

        if np.isnan(self._draws[-1]):
            return np.array(np.full(q.shape, np.nan), ndmin=1)
        is_valid = (q >= 0) & (q <= 1)
        q = np.array(np.where(is_valid, q, 0.5), ndmin=1)
        values = np.append(self._draws, self._on_lattice(4))
        values = np.unique(np.clip(values[~np.isnan(values)], -_HUGE, _HUGE))
        places = np.arange(len(values), dtype=float)

        def miss(place: Floats, share: Floats) -> Floats:
            tails = self.tail(np.interp(place, places, values), upper).reshape(place.shape)
            misses = np.clip(special.ndtri(tails), -40, 40) - np.clip(special.ndtri(share), -40, 40)
            return np.asarray(-misses if upper else misses)

        ranks = np.add.outer([-_LATTICE_MISS, _LATTICE_MISS], 1 - q if upper else q) * _LATTICE
        padded = np.concatenate([values[:1], self._draws, values[-1:]])
        near = padded[np.clip(ranks.astype(np.intp), 0, _LATTICE + 1)]
        found, high = np.minimum(np.searchsorted(values, near), places[-1])
        # Where the two agree, they stand on an atom.
        is_open = (found < high) & is_valid
        for low, top in ((found[is_open], high[is_open]), (0.0, places[-1])):
            if is_open.any():
                tolerances = {"xatol": 1e-6, "fatol": 1e-8}
                root = find_root(miss, (low, top), args=(q[is_open],), tolerances=tolerances)
                end = np.where(root.f_bracket[0] > 0, 0, places[-1])
                place = np.where(root.success, root.x, end)
                found[is_open] = np.where(abs(place - place.round()) < 1e-5, place.round(), place)
                is_open[is_open] = ~root.success
        ends = np.interp(found, places, values)
        return np.where(
            is_valid, np.where(abs(ends) < _HUGE, ends, np.copysign(np.inf, ends)), np.nan
        )


def _finite(values: Floats) -> Floats:
    """Return 0 for each infinity, which is a node that fell right on a singularity."""
    return np.where(np.isinf(values), 0, values)


def _density(z: Floats) -> Floats:
    return np.asarray(np.exp(-z * z / 2) / np.sqrt(2 * np.pi))
