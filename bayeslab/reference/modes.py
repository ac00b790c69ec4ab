"""Finds the modes of a log density of any number of unconstrained variables, by differences."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from bayeslab.common.arrays import Floats, Ints

type LogDensityFn = Callable[[Floats], Floats]
"""From points of shape (batch, dim) to a value each, which is -inf where they are impossible."""

_ITERATIONS = 150
_MULTIPLES = np.concatenate([4.0 ** np.arange(5, 0, -1), [2, 1.4, 1, 0.6], 4.0 ** -np.arange(1, 9)])
_CHEAP_DIM = 12
_PERMUTED_DIM = 7
_MOST_RIVALS = 8
_FENCE = 6
_NEGLIGIBLE_LOG_MASS = -25.0
_SHARES = np.concatenate([[0], np.geomspace(1e-6, 0.03, 10), np.linspace(0.06, 0.97, 20)])
_WIDTHS = 2.0 ** np.arange(-40, 24, 0.5)
_DISTANCES = np.sinh(np.linspace(-12, 12, 72))


@dataclass(frozen=True)
class Mode:
    point: Floats
    logp: float
    basis: Floats
    """Its columns are steps of about one standard deviation, along which the curvature is -1."""

    @property
    def log_mass(self) -> float:
        """Laplace's approximation, less its constant."""
        return self.logp + float(np.linalg.slogdet(self.basis)[1])

    @property
    def sds(self) -> Floats:
        return np.asarray(np.linalg.norm(self.basis, axis=1))

    def distance(self, point: Floats) -> float:
        """Return how many standard deviations away a point is."""
        scaled = self.basis / self.sds[:, None]
        return float(np.linalg.norm(np.linalg.lstsq(scaled, (point - self.point) / self.sds)[0]))


@np.errstate(all="ignore")
def maximise(
    logdensity_fn: LogDensityFn,
    start: Floats,
    basis: Floats,
    step: float = 0.5,
    known: Sequence[Mode] = (),
    *,
    patience: int = 25,
    enough: float = np.inf,
) -> Mode:
    """Return the mode that Newton's method reaches from `start`, or a `known` one that it nears.

    Derivatives are differences over `step` standard deviations, which it learns as it goes. A long
    step measures the bulk and passes over kinks, and a short one finds the very top. Curvature of
    the wrong sign is taken by its size (Nocedal and Wright 2006, section 3.4). It gives up after
    `patience` steps in a row that gain next to nothing, and stops at a log density of `enough`.
    """
    point, dim = start, len(start)
    logp = float(logdensity_fn(start[None])[0])
    # In many dimensions a whole Hessian costs as much as many steps on an old one.
    period, age, is_slow = 1 if dim <= _CHEAP_DIM else dim // 8, 0, False
    stalls = 0
    for _ in range(_ITERATIONS):
        if logp >= enough or stalls >= patience:
            break
        # Far from the mode the density is so low that its rounding would swamp a short step.
        width = max(step, np.sqrt(abs(logp) * 1e-11))
        trials = point + width * np.concatenate([basis.T, -basis.T])
        logps = logdensity_fn(trials)
        ahead, behind = logps.reshape(2, dim)
        second = (2 * logp - ahead - behind) / width**2
        age, is_settled = age + 1, False
        if (unfit := ~(np.abs(second) < 1e3)).any():
            # Beside a wall, or on a scale that is far too wide for differences to mean anything.
            shrinkage = np.clip(np.nan_to_num(np.abs(second), nan=0, posinf=0) ** 0.5, 6, 1e3)
            basis = basis / np.where(unfit, shrinkage, 1)
        else:
            curvature, is_whole = np.diag(second), age >= period or is_slow
            if is_whole:
                curvature, age = (
                    _curvature(logdensity_fn, point, width * basis, logp, second * width**2)
                    / width**2,
                    0,
                )
            strengths, axes = np.linalg.eigh(curvature)
            strengths = np.clip(np.abs(strengths), 1e-2, 1e8)
            move = basis @ axes @ (axes.T @ (ahead - behind) / (2 * width) / strengths)
            line = point + _MULTIPLES[:, None] * move
            trials, logps = np.concatenate([trials, line]), np.append(logps, logdensity_fn(line))
            is_near = bool(np.all((strengths > 0.5) & (strengths < 2)))
            basis = basis @ axes / strengths ** (0.5 if is_near or step < 0.1 else 0.4)
            is_settled = is_whole and is_near
        best = int(logps.argmax())
        if (gain := logps[best] - logp) > 0:
            point, logp = trials[best], float(logps[best])
        is_slow = gain < step**4 / 10
        # A search for the bulk may be on a noisy approximation, where tiny gains never cease.
        least_gain = step**4 * (1e-6 if step < 0.1 else 0.1) + 1e-14 * abs(logp)
        stalls = stalls + 1 if gain < least_gain else 0
        if not (np.isfinite(logp) and np.abs(basis).max() < 1e30) or (is_settled and is_slow):
            break
        if merged := next(
            (m for m in known if logp <= m.logp + 0.1 and m.distance(point) < 1), None
        ):
            return merged
    return Mode(point, logp, basis)


