"""How draws were rounded, and so the interval that each one stands for.

Beta(0.1, 0.1) puts 1% of its mass within a float64's rounding of 1, and a CSV file rounds far
more. A draw there is no outlier: it stands for every value that rounds to it.
"""

from dataclasses import dataclass, replace

import numpy as np

from bayeslab.common.arrays import Array, Floats

HUGE = 1e300
"""Anything larger may have overflowed."""

_UNDERFLOW = 1e-300
# The last bits of a float are the noise of the arithmetic that made it.
_FLOAT64_BITS = 44
_FLOAT32_BITS = 20
_MOST_DIGITS = 13
_USUAL_DIGITS = 6
_FLOAT32_DIGITS = range(7, _MOST_DIGITS + 1)
_PROBED = 200
_NEGLIGIBLE_STEP = 1e-3
"""In sds."""


@dataclass(frozen=True)
class Rounding:
    """A grid that keeps `digits` significant digits in `base`, with no step under `finest`."""

    base: float = 2.0
    digits: int = _FLOAT64_BITS
    finest: float = _UNDERFLOW

    def step(self, x: Floats) -> Floats:
        size = np.clip(np.abs(x), _UNDERFLOW, HUGE)
        if self.base == 2:
            step = np.ldexp(1.0, np.frexp(size)[1] - self.digits)
        else:
            step = 10 ** (_exponent(size) + 1 - self.digits)
        return np.asarray(np.maximum(step, self.finest))

    def snap(self, x: Floats) -> Floats:
        """Return the nearest points of the grid."""
        step = self.step(x)
        return np.rint(np.clip(x, -HUGE, HUGE) / step) * step

    def interval(self, x: Floats) -> tuple[Floats, Floats]:
        """Return the values that round as `x` does."""
        centre = self.snap(x)
        # At a power of the base, the step toward zero is the smaller one.
        nudge = self.step(centre) / (2 * self.base)
        lower = centre - self.step(centre - nudge) / 2
        upper = centre + self.step(centre + nudge) / 2
        return np.where(x <= -HUGE, -np.inf, lower), np.where(x >= HUGE, np.inf, upper)


def infer_rounding(values: Array) -> Rounding:
    """Return the coarsest grid that holds all these draws of one quantity."""
    values = np.ravel(values)
    probe = _sizes(values[:: max(1, len(values) // _PROBED) | 1])
    decimal = _decimal_grid(np.unique(_sizes(values))) if _is_decimal(probe) else None
    if decimal is not None and not (decimal.digits in _FLOAT32_DIGITS and _was_float32(probe)):
        return replace(decimal, finest=max(decimal.finest, _noise(values, _FLOAT64_BITS)))
    bits = _FLOAT32_BITS if _was_float32(probe) else _FLOAT64_BITS
    return Rounding(2.0, bits, _noise(values, bits))


def unrounded(values: Floats, rng: np.random.Generator) -> Floats:
    """Return the draws (draw, ...), the coarsely rounded ones spread over their intervals.

    A function of them would otherwise have ties and gaps that the exact posterior lacks.
    """
    step = infer_rounding(values).step(values)
    with np.errstate(all="ignore"):
        coarse = step > _NEGLIGIBLE_STEP * values.std(axis=0)
    if not coarse.any():
        return values
    spread = values + coarse * step * rng.uniform(-0.5, 0.5, values.shape)
    return np.asarray(np.clip(spread, values.min(axis=0), values.max(axis=0)))


def _decimal_grid(sizes: Floats) -> Rounding | None:
    if not _is_decimal(sizes):
        return None
    needed = _digits(sizes)
    if len(sizes) <= 1:
        # A chain stuck at 0.5 is not a chain rounded to one digit.
        return Rounding(10.0, int(needed.max(initial=_USUAL_DIGITS)))
    last_place = 10 ** (_exponent(sizes) + 1 - needed).min()
    return Rounding(10.0, int(needed.max()), float(last_place))


def _noise(values: Array, bits: int) -> float:
    """Return the finest step to trust: an exact zero may be one minus the rest of a row."""
    if values.all():
        return _UNDERFLOW
    return max(
        float(Rounding(2.0, bits).step(np.minimum(_sizes(values).max(initial=0), 1))), _UNDERFLOW
    )


def _sizes(values: Array) -> Floats:
    sizes = np.abs(values.astype(float))
    return sizes[(sizes > 1e-290) & (sizes < HUGE)]


def _exponent(sizes: Floats) -> Floats:
    return np.floor(np.log10(sizes) + 1e-15)


def _mantissa(sizes: Floats) -> Floats:
    return sizes / 10 ** (_exponent(sizes) + 1 - _MOST_DIGITS)


def _is_decimal(sizes: Floats) -> bool:
    mantissa = _mantissa(sizes)
    return bool((np.abs(mantissa - np.rint(mantissa)) <= 1e-15 * mantissa).all())


def _digits(sizes: Floats) -> Array:
    mantissa = np.rint(_mantissa(sizes)).astype(np.int64)
    zeros = sum(mantissa % 10**places == 0 for places in range(1, _MOST_DIGITS))
    return np.asarray(_MOST_DIGITS - zeros)


def _was_float32(sizes: Floats) -> bool:
    """Return whether these are float32 values, as they are or as their shortest decimals."""
    with np.errstate(over="ignore"):
        narrow = sizes.astype(np.float32)
    return bool((narrow == sizes).all() or (narrow.astype(str).astype(float) == sizes).all())
