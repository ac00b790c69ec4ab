"""Reads the coefficients of a linear function off its values."""

from collections.abc import Callable

import numpy as np

from bayeslab.common.arrays import Array, Values


def probe(deviation: Callable[[Values], Array], directions: Values) -> Array:
    """Return the columns (X, y), along a last axis, of a function that is y - X @ unknowns.

    Each item of the batch in `directions` sets one unknown to 1 and the others to 0. The steps are
    taken along the imaginary axis, so that a large y cannot swamp a small X.
    """
    count = len(next(iter(directions.values())))
    values = deviation({name: 1j * units for name, units in directions.items()})
    values = np.broadcast_to(values, (count, *values.shape[1:]))
    return np.moveaxis(np.concatenate([-values.imag, values.real[:1]]), 0, -1)
