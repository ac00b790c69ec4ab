"""Where to begin a search for the modes of a packed model."""

import itertools

import numpy as np

from bayeslab.backend.laplace import Gradient
from bayeslab.backend.packed import IMPOSSIBLE, Packed
from bayeslab.common.arrays import Floats
from bayeslab.common.errors import BayeslabError
from bayeslab.model.log_density import prior_draws
from bayeslab.model.space import ParameterSpace

NO_START = (
    "the sampler found no starting point that the data allows. `fit` may still give the "
    "posterior; to sample it, keep the priors within what the likelihood can take."
)
_OFFSETS = [0.0, 0.0, 4.0, -4.0, 16.0, 64.0]
"""A vague prior gives a scale a false mode near 0, which a search from far above stops short of."""
_PRIOR_DRAWS = 24
_MOST_SCATTERED = 30
"""With more coordinates, a few draws of the prior would cost much and find little."""
_MOST_TRIES = 50_000


def search_starts(packed: Packed, gradient: Gradient, *known: Floats) -> Floats:
    """Return points that the data allows, after any that are `known`: shape (starts, size)."""
    rng, unpacked = np.random.default_rng(0), packed.unpacked
    assert unpacked
    drawn = _PRIOR_DRAWS * (packed.size <= _MOST_SCATTERED)
    starts = rng.uniform(-1, 1, (len(_OFFSETS) + drawn, packed.size))
    with np.errstate(all="ignore"):
        for member in unpacked.members:
            # Only its prior has placed such a one, and the data may lie far away.
            if member.pseudo_data or member.rotation:
                continue
            starts[: len(_OFFSETS), member.places] += np.c_[_OFFSETS]
            if drawn and not member.cells.parameter.prior.parameters:
                values = prior_draws([member.cells], drawn, rng)
                u = ParameterSpace([member.cells]).unconstrain(values)
                centre, spread = unpacked.coordinates.centre, unpacked.coordinates.spread
                starts[-drawn:, member.places] = (u - centre[member.places]) / spread[member.places]

        def is_possible(z: Floats) -> bool:
            return bool(np.isfinite(z).all() and IMPOSSIBLE / 2 < gradient(z)[0] < np.inf)

        further = (
            rng.normal(size=packed.size) * 10 ** rng.uniform(-1, 4, packed.size)
            for _ in range(_MOST_TRIES)
        )
        found = [*known, *filter(is_possible, starts)]
        found = found or [*itertools.islice(filter(is_possible, further), len(_OFFSETS))]
    if not found:
        raise BayeslabError(NO_START)
    return np.array(found)