def _curvature(
    logdensity_fn: LogDensityFn, point: Floats, steps: Floats, logp: float, diagonal: Floats
) -> Floats:
    """Return minus the second differences along each pair of the columns of `steps`."""
    rows, columns = np.triu_indices(len(point), 1)
    matrix = np.diag(diagonal)
    if len(rows):
        pairs = steps.T[rows] + steps.T[columns]
        along = 2 * logp - logdensity_fn(point + np.concatenate([pairs, -pairs])).reshape(
            2, -1
        ).sum(0)
        crossed = (along - diagonal[rows] - diagonal[columns]) / 2
        matrix[rows, columns] = matrix[columns, rows] = np.where(np.isfinite(crossed), crossed, 0)
    return matrix


def modes_from(
    logdensity_fn: LogDensityFn, starts: Iterable[Floats], basis: Floats, known: Sequence[Mode] = ()
) -> list[Mode]:
    """Return the known modes and those reached from the starts, by mass, less negligible ones."""
    modes = _reached(logdensity_fn, starts, basis, known)
    return [mode for mode in modes if mode.log_mass - modes[0].log_mass > _NEGLIGIBLE_LOG_MASS]


def negligible_modes(
    logdensity_fn: LogDensityFn, known: Sequence[Mode], hints: Floats
) -> list[Mode]:
    """Return rivals of the first known mode that are too slight for `modes_from` to keep."""
    starts = rival_starts(logdensity_fn, known[0], hints, _MOST_RIVALS)
    modes = _reached(logdensity_fn, starts, known[0].basis, known)
    return [mode for mode in modes if mode.log_mass - known[0].log_mass <= _NEGLIGIBLE_LOG_MASS]


def _reached(
    logdensity_fn: LogDensityFn, starts: Iterable[Floats], basis: Floats, known: Sequence[Mode]
) -> list[Mode]:
    """Return the known modes and all those reached from the starts, by mass."""
    modes = list(known)
    for start in starts:
        if all(mode.distance(start) > 2 for mode in modes) and not (
            len(start) <= 2 and any(is_uphill(logdensity_fn, start, m.point) for m in modes)
        ):
            found = maximise(logdensity_fn, start, basis, known=modes)
            if len(start) <= 2 and any(m.distance(found.point) <= 1 for m in modes):
                # A valley lies between, so steps that were too long may have left a narrow peak.
                found = _nearby(logdensity_fn, start, np.linalg.norm(basis, axis=1)) or found
            if not any(found is mode for mode in modes) and _is_at_wall(logdensity_fn, found):
                found = _inside(logdensity_fn, found.point, np.linalg.norm(basis, axis=1))
            if np.isfinite(found.log_mass) and all(m.distance(found.point) > 1 for m in modes):
                modes.append(found)
    return sorted(modes, key=lambda mode: -mode.log_mass)


def _nearby(logdensity_fn: LogDensityFn, start: Floats, scales: Floats) -> Mode | None:
    """Return the mode of the high ground around a point, or None if that only leads higher."""
    ground = _inside(logdensity_fn, start, scales)

    def fenced(points: Floats) -> Floats:
        is_near = (np.abs(points - ground.point) < _FENCE * ground.sds).all(1)
        return np.where(is_near, logdensity_fn(points), -np.inf)

    found = maximise(fenced, ground.point, ground.basis, patience=3)
    return found if ground.distance(found.point) < _FENCE / 2 else None


def _is_at_wall(logdensity_fn: LogDensityFn, mode: Mode) -> bool:
    """Return whether the density jumps to 0 beside a mode, whose curvature then tells nothing."""
    steps = np.diag(np.maximum(mode.sds, 1e-6 * (1 + np.abs(mode.point))))
    return bool(np.isinf(logdensity_fn(mode.point + np.vstack([steps, -steps]))).any())


