"""Names for the array types that pass between layers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
type Floats = NDArray[np.floating[Any]]
type Ints = NDArray[np.integer[Any]]
type Bools = NDArray[np.bool_]

type Values = dict[str, Array]
"""Values of quantities by name. A discrete parameter's value is the position of its state."""


def compact(array: Floats) -> Floats:
    """An array without the repeats that broadcasting gave it, so that each is worked on once."""
    return array[..., *(slice(None) if stride else slice(1) for stride in array.strides)]


def concatenated(batches: Sequence[Values]) -> Values:
    """Return several batches of the same quantities as one."""
    return {name: np.concatenate([values[name] for values in batches]) for name in batches[0]}