def _inside(logdensity_fn: LogDensityFn, point: Floats, scales: Floats) -> Mode:
    """Return the middle and the width, along each axis, of the high ground around a point."""
    scales = scales.copy()
    for axis in np.tile(np.arange(len(point)), 3 if len(point) > 1 else 1):
        unit = np.eye(len(point))[axis] * scales[axis]
        line = point + np.outer(np.concatenate([[0], -_WIDTHS, _WIDTHS]), unit)
        logps = logdensity_fn(line)
        is_high = np.logical_and.accumulate(logps[1:].reshape(2, -1) > logps[0] - 1, axis=1)
        behind, ahead = (is_high * _WIDTHS).max(1)
        if np.isfinite(logdensity_fn((middle := point + unit * (ahead - behind) / 2)[None])[0]):
            point = middle
        scales[axis] *= (ahead + behind) / 3 or 1
    return Mode(point, float(logdensity_fn(point[None])[0]), np.diag(scales))


def is_uphill(logdensity_fn: LogDensityFn, start: Floats, end: Floats) -> bool:
    """Return whether the density never falls on the straight way from one point to another."""
    logps = logdensity_fn(start + np.outer(_SHARES, end - start))
    return bool(np.all(np.diff(logps) >= -1e-9 * (1 + np.abs(logps[1:]))) and logps.min() > -np.inf)


def rival_starts(logdensity_fn: LogDensityFn, mode: Mode, hints: Floats, most: int) -> Floats:
    """Return up to `most` points from which a search may reach another mode, likeliest first.

    They are the local maxima along each axis through the mode, over the `hints`, of shape
    (count, dim), and far distances; and the mode's mirror images, where a symmetry puts its twin.
    """
    dim = len(mode.point)
    values = np.sort(np.vstack([mode.point, mode.point + np.outer(_DISTANCES, mode.sds), hints]), 0)
    lines = np.where(np.eye(dim, dtype=bool)[:, None], values, mode.point)
    logps = logdensity_fn(lines.reshape(-1, dim)).reshape(dim, -1)
    padded = np.pad(logps, [(0, 0), (1, 1)], constant_values=-np.inf)
    is_top = (logps > padded[:, :-2]) & (logps >= padded[:, 2:])
    is_far = 2 * mode.sds[:, None] < np.abs(values - mode.point).T
    mirrors = _mirror_images(mode.point)
    mirrored = logdensity_fn(mirrors)
    is_likely = mirrored > mode.logp + 2 * _NEGLIGIBLE_LOG_MASS
    is_likely &= (np.abs(mirrors - mode.point) > 2 * mode.sds).any(1)
    points = np.vstack([lines[is_top & is_far], mirrors[is_likely]])
    return points[np.argsort(-np.append(logps[is_top & is_far], mirrored[is_likely]))[:most]]


def _mirror_images(point: Floats) -> Floats:
    """Return the point with all signs changed, or those of two coordinates, or some swapped."""
    dim = len(point)
    first, second = np.triu_indices(dim if dim <= 2 * _CHEAP_DIM else 0)
    flipped, rows = np.tile(point, (len(first), 1)), np.arange(len(first))
    swapped = flipped.copy()
    flipped[rows, first], flipped[rows, second] = -point[first], -point[second]
    swapped[rows, first], swapped[rows, second] = point[second], point[first]
    return np.vstack([-point, flipped, swapped, -swapped, point[_term_swaps(dim)]])


@cache
def _term_swaps(dim: int) -> Ints:
    """Return orders of the coordinates that swap several pairs at once: shape (count, dim).

    One exchanges two like terms, as in a * exp(-b * x) + c * exp(-d * x). Among many coordinates,
    the parameters are taken to be listed term by term, or kind by kind.
    """
    same = np.arange(dim)
    if dim <= _PERMUTED_DIM:
        orders = np.array([*itertools.permutations(range(dim))], np.intp)
        is_swap = (np.take_along_axis(orders, orders, 1) == same).all(1)
        return np.asarray(orders[is_swap & ((orders != same).sum(1) > 2)])
    found = []
    for start, count in itertools.product(range(dim if dim <= 2 * _CHEAP_DIM else 0), (2, 3, 4)):
        for stride, gap in ((1, count), (1, 2 * count), (2, 1), (3, 1), (3, 2)):
            if (firsts := start + stride * np.arange(count))[-1] + gap < dim:
                found.append(order := same.copy())
                order[firsts], order[firsts + gap] = firsts + gap, firsts
    return np.array(found, np.intp).reshape(-1, dim)
